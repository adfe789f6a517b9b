"""Finds a node's best split among the columns drawn for it."""

from minrisk.core.compiled.jit import inlined, subroutine, unsigned
from minrisk.core.resamples import random_below
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.node_sums import lies_in, range_of
from minrisk.trees.growing.record_types import (
    CENTRED,
    COARSE_COLUMN_STRIDE,
    COLUMNS_A_PASS,
    CUTS_AT_ONCE,
    NO_SCORE,
    ColumnDraws,
    GrowthSettings,
    Ranks,
    SearchBuffers,
)
from minrisk.trees.growing.splits.binning import gather_ranks
from minrisk.trees.growing.splits.column_scan import list_column
from minrisk.trees.growing.splits.cut_scoring import pack_cut, score_cuts
from minrisk.trees.growing.splits.histogram import fill_coarse_histogram
from minrisk.trees.growing.splits.small_nodes import FEW_ROWS, list_by_pairs


@inlined
def find_split(
    table: Ranks,
    settings: GrowthSettings,
    search: SearchBuffers,
    state: Record,
    node: Record,
    rows: Array,
    row_stats: Array,
    stop: Array,
) -> bool:
    """Leave the best cut in `state`, and return whether there is one.

    A column that is constant in the node still counts as drawn, unless it has at most two values.
    If none of those drawn can split the node, more are drawn until one can. But a tiny node of a
    resampled tree then becomes a leaf, since forcing it apart mostly fits noise.
    """
    draws, ranks = search.draws, search.bins.ranks
    if settings.criterion == CENTRED:
        return _find_centre(table, draws.order, ranks, state, rows)
    here = node.start
    amounts = search.sums.amounts if state.has_amounts else row_stats
    is_tiny = len(rows) <= FEW_ROWS
    by_pairs = is_tiny & (state.n_words == 1)
    state.score, state.n_cuts = NO_SCORE, 0
    n_seen, n_wanted = 0, settings.columns_per_split
    while n_seen < settings.columns_per_tree and not stop[0]:
        n_seen, n_wanted, n_drawn, n_coarse = _draw_columns(
            table.columns, settings, draws, state, here, by_pairs, n_seen, n_wanted
        )
        if n_coarse:
            columns = draws.drawn_coarse[:n_coarse]
            fill_coarse_histogram(table.coarse, columns, rows, amounts, search.sums, state)
        place = 0
        for j in draws.drawn[:n_drawn]:
            if by_pairs and _suits_pairs(table.columns[j], settings):
                keys, is_coarse = ranks[: len(rows)], not lies_in(here, draws.fine_over[j])
                varies = list_by_pairs(
                    table, settings, keys, search.cuts, state, rows, amounts, j, is_coarse
                )
            else:
                is_summed = (place < n_coarse) & (draws.drawn_coarse[unsigned(place)] == j)
                block = place * COARSE_COLUMN_STRIDE if is_summed else -1
                varies = list_column(
                    table, settings, search, state, node, rows, row_stats, j, block
                )
                place += is_summed
            draws.constant_over[j] = draws.constant_over[j] if varies else range_of(node)
            n_wanted -= varies | _always_counts(table.columns[j])
        is_done = n_wanted == 0 or n_seen == settings.columns_per_tree
        if is_done or state.n_cuts > CUTS_AT_ONCE:
            score_cuts(settings.criterion, 1.0, search.sums.fields, search.cuts, state)
        if is_done:
            if state.score != NO_SCORE or (is_tiny and not settings.is_exact):
                return state.score != NO_SCORE
            n_wanted = 1
    return False


@subroutine
def _find_centre(table: Ranks, order: Array, ranks: Array, state: Record, rows: Array) -> bool:
    """Cut the first column drawn that varies, in the middle of the node's range of ranks."""
    for place in range(len(order)):
        state.random, j = shuffle_one(order, place, len(order), state.random)
        if table.columns[j].n_values > 1 and not table.columns[j].is_category:
            lowest, highest = gather_ranks(table, j, rows, ranks)
            if lowest < highest:
                state.score = 0
                state.cut = pack_cut(j, False, (lowest + highest) // 2)
                return True
    return False


@inlined
def _suits_pairs(column: Record, settings: GrowthSettings) -> bool:
    """In an exact search, they would change the order of cuts that missing values double."""
    return not (column.is_category | (settings.is_exact & column.has_missing))


@inlined
def _always_counts(column: Record) -> bool:
    """Indicators are mostly constant in deep nodes, and many of them would crowd out the rest."""
    return column.n_values > 2


@inlined
def _draw_columns(
    columns: Array,
    settings: GrowthSettings,
    draws: ColumnDraws,
    state: Record,
    here: int,
    by_pairs: bool,
    n_seen: int,
    n_wanted: int,
) -> tuple[int, int, int, int]:
    """Draw a pass's worth of columns that no ancestor found constant, and note which are coarse."""
    order, random = draws.order, state.random
    n_drawn, n_coarse = 0, 0
    while (n_drawn < min(COLUMNS_A_PASS, n_wanted)) & (n_seen < settings.columns_per_tree):
        j = order[unsigned(n_seen)]
        if settings.columns_per_split < settings.columns_per_tree:
            random, j = shuffle_one(order, n_seen, settings.columns_per_tree, random)
        may_vary = not lies_in(here, draws.constant_over[j])
        is_paired = by_pairs & _suits_pairs(columns[j], settings)
        is_coarse = (not lies_in(here, draws.fine_over[j])) & (not is_paired)
        draws.drawn[unsigned(n_drawn)] = draws.drawn_coarse[unsigned(n_coarse)] = j
        n_drawn += may_vary
        n_wanted -= (not may_vary) & _always_counts(columns[j])
        n_coarse += may_vary & is_coarse
        n_seen += 1
    state.random = random
    return n_seen, n_wanted, n_drawn, n_coarse


@inlined
def shuffle_one(order: Array, place: int, n_candidates: int, random: int) -> tuple[int, int]:
    """One step of a Fisher-Yates shuffle. Return the generator's state and the column drawn."""
    random, skip = random_below(random, n_candidates - place)
    drawn = order[unsigned(place + skip)]
    order[unsigned(place + skip)] = order[unsigned(place)]
    order[unsigned(place)] = drawn
    return random, drawn
