"""Ordinal regression by proportional odds, for classes that have an order."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import chdtrc, expit

from minrisk.core.display import figure
from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.linear.class_order import class_order
from minrisk.linear.design.matrix import Design
from minrisk.linear.inference import proportional_odds
from minrisk.linear.inference.estimates import Estimates
from minrisk.linear.inference.paper_tables import PaperRow
from minrisk.linear.odds_model import OddsModel
from minrisk.linear.solvers.ordinal_problem import OrdinalProblem, log_probabilities
from minrisk.linear.solvers.penalised.penalty_path import ridge_strengths
from minrisk.tables.dataset import Dataset
from minrisk.tables.frame_columns import level_name

_DOUBTFUL = 0.05


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class OrdinalRegression(OddsModel):
    """Proportional odds: the log odds of being at most class k are threshold k − x·coef_.

    So, as in R's `polr`, a positive coefficient makes higher classes more likely.

    Parameters
    ----------
    formula : str, optional
        The right-hand side, such as "age * sex + ns(dose, 3)". By default, every column.
    order : list of labels, optional
        The classes from lowest to highest. It is not needed if they are numbers, or if the target
        is a polars `Enum` or an ordered pandas `Categorical`. Text is never taken in the order
        of the alphabet.
    penalty : "auto", None or "l2"
        "auto" is the plain maximum. It is ridge where the classes are separated, on a basis, with
        a given `C`, or with more terms than rows.
    C : float, list of floats to choose from, or "cv"
        Ridge minimises C × the log loss + ½ Σ β².
    basis, scale, reference, loss, costs, cv, random_state, n_jobs, weighting
        As for `LogisticRegression`.

    Attributes
    ----------
    coef_, coef_names_ : log odds ratios, in the columns' own units
    thresholds_ : ascending, one between each class of `order_` and the next
    standard_errors_ : those of `coef_`, and then those of `thresholds_`; NaN for ridge
    order_ : the classes that were seen, from lowest to highest
    classes_ : the columns of `predict_proba`, which are sorted, as in every classifier
    penalty_, C_, separated_, log_likelihood_, aliased_, formula_, tuning_

    Examples
    --------
    >>> import minrisk as mr
    >>> X = [[1], [2], [3], [4], [5], [6], [7], [8]]
    >>> y = ["low", "mid", "low", "mid", "high", "mid", "high", "high"]
    >>> model = mr.OrdinalRegression(order=["low", "mid", "high"]).fit(X, y)
    >>> model.predict([[1], [4], [8]]).tolist()
    ['low', 'mid', 'high']
    >>> model.summary().proportional_odds_p_value > 0.05
    True
    """

    order: Sequence[Any] | str | None = None

    _has_firth = False

    @property
    def thresholds_(self) -> Array:
        """Where every number is 0, and every category at its reference level."""
        return self._gaps - self._terms.report(self.standardised_)[0, 0]

    @property
    def order_(self) -> Array:
        """The classes that were seen, from lowest to highest."""
        return self.classes_[self.present_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    @property
    def _gaps(self) -> Array:
        """Each threshold's distance from the first."""
        return np.r_[0, self.threshold_gaps_][: len(self.present_) - 1]

    @property
    def _coefficients(self) -> Array:
        return np.vstack([self.standardised_, self.threshold_gaps_[:, None]])

    def _estimate(self, matrix: Array) -> Array:
        return self._probabilities(self._scores(matrix) - self._gaps)

    def _probabilities(self, scores: Array) -> Array:
        """From rows × thresholds of the log odds of being above each."""
        probabilities = np.zeros((len(scores), len(self.classes_)))
        probabilities[:, self.present_] = np.exp(log_probabilities(scores))
        return probabilities

    def _totals(self, design: Design, matrix: Array, weights: Array) -> Array:
        scores = design.scores(self.standardised_) - self._gaps
        densities = (expit(scores) * expit(-scores)).T * weights
        in_gaps = -np.diag(densities.sum(axis=1))[:, 1:]
        above = np.c_[weights @ expit(scores), design.sums(densities).T, in_gaps]
        everything = weights.sum() * np.eye(1, above.shape[1])
        return -np.diff(above, axis=0, prepend=everything, append=0)

    @property
    def _effect_classes(self) -> list[Any]:
        return self.order_.tolist()

    def _problem(self, design: Design, data: Dataset) -> OrdinalProblem:
        return OrdinalProblem.of(design, self._ranks(data), data.weights, len(self.present_))

    def _keep(self, coefficients: Array, loss: float) -> None:
        n_terms = 1 + self.encoding_.n_terms
        super()._keep(coefficients[:n_terms], loss)
        self.threshold_gaps_ = coefficients[n_terms:, 0]

    def _fit_design(self, design: Design, data: Dataset) -> None:
        penalty, Cs = self._read_penalty()
        weights = np.bincount(data.target.values, data.weights)
        totals = self._remember_classes(weights, class_order(data.target, self.order))
        self.score_statistic_ = np.nan
        if len(totals) == 1:
            self._keep(np.zeros((design.n_terms, 1)), 0.0)
            return
        problem = self._problem(design, data)
        if self._fit_unpenalised(problem, data, penalty):
            self._test_proportional_odds(design, data)
        else:
            self._fit_ridge(problem, Cs, data)

    def _fit_ridge(self, problem: OrdinalProblem, Cs: Array | None, data: Dataset) -> None:
        strengths = ridge_strengths(problem) if Cs is None else 1 / Cs
        judge = self._judge(data)
        self.penalty_ = "l2"
        coefficients, self.C_ = self._fit_along(problem, data, strengths, 1 / strengths, judge)
        self._keep(coefficients, problem.at(coefficients).value)

    def _test_proportional_odds(self, design: Design, data: Dataset) -> None:
        assert self.inference_ is not None
        n_coefficients = design.n_terms * len(self._gaps)
        if self._test_df and n_coefficients <= proportional_odds.MOST_COEFFICIENTS:
            terms = self.inference_.terms[self.inference_.terms < design.n_terms]
            scores = design.scores(self.standardised_) - self._gaps
            self.score_statistic_ = proportional_odds.score_statistic(
                design, terms, scores, self._ranks(data), data
            )

    @property
    def _test_df(self) -> int:
        return int(np.count_nonzero(~self._is_aliased()[1:])) * len(self.threshold_gaps_)

    @property
    def _estimates(self) -> Estimates:
        """The thresholds follow the slopes, in the place of an intercept."""
        plain, n_thresholds = super()._estimates, len(self._gaps)
        n_terms, n_gaps = len(self.standardised_), len(self.threshold_gaps_)
        contrasts = plain.contrasts.copy()
        contrasts.resize((len(plain.names), n_terms + n_gaps))
        gaps = np.eye(n_thresholds, n_terms + n_gaps, n_terms - 1)
        gaps[:1] = 0
        thresholds = scipy.sparse.csr_array(gaps - contrasts[:1].toarray())
        labels = [level_name(label) for label in self.order_.tolist()]
        return dataclasses.replace(
            plain,
            names=[*plain.names[1:], *(f"{a} | {b}" for a, b in itertools.pairwise(labels))],
            contrasts=scipy.sparse.vstack([contrasts[1:], thresholds], format="csr"),
            units=np.r_[plain.units[1:], np.ones(n_thresholds)],
            is_aliased=np.r_[plain.is_aliased[1:], np.zeros(n_thresholds, bool)],
        )

    def _ratio_columns(self, columns: dict[str, Any]) -> dict[str, Array]:
        ratios = super()._ratio_columns(columns)
        for values in ratios.values():  # a threshold is no ratio
            values[len(self.coef_names_) :] = np.nan
        return ratios

    def _paper_rows(self) -> list[PaperRow]:
        rows = super()._paper_rows()
        return [row if row.place is None else row._replace(place=row.place - 1) for row in rows]

    def _heading(self) -> str:
        order = " < ".join(map(repr, self.order_.tolist()))
        return self._heading_of_odds("Ordinal regression", f"a higher class, in the order {order}")

    def _statistics(self) -> dict[str, float]:
        statistics = super()._statistics()
        if self._has_valid_inference and np.isfinite(self.score_statistic_):
            statistics["proportional_odds_statistic"] = self.score_statistic_
            statistics["proportional_odds_df"] = self._test_df
            p_value = float(chdtrc(self._test_df, self.score_statistic_))
            statistics["proportional_odds_p_value"] = p_value
        return statistics

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if (p_value := self._statistics().get("proportional_odds_p_value")) is not None:
            test = (
                f"χ² {figure(self.score_statistic_)} on {self._test_df} df, p {figure(p_value, 2)}"
            )
            doubt = " The odds ratios differ between thresholds: compare with logistic regression."
            notes.insert(
                0, f"Score test of proportional odds: {test}.{doubt * (p_value < _DOUBTFUL)}"
            )
        elif self._has_valid_inference and self._test_df:
            notes.insert(0, "There are too many terms for a test of proportional odds.")
        return notes

    def _link(self) -> dict[str, Any]:
        return {
            "link": "cumulative logit",
            "classes": self.order_.tolist(),
            "intercepts": [0.0],
            "thresholds": self.thresholds_.tolist(),
        }

    def _check_learnt(self) -> None:
        super()._check_learnt()
        gaps = self.threshold_gaps_
        require(
            self.standardised_.shape[1] == 1
            and gaps.shape == (max(0, len(self.present_) - 2),)
            and gaps.dtype == float
            and (np.diff(gaps, prepend=0) > 0).all(),
            "its thresholds do not match its classes",
        )
