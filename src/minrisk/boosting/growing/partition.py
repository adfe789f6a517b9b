"""Keeps each node's rows together, and adds each leaf's value to their scores."""

from minrisk.boosting.growing.record_types import FITTED, OTHERS, SCRATCH, mixed
from minrisk.core.compiled.jit import inlined, signed, subroutine, unsigned
from minrisk.core.compiled.simd import load_line, store
from minrisk.core.typing import Array, Record

_ROWS_A_STRETCH = 1 << 15
_DRAW_BITS = 15  # so that one hash serves four rows


@subroutine
def draw_rows(
    weights: Array, share: float, seed: int, start: int, end: int, order: Array, root: Array
) -> None:
    """List the rows that a tree is fitted to, and the others."""
    fitted, others, limit = order[FITTED], order[OTHERS], signed(share * (1 << _DRAW_BITS))
    n_fitted, draws = 0, 0
    for row in range(start, end):
        if share < 1:
            draws = draws >> _DRAW_BITS if row & 3 else mixed(seed + row)
        fitted[unsigned(start + n_fitted)] = others[unsigned(row - n_fitted)] = row
        n_fitted += (weights[unsigned(row)] > 0) & (draws & ((1 << _DRAW_BITS) - 1) <= limit)
    root[FITTED, 0], root[FITTED, 1] = start, start + n_fitted
    root[OTHERS, 0], root[OTHERS, 1] = start, end - n_fitted


@subroutine
def divide_rows(bins: Array, node: Record, place: int, order: Array, ranges: Array) -> None:
    """Rows keep their order on each side, so that they are always read forward."""
    low, width = node.low, unsigned(node.high - node.low)
    for kind in (FITTED, OTHERS):
        start, end = ranges[place, kind, 0], ranges[place, kind, 1]
        members, right, n_left = order[kind, start:end], order[SCRATCH, start:end], 0
        for i in range(len(members)):
            row = members[i]
            members[unsigned(n_left)] = right[unsigned(i - n_left)] = row
            n_left += unsigned(bins[row] - low) <= width
        _copy(right[: len(members) - n_left], members[n_left:])
        ranges[node.left, kind, 0], ranges[node.left, kind, 1] = start, start + n_left
        ranges[node.left + 1, kind, 0], ranges[node.left + 1, kind, 1] = start + n_left, end


@inlined
def _copy(source: Array, target: Array) -> None:
    whole = len(source) - len(source) % 16
    for i in range(0, whole, 16):
        store(target, i, load_line(source, i))
    for i in range(whole, len(source)):
        target[unsigned(i)] = source[unsigned(i)]


@subroutine
def update_scores(
    scores: Array, start: int, end: int, nodes: Array, order: Array, ranges: Array
) -> None:
    """A stretch of the rows at a time, which stays in cache. It uses up the leaves' ranges."""
    for limit in range(start + _ROWS_A_STRETCH, end + _ROWS_A_STRETCH, _ROWS_A_STRETCH):
        for place in range(len(nodes)):
            value = nodes[place].value
            for kind in range(2 * (nodes[place].left == 0)):
                members, i, last = order[kind], ranges[place, kind, 0], ranges[place, kind, 1]
                while i < last and members[unsigned(i)] < limit:
                    scores[members[unsigned(i)]] += value
                    i += 1
                ranges[place, kind, 0] = i
