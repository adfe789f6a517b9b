"""The classification tree of least training risk."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.progress import progress
from minrisk.core.setting_checks import is_amount, refuse
from minrisk.core.typing import Costs, TableLike, VectorLike
from minrisk.exact.excess_losses import ExcessLosses
from minrisk.exact.optimality_certificate import Certified, Clock
from minrisk.exact.tree_search.branch_and_bound import Search
from minrisk.exact.tree_search.presorted_points import Orderings
from minrisk.exact.tree_search.tree_packing import pack
from minrisk.tables.dataset import Dataset
from minrisk.trees.estimators import FittedTree
from minrisk.trees.fitted_tree import Tree
from minrisk.trees.growing.record_types import GrowthSettings
from minrisk.trees.growing.tree_batches import RankedTable, tree_grower
from minrisk.trees.pruning import split_strengths
from minrisk.trees.settings import growth_settings
from minrisk.trees.size_tuning import prune_tree
from minrisk.trees.stored.packed import PackedTrees
from minrisk.trees.subtree_risks import UnprunedTree

MOST_DEPTH = 30  # that is searched


@dataclasses.dataclass(eq=False, repr=False)
class OptimalTreeClassifier(Certified, FittedTree):
    """Finds the tree that minimises training risk + alpha × leaves, and proves that it does.

    It has the methods of `TreeClassifier`.

    Parameters
    ----------
    max_depth : int or None, default 3
        Each level more multiplies the time by some hundreds. None needs `max_leaf_nodes` or `alpha`
        to limit the tree.
    max_leaf_nodes : int, optional
        The most leaves that the tree may have.
    alpha : float, default 0
        The penalty for each leaf, in units of risk.
    time_limit : float or None, default 60
        After this many seconds it keeps the best tree so far, which is never worse than the greedy
        one.
    costs : {(actual, predicted): cost}, optional
        They define the risk. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    n_jobs : int, optional
        How many threads to predict with. The search takes one.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    train_risk_ : float
        The mean loss on the training rows.
    objective_ : float
        That risk plus the penalty.
    lower_bound_ : float
        No tree within the limits has a lower objective.
    is_optimal_ : bool
        Whether the lower bound is met, which proves that no better model exists.
    n_leaves_, pruning_path_, feature_importances_
        As for `TreeClassifier`.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = mr.OptimalTreeClassifier(max_depth=2).fit(X, y)
    >>> round(tree.train_risk_, 2), tree.is_optimal_
    (0.04, True)
    """

    max_depth: int | None = 3
    _: dataclasses.KW_ONLY
    max_leaf_nodes: int | None = None
    alpha: float = 0.0
    time_limit: float | None = 60
    costs: Costs | None = None
    n_jobs: int | None = None

    def refit_leaves(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> Any:
        """As for `TreeClassifier`. The risk is recounted on these rows, and the proof is lost."""
        super().refit_leaves(X, y, sample_weight)
        data = self._read_again(X, y, sample_weight)
        self._certify(self._risk_on(data), self.alpha * self.n_leaves_, 0.0)
        return self

    def _fit(self, data: Dataset) -> None:
        if not is_amount(self.alpha):
            raise refuse("alpha", self.alpha, "a penalty of at least 0")
        require(
            self.max_depth is not None or self.max_leaf_nodes is not None or self.alpha > 0,
            "Limit the tree by max_depth, max_leaf_nodes or alpha.",
        )
        rule = growth_settings(
            data, "gini", max_depth=self.max_depth, max_leaf_nodes=self.max_leaf_nodes
        )
        with single_threaded_blas(), progress("Searching", 100) as job:
            clock = Clock(self.time_limit, job)
            table = RankedTable.of(data, True, self.n_jobs)
            self._adopt(tree_grower(table, rule)(data, data.weights), data)
            bound = self._improve(table, rule, data, clock)
        self._certify(self._risk_on(data), self.alpha * self.n_leaves_, bound)

    def _improve(
        self, table: RankedTable, rule: GrowthSettings, data: Dataset, clock: Clock
    ) -> float:
        """Adopt a better tree if there is one, and return a lower bound on the objective."""
        excess_losses = ExcessLosses.of(table.matrix, data)
        total = data.weights.sum()
        objective = self._risk_on(data) + self.alpha * self.n_leaves_
        greedy = objective * total - excess_losses.unavoidable
        orderings = Orderings.of(
            table.matrix[excess_losses.rows], self.schema_, excess_losses.by_class
        )
        order = orderings.ranks.argsort(axis=1, kind="stable").astype(np.int32)
        search = Search(
            orderings.ranks, excess_losses.capped(greedy), float(self.alpha * total), clock
        )
        n_leaves = min(rule.max_leaves or len(data), len(excess_losses.rows))
        found = search.solve(order, min(rule.max_depth, MOST_DEPTH), n_leaves, greedy)
        if found.cost < greedy - search.tolerance:
            subtree = search.with_stumps_found(found.subtree, order)
            self._adopt(
                pack(
                    subtree, orderings, excess_losses.rows, data.weights[excess_losses.rows], table
                ),
                data,
            )
        deepest = min(
            rule.max_depth, n_leaves - 1, objective / self.alpha if self.alpha else np.inf
        )
        has_tried_all = deepest == 0 or (orderings.is_complete and deepest <= MOST_DEPTH)
        return (
            excess_losses.unavoidable + (found.least if has_tried_all else search.alpha)
        ) / total

    def _risk_on(self, data: Dataset) -> float:
        return self.tree_.training_risk(self.tree_.leaves(data.table.matrix, self.n_jobs), data)

    def _adopt(self, packed: PackedTrees, data: Dataset) -> None:
        """Keep this tree, less any split that is not worth its leaf."""
        leaves = packed.leaves(data.table.matrix, self.n_jobs)[:, 0]
        tree = Tree.fill(packed, leaves, data, data.weights)
        strengths = split_strengths(packed.left_children, tree.falls_in_risk(data))
        whole = UnprunedTree(tree, strengths, np.arange(len(data)), leaves)
        tree, self.path_, _ = prune_tree(whole, [], self.alpha, data, self.n_jobs)
        self._keep(tree, ())

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        text, proof = self._certificate()
        return [*sections, text], facts | proof
