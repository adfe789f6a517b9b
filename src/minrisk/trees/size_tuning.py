"""Grows a lone tree to the size that cross-validation chooses.

A leaf count, a node size and a pruning penalty each cut one large tree into a nested sequence of
subtrees. So one tree a fold serves for all the candidates.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from minrisk.base.tuning import Curve
from minrisk.core.folds import Fold
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.fitted_tree import Tree
from minrisk.trees.growing.record_types import GrowthSettings
from minrisk.trees.growing.tree_batches import RankedTable, growing_work, tree_grower
from minrisk.trees.pruning import PruningPath, split_strengths
from minrisk.trees.settings import NO_LIMIT
from minrisk.trees.subtree_risks import UnprunedTree, risk_curve

_SIZES_TRIED = 40
_MOSTLY_PYTHON = 60_000  # smaller trees are grown on one thread, as others would only wait for it


#: From a tree, the leaf of each row, and the rows' weights, each node's strength.
Strengths = Callable[[Tree, Array, Array], Array]


@dataclasses.dataclass(frozen=True)
class SizeTuner:
    """Grows a tree on all rows and one on each fold, for each setting that is tuned."""

    data: Dataset
    table: RankedTable
    folds: Sequence[Fold]
    n_jobs: int | None

    def choose_node_size(self, settings: GrowthSettings) -> Curve:
        def node_sizes(tree: Tree, leaves: Array, weights: Array) -> Array:
            sizes = self.data.sizes * (weights > 0)
            return Tree.fill(tree.packed, leaves, self.data, sizes).weights

        _, held_out = self._grow(settings, node_sizes, self.folds)
        largest = min(np.floor(self.data.sizes.sum()) + 1, NO_LIMIT)
        sizes = np.unique(np.geomspace(2, largest, _SIZES_TRIED).round())
        curve = risk_curve(held_out, sizes * (1 - 1e-12), self.data, self.n_jobs)
        return Curve.choose("min_samples_split", sizes, *curve)

    def choose_leaf_count(self, settings: GrowthSettings) -> Curve:
        def split_order(tree: Tree, leaves: Array, weights: Array) -> Array:
            return -(tree.packed.left_children // 2.0)  # children are numbered as they are made

        best_first = settings._replace(max_leaves=len(self.data))
        unpruned, held_out = self._grow(best_first, split_order, self.folds)
        counts = np.arange(unpruned.tree.n_leaves, 0, -1.0)
        curve = risk_curve(held_out, 1 - counts, self.data, self.n_jobs)
        return Curve.choose("max_leaf_nodes", counts, *curve)

    def grow_for_pruning(
        self, settings: GrowthSettings, with_folds: bool
    ) -> tuple[UnprunedTree, list[UnprunedTree]]:
        def link_strengths(tree: Tree, leaves: Array, weights: Array) -> Array:
            return split_strengths(tree.packed.left_children, tree.falls_in_risk(self.data))

        return self._grow(settings, link_strengths, self.folds if with_folds else ())

    def _grow(
        self, settings: GrowthSettings, find_strengths: Strengths, folds: Sequence[Fold]
    ) -> tuple[UnprunedTree, list[UnprunedTree]]:
        data = self.data
        tree_work = growing_work(len(self.data), settings)
        n_jobs = self.n_jobs if tree_work > _MOSTLY_PYTHON else 1
        shared = tree_grower(self.table, settings)

        def grow(fold: Fold) -> UnprunedTree:
            weights = data.weights * np.bincount(fold.train, minlength=len(data))
            # A lone tree's buffers are let go at once, to make room for what follows.
            packed = (shared if folds else tree_grower(self.table, settings))(data, weights)
            leaves = packed.leaves(self.table.matrix, 1 if folds else n_jobs)[:, 0]
            tree = Tree.fill(packed, leaves, data, weights)
            strengths = find_strengths(tree, leaves, weights)
            return UnprunedTree(tree, strengths, fold.test, leaves[fold.test])

        every_row = np.arange(len(data))
        tasks = [Fold(every_row, every_row), *folds]
        work = len(tasks) * tree_work
        whole, *held_out = run_tasks(grow, tasks, n_jobs=n_jobs, work=work, label="Growing trees")
        return whole, held_out


def prune_tree(
    unpruned: UnprunedTree,
    held_out: list[UnprunedTree],
    prune: str | float | None,
    data: Dataset,
    n_jobs: int | None,
) -> tuple[Tree, PruningPath, Curve | None]:
    """The tree as `prune` asks for it, the whole path, and the curve if one was needed."""
    tree, strengths, _, leaves = unpruned
    path = PruningPath.of(strengths[~tree.packed.is_leaf], tree.training_risk(leaves, data))
    curve = None
    if isinstance(prune, str):
        risks, ses = risk_curve(held_out, path.typical_alphas, data, n_jobs)
        curve = Curve.choose("prune", path.alphas, risks, ses, within_one_se=prune == "1se")
        prune = curve.value
    if prune is not None:
        tree = tree.subtree(strengths > prune)
    return tree, path, curve
