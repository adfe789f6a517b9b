"""The best tree of depth two, trying as many first cuts at once as a vector has lanes.

Each point has a vector that says, lane by lane, whether it is left of that lane's cut. One sweep
along an ordering then scores every second cut in it, on both sides of all the first ones.
Single precision is used only where it is exact: for excess losses that are small whole numbers.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import (
    Vector,
    lane_of,
    lanes_of,
    load_line,
    maximum,
    minimum,
    multiply_add,
)
from minrisk.core.typing import Array
from minrisk.exact.tree_search.cut_bounds import Cuts, IntervalQueue, split_interval, take_intervals
from minrisk.trees.growing.record_types import record_of

#: The best so far: its cost, its first cut, and whether each side is split again.
BEST = record_of(float64="cost", int64="ordering size", bool="left right")


class SweepBuffers(NamedTuple):
    excess_losses: Array  # points × classes
    is_left: Array  # vectors, by point
    by_class: Array  # 4 × vectors by class: each side's excess losses in all, and so far
    alpha: float
    tolerance: float


@kernel
def search_depth_two(
    cuts: Cuts,
    queue: IntervalQueue,
    buffers: SweepBuffers,
    may_split: tuple[bool, bool],
    floor: float,
    most_rounds: int,
    bests: Array,
) -> bool:
    """Improve on `bests[0]`. Return whether no better is left; if not, call it again."""
    best, alpha = bests[0], buffers.alpha
    for _ in range(most_rounds):
        bound = best.cost - buffers.tolerance
        n_taken = (
            take_intervals(cuts, bound, lanes_of(buffers.is_left), queue) if bound > floor else 0
        )
        if n_taken == 0:
            return True
        leaves = stumps = _mark_sides(cuts, queue.taken[:n_taken], buffers)
        if may_split[0] or may_split[1]:
            is_binary = buffers.excess_losses.shape[1] == 2
            stumps = (
                _sweep_two_classes(cuts, buffers) if is_binary else _sweep(cuts, buffers, leaves)
            )
        for lane in range(n_taken):
            left, splits_left = _cheaper(
                lane_of(leaves[0], lane), lane_of(stumps[0], lane), may_split[0], alpha
            )
            right, splits_right = _cheaper(
                lane_of(leaves[1], lane), lane_of(stumps[1], lane), may_split[1], alpha
            )
            if left + right < best.cost - buffers.tolerance:
                each = queue.taken[lane]
                best.cost = left + right
                best.ordering = each.ordering
                best.size = cuts.sizes[each.ordering, each.middle]
                best.left, best.right = splits_left, splits_right
            split_interval(lane, left, right, queue)
    return False


@inlined
def _cheaper(leaf: float, stump: float, may_split: bool, alpha: float) -> tuple[float, bool]:
    splits = may_split and stump + alpha < leaf
    return stump + 2 * alpha if splits else leaf + alpha, splits


@inlined
def _mark_sides(cuts: Cuts, taken: Array, buffers: SweepBuffers) -> tuple[Vector, Vector]:
    """Also total each side's excess losses, and return its cost as a leaf."""
    excess_losses, is_left, by_class, _, _ = buffers
    lanes = lanes_of(buffers.is_left)
    zeros = simd.zeros_like(load_line(is_left, 0))
    for point in cuts.order[0]:
        simd.store(is_left, point * lanes, zeros)
    for lane, each in enumerate(taken):
        for point in cuts.order[each.ordering, : cuts.sizes[each.ordering, each.middle]]:
            is_left[unsigned(point * lanes + lane)] = 1
    least_left = least_right = zeros + np.inf
    for k in range(excess_losses.shape[1]):
        left = whole = zeros
        for point in cuts.order[0]:
            excess_loss = excess_losses[unsigned(point), k]
            left = multiply_add(load_line(is_left, point * lanes), excess_loss, left)
            whole = whole + excess_loss
        simd.store(by_class[0], k * lanes, left)
        simd.store(by_class[1], k * lanes, whole - left)
        least_left, least_right = minimum(left, least_left), minimum(whole - left, least_right)
    return least_left, least_right


@inlined
def _sweep_two_classes(cuts: Cuts, buffers: SweepBuffers) -> tuple[Vector, Vector]:
    """A stump switches class where the running gain is greatest, or least."""
    excess_losses, is_left, by_class, _, _ = buffers
    lanes = lanes_of(buffers.is_left)
    zeros = simd.zeros_like(load_line(is_left, 0))
    most_left = least_left = most_right = least_right = zeros
    for ordering in range(len(cuts.order)):
        order = cuts.order[ordering]
        is_last = cuts.is_last[ordering]
        left = zeros
        whole = lane_of(zeros, 0)
        for place in range(len(order) if cuts.last_cuts[ordering] > 1 else 0):
            point = unsigned(order[place])
            gain = excess_losses[point, 0] - excess_losses[point, 1]
            left = multiply_add(load_line(is_left, point * unsigned(lanes)), gain, left)
            whole = whole + gain
            if is_last[place]:
                most_left = maximum(left, most_left)
                least_left = minimum(left, least_left)
                most_right = maximum(whole - left, most_right)
                least_right = minimum(whole - left, least_right)
    return (
        minimum(load_line(by_class[0], 0) - most_left, load_line(by_class[0], lanes) + least_left),
        minimum(
            load_line(by_class[1], 0) - most_right, load_line(by_class[1], lanes) + least_right
        ),
    )


@inlined
def _sweep(
    cuts: Cuts, buffers: SweepBuffers, leaves: tuple[Vector, Vector]
) -> tuple[Vector, Vector]:
    excess_losses, is_left, by_class, _, _ = buffers
    lanes = lanes_of(buffers.is_left)
    best_left, best_right = leaves
    zeros = simd.zeros_like(leaves[0])
    for ordering in range(len(cuts.order)):
        by_class[2:] = 0
        for place in range(cuts.order.shape[1] if cuts.last_cuts[ordering] > 1 else 0):
            point = unsigned(cuts.order[ordering, place])
            on_left = load_line(is_left, point * unsigned(lanes))
            a = b = c = d = zeros + np.inf  # the least excess loss in each of the four leaves
            for k in range(excess_losses.shape[1]):
                left = multiply_add(
                    on_left, excess_losses[point, k], load_line(by_class[2], k * lanes)
                )
                right = multiply_add(
                    1 - on_left, excess_losses[point, k], load_line(by_class[3], k * lanes)
                )
                simd.store(by_class[2], k * lanes, left)
                simd.store(by_class[3], k * lanes, right)
                a, b = minimum(left, a), minimum(load_line(by_class[0], k * lanes) - left, b)
                c, d = minimum(right, c), minimum(load_line(by_class[1], k * lanes) - right, d)
            if cuts.is_last[ordering, place]:
                best_left, best_right = minimum(a + b, best_left), minimum(c + d, best_right)
    return best_left, best_right
