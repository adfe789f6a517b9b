"""Finished trees, packed for prediction and storage in twelve bytes a node.

A node's `link` is `distance << cell_bits | cell`: how far ahead its left child lies, with the right
one next to it, and the cell that it reads. `cells.py` says what a split's payload is.

A leaf's link is 0. Its payload is the bits of a float: the mean, or with two classes the second's
share. With more classes it is a range of `shares`, whose first entries serve all pure leaves. A
range is written `first << 32 | length`.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from minrisk.core.errors import require
from minrisk.core.executor import count_threads, run_tasks
from minrisk.core.typing import Array
from minrisk.trees.cells import CELL, NUMBER, Cells
from minrisk.trees.descent import LIST_LEAVES, SUM_MEANS, SUM_SHARES, WALKERS, predict_block
from minrisk.trees.records import LOW_HALF, NARROW_LEVELS, NODE, SHARE

import os
_BLOCK_WORDS = int(os.environ.get("BW", 1 << 16))
_STEPS_PER_DESCENT = 16
_NONE_SKIPPED = np.empty((0, 0), np.uint8)


def pure_shares(n_classes: int) -> Array:
    shares = np.ones(n_classes, SHARE)
    shares["label"] = np.arange(n_classes)
    return shares


@dataclasses.dataclass(frozen=True)
class PackedTrees:
    nodes: Array
    roots: Array
    shares: Array
    levels: Array
    cells: Array
    n_classes: int  # 0 for regression

    @functools.cached_property
    def layout(self) -> Cells:
        return Cells.describe(self.cells)

    @property
    def is_leaf(self) -> Array:
        return self.nodes["link"] == 0

    @property
    def left_children(self) -> Array:
        """The index of each node's left child. A leaf has its own."""
        return np.arange(len(self.nodes)) + (self.nodes["link"] >> self.layout.cell_bits)

    @property
    def cells_read(self) -> Array:
        return self.nodes["link"] & ((1 << self.layout.cell_bits) - 1)

    @classmethod
    def join(cls, parts: Sequence["PackedTrees"]) -> "PackedTrees":
        nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(NODE)
        roots, n_nodes, n_shares, n_levels = [], 0, 0, 0
        for part in parts:
            payloads = nodes["payload"][n_nodes : n_nodes + len(part.nodes)]
            if len(part.shares) > part.n_classes:
                payloads[part.is_leaf & (payloads >> 32 >= part.n_classes)] += n_shares << 32
            if len(part.levels):
                payloads[part.cells_read >= part.layout.first_wide] += n_levels << 32
            roots.append(part.roots + n_nodes)
            n_nodes += len(part.nodes)
            n_shares += len(part.shares) - part.n_classes
            n_levels += len(part.levels)
        first = parts[0]
        return dataclasses.replace(
            first,
            nodes=nodes,
            roots=np.concatenate(roots),
            shares=np.concatenate(
                [first.shares, *(part.shares[first.n_classes :] for part in parts[1:])]
            ),
            levels=np.concatenate([part.levels for part in parts]),
        )

    def leaves(self, matrix: Array, n_jobs: int | None) -> Array:
        """Rows × trees: the node, counted from its tree's root, where each row ends."""
        return self._descend(matrix, LIST_LEAVES, len(self.roots), n_jobs).astype(np.intp)

    def sum_leaves(self, matrix: Array, n_jobs: int | None, skipped: Array = _NONE_SKIPPED) -> Array:
        """The sum over trees of each row's leaf: one column, or above two classes one for each."""
        if self.n_classes > 2:
            return self._descend(matrix, SUM_SHARES, self.n_classes, n_jobs, skipped)
        return self._descend(matrix, SUM_MEANS, 1, n_jobs, skipped)

    def _descend(
        self,
        matrix: Array,
        action: int,
        width: int,
        n_jobs: int | None,
        skipped: Array = _NONE_SKIPPED,
    ) -> Array:
        n_rows, row_words = len(matrix), self.layout.words_per_row
        out = np.zeros((n_rows, width))

        def descend_block(rows: slice) -> None:
            block = matrix[rows]
            predict_block(
                self.nodes, self.roots, self.shares, self.levels, *self.layout, block,
                np.ascontiguousarray(skipped[:, rows.start // 8 : rows.stop // 8]), action,
                np.empty(len(block) * row_words, np.int64), np.empty((6, WALKERS), np.uint32),
                out[rows],
            )  # fmt: skip

        n_threads = count_threads(n_jobs)
        n_blocks = -(-n_rows * row_words // (_BLOCK_WORDS * n_threads)) * n_threads
        size = 8 * -(-n_rows // (8 * max(1, n_blocks)))
        run_tasks(
            descend_block,
            [slice(start, start + size) for start in range(0, n_rows, max(1, size))],
            n_jobs=n_jobs,
            work=n_rows * len(self.roots) * _STEPS_PER_DESCENT,
            label="Predicting",
        )
        return out
