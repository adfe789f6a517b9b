import functools
import itertools
import math
import time

import numpy as np
import polars as pl
import pytest
from helpers import full_tree, mixed_table, penguins

import minrisk as mr
from minrisk.exact.tree_search.presorted_points import _covering_orders


def small_problem(seed, n_classes, n=16):
    rng = np.random.default_rng(seed)
    gappy = np.where(rng.random(n) < 0.25, np.nan, rng.integers(0, 4, n))
    levels = [[None, "a", "b", "c"][code] for code in rng.integers(0, 4, n)]
    X = pl.DataFrame({"tied": rng.integers(0, 6, n), "gappy": gappy, "level": levels})
    weights = [np.ones(n), rng.integers(1, 4, n), rng.random(n) + 0.1][seed % 3]
    return (
        X,
        rng.permutation(n) % n_classes,
        weights,
        {(0, 1): 2.5, (1, 1): 0.25} if seed % 2 else None,
    )


def brute_force(X, losses, depth, n_leaves, alpha):
    gappy, levels = X["gappy"].to_numpy(), np.array(X["level"].fill_null("?").to_list())
    splits = [X["tied"].to_numpy() <= t for t in range(5)] + [
        side for t in range(4) for side in (gappy <= t, gappy > t)
    ]
    splits += [
        np.isin(levels, some) for size in (1, 2) for some in itertools.combinations("?abc", size)
    ]
    sets = [frozenset(np.flatnonzero(each).tolist()) for each in splits]

    @functools.cache
    def best(rows, depth, n_leaves):
        costs = [losses[list(rows)].sum(axis=0).min() + alpha]
        for left in {rows & each for each in sets if depth} - {rows, frozenset()}:
            for n_left in range(
                max(1, n_leaves - 2 ** (depth - 1)), min(n_leaves, 2 ** (depth - 1) + 1)
            ):
                costs.append(
                    best(left, depth - 1, n_left) + best(rows - left, depth - 1, n_leaves - n_left)
                )
        return min(costs)

    return best(frozenset(range(len(X))), depth, min(n_leaves, 2**depth))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("depth", "n_leaves", "alpha"),
    [
        (0, None, 0),
        (1, None, 0),
        (2, None, 0),
        (2, 3, 0),
        (3, None, 0),
        (3, 5, 0),
        (3, None, 0.04),
        (4, None, 0.01),
        (None, 5, 0.01),
        (None, None, 0.11),
    ],
)
def test_it_equals_brute_force(seed, n_classes, depth, n_leaves, alpha):
    X, y, weights, costs = small_problem(seed, n_classes)
    model = mr.OptimalTreeClassifier(depth, max_leaf_nodes=n_leaves, alpha=alpha, costs=costs).fit(
        X, y, weights
    )
    matrix = 1 - np.eye(n_classes) if costs is None else model.cost_matrix_
    losses = matrix[y] * (weights / weights.sum())[:, None]
    expected = brute_force(
        X, losses, 5 if depth is None else depth, n_leaves or (16 if depth else 6), alpha
    )
    assert model.is_optimal_
    assert model.lower_bound_ == model.objective_ == pytest.approx(expected)
    assert model.train_risk_ == pytest.approx(losses[np.arange(16), model.predict(X)].sum())
    assert model.n_leaves_ <= (n_leaves or 99)


@pytest.mark.parametrize("n_levels", range(1, 9))
def test_every_set_of_levels_is_a_cut(n_levels):
    orders = _covering_orders(n_levels)
    sides = {
        frozenset(np.flatnonzero((each < cut) != (each[0] < cut)))
        for each in orders
        for cut in range(n_levels)
    }
    assert len(sides) == 2 ** (n_levels - 1)
    assert len(orders) == math.comb(n_levels - 1, (n_levels - 1) // 2)


@pytest.mark.parametrize(("depth", "n_errors"), [(2, 36), (3, 22), (4, 12)])
def test_it_makes_as_few_errors_as_contree(depth, n_errors):
    """pycontree: (ConTree(max_depth=depth).fit(X, y).predict(X) != y).sum()"""
    X, y = penguins().select(pl.selectors.numeric()), penguins()["sex"]
    assert mr.OptimalTreeClassifier(depth).fit(X, y).train_risk_ * len(y) == pytest.approx(n_errors)


def test_it_sees_what_a_greedy_tree_cannot():
    X, y = mr.simulate.xor(6, noise=0).sample(300)
    model = mr.OptimalTreeClassifier(3).fit(X, y)
    assert (model.train_risk_, model.n_leaves_) == (0, 4)
    assert full_tree(max_depth=2).fit(X, y).score(X, y) < 0.8
    assert len(model.rules().splitlines()) == 4


@pytest.mark.parametrize("n_looks", [0, 1, 3, 10, 30, 100])
def test_stopping_early_leaves_a_true_bound(n_looks, monkeypatch):
    X, y = mixed_table(0, 300, 3)
    best, looks = mr.OptimalTreeClassifier().fit(X, y), itertools.count()
    monkeypatch.setattr("minrisk.exact.tree_search.branch_and_bound._STEPS_A_CALL", 0)
    monkeypatch.setattr(
        "minrisk.exact.optimality_certificate.Clock.has_run_out",
        lambda _: next(looks) >= n_looks,
    )
    early = mr.OptimalTreeClassifier().fit(X, y)
    assert not early.is_optimal_
    assert (
        early.lower_bound_
        <= best.train_risk_
        <= early.train_risk_
        <= 1 - full_tree(max_depth=3).fit(X, y).score(X, y) + 1e-12
    )


def test_the_time_limit_is_kept():
    X, y = mixed_table(0, 5000)
    mr.OptimalTreeClassifier().fit(X[:50], y[:50])
    started = time.monotonic()
    assert not mr.OptimalTreeClassifier(8, time_limit=0.2).fit(X, y).is_optimal_
    assert time.monotonic() - started < 3


def test_many_levels_are_split_but_not_proved():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, 70, 3000), rng.random(3000)
    X, y = (
        pl.DataFrame({"x": x, "level": codes.astype(str)}),
        (codes % 2 == 0) ^ (x > 0.8) ^ (rng.random(3000) < 0.05),
    )
    model = mr.OptimalTreeClassifier(2).fit(X, y)
    assert (
        model.train_risk_ == pytest.approx(1 - model.score(X, y)) == pytest.approx(0.05, abs=0.02)
    )
    assert not model.is_optimal_


def test_a_deep_greedy_tree_is_still_the_one_to_beat():
    model = mr.OptimalTreeClassifier(None, max_leaf_nodes=41, time_limit=0.1)
    assert model.fit(np.eye(80), np.arange(80) % 2).train_risk_ == 0
