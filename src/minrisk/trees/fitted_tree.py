"""A lone tree, with an estimate at every node, so that it can be cut back anywhere."""

import dataclasses

import numpy as np

from minrisk.core.compiled.jit import kernel, signed
from minrisk.core.errors import require
from minrisk.core.losses import Brier, Loss, Squared
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.stored.node_format import pack_link, unpack_link
from minrisk.trees.stored.packed import PackedTrees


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
        sums: Array
        if data.n_classes:
            require_memory(16 * n_nodes * data.n_classes, "Each node's class shares")
            sums = np.bincount(leaves * data.n_classes + y, weights, n_nodes * data.n_classes)
            origins = np.zeros(n_nodes)
            sums = sums.reshape(n_nodes, -1)
        else:
            # Deviations from one of a leaf's own values keep the digits that an offset would take.
            origins = np.zeros(n_nodes)
            is_counted = weights > 0
            origins[leaves[is_counted]] = y[is_counted]
            sums = np.bincount(leaves, weights * (y - origins[leaves]), n_nodes)[:, None].copy()
        _sums_to_means(packed.left_children, node_weights, origins, sums)
        return cls(packed, node_weights, sums)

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
        return float(losses @ data.weights / data.weights.sum())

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
        packed = self.packed
        n_kept = 1 + 2 * np.count_nonzero(stays_split)
        nodes = np.zeros(n_kept, packed.nodes.dtype)
        parents = np.full(len(stays_split), -1, np.int32)
        _copy_splits(packed.nodes, packed.slot_bits, stays_split, parents, nodes)
        kept = parents >= 0
        splits_only = dataclasses.replace(
            packed,
            nodes=nodes,
            shares=packed.shares[:0].copy(),
            n_classes=0,
            left_shares=packed.left_shares[:0].copy(),
        )
        return Tree(splits_only, self.weights[kept], self.estimates[kept])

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
def _copy_splits(
    nodes: Array, slot_bits: int, stays_split: Array, parents: Array, out: Array
) -> None:
    """Copy the nodes that remain, in their order. Each gets its new parent in `parents`."""
    parents[0], n_kept = 0, 0
    for node in range(len(nodes)):
        if parents[node] < 0:
            continue
        parent = out[parents[node]]
        offset_so_far, parent_slot = unpack_link(parent.link, slot_bits)
        if node and offset_so_far == 0:  # this is its left child
            parent.link = pack_link(n_kept - parents[node], parent_slot, slot_bits)
        if stays_split[node]:
            child_offset, slot = unpack_link(signed(nodes[node].link), slot_bits)
            left = node + child_offset
            parents[left] = parents[left + 1] = n_kept
            out[n_kept].link = pack_link(0, slot, slot_bits)
            out[n_kept].payload = nodes[node].payload
        n_kept += 1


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
