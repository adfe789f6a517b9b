"""What a fit without a ridge or lasso penalty keeps, and the covariances that follow from it."""

import dataclasses
from collections.abc import Callable

import numpy as np
import scipy.sparse

from minrisk.core.errors import require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.typing import Array
from minrisk.core.weighting import SAMPLING
from minrisk.linear.design.matrix import Design
from minrisk.linear.solvers.cholesky import Cholesky
from minrisk.linear.solvers.maximum_likelihood import MOST_COEFFICIENTS, Likelihood, Maximum
from minrisk.linear.solvers.problem import Problem, places_of
from minrisk.tables.dataset import Dataset

_CELLS_AT_ONCE = 1 << 20
_COLLAPSED = 0.1


@dataclasses.dataclass(frozen=True)
class Covariance:
    """Of the flattened coefficients. Those that were not estimated have zeros."""

    model_based: Array
    sandwich: Array | None
    df: float | None  # of Student's t, or None for the normal distribution
    is_firth: bool

    def errors(self, from_matrix: Callable[[Array], Array]) -> Array:
        """Standard errors, given how they follow from a covariance matrix.

        Residuals vanish where a term fits a whole group or a separated cell, and the sandwich
        with them. The model's own error then stands in.
        """
        with single_threaded_blas():
            own = from_matrix(self.model_based)
            robust = own if self.sandwich is None else from_matrix(self.sandwich)
        return np.where(robust < own * (1 if self.is_firth else _COLLAPSED), own, robust)

    def errors_of_scores(self, design: Design) -> Array:
        """For one output."""
        return self.errors(
            lambda matrix: np.sqrt(np.maximum(design.quadratic_forms(matrix[None])[0], 0))
        )


@dataclasses.dataclass(frozen=True)
class Inference:
    terms: Array  # those that were estimated
    information: Array  # over their coefficients
    #: The middle of the sandwich: the sum over groups of their gradients' outer products.
    meat: Array | None
    n_groups: int
    #: Whether those groups are single rows, as under sampling weights.
    is_by_row: bool = False

    @classmethod
    def of(cls, likelihood: Likelihood, maximum: Maximum, data: Dataset) -> Inference:
        problem, free = likelihood.problem, likelihood.free
        information = maximum.information[free][:, free] / likelihood.dispersion
        is_by_row = data.groups is None and data.weighting == SAMPLING
        if data.groups is None and not is_by_row:
            return cls(likelihood.terms, information, None, 0)
        meat = problem.sum(_meat_of, maximum.coefficients, data.groups) / likelihood.dispersion**2
        n_groups = sum(problem.map(_n_rows_of)) if data.groups is None else data.n_units
        return cls(likelihood.terms, information, meat[free][:, free], int(n_groups), is_by_row)

    def covariance(
        self, shape: tuple[int, ...], dispersion: float, df: float | None, is_firth: bool
    ) -> Covariance:
        """`df` are those of the dispersion's estimate. The sandwich has its own."""
        free = places_of(self.terms, shape[1])
        own, sandwich = np.zeros((2, np.prod(shape), np.prod(shape)))
        with single_threaded_blas():
            inverse = Cholesky(self.information).inverse()
            own[np.ix_(free, free)] = dispersion * inverse
            if self.meat is None:
                return Covariance(own, None, df, is_firth)
            correction = self.n_groups / (self.n_groups - 1) if self.n_groups > 1 else np.nan
            sandwich[np.ix_(free, free)] = correction * inverse @ self.meat @ inverse
        # By row, the degrees of freedom are those of R's `svyglm`.
        df = self.n_groups - (len(self.terms) if self.is_by_row else 1)
        return Covariance(own, sandwich, df, is_firth)

    def check(self, shape: tuple[int, ...]) -> None:
        size = len(self.terms) * shape[1]
        matrices = [each for each in (self.information, self.meat) if each is not None]
        require(
            self.terms.dtype.kind == "i"
            and np.array_equal(np.sort(self.terms), np.intersect1d(self.terms, np.arange(shape[0])))
            and np.prod(shape) <= 2 * MOST_COEFFICIENTS + 2
            and all(each.shape == (size, size) and each.dtype == float for each in matrices),
            "its information does not match its coefficients",
        )


def _n_rows_of(part: Problem) -> int:
    return part.n_rows


def _meat_of(part: Problem, coefficients: Array, groups: Array | None) -> Array:
    return sum_of_outer_products(
        part.design, part.slopes_in_scores(coefficients), part.units(groups)
    )


def sum_of_outer_products(design: Design, slopes: Array, units: Array) -> Array:
    """Of the units' gradients, from outputs × rows of slopes in the scores."""
    by_output = [scipy.sparse.csr_array((each, (units, np.arange(len(units))))) for each in slopes]
    n_coefficients = design.n_terms * len(by_output)
    total = np.zeros((n_coefficients, n_coefficients))
    n_at_once = 1 + _CELLS_AT_ONCE // n_coefficients
    for start in range(0, by_output[0].shape[0], n_at_once):
        sums = [design.sum_rows(each[start : start + n_at_once]) for each in by_output]
        gradients = np.stack(sums, axis=2).reshape(-1, n_coefficients)
        total += gradients.T @ gradients
    return total
