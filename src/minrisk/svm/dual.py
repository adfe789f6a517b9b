"""The problem that every solver here solves, for two classes with y = ±1.

Minimise ½‖b‖² + Σ Cᵢξᵢ, with ξᵢ = max(0, 1 − yᵢ(f(xᵢ) + a)) and the intercept a not penalised. Its
dual, in the signed multipliers βᵢ = yᵢλᵢ, is to maximise βᵀy − ½βᵀKβ with 0 ≤ λᵢ ≤ Cᵢ and Σβᵢ = 0.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.typing import Array


class Dual(NamedTuple):
    signs: Array
    caps: Array  # each row's C; a row with 0 is scored, but takes no part

    @property
    def lows(self) -> Array:
        return np.minimum(self.signs * self.caps, 0)

    @property
    def highs(self) -> Array:
        return np.maximum(self.signs * self.caps, 0)


class Solution(NamedTuple):
    multipliers: Array  # signed
    scores: Array  # f at each row, without the intercept
    #: b, from a solver that works with it. It is then more exact than the multipliers could give.
    slopes: Array | None = None


def no_solution(n_rows: int) -> Solution:
    return Solution(np.zeros(n_rows), np.zeros(n_rows))


def grown(solution: Solution, dual: Dual, ratio: float) -> Solution:
    """The best multiple of a solution, for a C that is `ratio` times as large."""
    multipliers, scores, _ = solution
    size = multipliers @ scores
    if size > 0 and multipliers @ dual.signs / size < ratio:
        ratio = max(1.0, multipliers @ dual.signs / size)
    lows, highs, larger = dual.lows, dual.highs, ratio * multipliers
    # Those at their bounds must stay exactly there.
    larger = np.where(larger > highs * (1 - 1e-13), highs, larger)
    return Solution(np.where(larger < lows * (1 - 1e-13), lows, larger), ratio * scores)


def intercept_of(solution: Solution, dual: Dual) -> float:
    """From the rows on the margin or, with none, the middle of what the others allow."""
    needed = dual.signs - solution.scores
    can_rise, can_fall = solution.multipliers < dual.highs, solution.multipliers > dual.lows
    if (is_free := can_rise & can_fall).any():
        # The median is blind to a multiplier that is off its bound only by rounding.
        return float(np.median(needed[is_free]))
    ends = [needed[can_rise].max(initial=-np.inf), needed[can_fall].min(initial=np.inf)]
    return float(np.mean([end for end in ends if np.isfinite(end)] or [0.0]))


def slacks_of(solution: Solution, dual: Dual, intercept: float) -> Array:
    return np.maximum(0, 1 - dual.signs * (solution.scores + intercept))


def balanced(multipliers: Array, dual: Dual) -> Array:
    """With those that are off their bounds making up for any rounding in Σβ = 0."""
    room = np.minimum(multipliers - dual.lows, dual.highs - multipliers)
    return multipliers - room * np.clip(multipliers.sum() / (room.sum() or 1), -1, 1)
