"""Local linear regression, from kernel-weighted sums of products."""

import numpy as np

from minrisk.core.compiled.elimination import eliminate
from minrisk.core.compiled.jit import kernel
from minrisk.core.errors import require
from minrisk.core.typing import Array

MOST_SLOPES = 30
_MOST_PRODUCTS = 2 * 10**8
_NO_SPREAD = 1e-11
#: Beyond this many of the nearby rows' standard deviations, their linear fit fades into their mean.
_TRUSTED_REACH = 6


def product_amounts(amounts: Array, numbers: Array) -> Array:
    """From the weights and weighted responses: those, each times each number, and then the weights
    times each pair of numbers."""
    n_rows, n_slopes = numbers.shape
    require(
        n_slopes <= MOST_SLOPES and n_rows * (n_slopes + 2) ** 2 / 2 <= _MOST_PRODUCTS,
        f"degree=1 takes at most {MOST_SLOPES} numeric columns, and rows × columns² up to "
        f"{2 * _MOST_PRODUCTS:,}; got {n_rows:,} × {n_slopes:,}.",
    )
    weighted = amounts[:, :1] * numbers
    first, second = np.triu_indices(n_slopes)
    return np.hstack(
        [amounts, weighted, amounts[:, 1:] * numbers, weighted[:, first] * numbers[:, second]]
    )


def slope_corrections(sums: Array, numbers: Array, bandwidths: Array) -> Array:
    """Queries × bandwidths: how far the local linear fit at the query is above the local mean."""
    out = np.empty(sums.shape[:2])
    n_slopes = numbers.shape[1]
    sums, numbers = np.ascontiguousarray(sums), np.ascontiguousarray(numbers)
    system, workspace = np.empty((n_slopes, n_slopes + 2)), np.empty((2, n_slopes))
    _write_corrections(sums, numbers, bandwidths, system, workspace, out)
    return out


@kernel
def _write_corrections(
    sums: Array, numbers: Array, bandwidths: Array, system: Array, workspace: Array, out: Array
) -> None:
    """A direction in which the nearby rows do not spread gets no slope.

    `system` takes the numbers' covariances, then those with the response, and then the query's gaps
    from their means.
    """
    n_slopes, means, least_pivots = len(system), workspace[0], workspace[1]
    for query in range(len(sums)):
        for b in range(len(bandwidths)):
            moments, place = sums[query, b], 2 + 2 * n_slopes
            for j in range(n_slopes):
                means[j] = moments[2 + j] / moments[0]
                system[j, -2] = (moments[2 + n_slopes + j] - means[j] * moments[1]) / moments[0]
                system[j, -1] = numbers[query, j] - means[j]
            for j in range(n_slopes):
                square = moments[place] / moments[0]
                least_pivots[j] = _NO_SPREAD * (square + 1e3 * min(bandwidths[b] ** 2, square))
                for later in range(j, n_slopes):
                    system[j, later] = moments[place] / moments[0] - means[j] * means[later]
                    place += 1
            eliminate(system, least_pivots)
            correction = mahalanobis_square = 0.0
            for j in range(n_slopes):
                scaled_gap = system[j, -1] / system[j, j]
                correction += scaled_gap * system[j, -2]
                mahalanobis_square += scaled_gap * system[j, -1]
            out[query, b] = correction / max(1.0, mahalanobis_square / _TRUSTED_REACH**2)
