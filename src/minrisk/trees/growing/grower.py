"""The one tree grower.

Visiting a node either makes it a leaf, or finds its split and divides its rows. Its children are
then made at once or, under a limit on leaves, when it has the best gain of all that wait.
"""

from minrisk.core.compiled import heap
from minrisk.core.compiled.bits import bits_of, float_of
from minrisk.core.compiled.jit import inlined, kernel, subroutine
from minrisk.core.resamples import Resampling, draw_counts
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.leaves import leaf_payload
from minrisk.trees.growing.node_sums import load_node, load_sample, range_of, units_in
from minrisk.trees.growing.partition import apply_split
from minrisk.trees.growing.record_types import (
    ColumnDraws,
    Frontier,
    GrowthSettings,
    Ranks,
    SearchBuffers,
    TrainingRows,
    TreeBuffers,
    TreeSample,
)
from minrisk.trees.growing.splits.search import find_split, shuffle_one
from minrisk.trees.stored.node_format import pack_link


@kernel
def grow_trees(
    table: Ranks,
    data: TrainingRows,
    settings: GrowthSettings,
    resampling: Resampling,
    seeds: Array,
    slot_bits: int,
    sample: TreeSample,
    search: SearchBuffers,
    frontier: Frontier,
    output: TreeBuffers,
    states: Array,
    stop: Array,
) -> None:
    """Grow a tree for each seed. If `output.levels` proves too short, `n_levels` says so."""
    state = states[0]
    nodes, to_visit, priorities, waiting = frontier
    state.n_nodes, state.n_shares, state.n_levels = 0, settings.n_classes, 0
    for tree in range(len(seeds)):
        state.random = draw_counts(resampling, seeds[tree], sample.counts)
        load_sample(data, settings, sample, state, nodes[0])
        _draw_tree_columns(table.columns, settings, search.draws, state, nodes[0])
        output.roots[tree] = state.n_nodes
        stored = output.nodes[state.n_nodes :]
        left_shares = output.left_shares[(state.n_nodes - tree) // 2 :]
        to_visit[0], n_to_visit, n_waiting, n_leaves = 0, 1, 0, 1

        while n_to_visit or n_waiting:
            if n_to_visit:
                n_to_visit -= 1
                place = to_visit[n_to_visit]
                node = nodes[place]
                rows = sample.rows[node.depth & 1][node.start : node.end]
                row_stats = sample.row_stats[node.depth & 1][node.start : node.end]
                if not (
                    load_node(
                        data, settings, sample.counts, search.sums, state, node, rows, row_stats
                    )
                    and node.depth < settings.max_depth
                    and n_leaves != settings.max_leaves
                    and find_split(table, settings, search, state, node, rows, row_stats, stop)
                ):
                    stored[node.index].link = 0
                    stored[node.index].payload = leaf_payload(
                        data, settings, sample.counts, search.sums.leaf_weights, output.shares,
                        state, node, rows, row_stats,
                    )  # fmt: skip
                    continue
                apply_split(
                    table, settings, sample, search.bins.ranks, search.levels, output.levels,
                    state, node, rows,
                )  # fmt: skip
                if settings.max_leaves:
                    heap.push(priorities, waiting, n_waiting, -_rounded(node.gain), place)
                    n_waiting += 1
                    continue
            else:
                heap.pop(priorities, waiting, n_waiting)
                n_waiting -= 1
                place = waiting[n_waiting]
                node = nodes[place]
                if n_leaves == settings.max_leaves:  # no room for children: visit it as a leaf
                    to_visit[0], n_to_visit = place, 1
                    continue

            left_index = 2 * n_leaves - 1
            left_place = n_leaves if settings.max_leaves else place + 1
            stored[node.index].link = pack_link(left_index - node.index, node.slot, slot_bits)
            stored[node.index].payload = node.payload
            output.gains[tree, node.column] += node.gain
            left_units = units_in(node.left_total, settings, node.field_bits)
            left_shares[n_leaves - 1] = left_units / units_in(node.total, settings, node.field_bits)
            _make_children(node, nodes[left_place], left_index)
            to_visit[n_to_visit], to_visit[n_to_visit + 1] = place, left_place
            n_to_visit += 2
            n_leaves += 1

        state.n_nodes += 2 * n_leaves - 1


@inlined
def _make_children(node: Record, left: Record, left_index: int) -> None:
    """The node itself becomes its right child."""
    left.index = left_index
    left.start = node.start
    left.end = node.middle
    left.total = node.left_total
    node.index = left_index + 1
    node.start = node.middle
    node.total = node.total - node.left_total
    left.depth = node.depth = node.depth + 1
    left.field_bits, left.scale = node.field_bits, node.scale
    left.class_starts = node.class_starts


@inlined
def _rounded(gain: float) -> float:
    """Keep 24 bits, so that nodes whose gains differ only by rounding split in the order made."""
    return float_of((bits_of(gain) + 0x5555555) & -(1 << 28))


@subroutine
def _draw_tree_columns(
    columns: Array, settings: GrowthSettings, draws: ColumnDraws, state: Record, root: Record
) -> None:
    """Put the columns that this tree may use first in the order."""
    order = draws.order
    for j in range(len(order)):
        order[j], draws.constant_over[j] = j, 0
        draws.fine_over[j] = 0 if columns[j].has_coarse else range_of(root)
    if settings.columns_per_tree < len(order):
        for place in range(settings.columns_per_tree):
            state.random, _ = shuffle_one(order, place, len(order), state.random)
