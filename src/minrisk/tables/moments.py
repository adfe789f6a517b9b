"""Each column's weighted mean and standard deviation, whatever its offset or units."""

from typing import Any, NamedTuple

import numpy as np

from minrisk.core import vectors
from minrisk.core.executor import run_tasks
from minrisk.core.jit import inlined, kernel, vector_kernel
from minrisk.core.typing import Array

_CELLS_AT_ONCE = 1 << 18
#: With so few columns, a loop is faster down each one than along each row.
NARROW = 3
_COLUMNS_AT_ONCE = 16
_ROUNDING = 4 * np.finfo(float).eps


class Moments(NamedTuple):
    means: Array
    deviations: Array  # 0 for a column that is constant, or varies by rounding alone
    has_missing: Array


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Ranges of rows that are few enough to copy cheaply."""
    size = max(64, _CELLS_AT_ONCE // max(1, n_columns))
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def plain_rows(matrix: Any, rows: slice, columns: Array) -> Array:
    """Part of a matrix in the one form that kernels read: doubles, row by row, read-only."""
    block = matrix[rows] if len(columns) == matrix.shape[1] else matrix[rows][:, columns]
    block = block if isinstance(block, np.ndarray) else block.toarray()
    block = np.ascontiguousarray(block, np.float64)
    block = block.view() if block.flags.aligned else block.copy()
    block.flags.writeable = False
    return block


def moments_of(matrix: Any, columns: Array, weights: Array, n_jobs: int | None = 1) -> Moments:
    """Of these ascending columns, with missing values left out."""
    if len(columns) == 0:
        return Moments(np.zeros(0), np.zeros(0), np.zeros(0, bool))
    weights = np.asarray(weights, float)
    origins = plain_rows(matrix, slice(1), columns)[0].copy()
    moments, is_sound = _about(matrix, columns, weights, origins, np.ones(len(columns)), n_jobs)
    for place in range(0, len(unsound := (~is_sound).nonzero()[0]), _COLUMNS_AT_ONCE):
        # From the middle of the range, and in units of it, no digit is lost and nothing overflows.
        chosen = unsound[place : place + _COLUMNS_AT_ONCE]
        values = plain_rows(matrix, slice(None), columns[chosen])
        least, greatest = np.nan_to_num([np.fmin.reduce(values) / 2, np.fmax.reduce(values) / 2])
        middles, reaches = least + greatest, greatest - least
        varies = reaches > np.maximum(_ROUNDING * np.abs(middles), np.finfo(float).tiny)
        again, _ = _about(
            values, np.arange(len(chosen)), weights, middles, np.where(varies, reaches, 1)
        )
        moments.means[chosen] = np.where(varies, again.means, middles)
        moments.deviations[chosen] = varies * again.deviations
        moments.has_missing[chosen] = again.has_missing
    return moments


def _about(
    matrix: Any,
    columns: Array,
    weights: Array,
    origins: Array,
    units: Array,
    n_jobs: int | None = 1,
) -> tuple[Moments, Array]:
    """The moments from one pass, and for each column whether its origin and unit suited it."""

    def sum_block(rows: slice) -> Array:
        sums = np.zeros((4, len(columns)))
        _add_powers(plain_rows(matrix, rows, columns), weights[rows], origins, 1 / units, sums)
        return sums

    blocks = row_blocks(len(weights), len(columns))
    work = len(weights) * len(columns) / 8
    sums, *others = run_tasks(sum_block, blocks, n_jobs=n_jobs, work=work, label="Encoding")
    sums = sum(others, sums)
    means, deviations = np.empty((2, len(columns)))
    is_sound = np.empty(len(columns), bool)
    _from_powers(sums, weights.sum(), origins, units, means, deviations, is_sound)
    return Moments(means, deviations, sums[0] > 0), is_sound


@kernel
def _from_powers(
    sums: Array,
    total: float,
    origins: Array,
    units: Array,
    means: Array,
    deviations: Array,
    is_sound: Array,
) -> None:
    for j in range(len(origins)):
        mean = sums[1, j] / (total - sums[0, j])
        mean_square = sums[2, j] / (total - sums[0, j])
        variance = max(mean_square - mean**2, _ROUNDING * mean_square)
        least = max(1e-3 * mean_square, 1e-200 + (4 * _ROUNDING * origins[j]) ** 2)
        is_constant = sums[0, j] == sums[3, j] == 0
        is_sound[j] = is_constant or least < variance < np.inf
        means[j] = origins[j] + units[j] * mean
        deviations[j] = units[j] * np.sqrt(variance) if variance > 0 else 0.0


def moments_of_sparse(matrix: Any, weights: Array) -> Moments:
    """Right for columns that are complete, and have no offset or extreme unit to lose digits to."""
    means, squares = np.zeros((2, matrix.shape[1]))
    starts = matrix.indptr.astype(np.int64)
    shares = weights / weights.sum()
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    _add_sparse_powers(starts, columns, np.ascontiguousarray(matrix.data), shares, means, squares)
    with np.errstate(all="ignore"):
        return Moments(means, np.sqrt(np.maximum(squares - means**2, 0)), np.isnan(means))


@vector_kernel
def _add_powers(
    block: Array, weights: Array, origins: Array, shrinkings: Array, sums: Array
) -> None:
    """By column: the weight missing, two weighted powers, and the plain sum of sizes."""
    missing, firsts, seconds, sizes = sums[0], sums[1], sums[2], sums[3]
    if block.shape[1] == 1:  # its values are then side by side, as a vector's must be
        _add_powers_of_one(block[:, 0], weights, origins[0], shrinkings[0], sums)
        return
    if block.shape[1] <= NARROW:
        for j in range(block.shape[1]):
            absent = first = second = size = 0.0
            for i in range(len(block)):
                value = (block[i, j] - origins[j]) * shrinkings[j]
                if value == value:
                    first = first + weights[i] * value
                    second = second + weights[i] * value * value
                    size += abs(value)
                else:
                    absent += weights[i]
            missing[j] = absent
            firsts[j] = first
            seconds[j] = second
            sizes[j] = size
        return
    for i in range(len(block)):
        weight = weights[i]
        for j in range(block.shape[1]):
            value = (block[i, j] - origins[j]) * shrinkings[j]
            missing[j] += 0.0 if value == value else weight
            value = value if value == value else 0.0
            firsts[j] += weight * value
            seconds[j] += weight * value * value
            sizes[j] += abs(value)


@inlined
def _add_powers_of_one(
    column: Array, weights: Array, origin: float, shrinking: float, sums: Array
) -> None:
    absent = first = second = size = vectors.filled(0.0)
    for i in range(0, len(column), vectors.LANES):
        weight = vectors.load_first(weights, i, len(column) - i)
        given = (vectors.load_first(column, i, len(column) - i) - origin) * shrinking
        value = vectors.where((given == given) & (weight > 0), given, 0.0)
        absent += vectors.where(given == given, 0.0, weight)
        first, second = first + weight * value, second + weight * value * value
        size += vectors.absolute(value)
    for line, by_lane in enumerate((absent, first, second, size)):
        sums[line, 0] = vectors.total(by_lane)


@kernel
def _add_sparse_powers(
    starts: Array, columns: Array, values: Array, weights: Array, sums: Array, squares: Array
) -> None:
    for i in range(len(weights)):
        for entry in range(starts[i], starts[i + 1]):
            j, value = columns[entry], values[entry]
            sums[j] += weights[i] * value
            squares[j] += weights[i] * value * value
