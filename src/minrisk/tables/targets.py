"""Reads what comes beside a table, one value a row: the target, weights and groups."""

import dataclasses
import warnings

import numpy as np

from minrisk.core.errors import InputError, listing, require
from minrisk.core.typing import Array, VectorLike
from minrisk.core.weighting import are_whole
from minrisk.tables.frame_columns import (
    Factor,
    as_array,
    is_arrow_vector,
    narrowest,
    plain_vector,
    read_series,
)
from minrisk.tables.schema import BOOLEAN, NUMBER

MOST_CLASSES = 2_000
FEW_VALUES = 20
_LARGEST_RESPONSE = 1e70  # a standard error of squared errors takes its fourth power


@dataclasses.dataclass(frozen=True)
class Target:
    """Numbers, or each row's index into the sorted `classes`."""

    values: Array
    classes: Array | None
    name: str | None
    #: If the classes have a declared order, their indices in that order. `classes` stay sorted
    #: even so, because scikit-learn's metrics take that for granted in a model's probabilities.
    order: Array | None = None

    @property
    def is_ordered(self) -> bool:
        return self.order is not None

    @property
    def ranks(self) -> Array:
        """Each row's class, as its place in the declared order or else in the sorted one."""
        return self.values if self.order is None else self.order.argsort()[self.values]

    def take(self, rows: Array) -> Target:
        return dataclasses.replace(self, values=self.values[rows])

    def as_given(self) -> Array:
        return self.values if self.classes is None else self.classes[self.values]


def read_labels(y: VectorLike, what: str = "y") -> Target:
    if isinstance(y, Target):
        return y
    y = flatten(y, what)
    distinct, codes, order = _sorted_values(y, what)
    require(distinct.dtype.kind != "c", "Complex data not supported.")
    if distinct.dtype.kind == "f" and not are_whole(distinct):
        raise InputError(
            f"Unknown label type: {what} holds continuous numbers. Use a regressor for a numeric "
            "target, or make the labels text."
        )
    require(
        len(distinct) <= MOST_CLASSES,
        f"{what} has {len(distinct):,} classes, and the limit is {MOST_CLASSES:,}.",
    )
    return Target(codes, distinct, name_of(y), order)


def read_known_labels(y: VectorLike, classes: Array, order: Array | None = None) -> Target:
    """Among a fitted model's classes, of which these rows may lack some."""
    target, place = read_labels(y), {label: k for k, label in enumerate(classes.tolist())}
    assert target.classes is not None
    new = [label for label in target.classes.tolist() if label not in place]
    require(not new, f"y holds {listing(new)}, which the model was not fitted with.")
    codes = np.array([place[label] for label in target.classes.tolist()], np.intp)
    return Target(codes[target.values], classes, target.name, order)


def read_response(y: VectorLike, what: str = "y") -> Target:
    if isinstance(y, Target):
        return y
    y = flatten(y, what)
    values = read_numbers(y, what)
    require(
        max(-values.min(initial=0), values.max(initial=0)) <= _LARGEST_RESPONSE,
        f"{what} has values beyond {_LARGEST_RESPONSE:g}, whose losses would overflow. Rescale it.",
    )
    return Target(values, None, name_of(y))


def holds_classes(y: VectorLike) -> bool:
    """Text, categories and booleans are classes. So are a few whole numbers that repeat."""
    series = read_series(flatten(y, "y"))
    if series.kind != NUMBER:
        return True
    distinct = distinct_values(series.values)
    return are_whole(distinct) and len(distinct) <= min(FEW_VALUES, max(2, len(series.values) // 2))


def read_numbers(vector: VectorLike, what: str) -> Array:
    series = read_series(vector)
    if series.kind not in (NUMBER, BOOLEAN):
        raise InputError(f"{what} must hold numbers, but is a {series.kind} column.")
    values = np.array(series.values, np.float64)
    _require_complete(~np.isfinite(values), what, "missing (NaN) or infinite")
    return values


def read_scores(scores: VectorLike) -> Array:
    try:
        return np.asarray(scores, float)
    except TypeError, ValueError:
        raise InputError("The scores must be numbers, such as predict_proba gives.") from None


def read_weights(sample_weight: VectorLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = read_numbers(flatten(sample_weight, "sample_weight"), "sample_weight")
    require_length(weights, n_rows, "sample_weight")
    _require_complete(weights < 0, "sample_weight", "negative")
    require(weights.any(), "sample_weight is zero in every row.")
    require(weights.max() <= _LARGEST_RESPONSE, f"A weight is beyond {_LARGEST_RESPONSE:g}.")
    return weights


def read_groups(groups: VectorLike | None, n_rows: int, what: str = "groups") -> Array | None:
    if groups is None:
        return None
    codes = _sorted_values(flatten(groups, what), what)[1]
    require_length(codes, n_rows, what)
    return number_groups(codes)


def number_groups(groups: Array) -> Array:
    """Number groups 0, 1, … in order of first appearance, whatever they were called."""
    _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows)).astype(np.int32)[codes]


def require_length(values: Array, n_rows: int, what: str) -> None:
    require(len(values) == n_rows, f"{what} has {len(values):,} rows, but {n_rows:,} are needed.")


def flatten(vector: VectorLike, what: str) -> VectorLike:
    if is_arrow_vector(vector):
        return vector
    if isinstance(vector, str):
        raise InputError(f"{what} must be a column's values, as in table[{vector!r}], not a name.")
    if not hasattr(vector, "shape"):
        vector = as_array(vector, what)
    if len(vector.shape) == 2 and vector.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected; it was flattened."
        warnings.warn(message.replace(" y ", f" {what} "), DataConversionWarning, stacklevel=5)
        return vector.iloc[:, 0] if hasattr(vector, "iloc") else vector[:, 0]
    require(
        len(vector.shape) == 1,
        f"{what} should be a 1d array with one value a row, but has shape {vector.shape}.",
    )
    return vector


def _sorted_values(vector: VectorLike, what: str) -> tuple[Array, Array, Array | None]:
    """The values that occur, each row's index into them, and any declared order of them."""
    plain = plain_vector(vector)
    if not isinstance(plain, Factor):
        if are_small_codes(plain, 1000):
            codes = plain.astype(np.intp)  # counting is far faster than sorting
            is_used = np.bincount(codes) > 0
            codes = codes if is_used.all() else (is_used.cumsum() - 1)[codes]
            return np.flatnonzero(is_used).astype(plain.dtype), codes, None
        if plain.dtype.kind not in "biu":
            _require_complete(plain != plain, what, "missing (NaN)")
        distinct = distinct_values(plain)
        return distinct, distinct.searchsorted(plain), None
    _require_complete(plain.codes < 0, what, "missing (NaN)")
    is_used = np.bincount(plain.codes, minlength=len(plain.distinct)) > 0
    try:
        distinct, places = np.unique(narrowest(plain.distinct[is_used]), return_inverse=True)
    except TypeError:
        raise InputError(f"Unknown label type: {what} mixes text with other values.") from None
    return distinct, places[is_used.cumsum() - 1][plain.codes], places if plain.is_ordered else None


def distinct_values(values: Array) -> Array:
    """In order, and without NaN. `np.unique` hashes integers, which is slower."""
    ordered = np.sort(values)
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    return distinct[~np.isnan(distinct)] if values.dtype.kind == "f" else distinct


def are_small_codes(values: Array, limit: int) -> bool:
    """Whether they are many, and all integers from 0 to below the limit."""
    are_many = values.dtype.kind in "biu" and len(values) > 1000
    return are_many and values.min() >= 0 and values.max() < limit


def _require_complete(is_bad: Array, what: str, fault: str) -> None:
    if is_bad.any():
        raise InputError(
            f"{what} is {fault} in {is_bad.sum():,} of {len(is_bad):,} rows, first in row "
            f"{is_bad.argmax()} (counting from 0)."
        )


def name_of(vector: VectorLike) -> str | None:
    name = getattr(vector, "name", None)
    return name if isinstance(name, str) and name else None
