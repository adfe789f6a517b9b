"""The likelihood of the proportional-odds model, as a logistic regression with a barrier.

Threshold k lies between the classes k and k + 1. The log odds of being above it are
sₖ = x·β − gₖ, where x·β includes the intercept, and the *gaps* gₖ rise from g₀ = 0. With σ the
logistic function, class k has the probability

    σ(sₖ₋₁) − σ(sₖ) = σ(sₖ₋₁) · σ(−sₖ) · (1 − exp(gₖ₋₁ − gₖ)).

So a row counts as two rows of a binary regression: one that is above the threshold below its class,
and one that is below the threshold above. The last factor involves no x, and keeps the gaps in
order. The gaps are the coefficients of indicators, which follow the design's own terms.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import scipy.sparse
from scipy.special import log_expit, logit

from minrisk.core.typing import Array
from minrisk.linear.design.matrix import Design
from minrisk.linear.solvers.problem import Point, Problem
from minrisk.linear.solvers.row_losses import Multinomial, padded

#: A class that a training fold lacks keeps this much weight, so that its thresholds stay in order.
_TRACE = 1e-3


def log_probabilities(scores: Array) -> Array:
    """Rows × classes, from rows × thresholds of the log odds of being above each."""
    out = np.zeros((len(scores), scores.shape[1] + 1))
    out[:, 1:] += log_expit(scores)
    out[:, :-1] += log_expit(-scores)
    with np.errstate(divide="ignore"):  # in a row that is very far out, rounding closes the gaps
        out[:, 1:-1] += np.log(-np.expm1(np.diff(scores, axis=1)))
    return out


@dataclasses.dataclass(frozen=True)
class OrdinalProblem(Problem):
    """`design`, `loss` and `weights` are those of the binary regression."""

    given_design: Design
    ranks: Array  # each given row's class
    class_weights: Array
    sources: Array  # for each binary row, the given row that it comes from

    @classmethod
    def of(cls, design: Design, ranks: Array, weights: Array, n_classes: int) -> OrdinalProblem:
        above, below = np.flatnonzero(ranks > 0), np.flatnonzero(ranks < n_classes - 1)
        sources = np.r_[above, below]
        thresholds = np.r_[ranks[above] - 1, ranks[below]]
        binary = design.take(sources)
        if n_classes > 2:
            indicators = -scipy.sparse.eye_array(n_classes - 1, format="csr")[thresholds, 1:]
            parts = [part for part in (binary.sparse, indicators) if part is not None]
            binary = dataclasses.replace(binary, sparse=scipy.sparse.hstack(parts, format="csr"))
        loss = Multinomial(padded(np.arange(len(sources)) < len(above)), 2, False)
        class_weights = np.bincount(ranks, weights, n_classes)
        return cls(binary, loss, padded(weights[sources]), design, ranks, class_weights, sources)

    @property
    def n_rows(self) -> int:
        return len(self.ranks)

    @property
    def slopes(self) -> slice:
        return slice(1, self.given_design.n_terms)

    @property
    def _gaps(self) -> slice:
        return slice(self.given_design.n_terms, None)

    def _widths(self, coefficients: Array) -> Array:
        """For each class but the first and last, the distance between its thresholds."""
        return np.diff(coefficients[self._gaps, 0], prepend=0)

    def is_feasible(self, coefficients: Array) -> bool:
        return bool((self._widths(coefficients) > 0).all())

    def null_coefficients(self) -> Array:
        log_odds = -logit(self.class_weights.cumsum()[:-1] / self.class_weights.sum())
        coefficients = np.zeros(self.shape)
        coefficients[0], coefficients[self._gaps, 0] = log_odds[0], log_odds[0] - log_odds[1:]
        return coefficients

    def at(self, coefficients: Array) -> Point:
        point, widths = super().at(coefficients), self._widths(coefficients)
        if not self.is_feasible(coefficients):
            return point._replace(value=np.inf)
        weights = self.class_weights[1:-1]
        point.gradient[self._gaps, 0] += np.diff(weights * _barrier_slopes(widths), append=0)
        return point._replace(value=point.value - float(weights @ np.log(-np.expm1(-widths))))

    def _barrier_hessian(self, point: Point) -> Array:
        slopes = _barrier_slopes(self._widths(point.coefficients))
        differences = np.eye(len(slopes)) - np.eye(len(slopes), k=-1)
        return differences.T * (self.class_weights[1:-1] * slopes * (1 + slopes)) @ differences

    def hessian(self, point: Point, gram: Array | None = None) -> Array:
        hessian = super().hessian(point)
        hessian[self._gaps, self._gaps] += self._barrier_hessian(point)
        return hessian

    def hessian_diagonal(self, point: Point) -> Array:
        diagonal = super().hessian_diagonal(point)
        diagonal[self._gaps, 0] += self._barrier_hessian(point).diagonal()
        return diagonal

    def hessian_product(self, point: Point) -> Callable[[Array], Array]:
        of_binary, of_barrier = super().hessian_product(point), self._barrier_hessian(point)

        def multiply(direction: Array) -> Array:
            product = of_binary(direction)
            product[self._gaps] += of_barrier @ direction[self._gaps]
            return product

        return multiply

    def slopes_in_scores(self, coefficients: Array) -> Array:
        """A row's width is the difference of its two scores, so they carry its barrier too."""
        by_class = np.pad(_barrier_slopes(self._widths(coefficients)), 1)
        signs = 1 - 2 * self.loss.response[: len(self.design)]
        of_barrier = signs * by_class[self.ranks[self.sources]] * self.row_weights
        return super().slopes_in_scores(coefficients) + of_barrier

    def units(self, groups: Array | None) -> Array:
        return super().units(groups)[self.sources]

    def subsample(self) -> None:
        return None

    def in_fold(self, counts: Array) -> OrdinalProblem:
        n_classes, ranks = len(self.class_weights), self.ranks
        counts = counts + _TRACE * (np.bincount(ranks, counts, n_classes) == 0)[ranks]
        weights = np.zeros(len(counts))
        weights[self.sources] = self.row_weights * counts[self.sources]
        return dataclasses.replace(
            self,
            design=self.design.on_one_thread,
            weights=padded(weights[self.sources]),
            class_weights=np.bincount(ranks, weights, n_classes),
        )

    def scorer(self, rows: Array) -> Callable[[Array], Array]:
        design = self.given_design.on_one_thread.take(rows)
        return lambda each: design.times(each[: design.n_terms]) - np.r_[0, each[self._gaps, 0]]

    def losses(self, scores: Array, rows: Array) -> Array:
        return -log_probabilities(scores)[np.arange(len(rows)), self.ranks[rows]]


def _barrier_slopes(widths: Array) -> Array:
    """Of log(1 − exp(−width))."""
    return np.exp(-widths) / -np.expm1(-widths)
