import dataclasses

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from exporting.runtime import assert_agrees, scored, session_of
from helpers import full_tree, made_up, mixed_table

import minrisk as mr
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS
from minrisk.tables.derived.column_origins import Origin
from minrisk.tables.schema import CATEGORY, DATE, Schema, Table


def numbering(levels):
    """A model that gives each level a number of its own."""
    model = mr.LinearRegression(penalty=None) if len(levels) < 100 else full_tree(0)
    return model.fit(pl.DataFrame({"g": levels}), np.sqrt(np.arange(len(levels))))


def test_levels_match_as_they_do_in_minrisk():
    levels = ["Male", "a", "A", "Zürich", "Straße", "東京", "ΟΔΟΣ", "İz", "a.b (c)|\\", "x  y"]
    levels += ["1", "2.0", "-3", "007", "4", "4.0", " padded ", "e\u0301", "ﬁn", "two\nlines"]
    others = [
        "",
        None,
        "new",
        "aXb (c)|\\",
        "x y",
        "1.00",
        " 2 ",
        "-3.0",
        "7",
        "4.00",
        "Zu\u0308rich",
    ]
    others += ["é", "STRAẞE", "1.", "1.5", "\u00a0male\u3000", "Mal", "Male2"]
    changes = str, str.upper, str.lower, str.strip, " {}\t".format
    texts = [change(level) for level in levels for change in changes] + others
    assert_agrees(numbering(levels), pl.DataFrame({"g": texts}))


def test_many_levels_and_a_long_one():
    levels = [f"Level {k} of many" for k in range(900)] + ["long " * 9000]
    texts = [level.upper() for level in levels[:-1]] + levels
    assert_agrees(numbering(levels), pl.DataFrame({"g": texts}))


def test_a_level_that_is_the_empty_text_brings_a_warning():
    with pytest.warns(UserWarning, match="In 'g', the empty text is a level"):
        assert_agrees(numbering(["", "a", "b"]), pl.DataFrame({"g": ["", "a", "unseen"]}))


def test_blank_text_and_empty_columns():
    X = pl.DataFrame({"g": ["a", "c", None, " ", "b"] * 4, "x": [None] * 20, "t": [None] * 20})
    X = X.cast({"x": float, "t": str})
    for model in mr.LinearRegression(), full_tree(0):
        assert_agrees(model.fit(X, np.arange(20.0) % 5), X)


@pytest.mark.parametrize(
    "model",
    [
        mr.LinearRegression(basis=mr.CosineBasis()),
        mr.LinearRegression(basis=mr.SplineBasis()),
        mr.SVMClassifier(kernel="poly", C=1.0, probability=True),
    ],
    ids=repr,
)
def test_long_tails_wild_values_and_offsets(model):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3, 300))
    wild = np.r_[1e200, -1e9, z[1, 2:]]
    X = pl.DataFrame({"long": np.exp(3 * z[0]), "wild": wild, "late": 1.7e12 + z[2]})
    model.fit(X, z.sum(axis=0) > 0 if isinstance(model, mr.SVMClassifier) else z.sum(axis=0))
    if not isinstance(getattr(model, "basis", None), mr.SplineBasis):
        assert len((getattr(model, "basis_", None) or model).encoding_.tails.columns) == 2
    far = pl.DataFrame({"long": [-1e300, 1e300, None], "wild": [None, -1e300, 1e5], "late": 1.7e12})
    assert_agrees(model, pl.concat([X, far]), 1e-6)


@pytest.mark.parametrize(("name", "target"), [("sentinel_column", "load"), ("wild_cell", "weight")])
def test_sentinels_and_limits(name, target):
    X, y = made_up(name, target)
    model = mr.compare(X, y, methods=["ridge"], cv=2, repeats=1).best_
    assert model.schema_.sentinels or model.schema_.limits
    assert_agrees(model, X)


def test_dates_booleans_and_codes():
    rng = np.random.default_rng(0)
    days, places = rng.integers(0, [200, 6], (300, 2)).T
    placed = np.datetime64("2021-01-04", "us") + days * np.timedelta64(1, "D")
    X = pl.DataFrame({"placed": placed, "zip": 60600 + places, "paid": rng.random(300) < 0.5})
    y = 3 * (days % 7 > 4) + 3 * (places % 2) + X["paid"].to_numpy() + rng.normal(0, 0.3, 300)
    new = X.with_columns(pl.col("zip") + 1).with_columns(pl.when(pl.col("paid")).then(pl.all()))
    model = mr.compare(X, y, methods=["linear"], cv=2, repeats=1).best_
    assert {"weekday", "code"} <= {origin.rule for origin in model.schema_.origins}
    assert_agrees(model, new)
    assert_agrees(mr.LinearRegression(formula="ns(placed, 2) * C(paid)").fit(X, y), new)


@pytest.mark.parametrize("rule", CALENDAR_PARTS)
def test_the_parts_of_any_date(rule):
    part = CALENDAR_PARTS[rule]
    given = Schema(("when",), (DATE,), {})
    schema = Schema(("part",), (CATEGORY,), {0: part.levels}, inputs=given)
    codes = np.r_[: len(part.levels), np.nan]
    table = Table(codes[:, None], dataclasses.replace(schema, origins=(Origin(0, rule),)))
    session = session_of(mr.LinearRegression(penalty=None).fit(table, np.nan_to_num(codes, nan=-1)))
    midnights = np.arange("1599-01", "2402-01", dtype="M8[M]").astype("M8[s]").astype(float)
    seconds = np.r_[midnights, midnights - 0.5, np.arange(-100, 100) * 1800, np.nan]
    [found] = session.run(None, {"when": seconds})
    np.testing.assert_allclose(found, np.nan_to_num(part.codes(seconds), nan=-1), atol=1e-9)


def test_free_text_is_refused_by_name():
    rng = np.random.default_rng(0)
    words = [first + second for first in ("ab", "cd", "ef", "gh") for second in "klmnopqrst"]
    is_glad = rng.random(120) < 0.5
    texts = [" ".join([*rng.choice(words, 5), "good" if each else "bad"]) for each in is_glad]
    X = pl.DataFrame({"remark": texts, "x": rng.normal(size=120)})
    model = mr.compare(X, is_glad + X["x"].to_numpy(), methods=["linear"], cv=2, repeats=1).best_
    with pytest.raises(mr.InputError, match=r"Free text cannot be exported: 'remark'.*--drop"):
        session_of(model)


def test_a_sparse_array_has_inputs_by_position():
    X = scipy.sparse.random_array((60, 4), density=0.3, format="csr", rng=0)
    model = mr.LinearRegression().fit(X, X.sum(axis=1) ** 2)
    rows = np.where(np.eye(60, 4), np.nan, X.toarray())
    [found] = session_of(model).run(None, {f"x{j}": rows[:, j] for j in range(4)})
    np.testing.assert_allclose(found, model.predict(rows), atol=1e-12)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("smooth", np.inf, "A column is infinite"),
        ("smooth", 0.0, r"log\(smooth\) needs positive numbers"),
        ("tied", np.nan, "The exposure 'tied' is missing or negative"),
    ],
)
def test_rows_that_minrisk_refuses_stop_the_runtime_too(column, value, message):
    X, y = mixed_table(0)
    X = X.with_columns(pl.col("smooth", "tied").abs() + 1)
    model = mr.PoissonRegression(formula="log(smooth)", exposure="tied").fit(X, y)
    bad = X.with_columns(X[column].cast(float).scatter(3, value))
    with pytest.raises(mr.InputError):
        model.predict(bad)
    with pytest.raises(Exception, match=message):
        scored(session_of(model), bad)
