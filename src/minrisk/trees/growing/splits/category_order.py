"""Orders the levels of a category within a node, so that they can be scanned like numbers.

For numbers and for two classes the best subset is a cut in the order of mean response. For more
classes the order is that of the class shares' first principal component.
"""

import numpy as np

from minrisk.core.compiled import heap
from minrisk.core.compiled.bits import trailing_zeros
from minrisk.core.compiled.jit import inlined, subroutine, unsigned
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.record_types import BLOCK, LevelBuffers
from minrisk.trees.growing.splits.histogram import occupied_bins

_MOST_POWER_STEPS = 50
_SETTLED = 1e-4


@inlined
def put_in_order(histogram: Array, stride: int, levels: LevelBuffers, state: Record) -> None:
    """Put the levels back in the histogram's first bins, in order."""
    n_levels = state.n_entries
    if state.n_fields > 2 and n_levels > 2:
        _project_on_first_component(n_levels, state.n_fields, levels)
    # With the first level always low, the order does not depend on which class is called first.
    sign = -1.0 if levels.keys[0] > 0 else 1.0
    if n_levels <= BLOCK:
        _place_by_counting(n_levels, sign, levels)
    else:
        _place_by_heap(n_levels, sign, levels)
    for word in range(state.n_words):
        for level in range(n_levels):
            bin_index = unsigned(word * stride + levels.place[level])
            histogram[bin_index] = levels.sums[unsigned(level * state.n_words + word)]


@inlined
def take_levels(
    histogram: Array, stride: int, n_bins: int, levels: LevelBuffers, state: Record
) -> int:
    """Move the occupied bins out of the histogram, and return their count."""
    n_levels, n_words = 0, state.n_words
    for first in range(0, n_bins, BLOCK):
        pending = occupied_bins(histogram[first:], stride, state)
        while pending:
            bin_index = first + trailing_zeros(pending)
            pending &= pending - 1
            for word in range(n_words):
                place = unsigned(word * stride + bin_index)
                levels.sums[unsigned(n_levels * n_words + word)] = histogram[place]
                histogram[place] = 0
            levels.bins[unsigned(n_levels)] = bin_index
            levels.entry[unsigned(n_levels)] = n_levels
            n_levels += 1
    state.n_entries = n_levels
    return n_levels


@inlined
def find_deviations(is_numeric: bool, fields: Array, levels: LevelBuffers, state: Record) -> float:
    """Note each level's weight, and how its means differ from the node's, the last as its key.

    Return the sum of squares between levels.
    """
    n_fields = state.n_fields
    between = 0.0
    for level in range(state.n_entries):
        sums = levels.sums[level * state.n_words :]
        weight = 0
        for i in range(1 if is_numeric else n_fields):
            weight += _read_field(sums, fields[i])
        for i in range(is_numeric, n_fields):
            amount = _read_field(sums, fields[i])
            deviation = (amount * state.weight - fields[i].total * weight) / (weight * state.weight)
            levels.keys[level] = levels.deviations[unsigned(level * n_fields + i)] = deviation
            between += weight * deviation * deviation
        levels.weights[level] = weight
    return between


@inlined
def _read_field(words: Array, field: Record) -> int:
    return (words[unsigned(field.word)] >> field.shift) & field.mask


@subroutine
def _project_on_first_component(n_levels: int, n_fields: int, levels: LevelBuffers) -> None:
    """Power iteration, from the level that stands out most."""
    weights, deviations = levels.weights, levels.deviations
    axis, following = levels.axis[0], levels.axis[1]
    most, farthest = 0.0, 0
    for level in range(n_levels):
        distance = 0.0
        for deviation in deviations[level * n_fields : (level + 1) * n_fields]:
            distance += weights[level] * deviation * deviation
        if distance > most:
            most, farthest = distance, level
    for field in range(n_fields):
        axis[field] = deviations[farthest * n_fields + field]

    for _ in range(_MOST_POWER_STEPS):
        for field in range(n_fields):
            following[field] = 0.0
        for level in range(n_levels):
            deviation, key = deviations[level * n_fields :], 0.0
            for field in range(n_fields):
                key += deviation[field] * axis[field]
            levels.keys[level] = key
            for field in range(n_fields):
                following[field] += weights[level] * key * deviation[field]
        if _turn_axis(axis, following, n_fields) < _SETTLED:
            break


@inlined
def _turn_axis(axis: Array, following: Array, n_fields: int) -> float:
    """Replace the axis by the following one, at unit length. Return how far it moved, squared."""
    length = 1e-300
    for field in range(n_fields):
        length += following[field] * following[field]
    length, moved = np.sqrt(length), 0.0
    for field in range(n_fields):
        step = following[field] / length - axis[field]
        axis[field] += step
        moved += step * step
    return moved


@inlined
def _place_by_counting(n_levels: int, sign: float, levels: LevelBuffers) -> None:
    """For a few levels, comparing every pair beats a sort: there is no branch to mispredict."""
    keys = levels.keys
    for level in range(n_levels):
        key, place = sign * keys[level], 0
        for other in range(n_levels):
            other_key = sign * keys[other]
            place += (other_key < key) | ((other_key == key) & (other < level))
        levels.place[level] = place


@subroutine
def _place_by_heap(n_levels: int, sign: float, levels: LevelBuffers) -> None:
    for level in range(n_levels):
        heap.push(levels.keys, levels.order, level, sign * levels.keys[level], level)
    for taken in range(n_levels):
        heap.pop(levels.keys, levels.order, n_levels - taken)
        levels.place[levels.order[n_levels - taken - 1]] = taken


@inlined
def list_smaller_side(n_levels: int, last_place: int, levels: LevelBuffers, state: Record) -> None:
    """Send a cut's lighter side right, so that levels that the node never saw go with most rows."""
    low_weight = 0
    for level in range(state.n_entries):
        low_weight += levels.weights[level] * (levels.place[level] <= last_place)
    low_goes_right = 2 * low_weight < state.weight
    n_listed = 0
    for level in range(n_levels):
        levels.going_right[unsigned(n_listed)] = levels.bins[level]
        n_listed += (levels.place[unsigned(levels.entry[level])] <= last_place) == low_goes_right
    state.n_right_levels = n_listed
