"""The best tree of any depth, by branch and bound down to depth two.

A tree's *cost* is its excess loss plus alpha for each leaf.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled.simd import LINE_BYTES
from minrisk.core.typing import Array
from minrisk.exact.optimality_certificate import Clock
from minrisk.exact.tree_search.cut_bounds import (
    Cuts,
    IntervalQueue,
    least_possible,
    partition_orders,
    split_interval,
    take_intervals,
)
from minrisk.exact.tree_search.depth_two import BEST, SweepBuffers, search_depth_two

_STEPS_A_CALL = 10**7
_MOST_EXACT_IN_SINGLE = 2**23
_ROUNDING = 1e-12


class Subtree(NamedTuple):
    """A split: the points ranked above `last_left` go right. A side is None for a leaf."""

    ordering: int
    last_left: int
    left: "Subtree | None"
    right: "Subtree | None"


#: A side that takes whichever single split is best. It is found only for the tree that wins.
STUMP = Subtree(-1, -1, None, None)


class SearchResult(NamedTuple):
    subtree: Subtree | None
    cost: float  # of that subtree
    least: float  # no tree costs less


class Search:
    def __init__(self, ranks: Array, excess_losses: Array, alpha: float, clock: Clock) -> None:
        self.ranks = ranks
        self.excess_losses = excess_losses
        self.max_losses = excess_losses.max(axis=1)
        self.alpha, self.clock = alpha, clock
        self.tolerance = _ROUNDING * float(self.max_losses.sum())
        is_small = not (excess_losses % 1).any() and self.max_losses.sum() < _MOST_EXACT_IN_SINGLE
        kind = np.dtype(np.float32 if is_small else float)
        lanes = LINE_BYTES // kind.itemsize
        n_points, n_classes = excess_losses.shape
        is_left = np.zeros(n_points * lanes, kind)
        by_class = np.zeros((4, n_classes * lanes), kind)
        self.buffers = SweepBuffers(
            excess_losses.astype(kind), is_left, by_class, alpha, self.tolerance
        )
        self.is_right = np.empty(n_points, bool)

    def solve(
        self, order: Array, depth: int, n_leaves: int, bound: float = np.inf, floor: float = 0.0
    ) -> SearchResult:
        """The best tree within these limits, if it costs less than `bound`. None is below `floor`.

        If none does, or time runs out, it is the best that was met on the way.
        """
        leaf = float(self.excess_losses.take(order[0], axis=0).sum(axis=0).min()) + self.alpha
        if self.alpha:
            n_leaves = int(min(n_leaves, min(leaf, bound) / self.alpha + 1))
        depth = min(depth, n_leaves - 1, order.shape[1] - 1)
        n_leaves = min(n_leaves, 2**depth)
        floor = max(floor, min(leaf, 2 * self.alpha))
        best = SearchResult(None, leaf, min(leaf, bound))
        if depth <= 0 or min(leaf, bound) <= floor + self.tolerance:
            return best._replace(least=max(best.least, floor))
        whole = self.alpha
        if depth > 2:  # a shallower tree is the one to beat, and bounds a side that has every point
            best = self.solve(order, depth - 1, n_leaves, bound, floor)
            whole = best.least
        cuts = Cuts.of(order, self.ranks, self.max_losses)
        least = np.inf
        most_a_side = 2 ** (depth - 1)
        improve = self._branch if depth > 2 else self._sweep
        fewest = max(1, n_leaves - most_a_side)
        for n_left in range(fewest, min(most_a_side, n_leaves - 1) + 1):
            if n_left > fewest and self.clock.has_run_out():
                return best._replace(least=floor)
            queue = IntervalQueue.around(cuts, self.alpha, whole)
            leaves = (n_left, n_leaves - n_left)
            best, unseen = improve(cuts, queue, depth, leaves, best, bound, floor)
            least = min(least, unseen)
        return best._replace(least=max(floor, min(least, best.cost, bound)))

    def _sweep(
        self,
        cuts: Cuts,
        queue: IntervalQueue,
        depth: int,
        leaves: tuple[int, int],
        best: SearchResult,
        bound: float,
        floor: float,
    ) -> tuple[SearchResult, float]:
        """Search at depth two. Also return a lower bound on the trees that time did not allow."""
        bests = np.zeros(1, BEST)
        may_split = (leaves[0] > 1, leaves[1] > 1)
        bests["cost"] = bound = min(bound, best.cost)
        most_rounds = 1 + _STEPS_A_CALL // (cuts.order.size * self.excess_losses.shape[1])
        unseen = np.inf
        while not search_depth_two(cuts, queue, self.buffers, may_split, floor, most_rounds, bests):
            if self.clock.has_run_out():
                unseen = least_possible(cuts, queue)
                break
        cost, ordering, size, *splits = bests.item()
        if cost < bound:
            sides = (STUMP if each else None for each in splits)
            best = SearchResult(
                Subtree(ordering, self._last_rank(cuts, ordering, size), *sides), cost, 0.0
            )
        return best, unseen

    def _branch(
        self,
        cuts: Cuts,
        queue: IntervalQueue,
        depth: int,
        leaves: tuple[int, int],
        best: SearchResult,
        bound: float,
        floor: float,
    ) -> tuple[SearchResult, float]:
        unseen = np.inf
        while (wanted := min(bound, best.cost) - self.tolerance) > floor:
            if self.clock.has_run_out():
                return best, min(unseen, least_possible(cuts, queue))
            if not take_intervals(cuts, wanted, 1, queue):
                break
            ordering, low, high, middle, least_left, _, _, least_right = queue.taken[0].item()
            size = int(cuts.sizes[ordering, middle])
            max_losses = cuts.max_losses[ordering]
            left_order, right_order = self.sides_of(cuts.order, ordering, size)
            # Costs beyond the bound are worth knowing too, as far as they rule out cuts nearby.
            useful = wanted + max(
                max_losses[middle] - max_losses[low], max_losses[high] - max_losses[middle]
            )
            left = self.solve(left_order, depth - 1, leaves[0], useful - least_right, least_left)
            right = self.solve(right_order, depth - 1, leaves[1], useful - left.least, least_right)
            if (cost := left.cost + right.cost) < wanted:
                best = SearchResult(
                    Subtree(
                        ordering, self._last_rank(cuts, ordering, size), left.subtree, right.subtree
                    ),
                    cost,
                    0.0,
                )
            unseen = min(unseen, left.least + right.least)
            split_interval(0, left.least, right.least, queue)
        return best, unseen

    def _last_rank(self, cuts: Cuts, ordering: int, size: int) -> int:
        return int(self.ranks[ordering, cuts.order[ordering, size - 1]])

    def _best_stump(self, order: Array) -> Subtree:
        stumps = []
        for ordering, points in enumerate(order):
            ranks = self.ranks[ordering, points]
            left = self.excess_losses[points].cumsum(axis=0)
            costs = (left.min(axis=1) + (left[-1] - left).min(axis=1))[:-1]
            costs[ranks[:-1] == ranks[1:]] = np.inf
            stumps.append((costs.min(), ordering, int(ranks[costs.argmin()])))
        return Subtree(min(stumps)[1], min(stumps)[2], None, None)

    def sides_of(self, order: Array, ordering: int, size: int) -> tuple[Array, Array]:
        sides = np.empty(order.size, order.dtype)
        n_left = len(order) * size
        partition_orders(order, ordering, size, self.is_right, sides)
        return sides[:n_left].reshape(len(order), -1), sides[n_left:].reshape(len(order), -1)

    def with_stumps_found(self, subtree: Subtree | None, order: Array) -> Subtree | None:
        """With each `STUMP` replaced by its split."""
        if subtree is STUMP:
            return self._best_stump(order)
        if subtree is None:
            return None
        size = np.count_nonzero(self.ranks[subtree.ordering, order[0]] <= subtree.last_left)
        left, right = self.sides_of(order, subtree.ordering, int(size))
        return subtree._replace(
            left=self.with_stumps_found(subtree.left, left),
            right=self.with_stumps_found(subtree.right, right),
        )
