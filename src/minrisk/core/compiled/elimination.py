"""Gaussian elimination for a symmetric matrix that may be singular."""

import numpy as np

from minrisk.core.compiled.jit import vector_kernel
from minrisk.core.typing import Array


@vector_kernel
def eliminate(matrix: Array, least_pivots: Array) -> None:
    """Works on the upper triangle, and on any further columns as right-hand sides.

    A pivot that is too small is passed over, and made infinite.
    """
    for j in range(len(matrix)):
        if not matrix[j, j] > least_pivots[j]:
            matrix[j, j] = np.inf
            continue
        for later in range(j + 1, len(matrix)):
            share = matrix[j, later] / matrix[j, j]
            source, target = matrix[j, later:], matrix[later, later:]
            for i in range(len(target)):
                target[i] -= share * source[i]
