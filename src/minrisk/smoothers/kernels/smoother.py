"""Weighted rows with a kernel on each: what kernel classifiers, regressors and densities hold."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from minrisk.core.compiled.jit import writable
from minrisk.core.errors import require
from minrisk.core.pickles_without_caches import Rebuilt
from minrisk.core.typing import Array
from minrisk.distances.kd_tree import NO_EXCLUSION, Exclusion, KDTree
from minrisk.distances.kernel_sums import MERGED, PLAIN, ROUGH, KernelSums, Sums
from minrisk.distances.point_weights import PointWeights
from minrisk.distances.smoothing_kernels import GAUSSIAN, PROFILES, log_volume, spread
from minrisk.smoothers.encoded_rows import LARGEST, check_rows, within_reach
from minrisk.smoothers.kernels import local_linear
from minrisk.smoothers.kernels.fast_gaussian_sums import log_sums
from minrisk.smoothers.kernels.grid_binning import merge_cells
from minrisk.smoothers.response_sums import as_amounts, check_response, estimates_from

#: By number of columns, the width of a cell in which rows are merged, in the kernel's SDs.
CELL_WIDTHS = {1: 1 / 16, 2: 1 / 5, 3: 2 / 5}
MOST_ROWS_UNMERGED = 50_000
ROUGH_ERROR = 2 * (ROUGH.error + ROUGH.dropped)


def should_merge(rows: Array, is_exact: bool) -> bool:
    return not is_exact and rows.shape[1] in CELL_WIDTHS and len(rows) > MOST_ROWS_UNMERGED


@dataclasses.dataclass(frozen=True)
class Smoother(Rebuilt):
    rows: Array
    response: Array  # a density has one class
    weights: Array
    n_classes: int
    profile: int
    n_slopes: int = 0  # a local linear fit uses this many of the first columns
    is_merged: bool = False

    @classmethod
    def for_density(cls, rows: Array, weights: Array, profile: int = GAUSSIAN) -> Smoother:
        return cls(rows, np.zeros(len(rows), np.int64), weights, 1, profile)

    @property
    def uses_grid(self) -> bool:
        """Whether it is a Gaussian density of one column, which a grid sums in linear time."""
        return self.n_classes == self.rows.shape[1] == 1 and self.profile == GAUSSIAN

    def with_rows(self, rows: Array) -> Smoother:
        return dataclasses.replace(self, rows=rows)

    def check(self, n_columns: int, n_classes: int, n_numbers: int) -> None:
        """For a model that is being loaded, whose first `n_numbers` columns could have slopes."""
        check_rows(self.rows, self.weights, n_columns, np.inf if self.uses_grid else LARGEST)
        check_response(self.response, len(self.rows), self.n_classes)
        require(
            self.n_classes == n_classes
            and self.profile in PROFILES.values()
            and self.n_slopes in (0, 0 if n_classes else n_numbers),
            "its kernel is not described consistently",
        )

    def take(self, rows: Array | slice) -> Smoother:
        return dataclasses.replace(
            self, rows=self.rows[rows], response=self.response[rows], weights=self.weights[rows]
        )

    def merged(
        self, bandwidths: Array | float, n_jobs: int | None, origins: Array | float = 0.0
    ) -> Smoother:
        """The rows of one class in each small cell become one, at their centre less `origins`."""
        n_columns = self.rows.shape[1]
        zeros = np.zeros(self.rows.shape[1])
        widths = zeros + bandwidths * spread(self.profile, n_columns) * CELL_WIDTHS[n_columns]
        rows, response, weights = merge_cells(
            self.rows, self.response, self.n_classes, self.weights, zeros + origins, widths, n_jobs
        )
        return dataclasses.replace(
            self, rows=rows, response=response, weights=weights, is_merged=True
        )

    @functools.cached_property
    def _sums(self) -> KernelSums:
        return self._build_sums(None)

    @functools.cached_property
    def _rough_sums(self) -> KernelSums:
        return self._sums if self.is_merged else dataclasses.replace(self._sums, precision=ROUGH)

    @functools.cached_property
    def _middle(self) -> Array:
        return self.rows[:, : self.n_slopes].mean(axis=0)

    def _build_sums(self, units: Array | None) -> KernelSums:
        first_slots, amounts, n_slots = as_amounts(self.response, self.weights, self.n_classes)
        if self.n_slopes:
            amounts = local_linear.product_amounts(
                amounts, self.rows[:, : self.n_slopes] - self._middle
            )
            n_slots = amounts.shape[1]
        tree = KDTree(self.rows, tags=units)
        point_weights = PointWeights.of(tree.point_of_row, first_slots, amounts, n_slots)
        # A local linear fit magnifies the errors in its sums, so single precision will not do.
        precision = MERGED if self.is_merged else PLAIN
        precision = precision._replace(error=0) if self.n_slopes else precision
        return KernelSums(tree, point_weights, max(1, self.n_classes), self.profile, precision)

    def estimates(
        self,
        queries: Array,
        bandwidths: Array,
        n_jobs: int | None,
        units: tuple[Array, Array] | None = None,
        reduce: Callable[[Array, Array], Array] = lambda estimates, _: estimates,
        is_rough: bool = False,
    ) -> Array:
        """Queries × bandwidths × classes, or what `reduce` makes of each part and its numbers.

        `units` has those of the rows and of the queries, each of which then leaves its own out.
        Rough probabilities are within `ROUGH_ERROR`.
        """

        def read(sums: Sums, kernel_sums: KernelSums, task: Array, exclusion: Exclusion) -> Array:
            scaled = sums.scaled
            is_empty: Array = scaled[..., : kernel_sums.n_weights].sum(axis=2) == 0
            if len(out_of_reach := np.flatnonzero(is_empty.any(axis=1))):
                nearest = kernel_sums.of_nearest(queries, task[out_of_reach], exclusion)
                scaled[out_of_reach] += is_empty[out_of_reach, :, None] * nearest[:, None]
            estimates = estimates_from(scaled, self.response, self.n_classes)
            if self.n_slopes:
                numbers = queries[task, : self.n_slopes] - self._middle
                estimates[..., 0] += (
                    local_linear.slope_corrections(scaled, numbers, bandwidths) * ~is_empty
                )
            return reduce(estimates, task)

        return self._for_queries(read, queries, bandwidths, n_jobs, units, is_rough)

    def log_sums(
        self, queries: Array, n_jobs: int | None, units: tuple[Array, Array] | None = None
    ) -> Array:
        """The log of the total weight times the density, at a bandwidth of 1."""
        if self.uses_grid and (units is None or np.bincount(units[0]).max() == 1):
            return log_sums(self.rows[:, 0], self.weights, queries[:, 0], units)

        def read(sums: Sums, *_: object) -> Array:
            with np.errstate(divide="ignore"):
                return np.log(sums.scaled[:, 0, 0]) + sums.exponents[:, 0]

        logs = self._for_queries(read, within_reach(queries), np.ones(1), n_jobs, units)
        return logs - log_volume(self.profile, self.rows.shape[1])

    def _for_queries(
        self,
        read: Callable[[Sums, KernelSums, Array, Exclusion], Array],
        queries: Array,
        bandwidths: Array,
        n_jobs: int | None,
        units: tuple[Array, Array] | None,
        is_rough: bool = False,
    ) -> Array:
        if units is None:
            kernel_sums = self._rough_sums if is_rough else self._sums
            exclusion = NO_EXCLUSION
        else:  # only the units that are left out need points of their own
            of_rows = np.where(np.isin(*units), units[0], -1)
            kernel_sums = self._build_sums(of_rows)
            exclusion = Exclusion(of_rows[kernel_sums.tree.row_of_point] * 1.0, units[1] * 1.0)

        def answer(task: Array) -> Array:
            return read(
                kernel_sums.at(queries, task, bandwidths, exclusion), kernel_sums, task, exclusion
            )

        queries = writable(queries, float)
        kernel_sums.tree.boxes(kernel_sums.first_dtype(len(bandwidths), exclusion), n_jobs)
        return kernel_sums.tree.for_queries(
            answer, queries, len(bandwidths) * kernel_sums.point_weights.n_slots, n_jobs
        )
