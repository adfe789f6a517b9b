"""Weighted rows with a kernel on each: what kernel classifiers, regressors and densities hold."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from minrisk.core.caching import Rebuilt
from minrisk.core.typing import Array
from minrisk.distances.index import Index
from minrisk.distances.masses import Masses
from minrisk.distances.nearest import NO_EXCLUSION, exclusion_of
from minrisk.distances.profiles import log_volume, spread
from minrisk.distances.search import Exclusion
from minrisk.distances.sums import MERGED, PLAIN, KernelSums, Sums
from minrisk.smoothers import local_lines
from minrisk.smoothers.cells import merge_cells
from minrisk.smoothers.responses import as_amounts, estimates_from

#: By number of columns, the width of a cell in which rows are merged, in the kernel's SDs.
CELL_WIDTHS = {1: 1 / 16, 2: 1 / 5, 3: 2 / 5}
MOST_ROWS_UNMERGED = 50_000


def should_merge(rows: Array, is_exact: bool) -> bool:
    return not is_exact and rows.shape[1] in CELL_WIDTHS and len(rows) > MOST_ROWS_UNMERGED


@dataclasses.dataclass(frozen=True)
class Smoother(Rebuilt):
    rows: Array
    response: Array  # a density has one class
    weights: Array
    n_classes: int
    profile: int
    n_slopes: int = 0  # a local line is fitted in this many of the first columns
    is_merged: bool = False

    def take(self, rows: Array) -> "Smoother":
        return dataclasses.replace(
            self, rows=self.rows[rows], response=self.response[rows], weights=self.weights[rows]
        )

    def merged(self, bandwidth: float, n_jobs: int | None) -> "Smoother":
        """The rows of one class in each small cell become one, at their centre of weight."""
        n_columns = self.rows.shape[1]
        width = bandwidth * spread(self.profile, n_columns) * CELL_WIDTHS[n_columns]
        rows, response, weights = merge_cells(
            self.rows, self.response, self.n_classes, self.weights, width, n_jobs
        )
        return dataclasses.replace(
            self, rows=rows, response=response, weights=weights, is_merged=True
        )

    @functools.cached_property
    def _sums(self) -> KernelSums:
        return self._gather(None)

    @functools.cached_property
    def _middle(self) -> Array:
        return self.rows[:, : self.n_slopes].mean(axis=0)

    def _gather(self, units: Array | None) -> KernelSums:
        first_slots, amounts, n_slots = as_amounts(self.response, self.weights, self.n_classes)
        if self.n_slopes:
            amounts = local_lines.product_amounts(
                amounts, self.rows[:, : self.n_slopes] - self._middle
            )
            n_slots = amounts.shape[1]
        index = Index(self.rows, tags=units)
        masses = Masses.of(index.point_of_row, first_slots, amounts, n_slots)
        # A local line magnifies the errors in its sums, so single precision will not do.
        precision = MERGED if self.is_merged else PLAIN
        precision = precision._replace(error=0) if self.n_slopes else precision
        return KernelSums(index, masses, max(1, self.n_classes), self.profile, precision)

    def estimates(
        self,
        queries: Array,
        bandwidths: Array,
        n_jobs: int | None,
        units: tuple[Array, Array] | None = None,
        finish: Callable[[Array, Array], Array] = lambda estimates, _: estimates,
    ) -> Array:
        """Queries × bandwidths × classes, or what `finish` makes of each part and its numbers.

        `units` has those of the rows and of the queries, each of which then leaves its own out.
        """

        def read(sums: Sums, summer: KernelSums, task: Array, exclusion: Exclusion) -> Array:
            scaled = sums.scaled
            is_empty: Array = scaled[..., : summer.n_weights].sum(axis=2) == 0
            if len(lonely := np.flatnonzero(is_empty.any(axis=1))):
                nearest = summer.of_nearest(queries[task[lonely]], exclusion_of(exclusion, lonely))
                scaled[lonely] += is_empty[lonely, :, None] * nearest[:, None]
            estimates = estimates_from(scaled, self.response, self.n_classes)
            if self.n_slopes:
                numbers = queries[task, : self.n_slopes] - self._middle
                estimates[..., 0] += local_lines.rises(scaled, numbers, bandwidths) * ~is_empty
            return finish(estimates, task)

        return self._for_queries(read, queries, bandwidths, n_jobs, units)

    def log_sums(
        self, queries: Array, n_jobs: int | None, units: tuple[Array, Array] | None = None
    ) -> Array:
        """The log of the total weight times the density, at a bandwidth of 1."""

        def read(sums: Sums, *_: object) -> Array:
            with np.errstate(divide="ignore"):
                return np.log(sums.scaled[:, 0, 0]) + sums.exponents[:, 0]

        logs = self._for_queries(read, queries, np.ones(1), n_jobs, units)
        return logs - log_volume(self.profile, self.rows.shape[1])

    def _for_queries(
        self,
        read: Callable[[Sums, KernelSums, Array, Exclusion], Array],
        queries: Array,
        bandwidths: Array,
        n_jobs: int | None,
        units: tuple[Array, Array] | None,
    ) -> Array:
        if units is None:
            summer, exclusion = self._sums, NO_EXCLUSION
        else:  # only the units that are left out need points of their own
            of_rows = np.where(np.isin(*units), units[0], -1)
            summer = self._gather(of_rows)
            exclusion = Exclusion(of_rows[summer.index.row_of_point] * 1.0, units[1] * 1.0)

        def answer(task: Array) -> Array:
            own = exclusion_of(exclusion, task)
            return read(summer.at(queries[task], bandwidths, own), summer, task, own)

        return summer.index.for_queries(
            answer, queries, len(bandwidths) * summer.masses.n_slots, n_jobs
        )
