"""A table with its target, weights and groups, checked against each other."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.core.costs import bayes_rule, cost_matrix, decision_losses
from minrisk.core.errors import require
from minrisk.core.folds import Fold, make_folds
from minrisk.core.risk import COSTS, SQUARED, ZERO_ONE, mean_and_se
from minrisk.core.settings import is_whole
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.tables.frames import as_table
from minrisk.tables.schema import Table
from minrisk.tables.targets import Target, number_groups, read_groups, read_weights, require_length


@dataclasses.dataclass(frozen=True)
class Dataset:
    table: Table
    target: Target
    costs: Array | None
    weights: Array
    groups: Array | None
    #: For each row that the user gave, whether it is here.
    is_kept: Array

    @classmethod
    def read(
        cls,
        X: TableLike,
        target: Target | None,
        costs: Costs | None = None,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
        keep_sparse: bool = False,
    ) -> "Dataset":
        """Rows of weight 0 are left out here, so that they can influence nothing."""
        table = as_table(X, keep_sparse=keep_sparse).read_from(X)
        target = target or Target(np.broadcast_to(0.0, len(table)), None, None)
        for count, what in zip(table.matrix.shape, ("sample(s)", "feature(s)"), strict=True):
            require(
                count,
                f"X has 0 {what} (shape={table.matrix.shape}) while a minimum of 1 is required.",
            )
        require_length(target.values, len(table), "y")
        require(costs is None or target.classes is not None, "Costs are for classes, not numbers.")
        matrix = None if target.classes is None else cost_matrix(costs, target.classes)
        weights = read_weights(sample_weight, len(table))
        numbers = read_groups(groups, len(table))
        is_kept = np.ones(len(table), bool) if sample_weight is None else weights > 0
        if not is_kept.all():
            table = table.take(is_kept)
            target = target.take(is_kept)
            weights = weights[is_kept]
            numbers = None if numbers is None else number_groups(numbers[is_kept])
        return cls(table.without_unused_levels(), target, matrix, weights, numbers, is_kept)

    def without_tiny_weights(self) -> "Dataset":
        """Equal weights below 1 are none: no row counts for less than one."""
        is_tiny = self.weights[0] < 1 and self.weights.min() == self.weights.max()
        return dataclasses.replace(self, weights=np.ones(len(self))) if is_tiny else self

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n_classes(self) -> int:
        """0 for a numeric target."""
        return 0 if self.target.classes is None else len(self.target.classes)

    @property
    def sizes(self) -> Array:
        """Toward a size, a row counts for its weight, but never for less than one."""
        return np.maximum(self.weights, 1)

    @property
    def measure(self) -> str:
        return SQUARED if not self.n_classes else ZERO_ONE if self.costs is None else COSTS

    def decide(self, estimates: Array) -> Array:
        """Class indices from probabilities, or numbers from a column of means."""
        return bayes_rule(estimates, self.costs) if self.n_classes else estimates[:, 0]

    def losses(self, decisions: Array, rows: Array | slice = slice(None)) -> Array:
        actual = self.target.values[rows]
        if self.n_classes:
            return decision_losses(actual, decisions, self.costs)
        return (actual - decisions) ** 2

    def mean_of_tested(self, losses: Array) -> tuple[float, float]:
        """The mean and SE of the losses that are not NaN."""
        if (is_untested := np.isnan(losses)).all():
            return np.nan, np.nan
        return mean_and_se(
            np.where(is_untested, 0, losses), self.weights * ~is_untested, self.groups
        )

    def with_response(self, values: Array) -> "Dataset":
        """The same rows, to regress something else on."""
        return dataclasses.replace(self, target=Target(values, None, None), costs=None)

    def folds(self, cv: Any, random_state: Any) -> list[Fold]:
        """Folds of the rows here. Those that the user made number all the rows given."""
        is_class = self.n_classes > 0
        if self.is_kept.all() or is_whole(cv, at_least=2):
            return make_folds(cv, self.target.values, is_class, self.groups, random_state)
        place = np.maximum(np.cumsum(self.is_kept) - 1, 0)
        groups = None
        if self.groups is not None:  # each row left out is a group of its own
            groups = np.where(self.is_kept, self.groups[place], -1 - np.arange(len(place)))
        given = make_folds(cv, self.target.values[place], is_class, groups, random_state)
        folds = [Fold(*(place[rows[self.is_kept[rows]]] for rows in fold)) for fold in given]
        folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
        require(folds, "No fold has rows of positive weight on both sides.")
        return folds

    def for_rows_given(self, values: Array) -> Array:
        """Line values up with the user's rows, with NaN for those left out."""
        out = np.full((len(self.is_kept), *values.shape[1:]), np.nan)
        out[self.is_kept] = values
        return out
