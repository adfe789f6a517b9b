"""The compiled loop that sums kernel weights round each query, at several bandwidths in one pass.

A query takes points in the tree's order, and only those within its own reach. So the others in its
batch change nothing, not even the rounding.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, kernel, signed, unsigned
from minrisk.core.compiled.simd import Vector, lanes_of, load_line
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import SQUARES, box_distances, fill_batch, fill_tile
from minrisk.distances.kd_tree import BoundingBoxes, Exclusion, exclude_own_unit
from minrisk.distances.point_weights import PointWeights
from minrisk.distances.smoothing_kernels import GAUSSIAN, heights

_DOUBLED = -1


class Kernel(NamedTuple):
    profile: int
    factors: Array  # one over each bandwidth's square, ascending
    reach: float  # the greatest u² that counts
    formula: int = SQUARES


@kernel
def add_kernel_sums(
    boxes: BoundingBoxes,
    point_weights: PointWeights,
    pairs: Array,
    smoothing: Kernel,
    queries: Array,
    offsets: Array,
    exclusion: Exclusion,
    batch: Array,
    tile: Array,
    weights: Array,
    stack: Array,
    sums: Array,
    stop: Array,
) -> None:
    """`sums` is batches × bandwidths × (slots × lanes). Squared distances count from `offsets`.

    `offsets` and the queries' units are padded.
    """
    lanes = lanes_of(batch)
    profile, factors, reach, formula = smoothing
    for first in range(0, len(queries), lanes):
        fill_batch(queries[first:], batch)
        offset = load_line(offsets, first)
        stack[0] = 0
        n_stacked = 1
        while n_stacked and not stop[0]:
            n_stacked -= 1
            at = stack[n_stacked]
            node = boxes.nodes[at]
            gaps = box_distances(batch, boxes.lows[at], boxes.highs[at], False) - offset
            if not simd.as_bits(gaps * factors[0] <= reach):
                continue
            if node.left:
                stack[n_stacked], stack[n_stacked + 1] = node.left + 1, node.left
                n_stacked += 2
                continue
            n_points = node.end - node.start
            fill_tile(batch, boxes.points[node.start :], n_points, formula, tile)
            exclude_own_unit(exclusion, first, node.start, n_points, tile)
            for b in range(len(factors)):
                if not simd.as_bits(gaps * factors[b] <= reach):
                    break
                # Doubling a Gaussian's factor squares its weights, which spares the exponential.
                is_doubled = (
                    profile == GAUSSIAN and b >= 2 and abs(factors[b] / factors[b - 2] - 2) < 1e-14
                )
                _weigh(
                    profile, is_doubled, tile, n_points, offset, factors[b], reach, weights[b & 1]
                )
                own_sums = sums[first // lanes, b]
                if len(pairs):
                    _add_pairs(pairs[node.start :], n_points, weights[b & 1], own_sums)
                else:
                    _add_to_slots(point_weights, node.start, n_points, weights[b & 1], own_sums)


@inlined
def _weigh(
    profile: int,
    is_doubled: bool,
    tile: Array,
    n_points: int,
    offset: Vector,
    factor: float,
    reach: float,
    weights: Array,
) -> None:
    if is_doubled:  # each call is compiled to a loop of its own
        _weigh_by(signed(_DOUBLED), tile, n_points, offset, factor, reach, weights)
    elif profile == GAUSSIAN:
        _weigh_by(signed(GAUSSIAN), tile, n_points, offset, factor, reach, weights)
    else:
        _weigh_by(profile, tile, n_points, offset, factor, reach, weights)


@inlined
def _weigh_by(
    profile: int,
    tile: Array,
    n_points: int,
    offset: Vector,
    factor: float,
    reach: float,
    weights: Array,
) -> None:
    for place in range(0, n_points * lanes_of(tile), lanes_of(tile)):
        squares = (load_line(tile, place) - offset) * factor
        if profile == _DOUBLED:
            weight = load_line(weights, place) * load_line(weights, place)
        else:
            weight = heights(profile, simd.minimum(simd.maximum(squares, 0), reach))
        simd.store(weights, place, simd.where(squares <= reach, weight, 0))


@inlined
def _add_pairs(pairs: Array, n_points: int, weights: Array, sums: Array) -> None:
    """Up to two sums, which can stay in registers."""
    lanes, model = lanes_of(weights), simd.extend(load_line(weights, 0), np.float64)
    last = len(sums) - lanes
    first, second = simd.load_like(sums, 0, model), simd.load_like(sums, last, model)
    for i in range(n_points):
        weight = simd.extend(load_line(weights, i * lanes), np.float64)
        first = simd.multiply_add(weight, pairs[unsigned(i), 0], first)
        second = simd.multiply_add(weight, pairs[unsigned(i), 1], second)
    simd.store(sums, last, second)
    simd.store(sums, 0, first)


@inlined
def _add_to_slots(
    point_weights: PointWeights, start: int, n_points: int, weights: Array, sums: Array
) -> None:
    lanes, starts = lanes_of(weights), point_weights.starts[start:]
    for i in range(n_points):
        weight = simd.extend(load_line(weights, i * lanes), np.float64)
        for entry in range(starts[i], starts[unsigned(i + 1)]):
            place = point_weights.slots[unsigned(entry)] * lanes
            before = simd.load_like(sums, place, weight)
            simd.store(
                sums,
                place,
                simd.multiply_add(weight, point_weights.amounts[unsigned(entry)], before),
            )
