"""The steps of growing a tree that threads share, each for one shard of the rows or features."""

from typing import NamedTuple

from minrisk.boosting.growing import histograms, partition, thread_signals
from minrisk.boosting.growing.gradients import pack_rows, update_means
from minrisk.boosting.growing.record_types import FITTED, BinnedTable, Constraints, Rows, Workspace
from minrisk.boosting.growing.split_search import scan_group
from minrisk.core.compiled.jit import inlined
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array

NO_STEP, UPDATE_MEANS, START_TREE, SUM_SMALLER, SCAN, DIVIDE_ROWS, UPDATE_SCORES = range(7)


class Problem(NamedTuple):
    table: BinnedTable
    rows: Rows
    constraints: Constraints
    settings: Array  # one SETTINGS record
    work: Workspace


@inlined
def take_step(problem: Problem, all_nodes: Array, number: int, own_shard: int) -> None:
    """Do the shards of an announced step that no other thread has, this thread's own first."""
    signals, n_shards = problem.work.signals, len(problem.work.ranges)
    for turn in range(n_shards):
        shard = own_shard + turn - n_shards * (own_shard + turn >= n_shards)
        if n_shards == 1 or thread_signals.claim(signals, shard, number):
            _do_shard(problem, all_nodes, shard)
            if n_shards > 1:
                thread_signals.mark_done(signals, shard, number)


@inlined
def _do_shard(problem: Problem, all_nodes: Array, shard: int) -> None:
    table, rows, work, settings = problem.table, problem.rows, problem.work, problem.settings[0]
    state, ranges = work.state[0], work.ranges[shard]
    nodes = all_nodes[state.first_node : state.first_node + state.n_nodes]
    start, end = work.shard_starts[shard], work.shard_starts[shard + 1]
    if state.step == UPDATE_MEANS:
        update_means(rows, settings, start, end)
    elif state.step == START_TREE:
        pack_rows(rows, settings, state, start, end)
        end, share = min(end, settings.n_rows), settings.sample_share
        partition.draw_rows(rows.weights, share, state.random, start, end, work.order, ranges[0])
    elif state.step == DIVIDE_ROWS:
        node = nodes[state.node]
        bins = table.by_feature[table.features[node.feature].code_row]
        partition.divide_rows(bins, node, state.node, work.order, ranges)
    elif state.step == SUM_SMALLER:
        members = work.order[
            FITTED, ranges[state.smaller, FITTED, 0] : ranges[state.smaller, FITTED, 1]
        ]
        histogram = work.histograms[-shard if shard else nodes[state.smaller].histogram]
        work.candidates[shard, 0].sums = histograms.sum_rows(
            table, rows.amounts, members, work.batch_amounts[shard], histogram
        )
    elif state.step == SCAN:
        _scan_groups(problem, nodes, shard)
    else:
        partition.update_scores(rows.scores[state.output], start, end, nodes, work.order, ranges)


@inlined
def _scan_groups(problem: Problem, nodes: Array, shard: int) -> None:
    """Finish the smaller child's histogram, take it from the parent's, and search both."""
    table, work, settings = problem.table, problem.work, problem.settings[0]
    state, best = work.state[0], work.candidates[shard]
    smaller, first = nodes[state.smaller], nodes[state.node].left  # the root is its own child
    own, n_sides = work.histograms[smaller.histogram], 1 + (first > 0)
    best[0].gain = best[1].gain = 0.0
    for group in range(work.group_shares[shard], work.group_shares[shard + 1]):
        start, end = table.group_starts[group], table.group_starts[group + 1]
        for other in range(1, len(work.ranges)):
            histograms.add_group(own, work.histograms[-other], start, end)
        if group * LANES >= table.n_dense:
            histograms.fill_commonest_bins(table, own, group, smaller.sums)
        if first:
            histograms.subtract_group(work.histograms[nodes[state.node].histogram], own, start, end)
        for side in range(n_sides):
            child = nodes[first + side]
            scan_group(
                table, work.histograms[child.histogram], group, child, work.rates[side],
                work.phases[side], problem.constraints.directions, settings, state, best[side],
            )  # fmt: skip
