"""The estimates of a support vector machine."""

import numpy as np

from minrisk.core.typing import Array
from minrisk.exporting.encoding import all_terms, linear_scores
from minrisk.exporting.graph_builder import Value, side_by_side
from minrisk.exporting.input_columns import Columns
from minrisk.exporting.linear import logistic_probabilities
from minrisk.exporting.probabilities import certain_of, for_every_class, normalised
from minrisk.svm.fitted_model import FittedSVM
from minrisk.svm.one_against_one import class_pairs
from minrisk.svm.pair_scoring import PairMachines
from minrisk.svm.solver_choice import LINEAR, RBF, KernelFunction

_VECTORS_AT_ONCE = 256  # which bounds the memory that a row takes
#: In kernel widths. Further out, squares would lose the digits of a small distance between them.
_FAR = 300
_FURTHEST = 1e100  # whose square does not overflow


def svm_probabilities(model: FittedSVM, columns: Columns, is_graded: bool) -> Value:
    """Without calibration, the winner gets them all, unless they are to be graded."""
    n_present = len(model.present_)
    if n_present == 1:
        return columns.matrix.for_each_row(np.arange(model._n_classes) == model.present_[0])
    scores = _pair_scores(model, columns)
    is_first, is_second = (np.eye(n_present)[each] for each in class_pairs(n_present))
    if model.calibration_ is None and is_graded:
        odds = (2 * scores.clip(-50, 50)).exp()
        against = 1 + odds @ is_first + odds.apply("Reciprocal") @ is_second
        shares = normalised(against.apply("Reciprocal"))
        return for_every_class(shares, model.present_, model._n_classes)
    signs = is_second - is_first
    wins, sums = (scores > 0).as_double() @ signs + is_first.sum(axis=0), scores @ signs
    if model.calibration_ is None:
        shares = certain_of((wins + sums / (3 * (1 + abs(sums)))).argmax(), n_present)
    else:
        inputs = scores if n_present == 2 else side_by_side([wins, sums])
        shares = logistic_probabilities(
            model.calibration_, Columns(inputs, model.calibration_.schema_)
        )
    return for_every_class(shares, model.present_, model._n_classes)


def _pair_scores(model: FittedSVM, columns: Columns) -> Value:
    machines = model.machines_
    if machines.function.name == LINEAR:
        return linear_scores(model.encoding_, columns, machines.vectors) + machines.intercepts
    rows = all_terms(model.encoding_, columns) * np.sqrt(machines.function.gamma)
    rows = rows.clip(-_FURTHEST, _FURTHEST)
    sums = side_by_side([_class_sums(machines, k, rows) for k in range(machines.n_classes)])
    first, second = class_pairs(machines.n_classes)
    others = machines.n_classes - 1
    own, other = sums.take(first * others + second - 1), sums.take(second * others + first)
    return own + other + machines.intercepts


def _class_sums(machines: PairMachines, label: int, rows: Value) -> Value:
    """Over one class's support vectors, against each other class."""
    own = np.flatnonzero(machines.labels == label)
    sums = rows.for_each_row(np.zeros(machines.n_classes - 1))
    for start in range(0, len(own), _VECTORS_AT_ONCE):
        some = own[start : start + _VECTORS_AT_ONCE]
        vectors = machines.vectors[some] * np.sqrt(machines.function.gamma)
        sums += _kernel(machines.function, rows, vectors) @ machines.multipliers[:, some].T
    return sums


def _kernel(function: KernelFunction, rows: Value, vectors: Array) -> Value:
    """Rows × vectors, which are both times √gamma."""
    if function.name != RBF:
        return (rows @ vectors.T + function.offset).apply("Pow", float(function.degree))
    is_far = np.abs(vectors).max(axis=0) > _FAR
    near = np.where(is_far, 0, vectors)
    exponents = rows @ (2 * near.T) - (rows * rows) @ ~is_far[:, None] - (near**2).sum(axis=1)
    for j in np.flatnonzero(is_far):
        differences = rows.take([j]) - vectors[:, j]
        exponents -= differences * differences
    return exponents.exp()
