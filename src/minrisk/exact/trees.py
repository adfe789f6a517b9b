"""The classification tree of least training risk."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.progress import progress
from minrisk.core.settings import is_real, refuse, whole_number
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.exact.branching import Search
from minrisk.exact.certified import Certified, Clock
from minrisk.exact.orderings import Orderings
from minrisk.exact.packing import pack
from minrisk.exact.regrets import Regrets
from minrisk.tables.dataset import Dataset
from minrisk.trees.estimators import FittedTree
from minrisk.trees.growth import RankedTable, training_rows, tree_grower
from minrisk.trees.packed import PackedTrees
from minrisk.trees.pruning import split_strengths
from minrisk.trees.settings import exact_rule
from minrisk.trees.sizing import Whole, cut_back
from minrisk.trees.tree import Tree

MOST_DEPTH = 30
_GREEDY = {"criterion": "gini", "min_samples_leaf": 1, "min_samples_split": 2}


@dataclasses.dataclass(eq=False, repr=False)
class OptimalTreeClassifier(Certified, FittedTree):
    """The tree that minimises training risk + alpha × leaves, with a proof.

    It has the methods of `TreeClassifier`.

    Parameters
    ----------
    max_depth : int, or None if `max_leaf_nodes` or `alpha` limits the tree
        Each level more multiplies the time by some hundreds.
    max_leaf_nodes : int, optional
    alpha : float
        The penalty for each leaf, in units of risk.
    time_limit : seconds, or None
        At this it returns the best so far, which is never worse than the greedy tree.
    costs : {(actual, predicted): cost}, optional
        Other errors cost 1.
    n_jobs : int, optional
        Threads for prediction. The search takes one.

    Attributes
    ----------
    train_risk_ : recounted from the tree
    objective_ : that plus the penalty
    lower_bound_ : no tree within the limits has a lower objective
    is_optimal_ : whether those two meet
    n_leaves_, pruning_path_, feature_importances_, classes_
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
        """As for `TreeClassifier`. The proof was for other leaves, so `is_optimal_` is lost."""
        super().refit_leaves(X, y, sample_weight)
        self.is_optimal_ = False
        return self

    def _fit(self, data: Dataset) -> None:
        if not (is_real(self.alpha) and 0 <= self.alpha < np.inf):
            raise refuse("alpha", self.alpha, "a penalty of at least 0")
        require(
            self.max_depth is not None or self.max_leaf_nodes is not None or self.alpha > 0,
            "Limit the tree by max_depth, max_leaf_nodes or alpha.",
        )
        depth = (
            MOST_DEPTH
            if self.max_depth is None
            else whole_number("max_depth", self.max_depth, 0, MOST_DEPTH)
        )
        rule = exact_rule(vars(self) | _GREEDY | {"max_depth": depth}, data)
        with progress("Searching", 100) as job:
            clock, table, total = (
                Clock(self.time_limit, job),
                RankedTable.of(data, True, self.n_jobs),
                data.weights.sum(),
            )
            risk = self._adopt(tree_grower(table, rule)(training_rows(data, data.weights)), data)
            rows, regrets, unavoidable = Regrets.of(table.matrix, data)
            orderings = Orderings.of(table.matrix[rows], self.schema_, regrets)
            search = Search(orderings.ranks, regrets, float(self.alpha * total), clock)
            order = orderings.ranks.argsort(axis=1, kind="stable").astype(np.int32)
            greedy = (risk + self.alpha * self.n_leaves_) * total - unavoidable
            found = search.solve(order, depth, rule.max_leaves or 2**depth, greedy)
            if found.cost < greedy - search.tolerance:
                clock.limit = np.inf
                risk = self._adopt(
                    pack(
                        search.spelt_out(found.plan, order),
                        orderings,
                        rows,
                        data.weights[rows],
                        table,
                    ),
                    data,
                )
        is_proof = orderings.is_complete or depth == 0 or rule.max_leaves == 1
        bound = (unavoidable + (found.least if is_proof else search.alpha)) / total
        self._certify(
            risk, self.alpha * self.n_leaves_, bound, 1e-10 * (bound + search.masses.sum() / total)
        )

    def _adopt(self, packed: PackedTrees, data: Dataset) -> float:
        """Keep this tree, less any split that is not worth its leaf, and return its risk."""

        def risk_of(tree: Tree, leaves: Array) -> float:
            return float(
                np.average(data.losses(data.decide(tree.estimates)[leaves]), weights=data.weights)
            )

        leaves = packed.leaves(data.table.matrix, self.n_jobs)[:, 0]
        tree = Tree.fill(packed, leaves, data, data.weights)
        whole = Whole(
            tree,
            split_strengths(packed.left_children, tree.falls_in_risk(data)),
            risk_of(tree, leaves),
        )
        tree, self.path_, _ = cut_back(whole, [], self.alpha, data, self.n_jobs)
        self._keep(tree, ())
        return risk_of(tree, tree.leaves(data.table.matrix, self.n_jobs))

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        (sections, facts), (text, proof) = super()._explain(), self._certificate()
        return [*sections, text], facts | proof
