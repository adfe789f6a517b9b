"""Finished trees, end to end in a few flat arrays. `node_format.py` says what a node holds."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from minrisk.core.errors import require
from minrisk.core.pickles_without_caches import Rebuilt
from minrisk.core.running.executor import even_share, run_tasks
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.tables.schema import Schema
from minrisk.trees.stored.leaf_finding import (
    LIST_LEAVES,
    SUM_MEANS,
    SUM_SHARES,
    WORKSPACE_SHAPE,
    predict_block,
)
from minrisk.trees.stored.node_format import (
    NARROW_LEVELS,
    NODE,
    SHARE,
    pack_pair,
    unpack_link,
    unpack_pair,
)
from minrisk.trees.stored.row_layout import NUMBER, SLOT, RowLayout
from minrisk.trees.stored.small_trees import MOST_LEAVES, ROWS_AT_ONCE, SmallTrees, sum_small_trees

_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES = 1 << 17, 1 << 23
_MOST_BLOCK_STEPS = 1 << 26  # keeps Ctrl-C prompt
_FEW_STEPS = 1 << 15
_STEPS_PER_DESCENT = 16
_ROWS_WORTH_LISTING_SPLITS, _TREES_WORTH_LISTING_SPLITS = 32, 16
_NONE_SKIPPED = np.empty((0, 0), np.uint8)


def pure_shares(n_classes: int) -> Array:
    """The first entries of `shares`: a share of 1 for each class."""
    shares = np.ones(n_classes, SHARE)
    shares["label"] = np.arange(n_classes)
    return shares


def join_records(arrays: Sequence[Array]) -> Array:
    """Concatenate as bytes, since NumPy copies records field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def _copy_records(records: Array, out: Array) -> Array:
    """Likewise, to the start of `out`. Return the copy."""
    copy = out[: len(records)]
    copy.view(np.uint8)[:] = records.view(np.uint8)
    return copy


@dataclasses.dataclass(frozen=True)
class PackedTrees(Rebuilt):
    nodes: Array  # NODE records, tree after tree
    roots: Array  # where each tree starts
    shares: Array  # SHARE records, which leaves point to if there are over two classes
    levels: Array  # the levels that splits on wide categories send right
    slots: Array  # SLOT records: what the splits read
    n_classes: int  # 0 for regression
    #: For each pair of children in turn, the left one's share of their training weight, as singles.
    #: Older files have none.
    left_shares: Array = dataclasses.field(default_factory=lambda: np.empty(0, np.float32))

    @functools.cached_property
    def layout(self) -> RowLayout:
        return RowLayout.describe(self.slots)

    @functools.cached_property
    def _as_small_trees(self) -> SmallTrees | None:
        is_small = np.diff(self.roots, append=len(self.nodes)).max() < 2 * MOST_LEAVES
        if is_small and len(self.roots) >= _TREES_WORTH_LISTING_SPLITS and not len(self.levels):
            return SmallTrees.of(self.nodes, self.roots, self.slot_bits)
        return None

    @property
    def slot_bits(self) -> int:
        return self.layout.slot_bits

    @property
    def is_leaf(self) -> Array:
        return self.nodes["link"] == 0

    @property
    def left_children(self) -> Array:
        """The index of each node's left child. A leaf has its own."""
        child_offsets, _ = unpack_link(self.nodes["link"], self.slot_bits)
        return np.arange(len(self.nodes)) + child_offsets

    @property
    def slots_read(self) -> Array:
        """By node. A leaf reads slot 0."""
        return unpack_link(self.nodes["link"], self.slot_bits)[1].astype(np.int64)

    @classmethod
    def join(cls, parts: Sequence[PackedTrees], n_jobs: int | None = 1) -> PackedTrees:
        """All their trees in turn. They must have the same slots."""
        if len(parts) == 1:
            return parts[0]
        n_pure = parts[0].n_classes  # the shares of pure leaves are kept once
        sizes = [(len(part.nodes), len(part.shares) - n_pure, len(part.levels)) for part in parts]
        starts = np.cumsum([(0, 0, 0), *sizes], axis=0).tolist()
        nodes, shares = np.empty(starts[-1][0], NODE), np.empty(n_pure + starts[-1][1], SHARE)
        shares[:n_pure] = parts[0].shares[:n_pure]

        def move(i: int) -> Array:
            part, (first_node, first_share, first_level) = parts[i], starts[i]
            payloads = _copy_records(part.nodes, nodes[first_node:])["payload"]
            if len(part.shares) > n_pure:
                _copy_records(part.shares[n_pure:], shares[n_pure + first_share :])
                is_mixed_leaf = part.is_leaf & (unpack_pair(payloads)[0] >= n_pure)
                payloads += is_mixed_leaf * pack_pair(first_share, 0)
            if len(part.levels):
                payloads += (part.slots_read >= part.layout.first_wide) * pack_pair(first_level, 0)
            return part.roots + first_node

        roots = run_tasks(
            move, range(len(parts)), n_jobs=n_jobs, work=len(nodes), label="Joining trees"
        )
        return dataclasses.replace(
            parts[0],
            nodes=nodes,
            roots=np.concatenate(roots),
            shares=shares,
            levels=np.concatenate([part.levels for part in parts]),
            left_shares=np.concatenate([part.left_shares for part in parts]),
        )

    def leaves(self, matrix: Array, n_jobs: int | None) -> Array:
        """Rows × trees: the node, counted from its tree's root, where each row ends."""
        ends = self._descend(matrix, LIST_LEAVES, len(self.roots), n_jobs)
        ends -= self.roots
        return ends.astype(np.intp)

    def sum_leaves(
        self, matrix: Array, n_jobs: int | None, skipped: Array = _NONE_SKIPPED
    ) -> Array:
        """The sum over trees of each row's leaf: one column, or above two classes one for each."""
        if self.n_classes > 2:
            return self._descend(matrix, SUM_SHARES, self.n_classes, n_jobs, skipped)
        return self._descend(matrix, SUM_MEANS, 1, n_jobs, skipped)

    def sum_in_turn(self, matrix: Array, width: int, n_jobs: int | None) -> Array:
        """Rows × `width` of sums of leaves, where each tree adds to the next column in turn."""
        return self._descend(matrix, SUM_MEANS, width, n_jobs)

    def batches(self, size: int) -> list[PackedTrees]:
        """Views of so many trees at a time."""
        ends = np.append(self.roots[size::size], len(self.nodes))
        first_pairs = (self.roots - np.arange(len(self.roots)))[::size] // 2
        left_shares = np.split(self.left_shares, first_pairs[1:])
        return [
            dataclasses.replace(
                self,
                nodes=self.nodes[self.roots[first] : end],
                roots=self.roots[first : first + size] - self.roots[first],
                left_shares=left_shares[first // size],
            )
            for first, end in zip(range(0, len(self.roots), size), ends, strict=True)
        ]

    def _descend(
        self,
        matrix: Array,
        action: int,
        width: int,
        n_jobs: int | None,
        skipped: Array = _NONE_SKIPPED,
    ) -> Array:
        require_memory(8 * len(matrix) * width, "An answer for each row")
        out = np.zeros((len(matrix), width))
        steps_per_row = len(self.roots) * _STEPS_PER_DESCENT + len(self.slots)
        if 0 < len(matrix) * steps_per_row < _FEW_STEPS:  # not worth dividing
            self._descend_block(matrix, skipped, action, out)
            return out

        def descend(rows: slice) -> None:
            bits = np.ascontiguousarray(skipped[:, rows.start // 8 : rows.stop // 8])
            self._descend_block(matrix[rows], bits, action, out[rows])

        size = self._block_size(len(matrix), steps_per_row, n_jobs)
        blocks = [slice(start, start + size) for start in range(0, len(matrix), size)]
        run_tasks(
            descend, blocks, n_jobs=n_jobs, work=len(matrix) * steps_per_row, label="Predicting"
        )
        return out

    def _block_size(self, n_rows: int, steps_per_row: int, n_jobs: int | None) -> int:
        """Few rows stay in cache from tree to tree; many repay the fetching of each large tree."""
        tree_bytes = self.nodes.nbytes // len(self.roots) if len(self.roots) > 1 else 0
        block_bytes = min(max(_LEAST_BLOCK_BYTES, 8 * tree_bytes), _MOST_BLOCK_BYTES)
        most_rows = min(
            block_bytes // 8 // self.layout.words_per_row, _MOST_BLOCK_STEPS // steps_per_row
        )
        share = even_share(n_rows, most_rows, n_jobs, n_rows * steps_per_row)
        return 8 * math.ceil(share / 8)  # whole bytes of `skipped`

    def _descend_block(self, block: Array, skipped: Array, action: int, out: Array) -> None:
        if not (block.dtype == np.float64 and block.flags.carray):
            block = np.array(block, np.float64, order="C")
        is_many = len(block) >= _ROWS_WORTH_LISTING_SPLITS
        if action == SUM_MEANS and is_many and not skipped.size and self._as_small_trees:
            scratch = np.zeros((ROWS_AT_ONCE + 1) * (self.layout.words_per_row + 1), np.int64)
            sums = np.empty((out.shape[1], ROWS_AT_ONCE))
            sum_small_trees(self._as_small_trees, self.layout, block, scratch, sums, out)
            return
        encoded = np.empty(len(block) * self.layout.words_per_row, np.int64)
        predict_block(
            self.nodes, self.roots, self.shares, self.levels, *self.layout,
            block, skipped, action, encoded, np.empty(WORKSPACE_SHAPE, np.int64), out.ravel(),
        )  # fmt: skip

    def check(self, schema: Schema) -> None:
        """Make sure that no index sends a kernel outside an array, and that every descent ends."""
        levels_by_column = np.full(len(schema.kinds), NUMBER)
        levels_by_column[schema.is_nominal] = [
            len(schema.levels[j]) for j in sorted(schema.nominal_levels)
        ]
        kinds = {
            "nodes": NODE,
            "roots": np.int64,
            "shares": SHARE,
            "levels": np.int32,
            "slots": SLOT,
            "left_shares": np.float32,
        }
        for name, kind in kinds.items():
            array = getattr(self, name)
            require(array.dtype == kind and array.ndim == 1, f"its {name} have the wrong type")
        columns, n_levels = self.slots["column"], self.slots["n_levels"]
        require(_all_within(columns, len(levels_by_column)), "a slot reads no column")
        require(
            n_levels[0] == NUMBER
            and np.array_equal(n_levels[1:], levels_by_column[columns[1:]])
            and (n_levels[: self.layout.first_wide] <= NARROW_LEVELS).all(),
            "its slots do not match its columns",
        )

        require(_all_within(self.roots, len(self.nodes)), "a root is no node")
        sizes = np.diff(self.roots, append=len(self.nodes))
        require(self.roots[0] == 0 and (sizes > 0).all(), "its trees overlap")
        is_split, slots_read = ~self.is_leaf, self.slots_read
        splits = np.flatnonzero(is_split)
        left = self.left_children[is_split]
        ends = np.repeat(self.roots + sizes, sizes)[is_split]
        require(((splits < left) & (left + 1 < ends)).all(), "a child lies outside its tree")
        n_parents = np.bincount(np.r_[self.roots, left, left + 1], minlength=len(self.nodes))
        require((n_parents == 1).all(), "its nodes do not form trees")
        require(_all_within(slots_read[is_split] - 1, len(self.slots) - 1), "a split reads no slot")
        require(
            len(self.left_shares) in (0, len(splits))
            and ((self.left_shares >= 0) & (self.left_shares <= 1)).all(),
            "its splits' shares of the weight are no shares",
        )

        payloads = self.nodes["payload"]
        level_ranges = payloads[slots_read >= self.layout.first_wide]
        require(_are_ranges(level_ranges, len(self.levels)), "a split lists no levels")
        require(_all_within(self.levels, levels_by_column.max() + 1), "a split lists no level")
        if self.n_classes > 2:
            require(_are_ranges(payloads[~is_split], len(self.shares)), "a leaf lists no shares")
            require(_all_within(self.shares["label"], self.n_classes), "a share is of no class")


def _all_within(indices: Array, length: int) -> bool:
    return bool(((indices >= 0) & (indices < length)).all())


def _are_ranges(payloads: Array, length: int) -> bool:
    first, count = unpack_pair(payloads)
    return bool(((first >= 0) & (count > 0) & (first + count <= length)).all())
