"""Divides a node's rows between its children, and describes the split that does so."""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import trailing_zeros
from minrisk.core.compiled.jit import inlined, signed, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.node_sums import units_in
from minrisk.trees.growing.record_types import GrowthSettings, LevelBuffers, Ranks, TreeSample
from minrisk.trees.growing.splits.binning import gather_ranks, is_inside
from minrisk.trees.growing.splits.cut_scoring import gain_of, unpack_cut
from minrisk.trees.stored.node_format import pack_pair


@inlined
def apply_split(
    table: Ranks,
    settings: GrowthSettings,
    sample: TreeSample,
    sides: Array,
    levels: LevelBuffers,
    stored_levels: Array,
    state: Record,
    node: Record,
    rows: Array,
) -> None:
    """A number's payload is, for now, the rows on either side of the cut: see `thresholds.py`."""
    j, is_coarse, missing_right, last_left = unpack_cut(state.cut)
    column = table.columns[j]
    node.column = j
    node.slot = column.slot
    node.gain = gain_of(state.score) * state.gain_unit
    going_right = levels.going_right[: state.n_right_levels]
    right_bins, missing_seen = 0, True
    if not is_coarse:
        gather_ranks(table, j, rows, sides)
        if column.is_category:
            _side_by_level(going_right, levels.goes_right, sides[: len(rows)])
            node.payload = _store_levels(going_right, stored_levels, state)
        else:
            node.payload, missing_seen = _side_by_rank(last_left, missing_right, rows, sides)
    elif column.is_category:
        for level in going_right:
            right_bins |= 1 << level
        node.payload = right_bins
    else:
        right_bins = _bins_after(last_left) | missing_right
    occupied = _move_rows(sample, node, table.coarse[j], right_bins, sides)
    if is_coarse and not column.is_category:
        first_right = trailing_zeros(occupied & _bins_after(last_left)) & 63  # or 0, for missing
        edge_rows, missing_seen = table.edge_rows[j], occupied & 1 == 1
        node.payload = pack_pair(signed(edge_rows[last_left, 1]), edge_rows[first_right, 0])
    if not missing_seen and column.has_missing:  # they will go with most rows
        missing_right = 2 * units_in(node.left_total, settings, node.field_bits) < state.weight
    node.slot += missing_right  # the column's second slot sends them right


@inlined
def _bins_after(last_left: int) -> int:
    """A bit for each later coarse bin."""
    return -2 << last_left


@inlined
def _side_by_rank(
    last_left: int, missing_right: bool, rows: Array, ranks: Array
) -> tuple[int, bool]:
    """Replace each rank by 1 for right or 0 for left.

    Return the two rows nearest the cut, as a packed pair, and whether any row is missing.
    """
    lowering = signed(missing_right)  # taking one from every rank wraps missing round to the top
    first_right = last_left + 1 - lowering
    below = left_row = right_row = missing = simd.filled(np.uint32(0))
    above = below - 1
    for start in range(0, len(rows), LANES):
        keys = simd.load(ranks, start) - lowering
        inside = is_inside(start, len(rows))
        simd.store(ranks, start, simd.widen(keys >= first_right, np.uint32))
        missing |= simd.widen(inside & (keys == -lowering), np.uint32)
        beyond = keys - first_right  # wraps round for rows on the left
        is_below = inside & (beyond > below)
        is_above = inside & (beyond < above)
        below = simd.where(is_below, beyond, below)
        above = simd.where(is_above, beyond, above)
        left_row = simd.where(is_below, simd.load(rows, start), left_row)
        right_row = simd.where(is_above, simd.load(rows, start), right_row)
    low = simd.greatest(simd.where(below == simd.greatest(below), left_row, 0))
    high = simd.greatest(simd.where(above == simd.least(above), right_row, 0))
    return pack_pair(signed(low), signed(high)), simd.union(missing) != 0


@inlined
def _side_by_level(going_right: Array, marks: Array, levels: Array) -> None:
    for level in going_right:
        marks[level] = 1
    for i in range(len(levels)):
        levels[i] = marks[levels[i]]
    for level in going_right:
        marks[level] = 0


@inlined
def _store_levels(going_right: Array, stored: Array, state: Record) -> int:
    first = state.n_levels
    state.n_levels += len(going_right)
    if state.n_levels <= len(stored):
        for i in range(len(going_right)):
            stored[unsigned(first + i)] = going_right[i]
    return pack_pair(first, len(going_right))


@inlined
def _move_rows(
    sample: TreeSample, node: Record, coarse: Array, right_bins: int, sides: Array
) -> int:
    """Fill the other buffer from both ends, with no branch on the data.

    Rows go right by a mask of coarse bins or, if that is 0, as `sides` says. Each child comes out
    ascending or descending, which keeps later reads in cache. Return the coarse bins that occur.
    """
    buffer = node.depth & 1
    start = unsigned(node.start)
    n_rows = node.end - node.start
    rows, row_stats = sample.rows[buffer][start:], sample.row_stats[buffer][start:]
    out_rows = sample.rows[1 - buffer][start:]
    out_stats = sample.row_stats[1 - buffer][start:]
    low, high, right_total, occupied = 0, n_rows - 1, 0, 0
    for i in range(n_rows):
        row, stats = rows[i], row_stats[i]
        bit = 1 << signed(coarse[row]) if right_bins else 0
        is_right = signed(bit & right_bins != 0) if right_bins else signed(sides[i])
        occupied |= bit
        place = unsigned(high if is_right else low)
        out_rows[place], out_stats[place] = row, stats
        low += 1 - is_right
        high -= is_right
        right_total += stats & -is_right
    node.middle = node.start + low
    node.left_total = node.total - right_total
    return occupied
