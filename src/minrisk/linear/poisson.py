"""Poisson regression, for counts and rates."""

import dataclasses
from typing import Any

import numpy as np
from scipy.special import chdtrc, gammaln

from minrisk.base.estimators import Regressor
from minrisk.core.display import figure
from minrisk.core.errors import InputError, require
from minrisk.core.setting_checks import check_level, is_real, is_word, refuse
from minrisk.core.typing import Array, TableLike
from minrisk.core.weighting import are_whole
from minrisk.linear.design.matrix import Design
from minrisk.linear.inference.estimates import wald_interval
from minrisk.linear.likelihood_model import LikelihoodModel
from minrisk.linear.solvers.loss_loops import GREATEST_LOG_MEAN
from minrisk.linear.solvers.penalised.penalty_path import ridge_strengths
from minrisk.linear.solvers.problem import Problem
from minrisk.linear.solvers.row_losses import Poisson, padded
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import NUMBER

#: The level of the test by which "auto" finds overdispersion.
_SIGNIFICANT = 0.05
_LOG_OF_ZERO = -1000.0


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegression(Regressor, LikelihoodModel):
    """Regression for counts: the log of the mean is linear, so coefficients are log rate ratios.

    Parameters
    ----------
    formula : str, optional
        The right-hand side, such as "age * sex + ns(dose, 3)". By default, every column.
    exposure : column name or position, optional
        The column of X that holds each row's time at risk, or size. The mean is in proportion to
        it, and it is not a predictor.
    dispersion : "auto", "pearson" or float
        What the variance is, as a multiple of the mean. "pearson" estimates it, as R's
        `quasipoisson` does, and 1 is the plain Poisson model. "auto" estimates it if Pearson's χ²
        shows overdispersion at the 5% level, or if the target is not whole numbers.
    penalty : "auto", None, "firth" or "l2"
        "auto" is the plain maximum, or Firth's fit where there is none, as when every count of a
        level is 0. It is ridge on a basis, with a given `alpha`, or with too many terms for those.
    alpha : float, list of floats to choose from, or "cv"
        Ridge minimises the deviance plus `alpha` times the sum of the squared coefficients.
    loss : {"poisson", "squared", "absolute", "squared-log", "quantile:0.9"}, optional
        What the choice of `alpha` minimises. By default, the deviance.
    basis, scale, reference, cv, random_state, n_jobs, weighting : as for `LogisticRegression`

    Attributes
    ----------
    coef_, coef_names_, intercept_ : on the log of the rate, in the columns' own units
    standard_errors_ : the intercept's first; NaN for ridge
    dispersion_ : the one that the standard errors use
    log_likelihood_ : NaN unless the target is whole numbers
    penalty_, alpha_, separated_, aliased_, formula_, tuning_

    Examples
    --------
    >>> import minrisk as mr
    >>> import polars as pl
    >>> X = pl.DataFrame({"shift": ["day", "day", "night", "night"], "hours": [90, 110, 40, 60]})
    >>> model = mr.PoissonRegression(exposure="hours").fit(X, [3, 5, 5, 7])
    >>> model.summary().table["rate_ratio"].round(2).to_list()
    [0.04, 3.0]
    >>> model.predict(X).round(1).tolist()
    [3.6, 4.4, 4.8, 7.2]
    """

    exposure: str | int | None = None
    dispersion: float | str = "auto"
    alpha: Any = "cv"

    _penalties = "auto", "firth", "l2"
    _ratio = "rate"
    _separated = "the zeros"

    @property
    def intercept_(self) -> float:
        """The log of the rate where every number is 0, and every category at its reference."""
        return float(self._terms.report(self.standardised_)[0, 0])

    def confidence_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Bounds on each row's mean, from Wald's on its log.

        Parameters
        ----------
        X : table
        level : float

        Returns
        -------
        ndarray of rows × 2

        Examples
        --------
        >>> import minrisk as mr
        >>> model = mr.PoissonRegression().fit([[0], [0], [1], [1]], [3, 5, 9, 7])
        >>> model.confidence_interval([[0]]).round(1).tolist()
        [[2.0, 8.0]]
        """
        matrix, covariance = self._matrix(X), self._covariance_for_intervals()
        errors = covariance.errors_of_scores(self._predictors.design(matrix))
        logs = wald_interval(self._scores(matrix)[:, 0], errors, check_level(level), covariance.df)
        return self._means(logs, matrix)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    @property
    def _reserved_names(self) -> list[Any]:
        return [] if self.exposure is None else [self.exposure]

    @property
    def _columns_read(self) -> list[int]:
        exposure = [] if self.exposure_column_ is None else [self.exposure_column_]
        return sorted({*super()._columns_read, *exposure})

    def _exposures(self, matrix: Array, may_be_zero: bool) -> Array | None:
        if self.exposure_column_ is None:
            return None
        exposures = matrix[:, self.exposure_column_].astype(float)
        if (is_bad := ~(exposures >= 0 if may_be_zero else exposures > 0)).any():
            raise InputError(
                f"The exposure {self.schema_.name(self.exposure_column_)!r} is missing or not "
                f"positive in {is_bad.sum():,} of {len(is_bad):,} rows, first in row "
                f"{is_bad.argmax()} (counting from 0)."
            )
        return exposures

    def _means(self, scores: Array, matrix: Array) -> Array:
        rates = np.exp(np.minimum(scores, GREATEST_LOG_MEAN))
        exposures = self._exposures(matrix, may_be_zero=True)
        return rates if exposures is None else rates * exposures[:, None]

    def _estimate(self, matrix: Array) -> Array:
        return self._means(self._scores(matrix), matrix)

    def _totals(self, design: Design, matrix: Array, weights: Array) -> Array:
        weighted = weights * self._means(design.scores(self.standardised_), matrix).T
        return np.c_[weighted.sum(), design.sums(weighted).T]

    @property
    def _loss_unit(self) -> float:
        """The solver gets counts and means in units of the mean count, to suit its tolerances."""
        return 1 / self.mean_count_

    @property
    def _least_loss(self) -> float:
        return self.deviances_[0] / 2 * self._loss_unit

    def _problem(self, design: Design, data: Dataset) -> Problem:
        exposures = self._exposures(data.table.matrix, may_be_zero=False)
        offsets = np.full(len(data), -np.log(self.mean_count_))
        if exposures is not None:
            offsets += np.log(exposures)
        response = padded(data.target.values)
        response /= self.mean_count_
        loss = Poisson(response, offsets)
        return Problem(design, loss, padded(data.weights))

    def _keep(self, coefficients: Array, loss: float) -> None:
        self.standardised_ = coefficients
        self.deviances_[0] = max(0.0, 2 * loss * self.mean_count_)

    def _fit_design(self, design: Design, data: Dataset) -> None:
        penalty, alphas = self._read_penalty()
        y = data.target.values
        self._check_inputs(data)
        self.penalty_, self.alpha_, self.separated_ = None, 0.0, None
        self.mean_count_ = float(data.weights @ y) / self.n_rows_
        self.deviances_, self.dispersion_, self.is_quasi_ = np.zeros(2), 1.0, False
        if not self.mean_count_:
            self.standardised_ = _LOG_OF_ZERO * np.eye(design.n_terms, 1)
            self.log_likelihood_ = 0.0
            return
        problem = self._problem(design, data)
        assert isinstance(problem.loss, Poisson)
        self.deviances_[1] = max(0, 2 * self.mean_count_ * problem.loss.null_value(problem.weights))
        is_whole = are_whole(y)
        if not isinstance(self.dispersion, str):
            self.dispersion_ = float(self.dispersion)
        if (maximum := self._fit_unpenalised(problem, data, penalty)) is None:
            self._fit_ridge(problem, alphas, data)
        elif isinstance(self.dispersion, str) and self._residual_df > 0:
            self._estimate_dispersion(problem, maximum.means[0, : len(data)], is_whole)
        saturated = _saturated_log_likelihood(y, data.weights) if is_whole else np.nan
        self.log_likelihood_ = saturated - self.deviances_.item(0) / 2

    def _check_inputs(self, data: Dataset) -> None:
        given = self.dispersion
        if not (
            is_word(given, "auto", "pearson") or (is_real(given) and 0 < float(given) < np.inf)
        ):
            raise refuse("dispersion", given, "'auto', 'pearson' or a positive number")
        if (is_negative := data.target.values < 0).any():
            raise InputError(
                f"{data.target.name or 'y'} is negative in {is_negative.sum():,} of {len(data):,} "
                "rows, but Poisson regression is for counts and other amounts of at least 0."
            )
        self.exposure_column_: int | None = None
        if self.exposure is not None:
            [self.exposure_column_] = self.schema_.places(self._reserved_names)
            is_number = self.schema_.kinds[self.exposure_column_] == NUMBER
            require(is_number, f"The exposure {self.exposure!r} must be a column of numbers.")

    def _fit_ridge(self, problem: Problem, alphas: Array | None, data: Dataset) -> None:
        def losses(scores: Array, rows: Array) -> Array:
            if self.loss in (None, "poisson"):
                return self.mean_count_ * problem.losses(scores, rows)
            return data.losses(self._means(scores, data.table.matrix[rows]), rows)

        alphas = ridge_strengths(problem, self.mean_count_) if alphas is None else alphas[::-1]
        strengths = alphas / self.mean_count_
        self.penalty_ = "l2"
        coefficients, self.alpha_ = self._fit_along(problem, data, strengths, alphas, losses)
        self._keep(coefficients, problem.at(coefficients).value)

    def _estimate_dispersion(self, problem: Problem, means: Array, are_counts: bool) -> None:
        squares = problem.loss.errors(means) ** 2
        squares /= np.maximum(means, 1e-300)
        pearson, df = self.mean_count_ * (problem.row_weights @ squares), self._residual_df
        is_shown = chdtrc(df, pearson) < _SIGNIFICANT and pearson > df
        if self.dispersion == "pearson" or is_shown or not are_counts:
            self.dispersion_, self.is_quasi_ = float(pearson / df), True

    @property
    def _dispersion(self) -> tuple[float, float | None]:
        return self.dispersion_, self._residual_df if self.is_quasi_ else None

    def _heading(self) -> str:
        if not self.mean_count_:
            return "Every count was 0, so there are no rates to estimate."
        column = self.exposure_column_
        per = "row" if column is None else f"unit of {self.schema_.name(column)!r}"
        name = "Quasi-Poisson regression" if self.is_quasi_ else "Poisson regression"
        return self._heading_for(name, f"Rates are per {per}.")

    def _statistics(self) -> dict[str, float]:
        deviance, null = self.deviances_.tolist()
        statistics = {"deviance": deviance, "null_deviance": null}
        if self._has_valid_inference:
            statistics |= {"degrees_of_freedom": self._residual_df, "dispersion": self.dispersion_}
        has_likelihood = self.dispersion_ == 1 and np.isfinite(self.log_likelihood_)
        return statistics | (self._information_criteria() if has_likelihood else {})

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.is_quasi_ and self.inference_ is not None and self.inference_.meat is None:
            notes.insert(
                0,
                f"The variance is {figure(self.dispersion_, 3)} times the mean, and standard "
                "errors and tests allow for that. For plain Poisson ones: dispersion=1.",
            )
        return notes

    def _link(self) -> dict[str, Any]:
        column = self.exposure_column_
        return {"link": "log", "exposure": None if column is None else self.schema_.name(column)}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        column = self.exposure_column_
        require(
            self.standardised_.shape[1] == 1
            and self.deviances_.shape == (2,)
            and all(map(is_real, (self.mean_count_, self.dispersion_))),
            "its coefficients are misshapen",
        )
        is_column = type(column) is int and column in range(len(self.schema_.kinds))
        require(column is None or (is_column and self.formula_), "its exposure is no column")


def holds_counts(data: Dataset) -> bool:
    """Whether a comparison should try it: on whole numbers from 0 up, or under its own loss."""
    y = data.target.values
    return bool(y.min() >= 0) and (data.loss.name == "poisson" or are_whole(y))


def _saturated_log_likelihood(counts: Array, weights: Array) -> float:
    """With each row's mean equal to its count."""
    # Counts mostly repeat, and the log gamma function is slower than the whole fit.
    if counts.max() < len(counts):
        weights = np.bincount(counts.astype(np.intp), weights)
        counts = np.arange(len(weights), dtype=float)
    return float(weights @ (counts * np.log(counts + (counts == 0)) - counts - gammaln(counts + 1)))
