import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from minrisk.base.model_adapter import take_rows

VALUES = np.arange(8.0).reshape(4, 2)
COLUMNS = {"a": VALUES[:, 0], "b": VALUES[:, 1]}
ROWS = np.array([3, 0, 0])


@pytest.mark.parametrize(
    "given",
    [
        VALUES,
        VALUES.tolist(),
        pd.DataFrame(VALUES, index=[9, 3, 0, 1]),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
    ],
    ids=lambda given: type(given).__module__,
)
def test_rows_are_taken_by_position_and_keep_their_kind_of_table(given):
    taken = take_rows(given, ROWS)
    assert type(taken) is type(given)
    assert np.array_equal(np.asarray(taken), VALUES[ROWS])


def test_rows_are_taken_from_any_sparse_format():
    assert np.array_equal(take_rows(scipy.sparse.coo_matrix(VALUES), ROWS).toarray(), VALUES[ROWS])


def test_rows_are_taken_from_a_range_and_an_arrow_array():
    assert take_rows(range(5, 8), np.array([2, 0])) == [7, 5]
    assert take_rows(pa.array(["a", None, "b"]), np.array([2, 0])).to_pylist() == ["b", "a"]
