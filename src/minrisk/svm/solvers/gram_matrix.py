"""The kernel matrix of some rows, as a solver asks for it: never whole, unless it is cached."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.core.compiled.jit import vector_kernel
from minrisk.core.compiled.simd import LINE_BYTES
from minrisk.core.running.executor import even_share, run_tasks, stop_flag
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import (
    LEAST_COLUMNS_FOR_PRODUCTS,
    POINTS_AT_ONCE,
    PRODUCTS,
    SQUARES,
    fill_points,
)
from minrisk.linear.design.matrix import Design
from minrisk.svm.solvers import rbf_kernel, smo
from minrisk.svm.solvers.kernel_rows import NOT_COMPUTED, KernelRows

FEW_ROWS = 1400
_VALUES_AT_ONCE = 1 << 17
_WIDEST_VECTOR = 16
_LONGEST = 50.0  # a squared length, beyond which products would round too coarsely

#: From some rows and their multipliers, the scores that they give to certain others.
type Scorer = Callable[[Array, Array], Array]


class Gram(abc.ABC):
    #: Up to this many rows are one working set.
    most_rows_at_once = FEW_ROWS

    @abc.abstractmethod
    def block(self, rows: Array) -> Array:
        """Among these rows, with each row padded to whole vectors."""

    @abc.abstractmethod
    def scorer(self, targets: Array) -> Scorer: ...

    def kernel_rows(self, rows: Array) -> KernelRows:
        """The same, for a solver that may need only a few of the rows."""
        return KernelRows.of(self.block(rows))


def padded_width(n_rows: int) -> int:
    return -(-n_rows // _WIDEST_VECTOR) * _WIDEST_VECTOR


def _padded(matrix: Array) -> Array:
    out = np.zeros((len(matrix), padded_width(len(matrix))), matrix.dtype)
    out[:, : len(matrix)] = matrix
    return out


@dataclasses.dataclass(frozen=True)
class GaussianGram(Gram):
    rows: Array  # as points, in single or double precision
    formula: int
    n_jobs: int | None

    most_rows_at_once = 2500  # as only the kernel rows that are needed are computed

    @classmethod
    def of(cls, dense: Array, gamma: float, dtype: Any, n_jobs: int | None) -> GaussianGram:
        """From a design's dense terms, whose column of ones becomes one of zeros."""
        points = np.empty((len(dense), dense.shape[1] + 1), dtype)
        origin = np.zeros(dense.shape[1])
        origin[0] = 1
        fill_points(dense, np.arange(len(dense)), origin, math.sqrt(gamma / math.log(2)), points)
        is_wide = dense.shape[1] > LEAST_COLUMNS_FOR_PRODUCTS
        return cls(
            points, PRODUCTS if is_wide and points[:, -1].max() < _LONGEST else SQUARES, n_jobs
        )

    def block(self, rows: Array) -> Array:
        out = np.empty((len(rows), padded_width(len(rows))), self.rows.dtype)
        points = self._padded(rows)
        batches = self._batches(points[: len(rows)])

        def write(part: slice) -> None:
            rbf_kernel.write_matrix(
                batches, points[part.start :], self.formula, self._tile(), out[part]
            )

        self._share(write, len(rows), out.size)
        return out

    def kernel_rows(self, rows: Array) -> KernelRows:
        points = self.rows if len(rows) == len(self.rows) else self.rows.take(rows, axis=0)
        matrix = np.empty((len(rows), padded_width(len(rows))), points.dtype)
        places = np.full(len(rows) + 1, NOT_COMPUTED)
        # Wide batches are slow to fetch, so more kernel rows share each fetch.
        pending = np.zeros(
            (POINTS_AT_ONCE * min(4, 1 + points.shape[1] // 200), points.shape[1]), points.dtype
        )
        places[-1] = 0
        return KernelRows(
            matrix,
            places,
            np.ones(len(rows)),
            self._batches(points),
            points,
            self.formula,
            pending,
            self._tile(),
        )

    def scorer(self, targets: Array) -> Scorer:
        batches = self._batches(self.rows.take(targets, axis=0))

        def scores_from(rows: Array, multipliers: Array) -> Array:
            scores = np.zeros((len(batches), LINE_BYTES // batches.itemsize))
            points = self._padded(rows)
            rounded = np.zeros(-(-len(rows) // POINTS_AT_ONCE) * POINTS_AT_ONCE, batches.dtype)
            rounded[: len(rows)] = multipliers

            def add(part: slice) -> None:
                own = scores[part].ravel()
                rbf_kernel.add_scores(
                    batches[part], points, rounded, self.formula, self._tile(), own, stop_flag()
                )

            self._share(add, len(batches), scores.size * len(rows))
            return scores.ravel()[: len(targets)]

        return scores_from

    def _share(self, function: Callable[[slice], None], n_items: int, n_pairs: int) -> None:
        work = n_pairs * (10 + self.rows.shape[1]) / 200
        size = even_share(n_items, n_items, self.n_jobs, work)
        parts = [slice(start, start + size) for start in range(0, n_items, size)]
        run_tasks(function, parts, n_jobs=self.n_jobs, work=work, label="Fitting")

    def _batches(self, points: Array) -> Array:
        lanes = LINE_BYTES // points.itemsize
        batches = np.empty(
            (padded_width(len(points)) // lanes, lanes * points.shape[1]), points.dtype
        )
        rbf_kernel.fill_batches(points, batches)
        return batches

    def _padded(self, rows: Array) -> Array:
        return self.rows.take(np.concatenate([rows, np.zeros(POINTS_AT_ONCE, rows.dtype)]), axis=0)

    def _tile(self) -> Array:
        return np.empty(rbf_kernel.ROWS_A_TILE * LINE_BYTES // self.rows.itemsize, self.rows.dtype)


@dataclasses.dataclass(frozen=True)
class PolynomialGram(Gram):
    """(xᵀz + offset)^degree."""

    rows: Array  # times √gamma
    offset: float
    degree: int

    def block(self, rows: Array) -> Array:
        return _padded(self.raised(self.rows[rows] @ self.rows[rows].T))

    def scorer(self, targets: Array) -> Scorer:
        others = self.rows[targets]

        def scores_from(rows: Array, multipliers: Array) -> Array:
            sources = self.rows[rows].T
            size = 1 + _VALUES_AT_ONCE // max(1, len(rows))
            parts = (others[start : start + size] for start in range(0, len(others), size))
            return np.concatenate([self.raised(part @ sources) @ multipliers for part in parts])

        return scores_from

    def raised(self, products: Array) -> Array:
        products += self.offset
        powers = products.copy()
        for _ in range(self.degree - 1):  # far faster than pow
            powers *= products
        return powers


@dataclasses.dataclass(frozen=True)
class LinearGram(Gram):
    design: Design

    def block(self, rows: Array) -> Array:
        part = self.design.take(rows)
        products = part.dense[:, 1:] @ part.dense[:, 1:].T
        return _padded(products if part.sparse is None else products + part.sparse @ part.sparse.T)

    def scorer(self, targets: Array) -> Scorer:
        others = self.design.take(targets)

        def scores_from(rows: Array, multipliers: Array) -> Array:
            return others.times(slopes_of(self.design.take(rows), multipliers))[:, 0]

        return scores_from


def slopes_of(design: Design, multipliers: Array) -> Array:
    """b, as a column of coefficients whose intercept is 0."""
    slopes = design.sums(multipliers[None]) if len(design) else np.zeros((design.n_terms, 1))
    slopes[0] = 0
    return slopes


@dataclasses.dataclass(frozen=True)
class CachedGram(Gram):
    matrix: Array

    most_rows_at_once = smo.MOST_ROWS

    @functools.cached_property
    def _all_rows(self) -> KernelRows:
        return KernelRows.of(self.matrix)

    def kernel_rows(self, rows: Array) -> KernelRows:
        return self._all_rows if len(rows) == len(self.matrix) else super().kernel_rows(rows)

    def block(self, rows: Array) -> Array:
        if len(rows) == len(self.matrix):
            return self.matrix
        out = np.zeros((len(rows), padded_width(len(rows))), self.matrix.dtype)
        _copy_block(self.matrix, rows.astype(np.uint32), out)
        return out

    def scorer(self, targets: Array) -> Scorer:
        def scores_from(rows: Array, multipliers: Array) -> Array:
            scores = np.zeros(self.matrix.shape[1])
            _add_rows(self.matrix, rows, multipliers, scores)
            return scores[targets]

        return scores_from


@vector_kernel
def _copy_block(matrix: Array, rows: Array, out: Array) -> None:
    for i in range(len(rows)):
        for j in range(len(rows)):
            out[i, j] = matrix[rows[i], rows[j]]


@vector_kernel
def _add_rows(matrix: Array, rows: Array, multipliers: Array, scores: Array) -> None:
    for i in range(len(rows)):
        row, multiplier = matrix[rows[i]], multipliers[i]
        for j in range(len(scores)):
            scores[j] += multiplier * row[j]
