"""The kernel that finds each query's nearest points.

It works in the precision of its boxes, and keeps every point that rounding could make one of the k
nearest. Those few are then measured again in double precision.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core import vectors
from minrisk.core.bits import trailing_zeros
from minrisk.core.jit import inlined, kernel, unsigned
from minrisk.core.typing import Array
from minrisk.core.vectors import LANES, lanes_of, load_line
from minrisk.distances.index import Boxes
from minrisk.distances.partition import home_of
from minrisk.distances.tile import box_distances, exact_distance, fill_panel, fill_tile

#: Distances that differ by less than this share are tied, so that units cannot break a tie.
TIED = 1e-9
#: The count of a query that had more candidates than there was room for.
OVERFLOWED = -1
_FAR_SHARE = 0.25  # of the largest float, which leaves a limit room to grow


class Found(NamedTuple):
    """For each query its first `counts` points, nearest first."""

    counts: Array
    points: Array
    distances: Array


class Exclusion(NamedTuple):
    """A query passes over the points of its own unit. Both are empty if there are none."""

    of_points: Array
    of_queries: Array


class Lanes(NamedTuple):
    """The state of one panel's search."""

    panel: Array
    tile: Array
    least: Array  # by lane: after one spare, the k least distances so far, ascending
    limits: Array  # by lane: no point beyond this can matter
    marked: Array
    stack: Array
    visitors: Array  # by node: the last panel that read this leaf


@kernel
def search(
    boxes: Boxes,
    rounded: Array,
    is_manhattan: bool,
    k: int,
    growth: float,
    slacks: Array,
    rows: Array,
    row_of_point: Array,
    queries: Array,
    exclusion: Exclusion,
    lanes: Lanes,
    found: Found,
    stop: Array,
) -> None:
    """A limit is the k-th least distance times `growth`, plus the query's slack."""
    nodes, (panel, tile, least, limits, _, stack, visitors) = boxes.nodes, lanes
    for first in range(0, len(queries), lanes_of(panel)):
        n_lanes = min(lanes_of(panel), len(queries) - first)
        fill_panel(rounded[first:], panel)
        # Each query's own part of the tree comes first, to bring its limit down early.
        stack[0], n_stacked = 0, 1
        for lane in range(lanes_of(panel)):
            limits[lane] = _FAR_SHARE * np.finfo(panel.dtype).max if lane < n_lanes else -1
            for place in range(1, least.shape[1]):
                least[lane, place] = _FAR_SHARE * np.finfo(panel.dtype).max
            stack[n_stacked] = home_of(nodes, queries[first + min(lane, n_lanes - 1)], 2 * k)
            n_stacked += stack[n_stacked] != stack[n_stacked - 1]
        guide = queries[first + n_lanes // 2]
        while n_stacked and not stop[0]:
            n_stacked -= 1
            at = stack[n_stacked]
            node = nodes[at]
            if visitors[at] == first:
                continue
            gaps = box_distances(panel, boxes.lows[at], boxes.highs[at], is_manhattan)
            if not vectors.as_bits(gaps <= load_line(limits, 0)):
                continue
            if node.left:
                is_right_nearer = guide[node.column] > node.threshold
                stack[n_stacked] = node.left + 1 - is_right_nearer
                stack[n_stacked + 1], n_stacked = node.left + is_right_nearer, n_stacked + 2
                continue
            visitors[at] = first
            fill_tile(panel, boxes.points[node.start :], node.end - node.start, is_manhattan, tile)
            _read_tile(node.start, node.end, first, k, growth, slacks, exclusion, lanes, found)
        for lane in range(n_lanes):
            query = first + lane
            if found.counts[query] != OVERFLOWED:
                _drop_beyond(limits[lane], query, found)
                _confirm(rows, row_of_point, queries[query], is_manhattan, k, query, found)


@inlined
def _read_tile(
    start: int,
    end: int,
    first: int,
    k: int,
    growth: float,
    slacks: Array,
    exclusion: Exclusion,
    lanes: Lanes,
    found: Found,
) -> None:
    tile, limits, counts, width = lanes.tile, lanes.limits, found.counts, lanes_of(lanes.tile)
    n_marked = 0
    for i in range(end - start):  # listing the points that are hit spares a branch for each other
        hits = vectors.as_bits(load_line(tile, i * width) <= load_line(limits, 0))
        lanes.marked[unsigned(n_marked)], n_marked = i * width, n_marked + (hits != 0)
    for offset in lanes.marked[:n_marked]:
        point = unsigned(start) + unsigned(offset) // unsigned(width)
        hits = vectors.as_bits(load_line(tile, offset) <= load_line(limits, 0))
        while hits:
            lane = trailing_zeros(hits)
            hits &= hits - 1
            query, distance = unsigned(first + lane), tile[unsigned(offset + lane)]
            if (
                len(exclusion.of_points)
                and exclusion.of_points[point] == exclusion.of_queries[query]
            ):
                continue
            least = lanes.least[unsigned(lane)]
            _insert(distance, least, k)
            limit = least[unsigned(k)] * growth + slacks[query]
            limits[unsigned(lane)] = limit
            count = unsigned(counts[query])
            found.points[query, count], found.distances[query, count] = point, distance
            counts[query] += 1
            if counts[query] == found.points.shape[1]:
                _drop_beyond(limits[lane], query, found)
                if 4 * counts[query] > 3 * found.points.shape[1]:
                    counts[query], limits[lane] = OVERFLOWED, -1


@inlined
def _insert(distance: float, least: Array, k: int) -> None:
    """With no branch: each place takes the middle one of itself, the one before, and the new."""
    for place in range(1 + ((k - 1) & -LANES), 0, -LANES):
        before, here = vectors.load(least, place - 1), vectors.load(least, place)
        vectors.store(least, place, vectors.lesser(here, vectors.maximum(before, distance)))


@inlined
def _drop_beyond(limit: float, query: int, found: Found) -> None:
    points, distances, n_kept = found.points[query], found.distances[query], 0
    for i in range(found.counts[query]):
        points[unsigned(n_kept)], distances[unsigned(n_kept)] = points[i], distances[i]
        n_kept += distances[i] <= limit
    found.counts[query] = n_kept


@inlined
def _confirm(
    rows: Array,
    row_of_point: Array,
    row: Array,
    is_manhattan: bool,
    k: int,
    query: int,
    found: Found,
) -> None:
    count = found.counts[query]
    points, distances = found.points[query], found.distances[query]
    for i in range(count):
        distances[i] = exact_distance(row, rows[row_of_point[unsigned(points[i])]], is_manhattan)
    _sort(distances[:count], points)
    if count > k:
        _drop_beyond(distances[k - 1] * (1 + 2 * TIED), query, found)


@inlined
def _sort(distances: Array, points: Array) -> None:
    """Shell's sort, which for a few is plain insertion."""
    gap = 1
    while 40 * gap < len(distances):
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(distances)):
            distance, point, place = distances[unsigned(i)], points[unsigned(i)], i
            while place >= gap and distances[unsigned(place - gap)] > distance:
                distances[unsigned(place)] = distances[unsigned(place - gap)]
                points[unsigned(place)], place = points[unsigned(place - gap)], place - gap
            distances[unsigned(place)], points[unsigned(place)] = distance, point
        gap //= 3
