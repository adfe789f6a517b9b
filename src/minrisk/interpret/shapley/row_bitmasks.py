"""Rows in blocks of 64, so that one integer says which of them a split sends right."""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array
from minrisk.trees.stored.decoded import DecodedTrees

BLOCK = 64


class Splits(NamedTuple):
    """Decoded trees, for kernels. Most arrays are by node."""

    starts: Array  # by tree, and one more
    left: Array
    column: Array
    player: Array
    threshold: Array
    missing_goes_right: Array
    code_starts: Array  # by node, and one more
    codes: Array  # those that go right, numbered as in `Blocks.by_code`
    first_codes: Array  # by column, and one more: where its codes start in that numbering
    values: Array  # a tree's outputs × nodes
    has_values: Array  # likewise: whether any leaf from there down has one that is not 0
    first_scores: Array  # by tree: the score that its first output adds to

    @classmethod
    def of(cls, trees: DecodedTrees, values: Array, player_of: Array, n_scores: int) -> Splits:
        """If there are more scores than the trees have outputs, the trees take them in turn."""
        listed = trees.codes_going_right
        code_columns = trees.column.repeat(np.diff(listed.indptr))
        n_codes = np.zeros(len(player_of), np.int64)
        np.maximum.at(n_codes, code_columns, listed.indices + 1)
        first_codes = np.append(0, n_codes.cumsum())
        by_output = np.ascontiguousarray(values.T)
        return cls(
            np.append(trees.roots, len(trees.left)),
            trees.left.astype(np.int64, copy=False),
            trees.column.astype(np.int32, copy=False),
            player_of.astype(np.int32)[trees.column],
            trees.threshold,
            trees.missing_goes_right,
            listed.indptr.astype(np.int64),
            first_codes[code_columns] + listed.indices,
            first_codes,
            by_output,
            by_output != 0,  # for the leaves. `trace_paths` carries it up.
            np.arange(len(trees.roots)) * len(by_output) % n_scores,
        )


class Blocks(NamedTuple):
    """Each array is by block. The masks have a bit for each of its rows."""

    numbers: Array  # columns × `BLOCK`, flat
    is_missing: Array  # masks by column
    by_code: Array  # masks by the code of a category
    sizes: Array

    @classmethod
    def of(cls, matrix: Array, splits: Splits) -> Blocks:
        n_rows, n_columns = matrix.shape
        n_blocks = -(-n_rows // BLOCK)
        padded = np.zeros((n_blocks * BLOCK, n_columns))
        padded[:n_rows] = matrix
        numbers = np.ascontiguousarray(padded.reshape(n_blocks, BLOCK, n_columns).swapaxes(1, 2))
        is_missing = np.packbits(np.isnan(numbers), axis=2, bitorder="little").view(np.int64)
        by_code = np.zeros((n_blocks, splits.first_codes[-1]), np.int64)
        if by_code.size:
            _mark_codes(matrix, splits.first_codes, by_code)
        sizes = np.minimum(n_rows - BLOCK * np.arange(n_blocks), BLOCK)
        return cls(numbers.reshape(n_blocks, -1), is_missing[:, :, 0].copy(), by_code, sizes)


def _mark_codes(matrix: Array, first_codes: Array, by_code: Array) -> None:
    n_codes = np.diff(first_codes)
    categories = np.flatnonzero(n_codes)
    rows, places = np.nonzero(matrix[:, categories] < n_codes[categories])
    columns = categories[places]
    codes = first_codes[columns] + matrix[rows, columns].astype(np.int64)
    np.bitwise_or.at(by_code, (rows // BLOCK, codes), 1 << rows % BLOCK)


@inlined
def rows_going_right(splits: Splits, node: int, blocks: Blocks, block: int) -> int:
    column, threshold = splits.column[node], splits.threshold[node]
    mask = blocks.is_missing[block, column] * splits.missing_goes_right[node]
    for place in range(splits.code_starts[node], splits.code_starts[node + 1]):
        mask |= blocks.by_code[block, unsigned(splits.codes[unsigned(place)])]
    numbers = blocks.numbers[block]
    for first in range(0, blocks.sizes[block], LANES):  # nothing exceeds a category's NaN
        mask |= simd.as_bits(simd.load(numbers, column * BLOCK + first) > threshold) << first
    return mask
