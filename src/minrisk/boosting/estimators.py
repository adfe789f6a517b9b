"""Gradient boosting for classes and for numbers."""

import dataclasses
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from minrisk.base.dask_client_setting import Clustered
from minrisk.base.estimators import Classifier, Regressor
from minrisk.base.tuning import Tuned
from minrisk.boosting.additive_curves import additive_curves
from minrisk.boosting.booster import Booster
from minrisk.boosting.early_stopping import (
    FoldRun,
    Tried,
    choose_by_folds,
    choose_rounds,
    final_settings,
    run_fold,
)
from minrisk.boosting.settings import AUTO, BoostingSettings, candidate_settings
from minrisk.boosting.tree_sum import TreeSum
from minrisk.core.display import Section, figure
from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.losses import Log
from minrisk.core.running.executor import run_side_by_side
from minrisk.core.setting_checks import first_seed, is_word
from minrisk.core.typing import Array, Costs, TableLike
from minrisk.forests.importances import importances_report, shares_of_gain
from minrisk.tables.dataset import Dataset

_SCALES = {
    "identity": "the prediction",
    "log": "the log of the prediction",
    "log1p": "log(1 + the prediction)",
    "logit": "the log odds of {positive!r}",
    "softmax": "each class's score",
}


@dataclasses.dataclass(eq=False, repr=False)
class Boosting(Tuned, Clustered):
    n_estimators: int | str = "cv"
    _: dataclasses.KW_ONLY
    tree_shape: str = AUTO
    learning_rate: float | str = AUTO
    max_leaf_nodes: int | str | None = AUTO
    max_depth: int | None = None
    min_samples_leaf: float | str = AUTO
    max_features: float | str | None = AUTO
    max_samples: float | str | None = AUTO
    max_thresholds: int | str | None = AUTO
    max_bins: int | str = AUTO
    l2_regularization: float | str = AUTO
    monotonic_cst: Any = None
    interaction_cst: Any = None
    loss: str | None = None
    cv: Any = 5
    random_state: Any = 0
    n_jobs: int | None = None
    client: Any = None

    def _candidates(self, data: Dataset) -> list[BoostingSettings]:
        candidates = candidate_settings(self.get_params(deep=False), data)
        order = data.target.order
        if data.n_classes == 2 and order is not None and order[1] == 0:  # scores are of the other
            return [dataclasses.replace(each, directions=-each.directions) for each in candidates]
        return candidates

    def _as_judged(self, data: Dataset) -> Dataset:
        """The error rate is too noisy to stop by, unless it or costs are asked for."""
        if data.n_classes and self.loss is None and data.loss.costs is None:
            return dataclasses.replace(data, loss=Log().for_tuning(len(data)))
        return data

    def _fit(self, data: Dataset) -> None:
        candidates = self._candidates(data)
        if not is_word(self.n_estimators, "cv"):
            self.curves_ = ()
            return self._grow(data, candidates)
        folds = data.folds_or_only_row(self.cv, self.random_state)
        judged, seed = self._as_judged(data), first_seed(self.random_state)
        tried = choose_by_folds(judged, folds, candidates, seed, self.n_jobs, self.client)
        return self._grow_as_tried(data, tried)

    @property
    def _tunes_only_its_rounds(self) -> bool:
        """Then `_run_fold` and `_fit_after` let someone else's folds choose them."""
        return is_word(self.n_estimators, "cv") and not is_word(self.tree_shape, AUTO)

    def _run_fold(self, data: Dataset, fold: Fold) -> FoldRun:
        data = self._as_judged(self._for_tuning(self._reread(data)))
        [settings] = self._candidates(data.take(fold.train))
        return run_fold(data, fold, settings, first_seed(self.random_state), self.n_jobs)

    def _fit_after(self, runs: list[FoldRun], data: Dataset) -> Self:
        data = self._reread(data)
        [settings] = self._candidates(data)
        return self._learn_by(
            data, lambda blank: blank._grow_as_tried(data, [Tried(settings, runs)])
        )

    def _as_tuned(self) -> Self:
        """Unfitted, and with nothing left to choose."""
        return clone(self).set_params(n_estimators=self.n_estimators_, **self.settings_)

    def _grow_as_tried(self, data: Dataset, tried: list[Tried]) -> None:
        self.curves_ = (choose_rounds(tried[0].runs),)
        self._grow(data, final_settings(tried, data, is_word(self.learning_rate, AUTO)))

    def _grow(self, data: Dataset, finals: list[BoostingSettings]) -> None:
        """The mean of a booster with each of these settings."""
        seed, n_jobs, n_cells = first_seed(self.random_state), self.n_jobs, data.table.matrix.size

        def grow(settings: BoostingSettings) -> tuple[TreeSum, Array]:
            booster = Booster(data, data.weights, settings, seed, n_jobs)
            booster.advance(settings.most_rounds)
            return booster.trees()

        grown = run_side_by_side(grow, finals, n_jobs=n_jobs, n_cells=n_cells, label="Boosting")
        sums, gains = zip(*grown, strict=True)
        self.trees_ = TreeSum.mean_of(sums)
        self.n_estimators_, self.settings_ = finals[0].most_rounds, finals[0].as_parameters()
        self.feature_importances_ = shares_of_gain(np.array(gains))

    def _estimate(self, matrix: Array) -> Array:
        return self.trees_.estimates(matrix, self.n_jobs)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        grid, ranked = importances_report(self.feature_importances_, self.schema_)
        rate, leaves = self.settings_["learning_rate"], self.settings_["max_leaf_nodes"]
        size = "" if leaves is None else f" of up to {leaves:,} leaves"
        summary = f"{self.n_estimators_:,} rounds of trees{size}, at a rate of {figure(rate, 3)}."
        if (n_others := len(self.trees_.runs) - 1) > 0:
            summary += f" It is averaged with {n_others} more, whose trees differ."
        facts |= {"n_estimators": self.n_estimators_, "settings": self.settings_}
        shown: list[Section] = [summary, grid._replace(header=["column", "share of the gain"])]
        if is_word(self.interaction_cst, "no_interactions"):
            classes = getattr(self, "classes_", np.array([None])).tolist()
            outputs = list(map(str, classes)) if self.trees_.link == "softmax" else ["effect"]
            ranks = np.argsort(-self.feature_importances_, kind="stable")
            used = ranks[: np.count_nonzero(self.feature_importances_)]
            grids, curves = additive_curves(self.trees_, self.schema_, used, outputs)
            scale = _SCALES[self.trees_.link].format(positive=classes[-1])
            shown += [f"Each column adds its effect to {scale}. A missing value adds 0.", *grids]
            facts |= curves | {"link": self.trees_.link}
        return [*shown, *sections], facts | {"importances": ranked}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(isinstance(self.trees_, TreeSum), "it has no boosted trees")
        require(self.feature_importances_.shape == (self._n_columns,), "it lacks importances")
        self.trees_.check(self.schema_, self._n_classes)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BoostingClassifier(Classifier, Boosting):
    """A sum of small trees, each fitted to lower the log loss that the earlier ones leave.

    By default cross-validation chooses the number of trees and their shape. With a given number of
    trees and no shape, "auto" is the value in brackets below.

    Parameters
    ----------
    n_estimators : int or "cv", default "cv"
        The number of rounds. Above two classes, a round grows a tree for each class.
    tree_shape : {"auto", "randomised", "deep", "shallow"}, default "auto"
        A set of values for the settings below that are "auto", which suit the table's size.
    learning_rate : float or "auto" (0.1)
        The share of each tree's best values that is added.
    max_leaf_nodes : int, None for no limit, or "auto" (31)
    max_depth : int, optional
    min_samples_leaf : int, float for a share of the rows, or "auto" (20, or less under 400 rows)
    max_features : int, float for a share, "sqrt", "log2", None for all, or "auto" (all)
        How many columns are drawn for each split.
    max_samples : int, float for a share, None for all, or "auto" (all)
        About how many rows are drawn for each tree.
    max_thresholds : int, None for all, or "auto" (all)
        How many of a column's thresholds are drawn for each split. Fewer give smoother curves.
    max_bins : int up to 255, or "auto" (255)
        A number column is cut into so many bins before any tree is grown.
    l2_regularization : float or "auto" (0)
        Shrinks the values of leaves with little evidence.
    monotonic_cst : {column: 1 or -1}, optional
        The probability of the second class, in their declared order if they have one, then never
        falls (1) or never rises (-1) as that column rises.
    interaction_cst : "no_interactions", "pairwise", or lists of columns, optional
        Which columns may share a branch. The first gives an additive model.
    loss : {"log", "brier", "zero-one", "auc"}, optional
        What the choice of trees minimises. By default it is the log loss, or the costs.
    costs : {(actual, predicted): cost}, optional
        Drive the decisions. Other errors cost 1.
    cv : int, splitter or (train, test) pairs, default 5
        A large table runs only its first few folds.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
    n_jobs : int, optional
        Threads. The default is every core that the process may use.
    client : distributed.Client, optional
        Fit the folds on this cluster.

    Attributes
    ----------
    n_estimators_ : int
        The rounds that were grown on all the rows.
    settings_ : dict
        The values that the other settings took. Where shapes tie, their boosters are averaged, and
        these attributes are of the best.
    tuning_ : polars.DataFrame
        The held-out risk after each number of rounds.
    feature_importances_ : array
        Each column's share of the fall in the training loss.
    classes_ : array

    Examples
    --------
    >>> import minrisk as mr
    >>> hours, passed = [[h] for h in range(40)], ["no"] * 20 + ["yes"] * 20
    >>> mr.BoostingClassifier().fit(hours, passed).predict([[5], [35]]).tolist()
    ['no', 'yes']
    """

    costs: Costs | None = None

    def decision_function(self, X: TableLike) -> Array:
        """The log odds of the second of `classes_` or, above two classes, a score for each."""
        scores = self.trees_.scores(self._matrix(X), self.n_jobs)
        return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BoostingRegressor(Regressor, Boosting):
    """A sum of small trees, each fitted to lower the loss that the earlier ones leave.

    Parameters
    ----------
    loss : {"squared", "absolute", "quantile:0.9", "poisson", "squared-log"}, default "squared"
        What the trees minimise, and so whether they estimate the mean, the median or a quantile.
    monotonic_cst : {column: 1 or -1}, optional
        The prediction then never falls (1) or never rises (-1) as that column rises.
    n_estimators, tree_shape, learning_rate, max_leaf_nodes, max_depth, min_samples_leaf
        As for `BoostingClassifier`.
    max_features, max_samples, max_thresholds, max_bins, l2_regularization, interaction_cst
        As for `BoostingClassifier`.
    cv, weighting, random_state, n_jobs, client
        As for `BoostingClassifier`.

    Attributes
    ----------
    n_estimators_, settings_, tuning_, feature_importances_
        As for `BoostingClassifier`.

    Examples
    --------
    >>> import minrisk as mr
    >>> age, cost = [[a] for a in range(60)], [10.0] * 30 + [50.0] * 30
    >>> model = mr.BoostingRegressor(100, monotonic_cst={0: 1}).fit(age, cost)
    >>> model.predict([[10], [50]]).round(1).tolist()
    [10.0, 50.0]
    """
