"""How much a split lowers impurity, with each side weighted by its share of the node."""

import numpy as np

from minrisk.core.jit import inlined, subroutine
from minrisk.core.typing import Array
from minrisk.trees.records import ENTROPY


@inlined
def variance_gain(left: int, total: int, weight_bits: int) -> float:
    """The fall in the sum of squares, times the node's weight, from two packed words.

    With weights w, W and sums s, S on the left and in all, it is (s·W − S·w)² / (w·(W − w)).
    Unlike a difference of sums of squares, this cancels nothing.
    """
    mask = (1 << weight_bits) - 1
    weight, left_weight = float(total & mask), float(left & mask)
    contrast = float(left >> weight_bits) * weight - float(total >> weight_bits) * left_weight
    return contrast * contrast / (left_weight * (weight - left_weight))


@inlined
def gini_gain(left_squares: int, left_by_total: int, squares: int, left: int, weight: int) -> float:
    """The same formula summed over classes, from Σl², Σl·t and Σt² of the class weights."""
    right_squares = squares - 2 * left_by_total + left_squares
    right = weight - left
    return (float(left_squares) * right + float(right_squares) * left) / float(left * right) - squares / weight


@subroutine
def other_gain(criterion: int, left: Array, totals: Array, left_weight: int, weight: int) -> float:
    if criterion == ENTROPY:
        gain = _x_log_x(weight) - _x_log_x(left_weight) - _x_log_x(weight - left_weight)
        for lane in range(len(totals)):
            on_right = totals[lane] - left[lane]
            gain += _x_log_x(left[lane]) + _x_log_x(on_right) - _x_log_x(totals[lane])
        return gain
    most, most_left, most_right = 0, 0, 0
    for lane in range(len(totals)):
        most = max(most, totals[lane])
        most_left = max(most_left, left[lane])
        most_right = max(most_right, totals[lane] - left[lane])
    return float(most_left + most_right - most)


@inlined
def _x_log_x(weight: int) -> float:
    return weight * np.log(max(1.0, weight))
