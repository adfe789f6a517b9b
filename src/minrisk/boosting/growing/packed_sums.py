"""Packs a row's size, gradient and Hessian into one integer, so a histogram adds once a cell.

From the top, a word holds the size, `gradient_bits` of gradient with a sign, and `hessian_bits` of
Hessian. Each tree scales the last two so that no sum overflows. Integer sums are exact, so one
child's histogram is its parent's less the other's, and the order of the rows changes nothing.

In a large table the size may overflow, and is then known only modulo its field. That can only make
a node look too small, which a large Hessian disproves: rows that are too few cannot reach
`sure_hessian`.
"""

import numpy as np

from minrisk.core.compiled.jit import inlined, signed, unsigned
from minrisk.core.compiled.simd import Vector, narrow, reinterpret
from minrisk.core.typing import Record

_MOST_SIZE_BITS = 12  # unless leaves must be large
#: Adding this to a double leaves the nearest whole number in its low bits.
_ROUNDER = 1.5 * 2**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


def field_widths(total_size: float, min_size: int) -> tuple[int, int]:
    """The gradient's bits and the Hessian's."""
    size_bits = max(min(int(total_size).bit_length(), _MOST_SIZE_BITS), min_size.bit_length() + 2)
    rest = 64 - size_bits
    return rest - rest // 2, rest // 2


@inlined
def rounded(values: Vector) -> Vector:
    return (values + _ROUNDER) - _ROUNDER


@inlined
def _as_integers(values: Vector) -> Vector:
    return reinterpret(values + _ROUNDER, np.int64) - _ROUNDER_BITS


@inlined
def pack(sizes: Vector, gradients: Vector, hessians: Vector, settings: Record) -> Vector:
    upper = (_as_integers(sizes) << settings.gradient_bits) + _as_integers(gradients)
    return (upper << settings.hessian_bits) + _as_integers(hessians)


@inlined
def _sign_offset(settings: Record) -> int:
    """Added to a sum, this keeps a negative gradient from borrowing from the size."""
    return 1 << (settings.gradient_bits + settings.hessian_bits - 1)


@inlined
def gradient_factor(settings: Record) -> int:
    """What `unpack` leaves gradients multiplied by, as they stand at the top of 32 bits."""
    return 1 << (32 - settings.gradient_bits)


@inlined
def unpack(words: Vector, gradient_bits: int, hessian_bits: int) -> tuple[Vector, Vector, Vector]:
    """As 32-bit integers, of which a processor takes twice as many at once: the words' top halves,
    which hold the sizes, then the gradients and the Hessians."""
    top, bottom = narrow(words >> 32, np.int32), narrow(words, np.int32)
    size_bits = 64 - gradient_bits - hessian_bits
    gradients = (top << size_bits | bottom >> (32 - size_bits)) & (-1 << (32 - gradient_bits))
    return top, gradients, bottom & ((1 << hessian_bits) - 1)


@inlined
def unpack_one(word: int, settings: Record) -> tuple[int, float, float]:
    half = 1 << (settings.gradient_bits - 1)
    upper = signed(unsigned(word + (half << settings.hessian_bits)) >> settings.hessian_bits)
    hessian = word & ((1 << settings.hessian_bits) - 1)
    return upper >> settings.gradient_bits, float((upper & (2 * half - 1)) - half), float(hessian)


@inlined
def size_limits(total: int, settings: Record) -> tuple[int, int, int]:
    """For the top half t of one side's sum, in a node with this total: that side is large enough
    if `own + t >= least`, and the other if `other - t >= least`, as signed 32-bit integers."""
    own = (_sign_offset(settings) >> 32) - (1 << 31)
    least = (settings.min_size << (settings.gradient_bits + settings.hessian_bits - 32)) - (1 << 31)
    return own, own + (total >> 32), least
