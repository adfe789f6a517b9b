"""The compiled loop that finds each query's nearest points.

It works in the precision of its boxes, and keeps every point that rounding could make one of the k
nearest. Those few are then measured again in double precision.

Each query has one lane of a vector, and all lanes move together without branching. A column of
vectors holds each lane's least distances in order. New ones are inserted by compare-exchange.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import prefetch, trailing_zeros
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import Vector, lanes_of, load_line
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import (
    ABSOLUTES,
    box_distances,
    fill_batch,
    fill_tile,
    lengths_in,
)
from minrisk.distances.kd_tree import BoundingBoxes, Exclusion, exclude_own_unit
from minrisk.distances.nearest_candidates import (
    OVERFLOWED,
    Neighbours,
    drop_beyond,
    keep_exact_nearest,
)

#: New distances wait in this many vectors, and are merged in once some lane has filled them.
WAITING = 4
_FAR_SHARE = 0.25  # of the largest float, which leaves a limit room to grow


class CandidateRule(NamedTuple):
    """A query's limit is its k-th least distance times `growth`, plus its slack."""

    formula: int
    k: int
    growth: float
    slack: float  # times the query's squared length or, for `ABSOLUTES`, its length


class SearchState(NamedTuple):
    """The state of one batch's search."""

    batch: Array
    tile: Array
    least: Array  # vectors: those waiting, and then the k least
    hits: Array  # vectors: the distances of each point that was within some lane's limit
    hit_points: Array
    stack: Array
    last_visits: Array  # by node: the last batch that read this leaf


@kernel
def search(
    boxes: BoundingBoxes,
    rule: CandidateRule,
    rounded: Array,
    start_nodes: Array,
    rows: Array,
    row_of_point: Array,
    queries: Array,
    chosen: Array,
    exclusion: Exclusion,
    state: SearchState,
    found: Neighbours,
    stop: Array,
) -> None:
    """`rounded` has the chosen queries as points. Each searches its start node first."""
    width, is_manhattan = lanes_of(state.batch), rule.formula == ABSOLUTES
    for first in range(0, len(chosen), width):
        fill_batch(rounded[first:], state.batch)
        _find_candidates(
            boxes,
            rule,
            first,
            start_nodes[first : first + width],
            rounded,
            exclusion,
            state,
            found,
            stop,
        )
        for query in range(first, min(first + width, len(chosen))):
            for point in found.points[query, : max(0, found.counts[query])]:
                prefetch(rows, row_of_point[unsigned(point)] * rows.shape[1])
        for query in range(first, min(first + width, len(chosen))):
            if found.counts[query] != OVERFLOWED:
                keep_exact_nearest(
                    rows, row_of_point, queries[chosen[query]], is_manhattan, rule.k, query, found
                )


@inlined
def _find_candidates(
    boxes: BoundingBoxes,
    rule: CandidateRule,
    first: int,
    start_nodes: Array,
    rounded: Array,
    exclusion: Exclusion,
    state: SearchState,
    found: Neighbours,
    stop: Array,
) -> None:
    batch, tile, least, _, _, stack, last_visits = state
    lengths = lengths_in(batch)
    is_manhattan = rule.formula == ABSOLUTES
    lengths = lengths + 1e-26  # in case it has underflowed
    slacks = (simd.root(lengths) if is_manhattan else lengths) * rule.slack
    limits = far = simd.zeros_like(lengths) + _FAR_SHARE * np.finfo(batch.dtype).max
    for place in range(0, len(least), lanes_of(batch)):
        simd.store(least, place, far)
    stack[0] = 0
    n_stacked = 1
    n_hits = 0
    guide = rounded[first + len(start_nodes) // 2]
    for start_node in start_nodes:  # they bring the limits down early
        stack[n_stacked] = start_node
        n_stacked += start_node != stack[n_stacked - 1]
    while n_stacked and not stop[0]:
        n_stacked -= 1
        at = stack[n_stacked]
        node = boxes.nodes[at]
        if last_visits[at] == first:
            continue
        if not simd.as_bits(
            box_distances(batch, boxes.lows[at], boxes.highs[at], is_manhattan) <= limits
        ):
            continue
        if node.left:
            is_right_nearer = guide[node.column] > boxes.highs[node.left, node.column]
            stack[n_stacked] = node.left + 1 - is_right_nearer
            stack[n_stacked + 1] = node.left + is_right_nearer
            n_stacked = n_stacked + 2
            continue
        last_visits[at], n_points = first, node.end - node.start
        fill_tile(batch, boxes.points[node.start :], n_points, rule.formula, tile)
        exclude_own_unit(exclusion, first, node.start, n_points, tile)
        if n_hits + n_points >= len(state.hit_points):
            _add_candidates(n_hits, limits, first, len(start_nodes), state, found)
            n_hits = 0
        n_before = n_hits
        n_hits = _note_hits(node.start, n_points, limits, n_hits, state)
        for hit in range(n_before, n_hits):
            place = state.hit_points[unsigned(hit)] - node.start
            distances = load_line(tile, place * lanes_of(batch))
            simd.store(state.hits, hit * lanes_of(batch), distances)
            last = _add_to_waiting(simd.where(distances <= limits, distances, far), least)
            if simd.as_bits(last < far):
                limits = simd.multiply_add(_merge_waiting(least, far), rule.growth, slacks)
    limits = simd.multiply_add(_merge_waiting(least, far), rule.growth, slacks)
    _add_candidates(n_hits, limits, first, len(start_nodes), state, found)


@inlined
def _note_hits(start: int, n_points: int, limits: Vector, n_hits: int, state: SearchState) -> int:
    for i in range(n_points):
        state.hit_points[unsigned(n_hits)] = start + i
        n_hits += simd.as_bits(load_line(state.tile, i * lanes_of(state.tile)) <= limits) != 0
    return n_hits


@inlined
def _compare_exchange(new: Vector, here: Vector) -> tuple[Vector, Vector]:
    """Lane by lane: the greater, which moves on, and the lesser, which stays."""
    return simd.maximum(here, new), simd.lesser(here, new)


@inlined
def _add_to_waiting(distances: Vector, least: Array) -> Vector:
    """Return the last of those that wait."""
    for place in range(WAITING):
        distances, stays = _compare_exchange(distances, load_line(least, place * lanes_of(least)))
        simd.store(least, place * lanes_of(least), stays)
    return stays


@inlined
def _merge_waiting(least: Array, far: Vector) -> Vector:
    """Return each lane's k-th least distance."""
    width = lanes_of(least)
    a, b = load_line(least, 0), load_line(least, width)
    c, d = load_line(least, 2 * width), load_line(least, 3 * width)
    for place in range(WAITING):
        simd.store(least, place * width, far)
    here = far
    for place in range(WAITING * width, len(least), width):
        a, here = _compare_exchange(a, load_line(least, place))
        b, here = _compare_exchange(b, here)
        c, here = _compare_exchange(c, here)
        d, here = _compare_exchange(d, here)
        simd.store(least, place, here)
    return here


@inlined
def _without_lowest_bit(mask: int) -> int:
    return mask & (mask - 1)


@inlined
def _add_candidates(
    n_hits: int, limits: Vector, first: int, n_lanes: int, state: SearchState, found: Neighbours
) -> None:
    """Add each hit to the candidates of the queries whose limits it is still within."""
    width, capacity, open_lanes = lanes_of(state.hits), found.points.shape[1], 0
    for lane in range(n_lanes):
        if found.counts[first + lane] != OVERFLOWED:
            drop_beyond(simd.lane_of(limits, lane), first + lane, found)
            open_lanes |= 1 << lane
    for hit in range(n_hits):
        within = simd.as_bits(load_line(state.hits, hit * width) <= limits) & open_lanes
        while within:
            lane = trailing_zeros(within)
            within = _without_lowest_bit(within)
            query = unsigned(first + lane)
            count = unsigned(found.counts[query])
            found.points[query, count] = state.hit_points[hit]
            found.distances[query, count] = state.hits[unsigned(hit * width + lane)]
            found.counts[query] += 1
            if found.counts[query] == capacity:
                found.counts[query], open_lanes = OVERFLOWED, open_lanes ^ (1 << lane)
