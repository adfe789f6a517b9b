"""Orders the levels of a category within a node, so that they can be scanned like numbers.

For numbers and for two classes the best subset is a cut in the order of mean response. For more
classes the order is that of the class shares' first principal component.
"""

import numpy as np

from minrisk.core import heap
from minrisk.core.bits import trailing_zeros
from minrisk.core.jit import inlined, subroutine, unsigned
from minrisk.core.typing import Array, Record
from minrisk.trees.records import BLOCK, Levels, Tally

_MOST_POWER_STEPS = 50
_SETTLED = 1e-4


@inlined
def take_levels(n_bins: int, occupied: int, tally: Tally, levels: Levels, state: Record) -> int:
    """Move the occupied bins out of the histogram, as each level's weight and deviation."""
    stride, n_lanes, histogram = state.stride, state.n_lanes, tally.histogram
    n_levels = 0
    for first in range(0, n_bins, BLOCK):
        pending = occupied
        while pending:
            slot = first + trailing_zeros(pending)
            pending &= pending - 1
            weight = 0
            for lane in range(stride):
                amount = histogram[unsigned(slot * stride + lane)]
                histogram[unsigned(slot * stride + lane)] = 0
                levels.sums[unsigned(n_levels * stride + lane)] = amount
                weight += amount if lane < n_lanes else 0
            if state.is_packed:
                weight &= (1 << state.weight_bits) - 1
            levels.bins[unsigned(n_levels)], levels.weights[unsigned(n_levels)] = slot, weight
            n_levels += weight != 0
    return n_levels


@inlined
def order_levels(n_levels: int, tally: Tally, levels: Levels, state: Record) -> float:
    """Put the levels in bins 1, 2, … in order. Return the share of variance between them."""
    keys, stride = levels.keys, state.stride
    if state.is_packed:
        explained = _deviations_of_means(n_levels, levels, state)
    else:
        explained = _first_component(n_levels, tally.totals, levels, state)
    # With the first level always low, the order does not depend on which class is called first.
    sign = -1.0 if keys[0] > 0 else 1.0
    if n_levels <= BLOCK:
        _place_by_counting(n_levels, sign, levels)
    else:
        _place_by_heap(n_levels, sign, levels)
    for level in range(n_levels):
        for lane in range(stride):
            word = unsigned(levels.place[level] * stride + lane)
            tally.histogram[word] = levels.sums[unsigned(level * stride + lane)]
    return explained


@inlined
def _deviations_of_means(n_levels: int, levels: Levels, state: Record) -> float:
    mean = (state.total >> state.weight_bits) / state.weight
    between = 0.0
    for level in range(n_levels):
        weight = levels.weights[level]
        deviation = (levels.sums[unsigned(level * state.stride)] >> state.weight_bits) / weight - mean
        levels.keys[level] = deviation
        between += weight * deviation * deviation
    return between / state.sum_of_squares


@subroutine
def _first_component(n_levels: int, totals: Array, levels: Levels, state: Record) -> float:
    """Power iteration, from the level that stands out most."""
    n_lanes, weights, deviations = state.n_lanes, levels.weights, levels.deviations
    axis, following = levels.axis[0], levels.axis[1]
    between, most, farthest = 0.0, 0.0, 0
    for level in range(n_levels):
        distance = 0.0
        for lane in range(n_lanes):
            share = levels.sums[level * state.stride + lane] / weights[level]
            deviation = share - totals[lane] / state.weight
            deviations[level * n_lanes + lane] = deviation
            distance += weights[level] * deviation * deviation
        between += distance
        if distance > most:
            most, farthest = distance, level
    impurity = 0.0
    for lane in range(n_lanes):
        axis[lane] = deviations[farthest * n_lanes + lane]
        impurity += totals[lane] * (1 - totals[lane] / state.weight)

    for _ in range(_MOST_POWER_STEPS):
        for lane in range(n_lanes):
            following[lane] = 0.0
        for level in range(n_levels):
            deviation, key = deviations[level * n_lanes :], 0.0
            for lane in range(n_lanes):
                key += deviation[lane] * axis[lane]
            levels.keys[level] = key
            for lane in range(n_lanes):
                following[lane] += weights[level] * key * deviation[lane]
        if n_levels <= 2 or _turn_axis(axis, following, n_lanes) < _SETTLED:
            break
    return between / impurity


@inlined
def _turn_axis(axis: Array, following: Array, n_lanes: int) -> float:
    """Replace the axis by the following one, at unit length. Return how far it moved, squared."""
    length = 1e-300
    for lane in range(n_lanes):
        length += following[lane] * following[lane]
    length, moved = np.sqrt(length), 0.0
    for lane in range(n_lanes):
        step = following[lane] / length - axis[lane]
        axis[lane] += step
        moved += step * step
    return moved


@inlined
def _place_by_counting(n_levels: int, sign: float, levels: Levels) -> None:
    """For a few levels, comparing every pair beats a sort: there is no branch to mispredict."""
    keys = levels.keys
    for level in range(n_levels):
        key, place = sign * keys[level], 1
        for other in range(n_levels):
            other_key = sign * keys[other]
            place += (other_key < key) | ((other_key == key) & (other < level))
        levels.place[level] = place


@subroutine
def _place_by_heap(n_levels: int, sign: float, levels: Levels) -> None:
    for level in range(n_levels):
        heap.push(levels.keys, levels.order, level, sign * levels.keys[level], level)
    for taken in range(n_levels):
        heap.pop(levels.keys, levels.order, n_levels - taken)
        levels.place[levels.order[n_levels - taken - 1]] = taken + 1


@inlined
def list_smaller_side(n_levels: int, last_place: int, levels: Levels, state: Record) -> None:
    """Send the lighter side of a cut right. Levels that the node never saw then go with most rows."""
    low_weight = 0
    for level in range(n_levels):
        low_weight += levels.weights[level] * (levels.place[level] <= last_place)
    low_goes_right = 2 * low_weight < state.weight
    n_listed = 0
    for level in range(n_levels):
        levels.going_right[unsigned(n_listed)] = levels.bins[level]
        n_listed += (levels.place[level] <= last_place) == low_goes_right
    state.n_right_levels = n_listed


@inlined
def share_beyond_chance(explained: float, n_levels: int, n_effective: float) -> float:
    """How much of the variance between levels is more than noise would give; 0 or less for none.

    Ordering L levels by their own responses fits L − 1 free parameters. On n rows of pure noise
    they explain (L − 1)/(n − 1) of the variance, give or take √(2/(L − 1)) of that. Unchecked, a
    column of many thin levels wins every node by memorising its rows.
    """
    chance = (n_levels - 1) / (n_effective - 1)
    margin = 3 * np.sqrt(2 / (n_levels - 1)) * max(0.0, 1 - chance)
    return 1 - chance * (1 + margin) * (1 + 1e-9) / explained
