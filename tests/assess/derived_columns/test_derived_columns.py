import dataclasses
import datetime

import numpy as np
import polars as pl
import pytest
from helpers import made_up

import minrisk as mr
from minrisk.assess.column_cleaning import screen
from minrisk.assess.derived_columns.text_and_code_detection import is_code, is_free_text
from minrisk.assess.method_registry import make_model
from minrisk.tables.dataset import Dataset
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS
from minrisk.tables.derived.hashed_words import count_words
from minrisk.tables.frames import as_table
from minrisk.tables.targets import read_labels, read_response

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")
START = np.datetime64("2021-01-04", "us")  # a Monday
FILLERS = [f"filler{first}{second}" for first in "abcdefghijklmnop" for second in "abcdefghijkl"]


def remarks(rng, keywords):
    return [" ".join([*rng.choice(FILLERS, 5), keyword]) for keyword in keywords]


def orders(n_rows=300, seed=0):
    """The target gains by the weekend, by the zip, by a word and by a plain number."""
    rng = np.random.default_rng(seed)
    days, places, is_glad = rng.integers(0, [200, 6, 2], (n_rows, 3)).T
    X = pl.DataFrame(
        {
            "order_id": [f"A{number}" for number in range(n_rows)],
            "placed": START + days * DAY,
            "zip": 60600 + places,
            "remark": remarks(rng, np.where(is_glad, "splendid", "dreadful")),
            "size": rng.normal(size=n_rows),
        }
    )
    y = 3 * (days % 7 > 4) + 3 * (places % 2) + 3 * is_glad + X["size"].to_numpy()
    return X, y + rng.normal(0, 0.3, n_rows)


def deriver_of(X, y, read=read_response, keep=()):
    return screen(Dataset.read(X, read(y)), keep).deriver


def derived_names(X, y, **options):
    return deriver_of(X, y, **options).from_all_rows.table.schema.names


@pytest.fixture(scope="module")
def compared():
    return mr.compare(*orders(), methods=["linear", "forest"], cv=3, repeats=1)


def test_every_method_gains_and_each_step_has_a_note(compared):
    risks = dict(compared.table["method", "risk"].iter_rows())
    assert risks["linear"] < 0.3  # to miss any one of the three would cost over 1.8
    assert risks["forest"] < 1.5
    notes = " ".join(compared.notes)
    for said in "as levels: 'zip'", "hashed words: 'remark'", "weekday of 'placed'":
        assert said in notes
    assert compared.left_out == {"order_id": "identifier"}


def test_each_column_is_traced_to_the_users(compared):
    schema = compared.best_.schema_
    assert schema.names == ("placed", "zip", "remark (text score)", "size", "placed (weekday)")
    assert compared.best_.feature_names_in_.tolist() == ["placed", "zip", "remark", "size"]
    assert schema.sources.tolist() == [0, 1, 2, 3, 0]
    assert schema.select([2, 4]).sources.tolist() == [2, 0]


def test_a_saved_model_takes_raw_columns_and_holds_no_words(compared, tmp_path):
    mr.save(compared.best_, path := tmp_path / "model.minrisk")
    assert not any(word in path.read_bytes() for word in (b"splendid", b"filler"))
    model, (X, y) = mr.load(path), orders(seed=1)
    predicted = model.predict(X)
    assert np.mean((predicted - y) ** 2) < 0.3
    as_text = X.with_columns(pl.col("placed", "zip").cast(pl.String))
    for other in X[:, ::-1], X.to_pandas(), as_text:
        np.testing.assert_allclose(model.predict(other), predicted)
    np.testing.assert_allclose(model.predict(X[7]), predicted[7:8])
    blank = X[:2].with_columns(placed=None, zip=None, remark=None)
    with pytest.warns(mr.DriftWarning, match="missing in every row"):
        assert np.isfinite(model.predict(blank)).all()
    with pytest.raises(mr.InputError, match="no column 'remark'"):
        model.predict(X.drop("remark"))


@pytest.fixture(scope="module")
def three_classes():
    X, y = orders(150)
    labels = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    return X, deriver_of(X, labels, read_labels).from_all_rows


@pytest.mark.parametrize("name", ["spline-logistic", "tree", "naive-bayes", "svm", "average"])
def test_any_kind_of_method_is_saved_with_its_derived_columns(name, three_classes, tmp_path):
    X, data = three_classes
    mr.save(model := make_model(name, True)._fit_to(data), path := tmp_path / "model.minrisk")
    assert "remark (text score for 2)" in model.schema_.names
    assert np.array_equal(mr.load(path).predict(X), model.predict(X))
    assert np.mean(model.predict(X) == data.target.values) > 0.5


def test_columns_without_names_are_derived_by_place():
    X, y = orders(150)
    rows = np.array(X.drop("order_id").rows(), object)
    model = mr.LinearRegression()._fit_to(deriver_of(rows, y).from_all_rows)
    assert "x2 (text score)" in model.schema_.names
    assert model.predict(rows).shape == (150,)
    with pytest.raises(mr.InputError, match="X has 3 features"):
        model.predict(rows[:, :3])


def test_kept_columns_are_used_as_they_are():
    X, y = orders(100)
    schema = deriver_of(X, y, keep=["placed", "zip", "remark"]).from_all_rows.table.schema
    assert (schema.kinds, schema.inputs) == (("date", "number", "category", "number"), None)


def test_the_targets_of_tested_rows_change_no_column():
    X, y = orders(150)
    train, other = np.arange(100), np.r_[y[:100], y[:99:-1]]
    first, second = (deriver_of(X, each).learnt_from(train).table for each in (y, other))
    assert np.array_equal(first.matrix, second.matrix)


def test_a_training_rows_text_score_does_not_know_its_target():
    rng = np.random.default_rng(0)
    X, y = pl.DataFrame({"remark": remarks(rng, ["indeed"] * 300)}), rng.normal(size=300)
    data = deriver_of(X, y).from_all_rows
    by_all_rows = mr.LinearRegression()._fit_to(data)._matrix(X)[:, 0]
    assert np.corrcoef(by_all_rows, y)[0, 1] > 0.5
    assert abs(np.corrcoef(data.table.matrix[:, 0], y)[0, 1]) < 0.2


def test_texts_with_no_word_in_common_score_nothing():
    texts = [f"aa{i}aa bb{i}bb cc{i}cc" for i in range(40)]
    X = pl.DataFrame({"note": texts, "x": np.linspace(0, 1, 40)})
    model = mr.LinearRegression()._fit_to(deriver_of(X, 2 * X["x"]).from_all_rows)
    np.testing.assert_allclose(model.predict(X), 2 * X["x"], atol=1e-9)


def test_words_keep_their_buckets():
    """Saved models depend on it."""
    assert count_words(["Very good!"]).indices.tolist() == [70406, 98369, 533998]


@pytest.mark.parametrize("change", [{"source": 9}, {"rule": "hour"}, {"output": 1}])
def test_a_file_with_a_wrong_origin_is_refused(change, compared):
    schema = compared.best_.schema_
    origins = list(schema.origins)
    origins[2] = dataclasses.replace(origins[2], **change)
    with pytest.raises(mr.InputError):
        dataclasses.replace(schema, origins=tuple(origins)).check()


def test_calendar_parts_equal_pythons():
    seconds = np.random.default_rng(0).uniform(-2e9, 4e9, 200)
    epoch = datetime.datetime(1970, 1, 1)
    moments = [epoch + datetime.timedelta(seconds=each) for each in seconds]
    for name, pattern in {"hour": "%H", "weekday": "%A", "month": "%B"}.items():
        part = CALENDAR_PARTS[name]
        found = [part.levels[int(code)] for code in part.codes(seconds)]
        assert found == [moment.strftime(pattern) for moment in moments]


@pytest.mark.parametrize(
    ("times", "parts"),
    [
        (START + np.arange(0, 20_000, 5) * HOUR, ["hour", "weekday", "month"]),
        (START + np.arange(0, 8700, 5) * HOUR, ["hour", "weekday"]),  # no month comes again
        (START + np.arange(1000) * DAY + np.arange(1000) // 180 % 2 * HOUR, ["weekday", "month"]),
        (np.arange("2000-01", "2020-01", dtype="M8[M]").astype("M8[us]"), ["month"]),
        (np.arange("1900", "2020", dtype="M8[Y]").astype("M8[us]"), []),
    ],
)
def test_only_parts_that_vary_and_recur_are_added(times, parts):
    t = pl.Series(times)
    y = (t.dt.hour() % 2 + t.dt.weekday() % 2 + t.dt.month() % 2).to_numpy() + np.arange(len(t))
    y = y + np.random.default_rng(0).normal(0, 0.3, len(t))
    assert derived_names(pl.DataFrame({"t": t}), y) == ("t", *(f"t ({each})" for each in parts))


def test_a_part_is_added_only_if_the_target_follows_it_even_faintly():
    rng = np.random.default_rng(0)
    days, x = rng.integers(0, 2000, 400), rng.normal(size=400)
    X, y = pl.DataFrame({"t": START + days * DAY, "x": x}), 10 * x + rng.normal(0, 0.2, 400)
    assert derived_names(X, y) == ("t", "x")
    assert derived_names(X, y + 0.5 * (days % 7 > 4)) == ("t", "x", "t (weekday)")


def test_a_derived_name_gives_way_to_the_users():
    days = np.arange(100)
    X = pl.DataFrame({"t": START + days * DAY, "t (weekday)": np.sin(days)})
    assert derived_names(X, days % 7 + np.cos(days))[1:] == ("t (weekday)", "t (weekday)_")


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        *((name, [7, 8, 9] * 9, True) for name in ("zip", "ZipCode", "store_id", "Dept", "NAICS")),
        *((name, [7, 8, 9] * 9, False) for name in ("lines_of_code", "date_id", "paid", "stores")),
        *((name, [7, 8, 9] * 9, True) for name in ("store_nbr", "STOREID", "ZIP_CD", "item_no")),
        *((name, [7, 8, 9] * 9, True) for name in ("ship_to_zip", "place_of_service_code")),
        *((name, [7, 8, 9] * 9, False) for name in ("income_zip", "median_rent_zip", "school")),
        ("icd9", [250.01, 401.9, 428] * 9, True),
        ("diag", [139.5, 141.0, 141.7] * 9, False),
        ("zip", range(27), False),
        ("zip", [7.5, 8, 9] * 9, False),
    ],
)
def test_codes_are_told_from_amounts(name, values, expected):
    assert is_code(as_table(pl.DataFrame({name: list(values)})), 0) == expected


@pytest.mark.parametrize(
    ("pattern", "n_distinct", "expected"),
    [
        ("the parcel came late {}", 600, True),
        ("the parcel came late {}", 30, False),
        ("it is a long story, which we will tell in part {}", 150, True),
        ("Ann{0} Lee{0}", 600, False),
        ("f47ac10b-58cc-{}", 600, False),
    ],
)
def test_free_text_is_told_from_levels_and_identifiers(pattern, n_distinct, expected):
    table = as_table(pl.DataFrame({"x": [pattern.format(i % n_distinct) for i in range(600)]}))
    assert is_free_text(table, 0) == expected


def test_stock_answers_do_not_hide_free_text_and_long_labels_that_recur_are_levels():
    own_words = remarks(np.random.default_rng(0), ["indeed"] * 150)
    assert is_free_text(as_table({"x": own_words + ["no comment"] * 450}), 0)
    assert not is_free_text(as_table({"x": [f"{each} {each}" for each in own_words] * 12}), 0)


def test_a_row_gets_one_answer_however_its_code_and_missing_text_are_written():
    X, y = orders(150)
    X = X.with_columns(remark=pl.when(pl.col("size") < 1).then("remark"))
    model = mr.LinearRegression()._fit_to(deriver_of(X, y).from_all_rows)
    written = X.with_columns(pl.col("remark").fill_null("N/A"), zip="0" + X["zip"].cast(str))
    np.testing.assert_allclose(model.predict(written), model.predict(X))


@pytest.mark.parametrize("precision", [pl.Float32, pl.Float64])
def test_diagnoses_with_decimals_are_levels(precision):
    X = pl.DataFrame({"icd": pl.Series([250.01, 401.9, 428] * 9, dtype=precision)})
    y = np.tile([0.0, 5, 1], 9)
    model = mr.LinearRegression()._fit_to(deriver_of(X, y).from_all_rows)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)


def test_zip_codes_are_levels():
    result = mr.compare(*made_up("zip_codes", "price"), methods=["linear"], repeats=1)
    assert result.selected_risk_ < 40  # as a number, the code leaves thousands


@pytest.mark.parametrize("n_groups", [2, 4])
def test_text_is_scored_however_few_the_groups(n_groups):
    X, y = orders(150)
    data = Dataset.read(X, read_response(y), groups=np.arange(150) % n_groups)
    scores = screen(data).deriver.from_all_rows.table.matrix[:, 2]
    assert np.corrcoef(scores, X["remark"].str.contains("splendid"))[0, 1] > 0.9


def test_training_rows_can_be_passed_again_unless_they_had_text():
    X, y = orders(150)
    forest = mr.ForestRegressor(20)._fit_to(deriver_of(X.drop("remark"), y).from_all_rows)
    assert "placed (weekday)" in forest.permutation_importance(X, y)["column"]
    forest._fit_to(deriver_of(X, y).from_all_rows)
    with pytest.raises(mr.InputError, match="their text was scored"):
        forest.permutation_importance(X, y)
