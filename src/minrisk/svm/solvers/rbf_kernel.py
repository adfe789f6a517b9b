"""The RBF kernel on the shared tile: 2^−distance², for rows that are times √(gamma / ln 2)."""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.exp_log import halved
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import Vector, lanes_of, load_line
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import POINTS_AT_ONCE, fill_batch, fill_tile

ROWS_A_TILE = 16 * POINTS_AT_ONCE
_FURTHEST = 60.0  # a floor keeps the values clear of the subnormal numbers, which are slow


@kernel
def fill_batches(points: Array, batches: Array) -> None:
    for number in range(len(batches)):
        fill_batch(points[min(number * lanes_of(batches), len(points) - 1) :], batches[number])


@kernel
def write_matrix(batches: Array, points: Array, formula: int, tile: Array, out: Array) -> None:
    """The kernel between the padded `points`, one for each of `out`'s rows, and the batches'."""
    lanes = lanes_of(batches)
    for first in range(0, len(out), ROWS_A_TILE):
        n_rows = min(ROWS_A_TILE, len(out) - first)
        for number in range(len(batches)):
            fill_tile(batches[number], points[first:], n_rows, formula, tile)
            for i in range(n_rows):
                simd.store(out[unsigned(first + i)], number * lanes, _values(tile, i))


@kernel
def add_scores(
    batches: Array,
    points: Array,
    multipliers: Array,
    formula: int,
    tile: Array,
    scores: Array,
    stop: Array,
) -> None:
    """To the batches' scores, add the kernel with each point times its multiplier.

    The points are padded, and the multipliers are of their precision and padded with zeros.
    """
    lanes = lanes_of(batches)
    for first in range(0, len(multipliers), ROWS_A_TILE):
        n_rows = min(ROWS_A_TILE, len(multipliers) - first)
        for number in range(0 if stop[0] else len(batches)):
            fill_tile(batches[number], points[first:], n_rows, formula, tile)
            sums = simd.load_like(scores, number * lanes, load_line(tile, 0))
            # So few can be summed in their own precision.
            for start in range(0, n_rows, POINTS_AT_ONCE):
                few = _values(tile, start) * multipliers[unsigned(first + start)]
                for i in range(1, POINTS_AT_ONCE):
                    few = simd.multiply_add(
                        _values(tile, start + i), multipliers[unsigned(first + start + i)], few
                    )
                sums += simd.extend(few, np.float64)
            simd.store(scores, number * lanes, sums)


@inlined
def _values(tile: Array, i: int) -> Vector:
    return halved(simd.minimum(load_line(tile, i * lanes_of(tile)), _FURTHEST))
