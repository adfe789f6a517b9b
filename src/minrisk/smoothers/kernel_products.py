"""A product of Gaussian kernel densities, one for each column, all fitted and read at once."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.errors import require
from minrisk.core.executor import run_tasks, stop_flag
from minrisk.core.jit import kernel, unsigned, vector_kernel
from minrisk.core.typing import Array
from minrisk.smoothers.bandwidths import SHARE_OF_A_STEP, rule_factor
from minrisk.smoothers.coordinates import within_reach
from minrisk.smoothers.densities import Survey
from minrisk.smoothers.gridding import grid_for, sum_log_densities
from minrisk.smoothers.samples import Sample
from minrisk.smoothers.smoother import CELL_WIDTHS, MOST_ROWS_UNMERGED

_CELL = CELL_WIDTHS[1]


@dataclasses.dataclass(frozen=True)
class KernelProduct:
    starts: Array  # of each column's points, and then their end
    points: Array  # ascending in each column, and in widths from its centre
    shares: Array
    centres: Array
    widths: Array

    def logs(self, lines: Array) -> Array:
        """For each row of these columns × rows. A missing value says nothing."""
        logs, products = np.zeros(lines.shape[1]), np.ones(lines.shape[1])
        sum_log_densities(
            self.starts, self.points, self.shares, self.centres, self.widths,
            lines, grid_for(min(len(self.points), MOST_ROWS_UNMERGED)), products, logs, stop_flag(),
        )  # fmt: skip
        return logs + np.log(products)

    def check(self, n_columns: int) -> None:
        reals = self.points, self.shares, self.centres, self.widths
        require(
            self.starts.dtype == np.int64
            and self.starts.shape == (n_columns + 1,)
            and self.starts[0] == 0
            and (self.starts[1:] > self.starts[:-1]).all()
            and [each.shape for each in reals] == [(self.starts[-1],)] * 2 + [(n_columns,)] * 2
            and all(each.dtype == float and np.isfinite(each).all() for each in reals)
            and (self.widths > 0).all(),
            "its kernels do not match its columns",
        )


def fit_kernel_products(
    samples: Sequence[Sample], bandwidth: float | str, scale: bool, exact: bool, n_jobs: int | None
) -> list[KernelProduct]:
    """With the widths that `KernelDensity` would give each column of each sample, one by one."""
    work = sum(each.lines.size for each in samples)
    sorted_samples = run_tasks(_Sorted.of, samples, n_jobs=n_jobs, work=work, label="Fitting")
    widths = _widths(sorted_samples, bandwidth, scale)
    return run_tasks(
        lambda i: sorted_samples[i].product(widths[i], exact),
        range(len(samples)),
        n_jobs=n_jobs,
        work=work / 2,
        label="Fitting",
    )


class _Sorted(NamedTuple):
    lines: Array  # missing values come last
    weights: Array  # a line for each column, or one for all
    sizes: Array
    deviations: Array
    counts: Array  # of values
    n_distinct: Array

    @classmethod
    def of(cls, sample: Sample) -> "_Sorted":
        """It takes the sample's lines for its own."""
        lines, weights, sizes, deviations = sample
        if weights.min() == weights.max():
            lines.sort(axis=1)
            weights = weights[None]
        else:
            order = lines.argsort(axis=1)
            lines[:], weights = np.take_along_axis(lines, order, axis=1), weights[order]
        counts, n_distinct = np.empty((2, len(lines)), np.int64)
        _count(lines, counts, n_distinct)
        return cls(lines, weights, sizes, deviations, counts, n_distinct)

    def at(self, places: Array) -> Array:
        return self.lines[np.arange(len(self.lines)), places]

    def product(self, widths: Array, exact: bool) -> KernelProduct:
        centres = self.at(self.counts // 2)
        is_merged = (self.counts > MOST_ROWS_UNMERGED) & (not exact)
        starts = np.zeros(len(widths) + 1, np.int64)
        points, shares = self.lines.reshape(-1), np.empty(self.n_distinct.sum())
        _merge(
            self.lines,
            self.weights,
            self.counts,
            centres,
            widths,
            is_merged,
            starts,
            points,
            shares,
        )
        if 2 * starts[-1] < len(points):
            points, shares = points[: starts[-1]].copy(), shares[: starts[-1]].copy()
        points = within_reach(points[: starts[-1]])
        return KernelProduct(starts, points, shares[: starts[-1]], centres, widths)


def _widths(samples: Sequence[_Sorted], bandwidth: float | str, scale: bool) -> Array:
    """Samples × columns."""
    deviations = np.array([each.deviations for each in samples])
    lows = np.min([each.lines[:, 0] for each in samples], axis=0)
    quarters = np.max([each.at(each.counts - 1) for each in samples], axis=0) / 4 - lows / 4
    if not isinstance(bandwidth, str):
        units = np.where(deviations > 0, deviations, quarters)
        return bandwidth * (units if scale else np.ones_like(units))
    widths = deviations * rule_factor(bandwidth, np.array([each.sizes for each in samples]), 1)
    # A median gap is at most twice the mean gap, which spares most columns another sort.
    n_gaps = np.max([each.n_distinct for each in samples], axis=0) - 1
    is_narrow = widths.min(axis=0) / 8 * n_gaps < SHARE_OF_A_STEP * quarters
    if is_narrow.any():
        steps = Survey.of(np.hstack([each.lines[is_narrow] for each in samples]).T).steps
        widths[:, is_narrow] = np.maximum(widths[:, is_narrow], SHARE_OF_A_STEP * steps)
    return widths


@vector_kernel
def _count(lines: Array, counts: Array, n_distinct: Array) -> None:
    for j in range(len(lines)):
        line, n_values, n_rises = lines[j], 1, 1
        for i in range(len(line) - 1):
            n_values += line[i + 1] >= line[i]
            n_rises += line[i + 1] > line[i]
        counts[j], n_distinct[j] = n_values, n_rises


@kernel
def _merge(
    lines: Array,
    weights: Array,
    counts: Array,
    centres: Array,
    widths: Array,
    is_merged: Array,
    starts: Array,
    points: Array,
    shares: Array,
) -> None:
    """Equal values, or those within a cell's width, become one point. It can write over `lines`."""
    n_points = 0
    for j in range(len(lines)):
        line, own_weights = lines[j, : counts[j]], weights[min(j, len(weights) - 1)]
        cell, shrinking, total, i = is_merged[j] * _CELL * widths[j], 1 / widths[j], 0.0, 0
        while i < len(line):
            first, weight, rest = line[unsigned(i)], own_weights[unsigned(i)], 0.0
            i += 1
            while i < len(line) and line[unsigned(i)] - first <= cell:
                weight += own_weights[unsigned(i)]
                rest += own_weights[unsigned(i)] * ((line[unsigned(i)] - first) * shrinking)
                i += 1
            points[unsigned(n_points)] = (first - centres[j]) * shrinking + (rest and rest / weight)
            shares[unsigned(n_points)] = weight
            n_points, total = n_points + 1, total + weight
        starts[j + 1], shrinking = n_points, 1 / total
        for point in range(starts[j], n_points):
            shares[unsigned(point)] *= shrinking
