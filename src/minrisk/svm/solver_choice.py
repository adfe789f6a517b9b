"""Chooses the algorithm that solves the dual problem, by the kernel and the table's shape."""

import contextlib
import dataclasses
import functools
import math
import threading

import numpy as np

from minrisk.core.errors import ConvergenceError
from minrisk.core.running.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.distances.kd_tree import DOUBLE, SINGLE
from minrisk.linear.design.matrix import Design
from minrisk.svm.solvers import coordinate_ascent, interior_point, working_sets
from minrisk.svm.solvers.dual_problem import Dual, Solution
from minrisk.svm.solvers.gram_matrix import (
    FEW_ROWS,
    CachedGram,
    GaussianGram,
    Gram,
    LinearGram,
    PolynomialGram,
    padded_width,
    slopes_of,
)

LINEAR, RBF, POLY = KERNELS = ("linear", "rbf", "poly")
MOST_DEGREE = 20
_MOST_TERMS_FOR_INTERIOR = 600
_STEPS_A_ROW_AT_FIRST, _STEPS_A_ROW = 100, 1000
_MOST_FEATURE_VALUES = 1e7
_MOST_ROWS_ALWAYS_CACHED = 4096  # along a path of C
#: Single precision puts about this much into a score, for each unit of C.
_SINGLE_ERROR = 1e-5
#: Along a path, these multiples of the tolerance move a held-out loss by some tenths of a percent.
_LAX_GAP, _LAX_MARGINS = 10, 100
_TIGHT = 1e-4  # a tolerance below this asks for exactness throughout


@dataclasses.dataclass(frozen=True)
class KernelFunction:
    name: str
    gamma: float
    degree: int
    offset: float


@dataclasses.dataclass(frozen=True)
class DualSolver:
    """The training rows under one kernel. It keeps their kernel matrix between fits."""

    design: Design  # with no sparse terms, unless the kernel is linear
    function: KernelFunction
    tolerance: float
    cache_bytes: float
    is_on_path: bool = False  # if so, many values of C will share its kernel matrix
    _grams: dict[bool, Gram] = dataclasses.field(default_factory=dict, init=False)
    _lock: threading.Lock = dataclasses.field(default_factory=threading.Lock, init=False)

    def take(self, rows: Array, n_sharing: int) -> DualSolver:
        """For these rows, as one of `n_sharing` problems that share the cache and the cores."""
        if n_sharing == 1 and len(rows) == len(self.design):
            return dataclasses.replace(self)
        design = (self.design.on_one_thread if n_sharing > 1 else self.design).take(rows)
        return dataclasses.replace(self, design=design, cache_bytes=self.cache_bytes / n_sharing)

    def on_one_thread(self) -> DualSolver:
        return dataclasses.replace(self, design=self.design.on_one_thread)

    def needs_double(self, upper_bounds: Array) -> bool:
        return bool(
            upper_bounds.max() * _SINGLE_ERROR > (10 if self.is_on_path else 1) * self.tolerance
            or self.tolerance < _TIGHT
            or (self.function.name == RBF and self._is_spread)
        )

    def solve(self, dual: Dual, start: Solution) -> Solution:
        design, n_rows = self.design, len(self.design)
        is_linear, is_few = self.function.name == LINEAR, n_rows <= FEW_ROWS
        is_lax = self.is_on_path and self.tolerance >= _TIGHT
        factor = _LAX_GAP if is_lax else 1 if self.is_on_path else 1e-6
        gap_share = max(1e-12, min(factor * self.tolerance, 0.1))
        is_narrow = is_linear and design.n_terms <= _MOST_TERMS_FOR_INTERIOR
        # Along a path, few rows of many terms are quicker to solve in the dual, until that fails.
        is_wide = self.is_on_path and is_few and design.n_terms > n_rows / 4
        if is_narrow and not (is_wide and start.coefficients is None):
            return interior_point.solve(design, dual, start.coefficients, gap_share)
        if is_linear and not is_few and design.cost < n_rows * design.n_terms:
            return coordinate_ascent.solve(design, dual, start, self.tolerance)
        tolerance = self.tolerance
        if is_lax and self.function.name == RBF:  # the others can be too ill conditioned
            # Only a start from a nearby C has scores. If they hardly vary, they need their digits.
            reach = min(float(np.ptp(start.scores)) / 2, 1)
            tolerance = max(tolerance, min(_LAX_MARGINS * tolerance, 0.1) * reach)
        gram = self._gram(self.needs_double(dual.upper_bounds))
        with contextlib.suppress(ConvergenceError):
            return working_sets.solve(gram, dual, start, tolerance, n_rows * _STEPS_A_ROW_AT_FIRST)
        # The dual crawls where C is large and the kernel matrix nearly of low rank, which is just
        # where a few columns can stand in for it.
        if is_narrow:
            return interior_point.solve(design, dual, None, gap_share)
        if (features := self._as_features) is not None:
            rows = np.flatnonzero(dual.upper_bounds)
            gram = self._gram(True)
            found = interior_point.multipliers_of(
                features.take(rows), Dual(dual.signs[rows], dual.upper_bounds[rows])
            )
            start = Solution(
                np.bincount(rows, found, n_rows), gram.scorer(np.arange(n_rows))(rows, found)
            )
        # The true kernel has the last word.
        return working_sets.solve(gram, dual, start, tolerance, n_rows * _STEPS_A_ROW)

    def rounding_in(self, solution: Solution) -> float:
        """How far a polynomial's scores can be off, as its huge terms cancel."""
        if self.function.name != POLY:
            return 0.0
        squares = np.einsum("ij,ij->i", self._scaled, self._scaled) + self.function.offset
        sizes = squares ** (self.function.degree / 2)
        return math.ulp(1.0) * float(np.linalg.norm(solution.multipliers * sizes) * sizes.max())

    def slopes(self, solution: Solution) -> Array:
        """b, as a column of coefficients whose intercept is 0."""
        if solution.coefficients is None:
            return slopes_of(self.design, solution.multipliers)
        slopes = solution.coefficients.copy()
        slopes[0] = 0
        return slopes

    @functools.cached_property
    def _as_features(self) -> Design | None:
        """Columns whose linear kernel is this one, by pivoted Cholesky, if a few will do."""
        gram = self._gram(True)
        everyone = np.arange(len(self.design))
        stop = stop_flag()
        parts = np.array_split(everyone, 1 + len(everyone) // 64)
        left = np.concatenate([gram.block(part).diagonal() for part in parts])
        score = gram.scorer(everyone)
        most = min(len(left), FEW_ROWS, int(_MOST_FEATURE_VALUES / len(left)))
        columns = np.ones((1 + most, len(left)))
        negligible = 1e-13 * left.max()
        for rank in range(most + 1):
            if left[pivot := left.argmax()] <= negligible:
                return Design(columns[: 1 + rank].T.copy(), None, self.design.n_jobs)
            if rank == most or stop[0]:
                break
            known = columns[1 : 1 + rank]
            column = score(np.array([pivot]), np.ones(1)) - known[:, pivot] @ known
            columns[1 + rank] = column / np.sqrt(left[pivot])
            left -= columns[1 + rank] ** 2
        return None

    @functools.cached_property
    def _scaled(self) -> Array:
        return self.design.dense[:, 1:] * np.sqrt(self.function.gamma)

    @functools.cached_property
    def _is_spread(self) -> bool:
        """Whether rows lie so many kernel widths out that single precision would blur them."""
        terms = self.design.dense[:, 1:]
        return max(terms.max(initial=0), -terms.min(initial=0)) * self.function.gamma**0.5 > 300

    def _gram(self, is_double: bool) -> Gram:
        """The last one made is kept, and is made only once however many threads ask."""
        is_double = is_double or self.function.name != RBF
        with self._lock:
            if is_double not in self._grams:
                self._grams.clear()
                self._grams[is_double] = self._make_gram(is_double)
            return self._grams[is_double]

    def _make_gram(self, is_double: bool) -> Gram:
        function, n_rows = self.function, len(self.design)
        gram: Gram = LinearGram(self.design)
        if function.name == RBF:
            gram = GaussianGram.of(
                self.design.dense,
                function.gamma,
                DOUBLE if is_double else SINGLE,
                self.design.n_jobs,
            )
        elif function.name == POLY:
            gram = PolynomialGram(self._scaled, function.offset, function.degree)
        # Reading a value from memory takes as long as working it out from some thirty columns.
        is_few = n_rows <= FEW_ROWS
        is_costly = self.design.n_terms > (32 if self.is_on_path else 150)
        is_reused = self.is_on_path and (
            n_rows <= _MOST_ROWS_ALWAYS_CACHED or function.name == POLY
        )
        is_worth_it = is_reused or (is_costly and not is_few)
        fits = n_rows * padded_width(n_rows) * (8 if is_double else 4) <= self.cache_bytes
        return CachedGram(gram.block(np.arange(n_rows))) if is_worth_it and fits else gram
