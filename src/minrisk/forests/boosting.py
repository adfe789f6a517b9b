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
from minrisk.forests.honest import HonestGrower, little_bag_variances
from minrisk.tables.schema import Schema
from minrisk.trees.packed import PackedTrees

MOST_CORRECTIONS = 5
#: Another correction is tried only after one that lowered the out-of-bag error by this share.
_WORTH_GOING_ON = 0.03
_CELLS_AT_ONCE = 1 << 19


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
        """2 × rows."""

        def of_block(start: int) -> Array:
            by_tree = self.trees.means_in_turn(matrix[start : start + size], self.n_trees)
            return np.array(
                [self.origin + by_tree.mean(axis=1), np.sqrt(little_bag_variances(by_tree))]
            )

        work = 16 * len(matrix) * len(self.trees.roots)
        size = even_share(len(matrix), _CELLS_AT_ONCE // self.n_trees, n_jobs, work)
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
    """With None, it makes one correction, and more for as long as they lower the error."""
    weights = grower.data.weights
    origin = float(response[0] + np.average(response - response[0], weights=weights))
    residuals, stages, error = response - origin, [], np.inf
    for step in range(1 + (MOST_CORRECTIONS if n_corrections is None else n_corrections)):
        stage = grower.grow(residuals, rng)
        before, error = error, np.average((residuals - stage.out_of_bag) ** 2, weights=weights)
        if n_corrections is None and step > 1 and error >= before:
            break
        stages.append(stage)
        residuals = residuals - stage.out_of_bag
        if n_corrections is None and step > 0 and error >= (1 - _WORTH_GOING_ON) * before:
            break
    forest = Boosted(
        PackedTrees.join([stage.trees for stage in stages]), len(grower.halves), origin
    )
    return Boosting(forest, residuals, np.sum([stage.gains for stage in stages], axis=0))
