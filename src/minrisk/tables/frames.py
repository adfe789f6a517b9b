"""Turns any table that a user passes into a `Table`."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from narwhals import dependencies as libraries

from minrisk.core.errors import InputError, InputTypeError, require
from minrisk.core.typing import Array, TableLike
from minrisk.tables.arrow import stored_index
from minrisk.tables.frame_columns import Series, as_array, read_series
from minrisk.tables.schema import CATEGORY, NUMBER, Schema, Table, find_columns, require_distinct

_MOST_CELLS_MADE_DENSE = 10**9


def as_table(X: TableLike, wanted: Sequence[str] | None = None, keep_sparse: bool = False) -> Table:
    """Read all of X or, if it names its columns, those wanted and in that order."""
    if isinstance(X, Table):
        return X if keep_sparse or not X.is_sparse else _made_dense(X)
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if scipy.sparse.issparse(X):  # first, as one of its formats is a dict
        return as_table(_from_sparse(X), keep_sparse=keep_sparse)
    if isinstance(X, Mapping):
        return _from_mapping(X, wanted)
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        labels = X.column_names if libraries.is_pyarrow_table(X) else X.columns
        require_distinct([*map(str, labels)])
        raise
    require(not isinstance(frame, nw.LazyFrame), "X is a lazy frame: collect or compute it first.")
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame, wanted)
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):  # such as a batch of records
        import pyarrow

        return as_table(pyarrow.table(X), wanted)
    return _from_array(X)


def only_row(X: TableLike) -> Mapping[Any, Any] | None:
    """A dict as it is, and a frame of one row as a dict."""
    if isinstance(X, dict) and not scipy.sparse.issparse(X):
        return X
    if libraries.is_pandas_dataframe(X) and len(X) == 1:
        names, values = X.columns.tolist(), X.iloc[0].tolist()
    elif libraries.is_polars_dataframe(X) and len(X) == 1:
        names, values = X.columns, X.row(0)
    elif libraries.is_pyarrow_table(X) and len(X) == 1:
        names, values = X.column_names, [column[0].as_py() for column in X.columns]
    else:
        return None
    row = dict(zip(names, values, strict=True))
    return row if len(row) == len(names) else None


def _from_sparse(X: Any) -> Table:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        return _from_array(X.toarray())  # for its message
    matrix = scipy.sparse.csr_array(X, dtype=float)
    try:
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"X is not a valid sparse matrix: {error}.") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    table = Table(matrix, Schema(None, (NUMBER,) * X.shape[1], {}))
    for place in np.flatnonzero(np.isinf(matrix.data))[:1]:
        raise _infinite(
            table, matrix.indptr.searchsorted(place, "right") - 1, matrix.indices[place]
        )
    return table


def _made_dense(table: Table) -> Table:
    matrix: Any = table.matrix
    require(
        np.prod(matrix.shape, dtype=float) <= _MOST_CELLS_MADE_DENSE,
        f"This method makes sparse input dense, up to {_MOST_CELLS_MADE_DENSE:,} cells; "
        f"X has shape {matrix.shape}.",
    )
    return dataclasses.replace(table, matrix=matrix.toarray())


def _from_array(X: Any) -> Table:
    array = as_array(X)
    if array.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but has shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row. From a pandas "
            "frame, take a column as frame[[name]], or a row as frame.iloc[[i]]."
        )
    if array.dtype.kind in "iuf":
        return _of_numbers(array, None)

    def column(j: int) -> Any:
        if array.dtype.kind == "U":  # one text column turns all of an array's numbers into text
            with contextlib.suppress(ValueError):
                return array[:, j].astype(float)
        return array[:, j]

    return _of_columns(column, array.shape, None)


def _from_mapping(X: Mapping[Any, Any], wanted: Sequence[str] | None) -> Table:
    """Each column's values or, for one row, its value."""
    names, values = tuple(map(str, X)), list(X.values())
    if wanted is not None:
        names, values = tuple(wanted), [values[j] for j in find_columns(wanted, names)]
    is_one_row = not any(np.iterable(each) and not isinstance(each, str | bytes) for each in values)
    columns = [[each] for each in values] if is_one_row else values
    shapes = {(1,)} if is_one_row else {np.shape(each) for each in columns}
    require(
        len(shapes) == 1 and len(shape := shapes.pop()) == 1,
        "A dict must give each column one value, or each the same number of values.",
    )
    return _of_columns(columns.__getitem__, (*shape, len(names)), names)


def _from_frame(frame: nw.DataFrame[Any], wanted: Sequence[str] | None) -> Table:
    labels: list[Any] = frame.columns
    names: tuple[str, ...] | None = tuple(map(str, labels))
    if labels == list(range(len(labels))) and not (wanted and {*wanted} <= {*map(str, labels)}):
        names = None  # pandas numbers the columns of a bare array
    if names is not None:
        require_distinct(names)
        if wanted is None and frame.implementation.is_pyarrow():
            index = stored_index(frame.to_native().schema)
            wanted = [name for name in names if name not in index]
        if wanted is not None and names != tuple(wanted):
            frame, names = frame[:, find_columns(wanted, names)], tuple(wanted)
    if _holds_only_numbers(frame):
        return _of_numbers(frame.to_native().to_numpy(), names)
    native, labels = frame.to_native(), frame.columns
    return _of_columns(lambda j: native[labels[j]], frame.shape, names)


def _holds_only_numbers(frame: nw.DataFrame[Any]) -> bool:
    """Of types that its library makes one array of, at once and without loss.

    Asking the library is many times quicker than asking narwhals, which translates each type.
    """
    dtypes = {*map(str, set(getattr(frame.to_native(), "dtypes", ())))}
    if frame.implementation.is_polars():
        return bool(dtypes) and (dtypes <= {"Float64", "Int64"} or dtypes == {"Float32"})
    return bool(dtypes) and all(re.fullmatch(r"(u?int|float)\d+", each) for each in dtypes)


def _of_numbers(array: Array, names: tuple[str, ...] | None) -> Table:
    # Single precision is kept only where it loses nothing.
    exact = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    matrix = array.astype(exact, copy=False)
    return _finite(Table(matrix, Schema(names, (NUMBER,) * array.shape[1], {})))


def _of_columns(
    column: Callable[[int], Any], shape: tuple[int, ...], names: tuple[str, ...] | None
) -> Table:
    columns: list[Series] = []
    for j in range(shape[1]):
        try:
            columns.append(read_series(column(j)))
        except InputTypeError as error:
            raise InputTypeError(f"Column {names[j] if names else j!r}: {error}") from None
    is_single = all(np.can_cast(series.values.dtype, np.float32) for series in columns)
    matrix = np.empty(shape, np.float32 if is_single else np.float64, order="F")
    for j, series in enumerate(columns):
        matrix[:, j] = series.values
    levels = {j: series.levels for j, series in enumerate(columns) if series.kind == CATEGORY}
    kinds = tuple(series.kind for series in columns)
    ordered = tuple(j for j, series in enumerate(columns) if series.is_ordered)
    return _finite(Table(matrix, Schema(names, kinds, levels, ordered=ordered)))


def _finite(table: Table) -> Table:
    """A finite sum settles it without a copy."""
    if not np.isfinite(np.einsum("ij->", table.matrix)) and np.isinf(table.matrix).any():
        raise _infinite(table, *np.argwhere(np.isinf(table.matrix))[0])
    return table


def _infinite(table: Table, row: int, j: int) -> InputError:
    return InputError(
        f"Column {table.schema.name(j)!r} is infinite in row {row} (counting from 0). "
        "Give it a finite value, or make it missing."
    )
