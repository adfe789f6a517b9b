"""The twelve bytes of a stored node: a `link` to its children, and a `payload`.

| Node | Its payload |
|---|---|
| a split on a number | the threshold, as `key_of` gives it |
| a split on a category | a bit for each level that goes right |
| a split on a wide category | the pair (first, count): which of the trees' `levels` go right |
| a leaf, of numbers or two classes | the bits of a float: the mean, or the second class's share |
| a leaf, of more classes | the pair (first, count): which of the trees' `shares` are its own |

The first entries of `shares` give each class a share of 1, and serve all pure leaves.
"""

from typing import Any

import numpy as np

from minrisk.core.compiled.bits import bits_of
from minrisk.core.compiled.jit import inlined, inlined_or_python
from minrisk.core.typing import Array

# The names of these records' fields are part of the file format.
NODE = np.dtype([("link", "<u4"), ("payload", "<i8")])
#: The share of one class in one leaf.
SHARE = np.dtype([("label", "<i4"), ("share", "<f8")])

#: The most levels that a payload has a bit for, beside the bit for missing values.
NARROW_LEVELS = 63
_ALL_BUT_SIGN = (1 << 63) - 1


# A link's low `slot_bits` say which slot of the row the split reads (see `row_layout.py`). The rest
# say how far ahead its left child lies, with the right child next to it. A leaf's link is 0.
@inlined_or_python
def pack_link(child_offset: Any, slot: Any, slot_bits: int) -> Any:
    return child_offset << slot_bits | slot


@inlined_or_python
def unpack_link(link: Any, slot_bits: int) -> tuple[Any, Any]:
    return link >> slot_bits, link & ((1 << slot_bits) - 1)


# A pair of counts or indices is one 64-bit integer, with the first in its high half.
@inlined_or_python
def pack_pair(high: Any, low: Any) -> Any:
    return high << 32 | low


@inlined_or_python
def unpack_pair(pair: Any) -> tuple[Any, Any]:
    return pair >> 32, pair & 0xFFFFFFFF


def pack_levels(going_right: Array, n_levels: int, listed: list[int]) -> int:
    """The payload of a split on a category. A wide one adds its levels to `listed`."""
    if n_levels <= NARROW_LEVELS:
        return int((1 << going_right).sum())
    listed += going_right.tolist()
    return pack_pair(len(listed) - len(going_right), len(going_right))


@inlined
def key_of(value: float) -> int:
    """An integer that, read as unsigned, falls as the value rises."""
    bits = bits_of(value + 0.0)  # adding zero turns -0.0 into 0.0
    return bits if bits < 0 else bits ^ _ALL_BUT_SIGN


def keys_of(values: Array) -> Array:
    """`key_of`, for an array."""
    return _flipped((values + 0.0).view(np.int64))


def values_of(keys: Array) -> Array:
    """The inverse of `key_of`."""
    return _flipped(keys).view(np.float64)


def _flipped(bits: Array) -> Array:
    return np.where(bits < 0, bits, bits ^ _ALL_BUT_SIGN)
