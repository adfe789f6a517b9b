"""The linear problem by Mehrotra's interior-point method, whose steps do not depend on the scale.

With r = y(Xb + a) + ξ − 1 ≥ 0 and μ = C − λ, the optimum has λr = μξ = 0. Eliminating each row's
four unknowns leaves a system in b and a alone, so a step costs one weighted Gram matrix.
"""

import numpy as np

from minrisk.core.errors import ConvergenceError
from minrisk.core.running.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.linear.design.dense_products import room_for_strips, whole_vectors
from minrisk.linear.design.matrix import Design
from minrisk.svm.solvers.dual_problem import Dual, Solution, balanced
from minrisk.svm.solvers.interior_point_steps import Rows, start_centred, take_steps
from minrisk.svm.solvers.working_sets import NOT_CONVERGED

_MOST_STEPS, _FEW_TERMS = 200, 100
_LEAST_REACH = 1e-8
_ROUGH = 1e-4  # a gap at which it is too early to tell which multipliers are at their bounds
#: λr and μξ over C, at a start from nothing and at one from a nearby solution.
_COLD, _WARM = 0.75, 0.15


def solve(design: Design, dual: Dual, start: Array | None, gap_share: float) -> Solution:
    """From these coefficients, if any, until the gap is this share of the objective."""
    search = _Search(design, dual, start)
    if not search.go_on(gap_share, _MOST_STEPS):
        raise ConvergenceError(NOT_CONVERGED)
    sizes = search.state[0] * dual.upper_bounds
    multipliers = dual.signs * sizes
    if gap_share < _ROUGH:  # slacks are as small as the scores' range
        units = np.minimum(dual.upper_bounds, sizes.max()) / max(search.progress[3], _LEAST_REACH)
        multipliers = _on_bounds(search.state, dual, units)
    coefficients = search.coefficients
    return Solution(multipliers, search.scores - coefficients[0], coefficients[:, None])


def multipliers_of(design: Design, dual: Dual) -> Array:
    """As exact as they can be had, for a use in which they alone make the model. Check them."""
    sizes = np.maximum(np.einsum("ij,ij->i", design.dense[:, 1:], design.dense[:, 1:]), 1e-300)
    best, least, search = np.zeros(len(design)), np.inf, _Search(design, dual, None)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            search.go_on(0.0, 1)
            gap, infeasibility = search.progress[:2]
            # A multiplier goes to its bound only if that moves a score by less than it is off.
            if not (error := max(gap / len(design) * sizes.max(), infeasibility)) < 1e3 * least:
                break
            if error < least:
                best = _on_bounds(search.state, dual, np.minimum(dual.upper_bounds, 1 / sizes))
                least = error
            if error < 1e-14:
                break
    return best


class _Search:
    def __init__(self, design: Design, dual: Dual, start: Array | None) -> None:
        n_rows, self.design = len(design), design
        room = np.zeros((13, whole_vectors(n_rows)))
        room[0, :n_rows], room[1, :n_rows] = dual
        self.rows = Rows._make((*room[:6], room[6:10], room[10:]))
        self.scores, self.state = room[2, :n_rows], room[6:10, :n_rows]
        self.coefficients = np.zeros(design.n_terms)
        if start is not None:
            self.coefficients[:], self.scores[:] = start[:, 0], design.times(start)[:, 0]
        start_centred(self.rows, product := _COLD if start is None else _WARM)
        gap = 2 * product * dual.upper_bounds.sum()
        self.progress = np.array([gap, 1, 2 * np.count_nonzero(dual.upper_bounds), 1], float)

    def go_on(self, gap_share: float, most_steps: int) -> bool:
        """Return whether it got there. A large design takes each step on its threads."""
        design, n_terms = self.design, self.design.n_terms
        move = np.empty(whole_vectors(n_terms))
        gram, strips = np.zeros((1, len(move), len(move))), room_for_strips(design.dense.shape[1])
        factor = np.empty((n_terms, n_terms))
        is_large = len(design.blocks) > 1 or n_terms > _FEW_TERMS
        for _ in range(most_steps if is_large else 1):
            if stop_flag()[0]:
                raise KeyboardInterrupt
            if is_large:
                gram[0, :n_terms, :n_terms] = design.gram(self.rows.weights)
            if take_steps(
                design.dense, design.sparse_rows, self.rows, strips, gram, is_large, factor,
                gap_share, 1 if is_large else most_steps, self.progress, self.coefficients, move,
            ):  # fmt: skip
                return True
        return False


def _on_bounds(state: Array, dual: Dual, units: Array) -> Array:
    """Of two numbers whose product tends to 0, the one that is smaller, in these units, is 0."""
    multipliers, spare = state[:2] * dual.upper_bounds
    exact = np.where(spare < units * state[3], dual.upper_bounds, multipliers)
    return balanced(dual.signs * np.where(multipliers < units * state[2], 0, exact), dual)
