"""Finds a node's best split among the columns drawn for it."""

from minrisk.core.bits import count_ones, trailing_zeros
from minrisk.core.jit import inlined, subroutine, unsigned
from minrisk.core.resamples import random_below
from minrisk.core.typing import Array, Record
from minrisk.trees import categories
from minrisk.trees.binning import (
    ONE,
    Grid,
    close_gaps,
    gather_ranks,
    grid_over,
    last_rank_in,
    last_rank_present,
)
from minrisk.trees.histogram import Layout, clear_bins, layout_for, tally_bytes, tally_on_grid
from minrisk.trees.node import LOW_HALF
from minrisk.trees.records import BLOCK, BYTE_VALUES, NO_SCORE, Ranks, Rule, Search
from minrisk.trees.scan import best_cut, gain_of, score_of

_LARGE_NODE = 512  # from this size on, the rows cost more than a scan of every one-byte bin
_ENOUGH_BINS = 24
_GAPS_CLOSED = (0, 0)  # in place of a grid


@inlined
def find_split(
    ranks: Ranks, rule: Rule, search: Search, state: Record, rows: Array, start: int, stop: Array
) -> bool:
    """Leave the best split in `state`, and return whether there is one.

    If none of the columns drawn can split the node, more are drawn until one can.
    """
    order, constant_over, end = search.column_order, search.constant_over, start + len(rows)
    state.score = NO_SCORE
    for n_drawn in range(rule.columns_per_tree):
        if (n_drawn >= rule.columns_per_split and state.score != NO_SCORE) or stop[0]:
            break
        if rule.columns_per_split < rule.columns_per_tree:
            draw_column(order, n_drawn, rule.columns_per_tree, state)
        j = order[n_drawn]
        # Ranges of rows nest as nodes do, so this finds a column constant in an ancestor.
        if (constant_over[j, 0] <= start) & (end <= constant_over[j, 1]):
            continue
        if not _try_column(ranks, rule, search, state, rows, j):
            constant_over[j, 0], constant_over[j, 1] = start, end
    return state.score != NO_SCORE


@inlined
def draw_column(order: Array, n_drawn: int, n_candidates: int, state: Record) -> None:
    """One step of a Fisher-Yates shuffle."""
    state.random, skip = random_below(state.random, n_candidates - n_drawn)
    here, there = unsigned(n_drawn), unsigned(n_drawn + skip)
    order[here], order[there] = order[there], order[here]


@inlined
def _try_column(
    ranks: Ranks, rule: Rule, search: Search, state: Record, rows: Array, j: int
) -> bool:
    """Keep this column's best split if it is the best so far. Return False if it is constant."""
    column, tally, levels = ranks.columns[j], search.tally, search.levels
    n_bins, occupied, grid, layout = _tally_column(ranks, rule, search, state, rows, j)
    if n_bins <= BLOCK and count_ones(occupied) == 1:
        clear_bins(trailing_zeros(occupied), trailing_zeros(occupied) + 1, tally, layout)
        return False

    n_levels, credit = 0, 1.0
    if column.is_category:
        n_levels = categories.take_levels(n_bins, occupied, tally, levels, state)
        if n_levels == 1:
            return False
        explained = categories.order_levels(n_levels, tally, levels, state)
        n_bins = n_levels + 1
        occupied = -1 if n_bins >= BLOCK else (1 << n_bins) - 2
        if column.n_values > rule.trusted_levels:
            n_effective = _effective_rows(rule, tally.amounts[: len(rows)], state)
            credit = categories.share_beyond_chance(explained, n_levels, n_effective)

    score, last_bin, missing_seen, missing_right = best_cut(
        rule.criterion, n_bins, occupied, tally, layout, state
    )
    if credit != 1.0 and score != NO_SCORE:
        score = score_of(gain_of(score) * credit) if credit > 0 else NO_SCORE
    if score <= state.score:
        return True

    state.score, state.column = score, j
    state.missing_seen, state.missing_right = missing_seen, missing_right
    if column.is_category:
        categories.list_smaller_side(n_levels, last_bin, levels, state)
        if column.n_values >= BLOCK:
            _name_levels(search, state, len(rows), grid)
    elif grid[0] == 0:
        state.cut = last_rank_present(last_bin, search.bins, len(rows))
    else:
        state.cut = last_rank_in(last_bin, grid)
    return True


@inlined
def _tally_column(
    ranks: Ranks, rule: Rule, search: Search, state: Record, rows: Array, j: int
) -> tuple[int, int, Grid, Layout]:
    """Sum the rows into bins, the cheapest way that is fine enough.

    An exact search gives each distinct value a bin. Otherwise bins are equal steps in rank, laid
    over the node's own range, so that they grow finer with depth until they too are exact.
    """
    column, tally = ranks.columns[j], search.tally
    n_values, is_large = column.n_values, state.size >= _LARGE_NODE
    must_be_exact = rule.is_exact or column.is_category

    if n_values < BLOCK or (is_large and (n_values <= BYTE_VALUES or not must_be_exact)):
        n_bins = min(n_values, BYTE_VALUES) + 1
        layout = layout_for(n_bins, tally, state)
        occupied = tally_bytes(ranks.coarse[j], rows, tally, layout)
        if n_values <= BYTE_VALUES:
            return n_bins, occupied, (ONE, 0), layout
        if count_ones(occupied) >= _ENOUGH_BINS:
            return n_bins, occupied, grid_over(1, n_values, BYTE_VALUES), layout
        clear_bins(0, n_bins, tally, layout)

    values = search.bins.ranks[: len(rows)]
    lowest, highest = gather_ranks(ranks, j, rows, values)
    span = highest - lowest + 1
    if must_be_exact and span > max(BLOCK - 1, len(rows)):
        n_bins = close_gaps(search.bins, len(rows), lowest, highest) + 1
        values, step, grid = search.bins.bins[: len(rows)], (ONE, 0), _GAPS_CLOSED
    else:
        most_bins = max(1, span) if must_be_exact else BYTE_VALUES if is_large else BLOCK - 1
        n_bins = min(span, most_bins) + 1
        step = grid = grid_over(lowest, highest, most_bins)
    layout = layout_for(n_bins, tally, state)
    return n_bins, tally_on_grid(values, step, tally, layout), grid, layout


@subroutine
def _effective_rows(rule: Rule, amounts: Array, state: Record) -> float:
    """Kish's count: copies made by a resample, and unequal weights, bring less than a row each."""
    if rule.weights_are_copies:
        return state.size
    mask = (1 << state.weight_bits) - 1 if state.is_packed else LOW_HALF
    squares = 0
    for amount in amounts:
        squares += (amount & mask) * (amount & mask)
    return state.weight / squares * state.weight


@inlined
def _name_levels(search: Search, state: Record, n_rows: int, grid: Grid) -> None:
    """Turn the bins that go right back into levels."""
    going_right, level_of_bin = search.levels.going_right, search.levels.level_of_bin
    if grid[0] == 0:
        for i in range(n_rows):
            level_of_bin[search.bins.bins[i]] = search.bins.ranks[i]
    for i in range(state.n_right_levels):
        if going_right[i] != 0:
            slot = going_right[i]
            going_right[i] = level_of_bin[slot] if grid[0] == 0 else last_rank_in(slot, grid)
