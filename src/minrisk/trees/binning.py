"""Maps a node's ranks in one column to consecutive bins, with bin 0 for missing values."""

from typing import TypeAlias

from minrisk.core.bits import count_ones, read_four_bytes, trailing_zeros
from minrisk.core.jit import inlined, signed, unsigned
from minrisk.core.typing import Array
from minrisk.trees.records import Bins, Ranks

#: The (slope, intercept) of bin = slope · rank + intercept, with 32 binary places.
Grid: TypeAlias = tuple[int, int]

ONE = 1 << 32


@inlined
def grid_over(lowest: int, highest: int, most_bins: int) -> Grid:
    """Equal steps from bin 1 at the lowest rank: a bin for each rank, if there are enough."""
    slope = signed(unsigned(most_bins * ONE) // unsigned(max(most_bins, highest - lowest + 1)))
    return slope, ONE - slope * lowest


@inlined
def bin_of(rank: int, grid: Grid) -> int:
    return max(0, (grid[0] * rank + grid[1]) >> 32)


@inlined
def last_rank_in(last_bin: int, grid: Grid) -> int:
    return signed(unsigned((last_bin + 1) * ONE - 1 - grid[1]) // unsigned(grid[0]))


@inlined
def rank_reader(ranks: Ranks, j: int) -> tuple[Array, int, int]:
    rank_bytes = ranks.columns[j].rank_bytes
    buffer = ranks.coarse[j] if rank_bytes == 1 else ranks.fine[j]
    return buffer, rank_bytes, (1 << (8 * rank_bytes)) - 1


@inlined
def read_rank(reader: tuple[Array, int, int], row: int) -> int:
    buffer, rank_bytes, mask = reader
    return read_four_bytes(buffer, row * rank_bytes) & mask


@inlined
def gather_ranks(ranks: Ranks, j: int, rows: Array, out: Array) -> tuple[int, int]:
    """Copy out the rows' ranks. Return the lowest and highest, missing values aside."""
    reader = rank_reader(ranks, j)
    below_lowest, highest = unsigned(ONE), 0
    for i in range(len(rows)):
        rank = read_rank(reader, rows[i])
        out[i] = rank
        below_lowest = min(below_lowest, unsigned(rank - 1))  # missing wraps round to the top
        highest = max(highest, rank)
    return min(signed(below_lowest) + 1, max(highest, 1)), highest


@inlined
def close_gaps(bins: Bins, n_rows: int, lowest: int, highest: int) -> int:
    """Number the distinct ranks that are present 1, 2, 3, …, and return how many there are.

    This is a sort in linear time: mark each rank in a bit set, then count the marks below it. A
    second bit set, of the first one's nonzero words, skips the long gaps of a small node.
    """
    ranks, present, present_words = bins.ranks, bins.present, bins.present_words
    for i in range(n_rows):
        rank = signed(ranks[i])
        present[rank >> 6] |= 1 << (rank & 63)
        present_words[rank >> 12] |= 1 << ((rank >> 6) & 63)
    present[0] &= ~1
    bins.ranks_before[0] = 0
    n_distinct = 0
    for block in range(lowest >> 12, (highest >> 12) + 1):
        words = present_words[unsigned(block)]
        present_words[unsigned(block)] = 0
        while words:
            word = unsigned(block * 64 + trailing_zeros(words))
            words &= words - 1
            bins.ranks_before[word] = n_distinct
            n_distinct += count_ones(present[word])
    present_words[0] = 0
    for i in range(n_rows):
        rank = signed(ranks[i])
        up_to_rank = present[rank >> 6] << (63 - (rank & 63))
        bins.bins[i] = bins.ranks_before[rank >> 6] + count_ones(up_to_rank)
    for i in range(n_rows):
        present[signed(ranks[i]) >> 6] = 0
    return n_distinct


@inlined
def last_rank_present(last_bin: int, bins: Bins, n_rows: int) -> int:
    """The rank that `close_gaps` gave this bin."""
    for i in range(n_rows):
        if bins.bins[i] == last_bin:
            return signed(bins.ranks[i])
    return 0
