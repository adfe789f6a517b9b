"""Series of 1, √2·cos(πx), √2·cos(2πx), … on the unit cube, with a term for each product."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from minrisk.core.compiled.jit import vector_kernel
from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.tables.moments import row_blocks

#: By number of columns: the most terms tried in each, and the points in each to integrate on.
_MOST_TRIED = {1: 100, 2: 32, 3: 12, 4: 7, 5: 5, 6: 4}
_POINTS = {1: 2048, 2: 256, 3: 64, 4: 24, 5: 14, 6: 9}
MOST_JOINT_COLUMNS = max(_MOST_TRIED)
_SMALLER_BLOCKS = 4  # so that a block's terms stay in the cache between passes


@dataclasses.dataclass(frozen=True)
class CosineEstimate:
    """A fitted density: one series in all the columns, or a product of one series for each."""

    ranges: Array  # columns × 2
    coefficients: Array  # by series, and then an axis for each of its columns
    areas: Array  # by series: its integral, once clipped at 0
    n_rows: Array | float  # for each series, or for all

    def log_factors(self, rows: Array) -> Array:
        """Series × rows of log densities. One row's worth of the uniform keeps them finite."""
        uniform, n_series = 1 / (np.reshape(self.n_rows, (-1, 1)) + 1), len(self.areas)
        series = np.maximum(
            _evaluate(self.coefficients, on_unit_cube(rows, self.ranges, n_series)), 0
        )
        log_volumes = np.log(np.diff(self.ranges)).reshape(n_series, -1).sum(axis=1, keepdims=True)
        return np.log((1 - uniform) / self.areas[:, None] * series + uniform) - log_volumes

    def check(self, n_columns: int) -> None:
        """For a model that is being loaded."""
        n_series, *shape = self.coefficients.shape
        require(
            self.ranges.shape == (n_columns, 2)
            and n_series * len(shape) == n_columns
            and min(shape) == max(shape) > 0
            and self.areas.shape == (n_series,)
            and np.size(self.n_rows) in (1, n_series),
            "its coefficients do not match its columns",
        )


def on_unit_cube(rows: Array, ranges: Array, n_series: int) -> Array:
    """Series × rows × the columns of each."""
    lows, highs = ranges.T
    shares = ((rows - lows) / (highs - lows)).clip(0, 1)
    return shares.reshape(len(rows), n_series, len(ranges) // n_series).swapaxes(0, 1)


def most_terms_tried(n_rows: float, n_columns: int) -> int:
    return int(min(_MOST_TRIED[n_columns], 2 + 2 * n_rows ** (1 / (n_columns + 1))))


@vector_kernel
def _write_terms(cosines: Array, terms: Array) -> None:
    """By Chebyshev's recurrence, cos kθ = 2 cos θ cos (k − 1)θ − cos (k − 2)θ."""
    for k in range(len(terms)):
        if k < 2:
            for i in range(len(cosines)):
                terms[k, i] = math.sqrt(2) * cosines[i] if k else 1.0
            continue
        term, last, before = terms[k], terms[k - 1], terms[k - 2]
        factor = math.sqrt(2) if k == 2 else 1.0  # the constant term lacks the others' √2
        for i in range(len(cosines)):
            term[i] = 2 * cosines[i] * last[i] - factor * before[i]


def products(parts: Array, n_terms: int) -> Array:
    """Series × every product of one term from each of its columns × rows."""
    n_series, n_rows, n_columns = parts.shape
    by_column = np.empty((n_columns, n_terms, n_series * n_rows))
    for j, terms in enumerate(by_column):
        _write_terms(np.cos(np.pi * parts[:, :, j]).ravel(), terms)
    first, *others = by_column if n_columns else [np.ones((1, n_series * n_rows))]
    for terms in others:
        first = (first[:, None] * terms).reshape(-1, n_series * n_rows)
    return first.reshape(-1, n_series, n_rows).swapaxes(0, 1)


def weighted_sums(
    parts: Array, n_terms: int, weights: Sequence[Array], square_weights: Sequence[Array] = ()
) -> Array:
    """The sum of each product under each of `weights`, and then of its square under the others.

    Each has the shape of coefficients. Splitting the columns in two makes it one matrix product.
    """
    n_series, n_rows, n_columns = parts.shape
    half, n_sums = n_columns // 2, len(weights) + len(square_weights)
    sums = np.zeros((n_sums, n_series, n_terms**half, n_terms ** (n_columns - half)))
    for block in row_blocks(n_rows, _SMALLER_BLOCKS * n_series * sums.shape[3]):
        first = products(parts[:, block, :half], n_terms)
        rest = products(parts[:, block, half:], n_terms).mT
        for total, each in zip(sums, weights, strict=False):
            total += (first * each[block]) @ rest
        for total, each in zip(sums[len(weights) :], square_weights, strict=True):
            total += (first**2 * each[block]) @ np.square(rest)
    return sums.reshape(n_sums, n_series, *(n_terms,) * n_columns)


def _evaluate(coefficients: Array, parts: Array) -> Array:
    """Series × rows."""
    out, by_term = np.empty(parts.shape[:2]), coefficients.reshape(len(parts), -1).T.copy()
    for block in row_blocks(parts.shape[1], _SMALLER_BLOCKS * coefficients.size):
        terms = products(parts[:, block], coefficients.shape[1]).swapaxes(0, 1)
        sums = np.zeros(terms.shape[1:])
        _add_terms(by_term, terms, sums)
        out[:, block] = sums
    return out


@vector_kernel
def _add_terms(coefficients: Array, terms: Array, sums: Array) -> None:
    """Not by BLAS, whose rounding of one row depends on the others."""
    for k in range(len(terms)):
        for series, own in enumerate(sums):
            coefficient, term = coefficients[k, series], terms[k, series]
            for i in range(len(own)):
                own[i] += coefficient * term[i]


def positive_areas(coefficients: Array) -> Array:
    """Each series' integral once it is clipped at 0, by the midpoint rule."""
    axes, areas = tuple(range(1, coefficients.ndim)), np.ones(len(coefficients))
    shape = (max(_POINTS[len(axes)], 2 * coefficients.shape[1]),) * len(axes)
    reaches = (np.abs(coefficients).sum(axis=axes) - 1) * math.sqrt(2 ** len(axes))
    may_dip = np.flatnonzero(reaches > 1)  # the constant term is 1
    for block in row_blocks(len(may_dip), math.prod(shape)):
        on_grid = scipy.fft.idctn(coefficients[may_dip[block]], s=shape, axes=axes, norm="ortho")
        areas[may_dip[block]] = np.maximum(on_grid, 0).sum(axis=axes) / math.sqrt(math.prod(shape))
    return areas
