"""Finds a node's best split among the columns drawn for it."""

from minrisk.core.jit import inlined, signed, unsigned
from minrisk.core.resamples import random_below
from minrisk.core.typing import Array, Record
from minrisk.core.vectors import LANES
from minrisk.trees import categories, cuts
from minrisk.trees.binning import close_gaps, coarsening, gather_ranks
from minrisk.trees.histogram import tally_rows
from minrisk.trees.records import BLOCK, CUTS_AT_ONCE, LOW_HALF, NO_SCORE, Ranks, Rule, Search

_LARGE_NODE = 2048  # from this size on, 256 bins cost little beside the rows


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
    state.score, state.n_cuts = NO_SCORE, 0
    n_seen, n_wanted = 0, rule.columns_per_split
    while n_seen < rule.columns_per_tree:
        n_seen, n_drawn = _draw_columns(rule, search, state, node, n_seen, n_wanted)
        for j in search.drawn[:n_drawn]:
            if stop[0]:
                return False
            lowest, highest = gather_ranks(table, j, rows, search.bins.ranks)
            column = table.columns[j]
            if lowest == highest and not (column.has_missing and _varies(search.bins.ranks, rows)):
                search.constant_over[j] = signed(node.start) << 32 | node.end
                continue
            _try_column(rule, search, state, tokens, column, signed(j), lowest, highest)
            n_wanted -= 1
        if n_wanted == 0 or n_seen == rule.columns_per_tree:
            cuts.score_cuts(rule.criterion, 1.0, search.tally.fields, search.cuts, state)
            if state.score != NO_SCORE:
                return True
            n_wanted = 1
    return False


@inlined
def _draw_columns(
    rule: Rule, search: Search, state: Record, node: Record, n_seen: int, n_wanted: int
) -> tuple[int, int]:
    """Go on drawing until `n_wanted` columns turn up that no ancestor found constant."""
    order, n_drawn = search.column_order, 0
    while (n_drawn < n_wanted) & (n_seen < rule.columns_per_tree):
        if rule.columns_per_split < rule.columns_per_tree:
            shuffle_one(order, n_seen, rule.columns_per_tree, state)
        j = search.drawn[unsigned(n_drawn)] = order[unsigned(n_seen)]
        over = search.constant_over[j]  # ranges of rows nest as their nodes do
        n_drawn += (node.start < over >> 32) | (over & LOW_HALF < node.end)
        n_seen += 1
    return n_seen, n_drawn


@inlined
def shuffle_one(order: Array, place: int, n_candidates: int, state: Record) -> None:
    """One step of a Fisher-Yates shuffle."""
    state.random, skip = random_below(state.random, n_candidates - place)
    here, there = unsigned(place), unsigned(place + skip)
    order[here], order[there] = order[there], order[here]


@inlined
def _varies(ranks: Array, rows: Array) -> bool:
    differences = 0
    for i in range(len(rows)):
        differences |= signed(ranks[i] ^ ranks[0])
    return differences != 0


@inlined
def _try_column(
    rule: Rule,
    search: Search,
    state: Record,
    tokens: Array,
    column: Record,
    j: int,
    lowest: int,
    highest: int,
) -> None:
    """List this column's cuts, scoring the list whenever it fills.

    An exact search gives each distinct value a bin. Otherwise bins are equal steps in rank, laid
    over the node's own range, so that they grow finer with depth until they too are exact.
    """
    tally, listed, ranks = search.tally, search.cuts, search.bins.ranks[: len(tokens)]
    span, shift, has_closed_gaps = highest - lowest + 1, 0, False
    if not (rule.is_exact or column.is_category):
        shift = coarsening(span, 8 if state.size >= _LARGE_NODE else 6)
    elif span > max(BLOCK - 1, len(tokens)):
        lowest, span, has_closed_gaps = 1, close_gaps(search.bins, len(tokens), lowest, highest), True
    n_bins, n_words = ((span - 1) >> shift) + 2, state.n_words
    amounts = tally.amounts if rule.n_classes > 2 else tokens

    room = len(tally.histogram) - LANES
    window = n_bins if (n_bins + BLOCK) * n_words <= room else room // n_words & -BLOCK
    first_bin, has_missing = 0, False
    while first_bin < n_bins:
        occupied = tally_rows(ranks, amounts, lowest, shift, first_bin, window, tally, state)
        if column.is_category:
            _try_levels(rule, search, state, tokens, column, j, n_bins, occupied, lowest, has_closed_gaps)
            return
        if first_bin == 0:
            has_missing = cuts.start_column(tally.histogram, listed, state)
        for block in range(0, min(window, n_bins - first_bin), BLOCK):
            n_before = state.n_cuts
            name = cuts.name_cut(j, lowest - 1 + ((first_bin + block) << shift))
            cuts.list_block(tally.histogram[block * n_words :], occupied, name, shift, listed, state)
            if has_closed_gaps:
                for cut in range(n_before, state.n_cuts):
                    slot = listed.names[unsigned(cut)] & LOW_HALF
                    listed.names[unsigned(cut)] += search.bins.rank_of_bin[slot] - slot
            if has_missing:
                cuts.list_again_with_missing_right(n_before, listed, state)
            if state.n_cuts > CUTS_AT_ONCE:
                cuts.score_cuts(rule.criterion, 1.0, tally.fields, listed, state)
        first_bin += window


@inlined
def _try_levels(
    rule: Rule,
    search: Search,
    state: Record,
    tokens: Array,
    column: Record,
    j: int,
    n_bins: int,
    occupied: int,
    lowest: int,
    has_closed_gaps: bool,
) -> None:
    """Score a category's cuts at once, since the order of its levels is soon overwritten."""
    tally, listed, levels = search.tally, search.cuts, search.levels
    n_levels, between = categories.order_levels(
        rule.n_classes == 0, n_bins, occupied, tally.histogram, tally.fields, levels, state
    )
    credit = 1.0
    if column.n_values > rule.trusted_levels:
        if state.n_effective == 0:
            categories.measure_noise(rule, tokens, tally.fields, state)
        credit = categories.share_beyond_chance(between, n_levels, state)
    if not credit > 0:
        for word in range((n_levels + 1) * state.n_words):
            tally.histogram[word] = 0
        return

    if state.n_cuts:
        cuts.score_cuts(rule.criterion, 1.0, tally.fields, listed, state)
    cuts.start_column(tally.histogram, listed, state)
    is_best = False
    for block in range(1, n_levels + 1, BLOCK):
        filled = signed(unsigned(-1) >> unsigned(max(0, block + BLOCK - 1 - n_levels)))
        histogram = tally.histogram[block * state.n_words :]
        cuts.list_block(histogram, filled, cuts.name_cut(j, block), 0, listed, state)
        is_best |= cuts.score_cuts(rule.criterion, credit, tally.fields, listed, state)
    if is_best:
        categories.list_smaller_side(n_levels, state.cut & LOW_HALF, levels, state)
        for i in range(state.n_right_levels):
            slot = signed(levels.going_right[i])
            rank = search.bins.rank_of_bin[slot] if has_closed_gaps else lowest - 1 + slot
            levels.going_right[i] = rank if slot else 0
