"""A query's candidates for its nearest points: measured exactly, put in order, and cut to k."""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import count_ones
from minrisk.core.compiled.jit import inlined, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import exact_distance

#: Distances that differ by less than this share are tied, so that units cannot break a tie.
TIED = 1e-9
#: The count of a query that had more candidates than there was room for.
OVERFLOWED = -1
#: Up to this many are sorted by counting, for each, those that are nearer.
MOST_RANKED = 256


class Neighbours(NamedTuple):
    """For each query its first `counts` points, nearest first and then by number."""

    counts: Array
    points: Array
    distances: Array
    spare: Array  # working space for sorting

    @classmethod
    def with_capacity(cls, n_queries: int, capacity: int) -> Neighbours:
        shape = (n_queries, capacity)
        spare = np.empty((3, MOST_RANKED + LANES))
        return cls(np.zeros(n_queries, np.int64), np.empty(shape, np.int32), np.empty(shape), spare)


@inlined
def drop_beyond(limit: float, query: int, found: Neighbours) -> None:
    points = found.points[query]
    distances = found.distances[query]
    n_kept = 0
    for i in range(found.counts[query]):
        points[unsigned(n_kept)] = points[i]
        distances[unsigned(n_kept)] = distances[i]
        n_kept += distances[i] <= limit
    found.counts[query] = n_kept


@inlined
def keep_exact_nearest(
    rows: Array,
    row_of_point: Array,
    row: Array,
    is_manhattan: bool,
    k: int,
    query: int,
    found: Neighbours,
) -> None:
    count = found.counts[query]
    points, distances = found.points[query], found.distances[query, :count]
    for i in range(count):
        distances[i] = exact_distance(row, rows[row_of_point[unsigned(points[i])]], is_manhattan)
    if count <= MOST_RANKED:
        _sort_by_ranks(distances, points, found.spare)
    else:
        _shell_sort(distances, points)
    if count > k:
        drop_beyond(distances[k - 1] * (1 + 2 * TIED), query, found)


@inlined
def _sort_by_ranks(distances: Array, points: Array, spare: Array) -> None:
    given, given_points, n_placed = spare[0], spare[1], spare[2]
    simd.store(given, len(distances), simd.filled(np.inf))
    for i in range(len(distances)):
        given[i], given_points[i], n_placed[i] = distances[i], points[i], 0
    for i in range(len(distances)):
        rank = 0
        for others in range(0, len(distances), LANES):
            rank += count_ones(simd.as_bits(simd.load(given, others) < given[i]))
        place = rank + int(n_placed[unsigned(rank)])
        distances[unsigned(place)] = given[i]
        while place > rank and points[unsigned(place - 1)] > given_points[i]:
            points[unsigned(place)], place = points[unsigned(place - 1)], place - 1
        points[unsigned(place)] = given_points[i]
        n_placed[unsigned(rank)] += 1


@inlined
def _shell_sort(distances: Array, points: Array) -> None:
    gap = 1
    while 9 * gap < len(distances):
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(distances)):
            distance, point, place = distances[unsigned(i)], points[unsigned(i)], i
            key = distance, point
            while place >= gap and (distances[place - gap], points[place - gap]) > key:
                distances[unsigned(place)] = distances[unsigned(place - gap)]
                points[unsigned(place)] = points[unsigned(place - gap)]
                place = place - gap
            distances[unsigned(place)], points[unsigned(place)] = distance, point
        gap //= 3
