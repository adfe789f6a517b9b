"""Rough fits, from which Newton's method has few steps to take on all the rows."""

import numpy as np

from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.linear.solvers.penalised.ridge import Solution, fit_ridge
from minrisk.linear.solvers.problem import BaseProblem, Problem
from minrisk.linear.solvers.row_losses import Poisson

_ROUGH = 1e-3
_MANY_COUNTS = 100_000
_NUDGE = 1e-10  # keeps the matrix positive where terms are aliased


def first_guess(problem: BaseProblem, strength: float = 0.0) -> Solution:
    """For classes, a fit to some of the rows if there are many, or else the intercept alone."""
    if isinstance(problem, Problem) and isinstance(problem.loss, Poisson) and not strength:
        return _guess_for_counts(problem, problem.loss)
    return _fit_to_sample(problem, strength)


def _fit_to_sample(problem: BaseProblem, strength: float) -> Solution:
    sample = problem.subsample()
    if sample is None or not sample.loss.response.any():
        return Solution(problem.null_coefficients())
    # One typical row's worth of penalty keeps the few rows from being separated.
    strength += np.median(sample.row_weights)
    return fit_ridge(sample, strength, Solution(sample.null_coefficients()), _ROUGH)


def _guess_for_counts(problem: Problem, loss: Poisson) -> Solution:
    """A fit to a sample is the cheaper on many rows, if it is any good on the others."""
    if len(problem.design) > _MANY_COUNTS:
        guess = _fit_to_sample(problem, 0.0)
        point = problem.at(guess.coefficients)
        if guess.hessian is not None and point.value < loss.null_value(problem.weights):
            return guess._replace(point=point)
    return _fit_to_log_counts(problem, loss)


def _fit_to_log_counts(problem: Problem, loss: Poisson) -> Solution:
    """One step of iteratively reweighted least squares, from means near the counts.

    Unlike a fit to a sample, it gives no row with a wild value an enormous mean.
    """
    design, weights = problem.design, problem.row_weights
    counts = loss.response[: len(design)]
    means = (counts + np.exp(loss.null_scores(problem.weights)) * loss.exposures) / 2
    working = means * (np.log(means) - loss.offsets - 1) + counts
    hessian = design.gram(weights * means)
    solve = Cholesky(hessian + _NUDGE * np.diag(hessian.diagonal()))
    return Solution(solve(design.sums((weights * working)[None])), hessian)
