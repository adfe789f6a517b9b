"""Computes a tile of distances, from a batch of queries to some points, in vector registers.

A *point* is a row followed by its squared length. A *batch* holds as many points as a vector has
lanes, column by column: sixteen in single precision, or eight in double.

A distance has one of three *formulas*. Sums of `SQUARES` or of `ABSOLUTES` take differences first,
and so lose no digits to an offset. `PRODUCTS` is the first again, as ‖x‖² + ‖z‖² − 2xᵀz. It takes
fewer instructions, but its rounding error grows with the lengths.
"""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import prefetch
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import LANES, Vector, lanes_of, load_line
from minrisk.core.typing import Array

SQUARES, ABSOLUTES, PRODUCTS = range(3)
#: With fewer columns, `PRODUCTS` gains too little.
LEAST_COLUMNS_FOR_PRODUCTS = 16
#: Points are taken this many at a time, so arrays of them, and tiles, are padded by so many.
POINTS_AT_ONCE = 6


@inlined
def fill_point(row: Array, origin: Array, scale: float, point: Array) -> None:
    bound = np.finfo(point.dtype).max / 32  # keeps differences finite
    if len(row) < LANES:
        for j in range(len(row)):
            point[j] = min(max((row[j] - origin[j]) * scale, -bound), bound)
    else:
        for start in range(0, len(row), LANES):
            j = min(start, len(row) - LANES)  # the last vector overlaps the one before
            values = (simd.load(row, j) - simd.load(origin, j)) * scale
            simd.store_rounded(point, j, simd.minimum(simd.maximum(values, -bound), bound))
    point[len(row)] = exact_distance(row, origin, False) * scale * scale


@kernel
def fill_points(rows: Array, chosen: Array, origin: Array, scale: float, out: Array) -> None:
    for i in range(len(chosen)):
        fill_point(rows[chosen[i]], origin, scale, out[i])


@inlined
def fill_batch(points: Array, batch: Array) -> None:
    """From the first of these points. Spare lanes repeat the last."""
    lanes = lanes_of(batch)
    for lane in range(lanes):
        point = points[min(lane, len(points) - 1)]
        for j in range(len(point)):
            batch[unsigned(j * lanes + lane)] = point[j]


@inlined
def lengths_in(batch: Array) -> Vector:
    return load_line(batch, len(batch) - lanes_of(batch))


@inlined
def fill_tile(batch: Array, points: Array, n_points: int, formula: int, tile: Array) -> None:
    """The distances from the first points to the batch's, a vector for each."""
    if formula == PRODUCTS:  # each call is compiled to a loop of its own
        _fill_tile(batch, points, n_points, PRODUCTS, tile)
    elif formula == ABSOLUTES:
        _fill_tile(batch, points, n_points, ABSOLUTES, tile)
    else:
        _fill_tile(batch, points, n_points, SQUARES, tile)


@inlined
def _fill_tile(batch: Array, points: Array, n_points: int, formula: int, tile: Array) -> None:
    lanes, n_columns = lanes_of(batch), unsigned(points.shape[1] - 1)
    for first in range(0, n_points, POINTS_AT_ONCE):
        six = points[unsigned(first) :]
        a = b = c = d = e = f = simd.zeros_like(load_line(batch, 0))
        for j in range(n_columns):
            column = load_line(batch, j * unsigned(lanes))
            prefetch(six, unsigned(POINTS_AT_ONCE) * (n_columns + j))  # the next six
            a = _add(a, column, six[0, j], formula)
            b = _add(b, column, six[1, j], formula)
            c = _add(c, column, six[2, j], formula)
            d = _add(d, column, six[3, j], formula)
            e = _add(e, column, six[4, j], formula)
            f = _add(f, column, six[5, j], formula)
        for i, sums in enumerate((a, b, c, d, e, f)):
            if formula == PRODUCTS:
                sums = simd.multiply_add(sums, -2, lengths_in(batch) + six[i, n_columns])
            simd.store(tile, (first + i) * lanes, sums)


@inlined
def box_distances(batch: Array, lows: Array, highs: Array, is_manhattan: bool) -> Vector:
    """No point in the box is nearer than this, even as its differences are rounded."""
    distances = simd.zeros_like(load_line(batch, 0))
    for j in range(len(lows)):
        column = load_line(batch, j * lanes_of(batch))
        nearest = simd.minimum(simd.maximum(column, lows[j]), highs[j])
        distances = _add(distances, column, nearest, ABSOLUTES if is_manhattan else SQUARES)
    return distances


@inlined
def _add(sums: Vector, left: Vector, right: Vector, formula: int) -> Vector:
    if formula == PRODUCTS:
        return simd.multiply_add(left, right, sums)
    if formula == ABSOLUTES:
        return sums + simd.absolute(left - right)
    return simd.multiply_add(left - right, left - right, sums)


@inlined
def exact_distance(row: Array, other: Array, is_manhattan: bool) -> float:
    """Between two rows of doubles."""
    if len(row) <= LANES // 2:
        total = 0.0
        for j in range(len(row)):
            total += abs(row[j] - other[j]) if is_manhattan else (row[j] - other[j]) ** 2
        return total
    formula = ABSOLUTES if is_manhattan else SQUARES
    sums = simd.filled(0.0)
    last = (len(row) - 1) & -LANES
    for j in range(0, last, LANES):
        sums = _add(sums, simd.load(row, j), simd.load(other, j), formula)
    n_left = len(row) - last
    ends = simd.load_first(row, last, n_left), simd.load_first(other, last, n_left)
    return simd.total(_add(sums, ends[0], ends[1], formula))
