import naive
import numpy as np
import polars as pl
import pytest
from helpers import forest, full_tree, mixed_table

from minrisk.core.resamples import Resampling, draw_counts

WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "whole": lambda rng, n: rng.integers(1, 5, n).astype(float),
    "fractional": lambda rng, n: rng.uniform(0.1, 3, n),
}
CASES = [(0, "squared_error")] + [
    (n_classes, criterion)
    for n_classes in (2, 5)
    for criterion in ("gini", "entropy", "misclassification")
]


def assert_every_split_is_best(tree, X, y, weights, min_leaf=1):
    packed, matrix, is_category = tree.tree_.packed, tree._matrix(X), tree.schema_.is_category
    rows_of = naive.rows_by_node(packed, matrix)
    for node, rows in rows_of.items():
        left = packed.left_children[node]
        if len(set(y[rows])) == 1:
            assert left == node
            continue
        best = naive.best_gain(
            tree.criterion, matrix[rows], is_category, y[rows], weights[rows], min_leaf
        )
        if left == node:
            assert best is None or tree.max_depth is not None
        else:
            found = naive.gain(tree.criterion, y[rows], weights[rows], np.isin(rows, rows_of[left]))
            assert found == pytest.approx(best, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("min_leaf", [1, 4])
@pytest.mark.parametrize(("n_classes", "criterion"), CASES)
def test_each_split_is_the_best_by_brute_force(n_classes, criterion, min_leaf, weighting):
    X, y = mixed_table(n_classes + min_leaf, 110, n_classes)
    if n_classes > 2 or min_leaf > 1:  # only then can the best subset lie outside the levels' order
        X = X.drop("level")
    weights = WEIGHTS[weighting](np.random.default_rng(0), len(y))
    tree = full_tree(n_classes, criterion=criterion, min_samples_leaf=min_leaf).fit(
        X, y, weights, weighting="counts"
    )
    assert tree.n_leaves_ > 3
    assert_every_split_is_best(tree, X, y, weights, min_leaf)


@pytest.mark.parametrize("weighting", ["none", "fractional"])
@pytest.mark.parametrize("n_classes", [0, 2, 7, 70])
def test_many_values_and_many_classes(n_classes, weighting):
    X, y = mixed_table(1, 1200, n_classes)
    X, weights = X.drop("level"), WEIGHTS[weighting](np.random.default_rng(0), len(y))
    tree = full_tree(n_classes, max_depth=2, min_samples_leaf=3).fit(X, y, weights)
    assert_every_split_is_best(tree, X, y, weights, min_leaf=3)


@pytest.mark.parametrize("n_levels", [40, 63, 64, 65, 300])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_category_that_decides_the_target_needs_a_leaf_for_each_outcome(n_classes, n_levels):
    rng = np.random.default_rng(0)
    codes = np.tile(np.arange(n_levels + 1), 5)
    X = pl.DataFrame({"c": [f"v{code}" if code else None for code in codes]})
    y = rng.integers(0, n_classes or 4, n_levels + 1)[codes]
    tree = full_tree(n_classes).fit(X, y)
    assert tree.n_leaves_ == (n_classes or 4)
    assert np.array_equal(tree.predict(X), y)


def test_many_classes_order_levels_by_the_first_principal_component():
    rng = np.random.default_rng(3)
    codes = rng.integers(0, 9, 3000)
    chances = rng.dirichlet(np.ones(4), 9)
    y = np.array([rng.choice(4, p=chances[code]) for code in codes])
    counts = np.array([np.bincount(y[codes == code], minlength=4) for code in range(9)])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axis = np.linalg.eigh(np.cov(shares.T, fweights=counts.sum(axis=1)))[1][:, -1]
    order, ones = np.argsort(shares @ axis), np.ones(len(y))
    best = max(naive.gain("gini", y, ones, np.isin(codes, order[:k])) for k in range(1, 9))
    X = pl.DataFrame({"c": codes.astype(str)})
    leaves = full_tree(max_depth=1).fit(X, y).apply(X)
    assert naive.gain("gini", y, ones, leaves == 1) == pytest.approx(best)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_leaf_limit_takes_the_best_split_first(n_classes):
    X, y = mixed_table(2, 150, n_classes)
    X, ones, previous = X.drop("level"), np.ones(len(y)), None
    for n_leaves in range(1, 8):
        tree = full_tree(n_classes, max_leaf_nodes=n_leaves).fit(X, y)
        groups = [tree.apply(X) == leaf for leaf in np.unique(tree.apply(X))]
        left = sum(naive.impurity(tree.criterion, y[rows], ones[rows]) for rows in groups)
        assert len(groups) == n_leaves
        assert previous is None or left == pytest.approx(previous)
        matrix = tree._matrix(X)
        gains = [naive.best_gain(tree.criterion, matrix[g], [0] * 3, y[g], ones[g]) for g in groups]
        previous = left - max(gain or 0 for gain in gains)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("n_classes", [0, 2, 6])
@pytest.mark.parametrize("limit", [{"min_samples_leaf": 5}, {"max_leaf_nodes": 20}])
def test_forest_leaves_hold_the_means_of_their_sampled_rows(limit, n_classes, weighting):
    X, y = mixed_table(4, 3000, n_classes, n_levels=90)
    weights = WEIGHTS[weighting](np.random.default_rng(1), len(y))
    model = forest(n_classes, n_estimators=3, **limit).fit(X, y, weights)
    response = np.eye(n_classes)[y] if n_classes else y[:, None]
    expected, counts = np.zeros(response.shape), np.empty(len(y), np.int32)
    for seed, leaves in zip(model.seeds_.tolist(), model.apply(X).T, strict=True):
        draw_counts(Resampling(len(y), len(y), True, np.empty(0, np.int32)), seed, counts)
        for leaf in np.unique(leaves):
            rows = leaves == leaf
            expected[rows] += np.average(response[rows], 0, (counts * weights)[rows]) / 3
            assert (counts * np.maximum(weights, 1))[rows].sum() >= model.min_samples_leaf - 1e-3
    assert model._estimate(model._matrix(X)) == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [0, 2, 6])
@pytest.mark.parametrize("n_rows", [14, 60])
def test_small_forest_nodes_are_exact(n_rows, n_classes):
    X, y = mixed_table(5, n_rows, n_classes)
    X, counts = X.drop("level"), np.empty(n_rows, np.int32)
    model = forest(n_classes, max_features=None, max_depth=1, min_samples_leaf=1).fit(X, y)
    for seed, leaves in zip(model.seeds_.tolist(), model.apply(X).T, strict=True):
        draw_counts(Resampling(n_rows, n_rows, True, np.empty(0, np.int32)), seed, counts)
        rows = counts > 0
        sample = (y[rows], counts[rows].astype(float))
        best = naive.best_gain(model.criterion, model._matrix(X)[rows], [0] * 3, *sample)
        assert naive.gain(model.criterion, *sample, leaves[rows] == 1) == pytest.approx(best)


@pytest.mark.parametrize("n_classes", [0, 2, 6])
def test_each_forest_tree_fits_its_own_sample(n_classes):
    X, y = mixed_table(6, 6000, n_classes)
    y = y if n_classes else np.where(np.arange(len(y)) == 7, 1e15, y)  # dwarfs all other steps
    model, counts = (
        forest(n_classes, n_estimators=1, min_samples_leaf=1, max_features=None).fit(X, y),
        np.empty(6000, np.int32),
    )
    draw_counts(Resampling(6000, 6000, True, np.empty(0, np.int32)), int(model.seeds_[0]), counts)
    assert np.array_equal(model.predict(X)[counts > 0], y[counts > 0])


@pytest.mark.parametrize("n_rows", [6, 16, 40])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_lowest_of_tied_cuts_wins_in_any_order_of_rows(n_classes, n_rows):
    x = np.arange(n_rows) // 2
    y = 1 * ((x == 0) | (x == x.max()))  # cutting off either end gains as much
    for seed in range(5):
        rows = np.random.default_rng(seed).permutation(n_rows)
        tree = full_tree(n_classes, max_depth=1).fit(x[rows, None], y[rows])
        assert np.array_equal(tree.apply(x[:, None]) == 1, x == 0)
