"""Corrects an honest forest's bias with more, each fitted to the out-of-bag residuals so far.

The forests share their half-samples, so the little-bag variance of their sum can be taken as that
of one (after Ghosal and Hooker, 2021).
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from minrisk.core.compiled.simd import LANES
from minrisk.core.errors import require
from minrisk.core.running.executor import even_share, run_tasks
from minrisk.core.setting_checks import is_whole
from minrisk.core.typing import Array
from minrisk.core.weighting import weighted_mean
from minrisk.forests.inference.honest import HonestGrower, Stage, little_bag_variances
from minrisk.forests.inference.random_effects import LevelEffects, fit_level_effects
from minrisk.tables.schema import Schema
from minrisk.trees.stored.packed import PackedTrees

MOST_CORRECTIONS = 5
_MEANS_AT_ONCE = 1 << 20
_PILOT_TREES, _PILOT_STAGES = 100, 2
_LEADING_GAIN = 1.5  # times the median column's
_MOST_LEADING = 0.25  # of the columns


@dataclasses.dataclass(frozen=True)
class CorrectedForest:
    trees: PackedTrees  # one stage after another
    n_trees: int  # in a stage
    origin: float
    level_effects: tuple[LevelEffects, ...] = ()

    @property
    def n_corrections(self) -> int:
        return len(self.trees.roots) // self.n_trees - 1

    def means(self, matrix: Array, n_jobs: int | None) -> Array:
        sums = self.trees.sum_leaves(matrix, n_jobs)[:, 0]
        return self._start(matrix)[0] + sums / self.n_trees

    def _start(self, matrix: Array) -> Array:
        """What the trees add to, and its variance: 2 × rows, or 2 × 1 if it is constant."""
        return sum((each.at(matrix) for each in self.level_effects), np.array([[self.origin], [0]]))

    def means_and_errors(self, matrix: Array, n_jobs: int | None) -> Array:
        """2 × rows. The size of the last correction stands for the bias that is left."""

        def of_block(start: int) -> Array:
            block = matrix[start : start + size]
            by_stage = self.trees.sum_in_turn(block, len(self.trees.roots), 1)
            by_stage = by_stage.reshape(len(block), 1 + self.n_corrections, self.n_trees)
            by_tree = by_stage.sum(axis=1)
            bias = by_stage[:, -1].mean(axis=1)
            variances = little_bag_variances(by_tree) + (self.n_corrections > 0) * bias**2
            means, own_variances = self._start(block)
            return np.array([means + by_tree.mean(axis=1), np.sqrt(own_variances + variances)])

        work = 16 * len(matrix) * len(self.trees.roots)
        size = even_share(len(matrix), _MEANS_AT_ONCE // len(self.trees.roots), n_jobs, work)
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
        for each in self.level_effects:
            each.check(schema)


class CorrectedFit(NamedTuple):
    forest: CorrectedForest
    residuals: Array  # out of bag
    gains: Array  # by column


def fit_with_level_effects(
    grower: HonestGrower, response: Array, n_corrections: int | None, rng: np.random.Generator
) -> CorrectedFit:
    """Take out the effects of the categories with many levels, and fit forests to the rest."""
    data = grower.data
    by_size = sorted((len(levels), j) for j, levels in data.table.schema.nominal_levels.items())
    columns = [j for n_levels, j in by_size if n_levels > grower.rule.trusted_levels]
    effects = []
    gains = np.zeros(data.table.matrix.shape[1])
    if columns and n_corrections != 0:
        residuals = _residuals_without(columns, grower, response, rng)
        for column in columns:
            if fit := fit_level_effects(data, column, residuals):
                effects.append(fit.effects)
                response = response - fit.held_out
                residuals = residuals - fit.held_out
                # As if each tree had found it, in the quarter of the rows that choose its splits.
                gains[column] = fit.gain * len(grower.halves) / 4
    forest, residuals, tree_gains = fit_corrected(
        grower, response, n_corrections, rng, screens=True
    )
    forest = dataclasses.replace(forest, level_effects=tuple(effects))
    return CorrectedFit(forest, residuals, gains + tree_gains)


def _residuals_without(
    columns: list[int], grower: HonestGrower, response: Array, rng: np.random.Generator
) -> Array:
    """Those of a small forest of the other columns, so that no level takes their credit."""
    weights = grower.data.weights
    others = np.setdiff1d(np.arange(grower.table.matrix.shape[1]), columns)
    pilot = dataclasses.replace(grower, halves=grower.halves[:_PILOT_TREES])
    residuals = np.zeros((len(response), LANES))
    residuals[:, 0] = response - weighted_mean(response, weights)
    for _ in range(_PILOT_STAGES if len(others) else 0):
        residuals -= pilot.grow_on(others, residuals, rng).out_of_bag
    return residuals[:, 0] - weighted_mean(residuals[:, 0], weights)


def fit_corrected(
    grower: HonestGrower,
    response: Array,
    n_corrections: int | None,
    rng: np.random.Generator,
    screens: bool = False,
) -> CorrectedFit:
    """With None, it goes on until a correction fails to lower the error, and keeps that one too.

    The error stops falling while some bias is still left.

    Among many useless columns most splits are wasted, and corrections gain little. With `screens`,
    one on the leading columns alone is taken instead, for as long as it does better. The last is
    always on all of them, since it stands for the bias that is left.
    """
    data, weights = grower.data, grower.data.weights
    origin = weighted_mean(response, weights)
    # A row's response reaches its own out-of-bag corrections, through other rows' residuals, and
    # inflates its residual. Random signs that are smoothed beside it measure by how much.
    signs = rng.choice([-1.0, 1.0], (len(data), LANES - 1))
    signs = signs if data.groups is None else signs[data.groups]
    residuals = np.column_stack([response - origin, signs])

    def error_after(stage: Stage) -> float:
        return float(np.average((residuals[:, 0] - stage.out_of_bag[:, 0]) ** 2, weights=weights))

    trees = []
    gains = np.zeros(data.table.matrix.shape[1])
    error = np.inf
    most = MOST_CORRECTIONS if n_corrections is None else n_corrections
    for step in range(1 + most):
        stage = grower.grow(residuals, rng)
        if screens and 0 < step < most and len(columns := _leading_columns(gains + stage.gains)):
            screened = grower.grow_on(columns, residuals, rng)
            screens = error_after(screened) < min(error, error_after(stage))
            stage = screened if screens else stage
        trees.append(stage.trees)
        gains += stage.gains
        before, error = error, error_after(stage)
        residuals = residuals - stage.out_of_bag
        if n_corrections is None and error >= before:
            break
    inflation = max(1.0, np.average((signs * residuals[:, 1:]).mean(axis=1), weights=weights))
    forest = CorrectedForest(PackedTrees.join(trees), len(grower.halves), origin)
    return CorrectedFit(forest, residuals[:, 0] / (inflation if len(trees) > 1 else 1), gains)


def _leading_columns(gains: Array) -> Array:
    """Those that gain far more than the typical column, if they are few. Otherwise none."""
    leading = np.flatnonzero(gains > _LEADING_GAIN * np.median(gains))
    return leading if len(leading) <= _MOST_LEADING * len(gains) else leading[:0]
