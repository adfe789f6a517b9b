"""A table with its target, weights, groups and times, and the loss that it is judged by."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.core.costs import cost_matrix
from minrisk.core.errors import require
from minrisk.core.folds import Fold, forward_folds, make_folds
from minrisk.core.losses import Loss, Squared, loss_for
from minrisk.core.risk import mean_and_se
from minrisk.core.setting_checks import is_whole
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.core.weighting import COUNTS, SAMPLING, kind_of_weights, over_their_mean
from minrisk.tables.frames import as_table
from minrisk.tables.schema import Table
from minrisk.tables.targets import Target, number_groups, read_groups, read_weights, require_length

_N_PERIODS = 20


@dataclasses.dataclass(frozen=True)
class Dataset:
    table: Table
    target: Target
    loss: Loss
    weights: Array
    groups: Array | None
    #: For each row that the user gave, whether it is here.
    is_kept: Array
    #: With these, a count of folds gives forward ones.
    times: Array | None = None
    weighting: str = COUNTS

    @classmethod
    def read(
        cls,
        X: TableLike,
        target: Target | None,
        costs: Costs | None = None,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
        keep_sparse: bool = False,
        loss: str | None = None,
    ) -> Dataset:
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
        judge = loss_for(loss, target.classes is not None, matrix)
        judge.check(target.values)
        return cls(table.without_unused_levels(), target, judge, weights, numbers, is_kept)

    def take(self, rows: Array) -> Dataset:
        """These rows, as if no others had been given. The columns keep all their levels."""
        return Dataset(
            self.table.take(rows),
            self.target.take(rows),
            self.loss,
            self.weights[rows],
            None if self.groups is None else number_groups(self.groups[rows]),
            np.ones(len(rows), bool),
            None if self.times is None else self.times[rows],
            self.weighting,
        )

    def sorted_rows(self) -> Array:
        """An order that is the same however the rows came: by target, then values, then weight."""
        return np.lexsort((self.weights, *self.table.matrix.T, self.target.values))

    def without(self, rows: Array) -> Dataset:
        """As if these rows had been given no weight."""
        is_kept = self.is_kept.copy()
        is_kept[np.flatnonzero(is_kept)[rows]] = False
        rest = self.take(np.delete(np.arange(len(self)), rows))
        return dataclasses.replace(rest, table=rest.table.without_unused_levels(), is_kept=is_kept)

    def weighed(self, weighting: Any) -> Dataset:
        """With the kind of its weights settled, and sampling weights scaled to a mean of 1.

        So are equal counts below 1, as no row counts for less than one.
        """
        weights = self.weights
        kind = kind_of_weights(weights, weighting)
        if kind == SAMPLING or (weights[0] < 1 and weights.min() == weights.max()):
            weights = over_their_mean(weights)
        return dataclasses.replace(self, weights=weights, weighting=kind)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n_classes(self) -> int:
        """0 for a numeric target."""
        return 0 if self.target.classes is None else len(self.target.classes)

    @property
    def units(self) -> Array:
        """For each row, the number of what is left out whole: its group, or else itself."""
        return np.arange(len(self)) if self.groups is None else self.groups.astype(np.int64)

    @property
    def n_units(self) -> int:
        return len(self) if self.groups is None else int(self.groups.max()) + 1

    @property
    def sizes(self) -> Array:
        """Toward a size, a row counts for its weight, but never for less than one."""
        return np.maximum(self.weights, 1)

    def losses(self, estimates: Array, rows: Array | slice = slice(None)) -> Array:
        """Of these rows."""
        return self.loss.by_row(self.target.values[rows], estimates, self.weights[rows])

    def mean_of_tested(self, losses: Array) -> tuple[float, float]:
        """The mean and SE of the losses that are not NaN."""
        if (is_untested := np.isnan(losses)).all():
            return np.nan, np.nan
        return mean_and_se(
            np.where(is_untested, 0, losses), self.weights * ~is_untested, self.groups
        )

    def with_response(self, values: Array) -> Dataset:
        """The same rows, to regress something else on."""
        return dataclasses.replace(self, target=Target(values, None, None), loss=Squared())

    def folds(self, cv: Any, random_state: Any) -> list[Fold]:
        """Folds of the rows here. Those that the user made number all the rows given."""
        is_class = self.n_classes > 0
        if self.times is not None and is_whole(cv, at_least=2):
            return forward_folds(cv, self.times, self.groups)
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

    def folds_or_only_row(self, cv: Any, random_state: Any) -> list[Fold]:
        """With one row there is nothing to hold out, and nothing to choose."""
        return self.folds(cv, random_state) if len(self) > 1 else [Fold(np.arange(1), np.arange(1))]

    def in_blocks_of_time(self, n_periods: int = _N_PERIODS) -> Dataset:
        """With periods as its groups, if it has times and no groups, to be left out of bag."""
        if self.times is None or self.groups is not None:
            return self
        return dataclasses.replace(self, groups=number_groups(self.periods(n_periods)))

    def periods(self, count: int) -> Array:
        """Each row's, from 0 for the earliest. Rows that have no times are all in that one."""
        if self.times is None:
            return np.zeros(len(self), np.intp)
        return np.sort(self.times).searchsorted(self.times) * count // len(self)

    def columns_of_time(self, rows: Array | slice = slice(None)) -> Array:
        """Whether each column only rises as time goes on, in these rows."""
        if self.times is None or self.table.is_sparse:
            return np.zeros(len(self.table.schema.kinds), bool)
        in_order = self.table.matrix[rows][self.times[rows].argsort()]
        earlier, later = in_order[:-1], in_order[1:]
        return (later > earlier).any(axis=0) & ~(later < earlier).any(axis=0)

    def for_rows_given(self, values: Array) -> Array:
        """Line values up with the user's rows, with NaN for those left out."""
        out = np.full((len(self.is_kept), *values.shape[1:]), np.nan)
        out[self.is_kept] = values
        return out
