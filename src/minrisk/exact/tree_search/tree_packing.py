"""Writes the tree that the search found in the stored form that all trees share."""

import numpy as np

from minrisk.core.typing import Array
from minrisk.exact.tree_search.branch_and_bound import Subtree
from minrisk.exact.tree_search.presorted_points import Orderings
from minrisk.trees.growing.thresholds import place_thresholds
from minrisk.trees.growing.tree_batches import RankedTable
from minrisk.trees.stored.node_format import NODE, pack_levels, pack_link, pack_pair
from minrisk.trees.stored.packed import PackedTrees, pure_shares


def pack(
    subtree: Subtree | None, orderings: Orderings, rows: Array, weights: Array, table: RankedTable
) -> PackedTrees:
    """`rows` and `weights` are by point. A value that a node lacks goes to its heavier side."""
    nodes: list[tuple[int, int]] = []
    levels: list[int] = []
    pending = [(subtree, np.arange(len(rows)))]
    layout = table.layout
    for split, points in pending:
        if split is None:
            nodes.append((0, 0))
            continue
        j = orderings.columns[split.ordering]
        ranks = orderings.ranks[split.ordering, points]
        column = table.ranks.columns[j]
        values = table.matrix[rows[points], j]
        goes_right = ranks > split.last_left
        slot = int(column["slot"])
        is_right_heavier = 2 * weights[points] @ goes_right > weights[points].sum()
        if column["is_category"]:
            is_right = np.full(1 + column["n_values"], is_right_heavier)
            is_right[np.nan_to_num(values, nan=-1).astype(int) + 1] = goes_right
            payload = pack_levels(np.flatnonzero(is_right), column["n_values"], levels)
        else:
            is_missing = np.isnan(values)
            missing_right = goes_right[is_missing][0] if is_missing.any() else is_right_heavier
            slot += bool(missing_right and column["has_missing"])
            left, right = points[~goes_right], points[goes_right]
            low = left[ranks[~goes_right].argmax()]
            high = right[ranks[goes_right].argmin()]
            payload = pack_pair(int(rows[low]), int(rows[high]))
        nodes.append((pack_link(len(pending) - len(nodes), slot, layout.slot_bits), payload))
        pending += [(split.left, points[~goes_right]), (split.right, points[goes_right])]
    packed = np.array(nodes, NODE)
    place_thresholds(packed, layout.slots, layout.slot_bits, table.ranks.columns, table.matrix)
    return PackedTrees(
        packed, np.zeros(1, np.int64), pure_shares(0), np.array(levels, np.int32), layout.slots, 0
    )
