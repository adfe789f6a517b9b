"""Writes trees that split on bins in the stored form, which splits on the table's own values."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minrisk.boosting.bins.binning import Bins
from minrisk.boosting.tree_sum import TreeSum
from minrisk.core.typing import Array
from minrisk.trees.stored.node_format import (
    NARROW_LEVELS,
    NODE,
    SHARE,
    keys_of,
    pack_link,
    pack_pair,
)
from minrisk.trees.stored.packed import PackedTrees
from minrisk.trees.stored.row_layout import assign_slots

_SPLIT_SHAPE = 2**31, 256, 256  # feature, low bin, high bin


class GrownNodes(NamedTuple):
    """What is kept of the grower's records, each by node but for `sizes`."""

    sizes: Array  # rounds × outputs
    left: Array
    feature: Array
    low: Array
    high: Array
    value: Array
    gain: Array
    weight: Array

    @classmethod
    def of(cls, nodes: Array, sizes: Array) -> GrownNodes:
        kinds = np.int32, np.int32, np.uint8, np.uint8, np.float64, np.float32, np.float32
        pairs = zip(cls._fields[1:], kinds, strict=True)
        return cls(sizes, *(nodes[name].astype(kind) for name, kind in pairs))

    @classmethod
    def join(cls, parts: Sequence[GrownNodes]) -> GrownNodes:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclasses.dataclass(frozen=True)
class GrownTrees:
    """A run's trees, as the grower left them."""

    nodes: GrownNodes
    code_rows: Array  # by the grower's feature: the one in `bins`
    bins: Bins
    start: Array
    link: str
    unit: float

    def gains(self) -> Array:
        """By column."""
        splits = np.flatnonzero(self.nodes.left)
        columns = self.bins.column_of[self.code_rows[self.nodes.feature[splits]]]
        return np.bincount(columns, self.nodes.gain[splits], len(self.bins.columns))

    def stored(self) -> TreeSum:
        if not len(self.nodes.sizes):
            return TreeSum((), self.start, self.link)
        grown, bins, sizes = self.nodes, self.bins, self.nodes.sizes.ravel()
        layout, roots, n_nodes = assign_slots(bins.columns), sizes.cumsum() - sizes, sizes.sum()
        splits = np.flatnonzero(grown.left)
        features, lows = self.code_rows[grown.feature[splits]], grown.low[splits]
        columns = bins.column_of[features]
        slots = bins.columns["slot"][columns] + (bins.columns["has_missing"][columns] & (lows > 0))
        offsets = (grown.left + roots.repeat(sizes))[splits] - splits
        nodes = np.zeros(n_nodes, NODE)
        nodes["link"][splits] = pack_link(offsets, slots, layout.slot_bits)
        nodes["payload"] = (self.unit * grown.value).view(np.int64)
        nodes["payload"][splits], levels = _payloads(bins, features, lows, grown.high[splits])
        left, right = np.delete(grown.weight, roots).reshape(-1, 2).T
        shares = left / np.maximum(left + right, np.finfo(np.float32).tiny)
        trees = PackedTrees(nodes, roots, np.empty(0, SHARE), levels, layout.slots, 0, shares)
        return TreeSum((trees,), self.start, self.link)


def _payloads(bins: Bins, features: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """With the lists of levels that wide categories send right. Equal splits share theirs."""
    payloads, is_number = np.empty(len(features), np.int64), features < len(bins.thresholds)
    payloads[is_number] = keys_of(bins.thresholds[features[is_number], highs[is_number]])
    of_levels = features[~is_number] - len(bins.thresholds), lows[~is_number], highs[~is_number]
    splits, places = np.unique(np.ravel_multi_index(of_levels, _SPLIT_SHAPE), return_inverse=True)
    distinct, lists, n_listed = [], [np.empty(0, np.int32)], 0
    for feature, low, high in zip(*np.unravel_index(splits, _SPLIT_SHAPE), strict=True):
        by_level = bins.by_level[feature]
        right = np.flatnonzero((by_level < low) | (by_level > high)).astype(np.int32)
        if len(by_level) - 1 <= NARROW_LEVELS:
            distinct.append((1 << right.astype(np.int64)).sum())
        else:
            distinct.append(pack_pair(n_listed, len(right)))
            lists.append(right)
            n_listed += len(right)
    payloads[~is_number] = np.array(distinct, np.int64)[places]
    return payloads, np.concatenate(lists)
