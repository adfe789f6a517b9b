"""Kernel random forests (Scornet, 2016), which pool their leaves' sums before they divide."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from minrisk.core.errors import require
from minrisk.core.resamples import Resampling
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array
from minrisk.distances.point_weights import PointWeights
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.forests.proximity import forest_weights
from minrisk.smoothers.response_sums import as_amounts, estimates_from
from minrisk.tables.dataset import Dataset
from minrisk.trees.stored.node_format import SHARE, pack_pair
from minrisk.trees.stored.packed import PackedTrees, join_records, pure_shares

_TREES_AT_ONCE = 10


@dataclasses.dataclass(frozen=True)
class PooledLeaves:
    """A predictor whose leaves list sums over all training rows, in the place of class shares."""

    n_classes: int
    origin: Array  # what sums of a numeric target are measured from
    is_hard: bool
    n_jobs: int | None

    @property
    def leaf_width(self) -> int:
        return max(3, self.n_classes)  # with fewer, a packed leaf holds just one number

    def fill_leaves(self, trees: PackedTrees, data: Dataset) -> PackedTrees:
        first_slots, amounts, n_slots = as_amounts(data.target.values, data.weights, data.n_classes)

        def pool(batch: PackedTrees) -> PackedTrees:
            is_leaf = batch.is_leaf
            lists = [pure_shares(self.leaf_width)]
            lengths = []
            leaves_before = is_leaf.cumsum() - is_leaf
            ends = batch.leaves(data.table.matrix, 1)
            for root, nodes in zip(batch.roots, ends.T, strict=True):
                leaves = leaves_before[root + nodes] - leaves_before[root]
                point_weights = PointWeights.of(leaves, first_slots, amounts, n_slots)
                point_weights = (
                    _hard_votes_by_leaf(point_weights) if self.is_hard else point_weights
                )
                lists.append(
                    np.rec.fromarrays([point_weights.slots, point_weights.amounts], dtype=SHARE)
                )
                lengths.append(np.diff(point_weights.starts))
            counts = np.concatenate(lengths)
            firsts = self.leaf_width + counts.cumsum() - counts
            batch.nodes["payload"][is_leaf] = pack_pair(firsts, counts)
            return dataclasses.replace(batch, shares=join_records(lists), n_classes=self.leaf_width)

        batches = trees.batches(_TREES_AT_ONCE)
        work = 20 * len(data) * len(trees.roots)
        parts = run_tasks(pool, batches, n_jobs=self.n_jobs, work=work, label="Pooling leaves")
        # The batches share one list of levels, which joining must not shift.
        joined = PackedTrees.join(
            [dataclasses.replace(part, levels=trees.levels[:0]) for part in parts]
        )
        return dataclasses.replace(joined, levels=trees.levels)

    def estimates(self, trees: PackedTrees, matrix: Array) -> Array:
        sums = trees.sum_leaves(matrix, self.n_jobs)
        return estimates_from(sums[:, : self.n_classes or 2], self.origin, self.n_classes)

    def weights(
        self, trees: PackedTrees, data: Dataset, sampler: Resampling, seeds: Array, matrix: Array
    ) -> Any:
        return forest_weights(trees, data, matrix, None, self.n_jobs)

    def out_of_bag(
        self, trees: PackedTrees, data: Dataset, sampler: Resampling, seeds: Array
    ) -> Callable[[Array], Array]:
        """Even trees that left out a row or group have it in their sums, so it is subtracted."""
        first_slots, amounts, n_slots = as_amounts(data.target.values, data.weights, data.n_classes)
        by_row = np.zeros((len(data), n_slots))
        np.put_along_axis(
            by_row, first_slots[:, None] + np.arange(amounts.shape[1]), amounts, axis=1
        )
        units = data.units
        training_leaves = trees.leaves(data.table.matrix, self.n_jobs).T

        def estimate(matrix: Array) -> Array:
            sums = np.zeros_like(by_row)
            for seed, trained, ends in zip(
                seeds.tolist(), training_leaves, trees.leaves(matrix, self.n_jobs).T, strict=True
            ):
                out = np.flatnonzero(sampler.counts(seed) == 0)
                own = _sums_at(
                    ends[out] * len(data) + units[out],
                    trained[out] * len(data) + units[out],
                    by_row[out],
                )
                votes = _sums_at(ends[out], trained, by_row) - own
                sums[out] += _hard_votes(votes) if self.is_hard else votes
            with np.errstate(invalid="ignore"):
                return estimates_from(sums, data.target.values, data.n_classes)

        return estimate


def _sums_at(wanted: Array, keys: Array, amounts: Array) -> Array:
    """For each wanted key, the sum of the rows of amounts that have it."""
    distinct, places = np.unique(np.concatenate([keys, wanted]), return_inverse=True)
    members = (np.ones(len(keys)), places[: len(keys)], np.arange(len(keys) + 1))
    sums = scipy.sparse.csc_array(members, (len(distinct), len(keys))) @ amounts
    return sums[places[len(keys) :]]


def _hard_votes(votes: Array) -> Array:
    is_winner = np.arange(votes.shape[1]) == votes.argmax(axis=1)[:, None]
    return votes.sum(axis=1, keepdims=True) * is_winner


def _hard_votes_by_leaf(point_weights: PointWeights) -> PointWeights:
    """Each leaf's whole weight goes to its most probable class."""
    lists = scipy.sparse.csr_array(
        (point_weights.amounts, point_weights.slots, point_weights.starts)
    ).sorted_indices()
    return PointWeights(
        np.arange(len(point_weights.starts)),
        lists.argmax(axis=1),
        lists.sum(axis=1),
        point_weights.n_slots,
    )


class KeRFClassifier(ForestClassifier):
    """Each class's share of all training rows, weighted by how often they share the row's leaf.

    It grows the same trees as `ForestClassifier`, but large leaves count for more.

    Parameters
    ----------
    n_estimators, criterion, max_features, feature_draw, bootstrap, max_samples
        How rows and columns are drawn and split, as for `ForestClassifier`.
    max_depth, min_samples_leaf, min_samples_split, max_leaf_nodes
        The size of the trees, as for `ForestClassifier`.
    voting : {"soft", "hard"}, default "soft"
        In a hard vote, a leaf gives all its weight to its most probable class.
    oob_score, loss, costs, weighting, random_state, n_jobs, client
        As for `ForestClassifier`.

    Attributes
    ----------
    classes_, feature_importances_, oob_prediction_, oob_risk_, oob_se_, tuning_
        As for `ForestClassifier`.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> mr.KeRFClassifier().fit(X, y).predict_proba(X[[70]]).round(2)
    array([[0.  , 0.22, 0.78]])
    """

    @property
    def _predictor(self) -> PooledLeaves:
        return PooledLeaves(self._n_classes, np.zeros(1), self._votes_hard, self.n_jobs)


class KeRFRegressor(ForestRegressor):
    """The mean of all training rows, weighted by how often they share the row's leaf.

    It grows the same trees as `ForestRegressor`, but large leaves count for more.

    Parameters
    ----------
    n_estimators, criterion, max_features, feature_draw, bootstrap, max_samples
        How rows and columns are drawn and split, as for `ForestRegressor`.
    max_depth, min_samples_leaf, min_samples_split, max_leaf_nodes
        The size of the trees, as for `ForestRegressor`.
    oob_score, loss, weighting, random_state, n_jobs, client
        As for `ForestRegressor`.

    Attributes
    ----------
    feature_importances_, oob_prediction_, oob_risk_, oob_se_, tuning_
        As for `ForestRegressor`.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> mr.KeRFRegressor().fit(X, y).predict(X[:3]).round()
    array([183.,  84., 165.])
    """

    @property
    def _predictor(self) -> PooledLeaves:
        return PooledLeaves(0, self.origin_, False, self.n_jobs)

    def _remember(self, data: Dataset) -> None:
        super()._remember(data)
        self.origin_: Array = data.target.values[:1].copy()

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.origin_.shape == (1,), "it lacks an origin")
