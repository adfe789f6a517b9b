"""`compare` on tables that once made its figure untrue."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import mixed_table

import minrisk as mr
from minrisk.core.folds import forward_folds

QUICK = ["baseline", "linear", "forest"]


def made_up(name, target):
    table = mr.read_table(Path(__file__).with_name("inputs") / f"{name}.csv")
    return table.drop(target), table[target]


def test_a_rare_class_is_ranked():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    y = X[:, 0] + rng.logistic(size=6000) > 3.2
    result = mr.compare(X[:1500], y[:1500], methods=["baseline", "logistic", "tree"])
    assert (result.best_method_, result.positive) == ("logistic", True)
    assert mr.risk(y[1500:], result.best_.predict_proba(X[1500:]), loss="auc").risk < 0.3
    assert result.table["auc"][0] > 0.7


def test_a_random_walk_is_tested_on_what_follows():
    X, y = made_up("random_walk", "price")
    result = mr.compare(X, y)
    assert result.time == "day" and "forward cross-validation" in str(result)
    assert 4 < result.selected_risk_ < 10
    assert np.isnan(result.held_out()[:16]).all()
    assert mr.compare(X, y, time=None, repeats=1).selected_risk_ < 2
    order = np.random.default_rng(0).permutation(len(y))
    assert mr.compare(X[order], y[order], methods=QUICK).time == "day"
    by_name, by_vector = (mr.compare(X, y, methods=QUICK, time=each) for each in ("day", X["day"]))
    assert by_name.selected_risk_ == by_vector.selected_risk_


@pytest.mark.parametrize("name", ["birthday", "joined"])
def test_a_date_that_is_an_age_stays_shuffled(name):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 20_000, 500)
    X = pl.DataFrame({name: np.datetime64("1950-01-01") + days, "x": rng.normal(size=500)})
    assert mr.compare(X, days / 5000 + rng.normal(size=500), methods=QUICK).time is None


@pytest.mark.parametrize("method", ["knn", "kernel", "tree", "ridge"])
def test_tuning_looks_forward_too(method):
    X, y = made_up("random_walk", "price")
    X = X.select("day")
    forward, shuffled = (
        mr.compare(X, y, methods=[method], time=time, repeats=1).best_.tuning_["risk"].min()
        for time in ("day", None)
    )
    assert forward > 1.5 * shuffled


@pytest.mark.parametrize("n_groups", [0, 10, 60])
def test_forward_folds_keep_the_future_and_the_tested_groups_out(n_groups):
    times = np.random.default_rng(0).integers(0, 40, 240)
    groups = {0: None, 10: np.arange(240) % 10, 60: times.argsort().argsort() // 4}[n_groups]
    folds = forward_folds(5, times, groups)
    assert len(folds) == 5
    for train, test in folds:
        assert times[train].max() < times[test].min()
        assert groups is None or not {*groups[train]} & {*groups[test]}


@pytest.mark.parametrize("name", ["patient_id", "code"])
def test_repeated_patients_stay_together(name):
    X, y = made_up("repeated_patients", "y")
    X = X.rename({"patient_id": name})
    methods = ["baseline", "logistic", "forest"]
    result = mr.compare(X, y, methods=methods)
    assert result.groups == name and name not in result.best_.feature_names_in_
    assert result.selected_risk_ > 0.6 and result.table["error_rate"][0] > 0.35
    assert mr.compare(X, y, methods=methods, groups=None).selected_risk_ < 0.2
    assert mr.compare(X, y, methods=methods, groups=name).table["risk"].equals(result.table["risk"])


def test_calibration_does_not_see_the_future():
    times, X = np.arange(600), np.zeros((600, 1))
    numbers = mr.compare(X, times / 10, time=times, methods=["baseline"], loss="absolute")
    assert (numbers.held_out()[100:] < times[100:] / 10).all()
    y = np.random.default_rng(0).random(600) < np.where(times < 200, 0.05, 0.6)
    assert mr.compare(X, y, time=times, methods=["baseline"]).held_out()[100:300, 1].max() < 0.15


def test_few_times_and_dates_as_text():
    X, y = made_up("random_walk", "price")
    years = np.arange(96) // 32
    assert not mr.compare(X, y, time=years, methods=["tree", "ridge", "knn"], repeats=3).failures
    as_text = X.with_columns(pl.col("day").cast(str)).to_pandas()
    assert mr.compare(as_text, y, methods=QUICK).time == "day"


def test_a_subject_can_be_kept_as_a_predictor():
    X, y = made_up("repeated_patients", "y")
    for keep in ["patient_id"], [0]:
        result = mr.compare(X, y, methods=["baseline"], keep=keep)
        assert result.groups == "patient_id" and "patient_id" in result.best_.feature_names_in_


def test_a_few_large_shops_stay_a_category():
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 12, 600)
    X = pl.DataFrame({"shop_id": shops.astype(str), "x": rng.normal(size=600)})
    result = mr.compare(X, shops + rng.normal(size=600), methods=QUICK)
    assert result.groups is None and result.selected_risk_ < 1.3


def test_a_wild_cell_is_named_and_is_missing_to_the_saved_model(tmp_path):
    X, y = made_up("wild_cell", "weight")
    result = mr.compare(X, y, repeats=1)
    assert 25 < result.selected_risk_ < 40
    assert result.wild_values == {"age": [19840312]} and "19840312 in 'age'" in str(result)
    mr.save(result.best_, tmp_path / "m")
    new = pl.DataFrame({"height": [170] * 3, "age": [None, 19840312, 1991]})
    assert np.ptp(mr.load(tmp_path / "m").predict(new)) == 0


def test_wild_errors_neither_tie_a_method_nor_move_the_figure():
    result = mr.compare(*made_up("wild_cell", "weight"), methods=QUICK, keep=["age"])
    linear = result.table.filter(method="linear")
    assert linear["risk"][0] > 1e8 and not linear["tied"][0]
    assert result.selected_risk_ < 50


@pytest.mark.parametrize("slip", [1e6, 0.5, 50])
def test_one_wild_target_does_not_move_the_figure(slip):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (1000, 1))
    y = X[:, 0] + rng.normal(size=1000)
    y[X.argmax()] = slip
    result = mr.compare(X, y, methods=QUICK)
    assert result.selected_risk_ == pytest.approx(1, abs=0.15) and result.n_rows == 999
    assert mr.compare(X, y, methods=QUICK, keep="y").selected_risk_ > 3


@pytest.mark.parametrize("method", ["linear", "knn", "forest", "average", "linear-log"])
def test_a_sentinel_is_missing_to_every_method(method, tmp_path):
    X, y = made_up("sentinel_column", "load")
    clean = X.with_columns(pl.col("temp").replace(-999, None))
    result, expected = (mr.compare(each, y, methods=[method], repeats=1) for each in (X, clean))
    assert result.selected_risk_ == expected.selected_risk_
    mr.save(result.best_, tmp_path / "m")
    assert np.array_equal(mr.load(tmp_path / "m").predict(X), expected.best_.predict(clean))
    assert X["temp"].min() == -999


def test_a_sentinel_in_the_target_is_refused():
    with pytest.raises(mr.InputError, match=r"is -999 in 6 rows.*--missing=-999"):
        mr.compare(*made_up("sentinel_target", "load"))


def test_counts_are_numbers_and_codes_are_classes():
    X, y = made_up("counts", "rings")
    assert mr.compare(X, y, methods=["baseline"]).task == "regression"
    assert mr.compare(X, y, methods=["logistic"], repeats=1).task == "classification"
    assert mr.compare(X, y // 4, methods=["linear"]).task == "regression"
    assert mr.compare(X, y // 4, methods=["baseline"], loss="absolute").task == "regression"
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 15, 300)
    X = rng.normal(size=(15, 6))[codes] + rng.normal(size=(300, 6))
    assert mr.compare(X, codes, methods=["baseline"]).task == "classification"


def test_a_target_that_is_a_sum_or_a_product_is_pointed_out():
    X, y = made_up("leak_by_sum", "total")
    for target in y, ((X["casual"] + 1) * (X["members"] + 1) / 7).round(2):
        shifted = X.with_columns(pl.col("casual", "members") + 1)
        [warning] = mr.compare(shifted, target, methods=["baseline"]).warnings
        assert "from 'casual', 'members' together" in warning


def test_a_skewed_price_is_tried_on_the_log_scale_and_saves(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = np.exp(X.sum(axis=1) / 2 + rng.normal(0, 0.1, 1000))
    result = mr.compare(X, y)
    assert result.best_method_ in ("linear-log", "spline-linear-log")
    mr.save(result.best_, tmp_path / "m")
    assert mr.load(tmp_path / "m").predict([[0, 0, 0]]) == pytest.approx(1, abs=0.03)


def test_the_interval_covers_the_winners_true_risk():
    X, y = mixed_table(0, 9000, 0)
    errors, ses = [], []
    for start in range(0, 4000, 100):
        rows = slice(start, start + 100)
        result = mr.compare(X[rows], y[rows], methods=["linear", "ridge"], repeats=2)
        truth = np.mean((result.best_.predict(X[4000:]) - y[4000:]) ** 2)
        errors.append(result.selected_risk_ - truth)
        ses.append(result.selected_se_)
    assert np.mean(np.abs(errors) <= 1.96 * np.array(ses)) >= 0.9
    assert np.mean(ses) < 2 * np.sqrt(np.mean(np.square(errors)))
