"""Draws a tree's sample, and loads one node's rows for the search.

Histograms hold integers, so that sums are exact in any order and equal splits tie exactly.

A row's *token* has its weight, in whole units, in the low half and, for classes, a mark in the high
half: the class, or with two classes the weight again if the row is of the second.

A row's *amount* is what it adds to its bin. In a *packed* node (numbers, or two classes by Gini) it
is one word, with the weight in the low bits and weight × response above them, so that a row costs
one addition. Otherwise each class present has a *lane* of its own, and the amount is the weight.
"""

import numpy as np

from minrisk.core.bits import bit_length
from minrisk.core.jit import inlined, signed, subroutine, unsigned
from minrisk.core.typing import Array, Record
from minrisk.trees.records import GINI, Rows, Rule, Sample, Tally

LOW_HALF = 0xFFFFFFFF
_MOST_UNITS = 2.0**30
_UNITS_PER_SIZE = 2.0**16


@subroutine
def load_sample(data: Rows, rule: Rule, sample: Sample, state: Record) -> int:
    """List the rows that were drawn and give each its token. Return how many there are."""
    counts, tokens, rows = sample.counts, sample.tokens, sample.rows[0]
    n_rows, total_weight = 0, 0.0
    for row in range(len(counts)):
        weight = counts[row] * data.weights[row]
        rows[unsigned(n_rows)] = row
        n_rows += weight > 0
        total_weight += weight
    state.is_rounded = not data.are_whole or total_weight > _MOST_UNITS
    state.has_size_lane = state.is_rounded and rule.min_leaf_size > 1
    scale = _MOST_UNITS / total_weight if state.is_rounded else 1.0
    state.units_per_weight = scale
    for row in rows[:n_rows]:
        units = counts[row] * max(1, signed(data.weights[row] * scale + 0.5))
        label = signed(data.response[row]) if rule.n_classes else 0
        tokens[row] = units | (label * units if rule.n_classes == 2 else label) << 32
    return n_rows


@inlined
def load_node(
    data: Rows, rule: Rule, sample: Sample, tally: Tally, state: Record, rows: Array
) -> bool:
    """Sum up a node, and fill in its amounts if it is to be split. Return whether it can be."""
    if rule.n_classes == 0:
        is_mixed = _load_numbers(data.response, sample.tokens, tally, state, rows)
    elif rule.n_classes == 2:
        is_mixed = _load_two_classes(rule, sample.tokens, tally, state, rows)
    else:
        is_mixed = _load_many_classes(rule, sample.tokens, tally, state, rows)
    if not is_mixed:
        return False
    state.size = _load_sizes(data, sample.counts, tally, state, rows) if state.is_rounded else state.weight
    if state.size < rule.min_split_size:
        return False
    if rule.n_classes == 0:
        _pack_numbers(data.response, tally, state, rows)
    state.stride = state.n_lanes + state.has_size_lane
    state.min_size = signed(np.ceil(rule.min_leaf_size * (_UNITS_PER_SIZE if state.has_size_lane else 1.0)))
    if state.is_packed:
        tally.totals[0] = state.total
        if state.has_size_lane:
            for i in range(len(rows)):
                tally.lanes[i] = 0
    if state.has_size_lane:
        tally.totals[state.n_lanes] = _sum(tally.sizes[: len(rows)])
    return True


@inlined
def _load_numbers(response: Array, tokens: Array, tally: Tally, state: Record, rows: Array) -> bool:
    # Deviations from one of the node's own values keep the digits that an offset would take.
    origin = response[rows[0]]
    weight, deviation, spread = 0, 0.0, 0.0
    for i in range(len(rows)):
        units = tokens[rows[i]]
        tally.amounts[i] = units
        step = units * (response[rows[i]] - origin)
        weight += units
        deviation += step
        spread += abs(step)
    state.weight = weight
    state.mean = origin + deviation / weight
    state.weight_bits = bit_length(weight)
    # No partial sum of deviations from the mean exceeds twice the spread, so none can overflow.
    state.sum_scale = (1 << (60 - state.weight_bits)) / max(spread, 1e-280)
    return spread > 0


@inlined
def _pack_numbers(response: Array, tally: Tally, state: Record, rows: Array) -> None:
    mean, scale, weight_bits = state.mean, state.sum_scale, state.weight_bits
    total, sum_of_squares = 0, 0.0
    for i in range(len(rows)):
        units, deviation = tally.amounts[i], (response[rows[i]] - mean) * scale
        amount = (signed(np.rint(units * deviation)) << weight_bits) + units
        tally.amounts[i] = amount
        total += amount
        sum_of_squares += units * deviation * deviation
    state.is_packed, state.n_lanes, state.total = True, 1, total
    state.sum_of_squares = sum_of_squares
    state.gain_unit = 1 / (scale * state.weight) / scale


@inlined
def _load_two_classes(rule: Rule, tokens: Array, tally: Tally, state: Record, rows: Array) -> bool:
    total = 0
    for i in range(len(rows)):
        tally.amounts[i] = tokens[rows[i]]
        total += tokens[rows[i]]
    weight, second = total & LOW_HALF, total >> 32
    state.weight, state.mean = weight, second / weight
    if second == 0 or second == weight:
        return False
    tally.totals[0], tally.totals[1] = weight - second, second
    if rule.criterion == GINI:
        _declare_packed_classes(tally, state)
    else:
        for i in range(len(rows)):
            tally.lanes[i] = tally.amounts[i] > LOW_HALF
            tally.amounts[i] &= LOW_HALF
        _declare_lanes(state, 2)
    return True


@inlined
def _load_many_classes(rule: Rule, tokens: Array, tally: Tally, state: Record, rows: Array) -> bool:
    amounts, class_weights = tally.amounts, tally.class_weights
    for i in range(len(rows)):
        amounts[i] = tokens[rows[i]]
        class_weights[unsigned(amounts[i] >> 32)] += amounts[i] & LOW_HALF
    n_present, weight = 0, 0
    for label in range(rule.n_classes):
        tally.lane_of_class[label], tally.class_of_lane[unsigned(n_present)] = n_present, label
        tally.totals[unsigned(n_present)] = class_weights[label]
        weight += class_weights[label]
        n_present += class_weights[label] > 0
        class_weights[label] = 0
    state.weight, state.n_present = weight, n_present
    if n_present == 1:
        return False
    if n_present == 2 and rule.criterion == GINI:
        second = tally.class_of_lane[1]
        for i in range(len(rows)):
            units = amounts[i] & LOW_HALF
            amounts[i] = units | (units << 32 if amounts[i] >> 32 == second else 0)
        _declare_packed_classes(tally, state)
    else:
        for i in range(len(rows)):
            tally.lanes[i] = tally.lane_of_class[unsigned(amounts[i] >> 32)]
            amounts[i] &= LOW_HALF
        _declare_lanes(state, n_present)
    return True


@inlined
def _declare_packed_classes(tally: Tally, state: Record) -> None:
    """Gini's impurity of two classes is twice the variance of a 0/1 response."""
    first, second = tally.totals[0], tally.totals[1]
    state.is_packed, state.n_lanes, state.weight_bits = True, 1, 32
    state.total = state.weight | second << 32
    state.sum_of_squares = first * second / state.weight
    state.gain_unit = 2 / state.weight


@inlined
def _declare_lanes(state: Record, n_lanes: int) -> None:
    state.is_packed, state.n_lanes, state.gain_unit = False, n_lanes, 1.0


@subroutine
def _load_sizes(data: Rows, counts: Array, tally: Tally, state: Record, rows: Array) -> float:
    """Toward a size, a row counts for its weight, but never for less than one."""
    total = 0.0
    for i in range(len(rows)):
        size = counts[rows[i]] * max(1.0, data.weights[rows[i]])
        tally.sizes[i] = np.ceil(min(size, _MOST_UNITS / 2**6) * _UNITS_PER_SIZE)
        total += size
    return total


@inlined
def _sum(values: Array) -> int:
    total = 0
    for value in values:
        total += value
    return total
