"""Classification and regression trees."""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minrisk.base.estimators import Classifier, Regressor
from minrisk.base.tuning import Curve, Tuned
from minrisk.core.costs import bayes_rule
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.setting_checks import is_real, is_word, refuse
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.tables.dataset import Dataset
from minrisk.trees.fitted_tree import Tree
from minrisk.trees.growing.tree_batches import RankedTable
from minrisk.trees.pruning import PruningPath
from minrisk.trees.rules import write_rules
from minrisk.trees.settings import growth_settings
from minrisk.trees.size_tuning import SizeTuner, prune_tree

if TYPE_CHECKING:
    import polars as pl


class FittedTree(Tuned):
    """What can be asked of a tree, however it was grown."""

    n_jobs: int | None
    tree_: Tree
    path_: PruningPath
    feature_importances_: Array

    @property
    def n_leaves_(self) -> int:
        """After any pruning."""
        return self.tree_.n_leaves

    @property
    def pruning_path_(self) -> "pl.DataFrame":
        """Each subtree that some penalty makes best: `alpha`, `n_leaves`, `train_risk`.

        A tree pruned by cross-validation adds `cv_risk` and `cv_se`.
        """
        import polars as pl

        path = self.path_
        columns = {"alpha": path.alphas, "n_leaves": path.n_leaves, "train_risk": path.train_risks}
        for curve in self.curves_:
            if curve.parameter == "prune":
                columns |= {"cv_risk": curve.risks, "cv_se": curve.ses}
        return pl.DataFrame(columns)

    def apply(self, X: TableLike) -> Array:
        """The number of the node in which each row ends."""
        matrix = self._matrix(X)
        return self.tree_.leaves(matrix, self.n_jobs)

    def rules(self) -> str:
        """One rule a leaf. Its thresholds are exactly those that `predict` uses."""
        self._require_fitted()
        return "\n".join(write_rules(self.tree_, self.schema_, *self._decisions()))

    def _decisions(self) -> tuple[Array, Array | None]:
        """By node, with the classes that they number."""
        if isinstance(self, Classifier):
            return bayes_rule(self.tree_.estimates, self.cost_matrix_), self.classes_
        return self.tree_.estimates[:, 0], None

    def refit_leaves(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> Self:
        """Keep the splits, and estimate the leaves from these rows alone.

        A leaf that none of them reaches takes the estimate of its nearest ancestor that some do.
        """
        require(y is not None, "refit_leaves needs y.")
        data = self._read_again(X, y, sample_weight)
        leaves = self.tree_.leaves(data.table.matrix, self.n_jobs)
        self.tree_ = Tree.fill(self.tree_.packed, leaves, data, data.weights)
        self.conformal_ = None  # it was learnt from the errors of the old leaves
        return self

    def _keep(self, tree: Tree, curves: tuple[Curve, ...]) -> None:
        self.tree_, self.curves_, packed = tree, curves, tree.packed
        columns = packed.slots["column"][packed.slots_read]
        falls = np.bincount(columns, tree.falls_in_variance(), self._n_columns)
        self.feature_importances_ = falls / (falls.sum() or 1)

    def _estimate(self, matrix: Array) -> Array:
        return self.tree_.estimates[self.tree_.leaves(matrix, self.n_jobs)]

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        rules = self.rules()
        return [rules, *sections], {"n_leaves": self.n_leaves_, "rules": rules.split("\n"), **facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.tree_.packed.check(self.schema_)
        self.tree_.check(self._n_classes)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class _GreedyTree(FittedTree):
    criterion: str
    max_depth: int | None = None
    min_samples_leaf: float = 1
    min_samples_split: float | str = 2
    max_leaf_nodes: int | str | None = None
    prune: float | str | None = "1se"
    loss: str | None = None
    cv: Any = 10
    random_state: Any = 0
    n_jobs: int | None = None

    def _fit(self, data: Dataset) -> None:
        prune: Any = self.prune
        if not (prune is None or is_word(prune, "1se", "min") or (is_real(prune) and prune >= 0)):
            raise refuse("prune", prune, "'1se', 'min', a penalty of at least 0, or None")
        tunes_size = is_word(self.min_samples_split, "cv")
        tunes_leaves = is_word(self.max_leaf_nodes, "cv")
        settings = growth_settings(
            data,
            self.criterion,
            max_depth=self.max_depth,
            max_leaf_nodes=None if tunes_leaves else self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
            min_samples_split=2 if tunes_size else self.min_samples_split,
        )
        if len(data) == 1:  # nothing to split, and nothing to hold out
            tunes_size, tunes_leaves, prune = False, False, None

        needs_folds = tunes_size or tunes_leaves or isinstance(prune, str)
        folds = data.folds(self.cv, self.random_state) if needs_folds else []
        tuner = SizeTuner(data, RankedTable.of(data, True, self.n_jobs), folds, self.n_jobs)
        curves = []
        if tunes_size:
            curves.append(tuner.choose_node_size(settings))
            settings = settings._replace(
                min_split_size=max(curves[-1].value, settings.min_split_size)
            )
        if tunes_leaves:
            curves.append(tuner.choose_leaf_count(settings))
            settings = settings._replace(max_leaves=int(curves[-1].value))
        grown = tuner.grow_for_pruning(settings, isinstance(prune, str))
        del tuner  # its ranks make room for what follows
        tree, self.path_, curve = prune_tree(*grown, prune, data, self.n_jobs)
        self._keep(tree, (*curves, curve) if curve else tuple(curves))


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class TreeClassifier(Classifier, _GreedyTree):
    """A classification tree that tries every split, and is pruned by cross-validation.

    Parameters
    ----------
    criterion : {"gini", "entropy", "misclassification"}, default "gini"
        The impurity that each split lowers.
    max_depth : int, optional
        The most splits between the root and a leaf.
    min_samples_leaf : int, or float for a share of the rows, default 1
        The least size of a leaf. A row counts for its weight, but never for less than one.
    min_samples_split : int, float for a share of the rows, or "cv", default 2
        The least size of a node that may be split. "cv" chooses it by cross-validation.
    max_leaf_nodes : int or "cv", optional
        The most leaves. The best split is then always made first.
    prune : "1se", "min", float or None, default "1se"
        "min" keeps the subtree of least cross-validated risk, and "1se" the smallest within one
        standard error of it. A number is a penalty for each leaf. None keeps the whole tree.
    loss : {"zero-one", "log", "brier", "auc"}, optional
        What pruning and tuning minimise. By default, the error rate or the costs.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions, the pruning and the tuning. Other errors cost 1.
    cv : int, splitter or (train, test) pairs, default 10
        The folds for pruning and tuning.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the folds.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    classes_ : array
        The classes, in the order of `predict_proba`'s columns.
    n_leaves_ : int
        How many leaves are left after pruning.
    feature_importances_ : array
        Each column's share of the fall in impurity.
    pruning_path_ : polars.DataFrame
        Each subtree that some penalty makes best, with its risk.
    tuning_ : polars.DataFrame
        Each value that was tried for a setting, with its cross-validated risk.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> print(mr.TreeClassifier(max_leaf_nodes=3).fit(X, y).rules())
    if x2 <= 2.45 then 0  (n = 50, 100% 0)
    if x2 > 2.45 and x3 <= 1.75 then 1  (n = 54, 91% 1)
    if x2 > 2.45 and x3 > 1.75 then 2  (n = 46, 98% 2)
    """

    criterion: str = "gini"
    costs: Costs | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class TreeRegressor(Regressor, _GreedyTree):
    """A regression tree that tries every split, and is pruned by cross-validation.

    Parameters
    ----------
    criterion : "squared_error"
        The impurity that each split lowers.
    loss : {"squared", "absolute", "squared-log", "poisson", "quantile:0.9"}, optional
        What pruning and tuning minimise. By default, the squared error.
    max_depth, min_samples_leaf, min_samples_split, max_leaf_nodes, prune
        The size of the tree, as for `TreeClassifier`.
    cv, weighting, random_state, n_jobs
        As for `TreeClassifier`.

    Attributes
    ----------
    n_leaves_, feature_importances_, pruning_path_, tuning_
        As for `TreeClassifier`.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> tree = mr.TreeRegressor(max_depth=1).fit(X, y)
    >>> tree.predict(X[:3]).round()
    array([193., 110., 193.])
    """

    criterion: str = "squared_error"
