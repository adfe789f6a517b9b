"""The cross-validated risk of every subtree in a nested sequence, from one descent a row.

As a tree is cut back, a row's prediction changes only where an ancestor of its leaf becomes a leaf.
So each row notes those few changes, and running sums over the sequence give the whole curve.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import heap
from minrisk.core.compiled.jit import kernel
from minrisk.core.risk import copies_in, mean_over_tests, standard_error
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.fitted_tree import Tree

_MOST_CUTOFFS_TRIED = 40


class UnprunedTree(NamedTuple):
    """A tree before it is cut back, and where the rows that test it end."""

    tree: Tree
    strengths: Array  # by node: it is split at each cutoff below this
    rows: Array
    leaves: Array

    def links(self, cutoffs: Array) -> tuple[Array, Array]:
        """By node: its parent, and the first of the cutoffs at which it is not split."""
        left_children = self.tree.packed.left_children
        splits = np.flatnonzero(left_children != np.arange(len(left_children)))
        parents, leaf_from = np.zeros((2, len(left_children)), np.int64)
        parents[left_children[splits]] = parents[left_children[splits] + 1] = splits
        leaf_from[splits] = np.searchsorted(cutoffs, self.strengths[splits])
        return parents, leaf_from


def risk_curve(
    folds: Sequence[UnprunedTree], cutoffs: Array, data: Dataset, n_jobs: int | None
) -> tuple[Array, Array]:
    """The risk and its standard error at each of these ascending cutoffs on a split's strength."""
    if not data.loss.is_separable:
        return _one_cutoff_at_a_time(folds, cutoffs, data)
    units = data.units
    tested = np.concatenate([fold.rows for fold in folds])
    shares = data.weights / data.weights[tested].sum()

    copies = copies_in(data.weights) if data.groups is None else np.ones(len(data))

    def sum_fold(fold: UnprunedTree) -> Array:
        order = np.argsort(units[fold.rows], kind="stable")
        rows, leaves = fold.rows[order], fold.leaves[order]
        parents, leaf_from = fold.links(cutoffs)
        lengths = np.empty(len(rows), np.int64)
        _list_ends(parents, leaf_from, leaves, lengths, lengths[:0])
        ends = np.empty(lengths.sum(), np.int64)
        _list_ends(parents, leaf_from, leaves, lengths, ends)
        losses = fold.tree.losses_at(ends, data.target.values[rows].repeat(lengths), data.loss)
        changes = np.zeros((len(cutoffs) + 1, 3))
        _note_changes(
            lengths, leaf_from[ends], losses, shares[rows], copies[rows], units[rows],
            np.full(len(changes), np.nan), np.empty((2, len(changes)), np.int64), changes,
        )  # fmt: skip
        return changes[:-1]

    changes = run_tasks(sum_fold, folds, n_jobs=n_jobs, work=50 * len(tested), label="Pruning")
    risks, squares, products = sum(changes[1:], changes[0]).cumsum(axis=0).T
    evidence = shares / np.sqrt(copies)
    unit_shares = np.concatenate([np.bincount(units[f.rows], evidence[f.rows]) for f in folds])
    deviations = squares - 2 * risks * products + risks**2 * (unit_shares**2).sum()
    # A unit that is tested in several folds brings no more evidence than one that is tested once.
    n_units = int(np.count_nonzero(np.bincount(units[tested])))
    n_repeats = np.count_nonzero(unit_shares) / n_units
    n_copies = (copies[np.unique(tested)] - 1).sum()
    return np.maximum(risks, 0), standard_error(deviations * n_repeats, n_units + n_copies)


def _one_cutoff_at_a_time(
    folds: Sequence[UnprunedTree], cutoffs: Array, data: Dataset
) -> tuple[Array, Array]:
    """Each cutoff takes a pass over all the rows, so only some are tried. The rest are infinite."""
    risks, ses = np.full(len(cutoffs), np.inf), np.full(len(cutoffs), np.nan)
    from_end = np.geomspace(1, len(cutoffs), _MOST_CUTOFFS_TRIED).round().astype(int)
    tested = np.concatenate([fold.rows for fold in folds])
    ends = [fold.leaves.copy() for fold in folds]
    links = [fold.links(cutoffs) for fold in folds]
    for step in np.unique(len(cutoffs) - from_end):
        for nodes, (parents, leaf_from) in zip(ends, links, strict=True):
            while (is_gone := (leaf_from[parents[nodes]] <= step) & (nodes > 0)).any():
                nodes[is_gone] = parents[nodes[is_gone]]
        estimates = [fold.tree.estimates[nodes] for fold, nodes in zip(folds, ends, strict=True)]
        losses = data.losses(np.concatenate(estimates), tested)
        risks[step], ses[step] = mean_over_tests(losses, tested, data.weights, data.groups)
    return risks, ses


@kernel
def _list_ends(
    parents: Array, leaf_from: Array, leaves: Array, lengths: Array, ends: Array
) -> None:
    """Count the nodes in which each row ends at some cutoff and, given room, list them upward."""
    n_ends = 0
    for i in range(len(leaves)):
        node, first = leaves[i], n_ends
        while True:
            if node == 0 or leaf_from[node] < leaf_from[parents[node]]:
                if len(ends):
                    ends[n_ends] = node
                n_ends += 1
            if node == 0:
                break
            node = parents[node]
        lengths[i] = n_ends - first


@kernel
def _note_changes(
    lengths: Array,
    steps: Array,
    losses: Array,
    shares: Array,
    copies: Array,
    units: Array,
    pending: Array,
    queue: Array,
    changes: Array,
) -> None:
    """Add each unit's changes in L, L² and L·w, where L is its weighted loss and w its weight.

    The last two are divided among its copies.
    """
    n_queued, weight, keys, first = 0, 0.0, queue[0], 0
    for i in range(len(lengths)):
        loss = 0.0
        for end in range(first, first + lengths[i]):
            step = steps[end]
            if losses[end] != loss:
                if np.isnan(pending[step]):
                    pending[step] = 0.0
                    heap.push(keys, queue[1], n_queued, step, step)
                    n_queued += 1
                pending[step] += shares[i] * (losses[end] - loss)
            loss = losses[end]
        first += lengths[i]
        weight += shares[i]
        if i + 1 < len(lengths) and units[i + 1] == units[i]:
            continue
        total = 0.0
        while n_queued:
            heap.pop(keys, queue[1], n_queued)
            n_queued -= 1
            step = keys[n_queued]
            change, pending[step] = pending[step], np.nan
            changes[step, 0] += change
            changes[step, 1] += change * (2 * total + change) / copies[i]
            changes[step, 2] += change * weight / copies[i]
            total += change
        weight = 0.0
