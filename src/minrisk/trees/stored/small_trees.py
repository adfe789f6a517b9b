"""Sums the leaves of small trees with no descent, by trying every split on many rows at once.

A row starts with a bit for each leaf, from left to right. Each split that would send it right
clears the leaves of its left subtree, and the first bit that remains is the row's leaf (Lucchese
and others' QuickScorer, 2015). For boosting's trees it is several times quicker than descending.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import float_of, trailing_zeros
from minrisk.core.compiled.jit import inlined, kernel, signed, unsigned
from minrisk.core.compiled.simd import LANES, Vector
from minrisk.core.typing import Array
from minrisk.trees.stored.node_format import unpack_link
from minrisk.trees.stored.row_layout import RowLayout, encode_row

MOST_LEAVES = 64
ROWS_AT_ONCE = 4 * LANES
#: Keys are compared with this bit flipped, as not every processor compares unsigned vectors.
_SIGN = -(1 << 63)


class SmallTrees(NamedTuple):
    starts: Array  # by tree, and one more: its first split. Its first leaf is that plus its number.
    splits: Array  # splits × (slot, payload, the leaves that it clears)
    values: Array  # by leaf

    @classmethod
    def of(cls, nodes: Array, roots: Array, slot_bits: int) -> SmallTrees:
        starts = (np.append(roots, len(nodes)) - np.arange(len(roots) + 1)) // 2
        trees = cls(starts, np.empty((starts[-1], 3), np.int64), np.empty(starts[-1] + len(roots)))
        _list_splits(nodes, slot_bits, np.empty((2, 2 * MOST_LEAVES), np.int64), trees)
        return trees


@kernel
def _list_splits(nodes: Array, slot_bits: int, scratch: Array, out: SmallTrees) -> None:
    n_leaves, first_leaf = scratch[0], scratch[1]
    for tree in range(len(out.starts) - 1):
        split, first_leaf[0] = out.starts[tree], 0
        own = nodes[2 * split + tree : 2 * out.starts[tree + 1] + tree + 1]
        for i in range(len(own) - 1, -1, -1):
            left = i + unpack_link(signed(own[i].link), slot_bits)[0]
            n_leaves[i] = 1 if left == i else n_leaves[left] + n_leaves[left + 1]
        for i in range(len(own)):
            offset, slot = unpack_link(signed(own[i].link), slot_bits)
            if offset == 0:
                out.values[out.starts[tree] + tree + first_leaf[i]] = float_of(own[i].payload)
                continue
            left = i + offset
            first_leaf[left], first_leaf[left + 1] = first_leaf[i], first_leaf[i] + n_leaves[left]
            out.splits[split, 0], out.splits[split, 1] = slot, own[i].payload
            out.splits[split, 2] = ((1 << n_leaves[left]) - 1) << first_leaf[i]
            split += 1


@kernel
def sum_small_trees(
    trees: SmallTrees, layout: RowLayout, matrix: Array, scratch: Array, sums: Array, out: Array
) -> None:
    """Tree t adds to column t modulo the width of `out`.

    `scratch` has `ROWS_AT_ONCE` + 1 times a row's words, and `ROWS_AT_ONCE` more. `sums` is the
    width × `ROWS_AT_ONCE`.
    """
    n_words, width = len(layout.slots) * (1 + layout.has_categories), out.shape[1]
    leaves, words = scratch[:ROWS_AT_ONCE], scratch[ROWS_AT_ONCE:]
    encoded = words[n_words * ROWS_AT_ONCE :]
    for first in range(0, len(matrix), ROWS_AT_ONCE):
        n_rows = min(ROWS_AT_ONCE, len(matrix) - first)
        for row in range(n_rows):
            encode_row(layout, matrix[first + row], encoded)
            for word in range(n_words):
                is_mask = layout.has_categories and word % 2 == 1
                words[unsigned(word * ROWS_AT_ONCE + row)] = encoded[word] ^ _SIGN * (not is_mask)
            for column in range(width):
                sums[column, row] = 0.0
        for tree in range(len(trees.starts) - 1):
            splits = trees.splits[trees.starts[tree] : trees.starts[tree + 1]]
            _find_leaves(splits, words, layout.has_categories, leaves)
            values, own = trees.values[trees.starts[tree] + tree :], sums[tree % width]
            for row in range(n_rows):
                own[row] += values[unsigned(trailing_zeros(leaves[row]))]
        for row in range(n_rows):
            for column in range(width):
                out[first + row, column] = sums[column, row]


@inlined
def _find_leaves(splits: Array, words: Array, has_masks: bool, leaves: Array) -> None:
    # Named one by one, so that they stay in registers.
    a = b = c = d = simd.filled(-1)
    for i in range(len(splits)):
        keys = words[unsigned(splits[i, 0] * (1 + has_masks) * ROWS_AT_ONCE) :]
        payload, cleared = splits[i, 1], splits[i, 2]
        e = f = g = h = simd.filled(payload ^ _SIGN)
        if has_masks:
            masks = keys[ROWS_AT_ONCE:]
            e, f = _masked(payload, masks, 0), _masked(payload, masks, 1)
            g, h = _masked(payload, masks, 2), _masked(payload, masks, 3)
        a, b = _try(e, keys, 0, cleared, a), _try(f, keys, 1, cleared, b)
        c, d = _try(g, keys, 2, cleared, c), _try(h, keys, 3, cleared, d)
    for place, bits in enumerate((a, b, c, d)):
        simd.store(leaves, place * LANES, bits)


@inlined
def _masked(payload: int, masks: Array, place: int) -> Vector:
    return (payload & simd.load(masks, place * LANES)) + _SIGN


@inlined
def _try(tested: Vector, keys: Array, place: int, cleared: int, bits: Vector) -> Vector:
    goes_right = tested > simd.load(keys, place * LANES)
    return bits & (-1 - simd.where(goes_right, simd.filled(cleared), 0))
