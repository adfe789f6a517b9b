"""Reads a node's ranks in one column, and maps them to bins, with bin 0 for missing values."""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import bit_length, count_ones, read_four_bytes, trailing_zeros
from minrisk.core.compiled.jit import inlined, signed, subroutine, unsigned
from minrisk.core.compiled.simd import LANES, Vector
from minrisk.core.typing import Array
from minrisk.trees.growing.record_types import RankBuffers, Ranks

#: A node whose rows span fewer of a column's coarse bins reads its fine ranks instead.
ENOUGH_COARSE_BINS = 8


@inlined
def is_inside(start: int, n_rows: int) -> Vector:
    """Which of the eight positions from `start` hold a row of the node."""
    return simd.lane_numbers() < n_rows - start


@inlined
def gather_eight(buffer: Array, rank_bytes: int, rows: Array, start: int) -> Vector:
    ranks = simd.filled(np.uint32(0))
    for lane in range(LANES):
        row = simd.lane_of(simd.load(rows, start), lane)
        ranks = simd.with_lane(ranks, read_four_bytes(buffer, row * rank_bytes), lane)
    return ranks & (1 << 8 * rank_bytes) - 1


@inlined
def gather_ranks(table: Ranks, j: int, rows: Array, out: Array) -> tuple[int, int]:
    """Copy out the rows' ranks. Return the lowest and highest, missing values aside."""
    buffer = table.fine[unsigned(j)]
    rank_bytes = table.columns[unsigned(j)].rank_bytes
    below_lowest, highest = simd.filled(np.uint32(2**31)), simd.filled(np.uint32(1))
    for start in range(0, len(rows), LANES):
        ranks = simd.where(
            is_inside(start, len(rows)), gather_eight(buffer, rank_bytes, rows, start), 0
        )
        simd.store(out, start, ranks)
        below_lowest = simd.minimum(below_lowest, ranks - 1)  # missing wraps round to the top
        highest = simd.maximum(highest, ranks)
    top = signed(simd.greatest(highest))
    return min(signed(simd.least(below_lowest)) + 1, top), top


@inlined
def coarsening(span: int, bin_bits: int) -> int:
    """How many low bits to drop so that a span of ranks, and missing, fit in 2^bin_bits bins."""
    shift = max(0, bit_length(span) - bin_bits)
    return shift + ((span - 1) >> shift == (1 << bin_bits) - 1)


@subroutine
def close_gaps(bins: RankBuffers, n_rows: int, lowest: int, highest: int) -> int:
    """Renumber the distinct ranks that are present 1, 2, 3, …, and return how many there are.

    This is a sort in linear time: mark each rank in a bit set, then count the marks below it. A
    second bit set, of the first one's nonzero words, skips the long gaps of a small node.
    """
    ranks, rank_of_bin, present, present_words, ranks_before, words_used = bins
    for i in range(n_rows):
        rank = signed(ranks[i])
        present[rank >> 6] |= 1 << (rank & 63)
        present_words[rank >> 12] |= 1 << ((rank >> 6) & 63)
    present[0] &= ~1
    ranks_before[0], n_distinct, n_used = 0, 0, 0
    for block in range(lowest >> 12, (highest >> 12) + 1):
        words = present_words[unsigned(block)]
        present_words[unsigned(block)] = 0
        while words:
            word = unsigned(block * 64 + trailing_zeros(words))
            words &= words - 1
            ranks_before[word] = n_distinct
            n_distinct += count_ones(present[word])
            words_used[unsigned(n_used)], n_used = word, n_used + 1
    present_words[0] = rank_of_bin[0] = 0
    for i in range(n_rows):
        rank = signed(ranks[i])
        bin_index = ranks_before[rank >> 6] + count_ones(present[rank >> 6] << (63 - (rank & 63)))
        ranks[i], rank_of_bin[unsigned(bin_index)] = bin_index, rank
    for i in range(n_used):
        present[words_used[i]] = 0
    return n_distinct
