"""The plain logistic maximum, from the sums of the partitions' gradients and information."""

import copy
from typing import Any

import numpy as np

from minrisk.core.blas import single_threaded_blas
from minrisk.core.errors import SeparationError, require
from minrisk.core.settings import flag, is_word
from minrisk.core.typing import Array
from minrisk.dask.partitions import Partitions, Roles
from minrisk.dask.survey import Survey
from minrisk.linear.aliasing import independent_terms
from minrisk.linear.inference import Inference
from minrisk.linear.logistic import LogisticRegression
from minrisk.linear.newton import Factor, Step, minimise
from minrisk.linear.problem import Point
from minrisk.linear.terms import reference_places

_TOLERANCE = 1e-12  # in squared standard errors
#: Under separation, each Newton step moves a standardised coefficient about as far as the last.
_MOST_PASSES, _SETTLED = 40, 1e-3
_SEPARATED = (
    "The likelihood has no maximum: the classes are separated, perhaps by a rare level. A penalty "
    "cannot be fitted by partition, so pool that level, or fit to a sample."
)


def check_logistic(model: LogisticRegression) -> None:
    require(
        model.penalty in ("auto", None) and is_word(model.C, "cv") and model.basis is None,
        "By partition, LogisticRegression takes no penalty, C or basis.",
    )


def fit_logistic(model: LogisticRegression, partitions: Partitions, whole: Survey) -> None:
    # As in a local fit, weights that sum to fewer than there are rows are only relative.
    unit = max(1.0, whole.n_rows.sum() / whole.weight)
    model.curves_ = ()
    model.reason_ = ""
    model.basis_ = None
    model.n_rows_ = unit * whole.weight
    model.encoding_ = whole.encoding(flag("scale", model.scale))
    model.reference_places_ = reference_places(model.encoding_, model.reference)
    totals = model._remember_classes(unit * whole.class_weights)
    require(len(totals) > 1, "Every row is of one class.")
    model._require_few_coefficients(len(totals) - 1)
    shape = (1 + model.encoding_.n_terms, len(totals) - 1)
    outline = copy.copy(model)
    passes = iter(range(_MOST_PASSES))

    def objective(coefficients: Array) -> Point:
        """The information rides in the place of the means."""
        if next(passes, None) is None:
            raise SeparationError(_SEPARATED)
        sums = unit * partitions.total(partitions.map(_sums_of, outline, coefficients))
        return Point(
            coefficients, sums[-1, -1], sums[-1, :-1].reshape(shape), sums[:-1, :-1], totals
        )

    null = np.zeros(shape)
    null[0] = np.log(totals[1:] / totals[0])
    start = objective(null)
    with single_threaded_blas():
        terms = independent_terms(
            start.means[:: shape[1], :: shape[1]].copy(), model._terms.reported
        )
    free = np.arange(null.size).reshape(shape)[terms].ravel()

    def newton_step(point: Point) -> Step:
        change = -Factor(point.means, free)(point.gradient)
        return Step(change, -float(np.vdot(point.gradient, change)))

    point, step = minimise(objective, newton_step, start, _TOLERANCE)
    if np.abs(step.change).max() > _SETTLED:
        raise SeparationError(_SEPARATED)
    model.separated_ = False
    model.standardised_ = point.coefficients + step.change
    model.log_likelihood_ = -float(point.value)
    model.inference_ = Inference(terms, point.means[np.ix_(free, free)], None, 0)


def _sums_of(
    _: int, partition: Any, roles: Roles, model: LogisticRegression, coefficients: Array
) -> Array:
    """The information, bordered by the gradient and the loss."""
    sums = np.zeros((coefficients.size + 1,) * 2)
    if (data := roles.read(partition, model)) is not None:
        problem = model._problem(model._design(data.table.matrix, 1), data, is_symmetric=False)
        point = problem.at(coefficients)
        sums[:-1, :-1] = problem.hessian(point)
        sums[-1] = np.append(point.gradient, point.value)
    return sums
