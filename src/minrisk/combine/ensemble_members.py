"""One fitted member of an ensemble, ours or another library's, and what it is fed."""

import dataclasses
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from minrisk.base.baselines import BaselineClassifier
from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.base.model_adapter import estimates_of, take_rows
from minrisk.base.third_party_models import fit_foreign, require_model, takes
from minrisk.core.errors import InputError, require
from minrisk.core.folds import make_folds
from minrisk.core.setting_checks import is_whole
from minrisk.core.typing import Array
from minrisk.tables.column_matching import conform
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding
from minrisk.tables.schema import Schema, Table, find_columns
from minrisk.tables.targets import number_groups


def checked(name: str, model: Any, data: Dataset) -> Any:
    """A copy."""
    kind = "a classifier" if data.n_classes else "a regressor"
    require_model(name, model, "predict", f"{kind}, such as Tree{kind[2:].title()}()")
    if is_classifier(model) != bool(data.n_classes):
        raise InputError(f"{name} must be {kind}; got {model!r}.")
    return clone(model)


def takes_the_source(model: Any) -> bool:
    parts = model, *model.get_params().values()
    return not isinstance(model, Model) and any(isinstance(part, Pipeline) for part in parts)


@dataclasses.dataclass(frozen=True)
class Member:
    """Ours take the table. A pipeline takes what the user passed, and any other its encoding."""

    model: Any
    columns: Array
    encoding: Encoding | None

    @classmethod
    def fit(cls, model: Any, data: Dataset, counts: Array, columns: Array) -> Member:
        """To so many copies of each row, which a model that takes weights gets as weights."""
        rows = np.flatnonzero(counts)
        weights = data.weights[rows] * counts[rows]
        target = data.target.take(rows)
        if not isinstance(model, Model):
            if data.n_classes and np.ptp(target.values) == 0:  # most would refuse a single class
                model = BaselineClassifier()
            elif not takes(model, "sample_weight"):
                rows = rows.repeat(counts[rows])
                weights = data.weights[rows]
                target = data.target.take(rows)
                model = _keeping_copies_together(model, rows, data) if counts.max() > 1 else model
        table = data.table.take(rows).select(columns)
        groups = None if data.groups is None else data.groups[rows]
        if isinstance(model, Model):
            own = dataclasses.replace(data.take(rows), table=table, weights=weights)
            return cls(clone(model)._fit_to(own), columns, None)
        encoding = None
        if table.source is None or not takes_the_source(model):
            encoding = Encoding.learn(table.without_unused_levels(), weights).in_given_units()
        inputs = _inputs(table, encoding, model)
        return cls(
            fit_foreign(model, inputs, target.as_given(), weights, groups), columns, encoding
        )

    def estimates(self, table: Table, classes: Array | None) -> Array:
        """Rows × classes of probabilities, or a column of means."""
        table = table.select(self.columns)
        is_ours = isinstance(self.model, Model)
        inputs = table if is_ours else _inputs(table, self.encoding, self.model)
        return estimates_of(self.model, inputs, classes)

    def check(self, schema: Schema, n_classes: int) -> None:
        columns, model = self.columns, self.model
        require(
            isinstance(model, Classifier | Regressor)
            and model._n_classes == n_classes
            and columns.dtype.kind == "i"
            and np.array_equal(columns, np.intersect1d(columns, np.arange(len(schema.kinds))))
            and model.schema_.kinds == tuple(schema.kinds[j] for j in columns),
            "a member does not match its columns and classes",
        )


def _keeping_copies_together(model: Any, rows: Array, data: Dataset) -> Any:
    """Any folds of its own are dealt again, as many as before."""
    units = number_groups(data.units[rows])
    model = clone(model)
    for name, cv in model.get_params().items():
        if name.split("__")[-1] == "cv" and not isinstance(cv, str):
            n_folds = cv if is_whole(cv, at_least=2) else getattr(cv, "n_splits", 5)
            folds = make_folds(n_folds, data.target.values[rows], data.n_classes > 0, units, 0)
            model.set_params(**{name: list(map(tuple, folds))})
    return model


def _inputs(table: Table, encoding: Encoding | None, model: Any) -> Any:
    if encoding is not None:
        matrix: Any = conform(table, encoding.schema, type(model).__name__, keep_sparse=True)
        stays_sparse = table.is_sparse and not (
            len(encoding.flagged) or np.isnan(matrix.data).any()
        )
        return matrix if stays_sparse else encoding.in_column_order(matrix)
    assert table.source is not None
    given, rows = table.source
    if table.is_sparse:
        return table.matrix
    if isinstance(given, dict):
        import polars as pl

        given = pl.DataFrame(given)
    frame = nw.from_native(given, pass_through=True)
    if table.schema.names and isinstance(frame, nw.DataFrame):
        places = find_columns(table.schema.names, list(map(str, frame.columns)))
        given = frame[:, places].to_native()
    return given if rows is None else take_rows(given, rows)
