"""Sequential minimal optimisation on a working set whose kernel matrix is at hand.

Each step takes the greatest residual whose multiplier can go *up*, pairs it with the row that gains
most by going *down* (Fan, Chen and Lin, 2005), and solves for the two.
"""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import bits_of
from minrisk.core.compiled.jit import inlined, kernel, subroutine
from minrisk.core.compiled.simd import LANES, Vector, load
from minrisk.core.typing import Array
from minrisk.svm.solvers.kernel_rows import NOT_COMPUTED, KernelRows, compute_pending, request_row

#: A row's number is packed into the last 12 bits of its value, so that one maximum finds both.
MOST_ROWS = 1 << 12
_MASKED = -1e300  # a mask adds this to the rows that may not be chosen, and 0 to the others


@kernel
def optimise(
    kernel_rows: KernelRows,
    lows: Array,
    highs: Array,
    tolerance: float,
    most_steps: int,
    multipliers: Array,
    residuals: Array,
    workspace: Array,
) -> int:
    """Return the steps taken. `residuals` are y − f, padded like a kernel row, as is `workspace`.

    It stops once no multiplier that can rise has a residual `tolerance` above one that can fall.
    """
    diagonal = workspace[0]
    up_mask = workspace[1]
    down_mask = workspace[2]
    pending_mask = workspace[3]
    for i in range(len(residuals)):
        diagonal[i] = 0.0
        up_mask[i] = _MASKED
        down_mask[i] = _MASKED
        pending_mask[i] = _MASKED
        if i < len(multipliers):
            diagonal[i] = kernel_rows.diagonal[i]
            pending_mask[i] = _MASKED * (kernel_rows.places[i] != NOT_COMPUTED)
            _update_masks(i, multipliers, lows, highs, up_mask, down_mask)
    up = _most_violating(1.0, residuals, up_mask, up_mask)
    for step in range(most_steps):
        if up_mask[up] < 0:
            return step
        if kernel_rows.places[up] == NOT_COMPUTED:
            _compute_rows(up, residuals, workspace, kernel_rows)
        up_row = kernel_rows.matrix[kernel_rows.places[up]]
        down, gap = _choose_partner(up, up_row, diagonal, down_mask, residuals)
        if gap < tolerance:
            return step
        if kernel_rows.places[down] == NOT_COMPUTED:
            _compute_rows(down, residuals, workspace, kernel_rows)
        curvature = max(diagonal[up] + diagonal[down] - 2 * np.float64(up_row[down]), 1e-12)
        room_up = highs[up] - multipliers[up]
        room_down = multipliers[down] - lows[down]
        move = min((residuals[up] - residuals[down]) / curvature, room_up, room_down)
        multipliers[up] = highs[up] if move >= room_up * (1 - 1e-13) else multipliers[up] + move
        multipliers[down] = (
            lows[down] if move >= room_down * (1 - 1e-13) else multipliers[down] - move
        )
        _update_masks(up, multipliers, lows, highs, up_mask, down_mask)
        _update_masks(down, multipliers, lows, highs, up_mask, down_mask)
        up = _shift_and_choose(
            up_row, kernel_rows.matrix[kernel_rows.places[down]], move, up_mask, residuals
        )
    return most_steps


@subroutine
def _compute_rows(row: int, residuals: Array, workspace: Array, kernel_rows: KernelRows) -> None:
    """Compute this kernel row and, as several cost little more, those likeliest to move next."""
    pending_mask, n_pending = workspace[3], 0
    while n_pending < len(kernel_rows.pending) and not pending_mask[row]:
        request_row(row, n_pending, kernel_rows)
        pending_mask[row], n_pending = _MASKED, n_pending + 1
        row = _most_violating(
            1.0 - 2 * (n_pending & 1), residuals, workspace[1 + (n_pending & 1)], pending_mask
        )
    compute_pending(n_pending, kernel_rows)


@inlined
def _most_violating(sign: float, residuals: Array, mask: Array, other_mask: Array) -> int:
    best = simd.filled(-np.inf)
    numbers = simd.widen(simd.lane_numbers(), np.int64)
    for i in range(0, len(residuals), LANES):
        violations = simd.multiply_add(
            load(residuals, i), sign, load(mask, i) + load(other_mask, i)
        )
        best = simd.maximum(_with_row_numbers(violations, numbers), best)
        numbers = numbers + LANES
    return _row_of_greatest(best)


@inlined
def _update_masks(
    i: int, multipliers: Array, lows: Array, highs: Array, up_mask: Array, down_mask: Array
) -> None:
    up_mask[i] = 0.0 if multipliers[i] < highs[i] else _MASKED
    down_mask[i] = 0.0 if multipliers[i] > lows[i] else _MASKED


@inlined
def _shift_and_choose(
    up_row: Array, down_row: Array, move: float, up_mask: Array, residuals: Array
) -> int:
    """Apply a step, and return the next row to rise."""
    best = simd.filled(-np.inf)
    numbers = simd.widen(simd.lane_numbers(), np.int64)
    for i in range(0, len(residuals), LANES):
        change = simd.extend(load(down_row, i), np.float64)
        change -= simd.extend(load(up_row, i), np.float64)
        now = simd.multiply_add(change, move, load(residuals, i))
        simd.store(residuals, i, now)
        best = simd.maximum(_with_row_numbers(now + load(up_mask, i), numbers), best)
        numbers = numbers + LANES
    return _row_of_greatest(best)


@inlined
def _choose_partner(
    up: int, row: Array, diagonal: Array, down_mask: Array, residuals: Array
) -> tuple[int, float]:
    """The row to fall, and the greatest gap to any that can."""
    best = widest = simd.filled(-np.inf)
    numbers = simd.widen(simd.lane_numbers(), np.int64)
    own_residual = residuals[up]
    own_size = diagonal[up]
    for i in range(0, len(residuals), LANES):
        gaps = own_residual - load(residuals, i) + load(down_mask, i)
        curvatures = simd.multiply_add(
            simd.extend(load(row, i), np.float64), -2.0, load(diagonal, i) + own_size
        )
        usable = simd.maximum(gaps, 0.0)
        gains = simd.multiply_add(usable, usable / simd.maximum(curvatures, 1e-12), 1e-300)
        best = simd.maximum(_with_row_numbers(gains, numbers), best)
        numbers = numbers + LANES
        widest = simd.maximum(gaps, widest)
    return _row_of_greatest(best), simd.greatest(widest)


@inlined
def _with_row_numbers(values: Vector, numbers: Vector) -> Vector:
    return simd.reinterpret(simd.reinterpret(values, np.int64) & -MOST_ROWS | numbers, np.float64)


@inlined
def _row_of_greatest(numbered: Vector) -> int:
    return bits_of(simd.greatest(numbered)) & (MOST_ROWS - 1)
