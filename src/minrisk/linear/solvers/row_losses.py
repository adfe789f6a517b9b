"""A row's loss as a function of its scores, with the first two derivatives.

A loss turns scores into *means*: fitted values, or the probabilities of the classes that have a
score. Its gradient in the scores is then weight × (mean − response).
"""

import dataclasses
import functools

import numpy as np

from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array
from minrisk.linear.design.dense_products import whole_vectors
from minrisk.linear.design.row_blocks import Block
from minrisk.linear.solvers import loss_loops
from minrisk.linear.solvers.loss_loops import GREATEST_LOG_MEAN, many_classes, one_output


def padded(values: Array) -> Array:
    """With zeros after it, so that a kernel may read a whole vector at the last row."""
    out = np.empty(len(values) + LANES)
    out[: len(values)], out[len(values) :] = values, 0
    return out


def add_gradient(
    loss: Loss, block: Block, coefficients: Array, weights: Array, means: Array, sums: Array
) -> float:
    """Add a block's gradient to `sums`, note its rows' means, and return its loss.

    For classes, `weights` may have a row for each of several fits, as `many_classes` takes them.
    """
    start, (n_rows, n_dense) = block.rows.start, block.dense.shape
    if coefficients.shape[1] > 1:
        scores, by_fit = block.scores(coefficients), np.atleast_2d(weights)
        value = many_classes(scores, start, loss.response, by_fit, loss.is_symmetric, means)
        block.add_sums(scores, sums)
        return value
    scores = np.zeros((1, whole_vectors(n_rows)))
    log_response = loss.response
    if isinstance(loss, Poisson):
        scores[0, :n_rows], log_response = loss.offsets[block.rows], loss.log_response
    dense_sums = np.zeros(whole_vectors(n_dense))
    block.add_sparse_scores(coefficients, scores)
    value = one_output(
        loss.family, block.dense, coefficients.ravel(), scores[0], loss.response[start:],
        log_response[start:], weights[start:], means[0, start:], dense_sums,
    )  # fmt: skip
    sums[:n_dense, 0] += dense_sums[:n_dense]
    block.add_sparse_sums(scores, sums)
    return value


@dataclasses.dataclass(frozen=True)
class Squared:
    """Half the squared error."""

    response: Array  # padded
    family = loss_loops.SQUARED_ERRORS
    n_outputs = 1
    is_symmetric = False

    def by_row(self, scores: Array, rows: Array) -> Array:
        """The squared errors of these rows, not halved."""
        return (scores[:, 0] - self.response[rows]) ** 2

    def errors(self, means: Array) -> Array:
        return means - self.response[:-LANES]

    def variances(self, means: Array) -> Array:
        """The diagonal of each row's Hessian. Off it, the entry for k and l is −meanₖ·meanₗ."""
        return np.ones_like(means)

    def null_scores(self, weights: Array) -> Array:
        return np.array([weights @ self.response / weights.sum()])


@dataclasses.dataclass(frozen=True)
class Multinomial:
    """Minus the log of the actual class's probability.

    The first class's score is 0, unless the loss `is_symmetric`. That gives each class its own, as
    a penalty needs if it is to treat them alike.
    """

    response: Array  # padded class numbers
    n_classes: int
    is_symmetric: bool
    family = loss_loops.TWO_CLASSES  # where it has one output

    @property
    def n_outputs(self) -> int:
        return self.n_classes - 1 + self.is_symmetric

    @functools.cached_property
    def labels(self) -> Array:
        return self.response[:-LANES].astype(np.intp)

    def take(self, rows: Array) -> Multinomial:
        return dataclasses.replace(self, response=padded(self.response[rows]))

    def by_row(self, scores: Array, rows: Array) -> Array:
        """The losses of these rows, from rows × outputs of scores."""
        by_class = np.ascontiguousarray(self.for_every_class(scores).T)
        by_class -= by_class.max(axis=0)
        return (
            np.log(np.exp(by_class).sum(axis=0)) - by_class[self.labels[rows], np.arange(len(rows))]
        )

    def errors(self, means: Array) -> Array:
        return means - (self.labels == np.arange(self.n_classes)[-self.n_outputs :, None])

    def variances(self, means: Array) -> Array:
        return means * (1 - means)

    def null_scores(self, weights: Array) -> Array:
        logs = np.log(np.bincount(self.labels, weights[:-LANES], self.n_classes))
        return logs - logs.mean() if self.is_symmetric else logs[1:] - logs[0]

    def for_every_class(self, scores: Array) -> Array:
        """Put the first class's zeros before the others' scores or coefficients, if need be."""
        return scores if self.is_symmetric else np.hstack([np.zeros((len(scores), 1)), scores])


@dataclasses.dataclass(frozen=True)
class Poisson:
    """Half the deviance, of a mean that is exp(score + offset)."""

    response: Array  # padded
    offsets: Array
    family = loss_loops.COUNTS
    n_outputs = 1
    is_symmetric = False

    @functools.cached_property
    def log_response(self) -> Array:
        """For a count of 0, which multiplies it, any finite number will do."""
        logs = np.maximum(self.response, 1e-300)
        return np.log(logs, out=logs)

    @functools.cached_property
    def exposures(self) -> Array:
        return np.exp(self.offsets) if self.offsets.any() else np.ones(len(self.offsets))

    def take(self, rows: Array) -> Poisson:
        return Poisson(padded(self.response[rows]), self.offsets[rows])

    def by_row(self, scores: Array, rows: Array) -> Array:
        """The deviances of these rows, not halved."""
        logs = np.minimum(scores[:, 0] + self.offsets[rows], GREATEST_LOG_MEAN)
        counts = self.response[rows]
        return 2 * (np.exp(logs) - counts + counts * (self.log_response[rows] - logs))

    def errors(self, means: Array) -> Array:
        return means - self.response[:-LANES]

    def variances(self, means: Array) -> Array:
        return means

    def null_value(self, weights: Array) -> float:
        """The loss with an intercept alone, whose means have the same total as the counts."""
        counts = weights * self.response
        logs = counts @ self.log_response - counts[:-LANES] @ self.offsets
        return float(logs - counts.sum() * self.null_scores(weights)[0])

    def null_scores(self, weights: Array) -> Array:
        exposures = weights[:-LANES] @ self.exposures
        return np.log([weights @ self.response / exposures])


type Loss = Squared | Multinomial | Poisson
