import numba
import numpy as np
import pytest

from minrisk.core.compiled.elimination import eliminate
from minrisk.core.compiled.lapack import solve_in_place
from minrisk.core.errors import ConvergenceError
from minrisk.linear.solvers.cholesky import Cholesky, factorise


def gram_of(n_rows, size):
    rows = np.random.default_rng(size).normal(size=(n_rows, size))
    return rows.T @ rows


@numba.njit
def solve_in_a_kernel(hessian, lower, values):
    jitter = factorise(hessian, lower)
    solve_in_place(lower, values)
    return jitter


@pytest.mark.parametrize("size", [1, 5, 70])
def test_a_kernel_solves_from_the_lower_triangle_of_a_padded_hessian(size):
    hessian, gradient = gram_of(200, size), np.arange(1.0, size + 1)
    values, lower = np.pad(gradient, (0, 3)), np.zeros((size, size))
    assert solve_in_a_kernel(np.pad(np.tril(hessian), (0, 3)), lower, values) == 0
    assert lower == pytest.approx(np.linalg.cholesky(hessian))
    assert values == pytest.approx(np.pad(np.linalg.solve(hessian, gradient), (0, 3)))


def test_coefficients_that_are_not_free_stay_at_zero():
    hessian, free = gram_of(20, 5), np.array([3, 0, 4])
    inverse = np.zeros((5, 5))
    inverse[np.ix_(free, free)] = np.linalg.inv(hessian[np.ix_(free, free)])
    factor, gradients = Cholesky(hessian, free), np.arange(10.0).reshape(5, 2)
    assert factor.inverse() == pytest.approx(inverse)
    assert factor(gradients) == pytest.approx(inverse @ gradients)
    assert factor(gradients[:, 0]) == pytest.approx(inverse @ gradients[:, 0])


def test_a_singular_hessian_is_raised_no_more_than_it_must_be():
    factor = Cholesky(hessian := gram_of(3, 9))
    assert (factor.is_exact, factor.least_pivot) == (False, 0)
    assert factor.lower @ factor.lower.T == pytest.approx(hessian, abs=1e-9)


def test_a_hessian_that_no_jitter_mends_is_refused():
    with pytest.raises(ConvergenceError, match="overflowed"):
        Cholesky(-np.eye(2))


def test_elimination_passes_over_a_column_that_earlier_ones_account_for():
    rows = np.random.default_rng(0).normal(size=(30, 4))
    rows[:, 2] = rows[:, 0] - rows[:, 1]
    gram, kept = rows.T @ rows, [0, 1, 3]
    system = np.c_[gram, rows.sum(axis=0)]
    eliminate(system, np.full(4, 1e-9))
    assert np.flatnonzero(np.isfinite(system.diagonal())).tolist() == kept
    sums = rows.sum(axis=0)[kept]
    expected = sums @ np.linalg.solve(gram[np.ix_(kept, kept)], sums)
    assert (system[:, -1] ** 2 / system.diagonal()).sum() == pytest.approx(expected)
