import dataclasses

import numpy as np
import pytest
from helpers import estimates, mixed_table
from scipy.optimize import nnls
from sklearn.base import clone

import minrisk as mr
from minrisk.assess.comparison.race.tuning_on_other_folds import calibration_parts
from minrisk.assess.comparison.ties_and_optimism import choose
from minrisk.assess.fold_losses import FoldLosses
from minrisk.combine.blend_weights import Pooling
from minrisk.core.losses import SquaredLog
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import read_labels, read_response


def test_weights_for_numbers_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    members = rng.normal(size=(20_000, 3))
    y = members @ [0.7, 0.3, 0] + rng.normal(size=20_000) / 4
    data = Dataset.read(members, read_response(y))
    pooling = Pooling.learn(members[:, :, None], data, np.arange(20_000))
    np.testing.assert_allclose(pooling.shares, nnls(members, y)[0], atol=0.005)
    assert pooling.shares[2] == 0


def test_independent_evidence_is_added_up():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=(20_000, 2)) * [1.2, 0.8]
    y = rng.logistic(size=20_000) < log_odds @ [0.9, 0.6]
    members = 1 / (1 + np.exp(log_odds[:, :, None] * [1, -1]))
    pooling = Pooling.learn(members, Dataset.read(log_odds, read_labels(y)), np.arange(20_000))
    np.testing.assert_allclose(pooling.sharpness * pooling.shares, [0.9, 0.6], atol=0.04)


def test_on_noise_the_blend_is_reported_at_chance():
    methods, gaps = ["baseline", "logistic", "boosting", "deep-boosting", "blend"], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        result = mr.compare(
            rng.normal(size=(300, 8)), np.arange(300) % 2, methods=methods, repeats=1
        )
        risks = dict(result.table.select("method", "risk").iter_rows())
        gaps.append([risks[name] - np.log(2) for name in ("blend", "boosting")])
    assert np.min(gaps) > -0.015 and np.mean(gaps, axis=0).min() > -0.004 and np.max(gaps) < 0.03


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_blend_wins_where_its_members_differ_and_is_saved(n_classes, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 12))
    y = (
        X[:, 2:].sum(axis=1) / 2
        + 2 * (np.abs(X[:, 0]) > 0.7)
        + 2 * (np.abs(X[:, 1]) > 0.7)
        + rng.normal(size=1200) / 4
    )
    y = y.argsort().argsort() * n_classes // 1200 if n_classes else y
    result = mr.compare(X, y, methods=["ridge", "forest", "blend", "tree"], cv=3)
    assert result.best_method_ == "blend" and {*result.best_.weights_} == {"ridge", "forest"}
    assert f"{result.best_.weights_['ridge']:.0%} ridge" in str(result)
    mr.save(result.best_, tmp_path / "blend.minrisk")
    loaded = mr.load(tmp_path / "blend.minrisk")
    assert np.array_equal(estimates(loaded, X), estimates(result.best_, X))
    assert result.held_out().shape == ((1200, 3) if n_classes else (1200,))


def test_the_blend_wins_ties_but_not_those_with_the_baseline():
    X, y = mixed_table(0, 200, 0)
    data = Dataset.read(X, read_response(y))
    folds, noise = data.folds(2, 0), np.random.default_rng(0).normal(size=(2, 200, 1))
    ahead, behind = sorted(
        (
            FoldLosses.of([(y[:, None] + each)[f.test] for f in folds], folds, data)
            for each in noise
        ),
        key=lambda losses: losses.estimate.risk,
    )
    assert choose({"tree": ahead, "blend": behind}, [], ["blend"]) == ("blend", "tree")
    assert choose({"baseline": ahead, "blend": behind}, [], ["blend"])[0] == "baseline"


def test_the_verdict_says_why_the_blend_beat_a_better_score(penguins):
    result = mr.compare(*penguins, methods=["forest", "boosting", "blend"], repeats=1)
    assert result.best_method_ == "blend" and result.table["difference"][1] < 0
    assert str(result).count("was chosen") == 1
    assert str(result).split("\n\n")[2] == (  # right below the table
        f"Although {result.table['method'][1]} scored better, blend was chosen: the gap could be "
        "chance, and a mix of methods usually does better on new rows."
    )


def test_the_simplest_tied_method_is_named():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 30))
    result = mr.compare(X, X.sum(axis=1) + 2 * rng.normal(size=200), methods=["ridge", "linear"])
    assert result.best_method_ == "ridge" and "The simplest of those is linear." in str(result)


def test_a_blend_fits_by_itself():
    X, y = mixed_table(0, 200, 0)
    model = mr.BlendRegressor(cv=2).fit(X, y)
    new, actual = mixed_table(1, 500, 0)
    assert sum(model.weights_.values()) == pytest.approx(1) and model.score(new, actual) > 0.5


def test_weights_minimise_the_loss_of_a_target_of_many_magnitudes():
    rng = np.random.default_rng(0)
    logs = rng.normal(2, 5, 2000)
    y = np.exp(rng.normal(logs, 0.3))
    members = np.exp(rng.normal(logs[:, None], [0.1, 0.1, 0.7]))[:, :, None]
    data = dataclasses.replace(Dataset.read(logs[:, None], read_response(y)), loss=SquaredLog())
    pooling = Pooling.learn(members, data, np.arange(2000))
    np.testing.assert_allclose(pooling.shares, [0.5, 0.5, 0], atol=0.06)


@pytest.mark.parametrize(("n_rows", "n_repeats", "n_groups"), [(1000, 20, None), (20_000, 1, 10)])
def test_repeats_and_large_groups_do_not_choose_their_own_weights(n_rows, n_repeats, n_groups):
    y = np.arange(n_rows, dtype=float)
    groups = n_groups and np.arange(n_rows) % n_groups
    data = dataclasses.replace(Dataset.read(y[:, None], read_response(y)), groups=groups)
    tests = [fold.test for seed in range(n_repeats) for fold in data.folds(5, seed)]
    rows = np.concatenate(tests)
    units = rows if groups is None else groups[rows]
    for is_own, is_used in calibration_parts(data, rows, list(map(len, tests))):
        assert is_used.any() and not np.isin(units[is_own], units[is_used]).any()


def test_a_blend_from_a_comparison_is_refitted_without_a_second_calibration():
    X, y = mixed_table(0, 200)
    blend = mr.compare(X, y, methods=["ridge", "forest", "blend"], cv=2, repeats=1).model("blend")
    members = clone(blend).fit(X, y).named_estimators_.values()
    assert {type(each.estimator_) for each in members} == {
        mr.LogisticRegression,
        mr.ForestClassifier,
    }


@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
def test_a_wild_cell_in_a_new_row_moves_a_blend_only_so_far(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (200, 2))
    y = 10 + X @ [3, 1] + rng.normal(0, 0.1, 200)
    methods = ["linear", "forest", "blend"]
    mr.save(mr.compare(X, y, methods=methods, repeats=1).model("blend"), tmp_path / "m")
    model, rows = mr.load(tmp_path / "m"), [[-999, 0.5], [9999, 0.5], [1.5, 0.5]]
    low, high, beyond = predicted = model.predict(rows)
    assert (low, high) == pytest.approx((y.min() - np.ptp(y), y.max() + np.ptp(y)))
    assert beyond == pytest.approx(15, abs=0.3)
    why = mr.explain(model, rows)
    assert why.base + why.values.sum(axis=1) == pytest.approx(predicted)


@pytest.mark.filterwarnings("ignore::minrisk.DriftWarning")
def test_in_time_order_a_blend_follows_a_trend():
    days = np.arange(200.0)
    y = days + np.random.default_rng(0).normal(size=200)
    result = mr.compare({"day": days}, y, methods=["linear", "forest", "blend"], time="day")
    assert result.model("blend").predict({"day": 1000}) == pytest.approx(1000, rel=0.1)
