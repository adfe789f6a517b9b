"""The cross-validated risk of every subtree in a nested sequence, from one descent a row.

As a tree is cut back, a row's prediction changes only where an ancestor of its leaf becomes a leaf.
So each row notes those few changes, and running sums over the sequence give the whole curve.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core import heap
from minrisk.core.executor import run_tasks
from minrisk.core.jit import inlined, kernel
from minrisk.core.risk import standard_error
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

_ZERO_ONE = np.empty((0, 0))


class HeldOut(NamedTuple):
    """One fold's tree, and where its held-out rows end."""

    left_children: Array
    strengths: Array  # by node: it is split in each subtree whose level is below this
    decisions: Array  # by node
    rows: Array
    leaves: Array


def risk_curve(
    folds: Sequence[HeldOut], levels: Array, data: Dataset, n_jobs: int | None
) -> tuple[Array, Array]:
    """The risk and its standard error at each of these ascending levels."""
    units = np.arange(len(data)) if data.groups is None else data.groups.astype(np.int64)
    response = data.target.values.astype(float)
    costs = _ZERO_ONE if data.costs is None else data.costs
    tested = np.concatenate([fold.rows for fold in folds])
    shares = data.weights / data.weights[tested].sum()

    def sum_fold(fold: HeldOut) -> Array:
        order = np.argsort(units[fold.rows], kind="stable")
        rows = fold.rows[order]
        splits = np.flatnonzero(fold.left_children != np.arange(len(fold.strengths)))
        parents, leaf_from = np.zeros((2, len(fold.strengths)), np.int64)
        parents[fold.left_children[splits]] = parents[fold.left_children[splits] + 1] = splits
        leaf_from[splits] = np.searchsorted(levels, fold.strengths[splits])
        changes = np.zeros((len(levels) + 1, 3))
        _note_changes(
            parents, leaf_from, fold.decisions.astype(float), fold.leaves[order],
            response[rows], shares[rows], units[rows], data.n_classes > 0, costs,
            np.full(len(changes), np.nan), np.empty((2, len(changes)), np.int64), changes,
        )  # fmt: skip
        return changes[:-1]

    changes = run_tasks(sum_fold, folds, n_jobs=n_jobs, work=50 * len(tested), label="Pruning")
    risks, squares, products = sum(changes[1:], changes[0]).cumsum(axis=0).T
    unit_shares = np.concatenate([np.bincount(units[f.rows], shares[f.rows]) for f in folds])
    deviations = squares - 2 * risks * products + risks**2 * (unit_shares @ unit_shares)
    # A unit that is tested in several folds brings no more evidence than one that is tested once.
    n_units = int(np.count_nonzero(np.bincount(units[tested])))
    n_repeats = np.count_nonzero(unit_shares) / n_units
    return np.maximum(risks, 0), standard_error(deviations * n_repeats, n_units)


@kernel
def _note_changes(
    parents: Array,
    leaf_from: Array,
    decisions: Array,
    leaves: Array,
    response: Array,
    shares: Array,
    units: Array,
    is_class: bool,
    costs: Array,
    pending: Array,
    queue: Array,
    changes: Array,
) -> None:
    """Add each unit's changes in L, L² and L·w, where L is its weighted loss and w its weight."""
    n_queued, weight, keys = 0, 0.0, queue[0]
    for i in range(len(leaves)):
        node, loss = leaves[i], 0.0
        while True:
            step = leaf_from[node]
            new_loss = _loss(response[i], decisions[node], is_class, costs)
            if new_loss != loss:
                if np.isnan(pending[step]):
                    pending[step] = 0.0
                    heap.push(keys, queue[1], n_queued, step, step)
                    n_queued += 1
                pending[step] += shares[i] * (new_loss - loss)
            if node == 0:
                break
            node, loss = parents[node], new_loss
        weight += shares[i]
        if i + 1 < len(leaves) and units[i + 1] == units[i]:
            continue
        total = 0.0
        while n_queued:
            heap.pop(keys, queue[1], n_queued)
            n_queued -= 1
            step = keys[n_queued]
            change, pending[step] = pending[step], np.nan
            changes[step, 0] += change
            changes[step, 1] += change * (2 * total + change)
            changes[step, 2] += change * weight
            total += change
        weight = 0.0


@inlined
def _loss(actual: float, decision: float, is_class: bool, costs: Array) -> float:
    if not is_class:
        return (actual - decision) ** 2
    return costs[int(actual), int(decision)] if len(costs) else 1.0 * (actual != decision)
