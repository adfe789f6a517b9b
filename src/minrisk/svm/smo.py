"""Sequential minimal optimisation on a working set whose kernel matrix is at hand.

Each step takes the row that most wants its multiplier to rise, pairs it with the one that then
gains most by falling (Fan, Chen and Lin, 2005), and solves for the two.
"""

import numpy as np

from minrisk.core import vectors
from minrisk.core.bits import bits_of
from minrisk.core.jit import inlined, kernel
from minrisk.core.typing import Array
from minrisk.core.vectors import LANES, Vector, load

#: A row's number rides in a value's last bits, so that one maximum finds both.
MOST_ROWS = 1 << 11
_BARRED = -1e300


@kernel
def optimise(
    matrix: Array,
    lows: Array,
    highs: Array,
    tolerance: float,
    most_steps: int,
    multipliers: Array,
    needed: Array,
    space: Array,
    stop: Array,
) -> int:
    """Return the steps taken. `needed` is each row's y − f, padded like `matrix` and `space`.

    It stops once no row that can rise needs `tolerance` more than one that can fall.
    """
    diagonal, rise_bars, fall_bars = space[0], space[1], space[2]
    for i in range(len(needed)):
        diagonal[i], rise_bars[i], fall_bars[i] = 0.0, _BARRED, _BARRED
        if i < len(multipliers):
            diagonal[i] = matrix[i, i]
            _note_bars(i, multipliers, lows, highs, rise_bars, fall_bars)
    riser = _shift_and_choose(matrix[0], matrix[0], 0.0, rise_bars, needed)
    for step in range(most_steps):
        faller, gap = _choose_partner(riser, matrix[riser], diagonal, fall_bars, needed)
        if gap < tolerance or rise_bars[riser] < 0 or stop[0]:
            return step
        curvature = max(
            diagonal[riser] + diagonal[faller] - 2 * np.float64(matrix[riser, faller]), 1e-12
        )
        room_up, room_down = highs[riser] - multipliers[riser], multipliers[faller] - lows[faller]
        move = min((needed[riser] - needed[faller]) / curvature, room_up, room_down)
        multipliers[riser] = (
            highs[riser] if move >= room_up * (1 - 1e-13) else multipliers[riser] + move
        )
        multipliers[faller] = (
            lows[faller] if move >= room_down * (1 - 1e-13) else multipliers[faller] - move
        )
        _note_bars(riser, multipliers, lows, highs, rise_bars, fall_bars)
        _note_bars(faller, multipliers, lows, highs, rise_bars, fall_bars)
        riser = _shift_and_choose(matrix[riser], matrix[faller], move, rise_bars, needed)
    return most_steps


@inlined
def _note_bars(
    i: int, multipliers: Array, lows: Array, highs: Array, rise_bars: Array, fall_bars: Array
) -> None:
    rise_bars[i] = 0.0 if multipliers[i] < highs[i] else _BARRED
    fall_bars[i] = 0.0 if multipliers[i] > lows[i] else _BARRED


@inlined
def _shift_and_choose(
    risen: Array, fallen: Array, move: float, rise_bars: Array, needed: Array
) -> int:
    """Apply a step, and return the next row to rise."""
    best, numbers = vectors.filled(-np.inf), vectors.widen(vectors.lane_numbers(), np.int64)
    for i in range(0, len(needed), LANES):
        change = vectors.extend(load(fallen, i), np.float64) - vectors.extend(
            load(risen, i), np.float64
        )
        now = vectors.multiply_add(change, move, load(needed, i))
        vectors.store(needed, i, now)
        best, numbers = (
            vectors.maximum(_numbered(now + load(rise_bars, i), numbers), best),
            numbers + LANES,
        )
    return bits_of(_greatest(best)) & MOST_ROWS - 1


@inlined
def _choose_partner(
    riser: int, row: Array, diagonal: Array, fall_bars: Array, needed: Array
) -> tuple[int, float]:
    """The row to fall, and the greatest gap to any that can."""
    best = widest = vectors.filled(-np.inf)
    numbers, own_need, own_size = (
        vectors.widen(vectors.lane_numbers(), np.int64),
        needed[riser],
        diagonal[riser],
    )
    for i in range(0, len(needed), LANES):
        gaps = own_need - load(needed, i) + load(fall_bars, i)
        curvatures = vectors.multiply_add(
            vectors.extend(load(row, i), np.float64), -2.0, load(diagonal, i) + own_size
        )
        usable = vectors.maximum(gaps, 0.0)
        gains = vectors.multiply_add(usable, usable / vectors.maximum(curvatures, 1e-12), 1e-300)
        best, numbers = vectors.maximum(_numbered(gains, numbers), best), numbers + LANES
        widest = vectors.maximum(gaps, widest)
    return bits_of(_greatest(best)) & MOST_ROWS - 1, _greatest(widest)


@inlined
def _numbered(values: Vector, numbers: Vector) -> Vector:
    return vectors.reinterpret(
        vectors.reinterpret(values, np.int64) & -MOST_ROWS | numbers, np.float64
    )


@inlined
def _greatest(values: Vector) -> float:
    greatest = -np.inf
    for lane in range(LANES):
        value = vectors.lane_of(values, lane)
        greatest = value if value > greatest else greatest
    return greatest
