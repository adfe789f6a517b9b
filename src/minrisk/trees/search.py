"""Finds a node's best split among the columns drawn for it.

A column is first summed into its 63 *coarse* bins. Where those are too few for the node, its
*fine* ranks are read instead. An exact search then gives each distinct value a bin. Otherwise the
bins are equal steps in rank over the node's own range, and grow finer with depth until they too are
exact.
"""

from minrisk.core import vectors
from minrisk.core.bits import bit_length, count_ones, trailing_zeros
from minrisk.core.jit import inlined, signed, unsigned
from minrisk.core.resamples import random_below
from minrisk.core.typing import Array, Record
from minrisk.core.vectors import LANES
from minrisk.trees import categories, cuts
from minrisk.trees.binning import close_gaps, coarsening, gather_eight, gather_ranks, is_inside
from minrisk.trees.chance import weigh_against_chance
from minrisk.trees.histogram import clear_bins, occupied_bins, tally_coarse, tally_fine
from minrisk.trees.records import (
    BLOCK,
    COARSE_BLOCK,
    COARSE_PLANE,
    CUTS_AT_ONCE,
    LOW_HALF,
    NO_SCORE,
    Ranks,
    Rule,
    Search,
)

_ENOUGH_COARSE_BINS = 8
_TINY_NODE = 16
_LARGE_NODE = 2048  # rows; from here on, 256 fine bins cost little beside them


@inlined
def find_split(
    table: Ranks,
    rule: Rule,
    search: Search,
    state: Record,
    node: Record,
    rows: Array,
    tokens: Array,
    stop: Array,
) -> bool:
    """Leave the best cut in `state`, and return whether there is one.

    Columns that are constant in the node do not count as drawn. If none of the others can split
    it, more are drawn until one can.
    """
    amounts = search.tally.amounts if rule.n_classes > 2 else tokens
    is_tiny = (len(rows) <= _TINY_NODE) & (state.n_words == 1) & (not rule.is_exact)
    state.score, state.n_cuts = NO_SCORE, 0
    n_seen, n_wanted = 0, rule.columns_per_split
    while n_seen < rule.columns_per_tree and not stop[0]:
        n_seen, n_drawn, n_coarse = _draw_columns(rule, search, state, node, n_seen, n_wanted)
        if is_tiny:
            n_plain = 0
            for j in search.drawn[:n_drawn]:
                n_plain += not table.columns[j].is_category
            if n_plain == n_drawn:
                for j in search.drawn[:n_drawn]:
                    n_wanted -= _try_on_tiny_node(table, search, state, node, rows, amounts, j)
                n_drawn = n_coarse = 0
        if n_coarse:
            columns = search.drawn_coarse[:n_coarse]
            tally_coarse(table.coarse, columns, rows, amounts, search.tally, state)
        place = 0
        for j in search.drawn[:n_drawn]:
            is_tallied = (place < n_coarse) & (search.drawn_coarse[unsigned(place)] == j)
            block = place * COARSE_BLOCK if is_tallied else -1
            n_wanted -= _try_column(table, rule, search, state, node, rows, tokens, j, block)
            place += is_tallied
        is_done = n_wanted == 0 or n_seen == rule.columns_per_tree
        if is_done or state.n_cuts > CUTS_AT_ONCE:
            cuts.score_cuts(rule.criterion, 1.0, search.tally.fields, search.cuts, state)
        if is_done:
            if state.score != NO_SCORE:
                return True
            n_wanted = 1
    return False


@inlined
def _draw_columns(
    rule: Rule, search: Search, state: Record, node: Record, n_seen: int, n_wanted: int
) -> tuple[int, int, int]:
    """Draw up to four more columns that no ancestor found constant."""
    order, random, here = search.column_order, state.random, range_of(node)
    n_drawn, n_coarse = 0, 0
    while (n_drawn < min(4, n_wanted)) & (n_seen < rule.columns_per_tree):
        j = order[unsigned(n_seen)]
        if rule.columns_per_split < rule.columns_per_tree:
            random, j = shuffle_one(order, n_seen, rule.columns_per_tree, random)
        may_vary = not _lies_in(here, search.constant_over[j])
        is_coarse = not _lies_in(here, search.fine_over[j])
        search.drawn[unsigned(n_drawn)] = search.drawn_coarse[unsigned(n_coarse)] = j
        n_drawn += may_vary
        n_coarse += may_vary & is_coarse
        n_seen += 1
    state.random = random
    return n_seen, n_drawn, n_coarse


@inlined
def shuffle_one(order: Array, place: int, n_candidates: int, random: int) -> tuple[int, int]:
    """One step of a Fisher-Yates shuffle. Return the generator's state and the column drawn."""
    random, skip = random_below(random, n_candidates - place)
    drawn = order[unsigned(place + skip)]
    order[unsigned(place + skip)], order[unsigned(place)] = order[unsigned(place)], drawn
    return random, drawn


@inlined
def range_of(node: Record) -> int:
    return signed(node.start) << 32 | node.end


@inlined
def _lies_in(rows: int, outer: int) -> bool:
    """Ranges of rows nest as nodes do, so this tells whether a note is from an ancestor."""
    return (outer >> 32 <= rows >> 32) & (rows & LOW_HALF <= outer & LOW_HALF)


@inlined
def _try_on_tiny_node(
    table: Ranks, search: Search, state: Record, node: Record, rows: Array, amounts: Array, j: int
) -> bool:
    ranks, differing = search.bins.ranks[: len(rows)], 0
    for start in range(0, len(rows), LANES):
        eight = gather_eight(table, j, rows, start)
        vectors.store(ranks, start, eight)
        differing |= vectors.as_bits(is_inside(start, len(rows)) & (eight != ranks[0]))
    n_before = state.n_cuts
    cuts.list_after_each_row(
        ranks, amounts[: len(rows)], cuts.name_cut(j, False, 0), search.cuts, state
    )
    if table.columns[j].has_missing:
        missing = 0
        for i in range(len(rows)):
            missing += amounts[i] * (ranks[i] == 0)
        if missing:
            search.cuts.missing[0] = missing
            cuts.list_again_with_missing_right(n_before, search.cuts, state)
    # No branch: whether a column is constant here is anyone's guess.
    state.n_cuts = state.n_cuts if differing else n_before
    search.constant_over[j] = search.constant_over[j] if differing else range_of(node)
    return differing != 0


@inlined
def _try_column(
    table: Ranks,
    rule: Rule,
    search: Search,
    state: Record,
    node: Record,
    rows: Array,
    tokens: Array,
    j: int,
    coarse_block: int,
) -> bool:
    """List a column's cuts, scoring the list whenever it fills. Return False if it is constant."""
    column, tally, listed = table.columns[j], search.tally, search.cuts
    histogram, plane = tally.coarse_histogram[unsigned(max(0, coarse_block)) :], COARSE_PLANE
    occupied, n_bins, lowest, shift, has_closed_gaps, is_coarse = 0, BLOCK, 1, 0, False, False
    if coarse_block >= 0:
        occupied = tally.occupied[j] = occupied_bins(histogram, plane, state)
        is_coarse = _is_fine_enough(occupied, table.last_ranks[j])
    if coarse_block >= 0 and (not is_coarse or count_ones(occupied) == 1):
        clear_bins(histogram, plane, occupied, state)
        if is_coarse:
            search.constant_over[j] = range_of(node)
            return False
        search.fine_over[j] = range_of(node)

    ranks = search.bins.ranks[: len(rows)]
    if not is_coarse:
        lowest, highest = gather_ranks(table, j, rows, ranks)
        if lowest == highest and not (column.has_missing and _varies(ranks)):
            search.constant_over[j] = range_of(node)
            return False
        span = highest - lowest + 1
        if not (rule.is_exact or column.is_category):
            shift = coarsening(span, 8 if len(rows) >= _LARGE_NODE else 6)
        elif span > max(BLOCK - 1, len(rows)):
            span = close_gaps(search.bins, len(rows), lowest, highest)
            lowest, has_closed_gaps = 1, True
        n_bins = ((span - 1) >> shift) + 2
        histogram, plane = tally.histogram, (n_bins + BLOCK) & -BLOCK
        if plane * state.n_words > len(histogram) - LANES:
            plane = (len(histogram) - LANES) // state.n_words & -BLOCK

    first_bin, has_missing = 0, False
    while first_bin < n_bins:
        if not is_coarse:
            amounts = tally.amounts if rule.n_classes > 2 else tokens
            tally_fine(ranks, amounts, lowest, shift, first_bin, plane, tally, state)
        if column.is_category:
            if _try_levels(rule, search, state, tokens, column, j, histogram, plane, n_bins):
                _name_levels(search, state, lowest, has_closed_gaps)
            break
        if first_bin == 0:
            has_missing = cuts.start_column(histogram, plane, listed, state)
        for block in range(0, min(plane, n_bins - first_bin), BLOCK):
            if not is_coarse:
                occupied = occupied_bins(histogram[block:], plane, state)
            n_before = state.n_cuts
            name = cuts.name_cut(j, is_coarse, lowest - 1 + ((first_bin + block) << shift))
            cuts.list_block(histogram[block:], plane, occupied, name, shift, listed, state)
            if has_closed_gaps:
                for cut in range(n_before, state.n_cuts):
                    slot = listed.names[unsigned(cut)] & LOW_HALF
                    listed.names[unsigned(cut)] += search.bins.rank_of_bin[slot] - slot
            if has_missing:
                cuts.list_again_with_missing_right(n_before, listed, state)
            if state.n_cuts > CUTS_AT_ONCE:
                cuts.score_cuts(rule.criterion, 1.0, tally.fields, listed, state)
        first_bin += plane
    return True


@inlined
def _is_fine_enough(occupied: int, last_ranks: Array) -> bool:
    """Whether the node spans several coarse bins, or only bins that hold one value each."""
    if occupied == 1:
        return True
    before, last = trailing_zeros(occupied >> 1), bit_length(occupied) - 1
    n_ranks = signed(last_ranks[unsigned(last)]) - signed(last_ranks[unsigned(before)])
    return (last - before >= _ENOUGH_COARSE_BINS) | (last - before == n_ranks)


@inlined
def _varies(ranks: Array) -> bool:
    differences = 0
    for rank in ranks:
        differences |= signed(rank ^ ranks[0])
    return differences != 0


@inlined
def _try_levels(
    rule: Rule,
    search: Search,
    state: Record,
    tokens: Array,
    column: Record,
    j: int,
    histogram: Array,
    plane: int,
    n_bins: int,
) -> bool:
    """Score a category's cuts at once, while its order is known. Return whether one is the best."""
    fields, listed, levels = search.tally.fields, search.cuts, search.levels
    n_levels = categories.take_levels(histogram, plane, n_bins, levels, state)
    between = categories.find_deviations(rule.n_classes == 0, fields, levels, state)
    credit = 1.0
    if column.n_values > rule.trusted_levels:
        credit = weigh_against_chance(rule, between, tokens, fields, levels, state)
        if credit == 0:
            return False
    categories.put_in_order(histogram, plane, levels, state)

    if state.n_cuts:
        cuts.score_cuts(rule.criterion, 1.0, fields, listed, state)
    cuts.start_column(histogram, plane, listed, state)
    is_best = False
    for block in range(0, state.n_entries, BLOCK):
        filled = signed(unsigned(-1) >> unsigned(max(0, block + BLOCK - state.n_entries)))
        name = cuts.name_cut(j, column.n_values < BLOCK, block)
        cuts.list_block(histogram[block:], plane, filled, name, 0, listed, state)
        is_best |= cuts.score_cuts(rule.criterion, credit, fields, listed, state)
    if is_best:
        categories.list_smaller_side(n_levels, state.cut & LOW_HALF, levels, state)
    return is_best


@inlined
def _name_levels(search: Search, state: Record, lowest: int, has_closed_gaps: bool) -> None:
    """Turn the bins that go right back into levels."""
    going_right = search.levels.going_right
    for i in range(state.n_right_levels):
        slot = signed(going_right[i])
        rank = search.bins.rank_of_bin[slot] if has_closed_gaps else lowest - 1 + slot
        going_right[i] = rank if slot else 0
