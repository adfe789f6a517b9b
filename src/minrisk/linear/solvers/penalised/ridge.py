"""Minimises loss + ½ · strength · Σ coefficient², the intercept aside."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from minrisk.core.typing import Array
from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.linear.solvers.newton import NewtonSteps, Solve, Step, minimise
from minrisk.linear.solvers.problem import FoldsAtOnce, Point, Problem

#: With more coefficients than this, a penalised fit forms no Hessian.
MOST_FOR_A_HESSIAN = 1000
#: How near a final fit comes to its minimum, relative to the objective.
TOLERANCE = 1e-11
#: The least tolerances that are worth their steps, where there is no whole Hessian.
_WITH_BLOCKS, _WITHOUT_A_HESSIAN = 1e-9, 1e-6
_MOST_CONJUGATE_STEPS = 500
_MOST_TERMS_IN_A_BLOCK, _MOST_IN_BLOCKS = 500, 1 << 24
_BLOCKS_COST = 10  # of inverting them, in evaluations
_NUDGE = 1e-10  # keeps a singular matrix positive


class Solution(NamedTuple):
    coefficients: Array
    #: The loss's Hessian near them, if one was formed, for a similar problem to start with.
    hessian: Array | None = None
    #: Its factorisation with the penalty, if several problems share one.
    solve: Solve | None = None
    #: The loss there, if it has been evaluated.
    point: Point | None = None


def fit_ridge(problem: Problem, strength: float, start: Solution, tolerance: float) -> Solution:
    """`tolerance` is relative to the objective."""
    hessian, slopes = start.hessian, problem.slopes
    by_class = takes_blocks(problem)

    def objective(coefficients: Array) -> Point:
        point = problem.at(coefficients)
        penalised = coefficients[slopes]
        point.gradient[slopes] += strength * penalised
        penalty = strength / 2 * float(np.vdot(penalised, penalised))
        return point._replace(value=point.value + penalty)

    def factorise(point: Point) -> Solve:
        nonlocal hessian
        hessian = problem.hessian_blocks(point) if by_class else problem.hessian(point)
        return factorise_ridge(problem, hessian, strength + problem.damping(point))

    first = objective(start.coefficients)
    if problem.n_coefficients > MOST_FOR_A_HESSIAN:
        tolerance = max(tolerance, _WITH_BLOCKS if by_class else _WITHOUT_A_HESSIAN)
    propose: Callable[[Point], Step] = _ConjugateSteps(problem, strength)
    if by_class or problem.n_coefficients <= MOST_FOR_A_HESSIAN:
        cost = _BLOCKS_COST + problem.design.gram_products if by_class else problem.hessian_cost
        kept = start.solve
        if kept is None and cost and hessian is not None:
            kept = factorise_ridge(problem, hessian, strength)
        is_rough = by_class or isinstance(problem, FoldsAtOnce)
        least_cost = 3 if is_rough else kept is not None  # only updates make up for what it lacks
        propose = NewtonSteps(factorise, max(cost, least_cost), kept, is_approximate=is_rough)
    polish = problem.is_small and tolerance == TOLERANCE
    point, step = minimise(objective, propose, first, tolerance * first.value, polish=polish)
    if 1e-15 * first.value < point.value < first.value / 10:  # so the tolerance was too lax
        point, step = minimise(objective, propose, point, tolerance * point.value, polish=polish)
    last = point.coefficients + step.change
    return Solution(last if problem.is_feasible(last) else point.coefficients, hessian)


def takes_blocks(problem: Problem) -> bool:
    """With many classes, each one's own block of the Hessian is cheap, and guides BFGS well."""
    n_terms, n_outputs = problem.shape
    is_too_large = n_terms * n_outputs > MOST_FOR_A_HESSIAN
    are_small = n_terms <= _MOST_TERMS_IN_A_BLOCK and n_outputs * n_terms**2 <= _MOST_IN_BLOCKS
    return problem.loss.is_symmetric and is_too_large and are_small


def factorise_ridge(problem: Problem, hessian: Array, strength: float) -> Solve:
    """From the loss's Hessian, or its blocks."""
    if hessian.ndim == 3:
        return _invert_blocks(hessian, strength)
    n_outputs = problem.loss.n_outputs
    penalised = hessian.copy()
    penalised.ravel()[:: len(hessian) + 1].reshape(problem.shape)[problem.slopes] += strength
    if problem.loss.is_symmetric:  # adding to every intercept changes nothing, so resist it
        penalised[:n_outputs, :n_outputs] += hessian.diagonal()[:n_outputs].mean()
    return Cholesky(penalised)


def _invert_blocks(blocks: Array, strength: float) -> Solve:
    n_terms = blocks.shape[1]
    ridge = np.diag(np.r_[_NUDGE * blocks[:, 0, 0].max(), np.full(n_terms - 1, strength)])
    inverses = np.array([Cholesky(block + ridge).inverse() for block in blocks])

    def solve(gradient: Array) -> Array:
        by_class = inverses @ gradient.reshape(n_terms, len(blocks), -1).swapaxes(0, 1).copy()
        # At the minimum each term's coefficients sum to 0 over the classes, and steps keep to that.
        return (by_class - by_class.mean(axis=0)).swapaxes(0, 1).ravel()

    return solve


class _ConjugateSteps:
    """Proposes Newton steps by conjugate gradients, more exactly as the minimum nears."""

    def __init__(self, problem: Problem, strength: float) -> None:
        self.problem, self.strength = problem, strength

    def __call__(self, point: Point) -> Step:
        slopes = self.problem.slopes
        multiply = self.problem.hessian_product(point)
        preconditioner = 1 / (self.problem.hessian_diagonal(point) + self.strength)
        change = np.zeros(self.problem.shape)
        residual = -point.gradient
        direction = residual * preconditioner
        size = float(np.vdot(residual, direction))
        decrement = 0.0
        for n_steps in range(1, _MOST_CONJUGATE_STEPS):
            product = multiply(direction)
            _add_multiple(self.strength, direction[slopes], product[slopes])
            if not (curvature := float(np.vdot(direction, product))) > 0:
                break
            _add_multiple(size / curvature, direction, change)
            _add_multiple(-size / curvature, product, residual)
            decrement += size**2 / curvature
            # Nash's rule: stop when a step adds little beside the mean of those before it.
            little = min(0.5, np.power(decrement / max(point.value, 1e-300), 0.25))
            if n_steps * size**2 / curvature < little * decrement:
                break
            preconditioned = np.multiply(residual, preconditioner, out=product)
            size, previous = float(np.vdot(residual, preconditioned)), size
            _add_multiple(size / previous, direction, preconditioned)
            direction = preconditioned
        return Step(change, decrement)


def _add_multiple(factor: float, source: Array, target: Array) -> None:
    """In place, since a new array of this size costs more than the sum. Both are contiguous."""
    scipy.linalg.blas.daxpy(source.ravel(), target.ravel(), a=factor)
