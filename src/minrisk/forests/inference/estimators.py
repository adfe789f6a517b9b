"""Forests whose intervals are meant to cover the truth."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from minrisk.base.dask_client_setting import Clustered
from minrisk.base.estimators import Classifier, Regressor
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.setting_checks import check_level, generator, is_word, own_generator, whole_number
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.forests.importances import importances_report, shares_of_gain
from minrisk.forests.inference.bias_correction import (
    CorrectedFit,
    CorrectedForest,
    fit_corrected,
    fit_with_level_effects,
)
from minrisk.forests.inference.feature_test import FeatureTest
from minrisk.forests.inference.honest import HonestGrower, draw_halves, honest_sampler
from minrisk.forests.inference.prediction_intervals import ResidualQuantiles
from minrisk.forests.out_of_bag import out_of_bag_report, score_out_of_bag
from minrisk.forests.sampling import count_trees
from minrisk.forests.split_rule import random_split_rule
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import Table
from minrisk.trees.growing.tree_batches import RankedTable
from minrisk.trees.settings import growth_settings

_LEAST_UNITS = 4


@dataclasses.dataclass(eq=False, repr=False)
class _InferenceForest(Clustered):
    n_estimators: int = 400
    _: dataclasses.KW_ONLY
    n_corrections: int | str = "auto"
    max_features: float | str | None = "auto"
    min_samples_leaf: float = 3
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    client: Any = None

    def test_features(
        self,
        X_train: TableLike,
        y_train: VectorLike,
        columns: str | int | Sequence[str | int],
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
    ) -> FeatureTest:
        """Test whether these columns, by name or position, tell anything that the others do not.

        It fits forests with them, without them, and with them shuffled. The first must beat both
        the others on held-out rows.
        """
        require(y_train is not None, "test_features needs y_train.")
        data = self._read_training_rows(X_train, y_train, sample_weight, groups)
        require(
            groups is not None or not self.has_groups_,
            "The forest was fitted with groups, so test_features needs them too.",
        )
        places = self.schema_.places(columns)
        matrix = data.table.matrix
        is_tested = np.isin(np.arange(matrix.shape[1]), places)

        def losses_with(values: Array | float) -> Array:
            table = Table(np.where(is_tested, values, matrix), self.schema_)
            rng = generator(self.random_state)
            grower = self._grower(dataclasses.replace(data, table=table), None, rng)
            pairs = zip(self._responses(data), self.forests_, strict=True)
            return np.sum(
                [
                    fit_corrected(grower, y, each.n_corrections, rng).residuals ** 2
                    for y, each in pairs
                ],
                axis=0,
            )

        # Even noise can help a forest, by making its trees differ. So it must beat that too.
        rivals = 0.0, matrix[own_generator(self.random_state, 1).permutation(len(data))]
        names = [self.schema_.name(j) for j in places]
        own = losses_with(matrix)
        tests = [FeatureTest.of(names, losses_with(values) - own, data) for values in rivals]
        return max(tests, key=lambda test: test.p_value)

    def _responses(self, data: Dataset) -> list[Array]:
        """The numbers to regress, or each class's indicator. Two classes need only one."""
        values = data.target.values
        require_memory(32 * len(data) * data.n_classes, "A forest for each class")
        return [1.0 * (values == k) for k in self._classes_regressed] or [values]

    @property
    def _classes_regressed(self) -> range:
        return range(1 if self._n_classes == 2 else 0, self._n_classes)

    def _grower(self, data: Dataset, max_features: Any, rng: np.random.Generator) -> HonestGrower:
        sampler = honest_sampler(data)
        n_columns = self._n_columns
        what = "n_samples" if data.groups is None else "the number of groups"
        require(
            sampler.n_units >= _LEAST_UNITS,
            f"An inference forest needs {_LEAST_UNITS} or more, but {what} = {sampler.n_units}.",
        )
        if is_word(max_features, "auto"):
            max_features = min(n_columns, math.isqrt(n_columns) + 20)
        tree = growth_settings(
            data.with_response(data.weights),  # any numbers, since even classes are regressed
            "squared_error",
            max_depth=self.max_depth,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
        )
        rule = random_split_rule(tree, sampler, max_features)
        most_leaf = max(1.0, sampler.n_draws // 4)
        if most_leaf < rule.min_leaf_size and data.groups is None:
            rule = rule._replace(min_leaf_size=float(most_leaf), min_split_size=2.0 * most_leaf)
        halves = draw_halves(rng, count_trees(self.n_estimators, n_columns, 4))
        table = RankedTable.of(data, False, self.n_jobs)
        # Every batch of trees sends these rows down, so they take the predictor's form once.
        table = dataclasses.replace(table, matrix=np.ascontiguousarray(table.matrix, float))
        return HonestGrower(data, table, rule, halves, self.n_jobs, self.client)

    @single_threaded_blas()
    def _fit(self, data: Dataset) -> None:
        wanted = self.n_corrections
        rng = generator(self.random_state)
        n_corrections = (
            None if is_word(wanted, "auto") else whole_number("n_corrections", wanted, 0, 100)
        )
        grower = self._grower(data, self.max_features, rng)
        responses = self._responses(data)
        fits = [
            fit_with_level_effects(grower, response, n_corrections, rng) for response in responses
        ]
        self.forests_: tuple[CorrectedForest, ...] = tuple(fit.forest for fit in fits)
        self.has_groups_ = data.groups is not None
        self.feature_importances_ = shares_of_gain(np.array([fit.gains for fit in fits]))
        held_out = [response - fit.residuals for response, fit in zip(responses, fits, strict=True)]
        estimates = self._as_estimates(np.column_stack(held_out))
        self.oob_prediction_, self.oob_risk_, self.oob_se_ = score_out_of_bag(estimates, data)
        self._fit_intervals(grower, fits, rng)

    def _fit_intervals(
        self, grower: HonestGrower, fits: list[CorrectedFit], rng: np.random.Generator
    ) -> None:
        raise NotImplementedError

    def _as_estimates(self, means: Array) -> Array:
        return means

    def _estimate(self, matrix: Array) -> Array:
        return self._as_estimates(
            np.column_stack([each.means(matrix, self.n_jobs) for each in self.forests_])
        )

    def _means_and_errors(self, matrix: Array) -> Array:
        """2 × rows × forests."""
        return np.stack(
            [each.means_and_errors(matrix, self.n_jobs) for each in self.forests_], axis=2
        )

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        grid, ranked = importances_report(self.feature_importances_, self.schema_)
        out_of_bag, risks = out_of_bag_report(self)
        n_trees = sum(len(each.trees.roots) for each in self.forests_)
        n_corrections = max(each.n_corrections for each in self.forests_)
        summary = f"{n_trees:,} honest trees. Corrections for bias: {n_corrections}.{out_of_bag}"
        return [summary, grid], {
            "n_trees": n_trees,
            "n_corrections": n_corrections,
            "importances": ranked,
            **risks,
        }

    def _check_learnt(self) -> None:
        super()._check_learnt()
        n_forests = len(self._classes_regressed) or 1
        require(len(self.forests_) == n_forests, "its forests do not match its classes")
        require(self.feature_importances_.shape == (self._n_columns,), "it lacks importances")
        for forest in self.forests_:
            forest.check(self.schema_)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class InferenceForestRegressor(Regressor, _InferenceForest):
    """An honest forest, corrected for its bias, with intervals for the mean and for new rows.

    An honest tree chooses its splits on some rows, and takes its leaves' means from others.

    Parameters
    ----------
    n_estimators : int, default 400
        How many trees the first forest has, and each correction. They come in pairs.
    n_corrections : int or "auto", default "auto"
        How many further forests are fitted to the residuals. "auto" stops after the first that
        fails to lower the out-of-bag error, or at five.
    max_features : int, float for a share, "sqrt", "log2", None for all, or "auto", default "auto"
        How many columns are drawn as candidates for a split. "auto" is √columns + 20.
    min_samples_leaf : int, or float for a share of the rows, default 3
        It counts the rows that choose the splits. On a tiny table, leaves are smaller than asked.
    max_depth, max_leaf_nodes, weighting, random_state, n_jobs, client
        As for `ForestRegressor`.

    Attributes
    ----------
    feature_importances_, oob_prediction_, oob_risk_, oob_se_
        As for `ForestRegressor`. They are always worked out.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = mr.InferenceForestRegressor().fit(X, y)
    >>> forest.confidence_interval(X[:1]).round()
    array([[157., 260.]])
    >>> forest.prediction_interval(X[:1]).round()
    array([[ 98., 337.]])
    """

    def standard_error(self, X: TableLike) -> Array:
        """Of each row's prediction, with an allowance for the bias that is left."""
        return self._means_and_errors(self._matrix(X))[1, :, 0]

    def confidence_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Rows × 2: bounds on the true mean."""
        means, errors = self._means_and_errors(self._matrix(X))
        return means + errors * _normal_quantiles(level)

    def prediction_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Rows × 2: bounds on a new row's own value, infinite if the rows were too few to tell."""
        if self.conformal_ is not None:
            return super().prediction_interval(X, level)
        matrix = self._matrix(X)
        offsets = self.residual_quantiles_.offsets(matrix, check_level(level), self.n_jobs)
        return self._estimate(matrix) + offsets

    def _fit_intervals(
        self, grower: HonestGrower, fits: list[CorrectedFit], rng: np.random.Generator
    ) -> None:
        self.residual_quantiles_ = ResidualQuantiles.learn(grower, fits[0].residuals, rng)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.residual_quantiles_.check(self.schema_)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class InferenceForestClassifier(Classifier, _InferenceForest):
    """An honest forest for each class, with confidence intervals for the class's probability.

    Parameters
    ----------
    costs : {(actual, predicted): cost}, optional
        They drive the decisions and the out-of-bag risk. Other errors cost 1.
    n_estimators, n_corrections, max_features, min_samples_leaf, max_depth, max_leaf_nodes
        How each class's forest is grown, as for `InferenceForestRegressor`.
    weighting, random_state, n_jobs, client
        As for `ForestClassifier`.

    Attributes
    ----------
    classes_, feature_importances_, oob_prediction_, oob_risk_, oob_se_
        As for `ForestClassifier`. They are always worked out.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = mr.InferenceForestClassifier().fit(X, y > 140)
    >>> forest.confidence_interval(X[:1])[0, 1].round(2)  # for the second class
    array([0.75, 1.  ])
    """

    costs: Costs | None = None

    def standard_error(self, X: TableLike) -> Array:
        """Rows × classes: of each probability."""
        errors = self._means_and_errors(self._matrix(X))[1]
        return errors.repeat(2, axis=1) if self._n_classes == 2 else errors

    def confidence_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Rows × classes × 2: bounds on the true probabilities."""
        means, errors = self._means_and_errors(self._matrix(X))
        shares = self._as_estimates(means)[..., None]
        z = _normal_quantiles(level)
        # Where the neighbours are all of one class, trees agree and the standard error is 0. So the
        # interval also takes in Wilson's, for as many rows as typically share a leaf.
        shrinkage = z[1] ** 2 / self.rows_per_leaf_
        half_width = np.sqrt(shrinkage * shares * (1 - shares) + shrinkage**2 / 4)
        wilson = (shares + shrinkage / 2 + np.sign(z) * half_width) / (1 + shrinkage)
        wald = shares + errors[..., None] * z
        lows = np.minimum(wald, wilson)[..., 0]
        highs = np.maximum(wald, wilson)[..., 1]
        return np.clip(np.stack([lows, highs], axis=2), 0, 1)

    def _as_estimates(self, means: Array) -> Array:
        shares = np.clip(np.c_[1 - means, means] if self._n_classes == 2 else means, 0, 1)
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    def _fit_intervals(
        self, grower: HonestGrower, fits: list[CorrectedFit], rng: np.random.Generator
    ) -> None:
        firsts = [fit.forest.trees.batches(fit.forest.n_trees)[0] for fit in fits]
        n_leaves = np.mean([each.is_leaf.sum() / len(each.roots) for each in firsts])
        self.rows_per_leaf_ = float(max(1, honest_sampler(grower.data).n_units / n_leaves))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.rows_per_leaf_ >= 1, "its intervals rest on no rows")


def _normal_quantiles(level: float) -> Array:
    return ndtri((1 + check_level(level)) / 2) * np.array([-1, 1])
