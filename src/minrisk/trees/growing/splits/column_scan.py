"""Takes one column of a node from its histogram to the list of cuts.

A column is first summed into its 63 coarse bins. Where those are too few for the node, its
fine ranks are read instead. An exact search then gives each distinct value a bin. Otherwise the
bins are equal steps in rank over the node's own range, and so grow finer with depth.
"""

from typing import NamedTuple

from minrisk.core.compiled.bits import bit_length, count_ones, trailing_zeros
from minrisk.core.compiled.jit import inlined, signed, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.node_sums import range_of
from minrisk.trees.growing.record_types import (
    BLOCK,
    COARSE_WORD_STRIDE,
    CUTS_AT_ONCE,
    GrowthSettings,
    RankBuffers,
    Ranks,
    SearchBuffers,
)
from minrisk.trees.growing.splits import category_order, cut_scoring
from minrisk.trees.growing.splits.binning import (
    ENOUGH_COARSE_BINS,
    close_gaps,
    coarsening,
    gather_ranks,
)
from minrisk.trees.growing.splits.category_penalty import weigh_against_chance
from minrisk.trees.growing.splits.histogram import clear_bins, fill_fine_histogram, occupied_bins

_GAPS_PER_ROW = 6  # with more empty bins than this, closing them is cheaper than passing them
_LARGE_NODE = 2048  # rows; from here on, 256 fine bins cost little beside them


class _Binning(NamedTuple):
    """Bin 1 starts at `lowest`, and each takes 2^shift ranks. No bins means a constant column."""

    n_bins: int
    lowest: int
    shift: int
    has_closed_gaps: bool  # the ranks were renumbered, and `rank_of_bin` leads back


@inlined
def list_column(
    table: Ranks,
    settings: GrowthSettings,
    search: SearchBuffers,
    state: Record,
    node: Record,
    rows: Array,
    row_stats: Array,
    j: int,
    coarse_block: int,
) -> bool:
    """List a column's cuts, scoring the list whenever it fills. Return False if it is constant.

    `coarse_block` is where its coarse bins were summed, or -1.
    """
    column, sums, candidates = table.columns[j], search.sums, search.cuts
    histogram = sums.coarse_histogram[unsigned(max(0, coarse_block)) :]
    stride = COARSE_WORD_STRIDE
    binning = _Binning(BLOCK, 1, 0, False)
    occupied = 0
    is_coarse = False
    if coarse_block >= 0:
        occupied = occupied_bins(histogram, stride, state)
        is_coarse = _is_fine_enough(occupied, table.last_ranks[j])
        if not is_coarse or count_ones(occupied) == 1:
            clear_bins(histogram, stride, occupied, state)
            if is_coarse:
                return False
            search.draws.fine_over[j] = range_of(node)
    if not is_coarse:
        binning = _bin_finely(table, settings, search.bins, state.n_words, rows, j)
        if binning.n_bins == 0:
            return False
        histogram, stride = sums.histogram, (binning.n_bins + BLOCK) & -BLOCK
        if stride * state.n_words > len(histogram) - LANES:  # so take a window of bins at a time
            stride = (len(histogram) - LANES) // state.n_words & -BLOCK

    n_bins, lowest, shift, has_closed_gaps = binning
    first_bin, has_missing = 0, False
    while first_bin < n_bins:
        if not is_coarse:
            ranks = search.bins.ranks[: len(rows)]
            amounts = sums.amounts if state.has_amounts else row_stats
            fill_fine_histogram(ranks, amounts, lowest, shift, first_bin, stride, sums, state)
        if column.is_category:
            _score_levels(settings, search, state, row_stats, column, j, histogram, stride, binning)
            break
        if first_bin == 0:
            has_missing = cut_scoring.start_column(histogram, stride, candidates, state)
        for block in range(0, min(stride, n_bins - first_bin), BLOCK):
            if not is_coarse:
                occupied = occupied_bins(histogram[block:], stride, state)
            n_before = state.n_cuts
            code = cut_scoring.pack_cut(j, is_coarse, lowest - 1 + ((first_bin + block) << shift))
            cut_scoring.list_block(
                histogram[block:], stride, occupied, code, shift, candidates, state
            )
            if has_closed_gaps:
                for cut in range(n_before, state.n_cuts):
                    bin_index = cut_scoring.last_left_of(candidates.codes[unsigned(cut)])
                    candidates.codes[unsigned(cut)] += (
                        search.bins.rank_of_bin[bin_index] - bin_index
                    )
            if has_missing:
                cut_scoring.list_again_with_missing_right(n_before, candidates, state)
            if state.n_cuts > CUTS_AT_ONCE:
                cut_scoring.score_cuts(settings.criterion, 1.0, sums.fields, candidates, state)
        first_bin += stride
    return True


@inlined
def _is_fine_enough(occupied: int, last_ranks: Array) -> bool:
    """Whether the node spans several coarse bins, or only bins that hold one value each."""
    if occupied == 1:
        return True
    before = trailing_zeros(occupied >> 1)
    last = bit_length(occupied) - 1
    n_ranks = signed(last_ranks[unsigned(last)]) - signed(last_ranks[unsigned(before)])
    return (last - before >= ENOUGH_COARSE_BINS) | (last - before == n_ranks)


@inlined
def _bin_finely(
    table: Ranks, settings: GrowthSettings, bins: RankBuffers, n_words: int, rows: Array, j: int
) -> _Binning:
    column, ranks = table.columns[j], bins.ranks[: len(rows)]
    lowest, highest = gather_ranks(table, j, rows, ranks)
    span, shift, has_closed_gaps = highest - lowest + 1, 0, False
    if not (settings.is_exact or column.is_category):
        shift = coarsening(span, 8 if len(rows) >= _LARGE_NODE else 6)
    elif span * n_words > _GAPS_PER_ROW * len(rows) + 4 * BLOCK:
        lowest, span, has_closed_gaps = 1, close_gaps(bins, len(rows), lowest, highest), True
    varies = span > 1 or (column.has_missing and _varies(ranks))
    return _Binning((((span - 1) >> shift) + 2) * varies, lowest, shift, has_closed_gaps)


@inlined
def _varies(ranks: Array) -> bool:
    differences = 0
    for rank in ranks:
        differences |= signed(rank ^ ranks[0])
    return differences != 0


@inlined
def _score_levels(
    settings: GrowthSettings,
    search: SearchBuffers,
    state: Record,
    row_stats: Array,
    column: Record,
    j: int,
    histogram: Array,
    stride: int,
    binning: _Binning,
) -> None:
    """Score a category's cuts at once, while its order is known, and keep the best one's levels."""
    fields, candidates, levels = search.sums.fields, search.cuts, search.levels
    n_levels = category_order.take_levels(histogram, stride, binning.n_bins, levels, state)
    between = category_order.find_deviations(settings.n_classes == 0, fields, levels, state)
    credit = 1.0
    if column.n_values > settings.trusted_levels:
        credit = weigh_against_chance(settings, between, row_stats, fields, levels, state)
        if credit == 0:
            return
    category_order.put_in_order(histogram, stride, levels, state)

    if state.n_cuts:
        cut_scoring.score_cuts(settings.criterion, 1.0, fields, candidates, state)
    cut_scoring.start_column(histogram, stride, candidates, state)
    is_best = False
    for block in range(0, state.n_entries, BLOCK):
        filled = signed(unsigned(-1) >> unsigned(max(0, block + BLOCK - state.n_entries)))
        code = cut_scoring.pack_cut(j, column.n_values < BLOCK, block)
        cut_scoring.list_block(histogram[block:], stride, filled, code, 0, candidates, state)
        is_best |= cut_scoring.score_cuts(settings.criterion, credit, fields, candidates, state)
    if is_best:
        category_order.list_smaller_side(
            n_levels, cut_scoring.last_left_of(state.cut), levels, state
        )
        for i in range(state.n_right_levels):  # from bins back to levels
            bin_index = signed(levels.going_right[i])
            rank = (
                search.bins.rank_of_bin[bin_index]
                if binning.has_closed_gaps
                else binning.lowest - 1 + bin_index
            )
            levels.going_right[i] = rank if bin_index else 0
