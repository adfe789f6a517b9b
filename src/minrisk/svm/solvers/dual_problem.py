"""The problem that every solver here solves, for two classes with y = ±1.

Minimise ½‖b‖² + Σ Cᵢξᵢ, with ξᵢ = max(0, 1 − yᵢ(f(xᵢ) + a)) and the intercept a not penalised. Its
dual, in the signed multipliers βᵢ = yᵢλᵢ, is to maximise βᵀy − ½βᵀKβ with 0 ≤ λᵢ ≤ Cᵢ and Σβᵢ = 0.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.typing import Array


class Dual(NamedTuple):
    signs: Array
    upper_bounds: Array  # each row's C; a row with 0 is scored, but takes no part

    @property
    def lows(self) -> Array:
        return np.minimum(self.signs * self.upper_bounds, 0)

    @property
    def highs(self) -> Array:
        return np.maximum(self.signs * self.upper_bounds, 0)


class Solution(NamedTuple):
    multipliers: Array  # signed
    scores: Array  # f at each row, without the intercept
    #: A column of a and b, from a solver that works with them. They beat what the multipliers give.
    coefficients: Array | None = None


def no_solution(n_rows: int) -> Solution:
    return Solution(np.zeros(n_rows), np.zeros(n_rows))


def warm_start(solution: Solution, dual: Dual, ratio: float) -> Solution:
    """The best multiple of a solution, for a C that is `ratio` times as large."""
    if solution.coefficients is not None:  # they are the better start as they are
        return solution
    size, total = solution.multipliers @ solution.scores, np.abs(solution.multipliers).sum()
    if size > 0 and total / size < ratio:
        ratio = max(1.0, total / size)
    multipliers = ratio * solution.multipliers
    is_at_bound = np.abs(multipliers) > dual.upper_bounds * (1 - 1e-13)  # and must stay exactly so
    multipliers = np.where(is_at_bound, dual.signs * dual.upper_bounds, multipliers)
    return Solution(multipliers, ratio * solution.scores)


def intercept_of(solution: Solution, dual: Dual) -> float:
    """The middle of those with the least loss, which are a weighted quantile of y − f."""
    residuals = dual.signs - solution.scores
    order = residuals.argsort()
    reached = dual.upper_bounds[order].cumsum()
    level = dual.upper_bounds @ (dual.signs > 0)
    rounding = 1e-11 * min(level, reached[-1] - level)
    ends = order.take(reached.searchsorted([level - rounding, level + rounding]), mode="clip")
    return float(residuals[ends].sum()) / 2


def slacks_of(solution: Solution, dual: Dual, intercept: float) -> Array:
    return np.maximum(0, 1 - dual.signs * (solution.scores + intercept))


def balanced(multipliers: Array, dual: Dual) -> Array:
    """Restore Σβ = 0 after rounding, by moving only multipliers that are off their bounds."""
    sizes = np.abs(multipliers)
    room = np.minimum(sizes, dual.upper_bounds - sizes)
    return multipliers - room * min(max(multipliers.sum() / (room.sum() or 1.0), -1.0), 1.0)
