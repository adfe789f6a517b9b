import numpy as np
import polars as pl
import pytest
from helpers import QUICK_CLASSIFIERS, made_up, mixed_table

import minrisk as mr


def test_columns_that_cannot_predict_are_left_out_unless_kept():
    X, y = mixed_table(0)
    rng, rows = np.random.default_rng(0), y.argsort()
    X, y = (
        X[rows].with_columns(
            row=np.arange(200) + 5,
            case_no=rng.permutation(200),
            rank=rng.permutation(200),
            code=np.char.add("c", np.arange(200).astype(str)),
            loan_id=rng.integers(10**9, size=200),
            price_index=rng.integers(10**6, size=200),
            same=1,
        ),
        y[rows],
    )
    result = mr.compare(X, y, methods=QUICK_CLASSIFIERS)
    assert result.left_out == {
        "row": "row counter",
        "case_no": "row counter",
        "code": "identifier",
        "loan_id": "identifier",
        "same": "constant",
    }
    assert not result.warnings
    assert result.table["error_rate"][0] > 0.1
    assert np.mean(result.best_.predict(X) == y) > 0.6
    kept = mr.compare(X, y, methods=QUICK_CLASSIFIERS, keep=["row"])
    assert kept.table["error_rate"][0] < 0.02
    assert "'row' alone predicts" in kept.warnings[0]


def test_a_counter_in_an_array_is_ignored_but_keeps_its_place():
    X, y = np.c_[np.arange(200), np.random.default_rng(0).normal(size=200)], np.arange(200) < 100
    result = mr.compare(X, y, methods=QUICK_CLASSIFIERS)
    assert result.table["error_rate"][0] > 0.35
    assert len(result.best_.predict(X)) == 200
    assert mr.compare(X[:, :1], y, methods=QUICK_CLASSIFIERS).left_out == {}


def test_years_are_no_counter_and_few_values_may_repeat():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"year": np.arange(1800, 2000), "coin": rng.integers(0, 2, 200)})
    assert not mr.compare(X, rng.normal(size=200), methods=["baseline"]).left_out
    assert not mr.compare(X[:, 1:], rng.integers(0, 2, 200), methods=["baseline"]).warnings


def test_a_wild_cell_is_named_and_is_missing_to_the_saved_model(tmp_path):
    X, y = made_up("wild_cell", "weight")
    result = mr.compare(X, y, repeats=1)
    assert 25 < result.selected_risk_ < 40
    assert result.wild_values == {"age": [19840312]} and "19840312 in 'age'" in str(result)
    mr.save(result.best_, tmp_path / "m")
    new = pl.DataFrame({"height": [170] * 3, "age": [None, 19840312, 1991]})
    assert np.ptp(mr.load(tmp_path / "m").predict(new)) == 0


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
