"""Kernel density estimation."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.core.errors import require
from minrisk.core.setting_checks import flag, is_word
from minrisk.core.typing import Array
from minrisk.distances.smoothing_kernels import GAUSSIAN
from minrisk.smoothers import bandwidths
from minrisk.smoothers.densities.base import ColumnSummary, Density, read_bounds
from minrisk.smoothers.densities.density_evaluation import KernelEstimate, KernelMarginals
from minrisk.smoothers.densities.likelihood_tuning import HeldOutLikelihood, WidthRule
from minrisk.smoothers.encoded_rows import (
    coordinates,
    within_reach,
)
from minrisk.smoothers.encoding_choice import fit_on_better_encoding
from minrisk.smoothers.kernels.estimators import KernelModel
from minrisk.smoothers.kernels.smoother import Smoother, should_merge
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding

#: The least width of one class's kernel, where it need not reach the next recorded value.
_SHARE_OF_A_STEP = 0.25
_MOST_DIGITS = 306  # of a width, before or after the point


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class KernelDensity(Density, KernelModel):
    """Estimates a density as the mean of a kernel on each training row.

    Parameters
    ----------
    bandwidth : float, "cv", "scott" or "silverman", default "cv"
        The Gaussian's standard deviation, or another kernel's radius, in the units after `scale`.
        "cv" maximises the leave-one-out likelihood, but gives no column less than the median gap
        between its distinct values. It leaves copies of a row out together and, unless
        `scale=False`, is not widened by isolated rows.
    bounds : pair, list of pairs or {column: pair}, optional
        The (low, high) of every numeric column, of each in turn, or of those named. None stands for
        no end. What would spill over a bound is reflected back, and beyond it the density is 0.
    kernel : {"gaussian", "epanechnikov", "tricube", "uniform"}, default "gaussian"
        How a row's weight falls with its distance.
    scale : bool, default True
        Whether to standardise the numeric columns, and compress their wild values and long tails.
    exact : bool, default False
        Whether to keep every row. Otherwise, with over 50,000 rows in up to three columns, rows
        that are very close together are merged.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Above 5,000 rows, it picks those that tuning tests.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth, in the units after `scale`.
    bandwidths_ : array
        Each encoded column's, in its own units. Kernels are wider in a tail that is compressed.
    tuning_ : polars.DataFrame
        Each bandwidth that was tried. Its risk is minus the mean held-out log density.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> waits = np.random.default_rng(0).exponential(size=(1000, 1))
    >>> model = mr.KernelDensity(bounds=(0, None)).fit(waits)
    >>> np.exp(model.score_samples([[-1], [0.5], [2]])).round(1)
    array([0. , 0.6, 0.1])
    """

    bounds: Any = None

    @property
    def bandwidths_(self) -> Array:
        """For each encoded column, in its own units."""
        return self.widths_ * self._units

    @property
    def _units(self) -> Array:
        units = np.ones(self.encoding_.n_terms)
        numbers = self.encoding_.numbers
        units[: len(numbers)] = self.encoding_.scales[numbers]
        return units

    @property
    def _tunes_itself(self) -> bool:
        return is_word(self.bandwidth, "cv")

    @property
    def _fitted(self) -> KernelEstimate:
        """Of the encoded rows."""
        origins = np.zeros(len(self.widths_))
        return KernelEstimate(self.smoother_, origins, self.widths_, self.limits_, self.n_jobs)

    def _fit_table(self, data: Dataset) -> None:
        fit_on_better_encoding(self, data, lambda model: model._held_out_risk(data))

    def _fit_encoded(self, encoding: Encoding, data: Dataset) -> None:
        profile = self._checked_profile()
        matrix = data.table.matrix
        if not (varies := np.isfinite(encoding.scales)).all():  # a density needs a unit for each
            scales = np.where(varies, encoding.scales, ColumnSummary.of(encoding.means[None]).units)
            encoding = dataclasses.replace(encoding, scales=scales)
        if not self.scale:  # rows are divided by their widths, when an offset would cost digits
            encoding = encoding.about_typical_values(matrix)
        self.encoding_ = encoding
        bounds = read_bounds(self.bounds, encoding, matrix)
        self.limits_ = encoding.terms_drawn_in(bounds.T).T.copy()
        self.limits_[: len(encoding.numbers)] -= encoding.centres[encoding.numbers, None]
        self.limits_ *= 1 / self._units[:, None]

        is_plain = encoding.n_terms == len(encoding.numbers)
        if is_plain and not isinstance(self.bandwidth, str) and should_merge(matrix, self.exact):
            # Merging the rows as they are spares an encoded copy of them all.
            self.curves_, self.bandwidth_ = (), float(self.bandwidth)
            self.widths_ = np.full(encoding.n_terms, self.bandwidth_)
            smoother = Smoother.for_density(encoding.drawn_in(matrix), data.weights, profile)
            smoother = smoother.merged(self.bandwidths_, self.n_jobs, encoding.centres)
            self.smoother_ = smoother.with_rows(within_reach(smoother.rows / self.bandwidths_))
            return
        rows = coordinates(encoding, matrix, self.n_jobs)
        smoother = Smoother.for_density(rows, data.weights, profile)
        deviations = bandwidths.column_deviations(rows, data.weights)
        start = self._first_bandwidth(deviations, data, profile)
        is_tuned = self._is_tuned(data)
        floors = self._steps(rows, data) if is_tuned else np.zeros(rows.shape[1])
        rule = WidthRule(start, floors, self._is_held(deviations))
        self.curves_, self.bandwidth_ = (), float(start[0])
        if is_tuned and not rule.is_held.all():
            self.curves_ = (self._held_out(smoother, data).tune(rule, skips_isolated=self.scale),)
            self.bandwidth_ = self.curves_[0].value
        self.widths_ = rule.widths_at(self.bandwidth_)
        merges = should_merge(rows, self.exact)
        fitted = KernelEstimate.of(smoother, self.widths_, self.limits_, merges, self.n_jobs)
        within_reach(fitted.smoother.rows)
        self.smoother_ = fitted.smoother

    def _fit_class(
        self, values: Array, data: Dataset, summary: ColumnSummary, bounds: Array, is_naive: bool
    ) -> KernelEstimate | KernelMarginals:
        profile, origins = self._checked_profile(), summary.origins
        deviations = bandwidths.column_deviations(values, data.weights)
        units = np.ones(len(deviations))
        if flag("scale", self.scale):
            units = np.where(deviations > 0, deviations, summary.units)
        sets = [slice(j, j + 1) for j in range(len(units))] if is_naive else [slice(None)]
        is_tuned = self._tunes_itself and data.n_units > 1
        # A kernel as wide as the step would blur away what an indicator says of the class.
        n_steps = np.where(is_tuned & ~summary.is_two_valued, 1, _SHARE_OF_A_STEP)
        rule = WidthRule(
            self._first_bandwidth((deviations / units).reshape(len(sets), -1), data, profile),
            isinstance(self.bandwidth, str) * n_steps * summary.steps / units,
            self._is_held(deviations),
        )
        widths = rule.widths_at(rule.start)
        for columns in sets if is_tuned else ():
            if not (own := rule.of_columns(columns)).is_held.all():
                rows = (values[:, columns] - origins[columns]) / units[columns]
                smoother = Smoother.for_density(rows, data.weights, profile)
                limits = ((bounds[columns].T - origins[columns]) / units[columns]).T
                curve = HeldOutLikelihood(self, smoother, limits, data).tune(own)
                widths[columns] = own.widths_at(curve.value)
        require(
            (np.abs(np.log10(widths) + np.log10(units)) < _MOST_DIGITS).all(),
            "In its column's own units, a bandwidth is too small or large to hold. Rescale it.",
        )
        weights = data.weights
        if is_naive:
            marginals = KernelMarginals.of(values, weights, widths * units)
            if len(units) > 1:
                return marginals
            values, weights = marginals.points[:, None], marginals.shares
        smoother = Smoother.for_density((values - origins) / units / widths, weights, profile)
        if not (is_naive and smoother.uses_grid):  # which takes rows however far out
            within_reach(smoother.rows)
        if should_merge(values, self.exact):
            smoother = smoother.merged(1.0, self.n_jobs)
        return KernelEstimate(smoother, origins, widths * units, bounds, self.n_jobs)

    def _fits_together(self, bounds: Array) -> Array:
        return np.isinf(bounds).all(axis=1) & (self._checked_profile() == GAUSSIAN)

    def _first_bandwidth(self, deviations: Array, data: Dataset, profile: int) -> Array:
        """By column: the one that was given, or else its rule's. Tuning starts from Scott's."""
        if not isinstance(self.bandwidth, str):
            return np.full(deviations.size, float(self.bandwidth))
        by_rule = bandwidths.by_rule(self.bandwidth, deviations, data, profile)
        return by_rule.repeat(deviations.shape[-1])

    def _is_held(self, deviations: Array) -> Array:
        return (deviations == 0) & isinstance(self.bandwidth, str)

    def _steps(self, rows: Array, data: Dataset) -> Array:
        """Each column's rounding. A tail that is drawn in has narrower gaps, which do not count."""
        steps, encoding = ColumnSummary.of(rows).steps, self.encoding_
        if encoding.tails is not None and len(bent := encoding.tails.bent_columns):
            given = ColumnSummary.of(data.table.matrix[:, bent].astype(float)).steps
            steps[encoding.numbers.searchsorted(bent)] = given / encoding.scales[bent]
        return steps

    def _held_out(self, smoother: Smoother, data: Dataset) -> HeldOutLikelihood:
        log_jacobians = self._log_jacobians(data.table.matrix)
        return HeldOutLikelihood(self, smoother, self.limits_, data, log_jacobians)

    def _held_out_risk(self, data: Dataset) -> float:
        """At the widths that were chosen, and with the isolated rows too."""
        rows = coordinates(self.encoding_, data.table.matrix, self.n_jobs)
        smoother = Smoother.for_density(rows, data.weights, self.smoother_.profile)
        held_out = self._held_out(smoother, data)
        return float(data.weights[held_out.tested] @ held_out.losses(self.widths_, True))

    def _log_jacobians(self, matrix: Array) -> Array | float:
        return self.encoding_.log_slopes(matrix) - np.log(self._units).sum()

    def _log_densities(self, matrix: Array) -> Array:
        rows = coordinates(self.encoding_, matrix, self.n_jobs)
        return self._fitted.score_samples(rows) + self._log_jacobians(matrix)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._fitted.check(self.encoding_.n_terms)
