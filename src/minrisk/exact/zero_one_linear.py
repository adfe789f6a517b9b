"""The linear rule of least training risk."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from minrisk.core.costs import decision_losses
from minrisk.core.display import Grid, Section, figure
from minrisk.core.errors import ConvergenceError, require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.progress import progress
from minrisk.core.setting_checks import generator
from minrisk.core.typing import Array, Costs, TableLike
from minrisk.core.weighting import COUNTS
from minrisk.exact.excess_losses import ExcessLosses
from minrisk.exact.linear_search.exhaustive_search import (
    are_told_apart,
    best_threshold,
    gain_of,
    search_all_regions,
    span_of,
    steps_to_enumerate,
)
from minrisk.exact.linear_search.local_search import improve_direction, max_margin_direction
from minrisk.exact.optimality_certificate import Certified, Clock
from minrisk.linear.design.matrix import Design
from minrisk.linear.design.readable_coefficients import Terms
from minrisk.linear.logistic import LogisticRegression
from minrisk.svm.estimators import SVMClassifier
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding

_STEPS_A_SECOND = 1e7  # fixed, so that the choice of method is the same on any machine
_BRIEF_STEPS = 1e7
_MOST_TERMS = 500


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ZeroOneLinearClassifier(Certified):
    """Finds the linear rule for two classes with the fewest training errors, or the least cost.

    It tries every rule if there is time, and otherwise improves on the logistic and SVM fits.

    Parameters
    ----------
    time_limit : float or None, default 60
        After this many seconds it keeps the best rule so far.
    costs : {(actual, predicted): cost}, optional
        They define the risk. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the local search.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    coef_, intercept_ : array
        The rule, in the columns' own units. A positive sum predicts the second class.
    coef_names_ : list
        What each coefficient is of.
    train_risk_ : float
        The mean loss on the training rows.
    lower_bound_ : float
        No linear rule has a lower training risk.
    is_optimal_ : bool
        Whether the lower bound is met, which proves that no better model exists.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> rule = mr.ZeroOneLinearClassifier().fit(X[50:, :2], y[50:])
    >>> round(rule.train_risk_, 2), rule.is_optimal_
    (0.25, True)
    """

    time_limit: float | None = 60
    costs: Costs | None = None
    random_state: Any = 0

    @property
    def coef_(self) -> Array:
        """One row, in the columns' own units."""
        return self._terms.report(self.standardised_)[1:].T

    @property
    def intercept_(self) -> Array:
        """One value. A positive sum is the second class."""
        return self._terms.report(self.standardised_)[0]

    @property
    def coef_names_(self) -> list[str]:
        """What each column of `coef_` is the coefficient of."""
        return self._terms.slope_names()

    @property
    def predict_proba(self) -> Any:
        raise AttributeError("A 0-1 rule has no probabilities.")

    def decision_function(self, X: TableLike) -> Array:
        """It is positive for the second class."""
        return self._scores(self._matrix(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _terms(self) -> Terms:
        return Terms(self.encoding_, np.zeros(len(self.encoding_.categories), np.int64))

    def _scores(self, matrix: Array) -> Array:
        return Design.of(self.encoding_, matrix, 1).scores(self.standardised_)[:, 0]

    def _estimate(self, matrix: Array) -> Array:
        return np.eye(self._n_classes)[1 * (self._scores(matrix) > 0)]

    def _decide(self, probabilities: Array) -> Array:
        return self.classes_[probabilities.argmax(axis=1)]  # the costs have had their say

    def _fit(self, data: Dataset) -> None:
        require(
            data.n_classes <= 2,
            f"Only binary classification is supported, and y has {data.n_classes} classes.",
        )
        matrix = data.table.matrix
        self.encoding_ = _robustly_scaled(
            Encoding.learn(data.table, data.weights, most_levels=len(data)), matrix
        )
        require(
            self.encoding_.n_terms <= _MOST_TERMS,
            f"It takes up to {_MOST_TERMS} terms, and has {self.encoding_.n_terms:,}.",
        )
        terms = np.c_[np.ones(len(data)), self.encoding_.apply(matrix)]
        excess_losses = ExcessLosses.of(terms, data)
        capped = excess_losses.capped(excess_losses.by_class.sum(axis=0).min())
        gains = capped[:, 0] - capped[:, -1]
        points, gains = terms[excess_losses.rows[gains != 0]], gains[gains != 0]
        with single_threaded_blas(), progress("Searching", 100) as job:
            clock = Clock(self.time_limit, job)
            if len(np.unique(np.sign(gains))) < 2:  # a constant rule has no excess loss
                is_second = excess_losses.by_class[:, -1].sum() < excess_losses.by_class[:, 0].sum()
                direction = np.eye(1, terms.shape[1])[0] * (1 if is_second else -1)
                most = np.inf
            elif terms.shape[1] == 2:
                direction, most = best_threshold(points[:, 1], gains)
            else:
                direction, most = self._search(points, gains, clock)
        self.standardised_ = direction[:, None]
        bound = excess_losses.unavoidable + max(0, gains[gains > 0].sum() - most)
        if len((as_given := ExcessLosses.of(matrix, data)).rows) > len(excess_losses.rows):
            bound = as_given.unavoidable  # rounding has made different rows one
        losses = decision_losses(
            data.target.values, 1 * (self._scores(matrix) > 0), data.loss.costs
        )
        risk = np.average(losses, weights=data.weights)
        self._certify(risk, 0.0, bound / data.weights.sum())

    def _search(self, terms: Array, gains: Array, clock: Clock) -> tuple[Array, float]:
        """The best direction found, and a bound on any one's gain."""
        points = terms / np.abs(terms).max(axis=1, keepdims=True)
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        span = span_of(points)
        most = float(gains[gains > 0].sum())
        points = points @ span
        steps = steps_to_enumerate(points)
        found = [-span[0], span[0]]  # the constant rules

        def best() -> Array:
            return max(found, key=lambda direction: gain_of(direction, points, gains))

        if steps > _BRIEF_STEPS or not clock.limit:
            rng = generator(self.random_state)
            perfect = max_margin_direction(np.sign(gains), points)
            starts = (
                [start @ span for start in _surrogate_fits(terms, gains)]
                if perfect is None
                else [perfect]
            )
            found += [improve_direction(start, points, gains, rng, clock) for start in starts]
        if gain_of(best(), points, gains) < most and steps <= max(
            _BRIEF_STEPS, clock.limit * _STEPS_A_SECOND
        ):
            enumerated = search_all_regions(points, gains, clock)
            found.append(enumerated.direction)
            most = min(most, enumerated.most) if are_told_apart(points) else most
        is_right = (points @ best() > 0) == (gains > 0)
        signs = np.sign(gains[is_right])
        if np.ptp(signs) and (wide := max_margin_direction(signs, points[is_right])) is not None:
            found.insert(0, wide)
        direction = span @ best()
        if np.ptp(np.sign(points @ best())) == 0:
            direction = np.eye(1, len(span))[0] * np.sign(points[0] @ best() or -1)
        return direction / np.abs(direction).max(), most

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        text, facts = self._certificate()
        names = ["(intercept)", *self.coef_names_]
        values = dict(
            zip(names, self._terms.report(self.standardised_)[:, 0].tolist(), strict=True)
        )
        rule = f"It predicts {self.classes_.tolist()[-1]!r} where the sum is positive. {text}"
        grid = Grid(
            ["term", "coefficient"], [[name, figure(value, 6)] for name, value in values.items()]
        )
        return [grid, rule], facts | {"coefficients": values}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._terms.check(self.schema_)
        require(
            self.standardised_.shape == (1 + self.encoding_.n_terms, 1)
            and self.standardised_.dtype == float,
            "its coefficients do not match its terms",
        )


def _robustly_scaled(encoding: Encoding, matrix: Array) -> Encoding:
    """By the median of distinct values and of their deviations, which no outlier sways."""
    centres, scales = encoding.centres.copy(), encoding.scales.copy()
    for j in np.flatnonzero(np.isfinite(scales) & ~encoding.schema.is_category):
        values = np.unique(matrix[~np.isnan(matrix[:, j]), j]).astype(float)
        centres[j] = values[(len(values) - 1) // 2]
        deviations = np.sort(np.abs(values - centres[j]))[1:]
        scales[j] = deviations[(len(deviations) - 1) // 2]
    return dataclasses.replace(encoding, centres=centres, scales=scales)


def _surrogate_fits(terms: Array, gains: Array) -> list[Array]:
    """The directions of the logistic and hinge losses."""
    directions = []
    weights = np.abs(gains) / np.abs(gains).mean()
    for model in LogisticRegression(), SVMClassifier(kernel="linear", C=1):
        with contextlib.suppress(ConvergenceError):
            model.fit(terms[:, 1:], gains > 0, weights, weighting=COUNTS)
            directions.append(np.r_[model.intercept_, model.coef_[0]])
    return directions
