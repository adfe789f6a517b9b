"""Exact nearest points, with all those that tie for the last place."""

from collections.abc import Callable

import numpy as np

from minrisk.core.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.core.vectors import LANES, LINE_BYTES
from minrisk.distances.index import Index
from minrisk.distances.partition import MOST_DEPTH
from minrisk.distances.search import OVERFLOWED, TIED, Exclusion, Found, Lanes, search

NO_EXCLUSION = Exclusion(np.empty(0), np.empty(0))
_EPSILON = float(np.finfo(np.float32).eps)
_TRADE = 2e-4  # (a + b)² ≤ (1 + t)a² + (1 + 1/t)b², for any t
_MOST_CANDIDATES = 1 << 21


def room_for(k: int) -> int:
    return 3 * k + 32


def exclusion_of(exclusion: Exclusion, chosen: Array) -> Exclusion:
    """For some of the queries."""
    if len(exclusion.of_points) == 0:
        return exclusion
    return Exclusion(exclusion.of_points, exclusion.of_queries[chosen])


def with_nearest(
    use: Callable[[Found, Array], Array],
    index: Index,
    queries: Array,
    k: int,
    exclusion: Exclusion = NO_EXCLUSION,
) -> Array:
    """`use` takes what was found for some queries, and their numbers, and has a row for each.

    A query with too many candidates is searched again, in double precision and with more room.
    """
    k = min(k, len(index))
    room, pending = room_for(k), np.arange(len(queries))
    parts: list[tuple[Array, Array]] = []
    while not parts or len(pending):
        is_first, size, overflowed = not parts, 1 + _MOST_CANDIDATES // room, []
        for start in range(0, max(1, len(pending)), size):
            chosen = pending[start : start + size]
            found = _search(
                index, queries[chosen], k, exclusion_of(exclusion, chosen), room, is_first
            )
            overflowed.append(chosen[found.counts == OVERFLOWED])
            parts.append((chosen, use(found, chosen)))
        pending, room = np.concatenate(overflowed), 8 * room
    if len(parts) == 1:
        return parts[0][1]
    out = np.empty((len(queries), *parts[0][1].shape[1:]), parts[0][1].dtype)
    for chosen, part in parts:
        out[chosen] = part
    return out


def _search(
    index: Index, queries: Array, k: int, exclusion: Exclusion, room: int, is_single: bool
) -> Found:
    if is_single:
        boxes = index.single
        # Rounding moves a query and a point near it by half an epsilon of their length each, and
        # can so err both on the k-th distance and on another.
        rounded, growth = index.in_single(queries), 1 + _TRADE + (queries.shape[1] + 8) * _EPSILON
        if index.is_manhattan:
            slacks = 3 * _EPSILON * np.abs(rounded).sum(axis=1, dtype=float) + 1e-30
        else:
            lengths = np.einsum("ij,ij->i", rounded, rounded, dtype=float)
            slacks = 9 * _EPSILON**2 / _TRADE * lengths + 1e-30
    else:
        boxes, rounded, growth, slacks = index.double, queries, 1 + 4 * TIED, np.zeros(len(queries))
    kind, n_lanes = rounded.dtype, LINE_BYTES // rounded.itemsize
    lanes = Lanes(
        *index.space(kind),
        least=np.zeros((n_lanes, k + LANES), kind),
        limits=np.empty(n_lanes, kind),
        marked=np.empty(index.leaf_size + 1, np.int64),
        stack=np.empty(MOST_DEPTH + 2 + n_lanes, np.int64),
        visitors=np.full(len(index.nodes), -1, np.int32),
    )
    shape, stop = (len(queries), room), stop_flag()
    found = Found(np.zeros(len(queries), np.int64), np.empty(shape, np.int32), np.empty(shape))
    search(
        boxes, rounded, index.is_manhattan, k, growth, slacks,
        index.rows, index.row_of_point, queries, exclusion, lanes, found, stop,
    )  # fmt: skip
    if stop[0]:
        raise KeyboardInterrupt
    if is_single:  # a distance beyond single precision's range is never a candidate
        found.counts[found.counts < k] = OVERFLOWED
    return found
