"""The weighted loss of a linear model on all its rows, and its derivatives in the coefficients."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.typing import Array
from minrisk.linear.design.matrix import Design
from minrisk.linear.design.row_blocks import Block, lower_pairs, pair_products
from minrisk.linear.solvers.row_losses import Loss, Multinomial, Squared, add_gradient, padded

_ROWS_PER_TERM, _LEAST_THINNING = 24, 4
_MOST_CELLS_FOR_PLAIN_NEWTON, _SMALL = 1 << 15, 1 << 18
_ROUNDING = 1e-14


class Point(NamedTuple):
    """An objective at some coefficients. With `means` and `weights`, its Hessian can follow."""

    coefficients: Array  # terms × outputs, the intercept first
    value: float
    gradient: Array
    means: Array
    weights: Array
    #: Where the rows are elsewhere, it comes at once, in place of their means.
    hessian: Array | None = None


def places_of(terms: Array, n_outputs: int) -> Array:
    """Where these terms' coefficients are in the flattened array."""
    return terms if n_outputs == 1 else (terms[:, None] * n_outputs + np.arange(n_outputs)).ravel()


class BaseProblem(abc.ABC):
    """What maximum likelihood asks of the rows, whether they are in memory or in partitions."""

    @property
    def is_small(self) -> bool:
        """Whether its time goes mostly on calls from Python, so that more digits come cheap."""
        return False

    @property
    def hessian_cost(self) -> float:
        """In evaluations of the gradient. It is 0 where either costs the same as both."""
        return 0.0

    @property
    def is_of_classes(self) -> bool:
        return True

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, int]:
        """Of the coefficients: terms × outputs."""

    @abc.abstractmethod
    def at(self, coefficients: Array) -> Point: ...

    @abc.abstractmethod
    def hessian(self, point: Point, gram: Array | None = None) -> Array:
        """For the coefficients in the order of `ravel`. It is also the Fisher information."""

    @abc.abstractmethod
    def null_coefficients(self) -> Array:
        """The best with an intercept alone."""

    @abc.abstractmethod
    def map[Result](self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`function(part, *arguments)` for each part of the rows, as a `Problem`."""

    @abc.abstractmethod
    def adjust(self, function: Callable[..., Point], point: Point, *arguments: Any) -> Point:
        """The sum over the parts of `function(part, its own point, *arguments)`."""

    def sum(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return functools.reduce(np.add, self.map(function, *arguments))

    def subsample(self) -> "Problem | None":
        return None

    def gram(self) -> Array:
        return self.sum(_gram_of)

    @functools.cached_property
    def _weight_sums(self) -> Array:
        return self.sum(_weight_sums_of)

    @property
    def n_coefficients(self) -> int:
        return math.prod(self.shape)

    @property
    def total_weight(self) -> float:
        return float(self._weight_sums[0])

    @property
    def unit_weight(self) -> float:
        """What a typical row weighs, if a weight of 3 is three rows."""
        return float(self._weight_sums[0] / self._weight_sums[1])

    @property
    def least_decrement(self) -> float:
        """The Newton decrement that rounding alone can give.

        A probability errs by some epsilons, and the gradient by that times the weight. It matters
        only where a few rows outweigh a typical one by many powers of ten.
        """
        return (_ROUNDING * self.total_weight) ** 2 / self.unit_weight

    def damping(self, point: Point) -> float:
        """Levenberg's ridge for the Hessian far from the minimum, where a step would overshoot."""
        size = math.sqrt(np.vdot(point.gradient, point.gradient))
        noise = math.sqrt(self.total_weight * self.unit_weight * point.gradient.size) / 10
        return size / 50 if size > noise else 0.0


def _gram_of(part: Problem) -> Array:
    return part.design.gram(part.weights)


def _weight_sums_of(part: Problem) -> Array:
    return np.array([part.weights.sum(), np.maximum(part.row_weights, 1).sum()])


@dataclasses.dataclass(frozen=True)
class Problem(BaseProblem):
    design: Design
    loss: Loss
    weights: Array  # padded

    @property
    def is_small(self) -> bool:
        return self.design.cost * self.loss.n_outputs < _SMALL

    @property
    def is_of_classes(self) -> bool:
        return isinstance(self.loss, Multinomial)

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.n_terms, self.loss.n_outputs

    @property
    def n_rows(self) -> int:
        return len(self.design)

    @property
    def slopes(self) -> slice:
        """The terms that a penalty is on."""
        return slice(1, None)

    @property
    def row_weights(self) -> Array:
        return self.weights[: len(self.design)]

    @property
    def hessian_cost(self) -> float:
        design, n_outputs = self.design, self.loss.n_outputs
        if design.cost * n_outputs < _MOST_CELLS_FOR_PLAIN_NEWTON and self.n_coefficients < 64:
            return 0
        n_grams = n_outputs * (n_outputs + 1) / 2
        forming = design.cost * design.gram_products * n_grams / (1 if n_outputs < 4 else 2)
        n_scores = design.n_outputs
        evaluating = design.cost * (2 + n_scores / 3) + 20 * len(design) * n_scores + 2e5
        return (forming + self.n_coefficients**3 / 12) / evaluating

    def map[Result](self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [function(self, *arguments)]

    def adjust(self, function: Callable[..., Point], point: Point, *arguments: Any) -> Point:
        return function(self, point, *arguments)

    def damping(self, point: Point) -> float:
        return super().damping(point) if self.is_of_classes else 0.0

    def null_coefficients(self) -> Array:
        coefficients = np.zeros(self.shape)
        coefficients[0] = self.loss.null_scores(self.weights)
        return coefficients

    @property
    def _weights_by_fit(self) -> Array:
        return self.weights

    def at(self, coefficients: Array) -> Point:
        means = np.empty((self.loss.n_outputs, len(self.weights)))

        def add(block: Block, sums: Array) -> None:
            loss = add_gradient(self.loss, block, coefficients, self._weights_by_fit, means, sums)
            sums[-1, 0] += loss

        n_terms, n_outputs = coefficients.shape
        sums = self.design.sum_blocks(add, (n_terms + 1, n_outputs), 2 + n_outputs)
        return Point(coefficients, float(sums[-1, 0]), sums[:-1], means, self.weights)

    def hessian(self, point: Point, gram: Array | None = None) -> Array:
        """With an intercept alone every row has the same probabilities, and `gram` is enough."""
        n_terms, n_outputs = self.shape
        are_alike = point.weights is self.weights and not np.count_nonzero(point.coefficients[1:])
        if self.is_of_classes and are_alike and (gram is not None or n_outputs > 1):
            means = point.means[:, 0]
            covariance = np.diag(means) - np.outer(means, means)
            return np.kron(self.gram() if gram is None else gram, covariance)
        if n_outputs == 1:
            return self.hessian_blocks(point)[0]
        first, second = lower_pairs(n_outputs)

        def weights_in(rows: slice) -> Array:
            means, weights = point.means[:, rows], point.weights[rows]
            products = pair_products(means, weights)
            products[first == second] = self.loss.variances(means) * weights
            return products

        grams = self.design.grams(weights_in, len(first))
        grams[first != second] *= -1
        hessian = np.empty((n_terms, n_outputs, n_terms, n_outputs))
        hessian[:, first, :, second] = hessian[:, second, :, first] = grams
        return hessian.reshape(self.n_coefficients, -1)

    def hessian_blocks(self, point: Point) -> Array:
        """Outputs × terms × terms: each output's own block of the Hessian."""
        return self.design.grams(
            lambda rows: self.loss.variances(point.means[:, rows]) * point.weights[rows],
            self.loss.n_outputs,
        )

    def hessian_diagonal(self, point: Point) -> Array:
        variances = self.loss.variances(point.means[:, : len(self.design)])
        return self.design.sums(variances * self.row_weights, is_squared=True)

    def hessian_product(self, point: Point) -> Callable[[Array], Array]:
        """Multiplies by the Hessian without forming it."""
        means = point.means[:, : len(self.design)]
        is_single = self.loss.n_outputs == 1
        factors = (self.loss.variances(means) if is_single else means) * self.row_weights

        def multiply(direction: Array) -> Array:
            def add(block: Block, sums: Array) -> None:
                changes = block.scores(direction)
                unpadded = changes[:, : len(block.dense)]
                if not is_single:
                    unpadded -= np.einsum("ki,ki->i", unpadded, means[:, block.rows])
                unpadded *= factors[:, block.rows]
                block.add_sums(changes, sums)

            return self.design.sum_blocks(add, self.shape, 1 + self.loss.n_outputs)

        return multiply

    def slopes_in_scores(self, coefficients: Array) -> Array:
        """Outputs × rows of the loss's slope in each row's score."""
        means = self.at(coefficients).means[:, : len(self.design)]
        return self.loss.errors(means) * self.row_weights

    def units(self, groups: Array | None) -> Array:
        """For each row of the design, what counts as one in the sandwich."""
        return np.arange(self.n_rows) if groups is None else groups

    def subsample(self) -> "Problem | None":
        """Far fewer rows, evenly spread in each class and weighted to stand for the rest."""
        n_rows = len(self.design)
        n_wanted = _ROWS_PER_TERM * self.design.n_terms
        if isinstance(self.loss, Squared) or n_rows < _LEAST_THINNING * n_wanted:
            return None
        members = [np.arange(n_rows)]
        if isinstance(self.loss, Multinomial):
            members = [np.flatnonzero(self.loss.labels == k) for k in range(self.loss.n_classes)]
        n_wanted = max(n_wanted, n_rows // 16 // len(members))
        chosen = [each[:: 1 + len(each) // n_wanted] for each in members]
        rows = np.concatenate(chosen)
        if n_rows < _LEAST_THINNING * len(rows):
            return None
        weights = [
            self.weights[few] * (self.weights.take(every).sum() / self.weights[few].sum())
            for few, every in zip(chosen, members, strict=True)
        ]
        return Problem(
            self.design.take(rows), self.loss.take(rows), padded(np.concatenate(weights))
        )

    def is_feasible(self, coefficients: Array) -> bool:
        return True

    def in_fold(self, counts: Array) -> Problem:
        """With each row's weight times its count in a training set, on one thread."""
        return Problem(self.design.on_one_thread, self.loss, self.weights * padded(counts))

    def scorer(self, rows: Array) -> Callable[[Array], Array]:
        """What gives these rows × outputs of scores, from the coefficients."""
        return self.design.on_one_thread.take(rows).times

    def losses(self, scores: Array, rows: Array) -> Array:
        """Of these rows, from their scores."""
        return self.loss.by_row(scores, rows)


@dataclasses.dataclass(frozen=True)
class FoldsAtOnce(Problem):
    """The sum of several folds' losses for classes, so that each pass and step serves them all.

    In its coefficients, the folds come in turn within each output. Its `weights` and its Hessian
    are the mean fold's.
    """

    by_fold: Array  # of weights

    @classmethod
    def of(cls, problem: Problem, counts: list[Array]) -> FoldsAtOnce:
        by_fold = np.array([problem.weights * padded(each) for each in counts])
        design = dataclasses.replace(problem.design, n_outputs=problem.shape[1] * len(counts))
        return cls(design, problem.loss, by_fold.mean(axis=0), by_fold)

    @property
    def _weights_by_fit(self) -> Array:
        return self.by_fold
