"""Changes to the input that must not change the answer."""

import numpy as np
import polars as pl
import pytest
from helpers import estimates, forest, full_tree, mixed_table
from sklearn.base import clone

import minrisk as mr

MODELS = {
    "tree": lambda k: full_tree(k, min_samples_leaf=2),
    "leaf-limited tree": lambda k: full_tree(k, max_leaf_nodes=25),
    "unsampled forest": lambda k: forest(k, bootstrap=False),
    "baseline": lambda k: mr.BaselineClassifier() if k else mr.BaselineRegressor(),
    "linear": lambda k: mr.LogisticRegression() if k else mr.LinearRegression(),
    "ridge on splines": lambda k: (
        mr.LogisticRegression(C=1) if k else mr.LinearRegression(alpha=1)
    ).set_params(basis=mr.SplineBasis()),
    "knn": lambda k: (mr.KNNClassifier if k else mr.KNNRegressor)(7),
    "kernel": lambda k: (mr.KernelClassifier if k else mr.KernelRegressor)(0.8, kernel="tricube"),
    "tuned knn": lambda k: (mr.KNNClassifier if k else mr.KNNRegressor)(),
    "tuned kernel": lambda k: (mr.KernelClassifier if k else mr.KernelRegressor)(),
    "tuned ridge": lambda k: (mr.LogisticRegression if k else mr.LinearRegression)(penalty="l2"),
    "pruned tree": lambda k: full_tree(k).set_params(prune="min"),
    "forest": forest,
}
WITHOUT_RESAMPLING = list(MODELS)[:8]
#: These use only the order of a column's values, and so leave no room even for rounding.
BY_RANK = [name for name in MODELS if "tree" in name or "forest" in name]

pytestmark = [
    pytest.mark.parametrize("n_classes", [0, 2, 4]),
    pytest.mark.parametrize("seed", range(3)),
]


def answers(name, n_classes, X, y, Z, weights=None):
    return estimates(MODELS[name](n_classes).fit(X, y, weights), Z)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("factor", "offset"), [(0.1, 0), (1 / 3, -7), (1e-12, 0), (1000, 1.8e9)])
def test_units_of_columns(name, factor, offset, n_classes, seed):
    (X, y), (Z, _) = mixed_table(seed, 300, n_classes), mixed_table(9)
    changed = pl.exclude("level") * factor + offset
    expected = answers(name, n_classes, X, y, Z)
    moved = answers(name, n_classes, X.with_columns(changed), y, Z.with_columns(changed))
    assert moved == pytest.approx(expected, rel=0, abs=0 if name in BY_RANK else 1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_units_of_the_target_or_names_of_its_classes(name, n_classes, seed):
    (X, y), (Z, _) = mixed_table(seed, 300, n_classes), mixed_table(9)
    expected = answers(name, n_classes, X, y, Z)
    if n_classes:
        assert np.array_equal(answers(name, n_classes, X, np.array(list("abcd"))[y], Z), expected)
    else:
        assert (answers(name, 0, X, y * -0.37 + 100, Z) - 100) / -0.37 == pytest.approx(expected)


@pytest.mark.parametrize("name", WITHOUT_RESAMPLING)
def test_order_of_rows(name, n_classes, seed):
    (X, y), (Z, _) = mixed_table(seed, 300, n_classes), mixed_table(9)
    order = np.random.default_rng(seed).permutation(300)
    assert answers(name, n_classes, X[order], y[order], Z) == pytest.approx(
        answers(name, n_classes, X, y, Z)
    )


@pytest.mark.parametrize("name", WITHOUT_RESAMPLING)
@pytest.mark.parametrize("n_levels", [5, 70])
def test_weights_against_repeats(name, n_levels, n_classes, seed):
    X, y = mixed_table(seed, 400, n_classes, n_levels)
    weights = np.random.default_rng(seed).integers(0, 4, 400)
    Z = X.filter(weights > 0).with_columns(
        smooth=pl.col("smooth").shift(), tied=pl.col("tied").reverse()
    )
    rows = np.repeat(np.arange(400), weights)
    expected = answers(name, n_classes, X[rows], y[rows], Z)
    assert answers(name, n_classes, X, y, Z, weights) == pytest.approx(expected)


@pytest.mark.parametrize("name", MODELS)
def test_rows_of_no_weight(name, n_classes, seed):
    X, y = mixed_table(seed, 300, n_classes)
    weights = (np.arange(300) < 250).astype(float)
    assert np.array_equal(
        answers(name, n_classes, X, y, X, weights), answers(name, n_classes, X[:250], y[:250], X)
    )


@pytest.mark.parametrize("name", [name for name in MODELS if name not in WITHOUT_RESAMPLING])
def test_threads_and_batches(name, n_classes, seed):
    X, y = mixed_table(seed, 4000, n_classes, n_levels=80)
    one, three = (clone(MODELS[name](n_classes)).set_params(n_jobs=n).fit(X, y) for n in (1, 3))
    expected = estimates(one, X)
    assert np.array_equal(estimates(three, X), expected)
    for rows in (slice(5, 6), slice(100, 113), slice(3000, 3500)):
        assert np.array_equal(estimates(three, X[rows]), expected[rows])
