"""The one tree grower.

A node is searched, and its rows divided, as soon as it is made. It then waits in the frontier until
its children are made in turn: the newest first, or with a limit on leaves, the best first.
"""

from minrisk.core import heap
from minrisk.core.jit import inlined, kernel, subroutine, unsigned
from minrisk.core.resamples import Resampling, draw_counts
from minrisk.core.typing import Array, Record
from minrisk.trees.binning import rank_reader
from minrisk.trees.leaves import leaf_payload
from minrisk.trees.node import LOW_HALF, load_node, load_sample
from minrisk.trees.partition import partition_by_level, partition_by_rank
from minrisk.trees.records import Frontier, Harvest, Ranks, Rows, Rule, Sample, Search, is_wide
from minrisk.trees.scan import gain_of, score_of
from minrisk.trees.search import draw_column, find_split


@kernel
def grow_trees(
    ranks: Ranks,
    data: Rows,
    rule: Rule,
    resampling: Resampling,
    seeds: Array,
    cell_bits: int,
    sample: Sample,
    search: Search,
    frontier: Frontier,
    harvest: Harvest,
    states: Array,
    stop: Array,
) -> None:
    """Grow a tree for each seed. If `harvest.levels` proves too short, `n_levels` says so."""
    state = states[0]
    state.n_nodes, state.n_shares, state.n_levels = 0, rule.n_classes, 0
    for tree in range(len(seeds)):
        state.random = draw_counts(resampling, seeds[tree], sample.counts)
        n_rows = load_sample(data, rule, sample, state)
        _draw_columns(rule, search.column_order, search.constant_over, state)

        # Each turn visits the node `first` and, unless it has no sibling to visit, `first + 1`.
        root = state.n_nodes
        first, n_visits, depth, start, middle, end = 0, 1, 0, 0, n_rows, n_rows
        n_leaves, n_waiting = 1, 0
        while True:
            may_split = depth < rule.max_depth and n_leaves != rule.max_leaves
            for side in range(n_visits):
                low, high = (middle, end) if side else (start, middle)
                rows, out = sample.rows[depth & 1][low:high], sample.rows[~depth & 1][low:high]
                can_split = load_node(data, rule, sample, search.tally, state, rows) and may_split
                if can_split and find_split(ranks, rule, search, state, rows, low, stop):
                    split = frontier.splits[first + side]
                    split.start, split.end, split.depth = low, high, depth
                    _divide(ranks, sample.tokens, search, harvest, state, rows, out, split)
                    _put(frontier, rule, n_waiting, first + side)
                    n_waiting += 1
                else:
                    leaf = harvest.nodes[root + first + side]
                    leaf.link = 0
                    leaf.payload = leaf_payload(
                        data, rule, sample.counts, search, state, rows, harvest.shares
                    )
            if n_waiting == 0:
                break

            parent = _take(frontier, rule, n_waiting)
            n_waiting -= 1
            split = frontier.splits[parent]
            if n_leaves == rule.max_leaves:  # no room for its children: visit it again, as a leaf
                first, n_visits, depth = parent, 1, split.depth
                start, middle = split.start, split.end
                continue
            first, n_visits, depth = 2 * n_leaves - 1, 2, split.depth + 1
            start, middle, end = split.start, split.middle, split.end
            n_leaves += 1
            harvest.nodes[root + parent].link = (first - parent) << cell_bits | split.cell
            harvest.nodes[root + parent].payload = split.payload
            harvest.gains[tree, split.column] += split.gain
        state.n_nodes += 2 * n_leaves - 1
        harvest.ends[tree] = state.n_nodes


@inlined
def _put(frontier: Frontier, rule: Rule, n_waiting: int, node: int) -> None:
    if rule.max_leaves:
        priority = -gain_of(score_of(frontier.splits[node].gain))
        heap.push(frontier.priorities, frontier.queue, n_waiting, priority, node)
    else:
        frontier.queue[n_waiting] = node


@inlined
def _take(frontier: Frontier, rule: Rule, n_waiting: int) -> int:
    if rule.max_leaves:
        heap.pop(frontier.priorities, frontier.queue, n_waiting)
    return frontier.queue[n_waiting - 1]


@subroutine
def _draw_columns(rule: Rule, order: Array, constant_over: Array, state: Record) -> None:
    """Put the columns that this tree may use first in `order`."""
    for j in range(len(order)):
        order[j], constant_over[j, 0], constant_over[j, 1] = j, 0, 0
    if rule.columns_per_tree < len(order):
        for n_drawn in range(rule.columns_per_tree):
            draw_column(order, n_drawn, len(order), state)


@inlined
def _divide(
    ranks: Ranks,
    tokens: Array,
    search: Search,
    harvest: Harvest,
    state: Record,
    rows: Array,
    out: Array,
    split: Record,
) -> None:
    """Apply the best split to the rows, and describe it in `split`."""
    column, reader = ranks.columns[state.column], rank_reader(ranks, state.column)
    split.column, split.cell = state.column, column.cell
    split.gain = gain_of(state.score) * state.gain_unit / state.units_per_weight
    if column.is_category:
        going_right = search.levels.going_right[: state.n_right_levels]
        n_left = partition_by_level(reader, going_right, search.levels.goes_right, rows, out)
        split.payload = _record_levels(going_right, column.n_values, harvest.levels, state)
    else:
        n_left, split.payload = partition_by_rank(reader, state.cut, state.missing_right, rows, out)
        if state.missing_seen:
            split.cell += state.missing_right
        elif column.has_missing:
            split.cell += 2 * _weight_of(out[:n_left], tokens) < state.weight
    split.middle = split.start + n_left


@inlined
def _record_levels(going_right: Array, n_levels: int, store: Array, state: Record) -> int:
    if not is_wide(n_levels):
        mask = 0
        for level in going_right:
            mask |= 1 << level
        return mask
    first = state.n_levels
    state.n_levels += len(going_right)
    if state.n_levels <= len(store):
        for i in range(len(going_right)):
            store[unsigned(first + i)] = going_right[i]
    return first << 32 | len(going_right)


@inlined
def _weight_of(rows: Array, tokens: Array) -> int:
    weight = 0
    for row in rows:
        weight += tokens[row] & LOW_HALF
    return weight
