"""A fitted kernel density: the sum of its kernels, with reflection at any bounds."""

import dataclasses
import functools
import math

import numpy as np

from minrisk.core.errors import require
from minrisk.core.pickles_without_caches import Rebuilt
from minrisk.core.typing import Array
from minrisk.distances.smoothing_kernels import GAUSSIAN
from minrisk.smoothers.encoded_rows import check_rows, within_reach
from minrisk.smoothers.kernels.fast_gaussian_sums import log_sums_by_column
from minrisk.smoothers.kernels.smoother import Smoother

_GAUSSIAN_REACH = 6.5  # bandwidths; a reflection further out adds less than 1e-9 of the density
_MOST_REFLECTED_VALUES, _MOST_REFLECTIONS_A_QUERY = 10**7, 30  # the larger limit applies


@dataclasses.dataclass(frozen=True)
class KernelEstimate:
    """The smoother holds each row as (x − origins) / widths, so its own bandwidth is 1."""

    smoother: Smoother
    origins: Array
    widths: Array
    bounds: Array  # columns × 2, in the units of x, with ±∞ for none
    n_jobs: int | None

    @classmethod
    def of(
        cls, smoother: Smoother, widths: Array, bounds: Array, merges: bool, n_jobs: int | None
    ) -> KernelEstimate:
        """From a smoother whose rows are not yet divided by the widths."""
        if merges:
            smoother = smoother.merged(widths, n_jobs)
        rows = smoother.rows / widths
        smoother = smoother.with_rows(rows if smoother.uses_grid else within_reach(rows))
        return cls(smoother, np.zeros(len(widths)), widths, bounds, n_jobs)

    def score_samples(self, rows: Array) -> Array:
        """Each row's log density."""
        return self.log_sums(rows) - math.log(self.smoother.weights.sum())

    def log_sums(self, rows: Array, units: tuple[Array, Array] | None = None) -> Array:
        """The log of the total weight times the density. `units` is as for `Smoother.estimates`."""
        queries = (rows - self.origins) / self.widths
        log_volume = sum(map(math.log, self.widths))
        if not np.count_nonzero(np.isfinite(self.bounds)):
            return self.smoother.log_sums(queries, self.n_jobs, units) - log_volume
        reach = _GAUSSIAN_REACH if self.smoother.profile == GAUSSIAN else 1.0
        bounds = ((self.bounds.T - self.origins) / self.widths).T
        images, owners = _with_reflections(queries, bounds, reach)
        logs = np.full(len(queries), -np.inf)
        sums = self.smoother.log_sums(images, self.n_jobs, units and (units[0], units[1][owners]))
        np.logaddexp.at(logs, owners, sums)
        return logs - log_volume

    def check(self, n_columns: int) -> None:
        """For a model that is being loaded."""
        self.smoother.check(n_columns, n_classes=1, n_numbers=0)
        require(
            self.origins.shape == self.widths.shape == (n_columns,)
            and self.bounds.shape == (n_columns, 2)
            and np.isfinite([self.origins, self.widths]).all()
            and (self.widths > 0).all(),
            "its widths do not match its columns",
        )


@dataclasses.dataclass(frozen=True)
class KernelMarginals(Rebuilt):
    """For naive Bayes: a Gaussian density for each of many columns, which are summed at once."""

    starts: Array  # by column, and one more
    points: Array  # each column's distinct values in order, end to end
    shares: Array
    widths: Array

    @classmethod
    def of(cls, rows: Array, weights: Array, widths: Array) -> KernelMarginals:
        by_column = np.array(rows.T, order="C")
        order = by_column.argsort(axis=1)
        by_column.sort(axis=1)
        is_first = np.ones(order.shape, bool)
        is_first[:, 1:] = by_column[:, 1:] > by_column[:, :-1]
        firsts, starts = np.flatnonzero(is_first), np.append(0, is_first.sum(axis=1).cumsum())
        shares = np.add.reduceat(weights.take(order.ravel()), firsts) / weights.sum()
        return cls(starts, by_column.take(firsts), shares, widths)

    @functools.cached_property
    def _scaled(self) -> tuple[Array, Array]:
        """Each column's origin, and the points in widths from there."""
        origins = np.clip(0, self.points[self.starts[:-1]], self.points[self.starts[1:] - 1])
        counts = np.diff(self.starts)
        return origins, (self.points - origins.repeat(counts)) / self.widths.repeat(counts)

    def log_factors(self, rows: Array) -> Array:
        """Columns × rows of log densities, with NaN for a missing value."""
        origins, points = self._scaled
        queries = np.subtract(rows.T, origins[:, None], order="C") / self.widths[:, None]
        queries[is_missing := np.isnan(queries)] = 0
        logs = log_sums_by_column(points, self.shares, self.starts, queries)
        logs -= np.log(self.widths)[:, None]
        logs[is_missing] = np.nan
        return logs

    def check(self, n_columns: int) -> None:
        """For a model that is being loaded."""
        starts = self.starts
        check_rows(self.points[:, None], self.shares, 1, np.inf)
        require(
            starts.dtype.kind == "i"
            and self.widths.shape == starts[1:].shape == (n_columns,)
            and (starts[0], starts[-1]) == (0, len(self.points))
            and ((starts[:-1] < starts[1:]) & (self.widths > 0)).all()
            and np.isin(np.flatnonzero(self.points[1:] < self.points[:-1]) + 1, starts).all(),
            "its points do not match its columns",
        )


def _with_reflections(queries: Array, bounds: Array, reach: float) -> tuple[Array, Array]:
    """The queries within the bounds and their reflections within reach, with each one's query."""
    owners = np.flatnonzero(((queries >= bounds[:, 0]) & (queries <= bounds[:, 1])).all(axis=1))
    images = queries[owners]
    squares = np.zeros(len(owners))  # each image's squared distance from the bounded region
    most = max(_MOST_REFLECTED_VALUES // queries.shape[1], _MOST_REFLECTIONS_A_QUERY * len(queries))
    for j in np.flatnonzero(np.isfinite(bounds).any(axis=1)):
        low, high = bounds[j]
        parts = [(images, owners, squares)]
        # Between two mirrors there are reflections of reflections.
        for bound, stride in (low, low - high), (high, high - low):
            last, mirror = (images, owners, squares), bound
            while np.isfinite(mirror) and len(last[0]):
                values = 2 * mirror - last[0][:, j]
                is_near = last[2] + (values - bound) ** 2 <= reach**2
                moved, whose, before = (each[is_near] for each in last)
                moved[:, j] = values[is_near]
                parts.append((moved, whose, before + (moved[:, j] - bound) ** 2))
                last = (moved, whose, before)
                mirror = mirror + stride
                require(
                    sum(len(part[0]) for part in parts) <= most,
                    "There are too many reflections. Bound fewer columns, or narrow the bandwidth.",
                )
        images, owners, squares = map(np.concatenate, zip(*parts, strict=True))
    return images, owners
