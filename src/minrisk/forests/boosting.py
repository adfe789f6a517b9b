"""Corrects an honest forest's bias with more, each fitted to the out-of-bag residuals so far.

The forests share their half-samples, so the little-bag variance of their sum can be taken as that
of one (after Ghosal and Hooker, 2021).
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from minrisk.core.errors import require
from minrisk.core.executor import even_share, run_tasks
from minrisk.core.settings import is_whole
from minrisk.core.typing import Array
from minrisk.core.vectors import LANES
from minrisk.forests.honest import HonestGrower, little_bag_variances
from minrisk.tables.schema import Schema
from minrisk.trees.packed import PackedTrees

MOST_CORRECTIONS = 5
_CELLS_AT_ONCE = 1 << 20


@dataclasses.dataclass(frozen=True)
class Boosted:
    trees: PackedTrees  # one stage after another
    n_trees: int  # in a stage
    origin: float

    @property
    def n_corrections(self) -> int:
        return len(self.trees.roots) // self.n_trees - 1

    def means(self, matrix: Array, n_jobs: int | None) -> Array:
        return self.origin + self.trees.sum_leaves(matrix, n_jobs)[:, 0] / self.n_trees

    def means_and_errors(self, matrix: Array, n_jobs: int | None) -> Array:
        """2 × rows. The size of the last correction stands for the bias that is left."""

        def of_block(start: int) -> Array:
            block = matrix[start : start + size]
            by_stage = self.trees.means_by_tree(block)
            by_stage = by_stage.reshape(len(block), 1 + self.n_corrections, self.n_trees)
            by_tree = by_stage.sum(axis=1)
            bias = by_stage[:, -1].mean(axis=1)
            variances = little_bag_variances(by_tree) + (self.n_corrections > 0) * bias**2
            return np.array([self.origin + by_tree.mean(axis=1), np.sqrt(variances)])

        work = 16 * len(matrix) * len(self.trees.roots)
        size = even_share(len(matrix), _CELLS_AT_ONCE // len(self.trees.roots), n_jobs, work)
        starts = range(0, max(1, len(matrix)), size)
        return np.hstack(run_tasks(of_block, starts, n_jobs=n_jobs, work=work, label="Predicting"))

    def check(self, schema: Schema) -> None:
        self.trees.check(schema)
        require(
            self.trees.n_classes == 0
            and is_whole(self.n_trees, at_least=2)
            and self.n_trees % 2 == len(self.trees.roots) % self.n_trees == 0
            and isinstance(self.origin, float),
            "its trees do not form stages",
        )


class Boosting(NamedTuple):
    forest: Boosted
    residuals: Array  # out of bag
    gains: Array  # by column


def boost(
    grower: HonestGrower, response: Array, n_corrections: int | None, rng: np.random.Generator
) -> Boosting:
    """With None, it goes on until a correction fails to lower the error, and keeps that one too.

    The error stops falling while some bias is still left.
    """
    data, weights = grower.data, grower.data.weights
    origin = float(response[0] + np.average(response - response[0], weights=weights))
    # A row's response reaches its own out-of-bag corrections, through other rows' residuals, and
    # swells its residual. Random signs that are smoothed beside it measure by how much.
    signs = rng.choice([-1.0, 1.0], (len(data), LANES - 1))
    signs = signs if data.groups is None else signs[data.groups]
    residuals = np.column_stack([response - origin, signs])
    stages = []
    error = np.inf
    for _ in range(1 + (MOST_CORRECTIONS if n_corrections is None else n_corrections)):
        stage = grower.grow(residuals, rng)
        stages.append(stage[:2])
        residuals = residuals - stage.out_of_bag
        before = error
        error = np.average(residuals[:, 0] ** 2, weights=weights)
        if n_corrections is None and error >= before:
            break
    swelling = max(1.0, np.average((signs * residuals[:, 1:]).mean(axis=1), weights=weights))
    trees, gains = zip(*stages, strict=True)
    forest = Boosted(PackedTrees.join(trees), len(grower.halves), origin)
    return Boosting(
        forest, residuals[:, 0] / (swelling if len(stages) > 1 else 1), np.sum(gains, axis=0)
    )
