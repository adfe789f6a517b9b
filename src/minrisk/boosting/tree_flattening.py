"""Writes trees that split on bins in the stored form, which splits on the table's own values."""

import numpy as np

from minrisk.boosting.bins.binning import Bins
from minrisk.core.typing import Array
from minrisk.trees.growing.record_types import record_of
from minrisk.trees.stored.node_format import NODE, SHARE, keys_of, pack_levels, pack_link
from minrisk.trees.stored.packed import PackedTrees
from minrisk.trees.stored.row_layout import assign_slots

#: What is kept of the grower's record of a node.
KEPT_NODE = record_of(
    float64="value", float32="gain weight", int32="left feature", uint8="low high"
)
_SPLIT_SHAPE = 2**31, 256, 256  # feature, low bin, high bin


def flatten_trees(
    grown: Array, sizes: Array, code_rows: Array, bins: Bins, unit: float
) -> PackedTrees:
    """From `KEPT_NODE` records, and each tree's count of them.

    `code_rows` leads from the grower's features to those of `bins`.
    """
    layout = assign_slots(bins.columns)
    roots = sizes.cumsum() - sizes
    splits = np.flatnonzero(grown["left"])
    features, lows = code_rows[grown["feature"][splits]], grown["low"][splits]
    columns = bins.column_of[features]
    slots = bins.columns["slot"][columns] + (bins.columns["has_missing"][columns] & (lows > 0))
    offsets = (grown["left"] + roots.repeat(sizes))[splits] - splits
    nodes = np.zeros(len(grown), NODE)
    nodes["link"][splits] = pack_link(offsets, slots, layout.slot_bits)
    nodes["payload"] = (unit * grown["value"]).view(np.int64)
    nodes["payload"][splits], levels = _payloads(bins, features, lows, grown["high"][splits])
    left, right = np.delete(grown["weight"], roots).reshape(-1, 2).T
    shares = left / np.maximum(left + right, np.finfo(np.float32).tiny)
    return PackedTrees(nodes, roots, np.empty(0, SHARE), levels, layout.slots, 0, shares)


def _payloads(bins: Bins, features: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """With the lists of levels that wide categories send right. Equal splits share theirs."""
    payloads, is_number = np.empty(len(features), np.int64), features < len(bins.thresholds)
    payloads[is_number] = keys_of(bins.thresholds[features[is_number], highs[is_number]])
    of_levels = features[~is_number] - len(bins.thresholds), lows[~is_number], highs[~is_number]
    splits, places = np.unique(np.ravel_multi_index(of_levels, _SPLIT_SHAPE), return_inverse=True)
    distinct = []
    listed: list[int] = []
    for feature, low, high in zip(*np.unravel_index(splits, _SPLIT_SHAPE), strict=True):
        by_level = bins.by_level[feature]
        going_right = np.flatnonzero((by_level < low) | (by_level > high))
        distinct.append(pack_levels(going_right, len(by_level) - 1, listed))
    payloads[~is_number] = np.array(distinct, np.int64)[places]
    return payloads, np.array(listed, np.int32)
