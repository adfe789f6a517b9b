"""Gaussian sums in one column, at a cost that does not go with points times queries.

exp(−(x − z)²/2) is √(2/π) ∫ exp(−(x − g)²) exp(−(g − z)²) dg, which the trapezoid rule gets right
to 3e-6 with nodes 0.6 apart. So each point adds to the sixteen nodes round it, and each query reads
its own sixteen. Further nodes would add at most 1e-10 of the weight. Where that could matter, the
sum is taken directly.
"""

import math

import numpy as np

from minrisk.core import vectors
from minrisk.core.exponential import exp, halved
from minrisk.core.jit import inlined, kernel, subroutine, unsigned
from minrisk.core.typing import Array
from minrisk.core.vectors import LANES, Vector, load_first, load_like

_SPACING, _WINDOW = 0.6, 16
_NODES = np.arange(1 - _WINDOW // 2, 1 + _WINDOW // 2, dtype=np.float32)
_HALVINGS = _SPACING**2 / math.log(2)
_AREA = _SPACING * math.sqrt(2 / math.pi)
_LEAST_ON_GRID, _NEGLIGIBLE = 4e-5, 1e-7
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def grid_for(n_points: int) -> Array:
    """Working space. A column's grid covers no more round its centre than fits in this."""
    return np.empty(4 * n_points + 64 * _WINDOW)


@kernel
def sum_log_densities(
    starts: Array,
    points: Array,
    shares: Array,
    centres: Array,
    widths: Array,
    lines: Array,
    grid: Array,
    products: Array,
    logs: Array,
    stop: Array,
) -> None:
    """Add to `logs` over the columns. `products`, which start at 1, hold what has no log taken yet.

    A column's points ascend, and count in widths from its centre.
    """
    for j in range(len(lines)):
        own = slice(starts[j], starts[j + 1])
        own_points, own_shares, line = points[own], shares[own], lines[j]
        low, high = _spread(own_points, own_shares, grid)
        log_volume, centre, shrinking = (
            _LOG_ROOT_TWO_PI + math.log(widths[j]),
            centres[j],
            1 / widths[j],
        )
        for i in range(len(line)):
            query = (line[i] - centre) * shrinking
            total = _read(query, low, grid) if low <= query * (1 / _SPACING) < high else 0.0
            if total >= _LEAST_ON_GRID:
                logs[i] -= log_volume
                products[i] *= total
                if products[i] < 1e-300:
                    logs[i] += math.log(products[i])
                    products[i] = 1.0
            elif query == query:
                if stop[0]:
                    return
                logs[i] += _log_direct_sum(query, own_points, own_shares) - log_volume


@kernel
def write_left_out_risks(
    lines: Array,
    weights: Array,
    counts: Array,
    columns: Array,
    widths: Array,
    space: Array,
    grid: Array,
    risks: Array,
    stop: Array,
) -> None:
    """For these columns, minus the mean log density at a row that is left out, less a constant.

    The first `counts` of a line ascend. `weights` has a line for each column, or one for all.
    """
    for place, j in enumerate(columns):
        points, shares = space[0, : counts[j]], space[1, : counts[j]]
        own_weights, total_weight = weights[min(j, len(weights) - 1)], 0.0
        for i in range(len(points)):
            points[i] = (lines[j, i] - lines[j, len(points) // 2]) / widths[place]
            total_weight += own_weights[i]
        for i in range(len(points)):
            shares[i] = own_weights[i] / total_weight
        low, high = _spread(points, shares, grid)
        risks[place] = math.log(widths[place])
        for i in range(len(points)):
            query, share = points[i], shares[i]
            others = (
                _read(query, low, grid) - share if low <= query * (1 / _SPACING) < high else 0.0
            )
            if others >= max(_LEAST_ON_GRID, share / 10):
                risks[place] -= share * math.log(others)
            elif not stop[0]:
                risks[place] -= share * _log_sum_without(i, points, shares)


@subroutine
def _log_sum_without(i: int, points: Array, shares: Array) -> float:
    below = _log_direct_sum(points[i], points[:i], shares) if i else -np.inf
    if i == len(points) - 1:
        return below
    return np.logaddexp(below, _log_direct_sum(points[i], points[i + 1 :], shares[i + 1 :]))


@inlined
def _window(value: float, low: float) -> tuple[int, Vector]:
    """Where in the grid its nodes start, and their heights."""
    cell = np.floor(value * (1 / _SPACING))
    gaps = vectors.load_line(_NODES, 0) - (value * (1 / _SPACING) - cell)
    return int(cell - low) + _WINDOW, vectors.extend(halved(gaps * gaps * _HALVINGS), np.float64)


@inlined
def _spread(points: Array, shares: Array, grid: Array) -> tuple[float, float]:
    """Return the first cell that the grid serves, and the first beyond."""
    furthest = len(grid) // 2 - 2 * _WINDOW
    low = min(max(np.floor(points[0] / _SPACING) - _WINDOW // 2, -furthest), 0.0)
    high = max(min(np.floor(points[-1] / _SPACING) + _WINDOW // 2, furthest), 0.0)
    for node in range(0, int(high - low) + 3 * _WINDOW, LANES):
        vectors.store(grid, node, vectors.filled(0.0))
    for i in range(len(points)):
        if low - _WINDOW <= points[i] * (1 / _SPACING) < high + _WINDOW:
            first, heights = _window(points[i], low)
            before = load_like(grid, first, heights)
            vectors.store(grid, first, vectors.multiply_add(heights, shares[i], before))
    return low, high


@inlined
def _read(query: float, low: float, grid: Array) -> float:
    first, heights = _window(query, low)
    return _AREA * vectors.total(heights * load_like(grid, first, heights))


@subroutine
def _log_direct_sum(query: float, points: Array, shares: Array) -> float:
    """Outward from the nearest point, and relative to its height, so that nothing underflows."""
    middle, n_left = 0, len(points)
    while n_left > 1:
        middle += (n_left >> 1) * (points[unsigned(middle + (n_left >> 1))] <= query)
        n_left -= n_left >> 1
    beyond = points[min(middle + 1, len(points) - 1)]
    least = min((points[middle] - query) ** 2, (beyond - query) ** 2)
    total = 0.0
    for step in -LANES, LANES:
        start = middle + 1 + min(step, 0)
        while -LANES < start < len(points):
            first, end = max(start, 0), min(start + LANES, len(points))
            gaps = load_first(points, first, end - first) - query
            heights = exp(vectors.minimum(least - gaps * gaps, 0.0) * 0.5)
            total += vectors.total(heights * load_first(shares, first, end - first))
            if vectors.lane_of(heights, 0 if step < 0 else LANES - 1) <= _NEGLIGIBLE * total:
                break
            start += step
    return math.log(total) - least / 2
