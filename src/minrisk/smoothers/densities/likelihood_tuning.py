"""Chooses a kernel density's bandwidth by the likelihood of rows that are held out."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from minrisk.base.tuning import Curve
from minrisk.core.typing import Array
from minrisk.distances.smoothing_kernels import GAUSSIAN, spread
from minrisk.smoothers import bandwidths
from minrisk.smoothers.densities.density_evaluation import KernelEstimate
from minrisk.smoothers.encoded_rows import rows_to_test
from minrisk.smoothers.kernels.estimators import KernelSettings
from minrisk.smoothers.kernels.smoother import Smoother, should_merge
from minrisk.tables.dataset import Dataset

#: The bandwidth is tuned to within this factor of Scott's rule.
_FURTHEST_FACTOR = 1e4
#: A row is isolated if its left-out loss is this far above the median: eight bandwidths from all
#: others, or four for a kernel that would have to reach it.
_ISOLATED, _OUT_OF_REACH = 32, 8
#: It must also be this many times as far as the ninth decile is, which matters in many columns.
_BEYOND_THE_DECILE = 9
#: A row with over this share of the weight, and this many times the mean, is a point mass.
_HEAVY_SHARE, _HEAVY_RATIO = 0.1, 10


class WidthRule(NamedTuple):
    """How one bandwidth gives each column its width."""

    start: Array  # the bandwidth before any tuning
    floors: Array  # so that the kernel does not collapse onto rounded values
    is_held: Array  # a constant would reward any narrowing, so its width ignores the bandwidth

    def widths_at(self, bandwidth: Array | float) -> Array:
        held = np.where(self.floors > 0, self.floors, self.start)
        return np.where(self.is_held, held, np.maximum(bandwidth, self.floors))

    def of_columns(self, columns: slice) -> WidthRule:
        return WidthRule(*(each[columns] for each in self))


class HeldOutLikelihood:
    """Leaves out each row or group in turn or, if rows are many enough to merge, one fifth."""

    def __init__(
        self,
        settings: KernelSettings,
        smoother: Smoother,
        bounds: Array,
        data: Dataset,
        log_jacobians: Array | float = 0.0,
    ) -> None:
        """`log_jacobians` turn each encoded row's log density into one in the columns' units."""
        self.bounds, self.data, self.n_jobs = bounds, data, settings.n_jobs
        self.merges = should_merge(smoother.rows, settings.exact)
        weights = data.weights
        if self.merges:
            fitted, tested = bandwidths.hold_out(data, settings.random_state)
        else:
            tested = rows_to_test(data, bandwidths.MOST_ROWS_TESTED, settings.random_state)
        is_light = weights[tested] <= weights.sum() * max(_HEAVY_SHARE, _HEAVY_RATIO / len(data))
        self.tested = tested = tested[is_light] if is_light.any() else tested
        self.queries = smoother.rows[tested]
        if self.merges:
            self.smoother, self.units, totals = smoother.take(fitted), None, weights[fitted].sum()
        else:
            units = data.units
            # A grid takes its rows in order, and would otherwise sort them for each bandwidth.
            order = smoother.rows[:, 0].argsort() if smoother.uses_grid else slice(None)
            self.smoother, self.units = smoother.take(order), (units[order], units[tested])
            totals = _sums_of_others(np.bincount(units, weights))[units[tested]]
        self.offsets = np.log(totals) - np.broadcast_to(log_jacobians, len(data))[tested]

    def losses(self, widths: Array, as_gaussian: bool = False) -> Array:
        """Minus each tested row's log density. A Gaussian of the same spread keeps them finite."""
        smoother = self.smoother
        if as_gaussian:
            widths = widths * spread(smoother.profile, len(widths))
            smoother = dataclasses.replace(smoother, profile=GAUSSIAN)
        estimate = KernelEstimate.of(smoother, widths, self.bounds, self.merges, self.n_jobs)
        return self.offsets - estimate.log_sums(self.queries, self.units)

    def tune(self, rule: WidthRule, skips_isolated: bool = False) -> Curve:
        start, least = float(rule.start[0]), rule.floors[~rule.is_held].min()
        profile = self.smoother.profile
        ranges = np.ptp(self.bounds, axis=1) / spread(profile, len(self.bounds))
        low, high = start / _FURTHEST_FACTOR, min(start * _FURTHEST_FACTOR, ranges.min())
        limits = max(least, low), max(least, high)

        @functools.cache
        def losses_at(bandwidth: float, as_gaussian: bool) -> Array:
            return self.losses(rule.widths_at(bandwidth), as_gaussian)

        is_kept = np.ones(len(self.tested), bool)
        if skips_isolated:
            first = float(np.clip(start, *limits))
            is_kept = ~_is_isolated(losses_at(first, profile != GAUSSIAN), profile)
        return bandwidths.search(
            lambda bandwidth: losses_at(bandwidth, False)[is_kept],
            self.data,
            self.tested[is_kept],
            start,
            limits,
        )


def _is_isolated(losses: Array, profile: int) -> Array:
    """From left-out Gaussian losses, which grow as the square of the distance to the others."""
    median, decile = np.quantile(losses, [0.5, 0.9], method="lower")
    least = _ISOLATED if profile == GAUSSIAN else _OUT_OF_REACH
    return losses > median + max(least, _BEYOND_THE_DECILE * (decile - median))


def _sums_of_others(weights: Array) -> Array:
    """Subtracting each from the total would lose the others where one is very heavy."""
    return np.r_[0, weights[:-1].cumsum()] + np.r_[weights[:0:-1].cumsum()[::-1], 0]
