import datetime

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

import minrisk as mr


def table(seed, n, first_day=0):
    rng = np.random.default_rng(seed)
    X = pl.DataFrame({
        "rate": rng.uniform(0.02, 0.3, n),
        "age": rng.integers(18, 90, n),
        "amount": rng.lognormal(0, 2, n),
        "spike": (rng.random(n) < 0.002) * 1e4,
        "gappy": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
        "region": rng.choice(["north", "south", "west"], n),
        "day": np.datetime64("2020-01-01") + (first_day + np.arange(n)),
    })  # fmt: skip
    return X, 10 * X["rate"].to_numpy() + rng.normal(size=n)


MODEL = mr.LinearRegression().fit(*table(0, 3000))
NEW = table(1, 1200, first_day=30_000)[0]


def test_rows_like_the_training_ones_are_quiet_in_batches_of_any_size():
    for size in 1, 2, 10, 1200:
        for batch in NEW.head(200 * size).iter_slices(size):
            MODEL.predict(batch)
    for batch in NEW, NEW.head(50), NEW.head(1), NEW.with_columns(rate=None).head(1):
        MODEL.predict(batch)
        assert mr.drift(MODEL, batch).drifted == []


@pytest.mark.parametrize(
    ("change", "n_rows", "message"),
    [
        (pl.col("rate") * 100, 1, "'rate' is far above"),
        (pl.col("age") * 12, 30, "'age' is far above"),
        (pl.col("age") / 100, 30, "'age' is far below"),
        (pl.lit(None).alias("rate"), 2, "'rate' is missing in every row"),
        (pl.lit(None).alias("region"), 2, "'region' is missing in every row"),
        (pl.lit(None).alias("gappy"), 100, "'gappy' is missing in every row"),
    ],
)
def test_predict_warns_and_drift_agrees(change, n_rows, message, tmp_path):
    mr.save(MODEL, tmp_path / "m")
    rows = NEW.head(n_rows).with_columns(change)
    with pytest.warns(mr.DriftWarning, match=message) as caught:
        mr.load(tmp_path / "m").predict(rows)
    assert len(caught) == 1
    assert mr.drift(MODEL, rows).drifted == [change.meta.output_name()]


def test_unseen_levels_are_warned_of_once():
    rows = NEW.with_columns(region=pl.lit("east"))
    with pytest.warns(mr.UnseenLevelWarning):
        MODEL.predict(rows)
    assert mr.drift(MODEL, rows).table.row(0)[3:] == ("0% missing", "100% missing or unseen")


def test_new_levels_are_no_drift_in_a_column_of_many_rare_ones():
    names = np.random.default_rng(0).zipf(1.1, 2000).astype(str)
    model = mr.BaselineRegressor().fit({"name": names[:1000]}, np.arange(1000.0))
    result = mr.drift(model, {"name": names[1000:]})
    assert result.table["shift"][0] > 0.3 and result.drifted == []


def test_the_shift_is_kolmogorov_and_smirnovs_distance():
    X, y = table(0, 1000)
    moved = NEW.with_columns(pl.col("rate") + 0.07, pl.col("region").replace("west", "north"))
    result = mr.drift(mr.TreeRegressor().fit(X, y), moved)
    shifts = dict(result.table["column", "shift"].rows())
    assert result.drifted == ["region", "rate"] and "mostly 0.0" in repr(result)
    for name in "rate", "age", "amount", "spike":
        assert shifts[name] == pytest.approx(ks_2samp(X[name], moved[name]).statistic, abs=0.025)


def test_a_comparisons_model_expects_later_times_in_the_users_columns():
    X, y = table(0, 300)
    X = X.with_columns(week=pl.int_range(300), zip=(pl.col("age") % 5 + 10_001))
    model = mr.compare(X, y, methods=["linear"], time="week").best_
    later = X.with_columns(pl.col("week") + 10_000, pl.col("day") + datetime.timedelta(9999))
    model.prediction_interval(later)
    assert mr.drift(model, later).drifted == []
    with pytest.warns(mr.DriftWarning, match="'rate'") as caught:
        model.prediction_interval(later.with_columns(pl.col("rate") * 100))
    assert len(caught) == 1


def test_a_formula_watches_only_its_own_columns():
    model = mr.LinearRegression(formula="rate").fit(*table(0, 100))
    model.predict(NEW.select("rate"))
    assert mr.drift(model, NEW.select("rate")).table["column"].to_list() == ["rate"]
    with pytest.warns(mr.DriftWarning, match="'rate'"):
        model.predict(NEW.select(pl.col("rate") * 100))


def test_counts_are_copies_of_a_row():
    X, y = table(0, 100)
    counts = np.arange(100) % 4
    copies = np.arange(100).repeat(counts)
    weighted = mr.drift(mr.LinearRegression().fit(X, y, counts), NEW)
    assert weighted.table.equals(
        mr.drift(mr.LinearRegression().fit(X[copies], y[copies]), NEW).table
    )


def test_a_model_of_a_few_rows_cannot_tell():
    with pytest.raises(mr.InputError, match="no summary"):
        mr.drift(mr.LinearRegression().fit([[1], [2], [3]], [1, 2, 4]), [[9]])


def test_a_positive_column_in_smaller_units_is_far_below():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({
        "area": rng.lognormal(7, 0.4, 900),
        "grams": rng.uniform(2700, 6300, 900),
        "cars": rng.integers(1, 4, 900),
    })  # fmt: skip
    model = mr.LinearRegression().fit(X, rng.normal(size=900))
    for column, n_rows in ("area", 20), ("grams", 1):
        with pytest.warns(mr.DriftWarning, match=f"'{column}' is far below"):
            model.predict(X.head(n_rows).with_columns(pl.col(column) / 1000))
    model.predict(X.head(1).with_columns(area=100, grams=2000, cars=0))


def test_one_row_of_an_array_is_checked_as_a_frame_is():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = mr.LinearRegression().fit(X, X[:, 0])
    assert model.predict(np.array([[1.0, np.nan]])) == pytest.approx([1])
    for row, side in ([np.nan, 1e3], "above"), ([0.0, -1e3], "below"):
        with pytest.warns(mr.DriftWarning, match=f"'x1' is far {side}"):
            model.predict(np.array([row]))
    with pytest.raises(mr.InputError, match="'x1' is infinite"):
        model.predict(np.array([[0.0, np.inf]]))
