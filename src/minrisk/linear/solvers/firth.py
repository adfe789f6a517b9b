"""Firth's objective: the loss less half the log determinant of the information.

Its minimum is finite whether or not the rows are separated, and has less bias than the plain
maximum likelihood (Firth, 1993; for more classes, Kosmidis and Firth, 2011).
"""

from collections.abc import Callable

import numpy as np

from minrisk.core.typing import Array
from minrisk.linear.design.row_blocks import Block, lower_pairs
from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.linear.solvers.newton import NewtonSteps, minimise
from minrisk.linear.solvers.problem import BaseProblem, Point, Problem

#: The objective forms a Hessian itself, so renewing the solver's is cheap. But the two differ, and
#: the solver needs a few steps to learn how.
HESSIAN_PATIENCE = 6
_CELLS_AT_ONCE = 1 << 17


def firth_objective(
    problem: BaseProblem, free: Array, dispersion: float = 1.0
) -> Callable[[Array], Point]:
    """The loss is `dispersion` times minus the log likelihood."""
    # Only far from the minimum is the loss so great.
    hopeless = 100 * (problem.total_weight + dispersion * len(free))

    def objective(coefficients: Array) -> Point:
        point = problem.at(coefficients)
        factor = Cholesky(problem.hessian(point), free) if point.value < hopeless else None
        if factor is None or not factor.is_exact:
            return point._replace(value=np.inf)
        covariance = dispersion * factor.inverse()
        value = point.value - dispersion * factor.log_determinant() / 2
        adjusted = _adjusted_for_classes if problem.is_of_classes else _adjusted_for_counts
        return problem.adjust(adjusted, point, covariance)._replace(value=value)

    return objective


def first_guess(problem: BaseProblem, steps: NewtonSteps, share: float) -> Array:
    """A cheap fit near Firth's, which spreads that share of imagined rows evenly."""
    null = problem.null_coefficients()
    if not problem.is_of_classes:
        return null
    tilt = min(0.5, share) * problem.at(np.zeros_like(null)).gradient

    def objective(coefficients: Array) -> Point:
        point = problem.at(coefficients)
        value = point.value - float(np.vdot(tilt, coefficients))
        return point._replace(value=value, gradient=point.gradient - tilt)

    return minimise(objective, steps, objective(null), problem.unit_weight)[0].coefficients


def _adjusted_for_counts(part: Problem, point: Point, covariance: Array) -> Point:
    """The penalty adds half of each row's leverage to its count."""
    n_rows = len(part.design)
    variances = part.design.quadratic_forms(covariance[None])
    means = point.means.copy()
    leverages = variances * means[:, :n_rows] * part.row_weights
    means[:, :n_rows] *= _hessian_inflation(variances / 2)
    return point._replace(gradient=point.gradient - part.design.sums(leverages) / 2, means=means)


def _adjusted_for_classes(part: Problem, point: Point, covariance: Array) -> Point:
    """With these rows' share of the penalty in its gradient, and in what its Hessian is made of."""
    n_terms, n_outputs = part.shape
    first, second = lower_pairs(n_outputs)
    blocks = covariance.reshape(part.shape * 2)[:, first, :, second]
    blocks = np.ascontiguousarray(blocks + blocks.transpose(0, 2, 1)) / 2
    means = np.empty_like(point.means)
    weights = point.weights.copy()

    def add(block: Block, sums: Array) -> None:
        # With Q the covariance of a row's scores and W its Hessian, the log determinant has the
        # slope of tr(QW) with Q held fixed. That comes to each class's leverage, less its share of
        # the row's. A leverage is the expected count times the variance of the log probability.
        p, weight = point.means[:, block.rows], point.weights[block.rows]
        Q = np.empty((n_outputs, *p.shape))
        Q[first, second] = Q[second, first] = forms = block.quadratic_forms(blocks)
        Qp = np.einsum("kli,li->ki", Q, p)
        variances = np.vstack([0 * weight, forms[first == second] - 2 * Qp]) + (p * Qp).sum(axis=0)
        counts = weight * np.vstack([np.maximum(1 - p.sum(axis=0), 0), p])
        leverages = counts * variances
        block.add_sums(leverages[1:] - p * leverages.sum(axis=0), sums)
        counts *= _hessian_inflation(variances / 2)
        weights[block.rows] = counts.sum(axis=0)
        means[:, block.rows] = counts[1:] / weights[block.rows]

    slope = part.design.sum_blocks(
        add, part.shape, len(first) * n_terms, _CELLS_AT_ONCE // n_outputs**2
    )
    return Point(point.coefficients, point.value, point.gradient - slope / 2, means, weights)


def _hessian_inflation(ratios: Array) -> Array:
    """How much to raise an expected count in the Hessian that steps are taken by.

    Where a count is always 0, the penalty pulls its expectation up to half its leverage, which is
    `ratios` times as much. Newton's step would then be ratio − 1, but the right one is its log.
    """
    excesses = np.maximum(ratios - 1, 1e-9)
    return excesses / np.log1p(excesses)
