"""Grows rounds of trees, each by splitting next the leaf that gains most."""

from minrisk.boosting.growing import thread_signals
from minrisk.boosting.growing.constraints import bound_children, choose_features
from minrisk.boosting.growing.gradients import choose_scales
from minrisk.boosting.growing.leaf_quantiles import set_quantiles
from minrisk.boosting.growing.record_types import FITTED, QUANTILE, mixed
from minrisk.boosting.growing.split_search import keep_best, may_split, set_value, settle_split
from minrisk.boosting.growing.thread_steps import (
    DIVIDE_ROWS,
    NO_STEP,
    SCAN,
    START_TREE,
    SUM_SMALLER,
    UPDATE_MEANS,
    UPDATE_SCORES,
    Problem,
    take_step,
)
from minrisk.core.compiled.jit import inlined, kernel, signed
from minrisk.core.typing import Array, Record


@kernel
def grow_rounds(problem: Problem, nodes: Array, sizes: Array, thread: int, stop: Array) -> None:
    """Write trees end to end in `nodes`, and their counts of nodes in `sizes`, rounds × outputs.

    Thread 0 leads. Any others are called with the same arguments, and help until it has finished.
    """
    state, signals, number = problem.work.state[0], problem.work.signals, signed(0)
    is_shared = len(problem.work.ranges) > 1
    if not thread:
        state.step, state.tree, state.first_node = NO_STEP, 0, 0
    while True:
        if thread:
            number = thread_signals.await_step(signals, number, stop)
            if not number:
                return
        else:
            state.step = _next_step(problem, nodes, sizes, stop)
            if state.step == NO_STEP:
                thread_signals.dismiss_helpers(signals)
                return
            number = thread_signals.announce_step(signals) if is_shared else 0
        # Inlined here alone: a call would copy every array's description, for each small step.
        take_step(problem, nodes, number, thread)
        for shard in range(len(problem.work.ranges) * (is_shared and not thread)):
            thread_signals.await_done(signals, shard, number)


@inlined
def _next_step(problem: Problem, all_nodes: Array, sizes: Array, stop: Array) -> int:
    """Do the leader's own work that follows the last step.

    A round starts with UPDATE_MEANS. Each of its trees takes START_TREE, then SUM_SMALLER, SCAN and
    DIVIDE_ROWS for each split, and last UPDATE_SCORES.
    """
    settings, state = problem.settings[0], problem.work.state[0]
    nodes, last = all_nodes[state.first_node :], state.step
    if last == UPDATE_SCORES:
        sizes[state.tree // sizes.shape[1], state.output] = state.n_nodes
        state.tree, state.first_node = state.tree + 1, state.first_node + state.n_nodes
    if last in (NO_STEP, UPDATE_SCORES, UPDATE_MEANS):
        if state.tree == sizes.size or stop[0]:
            return NO_STEP
        state.output = state.tree % sizes.shape[1]
        if state.output == 0 and last != UPDATE_MEANS:
            return UPDATE_MEANS
        _start_tree(problem, all_nodes[state.first_node])
        return START_TREE
    if last == START_TREE:
        return SUM_SMALLER
    if last == SUM_SMALLER:
        _prepare_scan(problem, nodes)
        return SCAN
    first, has_room = nodes[state.node].left, state.n_nodes < 2 * settings.max_leaves - 1
    if last == SCAN:
        for side in range(1 + (first > 0)):
            keep_best(problem.work.candidates[:, side], nodes[first + side], settings, state)
    else:
        _weigh_children(problem, nodes)
        left, right = nodes[first], nodes[first + 1]
        if has_room and (may_split(left, settings, state) or may_split(right, settings, state)):
            return SUM_SMALLER
    state.node = _best_leaf(nodes[: state.n_nodes]) if has_room else -1
    if state.node >= 0:
        _split(problem, nodes)
        return DIVIDE_ROWS
    _set_leaves(problem, nodes[: state.n_nodes])
    return UPDATE_SCORES


@inlined
def _start_tree(problem: Problem, root: Record) -> None:
    settings, state = problem.settings[0], problem.work.state[0]
    choose_scales(problem.rows.block_sums[state.output], settings, state)
    state.random, state.n_nodes, state.node, state.smaller = mixed(state.random + 1), 1, 0, 0
    root.left = root.depth = root.histogram = root.feature = root.weight = 0
    root.lower, root.upper = -settings.largest_step, settings.largest_step


@inlined
def _set_leaves(problem: Problem, nodes: Array) -> None:
    settings = problem.settings[0]
    if settings.objective == QUANTILE:
        directions = problem.constraints.directions
        set_quantiles(problem.rows, settings.quantile, nodes, directions, problem.work)
    for place in range(len(nodes)):
        nodes[place].value *= settings.learning_rate


@inlined
def _best_leaf(nodes: Array) -> int:
    best, greatest = -1, 0.0
    for place in range(len(nodes)):
        gain = nodes[place].gain * (nodes[place].left == 0)
        best, greatest = (place, gain) if gain > greatest else (best, greatest)
    return best


@inlined
def _prepare_scan(problem: Problem, nodes: Array) -> None:
    """Of the latest two children, or of the root."""
    settings, work, state = problem.settings[0], problem.work, problem.work.state[0]
    first = nodes[state.node].left
    if first == 0:
        root = nodes[0]
        root.sums = 0
        for shard in range(len(work.candidates)):
            root.sums += work.candidates[shard, 0].sums
        set_value(root, settings, state)
        root.value = min(max(root.value, root.lower), root.upper)
    for side in range(1 + (first > 0)):
        choose_features(
            problem.table, problem.constraints, nodes, first + side, side, settings, work
        )


@inlined
def _split(problem: Problem, nodes: Array) -> None:
    settings, work, state = problem.settings[0], problem.work, problem.work.state[0]
    node = nodes[state.node]
    left_sums = settle_split(problem.table, work.histograms[node.histogram], node, settings)
    node.left = state.n_nodes
    state.n_nodes += 2
    for side in range(2):
        child = nodes[node.left + side]
        child.parent, child.depth, child.histogram = state.node, node.depth + 1, node.histogram
        child.left = child.feature = child.gain = 0
        child.sums = node.sums - left_sums if side else left_sums
        set_value(child, settings, state)
    bound_children(nodes, state.node, problem.constraints.directions[node.feature])


@inlined
def _weigh_children(problem: Problem, nodes: Array) -> None:
    """Only the smaller one's rows are summed. The other takes over its parent's histogram."""
    work, state = problem.work, problem.work.state[0]
    node, surplus = nodes[state.node], 0  # of rows on the left
    for ranges in work.ranges:
        left, right = ranges[node.left, FITTED], ranges[node.left + 1, FITTED]
        surplus += (left[1] - left[0]) - (right[1] - right[0])
    state.smaller = node.left + (surplus > 0)
    nodes[state.smaller].histogram = state.n_nodes // 2
    smaller, larger = state.smaller, node.left + (surplus <= 0)
    nodes[smaller].weight = _weight_in(problem, smaller)
    nodes[larger].weight = (
        max(0.0, node.weight - nodes[smaller].weight) if state.node else _weight_in(problem, larger)
    )


@inlined
def _weight_in(problem: Problem, place: int) -> float:
    """Of the rows that a node is fitted to. Explanations need it."""
    total, work = 0.0, problem.work
    for ranges in work.ranges:
        members = work.order[FITTED, ranges[place, FITTED, 0] : ranges[place, FITTED, 1]]
        if not problem.settings[0].is_weighted:
            total += len(members)
            continue
        for row in members:
            total += problem.rows.weights[row]
    return total
