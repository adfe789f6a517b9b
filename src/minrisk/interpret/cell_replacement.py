"""Rows for any model, as a matrix whose cells can be swapped from one row to another.

For one of our models it is the model's own matrix. Another library's must get the kind of table
that it was fitted to, so the matrix then holds the number of the row that each cell is taken from.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.base.model_adapter import as_given, estimates_of
from minrisk.combine.calibrated import Calibrated
from minrisk.combine.ensemble_vote import Ensemble
from minrisk.core.errors import naming, require
from minrisk.core.typing import Array, TableLike
from minrisk.tables.derived.column_origins import CODE
from minrisk.tables.derived_columns import column_of
from minrisk.tables.frame_columns import Series, as_array, as_levels
from minrisk.tables.frames import as_table
from minrisk.tables.schema import DATE, Table, find_columns


@dataclasses.dataclass(frozen=True)
class ModelRows:
    matrix: Array
    #: For each column of the matrix, the user's column that it comes from.
    sources: Array
    #: From such a matrix to rows × classes of probabilities, or to one column of numbers.
    estimate: Callable[[Array], Array]
    #: The user's own columns, to be shown.
    names: list[str]
    columns: list[Series]
    classes: Array | None
    background: Array | None = None

    @classmethod
    def read(cls, model: Any, X: TableLike, background: TableLike = None) -> ModelRows:
        if not isinstance(model, Classifier | Regressor):
            require(
                hasattr(model, "predict") and not isinstance(model, type | Model),
                f"model must be a fitted classifier or regressor; got {type(model).__name__}.",
            )
            if isinstance(model, BaseEstimator):
                check_is_fitted(model)
        classes = np.asarray(model.classes_) if hasattr(model, "classes_") else None
        read = cls._of_ours if takes_our_matrix(model) else cls._of_foreign
        rows = read(model, X, background, classes)
        require(rows.background is None or len(rows.background), "background has no rows.")
        return rows

    @classmethod
    def _of_ours(
        cls, model: Model, X: TableLike, background: TableLike, classes: Array | None
    ) -> ModelRows:
        schema, matrix = model.schema_, dense_matrix(model, X)
        shown = Table(matrix, schema)
        if schema.inputs is not None:
            shown = as_table(as_given(X), schema.inputs.names)
        names, columns = columns_of(shown)
        for j in (origin.source for origin in schema.origins if origin.rule == CODE):
            columns[j] = as_levels(columns[j])
        for j in (j for j, kind in enumerate(schema.as_given.kinds) if kind == DATE):
            columns[j] = Series(DATE, matrix[:, j])  # though X may hold them as text
        with naming("background"):
            others = None if background is None else dense_matrix(model, background)
        return cls(matrix, schema.sources, model._estimate, names, columns, classes, others)

    @classmethod
    def _of_foreign(
        cls, model: Any, X: TableLike, background: TableLike, classes: Array | None
    ) -> ModelRows:
        X = as_given(X)
        shown = as_table(X)
        n_rows, n_columns = shown.matrix.shape
        with naming("background"):
            n_pooled, gather = _pooled(X, [] if background is None else [as_given(background)])
        numbers = np.broadcast_to(np.arange(n_pooled)[:, None], (n_pooled, n_columns))
        return cls(
            numbers[:n_rows],
            np.arange(n_columns),
            lambda matrix: estimates_of(model, gather(matrix), classes),
            *columns_of(shown),
            classes,
            None if background is None else numbers[n_rows:],
        )

    def __len__(self) -> int:
        return len(self.matrix)

    def with_column(self, rows: Array, column: int, donors: Array) -> Array:
        """These rows, with one of the user's columns as it is in the donors."""
        matrix, own = self.matrix[rows], np.flatnonzero(self.sources == column)
        matrix[:, own] = self.matrix[donors[:, None], own]
        return matrix


def takes_our_matrix(model: Any) -> bool:
    """Not if another library's model, however deep inside, needs the table as it was passed."""
    if isinstance(model, Calibrated):
        return takes_our_matrix(model.estimator_)
    if isinstance(model, Ensemble):
        return all(m.encoding is not None or takes_our_matrix(m.model) for m in model.members_)
    return isinstance(model, Model)


def dense_matrix(model: Model, X: TableLike) -> Array:
    return np.asarray(as_table(Table(model._matrix(X), model.schema_)).matrix, float)


def columns_of(table: Table) -> tuple[list[str], list[Series]]:
    names = table.schema.all_names
    return names, [column_of(table, j) for j in range(len(names))]


def _pooled(X: Any, others: list[Any]) -> tuple[int, Callable[[Array], Any]]:
    """How many rows there are in all, and a function that makes a table like X of their cells."""
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        pool = nw.concat([frame, *(_like(frame, each) for each in others)])
        return len(pool), lambda numbers: _gathered(pool, numbers)
    require(not isinstance(X, dict), "Another library's model needs a frame or an array.")
    arrays = [t.toarray() if scipy.sparse.issparse(t) else as_array(t) for t in (X, *others)]
    n_columns = arrays[0].shape[1]
    require(arrays[-1].shape[1:] == (n_columns,), f"It must have X's {n_columns:,} columns.")
    cells = np.concatenate(arrays)
    as_kind = scipy.sparse.csr_array if scipy.sparse.issparse(X) else np.asarray
    return len(cells), lambda numbers: as_kind(np.take_along_axis(cells, numbers, axis=0))


def _like(frame: nw.DataFrame[Any], table: Any) -> nw.DataFrame[Any]:
    other = nw.from_native(table, pass_through=True)
    require(
        isinstance(other, nw.DataFrame) and other.implementation == frame.implementation,
        "It must be the same kind of table as X.",
    )
    other = other[:, find_columns([*map(str, frame.columns)], [*map(str, other.columns)])]
    other = other.rename(dict(zip(other.columns, frame.columns, strict=True)))
    if frame.implementation.is_pandas_like():  # which finds a common type by itself
        return other
    return other.with_columns(nw.col(name).cast(kind) for name, kind in frame.schema.items())


def _gathered(pool: nw.DataFrame[Any], numbers: Array) -> Any:
    columns = [nw.maybe_reset_index(pool[rows, [j]]) for j, rows in enumerate(numbers.T)]
    return nw.concat(columns, how="horizontal").to_native()
