"""Lists a column's cuts in a node of a few rows, where summing over all pairs beats a histogram."""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import count_ones
from minrisk.core.compiled.jit import inlined, signed, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.record_types import BLOCK, CandidateCuts, GrowthSettings, Ranks
from minrisk.trees.growing.splits.binning import ENOUGH_COARSE_BINS, gather_eight, is_inside
from minrisk.trees.growing.splits.cut_scoring import list_again_with_missing_right, pack_cut

FEW_ROWS = 16


@inlined
def list_by_pairs(
    table: Ranks,
    settings: GrowthSettings,
    keys: Array,
    cuts: CandidateCuts,
    state: Record,
    rows: Array,
    amounts: Array,
    j: int,
    is_coarse: bool,
) -> bool:
    """List a cut after each row. Return False, and list none, if the column is constant."""
    column = table.columns[j]
    varies = False
    if is_coarse:  # those are in cache from the node's ancestors, and the fine ranks may not be
        # Distance from the first row is quicker to test than the node's span, and as accurate,
        # though it accepts some nodes that a histogram would take to the fine ranks.
        reach = 0 if column.n_values < BLOCK else ENOUGH_COARSE_BINS // 2
        varies, is_spread = _gather_keys(table.coarse[j], 1, reach, rows, keys)
        last_ranks, bin_index = table.last_ranks[j], signed(keys[0])
        holds_one_value = last_ranks[bin_index] - last_ranks[max(0, bin_index - 1)] <= 1
        is_coarse = is_spread | ((not varies) & holds_one_value)
    if not is_coarse:
        varies, _ = _gather_keys(table.fine[j], column.rank_bytes, 0, rows, keys)

    n_before = state.n_cuts
    for start in range(0, len(rows), LANES):
        last_left = simd.widen(simd.load(keys, start), np.int64)
        left = simd.filled(0)
        for i in range(len(rows)):
            left += simd.where(last_left >= keys[i], simd.filled(amounts[i]), 0)
        simd.store(cuts.left[0], n_before + start, left)
        simd.store(cuts.codes, n_before + start, last_left | pack_cut(j, is_coarse, 0))
    if settings.is_exact:
        _sort_cuts(keys, n_before, cuts)
    state.n_cuts += len(rows) * varies
    if column.has_missing:
        cuts.missing[0] = 0
        for i in range(len(rows)):
            cuts.missing[0] += amounts[i] * (keys[i] == 0)
        if cuts.missing[0]:
            list_again_with_missing_right(n_before, cuts, state)
    return varies


@inlined
def _sort_cuts(keys: Array, first: int, cuts: CandidateCuts) -> None:
    """So that ties go to the lowest cut, whatever the order of the rows.

    Equal keys land on one place, and those that they skip are left with nothing on the left.
    """
    lefts, codes = cuts.left[0, unsigned(first) :], cuts.codes[unsigned(first) :]
    for start in range(0, FEW_ROWS, LANES):
        simd.store(lefts, FEW_ROWS + start, simd.load(lefts, start))
        simd.store(codes, FEW_ROWS + start, simd.load(codes, start))
        simd.store(lefts, start, simd.filled(0))
    low, high = simd.load(keys, 0), simd.load(keys, LANES)
    for i in range(len(keys)):
        below = simd.as_bits(low < keys[i]) | simd.as_bits(high < keys[i]) << LANES
        place = unsigned(count_ones(below & (1 << len(keys)) - 1))
        lefts[place], codes[place] = lefts[FEW_ROWS + i], codes[FEW_ROWS + i]


@inlined
def _gather_keys(
    buffer: Array, width: int, reach: int, rows: Array, keys: Array
) -> tuple[bool, bool]:
    """Copy out the rows' keys. Return whether any differs from the first, and by over `reach`."""
    first = np.uint32(0)
    differing = 0
    beyond_reach = 0
    for start in range(0, len(rows), LANES):
        eight = gather_eight(buffer, width, rows, start)
        simd.store(keys, start, eight)
        first = first if start else simd.lane_of(eight, 0)
        steps = simd.where(is_inside(start, len(rows)), eight - first, 0)
        differing |= simd.as_bits(steps != 0)
        beyond_reach |= simd.as_bits(steps + reach > 2 * reach)  # those below wrap round
    return differing != 0, beyond_reach != 0
