"""Solves with a Hessian, by its Cholesky factor."""

import numpy as np
from scipy.linalg import blas, lapack

from minrisk.core.errors import ConvergenceError
from minrisk.core.typing import Array


class Cholesky:
    """Of a Hessian, over the coefficients that are `free`; None is all. Calling it solves."""

    def __init__(self, hessian: Array, free: Array | None = None, ridge: float = 0.0) -> None:
        free = None if free is None or len(free) == len(hessian) else free
        self._size = len(hessian)
        self.free = slice(None) if free is None else free
        part = hessian if free is None else hessian[free][:, free]
        part = part + ridge * np.eye(len(part)) if ridge else part
        self._diagonal = diagonal = part.diagonal()
        jitter = 1e-14
        self.lower, failed = lapack.dpotrf(part.T, lower=True)
        self.is_exact = not failed
        while failed:  # rounding can leave it short of positive; a step need only go downhill
            if jitter > 1e20:
                raise ConvergenceError("The fit overflowed. Rescale the columns or the weights.")
            added = np.diag(jitter * (diagonal + jitter * max(diagonal.max(), 1e-100)))
            self.lower, failed = lapack.dpotrf(part + added, lower=True)
            jitter *= 100

    @property
    def least_pivot(self) -> float:
        """Relative to its diagonal entry. For a Gram matrix, the least 1 − R² on earlier terms."""
        return (self.lower.diagonal() ** 2 / self._diagonal).min() if self.is_exact else 0.0

    def __call__(self, gradient: Array) -> Array:
        """There may be several gradients, whose entries come in turn."""
        columns = gradient.reshape(self._size, -1)[self.free]
        out = np.zeros((self._size, columns.shape[1]))
        if columns.shape[1] == 1:  # LAPACK would first copy the factor
            halfway = blas.dtrsv(self.lower, columns[:, 0], lower=True)
            out[self.free, 0] = blas.dtrsv(self.lower, halfway, lower=True, trans=True)
        else:
            out[self.free], _ = lapack.dpotrs(self.lower, columns, lower=True)
        return out.reshape(gradient.shape)

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def inverse(self) -> Array:
        """With zeros for the coefficients that are not free."""
        lower, _ = lapack.dpotri(self.lower, lower=True)
        inverse = lower + lower.T
        np.fill_diagonal(inverse, lower.diagonal())
        if isinstance(self.free, slice):
            return inverse
        out = np.zeros((self._size, self._size))
        out[self.free[:, None], self.free] = inverse
        return out
