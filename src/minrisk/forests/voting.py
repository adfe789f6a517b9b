"""Averages a forest's trees: all for a new row, or for a training row those that left it out."""

import numpy as np

from minrisk.core.resamples import Resampling, draw_counts
from minrisk.core.risk import mean_and_se
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.packed import PackedTrees


def mean_vote(trees: PackedTrees, sums: Array, n_voters: Array | int) -> Array:
    """Probabilities, or a column of means, from what `PackedTrees.sum_leaves` gives."""
    sums /= n_voters
    if trees.n_classes == 2:
        return np.concatenate((1 - sums, sums), axis=1)
    return sums + 1 if trees.n_classes == 1 else sums


def out_of_bag(
    trees: PackedTrees, resampling: Resampling, seeds: Array, data: Dataset, n_jobs: int | None
) -> tuple[Array, float, float]:
    """Each row's estimate, NaN if it was in every sample; and the risk and SE over the others."""
    counts, n_voters = np.empty(len(data), np.int32), np.zeros(len(data))
    in_bag = np.empty((len(seeds), (len(data) + 7) // 8), np.uint8)
    for tree, seed in enumerate(seeds.tolist()):
        draw_counts(resampling, seed, counts)
        is_drawn = counts > 0
        in_bag[tree] = np.packbits(is_drawn, bitorder="little")
        n_voters += ~is_drawn
    rows = np.flatnonzero(n_voters)
    sums = trees.sum_leaves(data.table.matrix, n_jobs, skipped=in_bag)
    estimates = mean_vote(trees, sums, np.where(n_voters, n_voters, np.nan)[:, None])
    if len(rows) == 0:
        return estimates, np.nan, np.nan
    losses = data.losses(data.decide(estimates[rows]), rows)
    groups = None if data.groups is None else data.groups[rows]
    return estimates, *mean_and_se(losses, data.weights[rows], groups)
