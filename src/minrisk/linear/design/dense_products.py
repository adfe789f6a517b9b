"""A design's dense products for one output, which BLAS is slow at, since rows are short.

They work a *tile* of rows at a time, which stays in the nearest cache from one step to the next.
"""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import prefetch
from minrisk.core.compiled.jit import inlined, kernel, unsigned, vector_kernel
from minrisk.core.compiled.simd import LANES, Vector, load, load_first, multiply_add
from minrisk.core.typing import Array

TILE = 64
#: Without AVX-512, the sums of an 8 × 8 product do not fit in registers. Both ways round alike.
_HAS_WIDE_REGISTERS = "X86_V4" in np.show_config("dicts")["SIMD Extensions"].get("found", ())
_Four = tuple[Vector, Vector, Vector, Vector]


def whole_vectors(length: int) -> int:
    return -(-length // LANES) * LANES


@inlined
def fetch_ahead(row: Array, j: int) -> None:
    """Ask for the same place in the next tile, so that memory works while the processor does."""
    prefetch(row, j + TILE * len(row))


@inlined
def add_scores(tile: Array, coefficients: Array, scores: Array) -> None:
    width = tile.shape[1]
    last = (width - 1) & -LANES
    last_coefficients = load_first(coefficients, last, width - last)
    for i in range(len(tile)):
        row = tile[unsigned(i)]
        fetch_ahead(row, last)
        score = load_first(row, last, width - last) * last_coefficients
        for j in range(0, last, LANES):
            fetch_ahead(row, j)
            score = multiply_add(load(row, j), load(coefficients, j), score)
        scores[unsigned(i)] += simd.total(score)


@inlined
def add_sums(tile: Array, amounts: Array, sums: Array) -> None:
    """`sums` is padded, and `amounts` has a 0 after an odd number of rows."""
    width, last = tile.shape[1], len(tile) - 1
    for j in range(0, width, LANES):
        even = load(sums, j)
        odd = simd.filled(0.0)
        for i in range(0, len(tile), 2):
            first, second = tile[unsigned(i)], tile[unsigned(min(i + 1, last))]
            even = multiply_add(load_first(first, j, width - j), amounts[unsigned(i)], even)
            odd = multiply_add(load_first(second, j, width - j), amounts[unsigned(i + 1)], odd)
        simd.store(sums, j, even + odd)


def room_for_strips(width: int) -> Array:
    """For a tile as strips of eight columns, and last for the roots of its weights."""
    return np.empty((whole_vectors(width) // LANES + 1, TILE * LANES))


@inlined
def write_roots(weights: Array, roots: Array) -> None:
    for i in range(0, TILE, LANES):
        simd.store(roots, i, simd.root(load_first(weights, i, len(weights) - i)))


@kernel
def add_lower_grams(dense: Array, weights: Array, strips: Array, grams: Array) -> None:
    """`grams` is padded both ways."""
    width, roots = dense.shape[1], strips[-1]
    for start in range(0, len(dense), TILE):
        tile = dense[start : start + TILE]
        for which in range(len(grams)):
            write_roots(weights[which, start:], roots)
            n_rows = 0
            for j in range(0, width, LANES):
                strip, n_rows = strips[j // LANES], 0
                for i in range(len(tile)):
                    row, root = tile[unsigned(i)], roots[unsigned(i)]
                    fetch_ahead(row, j)
                    simd.store(strip, n_rows * LANES, load_first(row, j, width - j) * root)
                    n_rows += root != 0  # a row that a fold holds out is written over
            add_tile_products(strips, n_rows, width, grams[which])


@inlined
def add_tile_products(strips: Array, n_rows: int, width: int, gram: Array) -> None:
    """Add at least the lower triangle of a tile's Gram matrix."""
    for later in range(len(strips) - 1):
        j = later * LANES
        for earlier in range(later + 1):
            left, right = strips[later], strips[earlier]
            if _HAS_WIDE_REGISTERS and width - j > 4:
                _add_eight_by_eight(left, right, n_rows, gram[j:], earlier)
                continue
            for half in range(0, min(LANES, width - j), 4):
                _add_four_by_eight(left[half:], right, n_rows, gram[j + half :], earlier)


@vector_kernel
def multiply_pairs(factors: Array, weights: Array, out: Array) -> None:
    """Each row of `factors` times each one up to itself, and times the weights."""
    pair = 0
    for later in range(len(factors)):
        for earlier in range(later + 1):
            for i in range(len(weights)):
                out[pair, i] = factors[later, i] * factors[earlier, i] * weights[i]
            pair += 1


@kernel
def mirror_lower(squares: Array) -> None:
    for square in squares:
        for row in range(len(square)):
            for column in range(row):
                square[column, row] = square[row, column]


@inlined
def _add_eight_by_eight(left: Array, right: Array, n_rows: int, out: Array, strip: int) -> None:
    """Eight independent sums hide the latency of a multiply-add."""
    upper, lower = _load_four(out, strip), _load_four(out[4:], strip)
    for i in range(0, n_rows * LANES, LANES):
        upper = _multiply_add_four(upper, load(right, i), left, i)
        lower = _multiply_add_four(lower, load(right, i), left, i + 4)
    _store_four(upper, out, strip)
    _store_four(lower, out[4:], strip)


@inlined
def _add_four_by_eight(left: Array, right: Array, n_rows: int, out: Array, strip: int) -> None:
    sums = _load_four(out, strip)
    for i in range(n_rows):
        sums = _multiply_add_four(sums, load(right, i * LANES), left, i * LANES)
    _store_four(sums, out, strip)


@inlined
def _load_four(rows: Array, strip: int) -> _Four:
    j = strip * LANES
    return load(rows[0], j), load(rows[1], j), load(rows[2], j), load(rows[3], j)


@inlined
def _store_four(sums: _Four, rows: Array, strip: int) -> None:
    for row, each in enumerate(sums):
        simd.store(rows[row], strip * LANES, each)


@inlined
def _multiply_add_four(sums: _Four, vector: Vector, scalars: Array, i: int) -> _Four:
    return (
        multiply_add(vector, scalars[unsigned(i)], sums[0]),
        multiply_add(vector, scalars[unsigned(i + 1)], sums[1]),
        multiply_add(vector, scalars[unsigned(i + 2)], sums[2]),
        multiply_add(vector, scalars[unsigned(i + 3)], sums[3]),
    )
