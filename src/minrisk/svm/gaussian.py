"""The RBF kernel, exp(−distance²) for rows that are scaled by √gamma, on the shared tile."""

import numpy as np

from minrisk.core import vectors
from minrisk.core.exponential import exp_of_either
from minrisk.core.jit import inlined, kernel, unsigned
from minrisk.core.typing import Array
from minrisk.core.vectors import Vector, lanes_of, load_line
from minrisk.distances.tile import ABREAST, fill_panel, fill_tile

ROWS_A_TILE = 16 * ABREAST
_FURTHEST = 40.0  # a floor keeps the values clear of the subnormal numbers, which are slow


@kernel
def fill_panels(rows: Array, panels: Array) -> None:
    for number in range(len(panels)):
        fill_panel(rows[number * lanes_of(panels) :], panels[number])


@kernel
def write_matrix(panels: Array, rows: Array, tile: Array, out: Array) -> None:
    """The kernel between the padded `rows`, one for each of `out`'s, and those of the panels."""
    lanes = lanes_of(panels)
    for first in range(0, len(out), ROWS_A_TILE):
        n_rows = min(ROWS_A_TILE, len(out) - first)
        for number in range(len(panels)):
            fill_tile(panels[number], rows[first:], n_rows, False, tile)
            for i in range(n_rows):
                vectors.store(out[unsigned(first + i)], number * lanes, _values(tile, i))


@kernel
def add_scores(
    panels: Array, rows: Array, multipliers: Array, tile: Array, scores: Array, stop: Array
) -> None:
    """To the panels' scores, add the kernel with each of the padded `rows` times its multiplier."""
    lanes = lanes_of(panels)
    for first in range(0, len(multipliers), ROWS_A_TILE):
        n_rows = min(ROWS_A_TILE, len(multipliers) - first)
        for number in range(0 if stop[0] else len(panels)):
            fill_tile(panels[number], rows[first:], n_rows, False, tile)
            sums = vectors.load_like(scores, number * lanes, load_line(tile, 0))
            for i in range(n_rows):
                values = vectors.extend(_values(tile, i), np.float64)
                sums = vectors.multiply_add(values, multipliers[unsigned(first + i)], sums)
            vectors.store(scores, number * lanes, sums)


@inlined
def _values(tile: Array, i: int) -> Vector:
    return exp_of_either(0 - vectors.minimum(load_line(tile, i * lanes_of(tile)), _FURTHEST))
