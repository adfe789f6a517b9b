"""The exponential and the logarithm of vectors, which libm takes one lane at a time."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined
from minrisk.core.compiled.simd import Vector, multiply_add, reinterpret

_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the low bits
_LOG_2_HIGH = float(np.float32(math.log(2)))  # so that its multiples are exact
_LOG_2_LOW = -1.9046542999577679e-09
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(14))
_SINGLE_ROUNDER = 1.5 * 2**23
_SHORT_EXP2_SERIES: tuple[Any, ...] = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef.tolist()
)
_ARTANH_SERIES = tuple(2 / (2 * power + 1) for power in range(10))


@inlined
def polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """From an even number of ascending coefficients, as two chains that the processor overlaps."""
    square = x * x
    even = multiply_add(square, coefficients[-2], coefficients[-4])
    odd = multiply_add(square, coefficients[-1], coefficients[-3])
    for power in range(len(coefficients) - 6, -1, -2):
        even = multiply_add(even, square, coefficients[power])
        odd = multiply_add(odd, square, coefficients[power + 1])
    return multiply_add(odd, x, even)


@inlined
def exp(x: Vector) -> Vector:
    """For doubles up to 709, to a few units in the last place. It is 0 below -708."""
    rounded = multiply_add(x, 1 / math.log(2), _ROUNDER)
    halvings = _ROUNDER - rounded
    rest = multiply_add(halvings, _LOG_2_LOW, multiply_add(halvings, _LOG_2_HIGH, x))
    power = reinterpret((reinterpret(rounded, np.int64) + 1023) << 52, np.float64)
    return simd.where(x < -708.0, 0.0, polynomial(rest, _EXP_SERIES) * power)


@inlined
def _halved_single(x: Vector) -> Vector:
    rounded = _SINGLE_ROUNDER - x
    rest, series = _SINGLE_ROUNDER - rounded - x, _SHORT_EXP2_SERIES
    power = multiply_add(rest, series[5], series[4])
    for coefficient in series[3], series[2], series[1], series[0]:
        power = multiply_add(power, rest, coefficient)
    bits = reinterpret(power, np.int32) + (reinterpret(rounded, np.int32) << 23)
    return reinterpret(bits, np.float32)


def halved(x: Vector) -> Vector:
    """2^−x, for kernels only. For singles it takes x from 0 to 125, and is right to 3e-7."""


@overload(halved, inline="always", strict=False)
def _choose_halved(x: Any) -> Any:
    if x.dtype.bitwidth == 64:
        return lambda x: exp(x * -math.log(2))
    return lambda x: _halved_single(x)


@inlined
def log(x: Vector) -> Vector:
    """For finite doubles of at least 1, to a few units in the last place."""
    bits = reinterpret(x, np.int64)
    doublings = (bits - _ROOT_HALF_BITS) >> 52
    rest = reinterpret(bits - (doublings << 52), np.float64)
    ratio = (rest - 1.0) / (rest + 1.0)
    whole = (
        reinterpret(doublings + reinterpret(simd.filled(_ROUNDER), np.int64), np.float64) - _ROUNDER
    )
    return multiply_add(whole, math.log(2), ratio * polynomial(ratio * ratio, _ARTANH_SERIES))
