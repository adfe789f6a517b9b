"""Fits and asks a model, whether it is ours, which takes a `Table`, or another library's."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone
from sklearn.utils import indexable

from minrisk.base.estimators import Classifier, Model
from minrisk.base.third_party_models import fit_foreign
from minrisk.core.errors import require
from minrisk.core.typing import Array, TableLike
from minrisk.tables.dataset import Dataset
from minrisk.tables.frames import as_table
from minrisk.tables.schema import Table


def as_given(X: TableLike) -> TableLike:
    """A table's rows, in the form in which the user passed them."""
    if not isinstance(X, Table):
        return X
    if X.source is None:
        return X.matrix
    given, rows = X.source
    return given if rows is None else take_rows(given, rows)


def opaque_table(X: Any) -> Table:
    """For another library's model, which may take what is no table of ours, such as documents."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    return as_table(np.zeros((n_rows, 1))).read_from(X)


def take_rows(given: Any, rows: Array) -> Any:
    """By position, from any kind of table or vector, and as the same kind."""
    if isinstance(given, np.ndarray):
        return given[rows]
    if isinstance(given, list | tuple | range):
        return [given[row] for row in rows]
    if hasattr(given, "take"):  # pandas and Arrow
        return given.take(rows)
    if type(given) is dict:
        return {name: take_rows(column, rows) for name, column in given.items()}
    [given] = indexable(given)  # not every sparse format can be indexed
    wrapped = nw.from_native(given, pass_through=True, allow_series=True)
    return nw.to_native(wrapped[rows], pass_through=True)


def fit_copy(model: Any, data: Dataset) -> Any:
    if isinstance(model, Model):  # given the target whole, it keeps one list of classes throughout
        return clone(model)._fit_to(data)
    X, y = as_given(data.table), data.target.as_given()
    return fit_foreign(model, X, y, data.weights, data.groups)


def estimates_of(model: Any, X: TableLike, classes: Array | None) -> Array:
    """A column of numbers, or rows × classes: probabilities, or else 1 for the class predicted."""
    if isinstance(model, Model):
        estimates = model._estimate_from(X)
    elif classes is None:
        estimates = np.asarray(model.predict(as_given(X)), float).reshape(-1, 1)
    elif hasattr(model, "predict_proba"):
        estimates = for_all_classes(model.predict_proba(as_given(X)), model, classes)
    else:
        estimates = 1.0 * (np.reshape(model.predict(as_given(X)), (-1, 1)) == classes)
    require(
        np.isfinite(estimates).all(),
        f"{type(model).__name__} predicted what is not a finite number.",
    )
    return estimates


def graded_estimates_of(model: Any, X: TableLike, classes: Array) -> Array:
    """The same for classes, but that a model with scores alone gives their softmax."""
    if isinstance(model, Classifier):
        return model._graded_from(X)
    if hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        return estimates_of(model, X, classes)
    from scipy.special import softmax

    scores = model.decision_function(as_given(X))
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    return for_all_classes(softmax(scores, axis=1), model, classes)


def for_all_classes(probabilities: Array, model: Any, classes: Array) -> Array:
    """With zeros for the classes that it never saw."""
    out = np.zeros((len(probabilities), len(classes)))
    out[:, classes.searchsorted(model.classes_)] = probabilities
    return out
