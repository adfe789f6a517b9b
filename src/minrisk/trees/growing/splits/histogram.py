"""Sums a node's rows into a histogram: a flat array of words × bins, with `stride` bins a word."""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import trailing_zeros
from minrisk.core.compiled.jit import inlined, signed, subroutine, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.record_types import (
    BLOCK,
    COARSE_COLUMN_STRIDE,
    COARSE_WORD_STRIDE,
    NodeSums,
)
from minrisk.trees.growing.splits.binning import is_inside

_FourColumns = tuple[Array, Array, Array, Array]


@inlined
def fill_coarse_histogram(
    coarse: Array, columns: Array, rows: Array, amounts: Array, sums: NodeSums, state: Record
) -> None:
    """Sum the rows into the coarse bins of up to four columns, side by side.

    One pass for four shares the reads of each row, and gives the processor four chains to overlap.
    """
    histogram = sums.coarse_histogram
    last = len(columns) - 1
    codes = (
        coarse[columns[0]],
        coarse[columns[unsigned(min(1, last))]],
        coarse[columns[unsigned(min(2, last))]],
        coarse[columns[unsigned(last)]],
    )
    words = sums.words[: len(rows) if state.n_words > 1 + state.has_sizes else 0]
    _add_side_by_side(len(columns), codes, rows, amounts, words, histogram)
    if state.has_sizes:
        size_bins = histogram[(state.n_words - 1) * COARSE_WORD_STRIDE :]
        _add_side_by_side(len(columns), codes, rows, sums.sizes, words[:0], size_bins)


@subroutine
def _add_side_by_side(
    n_columns: int, codes: _FourColumns, rows: Array, amounts: Array, words: Array, histogram: Array
) -> None:
    """Each branch is compiled to a loop of its own. `words` is empty if all rows use the first."""
    if len(words):
        if n_columns > 2:
            _add_rows(n_columns, codes, rows, amounts, words, histogram)
        else:
            _add_rows(min(2, n_columns), codes, rows, amounts, words, histogram)
    elif n_columns == 4:
        _add_rows(signed(4), codes, rows, amounts, words[:0], histogram)
    elif n_columns == 3:
        _add_rows(signed(3), codes, rows, amounts, words[:0], histogram)
    elif n_columns == 2:
        _add_rows(signed(2), codes, rows, amounts, words[:0], histogram)
    else:
        _add_rows(signed(1), codes, rows, amounts, words[:0], histogram)


@inlined
def _add_rows(
    n_columns: int, codes: _FourColumns, rows: Array, amounts: Array, words: Array, histogram: Array
) -> None:
    for i in range(len(rows)):
        row, amount = rows[i], amounts[i]
        first = codes[0][row]
        second = codes[1][row]
        third = codes[2][row]
        fourth = codes[3][row]
        start = signed(words[i]) * COARSE_WORD_STRIDE if len(words) else 0
        histogram[unsigned(start + first)] += amount
        if n_columns > 1:
            histogram[unsigned(start + COARSE_COLUMN_STRIDE + second)] += amount
        if n_columns > 2:
            histogram[unsigned(start + 2 * COARSE_COLUMN_STRIDE + third)] += amount
        if n_columns > 3:
            histogram[unsigned(start + 3 * COARSE_COLUMN_STRIDE + fourth)] += amount


@inlined
def fill_fine_histogram(
    ranks: Array,
    amounts: Array,
    lowest: int,
    shift: int,
    first_bin: int,
    stride: int,
    sums: NodeSums,
    state: Record,
) -> None:
    """Sum the rows in up to `stride` bins from `first_bin`. Bin 1 starts at `lowest`."""
    histogram, row_bins, n_words = sums.histogram, sums.row_bins, state.n_words
    overflow = simd.lane_numbers() + (len(histogram) - LANES)  # for rows that belong in no bin
    for start in range(0, len(ranks), LANES):
        above = simd.reinterpret(simd.load(ranks, start), np.int32) + ((1 << shift) - lowest)
        bins = (simd.where(above > 0, above, 0) >> shift) - first_bin
        is_counted = is_inside(start, len(ranks)) & (simd.reinterpret(bins, np.uint32) < stride)
        if n_words > 1:
            bins += simd.load(sums.words, start) * stride
        simd.store(row_bins, start, simd.where(is_counted, bins, overflow))
    # A loop of its own runs faster, because it knows its addresses early.
    for start in range(0, len(ranks), LANES):
        for lane in range(LANES):
            bin_index = np.uint32(row_bins[unsigned(start + lane)])
            histogram[bin_index] += simd.lane_of(simd.load(amounts, start), lane)
    if state.has_sizes:
        for i in range(len(ranks)):
            if row_bins[i] < len(histogram) - LANES:
                histogram[row_bins[i] + (n_words - 1 - sums.words[i]) * stride] += sums.sizes[i]


@inlined
def occupied_bins(histogram: Array, stride: int, state: Record) -> int:
    """A bit for each occupied bin of the first block, so that small nodes visit no empty bin."""
    empty = -1
    for word in range(state.n_words):
        empty_here = 0
        for start in range(0, BLOCK, LANES):
            is_empty = simd.load(histogram, word * stride + start) == 0
            empty_here |= simd.as_bits(is_empty) << start
        empty &= empty_here
    return ~empty


@inlined
def clear_bins(histogram: Array, stride: int, occupied: int, state: Record) -> None:
    """Empty the occupied bins of the first block."""
    while occupied:
        for word in range(state.n_words):
            histogram[unsigned(word * stride + trailing_zeros(occupied))] = 0
        occupied &= occupied - 1
