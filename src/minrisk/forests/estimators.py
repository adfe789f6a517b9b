"""Random forests for classes and for numbers."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.estimators import Classifier, Regressor
from minrisk.base.tuning import Tuned, tune_in_turn
from minrisk.core.display import Grid, Section, figure, plus_minus
from minrisk.core.errors import require
from minrisk.core.resamples import Resampling
from minrisk.core.settings import flag, generator, whole_number
from minrisk.core.typing import Array, Costs, TableLike
from minrisk.forests.settings import candidates, forest_resampling, forest_rule
from minrisk.forests.voting import mean_vote, out_of_bag
from minrisk.tables.dataset import Dataset
from minrisk.trees.growth import Grown, RankedTable, grow_forest, training_rows
from minrisk.trees.packed import PackedTrees

_MOST_IMPORTANCES_SHOWN = 20


class _FittedForest(Tuned):
    """What can be asked of a forest, however it was grown."""

    n_jobs: int | None
    trees_: PackedTrees
    seeds_: Array  # with the training rows, these give back each tree's sample
    feature_importances_: Array
    oob_prediction_: Array
    oob_risk_: float
    oob_se_: float

    def apply(self, X: TableLike) -> Array:
        """Rows × trees: the number of the node in which each row ends."""
        matrix = self._matrix(X)
        return self.trees_.leaves(matrix, self.n_jobs)

    def _estimate(self, matrix: Array) -> Array:
        trees = self.trees_
        return mean_vote(trees, trees.sum_leaves(matrix, self.n_jobs), len(trees.roots))

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        n_trees, importances = len(self.trees_.roots), self.feature_importances_
        n_leaves = self.trees_.is_leaf.sum() / n_trees
        summary = f"{n_trees:,} trees, with {n_leaves:,.0f} leaves on average."
        if hasattr(self, "oob_risk_"):
            summary += f" Out-of-bag risk {plus_minus(self.oob_risk_, self.oob_se_)} (± SE)."
            facts |= {"oob_risk": self.oob_risk_, "oob_se": self.oob_se_}
        ranked = {
            self.schema_.name(j): float(importances[j])
            for j in np.argsort(-importances, kind="stable")
        }
        rows = [[name, figure(share, 3)] for name, share in ranked.items()]
        grid = Grid(["column", "share of the fall in impurity"], rows[:_MOST_IMPORTANCES_SHOWN])
        return [summary, grid, *sections], {"n_trees": n_trees, "importances": ranked, **facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.trees_.n_classes == self._n_classes, "its trees do not match its classes")
        require(self.feature_importances_.shape == (self.n_features_in_,), "it lacks importances")
        self.trees_.check(self.schema_)


@dataclasses.dataclass(eq=False, repr=False)
class _RandomForest(_FittedForest):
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
    random_state: Any = 0
    n_jobs: int | None = None

    def _fit(self, data: Dataset) -> None:
        n_trees = whole_number("n_estimators", self.n_estimators, 1)
        self.seeds_ = seeds = generator(self.random_state).integers(2**63, size=n_trees)
        grids = candidates(vars(self), data)
        # Until its turn comes, a setting to be tuned has its default.
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        defaults |= {"max_samples": grids.get("max_samples", [None])[0]}
        settings = vars(self) | {name: defaults[name] for name in grids}
        resampling = forest_resampling(settings, data)
        is_exact = forest_rule(settings, data, resampling).is_exact
        wants_oob = flag("oob_score", self.oob_score) or bool(grids)
        require(
            resampling.is_random or not wants_oob,
            "No row is ever out of bag: set bootstrap=True, or max_samples below 1.0.",
        )
        table, rows = RankedTable.of(data, is_exact, self.n_jobs), training_rows(data, data.weights)

        def grow(settings: dict[str, Any]) -> tuple[Grown, Resampling]:
            resampling = forest_resampling(settings, data)
            rule = forest_rule(settings, data, resampling)
            return grow_forest(table, rows, rule, resampling, seeds, self.n_jobs), resampling

        def assess(settings: dict[str, Any]) -> tuple[float, float]:
            grown, resampling = grow(settings)
            _, risk, se = out_of_bag(grown.trees, resampling, seeds, data, self.n_jobs)
            require(np.isfinite(risk), "No row was out of bag, so there is nothing to tune by.")
            return risk, se

        settings, self.curves_ = tune_in_turn(settings, grids, assess) if grids else (settings, ())
        (self.trees_, gains), resampling = grow(settings)
        self.feature_importances_ = gains.sum(axis=0) / (gains.sum() or 1)
        if wants_oob:
            estimates, self.oob_risk_, self.oob_se_ = out_of_bag(
                self.trees_, resampling, seeds, data, self.n_jobs
            )
            self.oob_prediction_ = data.for_rows_given(
                estimates if data.n_classes else estimates[:, 0]
            )


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ForestClassifier(Classifier, _RandomForest):
    """A random forest of classification trees.

    Each setting that takes "oob" is then chosen by out-of-bag risk.

    Parameters
    ----------
    n_estimators : int
    criterion : {"gini", "entropy", "misclassification"}
    max_features : int, float for a share, "sqrt", "log2", None for all, or "oob"
        How many columns are drawn.
    feature_draw : {"split", "tree"}
        Whether they are drawn anew for each split, or once for each tree.
    bootstrap : bool
        Draw each tree's rows with replacement, or without. With `groups`, whole groups are drawn.
    max_samples : int, float for a share, None for all, or "oob"
    max_depth, min_samples_leaf, min_samples_split, max_leaf_nodes : as for a tree, or "oob"
        Sizes count the copies of a row in a tree's sample.
    voting : {"soft", "hard"}
        Average the leaves' class shares, or count the trees that favour each class.
    oob_score : bool
        Work out `oob_risk_`, `oob_se_` and `oob_prediction_`.
    costs : {(actual, predicted): cost}, optional
        Drive the decisions, the tuning and the out-of-bag risk. Other errors cost 1.
    random_state : int or None
    n_jobs : int, optional
        Threads. The default is every core that the process may use.

    Attributes
    ----------
    feature_importances_ : each column's share of the fall in impurity
    oob_prediction_ : rows × classes of probabilities, NaN for a row never out of bag
    oob_risk_, oob_se_, tuning_, classes_
    """

    criterion: str = "gini"
    max_features: float | str | None = "sqrt"
    min_samples_leaf: float | str = 1
    voting: str = "soft"
    costs: Costs | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ForestRegressor(Regressor, _RandomForest):
    """A random forest of regression trees.

    It has the settings of `ForestClassifier` but for `voting` and `costs`. By default a third of
    the columns are drawn, and a leaf holds at least five rows.
    """

    criterion: str = "squared_error"
    max_features: float | str | None = 1 / 3
    min_samples_leaf: float | str = 5
