"""What every random forest does, given a sampler, a split rule and a predictor.

The sampler draws each tree's rows, the split rule says how the tree is grown on them, and the
predictor turns the leaves into an estimate. A kind of forest is a choice of the three, as in grf.
"""

import copy
import dataclasses
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minrisk.base.dask_client_setting import Clustered
from minrisk.base.tuning import Tuned, tune_in_turn
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.resamples import Resampling
from minrisk.core.setting_checks import flag, generator, is_word, whole_number
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.forests.importances import importances_report, permutation_importances, shares_of_gain
from minrisk.forests.leaf_averaging import MeanOfTrees, Predictor
from minrisk.forests.out_of_bag import (
    losses_out_of_bag,
    out_of_bag_report,
    require_out_of_bag,
    score_out_of_bag,
)
from minrisk.forests.proximity import forest_kernel
from minrisk.forests.sampling import NO_DIGEST, digest_of, row_sampler, tree_seeds
from minrisk.forests.split_rule import random_split_rule
from minrisk.forests.tuning_grids import TUNABLE, tuning_grids
from minrisk.tables.dataset import Dataset
from minrisk.trees.growing.record_types import GrowthSettings
from minrisk.trees.growing.tree_batches import Grown, RankedTable, grow_forest
from minrisk.trees.settings import growth_settings
from minrisk.trees.stored.packed import PackedTrees

if TYPE_CHECKING:
    import polars as pl


@dataclasses.dataclass(eq=False, repr=False)
class RandomForest(Tuned, Clustered):
    n_estimators: int = 100
    _: dataclasses.KW_ONLY
    criterion: str
    max_features: float | str | None
    feature_draw: str = "split"
    bootstrap: bool = True
    max_samples: float | str | None = None
    max_depth: int | str | None = None
    min_samples_leaf: float | str
    min_samples_split: float | str = 2
    max_leaf_nodes: int | str | None = None
    oob_score: bool = False
    loss: str | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    client: Any = None

    def _sampler(self, data: Dataset) -> Resampling:
        return row_sampler(data, self.bootstrap, self.max_samples)

    def _split_rule(self, data: Dataset, sampler: Resampling) -> GrowthSettings:
        tree = growth_settings(
            data,
            self.criterion,
            max_depth=self.max_depth,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
            min_samples_split=self.min_samples_split,
        )._replace(hard_vote=self._votes_hard)
        return random_split_rule(tree, sampler, self.max_features, self.feature_draw)

    @property
    def _predictor(self) -> Predictor:
        return MeanOfTrees(self._n_classes, self.n_jobs)

    @property
    def _votes_hard(self) -> bool:
        return False

    @property
    def _settings_to_tune(self) -> list[str]:
        return [name for name in TUNABLE if is_word(getattr(self, name), "oob")]

    def _with(self, tuned: dict[str, Any]) -> Self:
        """This forest, with values in place of "oob"."""
        return copy.copy(self).set_params(**tuned) if tuned else self

    def _fit(self, data: Dataset) -> None:
        seeds = tree_seeds(generator(self.random_state), self.n_estimators, self._n_columns)
        names = self._settings_to_tune
        grids = tuning_grids(names, data, self.bootstrap) if names else {}
        # Until its turn comes, a setting has its default, and the sample its largest size.
        tuned = {
            name: grids[name][0] if name == "max_samples" else getattr(type(self), name)
            for name in names
        }
        start = self._with(tuned)
        sampler = start._sampler(data)
        is_exact = start._split_rule(data, sampler).is_exact
        if wants_oob := flag("oob_score", self.oob_score) or bool(grids):
            require_out_of_bag(sampler)
        table = RankedTable.of(data, is_exact, self.n_jobs)
        predictor = self._predictor

        def grow(forest: RandomForest, data: Dataset) -> tuple[Grown, Resampling]:
            sampler = forest._sampler(data)
            rule = forest._split_rule(data, sampler)
            return grow_forest(table, data, rule, sampler, seeds, self.n_jobs, self.client), sampler

        def assess(values: dict[str, Any]) -> tuple[float, float]:
            blocked = data.in_blocks_of_time()
            (trees, _), sampler = grow(self._with(values), blocked)
            estimates = predictor.out_of_bag(trees, blocked, sampler, seeds)(data.table.matrix)
            risk, se = data.mean_of_tested(losses_out_of_bag(estimates, data))
            require(np.isfinite(risk), "No row was out of bag, so there is nothing to tune by.")
            return risk, se

        tuned, self.curves_ = tune_in_turn(tuned, grids, assess)
        (trees, gains), sampler = grow(self._with(tuned), data)
        self.trees_: PackedTrees = predictor.fill_leaves(trees, data)
        self.seeds_: Array = seeds  # with the training rows, these give back each tree's sample
        self.training_digest_ = digest_of(data, sampler)
        self.feature_importances_: Array = shares_of_gain(gains)
        if wants_oob:
            estimates = predictor.out_of_bag(trees, data, sampler, seeds)(data.table.matrix)
            self.oob_prediction_, self.oob_risk_, self.oob_se_ = score_out_of_bag(estimates, data)

    def _fit_from(self, forest: RandomForest, data: Dataset) -> Self:
        """From the trees of a forest with the same settings, fitted to the same rows."""

        def refill(blank: Self) -> None:
            blank.__dict__.update(forest.learnt())
            trees = dataclasses.replace(forest.trees_, nodes=forest.trees_.nodes.copy())
            blank.trees_ = blank._predictor.fill_leaves(trees, own)

        own = self._reread(data)
        return self._learn_by(own, refill)

    def _estimate(self, matrix: Array) -> Array:
        return self._predictor.estimates(self.trees_, matrix)

    def apply(self, X: TableLike) -> Array:
        """Rows × trees: the number of the node in which each row ends."""
        matrix = self._matrix(X)
        return self.trees_.leaves(matrix, self.n_jobs)

    def kernel(self, X: TableLike, Z: TableLike = None) -> Array:
        """For each row of X and each of Z, the share of trees in which they share a leaf."""
        matrix = self._matrix(X)
        return forest_kernel(
            self.trees_, matrix, matrix if Z is None else self._matrix(Z), self.n_jobs
        )

    def weights(
        self,
        X_train: TableLike,
        X: TableLike,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
    ) -> Any:
        """Rows of X × training rows, as a SciPy sparse array whose rows sum to 1.

        Times the training target, or its indicators, it gives the (soft) forest's estimates.
        `sample_weight` and `groups` are those of training.
        """
        data, sampler = self._training(X_train, None, sample_weight, groups)
        return self._predictor.weights(self.trees_, data, sampler, self.seeds_, self._matrix(X))

    def permutation_importance(
        self,
        X_train: TableLike,
        y_train: VectorLike,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
        *,
        n_repeats: int = 3,
    ) -> "pl.DataFrame":
        """By `column`, the rise in out-of-bag risk when it is shuffled: `importance` and `se`.

        It shows what this forest leans on. Whether a column is needed is for `test_features`.
        """
        require(y_train is not None, "permutation_importance needs y_train.")
        data, sampler = self._training(X_train, y_train, sample_weight, groups)
        require_out_of_bag(sampler)
        n_repeats = whole_number("n_repeats", n_repeats, 1)
        estimate = self._predictor.out_of_bag(self.trees_, data, sampler, self.seeds_)
        return permutation_importances(estimate, data, n_repeats, generator(self.random_state))

    def _training(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None,
        groups: VectorLike | None,
    ) -> tuple[Dataset, Resampling]:
        """The training rows, which the user has passed again, and their sampler."""
        known = getattr(self, "training_digest_", None)  # an older file has none
        require(
            known != NO_DIGEST,
            "A forest that was fitted by partition cannot tell which rows each tree saw.",
        )
        data = self._read_training_rows(X, y, sample_weight, groups)
        tuned = {curve.parameter: curve.value for curve in self.curves_}
        sampler = self._with(tuned)._sampler(data)
        n_known = 1 if y is None else 2
        require(
            known is None or known[:n_known] == digest_of(data, sampler)[:n_known],
            "Pass the rows that the forest was fitted to, in the same order, and with the same "
            "sample_weight and groups.",
        )
        return data, sampler

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        out_of_bag, risks = out_of_bag_report(self)
        n_trees = len(self.trees_.roots)
        grid, ranked = importances_report(self.feature_importances_, self.schema_)
        n_leaves = self.trees_.is_leaf.sum() / n_trees
        summary = f"{n_trees:,} trees, with {n_leaves:,.0f} leaves on average.{out_of_bag}"
        return [summary, grid, *sections], {
            "n_trees": n_trees,
            "importances": ranked,
            **facts,
            **risks,
        }

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(
            self.trees_.n_classes == self._predictor.leaf_width,
            "its trees do not match its classes",
        )
        require(self.feature_importances_.shape == (self._n_columns,), "it lacks importances")
        self.trees_.check(self.schema_)
        require(
            self.seeds_.shape == self.trees_.roots.shape and self.seeds_.dtype == np.int64,
            "it lacks seeds",
        )
