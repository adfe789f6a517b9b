"""Least-squares and ridge regression."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.estimators import Regressor
from minrisk.core.errors import require
from minrisk.core.setting_checks import check_level, is_real, is_word
from minrisk.core.typing import Array, TableLike
from minrisk.core.weighting import COUNTS
from minrisk.linear.design.matrix import Design
from minrisk.linear.inference.covariance import Inference
from minrisk.linear.inference.estimates import wald_interval
from minrisk.linear.solvers.aliasing import independent_terms
from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.linear.solvers.maximum_likelihood import MOST_COEFFICIENTS, Likelihood, Maximum
from minrisk.linear.solvers.normal_equations import moments_in_one_pass
from minrisk.linear.solvers.penalised.leave_one_out import leave_one_out_path
from minrisk.linear.solvers.penalised.penalty_path import Fit, Losses, Path, ridge_strengths
from minrisk.linear.solvers.penalised.reparametrise import reparametrise
from minrisk.linear.solvers.problem import Problem
from minrisk.linear.solvers.row_losses import Squared, padded
from minrisk.linear.summary_methods import SummarisedModel
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding

_MOST_REFINEMENTS = 6
_MANY_CELLS, _MOST_COLUMNS_IN_ONE_PASS = 50_000, 500


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(Regressor, SummarisedModel):
    """Least squares, or ridge regression tuned by leave-one-out.

    Parameters
    ----------
    formula : str, optional
        The right-hand side, such as "age * sex + ns(dose, 3)". By default, every column.
    penalty : "auto", None or "l2"
        "auto" is least squares, but ridge on a basis, with a given `alpha`, or with more than 20
        terms that are also more than half as many as the rows.
    alpha : float, list of floats to choose from, or "cv"
        Ridge minimises the sum of squared errors plus `alpha` times that of the coefficients.
    loss : {"squared", "absolute", "squared-log", "poisson", "quantile:0.9"}, optional
        What the choice of `alpha` minimises. The fit itself is by squared error.
    basis, scale, reference, random_state, n_jobs, weighting : as for `LogisticRegression`
    cv : int, splitter or (train, test) pairs
        A count is used only where rows cannot be left out one by one: with groups, or with over
        3,000 of both terms and rows.

    Attributes
    ----------
    coef_, coef_names_, intercept_ : in the columns' own units
    standard_errors_ : the intercept's first; NaN for ridge
    penalty_, alpha_, aliased_, formula_, tuning_

    Examples
    --------
    >>> import minrisk as mr
    >>> import polars as pl
    >>> X = pl.DataFrame({"dose": [1, 2, 3, 1, 2, 3], "arm": ["a", "a", "a", "b", "b", "b"]})
    >>> model = mr.LinearRegression(formula="dose * arm").fit(X, [2, 3, 4, 5, 8, 11])
    >>> dict(zip(model.coef_names_, model.coef_.round(2).tolist()))
    {'dose': 1.0, 'arm = b': 1.0, 'dose × arm = b': 2.0}
    """

    alpha: Any = "cv"

    @property
    def intercept_(self) -> float:
        """The mean where every number is 0, and every category at its reference level."""
        return float(self._terms.report(self.standardised_)[0, 0])

    def confidence_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Bounds on each row's mean. They need a fit without a penalty.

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
        >>> model = mr.LinearRegression().fit([[1], [2], [3], [4], [5]], [1, 3, 2, 5, 4])
        >>> model.confidence_interval([[3]]).round(2).tolist()
        [[1.44, 4.56]]
        """
        return self._interval(X, level, is_for_new_row=False)

    def prediction_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Bounds on the target of a new row, if errors are normal and have one variance.

        A model from `compare` or `conformal` gives conformal bounds, which assume neither.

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
        >>> model = mr.LinearRegression().fit([[1], [2], [3], [4], [5]], [1, 3, 2, 5, 4])
        >>> model.prediction_interval([[3]]).round(2).tolist()
        [[-0.82, 6.82]]
        """
        if self.conformal_ is not None:
            return super().prediction_interval(X, level)
        return self._interval(X, level, is_for_new_row=True)

    def _interval(self, X: TableLike, level: float, is_for_new_row: bool) -> Array:
        matrix, covariance = self._matrix(X), self._covariance_for_intervals()
        errors = covariance.errors_of_scores(self._predictors.design(matrix))
        if is_for_new_row:
            errors = np.hypot(errors, np.sqrt(self._residual_variance))
        return wald_interval(self._scores(matrix)[:, 0], errors, check_level(level), covariance.df)

    @property
    def _residual_variance(self) -> float:
        return self.sums_of_squares_[0] / self._residual_df if self._residual_df > 0 else np.nan

    @property
    def _dispersion(self) -> tuple[float, float]:
        return self._residual_variance, self._residual_df

    def _heading(self) -> str:
        method = f"Ridge regression {self._strength_text()}," if self.penalty_ else "Least squares"
        reason = f" It is penalised because {self.reason_}." if self.reason_ else ""
        return self._opening(method) + reason

    def _statistics(self) -> dict[str, float]:
        residual, total = self.sums_of_squares_.tolist()
        statistics = {"r_squared": 1 - residual / total if total else np.nan}
        if self._has_valid_inference:
            statistics["residual_sd"] = float(np.sqrt(self._residual_variance))
            statistics["degrees_of_freedom"] = self._residual_df
        return statistics

    def _totals(self, design: Design, matrix: Array, weights: Array) -> Array:
        """The intercept is left out: it is in no effect, and would cost the effects digits."""
        gradient = design.sums(weights[None]).T
        return np.c_[gradient[:, 1:] @ self.standardised_[1:], gradient]

    def _link(self) -> dict[str, Any]:
        return {"link": "identity"}

    def _estimate(self, matrix: Array) -> Array:
        return self._scores(matrix)

    def _fit_without_design(self, data: Dataset) -> bool:
        """Plain least squares on many rows of numbers, which takes one pass in place of five."""
        table, (n_rows, n_columns) = data.table, data.table.matrix.shape
        is_plain = (
            (self.penalty is None or is_word(self.penalty, "auto"))
            and is_word(self.alpha, "cv")
            and all(
                each is None for each in (self.formula, self.basis, self.reference, data.groups)
            )
            and data.weighting == COUNTS
            and not (table.is_sparse or table.schema.levels)
        )
        is_large = n_rows * n_columns > _MANY_CELLS and n_rows > 4 * n_columns
        if not (is_plain and is_large and n_columns <= _MOST_COLUMNS_IN_ONE_PASS):
            return False
        moments = moments_in_one_pass(table.matrix, data.target.values, data.weights, self.n_jobs)
        if moments is None:
            return False
        means, products = moments.means[:-1], moments.products[:-1, :-1]
        scales = np.sqrt(products.diagonal() / self.n_rows_) if self.scale else np.ones(n_columns)
        columns, none = np.arange(n_columns), np.arange(0)
        self.encoding_ = Encoding(table.schema, columns, none, none, (), means, means, scales)
        self.reference_places_, self.penalty_, self.alpha_ = none, None, 0.0

        gram = np.zeros((1 + n_columns,) * 2)
        gram[0, 0], gram[1:, 1:] = self.n_rows_, products / np.outer(scales, scales)
        with_response, total = moments.products[-1, :-1] / scales, moments.products[-1, -1]
        slopes = Cholesky(gram[1:, 1:])(with_response)
        self.standardised_ = np.append(moments.means[-1], slopes)[:, None]
        self.sums_of_squares_ = np.array([total - slopes @ with_response, total])
        self.inference_ = Inference(np.arange(1 + n_columns), gram, None, 0)
        return True

    def _fit_design(self, design: Design, data: Dataset) -> None:
        penalty, alphas = self._read_penalty()
        is_zero = is_real(self.alpha) and self.alpha == 0
        if is_zero or (len(data) == 1 and (alphas is None or len(alphas) > 1)):
            penalty = None
        elif penalty == "auto":
            self.reason_ = self._reason_for_ridge(1)
            if not self.reason_ and self._is_crowded(n_terms := len(self._terms.reported)):
                self.reason_ = f"{n_terms:,} terms are many for so few rows"
            penalty = "l2" if self.reason_ else None

        # Measured from one of its own values, the response keeps the digits an offset would take.
        origin = data.target.values[0]
        problem = Problem(
            design, Squared(padded(data.target.values - origin)), padded(data.weights)
        )
        self.penalty_ = "l2" if penalty else None
        self.alpha_ = 0.0
        if penalty:
            self.standardised_ = self._fit_ridge(problem, alphas, data)
        else:
            self._require_few_coefficients(1)
            self.standardised_ = self._fit_least_squares(problem, data)
        deviations = problem.loss.errors(problem.null_coefficients()[0])
        residual = 2 * problem.at(self.standardised_).value
        self.sums_of_squares_ = np.array([residual, data.weights @ deviations**2])
        self.standardised_[0] += origin

    def _fit_least_squares(self, problem: Problem, data: Dataset) -> Array:
        gram = problem.design.gram(problem.weights)
        likelihood = Likelihood(problem, independent_terms(gram, self._terms.reported))
        solve = Cholesky(gram, likelihood.free)
        coefficients = problem.null_coefficients()
        # The normal equations lose twice the digits that they need to. More steps win those back.
        for n_steps in range(1, _MOST_REFINEMENTS):
            coefficients = coefficients - solve(problem.at(coefficients).gradient)
            if (1e-15 / max(solve.least_pivot, 1e-14)) ** n_steps < 1e-13:
                break
        self.inference_ = Inference.of(likelihood, Maximum(coefficients, 0.0, gram), data)
        return coefficients

    def _fit_ridge(self, wide: Problem, alphas: Array | None, data: Dataset) -> Array:
        def losses(scores: Array, rows: Array) -> Array:
            return data.losses(scores + data.target.values[0], rows)

        problem, widen = reparametrise(wide)
        strengths = ridge_strengths(wide) if alphas is None else alphas[::-1]
        judge = None if self.loss in (None, "squared") else losses
        coefficients, self.alpha_ = self._fit_along(problem, data, strengths, strengths, judge)
        return widen(coefficients)

    def _path(
        self, problem: Problem, data: Dataset, strengths: Array, judge: Losses | None, fit: Fit
    ) -> Path:
        are_independent = data.groups is None and data.times is None
        has_own_folds = not (are_independent and isinstance(self.cv, int | np.integer))
        if has_own_folds or problem.design.n_terms > MOST_COEFFICIENTS:
            return super()._path(problem, data, strengths, judge, fit)
        return leave_one_out_path(problem, strengths, judge)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        is_whole = self.standardised_.shape[1] == 1 and self.sums_of_squares_.shape == (2,)
        require(is_whole, "its coefficients are misshapen")
