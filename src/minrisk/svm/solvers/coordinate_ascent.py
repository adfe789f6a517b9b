"""The linear problem for very many sparse columns, by coordinate ascent on the dual.

Σβ = 0 would forbid moving one multiplier alone. So it is met by an augmented Lagrangian, whose own
multiplier is the intercept.
"""

import numpy as np

from minrisk.core.compiled.jit import kernel, unsigned
from minrisk.core.errors import ConvergenceError
from minrisk.core.resamples import random_below
from minrisk.core.running.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.linear.design.matrix import Design
from minrisk.svm.solvers.dual_problem import Dual, Solution, balanced
from minrisk.svm.solvers.gram_matrix import slopes_of
from minrisk.svm.solvers.working_sets import NOT_CONVERGED

_MOST_PASSES = 3000  # over all the rows, or more over fewer


def solve(design: Design, dual: Dual, start: Solution, tolerance: float) -> Solution:
    terms = design.compressed()
    multipliers = start.multipliers.copy()
    stop = stop_flag()
    # The intercept's column stands for the augmentation, at a size that slows no row much.
    sizes = terms.power(2).sum(axis=1) - 1
    augmentation = max(np.median(sizes), 1e-12) / 50
    terms.data[terms.indptr[:-1]] = np.sqrt(augmentation)
    slopes = terms.T @ multipliers
    rows = np.flatnonzero(dual.upper_bounds)
    has_converged = _ascend(
        terms.indptr.astype(np.int64), terms.indices.astype(np.uint32), terms.data,
        sizes + augmentation, dual.signs, dual.lows, dual.highs, tolerance,
        rows, multipliers, slopes, stop,
    )  # fmt: skip
    if stop[0]:
        raise KeyboardInterrupt
    if not has_converged:
        raise ConvergenceError(NOT_CONVERGED)
    multipliers = balanced(multipliers, dual)
    return Solution(multipliers, design.times(slopes_of(design, multipliers))[:, 0])


@kernel
def _ascend(
    starts: Array,
    columns: Array,
    values: Array,
    sizes: Array,
    signs: Array,
    lows: Array,
    highs: Array,
    tolerance: float,
    rows: Array,
    multipliers: Array,
    slopes: Array,
    stop: Array,
) -> bool:
    """Rows that are firmly at a bound move to the end of `rows`, until the others have settled."""
    intercept, random, n_active, firm, visits = 0.0, 1, len(rows), np.inf, 0
    while visits < _MOST_PASSES * len(rows) and not stop[0]:
        worst = 0.0
        place = 0
        took_all = n_active == len(rows)
        while place < n_active:
            random, skip = random_below(random, n_active - place)
            i, rows[place + skip] = rows[place + skip], rows[place]
            rows[place], residual = i, signs[i] - intercept
            for entry in range(starts[i], starts[i + 1]):
                residual -= values[unsigned(entry)] * slopes[columns[unsigned(entry)]]
            moved = min(max(multipliers[i] + residual / sizes[i], lows[i]), highs[i])
            if moved == multipliers[i] and abs(residual) > firm:
                n_active -= 1
                rows[place], rows[n_active] = rows[n_active], i
                continue
            if moved != multipliers[i]:
                move = moved - multipliers[i]
                for entry in range(starts[i], starts[i + 1]):
                    slopes[columns[unsigned(entry)]] += move * values[unsigned(entry)]
                worst = max(worst, abs(residual))
                multipliers[i] = moved
            place += 1
        imbalance = values[0] * slopes[0]
        intercept = intercept + imbalance
        visits = visits + n_active + 1
        firm = worst
        if took_all and worst + abs(imbalance) < tolerance / 2:
            return True
        if worst < tolerance / 2:
            n_active, firm = len(rows), np.inf
    return False
