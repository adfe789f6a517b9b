"""Each column's weighted mean and standard deviation, whatever its offset or units."""

from typing import Any, NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import prefetch
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import LANES, Vector, load, load_first
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array

_CELLS_AT_ONCE = 1 << 18
_ROWS_AT_ONCE = 16
_COLUMNS_AT_ONCE = 16
_ROUNDING = 4 * np.finfo(float).eps
_Sums = tuple[Vector, Vector, Vector, Vector]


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


def transposed(matrix: Any, columns: Array) -> Array:
    """These columns × rows."""
    by_column = np.empty((len(columns), matrix.shape[0]))
    for rows in row_blocks(matrix.shape[0], len(columns)):
        by_column[:, rows] = plain_rows(matrix, rows, columns).T
    return by_column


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
    missing, *powers, sizes = _powers(matrix, columns, weights, origins, units, False, n_jobs)
    with np.errstate(all="ignore"):
        means, squares = powers / (weights.sum() - missing)
        variances = np.maximum(squares - means**2, _ROUNDING * squares)
        least = np.maximum(1e-3 * squares, 1e-200 + (4 * _ROUNDING * origins) ** 2)
        deviations = np.where(variances > 0, units * np.sqrt(variances), 0)
        moments = Moments(origins + units * means, deviations, missing > 0)
    is_constant = (missing == 0) & (sizes == 0)
    return moments, is_constant | ((least < variances) & (variances < np.inf))


def kurtoses_of(
    matrix: Any,
    columns: Array,
    weights: Array,
    means: Array,
    deviations: Array,
    n_jobs: int | None = 1,
) -> Array:
    """The mean fourth power of each column, once standardised. An infinite deviation gives 0."""
    weights = np.asarray(weights, float)
    missing, _, fourths, _ = _powers(matrix, columns, weights, means, deviations, True, n_jobs)
    return fourths / np.maximum(weights.sum() - missing, np.finfo(float).tiny)


def _powers(
    matrix: Any,
    columns: Array,
    weights: Array,
    origins: Array,
    units: Array,
    of_squares: bool,
    n_jobs: int | None,
) -> Array:
    def sum_block(rows: slice) -> Array:
        block = plain_rows(matrix, rows, columns)
        if len(columns) > 1:
            return sums_of(block, weights[rows, None], origins, units)
        # One column would fill one lane, so it is folded into as many columns as there are lanes.
        folded = sums_of(
            _folded(block), _folded(weights[rows]), origins.repeat(LANES), units.repeat(LANES)
        )
        return folded.sum(axis=1, keepdims=True)

    def sums_of(block: Array, weights: Array, origins: Array, units: Array) -> Array:
        sums = np.zeros((4, len(origins) + LANES))
        weights = plain_rows(weights, slice(None), np.arange(weights.shape[1]))
        _add_powers(block, weights, origins, 1 / units, of_squares, sums)
        return sums[:, :-LANES].copy()

    blocks = row_blocks(len(weights), len(columns))
    work = len(weights) * len(columns) / 8
    sums, *others = run_tasks(sum_block, blocks, n_jobs=n_jobs, work=work, label="Encoding")
    return sum(others, sums)


def _folded(values: Array) -> Array:
    """In rows of `LANES`, with zeros after the last."""
    flat, n_short = values.ravel(), -len(values) % LANES
    folded = (np.append(flat, np.zeros(n_short)) if n_short else flat).reshape(-1, LANES)
    folded.flags.writeable = False
    return folded


def moments_of_sparse(matrix: Any, weights: Array) -> Moments:
    """Right for columns that are complete, and have no offset or extreme unit to lose digits to."""
    shares = weights / weights.sum()
    with np.errstate(all="ignore"):
        means, squares = shares @ matrix, shares @ matrix.power(2)
        return Moments(means, np.sqrt(np.maximum(squares - means**2, 0)), np.isnan(means))


@kernel
def _add_powers(
    block: Array, weights: Array, origins: Array, scalings: Array, of_squares: bool, sums: Array
) -> None:
    """There is a weight for each row or each cell. `sums` is padded, with `_with_values`'s rows."""
    width, is_by_cell = block.shape[1], weights.shape[1] > 1
    for start in range(0, len(block), _ROWS_AT_ONCE):
        for j in range(0, width, LANES):
            origin = load_first(origins, j, width - j)
            scaling = load_first(scalings, j, width - j)
            by_lane = load(sums[0], j), load(sums[1], j), load(sums[2], j), load(sums[3], j)
            for i in range(start, min(start + _ROWS_AT_ONCE, len(block))):
                prefetch(block[unsigned(i)], j + 2 * _ROWS_AT_ONCE * width)
                values = (load_first(block[unsigned(i)], j, width - j) - origin) * scaling
                values = values * values if of_squares else values
                of_row = weights[unsigned(i)]
                each_weight = load(of_row, j) if is_by_cell else simd.filled(of_row[0])
                by_lane = _with_values(by_lane, values, each_weight)
            for power, each in enumerate(by_lane):
                simd.store(sums[power], j, each)


@inlined
def _with_values(sums: _Sums, given: Vector, weights: Vector) -> _Sums:
    """The weight that is missing, the weighted values and squares, and the plain sizes."""
    missing, firsts, seconds, sizes = sums
    values = simd.where((given == given) & (weights > 0), given, 0.0)
    return (
        missing + simd.where(given == given, 0.0, weights),
        firsts + weights * values,
        simd.multiply_add(weights * values, values, seconds),
        sizes + simd.absolute(values),
    )
