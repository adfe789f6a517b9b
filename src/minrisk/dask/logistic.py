"""Logistic regression by partition: the local solver, on sums that the workers form."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.core.errors import SeparationError, require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.setting_checks import flag
from minrisk.core.typing import Array
from minrisk.dask.column_summary import FrameSummary
from minrisk.dask.partitions import Partitions, Roles
from minrisk.linear.design.readable_coefficients import reference_places
from minrisk.linear.logistic import LogisticRegression
from minrisk.linear.solvers.problem import BaseProblem, Point, Problem


def check_logistic(model: LogisticRegression) -> None:
    flag("scale", model.scale)
    is_unpenalised = model._read_penalty()[0] not in ("l1", "l2")
    require(
        is_unpenalised and model.basis is None and model.formula is None,
        "By partition, LogisticRegression takes no ridge or lasso penalty, basis or formula.",
    )


def fit_logistic(model: LogisticRegression, partitions: Partitions, whole: FrameSummary) -> None:
    model.curves_, model.reason_ = (), ""
    model.formula_ = model.basis_ = model.inference_ = None
    model.n_rows_ = whole.weight_factor * whole.weight
    model.encoding_ = whole.encoding()
    model.reference_places_ = reference_places(model.encoding_, model.reference)
    totals = model._remember_classes(whole.weight_factor * whole.class_weights, model._class_order)
    require(len(totals) > 1, "Every row is of one class.")
    model._require_few_coefficients(len(totals) - 1)
    problem = PartitionedProblem(partitions, copy.copy(model), whole.weight_factor, totals)
    with single_threaded_blas():
        model._maximise(problem, model._read_penalty()[0], whole.empty_dataset)
    if model.inference_ is None:
        raise SeparationError(
            f"The likelihood has no maximum, because {model.reason_}. It needs ridge, which cannot "
            "be fitted by partition."
        )


@dataclasses.dataclass(frozen=True)
class PartitionedProblem(BaseProblem):
    """Each call is a pass over the partitions, so a point comes with its Hessian."""

    partitions: Partitions
    model: LogisticRegression
    weight_factor: float
    class_weights: Array

    @property
    def shape(self) -> tuple[int, int]:
        return 1 + self.model.encoding_.n_terms, len(self.class_weights) - 1

    def null_coefficients(self) -> Array:
        coefficients = np.zeros(self.shape)
        coefficients[0] = np.log(self.class_weights[1:] / self.class_weights[0])
        return coefficients

    def map[Result](self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return list(self.partitions.compute(self._lazily(function, arguments)))

    def sum(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return self.partitions.total(self._lazily(function, arguments))

    def at(self, coefficients: Array) -> Point:
        return self._point(coefficients, None, ())

    def adjust(self, function: Callable[..., Point], point: Point, *arguments: Any) -> Point:
        return self._point(point.coefficients, function, arguments)

    def hessian(self, point: Point, gram: Array | None = None) -> Array:
        assert point.hessian is not None
        return point.hessian

    def _lazily(self, function: Callable[..., Any], arguments: Any) -> list[Any]:
        return self.partitions.map(_on_part, self.model, self.weight_factor, function, arguments)

    def _point(self, coefficients: Array, adjust: Callable[..., Point] | None, given: Any) -> Point:
        sums = self.sum(_bordered_hessian, coefficients, adjust, given)
        value, gradient = float(sums[-1, -1]), sums[-1, :-1].reshape(coefficients.shape)
        return Point(coefficients, value, gradient, np.empty(0), self.class_weights, sums[:-1, :-1])


def _on_part(
    _: int,
    partition: Any,
    roles: Roles,
    model: LogisticRegression,
    weight_factor: float,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
) -> Any:
    data = roles.read(partition, model)
    data = dataclasses.replace(data, weights=weight_factor * data.weights)
    return function(model._problem(model._predictors.design(data.table.matrix), data), *arguments)


def _bordered_hessian(
    part: Problem, coefficients: Array, adjust: Callable[..., Point] | None, arguments: Any
) -> Array:
    """With the gradient and the loss as a last row, so that one sum gives all three."""
    point = part.at(coefficients)
    point = point if adjust is None else adjust(part, point, *arguments)
    sums = np.pad(part.hessian(point), (0, 1))
    sums[-1] = np.append(point.gradient, point.value)
    return sums
