"""Turns the two rows on either side of a split into a threshold, and numbers into sort keys."""

import numpy as np

from minrisk.core.bits import bits_of
from minrisk.core.jit import inlined, kernel, subroutine
from minrisk.core.typing import Array

_NOT_DECIMAL = -1
_POWERS_OF_TEN = 10.0 ** np.arange(22)  # all exact as doubles
_MOST_DIGITS = 1e14  # leaves a double room for the midpoint's extra digit
_LARGEST = float(np.finfo(np.float64).max)
_ALL_BUT_SIGN = (1 << 63) - 1


@inlined
def key_of(value: float) -> int:
    """An integer that, read as unsigned, falls as the value rises."""
    bits = bits_of(value + 0.0)
    return bits if bits < 0 else bits ^ _ALL_BUT_SIGN


def values_of(keys: Array) -> Array:
    """The inverse of `key_of`."""
    return np.where(keys < 0, keys, keys ^ _ALL_BUT_SIGN).view(np.float64)


@subroutine
def recorded_decimals(values: Array) -> int:
    """The number of decimal places to which these ascending values were written down, if any."""
    if len(values) == 0:
        return _NOT_DECIMAL
    largest = max(abs(values[0]), abs(values[-1]))
    decimals = 0
    for value in values:
        while np.rint(value * _POWERS_OF_TEN[decimals]) / _POWERS_OF_TEN[decimals] != value:
            decimals += 1
            if decimals + 1 == len(_POWERS_OF_TEN):
                return _NOT_DECIMAL
    return decimals if largest * _POWERS_OF_TEN[decimals] < _MOST_DIGITS else _NOT_DECIMAL


@inlined
def _between(low: float, high: float, decimals: int) -> float:
    """The midpoint t, with low ≤ t < high, placed so that a value on it always goes left.

    On a grid, new rows often sit on the midpoint, and rounding must not choose their side. For
    written decimals it is the written midpoint, which also prints well; otherwise it is a hair up.
    """
    if np.isnan(low):
        return -np.inf
    if np.isnan(high):
        return _LARGEST
    middle = low / 2 + high / 2
    if decimals != _NOT_DECIMAL:
        scale = _POWERS_OF_TEN[decimals + 1]
        return np.rint(middle * scale) / scale
    nudged = middle + max((high / 2 - low / 2) * 2.0**-32, abs(middle) * 2.0**-50)
    if nudged < high:
        return nudged
    return middle if low <= middle < high else low


@kernel
def place_thresholds(
    nodes: Array, cell_bits: int, column_of_cell: Array, columns: Array, matrix: Array
) -> None:
    """Replace the pair of rows in each numeric split's payload by its threshold's key."""
    for i in range(len(nodes)):
        node = nodes[i]
        if node.link == 0:
            continue
        j = column_of_cell[node.link & ((1 << cell_bits) - 1)]
        if not columns[j].is_category:
            low, high = matrix[node.payload >> 32, j], matrix[node.payload & 0xFFFFFFFF, j]
            node.payload = key_of(_between(np.float64(low), np.float64(high), columns[j].decimals))
