"""Solves the dual for any kernel, a working set of rows at a time.

Each round takes the rows that break the optimality conditions most, beside half of those from the
round before, solves for them alone, and passes the change on to the others' scores. Rows that are
firmly at a bound are set aside, and checked again at the end.
"""

import numpy as np

from minrisk.core.errors import ConvergenceError
from minrisk.core.running.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.svm.solvers import smo
from minrisk.svm.solvers.dual_problem import Dual, Solution
from minrisk.svm.solvers.gram_matrix import Gram
from minrisk.svm.solvers.kernel_rows import KernelRows

_WORKING_SET = 768
_LOCAL_GAIN = 0.2  # a round narrows its own rows' gap to this share
_SHRINK_TO = 0.8
_STEPS_A_CALL = 20_000
NOT_CONVERGED = "The fit did not converge. It may with a smaller C or degree, and scale=True."


def solve(gram: Gram, dual: Dual, start: Solution, tolerance: float, most_steps: int) -> Solution:
    """Until no multiplier that can rise has a residual `tolerance` above one that can fall."""
    lows = dual.lows
    highs = dual.highs
    multipliers = start.multipliers.copy()
    residuals = dual.signs - start.scores
    everyone = np.arange(len(lows))
    if len(lows) <= gram.most_rows_at_once:
        steps = _optimise(
            gram.kernel_rows(everyone), lows, highs, tolerance, most_steps, multipliers, residuals
        )
        if steps == most_steps:
            raise ConvergenceError(NOT_CONVERGED)
        return Solution(multipliers, dual.signs - residuals)

    score_all = gram.scorer(everyone)
    while (gap := _gap(*_movable_residuals(multipliers, residuals, lows, highs))) >= tolerance:
        # Stopping short at first brings back early the rows that were wrongly set aside.
        before = multipliers.copy()
        aim = tolerance if gap < 100 * tolerance else 30 * tolerance
        most_steps = _solve_shrinking(
            gram, lows, highs, aim, most_steps, multipliers, residuals.copy()
        )
        changed = np.flatnonzero(multipliers != before)
        if len(changed) == 0:
            raise ConvergenceError(NOT_CONVERGED)
        residuals -= score_all(changed, (multipliers - before)[changed])
    return Solution(multipliers, dual.signs - residuals)


def _solve_shrinking(
    gram: Gram,
    lows: Array,
    highs: Array,
    tolerance: float,
    most_steps: int,
    out: Array,
    residuals: Array,
) -> int:
    """Improve the multipliers in `out`, and return the steps that are left."""
    rows = np.arange(len(out))
    multipliers = out.copy()
    kept = np.empty(0, np.intp)
    score = None
    while True:
        rising, falling = _movable_residuals(multipliers, residuals, lows, highs)
        if (gap := _gap(rising, falling)) < tolerance:
            return most_steps
        if most_steps <= 0:
            raise ConvergenceError(NOT_CONVERGED)
        stays = (rising >= falling.min()) | (falling <= rising.max())
        stays[kept] = True
        if score is None or np.count_nonzero(stays) < _SHRINK_TO * len(rows):
            kept = np.cumsum(stays)[kept] - 1
            arrays = rows, multipliers, residuals, lows, highs, rising, falling
            rows, multipliers, residuals, lows, highs, rising, falling = (
                each[stays] for each in arrays
            )
            score = gram.scorer(rows)

        fresh = _most_violating(rising, falling, kept)
        chosen = np.sort(np.concatenate([kept, fresh]))
        after = multipliers[chosen]
        aim = max(tolerance / 2, _LOCAL_GAIN * gap)
        budget = min(most_steps, 100 * len(chosen))
        steps = _optimise(
            gram.kernel_rows(rows[chosen]),
            lows[chosen],
            highs[chosen],
            aim,
            budget,
            after,
            residuals[chosen],
        )
        changes = after - multipliers[chosen]
        most_steps = most_steps - max(steps, len(chosen))
        residuals -= score(rows[chosen[changes != 0]], changes[changes != 0])
        out[rows[chosen]] = multipliers[chosen] = after
        # Of the rows to keep, those off their bounds are the likeliest to move again.
        ranked = np.concatenate([fresh, kept])
        is_free = (multipliers[ranked] > lows[ranked]) & (multipliers[ranked] < highs[ranked])
        kept = ranked[is_free][: _WORKING_SET // 2]


def _movable_residuals(
    multipliers: Array, residuals: Array, lows: Array, highs: Array
) -> tuple[Array, Array]:
    """The residuals of the rows whose multipliers can rise, and of those that can fall."""
    rising = np.where(multipliers < highs, residuals, -np.inf)
    return rising, np.where(multipliers > lows, residuals, np.inf)


def _gap(rising: Array, falling: Array) -> float:
    return float(rising.max() - falling.min())


def _most_violating(rising: Array, falling: Array, kept: Array) -> Array:
    """The rows that fill a working set, from both ends."""
    count = (_WORKING_SET - len(kept)) // 2
    is_chosen = np.full(len(rising), len(rising) <= _WORKING_SET)
    if len(rising) > _WORKING_SET:
        for violations in -rising, falling.copy():
            violations[kept] = np.inf
            candidates = np.flatnonzero(violations < np.inf)
            if len(candidates) > count:
                candidates = candidates[violations[candidates].argpartition(count)[:count]]
            is_chosen[candidates] = True
    is_chosen[kept] = False
    return np.flatnonzero(is_chosen)


def _optimise(
    kernel_rows: KernelRows,
    lows: Array,
    highs: Array,
    tolerance: float,
    most_steps: int,
    multipliers: Array,
    residuals: Array,
) -> int:
    workspace = np.zeros((5, kernel_rows.matrix.shape[1]))
    workspace[4, : len(residuals)] = residuals
    n_steps, taken = 0, _STEPS_A_CALL
    while taken == _STEPS_A_CALL:  # in short calls, so that Ctrl-C is heard
        allowed = min(_STEPS_A_CALL, most_steps - n_steps)
        taken = smo.optimise(
            kernel_rows, lows, highs, tolerance, allowed, multipliers, workspace[4], workspace
        )
        n_steps += taken
        if stop_flag()[0]:
            raise KeyboardInterrupt
    residuals[:] = workspace[4, : len(residuals)]
    return n_steps
