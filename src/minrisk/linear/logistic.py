"""Logistic regression, for two classes or more."""

import dataclasses
import functools
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax

from minrisk.core.errors import require
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.setting_checks import check_level, is_real, is_word
from minrisk.core.typing import Array, TableLike
from minrisk.linear.design.matrix import Design
from minrisk.linear.inference.estimates import wald_interval
from minrisk.linear.inference.log_odds_intervals import errors_of_log_odds, log_odds_against_rest
from minrisk.linear.odds_model import OddsModel
from minrisk.linear.solvers.penalised.lasso import emptying_strength, fit_lasso
from minrisk.linear.solvers.penalised.penalty_path import descending_grid, ridge_strengths
from minrisk.linear.solvers.penalised.reparametrise import reparametrise
from minrisk.linear.solvers.penalised.ridge import fit_ridge
from minrisk.linear.solvers.problem import Problem
from minrisk.linear.solvers.row_losses import Multinomial, padded
from minrisk.tables.dataset import Dataset
from minrisk.tables.moments import row_blocks


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(OddsModel):
    """Logistic regression by maximum likelihood, or with a penalty where there is no maximum.

    Parameters
    ----------
    formula : str, optional
        The right-hand side, such as "age * sex + ns(dose, 3)". By default, every column.
    penalty : "auto", None, "firth", "l2" or "l1"
        "auto" is the plain maximum where it exists, and Firth's fit where the classes are
        separated. It is ridge on a basis, with a given `C`, or with too many terms for those.
    C : float, list of floats to choose from, or "cv"
        Ridge minimises C × the log loss + ½ Σ β², and the lasso C × the log loss + Σ |β|.
    basis : transformer, optional
        Such as `SplineBasis()`. The model is then linear in its output.
    scale : bool
        Penalise the coefficients of the standardised numbers, so that units do not matter.
    reference : {column: level}, optional
        What a category's coefficients are measured from. By default, its first level in order.
    loss : {"log", "brier", "zero-one", "auc"}, optional
        What the choice of C minimises. By default, the log loss or the costs.
    cv : int, splitter or (train, test) pairs
    costs : {(actual, predicted): cost}, optional
        Drive the decisions and the choice of C. Other errors cost 1.
    random_state : int or None
        Seeds the folds.
    n_jobs : int, optional
        Threads. The default is every core that the process may use.
    weighting : {"auto", "counts", "sampling"}
        What `sample_weight` holds. Sampling weights give the sandwich's standard errors.

    Attributes
    ----------
    coef_, intercept_ : in the columns' own units
        One row for the second of two classes, in the target's declared order if it has one.
        Otherwise a row for each of `classes_`.
    coef_names_ : what each column of `coef_` is the coefficient of
    standard_errors_ : the intercept's first; above two classes a row for each; NaN if not valid
    penalty_ : None, "firth", "l2" or "l1"
    separated_ : whether the classes are separated, or None if a penalised fit does not show it
    C_, log_likelihood_, aliased_, formula_, tuning_, classes_

    Examples
    --------
    >>> import minrisk as mr
    >>> import polars as pl
    >>> X = pl.DataFrame({"dose": [1, 2, 4, 8, 16, 32]})
    >>> model = mr.LogisticRegression(formula="log(dose)").fit(X, [0, 1, 0, 1, 1, 1])
    >>> model.coef_names_, model.coef_.round(2).tolist()
    (['log(dose)'], [[1.65]])
    """

    _penalties = "auto", "firth", "l2", "l1"

    @property
    def coef_(self) -> Array:
        """On the log odds: one row for the second of two classes, or a row for each class."""
        return self._by_class(self._terms.report(self.standardised_), 0.0)[:, 1:]

    @property
    def intercept_(self) -> Array:
        """For each row of `coef_`."""
        return self._intercepts(self._terms.report(self.standardised_)[:1])[:, 0]

    @property
    def standard_errors_(self) -> Array:
        """The intercept's, and then those of `coef_`. They are NaN where none is valid."""
        errors = self._by_class(self._estimates.standard_errors, np.nan)
        errors = errors if self._has_valid_inference else errors * np.nan
        return errors[0] if len(errors) == 1 else errors

    def decision_function(self, X: TableLike) -> Array:
        """The log odds of the second of two `classes_`, and otherwise a score for each class.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of rows, or of rows × classes

        Examples
        --------
        >>> import minrisk as mr
        >>> model = mr.LogisticRegression().fit([[0], [0], [1], [1]], [0, 1, 0, 1], [3, 1, 1, 3])
        >>> model.decision_function([[0], [1]]).round(2).tolist()
        [-1.1, 1.1]
        """
        scores = self._intercepts(self._scores(self._matrix(X))).T
        if scores.shape[1] > 1:
            return scores
        return -scores[:, 0] if self._class_order[0] else scores[:, 0]

    def predict_log_proba(self, X: TableLike) -> Array:
        """The logs of `predict_proba`, which stay finite in the far tails.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of rows × classes

        Examples
        --------
        >>> import minrisk as mr
        >>> model = mr.LogisticRegression().fit([[0], [0], [1], [1]], [0, 1, 0, 1], [3, 1, 1, 3])
        >>> model.predict_log_proba([[1000]]).round().tolist()
        [[-2196.0, 0.0]]
        """
        return log_softmax(self._for_every_class(self._scores(self._matrix(X)), -np.inf), axis=1)

    def confidence_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Bounds on each probability, from Wald's on the class's log odds against the rest.

        Parameters
        ----------
        X : table
        level : float

        Returns
        -------
        ndarray of rows × classes × 2

        Examples
        --------
        >>> import minrisk as mr
        >>> model = mr.LogisticRegression().fit([[0], [0], [1], [1]], [0, 1, 0, 1], [30, 10, 5, 9])
        >>> model.confidence_interval([[0]])[0, 1].round(2).tolist()
        [0.14, 0.41]
        """
        matrix, level = self._matrix(X), check_level(level)
        require(len(self.present_) > 1, "Every row was of one class, so there are no intervals.")
        covariance = self._covariance_for_intervals()
        bounds = np.zeros((matrix.shape[0], len(self.classes_), 2))
        for rows in row_blocks(len(bounds), len(self.present_) ** 2 + self.encoding_.n_dense):
            design = self._predictors.design(matrix[rows])
            scores = np.c_[np.zeros(len(design)), design.scores(self.standardised_)]
            errors = covariance.errors(functools.partial(errors_of_log_odds, design, scores))
            interval = wald_interval(log_odds_against_rest(scores), errors, level, None)
            bounds[rows, self.present_] = expit(interval)
        return bounds

    @property
    def _compresses_tails(self) -> bool:
        """With a penalty that was asked for. The plain maximum is always the textbook's."""
        is_asked = is_word(self.penalty, "l1", "l2") or not is_word(self.C, "cv")
        return is_asked and not (is_real(self.C) and np.inf == self.C)

    @property
    def _class_order(self) -> Array:
        """The first is the reference, against which the odds of the others are given."""
        return np.arange(len(self.classes_)) if self.class_order_ is None else self.class_order_

    @property
    def _coefficients(self) -> Array:
        """Against the first class, although ridge and the lasso give that one its own."""
        fitted = self.standardised_
        return fitted[:, 1:] - fitted[:, :1] if fitted.shape[1] == len(self.present_) else fitted

    @property
    def _output_names(self) -> list[str]:
        return [str(label) for label in self.classes_[self.present_[1:]].tolist()]

    @property
    def _effect_classes(self) -> list[Any] | None:
        return None if len(self.present_) == 2 else self.classes_[self.present_].tolist()

    def _totals(self, design: Design, matrix: Array, weights: Array) -> Array:
        shares = self._probabilities(design.scores(self.standardised_))[:, self.present_].T
        require(len(shares) > 1, "Every row was of one class, so there are no effects.")
        totals = []
        for k in [1] if len(shares) == 2 else range(len(shares)):
            slopes = weights * shares[k] * ((np.arange(len(shares)) == k)[:, None] - shares)
            totals.append(np.r_[weights @ shares[k], design.sums(slopes[1:]).ravel()])
        return np.array(totals)

    def _for_every_class(self, by_output: Array, absent: float) -> Array:
        """A column for each class. The first one present may have no output, and so gets 0."""
        out = np.full((len(by_output), len(self.classes_)), absent)
        out[:, self.present_[0]] = 0
        out[:, self.present_[len(self.present_) - by_output.shape[1] :]] = by_output
        return out

    def _by_class(self, by_output: Array, absent: float) -> Array:
        """As `coef_` has it: a row for each class, but for two classes only the second's."""
        by_class = self._for_every_class(by_output, absent).T
        return np.diff(by_class[self._class_order], axis=0) if len(by_class) == 2 else by_class

    def _intercepts(self, by_output: Array) -> Array:
        return self._by_class(by_output, -np.inf)

    def _estimate(self, matrix: Array) -> Array:
        return self._probabilities(self._scores(matrix))

    def _probabilities(self, scores: Array) -> Array:
        scores = self._for_every_class(scores, -np.inf)
        scores -= scores.max(axis=1, keepdims=True)
        odds = np.exp(scores, out=scores)
        return odds / odds.sum(axis=1, keepdims=True)

    def _problem(self, design: Design, data: Dataset, is_symmetric: bool = False) -> Problem:
        n_present = len(self.present_)
        require_memory(32 * len(design) * (n_present - 1), "Each row's probability of each class")
        loss = Multinomial(padded(self._ranks(data)), n_present, is_symmetric)
        design = dataclasses.replace(design, n_outputs=loss.n_outputs)
        return Problem(design, loss, padded(data.weights))

    def _fit_design(self, design: Design, data: Dataset) -> None:
        penalty, Cs = self._read_penalty()
        weights = np.bincount(data.target.values, data.weights)
        totals = self._remember_classes(weights, self._class_order)
        if len(totals) == 1:
            self.standardised_ = np.zeros((design.n_terms, 0))
            self.log_likelihood_ = 0.0
            return
        if not self._fit_unpenalised(self._problem(design, data), data, penalty):
            self.penalty_ = "l1" if penalty == "l1" else "l2"
            self._fit_penalised(self._problem(design, data, len(totals) > 2), Cs, data)

    def _fit_penalised(self, wide: Problem, Cs: Array | None, data: Dataset) -> None:
        is_lasso = self.penalty_ == "l1"
        problem, widen = (wide, np.asarray) if is_lasso else reparametrise(wide)
        if Cs is not None:
            strengths = 1 / Cs
        elif is_lasso:
            greatest = emptying_strength(problem) or 1.0
            strengths = descending_grid(greatest, greatest / 1e5, per_decade=4)
        else:
            strengths = ridge_strengths(wide)
        judge = self._judge(data)
        fit = fit_lasso if is_lasso else fit_ridge
        coefficients, self.C_ = self._fit_along(problem, data, strengths, 1 / strengths, judge, fit)
        if problem.loss.is_symmetric:
            coefficients[0] -= coefficients[0].mean()
        point = problem.at(coefficients)
        self._keep(widen(coefficients), point.value)
        if (problem.loss.errors(point.means[:, : len(data)]) ** 2).max() < 0.25:
            self.separated_ = True

    def _heading(self) -> str:
        classes = self.classes_[self.present_].tolist()
        subject = repr(classes[1]) if len(classes) == 2 else "each class"
        return self._heading_of_odds("Logistic regression", f"{subject} against {classes[0]!r}")

    def _link(self) -> dict[str, Any]:
        return {"link": "logit", "classes": self.classes_[self.present_].tolist()}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        n_without = len(self.present_) - self.standardised_.shape[1]
        require(n_without in (0, 1), "its coefficients do not match its classes")
