"""How much each of eight cuts lowers impurity, with each side weighted by its size.

Each function returns the weight on the left, and the fall in weight × impurity, times the node's
weight W. Below, w is the weight on the left, and l and t are a field's sums on the left and in all.
"""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, unsigned
from minrisk.core.compiled.simd import Vector
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.record_types import ENTROPY

_TWO_TO_52 = 2.0**52
_TWO_TO_52_BITS = 0x4330 << 48


@inlined
def as_floats(whole: Vector) -> Vector:
    """Convert integers below 2⁵², for which most processors have no vector instruction."""
    return simd.reinterpret(whole | _TWO_TO_52_BITS, np.float64) - _TWO_TO_52


@inlined
def _left_sum(left: Array, start: int, field: Record) -> Vector:
    words = simd.load(left[unsigned(field.word)], start)
    return as_floats((words >> field.shift) & field.mask)


@inlined
def variance_gain(left: Array, start: int, fields: Array, state: Record) -> tuple[Vector, Vector]:
    """(l·W − t·w)² / (w·(W − w)), which cancels less than a difference of sums of squares."""
    words = simd.load(left[0], start)
    left_weight = as_floats(words & (1 << state.field_bits) - 1)
    left_sum = as_floats(words >> state.field_bits)
    contrast = left_sum * state.weight - left_weight * fields[1].total
    return left_weight, contrast * contrast / (left_weight * (state.weight - left_weight))


@inlined
def gini_gain(left: Array, start: int, fields: Array, state: Record) -> tuple[Vector, Vector]:
    """Gini's impurity is the summed variance of the class indicators: the same, over classes."""
    if state.n_fields == 2:  # twice the variance of either indicator
        first = _left_sum(left, start, fields[0])
        second = _left_sum(left, start, fields[1])
        both = first + second
        contrast = first * fields[1].total - second * fields[0].total
        return both, 2 * (contrast * contrast) / (both * (state.weight - both))
    left_weight = squares = products = simd.filled(0.0)
    total_squares, weight = 0.0, state.weight
    for i in range(state.n_fields):
        on_left = _left_sum(left, start, fields[i])
        total = fields[i].total
        left_weight += on_left
        squares += on_left * on_left
        products += on_left * total
        total_squares += total * total
    contrasts = (
        squares * (weight * weight)
        + (left_weight * total_squares - products * (2 * weight)) * left_weight
    )
    return left_weight, contrasts / (left_weight * (weight - left_weight))


@inlined
def other_gain(
    criterion: int, left: Array, start: int, fields: Array, state: Record
) -> tuple[Vector, Vector]:
    """Entropy, or misclassification."""
    left_weight = logs = most_left = most_right = simd.filled(0.0)
    most, weight = 0.0, state.weight
    for i in range(state.n_fields):
        on_left = _left_sum(left, start, fields[i])
        total = fields[i].total
        left_weight += on_left
        if criterion == ENTROPY:
            logs += _split_entropy(on_left, total)
        most_left = simd.maximum(most_left, on_left)
        most_right = simd.maximum(most_right, total - on_left)
        most = max(most, total)
    if criterion == ENTROPY:
        return left_weight, (_split_entropy(left_weight, weight) - logs) * weight
    return left_weight, (most_left + most_right - most) * weight


@inlined
def _split_entropy(left: Vector, total: float) -> Vector:
    right = total - left
    left_log = simd.log(simd.where(left > 0, total / left, 1.0))
    return left * left_log + right * simd.log(simd.where(right > 0, total / right, 1.0))
