"""The linear problem by Mehrotra's interior-point method, whose steps do not depend on the scale.

With r = y(Xb + a) + ξ − 1 ≥ 0 and μ = C − λ, the optimum has λr = μξ = 0. Eliminating each row's
four unknowns leaves a system in b and a alone, so a step costs one weighted Gram matrix.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minrisk.core.errors import ConvergenceError
from minrisk.core.running.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.linear.design.dense_products import whole_vectors
from minrisk.linear.design.matrix import Design
from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.svm.solvers.dual_problem import Dual, Solution, balanced
from minrisk.svm.solvers.interior_point_steps import Rows, start_centred, take_step
from minrisk.svm.solvers.working_sets import NOT_CONVERGED

_MOST_STEPS = 200
_LEAST_REACH, _TIGHT = 1e-8, 1e-12
#: λr and μξ over C, at a start from nothing and at one from a nearby solution.
_COLD, _WARM = 0.75, 0.15


class _Iterate(NamedTuple):
    coefficients: Array
    scores: Array
    state: Array
    objective: float
    gap: float  # Σ λr + μξ
    infeasibility: float  # the share that is left of the start's error in b = Σλyx and Σλy = 0


def solve(design: Design, dual: Dual, start: Array | None, gap_share: float) -> Solution:
    """From these coefficients, if any, until the gap is this share of the objective."""
    for now in _iterates(design, dual, start):
        if now.infeasibility <= gap_share and now.gap <= gap_share * now.objective:
            # Scores that hardly vary hardly move the objective, and slacks are as small as they.
            reach = min(np.ptp(now.scores) / 2, 1.0)
            if now.gap <= max(gap_share * reach, _TIGHT) * now.objective:
                break
    else:
        raise ConvergenceError(NOT_CONVERGED)
    greatest = (now.state[0] * dual.upper_bounds).max()
    units = np.minimum(dual.upper_bounds, greatest) / max(reach, _LEAST_REACH)
    multipliers = _on_bounds(now.state, dual, units)
    return Solution(multipliers, now.scores - now.coefficients[0], now.coefficients)


def multipliers_of(design: Design, dual: Dual) -> Array:
    """As exact as they can be had, for a use in which they alone make the model. Check them."""
    sizes = np.maximum(np.einsum("ij,ij->i", design.dense[:, 1:], design.dense[:, 1:]), 1e-300)
    best, least = np.zeros(len(design)), np.inf
    with np.errstate(all="ignore"), contextlib.suppress(ConvergenceError):
        for now in _iterates(design, dual, None):
            # A multiplier goes to its bound only if that moves a score by less than it is off.
            error = max(now.gap / len(design) * sizes.max(), now.infeasibility)
            if not error < 1e3 * least:
                break
            if error < least:
                best = _on_bounds(now.state, dual, np.minimum(dual.upper_bounds, 1 / sizes))
                least = error
            if error < 1e-14:
                break
    return best


def _iterates(design: Design, dual: Dual, start: Array | None) -> Iterator[_Iterate]:
    n_rows, n_terms, stop = len(design), design.n_terms, stop_flag()
    room = np.zeros((13, whole_vectors(n_rows)))
    room[:2, :n_rows] = dual
    rows = Rows._make((*room[:6], room[6:10], room[10:]))
    padded, move = np.zeros((2, whole_vectors(n_terms + 7)))
    coefficients, scores, state = padded[:n_terms, None], room[2, :n_rows], room[6:10, :n_rows]
    if start is not None:
        coefficients[:], scores[:] = start, design.product(start)
    start_centred(rows, product := _COLD if start is None else _WARM)
    gap, n_products = 2 * product * rows.bounds.sum(), 2 * int(np.count_nonzero(rows.bounds))
    infeasibility, slopes = 1.0, padded[1:]
    for _ in range(_MOST_STEPS):
        system = design.gram(rows.weights)
        system.ravel()[n_terms + 1 :: n_terms + 1] += 1
        factor = Cholesky(system).lower.T
        length, gap, loss = take_step(
            design.dense, design.sparse_rows, factor, rows, gap, n_products, padded, move
        )
        infeasibility *= 1 - length
        objective = float(np.vdot(slopes, slopes)) / 2 + loss
        yield _Iterate(coefficients, scores, state, objective, gap, infeasibility)
        if stop[0]:
            raise KeyboardInterrupt


def _on_bounds(state: Array, dual: Dual, units: Array) -> Array:
    """Of two numbers whose product tends to 0, the one that is smaller, in these units, is 0."""
    multipliers, spare = state[:2] * dual.upper_bounds
    exact = np.where(spare < units * state[3], dual.upper_bounds, multipliers)
    return balanced(dual.signs * np.where(multipliers < units * state[2], 0, exact), dual)
