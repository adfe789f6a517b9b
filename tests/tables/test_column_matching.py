"""One row, as a dict or a frame, gets the answer that it gets in a batch."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from helpers import estimates, full_tree, quick_estimators
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import minrisk as mr
from minrisk.tables.column_matching import conform
from minrisk.tables.frames import as_table

X = pl.DataFrame(
    {
        "size": pl.Series([1.1, None, 3.0, 0.5] * 6, dtype=pl.Float32),
        "count": pl.Series([1, 2, 3, 7] * 6, dtype=pl.Int8),
        "code": ["007", "7", None, "a"] * 6,
        "ok": [True, False, None, True] * 6,
    }
)
FORMS = {
    "dict": lambda row: row.row(0, named=True),
    "dict of lists": lambda row: row.to_dict(as_series=False),
    "polars": lambda row: row,
    "pandas": pl.DataFrame.to_pandas,
    "arrow": pl.DataFrame.to_arrow,
    "arrow batch": lambda row: row.to_arrow().to_batches()[0],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("more", [{}, {"day": datetime.date(2027, 1, 2)}])
def test_one_row_is_read_as_in_its_table(form, more):
    table = as_table(whole := X.with_columns(**more))
    for i in range(4):
        row = FORMS[form](whole[i, ::-1].with_columns(unused=1))
        assert np.array_equal(conform(row, table.schema, ""), table.matrix[[i]], equal_nan=True)


@pytest.mark.parametrize("model", quick_estimators(), ids=repr)
def test_every_model_takes_a_dict(model):
    if hasattr(model, "predict"):
        model.fit(X, [0, 1, 1, 0] * 3 + [1, 0, 1, 0] * 3)
        assert model.predict(X.row(1, named=True)) == pytest.approx(model.predict(X[:2])[1:])


def test_a_pipeline_inside_a_model_is_given_a_frame():
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["count"])), Ridge())
    model = mr.BaggingRegressor(pipeline, 2).fit(X, X["count"])
    assert estimates(model, X.row(1, named=True)) == pytest.approx(estimates(model, X)[1:2])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"size": np.inf}, "'size' is infinite"), ({"count": [1, 2]}, "each column one value")],
)
def test_a_bad_dict_is_named(change, message):
    tree = full_tree().fit(X, [0, 1] * 12)
    with pytest.raises(mr.InputError, match=message):
        tree.predict(X.row(0, named=True) | change)
    with pytest.raises(mr.InputError, match="no column 'count'"):
        tree.predict({"size": 1.0})
    with pytest.warns(mr.UnseenLevelWarning):
        tree.predict(X.row(0, named=True) | {"code": "new"})


def test_a_sparse_matrix_of_keys_is_no_dict():
    rows = X.select("count", other=pl.col("count") % 2)
    model = mr.LinearRegression().fit(rows, np.arange(24.0))
    as_keys = scipy.sparse.dok_array(rows.to_numpy())
    np.testing.assert_allclose(model.predict(as_keys), model.predict(rows))


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
def test_periods_are_dates_in_arrow_and_parquet_too(frequency, tmp_path):
    frame = pd.DataFrame({"t": pd.PeriodIndex(["1969-05-07", None, "2027-01-05"], freq=frequency)})
    frame.to_parquet(tmp_path / "t.parquet")
    expected = as_table(frame)
    for other in pa.table(frame), mr.read_table(tmp_path / "t.parquet"):
        assert as_table(other).schema == expected.schema
        np.testing.assert_array_equal(as_table(other).matrix, expected.matrix)
