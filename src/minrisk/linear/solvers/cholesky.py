"""Solves with a Hessian, by its Cholesky factor."""

import numpy as np
from scipy.linalg import blas, lapack

from minrisk.core.compiled.jit import vector_kernel, writable
from minrisk.core.compiled.lapack import factorise_in_place
from minrisk.core.errors import ConvergenceError
from minrisk.core.typing import Array

_LEAST_JITTER, _MOST_JITTER = 1e-14, 1e20


@vector_kernel
def factorise(hessian: Array, lower: Array) -> float:
    """Fill the lower triangle with the factor of as much of the Hessian as it has room for.

    Rounding can leave a Hessian short of positive, and a step need only go downhill. So the
    diagonal is raised by a share, the *jitter*, until it will do. Return that share.
    """
    size, jitter, largest = len(lower), 0.0, 1e-100
    for i in range(size):
        largest = max(largest, hessian[i, i])
    while size and jitter <= _MOST_JITTER:
        for i in range(size):
            for j in range(i + 1):
                lower[i, j] = hessian[i, j]
            lower[i, i] += jitter * (hessian[i, i] + jitter * largest)
        if factorise_in_place(lower):
            break
        jitter = max(100 * jitter, _LEAST_JITTER)
    return jitter


class Cholesky:
    """Of a Hessian, over the coefficients that are `free`; None is all. Calling it solves."""

    def __init__(self, hessian: Array, free: Array | None = None, ridge: float = 0.0) -> None:
        free = None if free is None or len(free) == len(hessian) else free
        self._size = len(hessian)
        self.free = slice(None) if free is None else free
        part = hessian if free is None else hessian[free][:, free]
        part = part + ridge * np.eye(len(part)) if ridge else part
        self._diagonal = part.diagonal()
        self.lower = np.zeros(part.shape)
        jitter = factorise(writable(part, float), self.lower)
        if jitter > _MOST_JITTER:
            raise ConvergenceError("The fit overflowed. Rescale the columns or the weights.")
        self.is_exact = not jitter

    @property
    def least_pivot(self) -> float:
        """Relative to its diagonal entry. For a Gram matrix, the least 1 − R² on earlier terms."""
        return (self.lower.diagonal() ** 2 / self._diagonal).min() if self.is_exact else 0.0

    def __call__(self, gradient: Array) -> Array:
        """There may be several gradients, whose entries come in turn."""
        columns = gradient.reshape(self._size, -1)[self.free]
        out = np.zeros((self._size, columns.shape[1]))
        if columns.shape[1] == 1:  # LAPACK would first copy the factor
            halfway = blas.dtrsv(self.lower.T, columns[:, 0], trans=True)
            out[self.free, 0] = blas.dtrsv(self.lower.T, halfway)
        else:
            out[self.free], _ = lapack.dpotrs(self.lower.T, columns)
        return out.reshape(gradient.shape)

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def inverse(self) -> Array:
        """With zeros for the coefficients that are not free."""
        upper, _ = lapack.dpotri(self.lower.T)
        inverse = upper + upper.T
        np.fill_diagonal(inverse, upper.diagonal())
        if isinstance(self.free, slice):
            return inverse
        out = np.zeros((self._size, self._size))
        out[self.free[:, None], self.free] = inverse
        return out
