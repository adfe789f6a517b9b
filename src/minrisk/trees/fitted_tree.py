"""A lone tree, with an estimate at every node, so that it can be cut back anywhere."""

import dataclasses

import numpy as np

from minrisk.core.compiled.jit import kernel
from minrisk.core.errors import require
from minrisk.core.losses import Brier, Loss, Squared
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.stored.node_format import pack_link
from minrisk.trees.stored.packed import PackedTrees, pure_shares


@dataclasses.dataclass(frozen=True)
class Tree:
    packed: PackedTrees  # only its splits are used
    weights: Array  # by node
    estimates: Array  # nodes × classes of shares, or one column of means

    @classmethod
    def fill(cls, packed: PackedTrees, leaves: Array, data: Dataset, weights: Array) -> Tree:
        """Estimate each node from the rows that reach it, or if none do, from its parent."""
        n_nodes, y = len(packed.nodes), data.target.values
        node_weights = np.bincount(leaves, weights, n_nodes)
        origins = np.zeros(n_nodes)
        sums: Array
        if data.n_classes:
            require_memory(16 * n_nodes * data.n_classes, "Each node's class shares")
            sums = np.bincount(leaves * data.n_classes + y, weights, n_nodes * data.n_classes)
            sums = sums.reshape(n_nodes, -1)
        else:
            # Deviations from one of a leaf's own values keep the digits that an offset would take.
            is_counted = weights > 0
            origins[leaves[is_counted]] = y[is_counted]
            sums = np.bincount(leaves, weights * (y - origins[leaves]), n_nodes)[:, None].copy()
        _sums_to_means(packed.left_children, node_weights, origins, sums)
        splits = PackedTrees(
            packed.nodes, packed.roots, pure_shares(0), packed.levels, packed.slots, 0
        )
        return cls(splits, node_weights, sums)

    @property
    def n_leaves(self) -> int:
        return (len(self.weights) + 1) // 2

    def leaves(self, matrix: Array, n_jobs: int | None) -> Array:
        return self.packed.leaves(matrix, n_jobs)[:, 0]

    def falls_in_variance(self) -> Array:
        """By node, how far its split lowers the sum of squares: for classes, weight × Gini."""
        falls = np.zeros(len(self.weights))
        _falls_in_variance(self.packed.left_children, self.weights, self.estimates, falls)
        return falls

    def losses_at(self, nodes: Array, actual: Array, loss: Loss) -> Array:
        """Of rows that end in these nodes, by a separable loss."""
        if loss.is_for_classes:
            return loss.by_class(self.estimates)[nodes, actual]
        return loss.by_row(actual, self.estimates[nodes], self.weights[nodes])

    def training_risk(self, leaves: Array, data: Dataset) -> float:
        losses = self.losses_at(leaves, data.target.values, _pruning_loss(data.loss))
        return float(np.average(losses, weights=data.weights))

    def falls_in_risk(self, data: Dataset) -> Array:
        """By node, how far its split lowers the whole tree's mean loss."""
        if not data.n_classes:
            return self.falls_in_variance() / self.weights[0]
        by_class = _pruning_loss(data.loss).by_class(self.estimates)
        losses = np.einsum("nk,nk->n", self.estimates, by_class) * self.weights
        left, is_leaf = self.packed.left_children, self.packed.is_leaf
        falls = np.where(is_leaf, 0, losses - losses[left] - losses[left + ~is_leaf])
        return np.where(falls > 1e-12 * losses, falls, 0) / self.weights[0]

    def subtree(self, stays_split: Array) -> Tree:
        """Keep only these splits, whose ancestors must be among them."""
        packed, splits = self.packed, np.flatnonzero(stays_split)
        left = packed.left_children[splits]
        is_kept = np.zeros(len(stays_split), bool)
        is_kept[0] = is_kept[left] = is_kept[left + 1] = True
        places = is_kept.cumsum() - 1
        nodes = np.zeros(1 + 2 * len(splits), packed.nodes.dtype)
        offsets, slots = places[left] - places[splits], packed.slots_read[splits]
        nodes["link"][places[splits]] = pack_link(offsets, slots, packed.slot_bits)
        nodes["payload"][places[splits]] = packed.nodes["payload"][splits]
        kept = dataclasses.replace(packed, nodes=nodes)
        return Tree(kept, self.weights[is_kept], self.estimates[is_kept])

    def check(self, n_classes: int) -> None:
        n_nodes = len(self.packed.nodes)
        require(
            len(self.packed.roots) == 1
            and self.weights.shape == (n_nodes,)
            and self.estimates.shape == (n_nodes, max(1, n_classes)),
            "its estimates do not match its nodes",
        )


def _pruning_loss(loss: Loss) -> Loss:
    """For subtrees to be nested, it must add up over the leaves and be least at their means."""
    if not loss.is_for_classes:
        return Squared()
    return loss if loss.is_separable else Brier()


@kernel
def _falls_in_variance(left_children: Array, weights: Array, estimates: Array, out: Array) -> None:
    for node in range(len(weights)):
        left, distance = left_children[node], 0.0
        if left != node:
            for k in range(estimates.shape[1]):
                distance += (estimates[left, k] - estimates[left + 1, k]) ** 2
            out[node] = distance * weights[left] / weights[node] * weights[left + 1]


@kernel
def _sums_to_means(left_children: Array, weights: Array, origins: Array, sums: Array) -> None:
    """Given the leaves' weights, and their sums about `origins`, work out every node's means."""
    for node in range(len(weights) - 1, -1, -1):
        left, right = left_children[node], left_children[node] + 1
        if left != node:
            weights[node] = weights[left] + weights[right]
            origins[node] = origins[left] if weights[left] > 0 else origins[right]
            shift = weights[right] * (origins[right] - origins[node])
            for k in range(sums.shape[1]):
                sums[node, k] = sums[left, k] + sums[right, k] + shift
    for node in range(len(weights)):
        left = left_children[node]
        for k in range(sums.shape[1]):
            if weights[node] > 0:
                sums[node, k] = origins[node] + sums[node, k] / weights[node]
            for child in range(left, left + 2 * (left != node)):
                if weights[child] == 0:
                    sums[child, k] = sums[node, k]
