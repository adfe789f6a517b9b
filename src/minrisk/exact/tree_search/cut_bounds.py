"""Branch and bound over the cuts of a set of points, after ConTree (Brița and others, 2025).

Let L(t) and R(t) be the costs of the best subtrees on either side of cut t. Adding a point to a set
never lowers its best cost, and raises it by at most the point's greatest excess loss. So between
cuts u and v, with M the sum of those *max losses* over the points between two cuts,

    L(t) + R(t) ≥ max(L(u) + R(v), L(u) + R(u) − M(u, t), L(v) + R(v) − M(t, v)).

Open intervals wait in a queue. Each is narrowed by those bounds, and divided at its middle.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.record_types import record_of

#: The cuts at its ends are done, with these lower bounds on their sides. `middle` is to be tried.
INTERVAL = record_of(
    int64="ordering low high middle", float64="low_left low_right high_left high_right"
)
_MOST_OPEN = 1 << 20  # far more than any search has time to open
MOST_AT_ONCE = 16


class Cuts(NamedTuple):
    """Of a set of points, by ordering. Cut 0 has none on its left, and the last has all."""

    order: Array  # the points, ascending
    is_last: Array  # by place in that: whether a cut follows
    sizes: Array  # by cut: how many are on its left
    max_losses: Array  # by cut: their sum on its left
    last_cuts: Array

    @classmethod
    def of(cls, order: Array, ranks: Array, max_losses: Array) -> Cuts:
        shape = (len(order), order.shape[1] + 2)
        cuts = cls(
            order,
            np.empty(order.shape, bool),
            np.empty(shape, np.int32),
            np.empty(shape),
            np.empty(len(order), np.int64),
        )
        _list_cuts(ranks, max_losses, cuts)
        return cuts


class IntervalQueue(NamedTuple):
    intervals: Array  # a ring buffer
    ends: Array  # how many have been taken, and put
    taken: Array  # those whose middles are being tried

    @classmethod
    def around(cls, cuts: Cuts, empty: float, whole: float) -> IntervalQueue:
        """With one interval for each ordering, given bounds on an empty side and a whole one."""
        room = min(cuts.order.size, _MOST_OPEN) + len(cuts.order)
        intervals = np.empty(MOST_AT_ONCE + room, INTERVAL)
        queue = cls(intervals[MOST_AT_ONCE:], np.zeros(2, np.int64), intervals[:MOST_AT_ONCE])
        _open_all(cuts.last_cuts, empty, whole, queue)
        return queue


@kernel
def _list_cuts(ranks: Array, max_losses: Array, cuts: Cuts) -> None:
    for ordering in range(len(ranks)):
        order = cuts.order[ordering]
        own_ranks = ranks[ordering]
        sizes = cuts.sizes[ordering]
        before = cuts.max_losses[ordering]
        sizes[0], before[0], n_cuts, max_loss = 0, 0.0, 1, 0.0
        for place in range(len(order)):
            point = unsigned(order[place])
            max_loss += max_losses[point]
            is_last = (
                place + 1 == len(order)
                or own_ranks[point] != own_ranks[unsigned(order[unsigned(place + 1)])]
            )
            cuts.is_last[ordering, place] = is_last
            sizes[unsigned(n_cuts)] = place + 1
            before[unsigned(n_cuts)] = max_loss
            n_cuts += is_last
        cuts.last_cuts[ordering] = n_cuts - 1


@kernel
def _open_all(last_cuts: Array, empty: float, whole: float, queue: IntervalQueue) -> None:
    for ordering in range(len(last_cuts)):
        _put(ordering, 0, last_cuts[ordering], (empty, whole, whole, empty), queue)


@inlined
def _put(
    ordering: int,
    low: int,
    high: int,
    bounds: tuple[float, float, float, float],
    queue: IntervalQueue,
) -> None:
    if high - low > 1:
        new = queue.intervals[queue.ends[1] % len(queue.intervals)]
        new.ordering, new.low, new.high = ordering, low, high
        new.low_left, new.low_right, new.high_left, new.high_right = bounds
        queue.ends[1] += 1


@kernel
def take_intervals(cuts: Cuts, bound: float, most: int, queue: IntervalQueue) -> int:
    """Fill `taken` with up to so many intervals that may hold a cost below the bound."""
    n_taken = 0
    while n_taken < most and queue.ends[0] < queue.ends[1]:
        queue.taken[n_taken] = queue.intervals[queue.ends[0] % len(queue.intervals)]
        queue.ends[0] += 1
        each = queue.taken[n_taken]
        if each.low_left + each.high_right >= bound:
            continue
        max_losses = cuts.max_losses[each.ordering]
        first = _first_above(
            max_losses, each, max_losses[each.low] + each.low_left + each.low_right - bound
        )
        end = _first_above(
            max_losses, each, max_losses[each.high] - each.high_left - each.high_right + bound
        )
        each.middle = (first + end - 1) // 2
        n_taken += first < end
    return n_taken


@inlined
def _first_above(max_losses: Array, interval: Record, max_loss: float) -> int:
    low, high = interval.low + 1, interval.high
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if max_losses[unsigned(middle)] > max_loss else (middle + 1, high)
    return low


@kernel
def split_interval(number: int, left: float, right: float, queue: IntervalQueue) -> None:
    """Open the halves of a taken interval, given bounds on the two sides of its middle."""
    each = queue.taken[number]
    left, right = max(left, each.low_left), max(right, each.high_right)
    _put(each.ordering, each.low, each.middle, (each.low_left, each.low_right, left, right), queue)
    _put(
        each.ordering, each.middle, each.high, (left, right, each.high_left, each.high_right), queue
    )


@kernel
def least_possible(cuts: Cuts, queue: IntervalQueue) -> float:
    """No cut in an open interval costs less."""
    least = np.inf
    for place in range(queue.ends[0], queue.ends[1]):
        each = queue.intervals[place % len(queue.intervals)]
        max_loss = (
            cuts.max_losses[each.ordering, each.high] - cuts.max_losses[each.ordering, each.low]
        )
        valley = (each.low_left + each.low_right + each.high_left + each.high_right - max_loss) / 2
        least = min(least, max(valley, each.low_left + each.high_right))
    return least


@kernel
def partition_orders(order: Array, ordering: int, size: int, is_right: Array, sides: Array) -> None:
    """Write the orders of a cut's left side, and then of its right, into one flat array."""
    n_orderings, n_points = order.shape
    for place in range(n_points):
        is_right[order[ordering, place]] = place >= size
    left, right = 0, n_orderings * size
    for point in order.flat:
        goes_right = is_right[unsigned(point)]
        sides[unsigned(right if goes_right else left)] = point
        left, right = left + 1 - goes_right, right + goes_right
