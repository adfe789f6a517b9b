"""Density estimation by a cosine series."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from minrisk.base.tuning import Curve, Tuned, is_least
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.setting_checks import is_whole, is_word, refuse
from minrisk.core.typing import Array
from minrisk.smoothers.densities import cosine_series
from minrisk.smoothers.densities.base import ColumnSummary, Density, read_bounds
from minrisk.smoothers.densities.cosine_series import CosineEstimate
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS, Encoding
from minrisk.tables.moments import row_blocks
from minrisk.tables.outliers.tail_compression import KEEP_CLOSE

_MOST_COEFFICIENTS = 10_000


@dataclasses.dataclass(eq=False, repr=False)
class CosineDensity(Density, Tuned):
    """Estimates a density as a cosine series over the columns' ranges.

    The series is clipped at 0, renormalised, and mixed with 1/(n + 1) of the uniform density. A row
    beyond a range counts as at its end. Up to six columns have a tensor product of series, and more
    are taken as independent. Wild values and long tails are compressed first.

    Parameters
    ----------
    n_terms : int or "cv", default "cv"
        The number of terms for each column, the constant included. "cv" chooses by leave-one-out.
    bounds : pair, list of pairs or {column: pair}, optional
        The columns' ranges, as for `KernelDensity`. By default, those of the training rows.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.

    Attributes
    ----------
    n_terms_ : int
        The number of terms that is used.
    coefficients_ : tuple of arrays
        One array with an axis for each column or, above six columns, one array for each.
    tuning_ : polars.DataFrame
        Each number that was tried. Its risk is the integrated squared error on the unit cube, less
        a constant.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> shares = np.random.default_rng(0).beta(2, 5, (1000, 1))
    >>> model = mr.CosineDensity(bounds=(0, 1)).fit(shares)
    >>> np.exp(model.score_samples([[0.2], [0.6]])).round(1)
    array([2.5, 0.3])
    """

    n_terms: int | str = "cv"
    _: dataclasses.KW_ONLY
    bounds: Any = None

    @property
    def _tunes_itself(self) -> bool:
        return is_word(self.n_terms, "cv")

    @property
    def _fitted(self) -> CosineEstimate:
        ranges = self.encoding_.terms_drawn_in(self.ranges_.T).T
        return CosineEstimate(ranges, np.array(self.coefficients_), self.areas_, self.n_rows_)

    def _fit_table(self, data: Dataset) -> None:
        matrix = data.table.matrix
        encoding = Encoding.learn(data.table, data.weights, most_levels=FEW_LEVELS)
        self.encoding_ = encoding.curbed(matrix, data.weights, KEEP_CLOSE).in_given_units()
        rows = self.encoding_.without_tails().apply(matrix)
        summary = ColumnSummary.of(np.array([rows.min(axis=0), rows.max(axis=0)]))
        self.ranges_ = _ranges(summary, read_bounds(self.bounds, self.encoding_, matrix))
        rows, ends = map(self.encoding_.terms_drawn_in, (rows, self.ranges_.T))
        with single_threaded_blas():
            fitted, self.curves_ = self._fit_series(rows, ends.T, data, False)
        self.coefficients_, self.areas_ = tuple(fitted.coefficients), fitted.areas
        self.n_rows_, self.n_terms_ = fitted.n_rows, len(fitted.coefficients[0])

    def _fit_class(
        self, values: Array, data: Dataset, summary: ColumnSummary, bounds: Array, is_naive: bool
    ) -> CosineEstimate:
        ranges = _ranges(summary, bounds)
        halves = ranges[:, 1] / 2 - ranges[:, 0] / 2
        require(
            1e-306 < halves.min() <= halves.max() < 1e306,
            "A column's range is too small or large to hold. Rescale it.",
        )
        return self._fit_series(values, ranges, data, is_naive)[0]

    def _fit_series(
        self, rows: Array, ranges: Array, data: Dataset, is_naive: bool
    ) -> tuple[CosineEstimate, tuple[Curve, ...]]:
        """If naive, each column's series chooses its own number of terms."""
        n_series = len(ranges) if is_naive or len(ranges) > cosine_series.MOST_JOINT_COLUMNS else 1
        parts, n_rows = cosine_series.on_unit_cube(rows, ranges, n_series), float(data.sizes.sum())
        n_columns, curves = parts.shape[2], tuple[Curve, ...]()
        n_terms = self._given_terms(n_columns)
        if n_terms is None and data.n_units > 1:
            most = cosine_series.most_terms_tried(n_rows, n_columns)
            means, risks = _leave_one_out(parts, data, most)
            if is_naive:
                counts = 1 + is_least(risks.cumsum(axis=1)).argmax(axis=1)
                means, n_terms = means * (np.arange(most) < counts[:, None]), int(counts.max())
            else:
                curves = (_curve(risks.sum(axis=0)),)
                n_terms = int(curves[0].value)
            means = means[:, *[slice(n_terms)] * n_columns].copy()
        else:
            shares = data.weights / data.weights.sum()
            [means] = cosine_series.weighted_sums(parts, n_terms or 1, [shares])
        return CosineEstimate(ranges, means, cosine_series.positive_areas(means), n_rows), curves

    def _given_terms(self, n_columns: int) -> int | None:
        n_terms = self.n_terms
        if is_word(n_terms, "cv"):
            return None
        if not (is_whole(n_terms, at_least=1) and int(n_terms) ** n_columns <= _MOST_COEFFICIENTS):
            allowed = f"a whole number whose power {n_columns} is at most {_MOST_COEFFICIENTS:,}"
            raise refuse("n_terms", n_terms, f"'cv' or {allowed}")
        return int(n_terms)

    def _log_densities(self, matrix: Array) -> Array:
        encoding = self.encoding_
        rows = encoding.without_tails().apply(matrix)
        logs = sum(self._fitted.log_factors(encoding.terms_drawn_in(rows)), np.zeros(len(rows)))
        if encoding.tails is not None:
            logs += encoding.tails.log_slopes(rows.clip(*self.ranges_.T), encoding.numbers)
        return logs

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        text = f"A cosine series of {self.n_terms_:,} terms a column."
        return [text, *sections], {"n_terms": self.n_terms_, **facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.encoding_.check(self.schema_)
        require(self.ranges_.shape == (self.encoding_.n_terms, 2), "it lacks ranges")
        self._fitted.check(self.encoding_.n_terms)
        require(self.n_terms_ == len(self.coefficients_[0]), "it miscounts its terms")


def _ranges(summary: ColumnSummary, bounds: Array) -> Array:
    """Columns × 2: the bounds, or else the data's range. A constant is given one unit of room."""
    margins = np.where(summary.lows < summary.highs, 0, summary.units / 2)
    observed = np.array([summary.lows - margins, summary.highs + margins]).T
    return np.where(np.isfinite(bounds), bounds, observed)


def _curve(risks_by_term: Array) -> Curve:
    """A series of k terms a column has the products whose highest frequency is below k."""
    highest = np.indices(risks_by_term.shape).max(axis=0)
    risks = np.bincount(highest.ravel(), risks_by_term.ravel()).cumsum()
    counts = np.arange(len(risks), 0, -1)
    return Curve.choose("n_terms", counts, risks[::-1], np.full(len(counts), np.nan))


def _leave_one_out(parts: Array, data: Dataset, n_terms: int) -> tuple[Array, Array]:
    """The coefficients θ, and what each adds to ∫f² − 2 E f(a row that is left out of f).

    Without a row or group that has the share v of the weight, and adds s to θ, the coefficient
    is (θ − s)/(1 − v). So the term adds θ² − 2 Σ s(θ − s)/(1 − v).
    """
    units, shares = data.units, data.weights / data.weights.sum()
    inflations = 1 / np.maximum(1 - np.bincount(units, shares), 1e-15)
    weights = [shares, shares * inflations[units]]
    if data.groups is None:
        means, inflated, squares = cosine_series.weighted_sums(
            parts, n_terms, weights, [shares**2 * inflations]
        )
    else:
        means, inflated = cosine_series.weighted_sums(parts, n_terms, weights)
        squares = np.zeros(means.shape)
        by_group = scipy.sparse.csr_array((shares, (units, np.arange(len(units)))))
        for groups in row_blocks(len(inflations), means.size * len(units) // len(inflations)):
            members = by_group[groups]
            terms = cosine_series.products(parts[:, members.indices], n_terms)
            sums = members[:, members.indices] @ terms.reshape(means.size, -1).T
            squares += (inflations[groups] @ sums**2).reshape(means.shape)
    return means, means**2 - 2 * (means * inflated - squares)
