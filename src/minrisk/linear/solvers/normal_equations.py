"""Least squares from one pass over a table of numbers, with no design matrix.

The products of the columns, the response and a column of ones hold the means, the deviations, the
normal equations and the sums of squares. They lose digits that a second pass would win back, so
they are used only where they are well conditioned.
"""

from typing import Any, NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import kernel, unsigned
from minrisk.core.compiled.simd import LANES, load, load_first
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array
from minrisk.linear.design.dense_products import (
    TILE,
    add_tile_products,
    fetch_ahead,
    mirror_lower,
    room_for_strips,
    whole_vectors,
    write_roots,
)
from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.tables.moments import plain_rows, row_blocks

#: Of 1 − R², for each column on those before it. About ten digits are then right.
_LEAST_PIVOT = 1e-5
_ROWS_SAMPLED, _MOST_TASKS = 64, 16


class Moments(NamedTuple):
    """Of the columns, and last of the response."""

    means: Array
    products: Array  # weighted sums of the products of deviations from those


def moments_in_one_pass(
    matrix: Array, response: Array, weights: Array, n_jobs: int | None
) -> Moments | None:
    """None if a value is missing, or if the products would have lost too many digits."""
    width = matrix.shape[1] + 2
    columns, sample = np.arange(width - 2), slice(None, None, 1 + len(matrix) // _ROWS_SAMPLED)
    origins = np.zeros(whole_vectors(width))
    sampled = np.sort(np.column_stack([matrix[sample], response[sample]]), axis=0)
    origins[: width - 1] = sampled[len(sampled) // 2]
    blocks = row_blocks(len(matrix), width)
    n_tasks = min(len(blocks), _MOST_TASKS)

    def sum_share(first: int) -> Array:
        sums = np.zeros((len(origins), len(origins)))
        strips = room_for_strips(width)
        for rows in blocks[first::n_tasks]:
            if np.isfinite(sums[width - 1].sum() + origins.sum()):
                block = plain_rows(matrix, rows, columns)
                _add_products(block, response[rows], weights[rows], origins, strips, sums)
        return sums[:width, :width]

    work = matrix.size * (2 + width / 12) / 16
    with np.errstate(all="ignore"):
        sums: Any = sum(run_tasks(sum_share, range(n_tasks), n_jobs=n_jobs, work=work, label=""))
    mirror_lower(sums[None])
    # Beyond these bounds, or in a column that varies by rounding alone, the products mislead.
    least = np.maximum(
        1e-200, sums[-1, -1] * (1e-12 * np.minimum(np.abs(origins[:width]), 1e99)) ** 2
    )
    if not ((sums.diagonal() > least) & (sums.diagonal() < 1e190)).all():
        return None
    ones_first = np.arange(-1, width - 1)
    if Cholesky(sums[ones_first][:, ones_first]).least_pivot < _LEAST_PIVOT:
        return None
    shifts = sums[-1, :-1] / sums[-1, -1]
    return Moments(origins[: width - 1] + shifts, sums[:-1, :-1] - np.outer(shifts, sums[-1, :-1]))


@kernel
def _add_products(
    block: Array, response: Array, weights: Array, origins: Array, strips: Array, sums: Array
) -> None:
    """Of the columns, the response and the ones, in that order and less their origins."""
    width, roots = block.shape[1], strips[-1]
    for start in range(0, len(block), TILE):
        n_rows = min(TILE, len(block) - start)
        write_roots(weights[start:], roots)
        for strip in range(len(strips) - 1):
            j = strip * LANES
            lanes = simd.lane_numbers() + j
            shifts = simd.where(lanes == width + 1, 1.0, 0.0 - load(origins, j))
            for i in range(n_rows):
                row = unsigned(start + i)
                fetch_ahead(block[row], j)
                values = load_first(block[row], j, width - j)
                values = simd.where(lanes == width, response[row], values) + shifts
                simd.store(strips[strip], i * LANES, values * roots[unsigned(i)])
        add_tile_products(strips, n_rows, width + 2, sums)
