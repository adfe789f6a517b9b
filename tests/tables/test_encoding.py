import numpy as np
import polars as pl
import pytest
from helpers import mixed_table

from minrisk.tables.column_matching import conform
from minrisk.tables.encoding import MOST_LEVELS, Encoding
from minrisk.tables.frames import as_table


def encode(train, rows, weights=None, **options):
    table = as_table(train)
    encoding = Encoding.learn(table, np.ones(len(table)) if weights is None else weights, **options)
    return encoding.apply(conform(rows, table.schema, "model")).tolist()


def test_missing_is_the_average_row_where_training_had_none():
    train = pl.DataFrame({"x": [1, 1, 5, 5], "c": ["u", "u", "u", "v"]})
    rows = pl.DataFrame({"x": [5, None], "c": ["v", None]})
    assert encode(train, rows) == [[1, 0, 1], [0, 0.75, 0.25]]
    assert encode(train, rows, scale=False) == [[2, 0, 1], [0, 0.75, 0.25]]


def test_missing_in_training_gets_a_flag():
    train = pl.DataFrame({"x": [1, 5, None], "c": ["u", None, "v"]})
    assert encode(train, train) == [[-1, 0, 1, 0, 0], [1, 0, 0, 0, 1], [0, 1, 0, 1, 0]]


def test_the_rarest_of_many_levels_are_pooled():
    train = pl.DataFrame({"c": [f"common {i}" for i in range(MOST_LEVELS)] * 10 + ["a", "z"]})
    encoded = np.array(encode(train, train))
    assert encoded.shape[1] == MOST_LEVELS + 1
    assert (encoded.sum(axis=1) == 1).all()
    assert np.flatnonzero(encoded[:, -1]).tolist() == [len(train) - 2, len(train) - 1]


def test_weights_are_repeats_and_units_do_not_matter():
    X, _ = mixed_table(0)
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    expected = np.array(encode(X[np.repeat(np.arange(len(X)), weights)], X))
    moved = X.with_columns(
        pl.col("smooth") * 1e300, pl.col("tied") + 1.8e9, pl.col("gappy") * 1e-300
    )
    assert np.array(encode(moved, moved, weights)) == pytest.approx(expected, abs=1e-6)
