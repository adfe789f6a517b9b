"""The estimates of forests and boosters."""

from collections.abc import Callable

import numpy as np

from minrisk.boosting.tree_sum import TreeSum
from minrisk.exporting.graph_builder import Value, side_by_side, total
from minrisk.exporting.input_columns import Columns
from minrisk.exporting.probabilities import logistic, normalised, shares_of_fits, with_complement
from minrisk.exporting.tree_ensemble import sum_in_turn, sum_leaves
from minrisk.forests.inference.bias_correction import CorrectedForest
from minrisk.forests.kerf import PooledLeaves
from minrisk.trees.stored.packed import PackedTrees

_LINKS: dict[str, Callable[[Value], Value]] = {
    "identity": lambda scores: scores,
    "log": Value.exp,
    "log1p": lambda scores: (scores.exp() - 1).at_least(0),
    "logit": lambda scores: logistic(scores * [-1, 1]),
    "softmax": Value.softmax,
}


def mean_of_trees(trees: PackedTrees, columns: Columns) -> Value:
    if trees.n_classes == 1:
        return columns.matrix.for_each_row([1])
    means = sum_leaves(trees, columns) / len(trees.roots)
    return with_complement(means) if trees.n_classes == 2 else means


def pooled_leaves(trees: PackedTrees, predictor: PooledLeaves, columns: Columns) -> Value:
    sums = sum_leaves(trees, columns)
    if predictor.n_classes:
        return normalised(sums.take(np.arange(predictor.n_classes)))
    return predictor.origin + sums.take([1]) / sums.take([0])


def corrected_forests(
    forests: tuple[CorrectedForest, ...], n_classes: int, columns: Columns
) -> Value:
    def means(forest: CorrectedForest) -> Value:
        effects = [columns.by_level(e.column, e.means[:, None]) for e in forest.level_effects]
        return total([*effects, sum_leaves(forest.trees, columns) / forest.n_trees]) + forest.origin

    fits = side_by_side(list(map(means, forests)))
    return shares_of_fits(fits, n_classes, most=1) if n_classes else fits


def boosted_trees(trees: TreeSum, columns: Columns) -> Value:
    sums = [sum_in_turn(run, columns, len(trees.start)) for run in trees.runs]
    return _LINKS[trees.link](total([columns.matrix.for_each_row(trees.start), *sums]))
