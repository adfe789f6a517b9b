"""Gaussian sums in one column, in time proportional to the points plus the queries.

exp(−(x − z)²/2) is √(2/π) ∫ exp(−(x − g)²) exp(−(g − z)²) dg, which the trapezoid rule gets right
to 3e-6 with nodes 0.6 apart. So each point adds to the sixteen nodes round it, and each query reads
its own sixteen. Further nodes would add at most 1e-10 of the weight. Where that could matter, the
sum is taken directly.
"""

import math
from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.exp_log import exp, halved
from minrisk.core.compiled.jit import inlined, kernel, subroutine, unsigned, writable
from minrisk.core.compiled.simd import LANES, Vector, load_first, load_like
from minrisk.core.errors import require
from minrisk.core.running.executor import run_aside, stop_flag
from minrisk.core.typing import Array
from minrisk.smoothers.encoded_rows import LARGEST, TOO_FAR

_SPACING, _WINDOW = 0.6, 16
_NODES = np.arange(1 - _WINDOW // 2, 1 + _WINDOW // 2, dtype=np.float32)
_HALVINGS = _SPACING**2 / math.log(2)
_AREA = _SPACING * math.sqrt(2 / math.pi)
_LEAST_ON_GRID, _NEGLIGIBLE = 4e-5, 1e-7
_MOST_POINTS_GIVEN_ROOM = 50_000  # on the grid; each is given four nodes
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def log_sums(
    points: Array, weights: Array, queries: Array, units: tuple[Array, Array] | None
) -> Array:
    """At each query, the log of the weighted sum of standard normal densities on the points.

    `units` has a different number for each point, and for each query that of one to leave out.
    """
    order: Array | slice = slice(None)
    if np.count_nonzero(points[1:] < points[:-1]):
        order = points.argsort()
    left_out = None
    if units is not None:
        places = np.empty(units[0].max() + 1, np.int64)
        places[units[0][order]] = np.arange(len(points))
        left_out = places.take(units[1])
    starts = np.array([0, len(points)])
    return log_sums_by_column(points[order], weights[order], starts, queries[None], left_out)[0]


def log_sums_by_column(
    points: Array, weights: Array, starts: Array, queries: Array, left_out: Array | None = None
) -> Array:
    """The same for columns × queries. Each column's points ascend, from its place in `starts`."""
    shares, logs = np.empty(len(points)), np.empty(queries.shape)
    nodes = np.empty(4 * min(len(points), _MOST_POINTS_GIVEN_ROOM) + 64 * _WINDOW)
    own = writable([] if left_out is None else left_out, np.int64)
    doubles = (writable(each, float) for each in (points, weights, queries))
    given = *doubles, writable(starts, np.int64), own
    run_aside(
        lambda: _write_log_sums(given, shares, nodes, logs, stop_flag()),
        len(points) + queries.size,
    )
    require(logs.min(initial=0) > -(LARGEST**2), TOO_FAR)
    return logs


class _Grid(NamedTuple):
    """It covers the cells from `low` up to `high`, which are counted from `centre`."""

    nodes: Array
    centre: float
    low: float
    high: float


@kernel
def _write_log_sums(
    given: tuple[Array, ...], shares: Array, nodes: Array, logs: Array, stop: Array
) -> None:
    """`shares` and `nodes` are working space."""
    all_points, weights, queries, starts, left_out = given
    for j in range(len(queries)):
        start, end = starts[j], starts[j + 1]
        points, total_weight = all_points[start:end], 0.0
        for i in range(start, end):
            total_weight += weights[i]
        for i in range(start, end):
            shares[i - start] = weights[i] / total_weight
        log_factor = math.log(total_weight) - _LOG_ROOT_TWO_PI
        grid = _spread(points, shares, nodes)
        for i, query in enumerate(queries[j]):
            own_share = 0.0
            if len(left_out):  # a reflected query is not at its own point
                gap = query - points[left_out[i]]
                own_share = shares[left_out[i]] * (math.exp(-gap * gap / 2) if gap else 1.0)
            total = _read(grid, query) - own_share
            if total >= max(_LEAST_ON_GRID, own_share / 10):
                logs[j, i] = math.log(total)
            elif stop[0]:
                return
            elif len(left_out):
                logs[j, i] = _log_sum_without(left_out[i], query, points, shares)
            else:
                logs[j, i] = _log_direct_sum(query, points, shares)
            logs[j, i] += log_factor


@inlined
def _cell_of(grid: _Grid, value: float) -> float:
    return (value - grid.centre) * (1 / _SPACING)


@inlined
def _window(grid: _Grid, cell: float) -> tuple[int, Vector]:
    """Where the nodes round this place start, and their heights."""
    gaps = simd.load_line(_NODES, 0) - (cell - np.floor(cell))
    heights = simd.extend(halved(gaps * gaps * _HALVINGS), np.float64)
    return int(np.floor(cell) - grid.low) + _WINDOW, heights


@inlined
def _spread(points: Array, shares: Array, nodes: Array) -> _Grid:
    """Add the points to a grid that reaches as far from the median one as `nodes` has room for."""
    grid = _Grid(nodes, points[len(points) // 2], 0.0, 0.0)
    furthest = float(len(nodes) // 2 - 2 * _WINDOW)
    low = max(np.floor(_cell_of(grid, points[0])) - _WINDOW // 2, -furthest)
    high = min(np.floor(_cell_of(grid, points[-1])) + _WINDOW // 2, furthest)
    grid = _Grid(nodes, grid.centre, low, high)
    for node in range(0, int(high - low) + 3 * _WINDOW, LANES):
        simd.store(nodes, node, simd.filled(0.0))
    for i in range(len(points)):
        cell = _cell_of(grid, points[i])
        if low - _WINDOW <= cell < high + _WINDOW:
            first, heights = _window(grid, cell)
            before = load_like(nodes, first, heights)
            simd.store(nodes, first, simd.multiply_add(heights, shares[i], before))
    return grid


@inlined
def _read(grid: _Grid, query: float) -> float:
    """0 where the grid does not reach."""
    cell = _cell_of(grid, query)
    if not grid.low <= cell < grid.high:
        return 0.0
    first, heights = _window(grid, cell)
    return _AREA * simd.total(heights * load_like(grid.nodes, first, heights))


@subroutine
def _log_sum_without(i: int, query: float, points: Array, shares: Array) -> float:
    below = _log_direct_sum(query, points[:i], shares) if i else -np.inf
    if i == len(points) - 1:
        return below
    return np.logaddexp(below, _log_direct_sum(query, points[i + 1 :], shares[i + 1 :]))


@subroutine
def _log_direct_sum(query: float, points: Array, shares: Array) -> float:
    """Outward from the nearest point, and relative to its height, so that nothing underflows."""
    middle, n_left = 0, len(points)
    while n_left > 1:  # a binary search, without branches
        middle += (n_left >> 1) * (points[unsigned(middle + (n_left >> 1))] <= query)
        n_left -= n_left >> 1
    beyond = points[min(middle + 1, len(points) - 1)]
    least = min(abs(points[middle] - query), abs(beyond - query)) ** 2
    total = 0.0
    for step in -LANES, LANES:
        start = middle + 1 + min(step, 0)
        while -LANES < start < len(points):
            first, end = max(start, 0), min(start + LANES, len(points))
            gaps = load_first(points, first, end - first) - query
            heights = exp(simd.minimum(least - gaps * gaps, 0.0) * 0.5)
            total += simd.total(heights * load_first(shares, first, end - first))
            if simd.lane_of(heights, 0 if step < 0 else LANES - 1) <= _NEGLIGIBLE * total:
                break
            start += step
    return math.log(total) - least / 2
