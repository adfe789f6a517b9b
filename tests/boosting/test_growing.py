import dataclasses

import numpy as np
import pytest
from boosting.naive_boosting import boosted
from helpers import estimates, mixed_table

import minrisk as mr
from minrisk.boosting.booster import Booster
from minrisk.boosting.growing.leaf_quantiles import weighted_quantile
from minrisk.tables.dataset import Dataset


def booster(n_classes, n_estimators=20, **settings):
    kind = mr.BoostingClassifier if n_classes else mr.BoostingRegressor
    return kind(n_estimators, **settings)


def started(model, X, y, weights=None, n_jobs=1):
    data = Dataset.read(X, model._read_target(y), loss=model.loss)
    weights = data.weights if weights is None else weights
    return Booster(data, weights, model._candidates(data)[0], 0, n_jobs), data


@pytest.mark.parametrize(
    ("loss", "n_classes"),
    [("log", 2), ("log", 3), ("squared", 0), ("poisson", 0), ("absolute", 0), ("quantile:0.8", 0)],
)
@pytest.mark.parametrize("n_mostly_zero", [0, 40])
def test_against_the_naive_twin(loss, n_classes, n_mostly_zero):
    rng = np.random.default_rng(3)
    X = np.c_[rng.integers(0, 9, (150, 3)), rng.random((150, n_mostly_zero)) < 0.1].astype(float)
    y = np.exp((X[:, 0] * X[:, 1] / 20 + X[:, -1] % 2 + rng.normal(size=150)) / 2)
    y = y.argsort().argsort() * n_classes // 150 if n_classes else y
    X[rng.random(150) < 0.2, 1] = np.nan
    weights = rng.integers(1, 4, 150) + rng.uniform(0, 0.01, 150)  # so that no two splits tie
    model = booster(n_classes, 3, loss=loss, max_leaf_nodes=5, min_samples_leaf=7)
    model.set_params(learning_rate=0.3, l2_regularization=2, weighting="counts")
    assert len(started(model, X, y)[0].problem.table.sparse_slots) >= 4 * n_mostly_zero
    found = estimates(model.fit(X, y, weights), X).reshape(150, -1)[:, int(n_classes == 2) :]
    wanted = boosted(X, y, weights, loss, 3, 0.3, 5, 7, 2)
    np.testing.assert_allclose(found, wanted, rtol=1e-4)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.9])
def test_the_weighted_quantile_is_numpys(level):
    rng = np.random.default_rng(0)
    for count in range(1, 40):
        values, weights = rng.integers(0, 9, count).astype(float), rng.integers(1, 4, count) * 1.0
        wanted = np.quantile(values, level, method="inverted_cdf", weights=weights)
        assert weighted_quantile(values, weights, level) == wanted


@pytest.mark.parametrize(("n_classes", "n_levels"), [(0, 5), (2, 12), (3, 70), (0, 300)])
def test_stored_trees_score_held_out_rows_as_the_grower_did(n_classes, n_levels):
    X, y = mixed_table(0, 900, n_classes, n_levels)
    X = X.with_columns(
        smooth=X["smooth"].scatter(range(890, 900), None)
    )  # which no training row lacks
    model = booster(n_classes, max_samples=0.7, max_features=2, max_thresholds=3)
    run, data = started(model, X, y, weights=1.0 * (np.arange(900) < 700))
    run.advance(20)
    rows = np.arange(700, 900)
    stored = run.trees()[0].estimates(data.table.matrix[rows], 1)
    np.testing.assert_allclose(stored, run.estimates(rows), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("n_classes", "loss"), [(3, None), (0, "absolute")])
def test_the_thread_count_changes_nothing(n_classes, loss, monkeypatch):
    monkeypatch.setattr("minrisk.core.running.executor._usable_cores", lambda: 3)
    monkeypatch.setattr("minrisk.boosting.grower_inputs._CELLS_A_SHARD", 1)
    X, y = mixed_table(0, 2000, n_classes, 30)
    X = X.hstack(X.select("smooth", "gappy").rename(str.upper)).hstack(X.to_dummies("level")[:, 3:])
    model = booster(n_classes, 3, loss=loss, max_samples=0.8, max_features=0.7, max_leaf_nodes=6)
    assert len(started(model, X, y, n_jobs=3)[0].problem.work.ranges) == 3
    alone, shared = (estimates(model.set_params(n_jobs=n).fit(X, y), X) for n in (1, 3))
    assert np.array_equal(alone, shared)


def test_threads_may_come_and_go_between_rounds(monkeypatch):
    monkeypatch.setattr("minrisk.core.running.executor._usable_cores", lambda: 3)
    monkeypatch.setattr("minrisk.boosting.grower_inputs._CELLS_A_SHARD", 1)
    X, y = mixed_table(0, 2000)
    alone, shared = (started(booster(2, max_samples=0.8), X, y, n_jobs=n)[0] for n in (1, 3))
    alone.advance(8)
    for n_free in (1, 3, 2, 1):
        monkeypatch.setattr("minrisk.boosting.booster.count_free_threads", lambda _, n=n_free: n)
        shared.advance(2)
    assert np.array_equal(alone.estimates(np.arange(2000)), shared.estimates(np.arange(2000)))


def test_a_size_that_overflows_its_field_does_not_stop_a_split():
    x = np.arange(2**14) % 2
    model = booster(0, 1, learning_rate=1).fit(x[:, None], 1e9 + x)
    np.testing.assert_allclose(model.predict([[0], [1]]) - 1e9, [0, 1], atol=1e-3)


@pytest.mark.parametrize("n_rows", [300, 9000])
def test_no_leaf_is_smaller_than_asked(n_rows):
    X, y = mixed_table(0, n_rows)
    model = booster(2, 30, min_samples_leaf=13, learning_rate=0.5).fit(X, y)
    [run] = model.trees_.runs
    counts = np.bincount((run.leaves(model._matrix(X), 1) + run.roots).ravel())
    assert counts[run.is_leaf].min() == 13


def test_coarse_units_are_rounded_without_bias(monkeypatch):
    X, y = mixed_table(0, 4000, 0)
    fine = booster(0, 40, max_leaf_nodes=6).fit(X, y).predict(X)
    monkeypatch.setattr("minrisk.boosting.grower_inputs.field_widths", lambda *_: (14, 26))
    coarse = booster(0, 40, max_leaf_nodes=6).fit(X, y).predict(X)
    assert np.mean((coarse - y) ** 2) == pytest.approx(np.mean((fine - y) ** 2), rel=0.03)


@pytest.mark.parametrize(("n_classes", "n_leaves"), [(0, 64), (3, 9)])
def test_many_rows_at_once_get_what_each_gets_alone(n_classes, n_leaves):
    X, y = mixed_table(0, 400, n_classes)
    model = booster(n_classes, max_leaf_nodes=n_leaves, min_samples_leaf=1).fit(X, y)
    [run], matrix = model.trees_.runs, model._matrix(X)[:70]
    assert dataclasses.replace(run)._as_small_trees is not None
    alone = np.vstack([model._estimate(row[None]) for row in matrix])
    assert np.array_equal(model._estimate(matrix), alone)
