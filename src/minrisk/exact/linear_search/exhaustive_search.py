"""Finds the best linear rule w exactly, where each point z, with its intercept, gains if w·z > 0.

The hyperplanes w·z = 0 divide the m dimensions into regions, and each has a face of two
dimensions: a *sector* of the plane at right angles to some m − 2 points, the *pivots*. Turning w
round that plane meets every sector in turn. Points in the pivots' span are 0 all the way round, and
are the same problem again in m − 2 dimensions. So no general position is assumed.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from minrisk.core.typing import Array
from minrisk.exact.optimality_certificate import Clock

#: Directions that differ by less than this are one.
LEAST_ANGLE = 1e-11
_VALUES_AT_ONCE = 1 << 16


class BestDirection(NamedTuple):
    direction: Array
    gain: float  # as recounted
    most: float  # no direction gains more


def gain_of(direction: Array, points: Array, gains: Array) -> float:
    return float(gains @ (points @ direction > 0))


def span_of(points: Array) -> Array:
    """Orthonormal columns."""
    _, sizes, axes = np.linalg.svd(points, full_matrices=False)
    return axes[sizes > LEAST_ANGLE].T


def steps_to_enumerate(points: Array) -> float:
    return len(points) * float(min(math.comb(len(points), max(0, points.shape[1] - 2)), 10**30))


def are_told_apart(points: Array) -> bool:
    """Whether no two are so close in direction that a rule between them could be missed."""
    return bool(KDTree(points).query(points, 2)[0][:, 1].min() > 100 * LEAST_ANGLE)


def best_threshold(values: Array, gains: Array) -> tuple[Array, float]:
    """With its gain. For an intercept and one column of distinct values, no tolerance is needed."""
    order = values.argsort()
    ascending, above = values[order], gains[order][::-1].cumsum()[::-1]
    cuts = ascending[:-1] / 2 + ascending[1:] / 2
    totals = np.r_[0, above[0], above[1:], above[0] - above[1:]]
    rising = np.c_[-cuts, np.ones(len(cuts))]
    direction = np.vstack([[-1, 0], [1, 0], rising, -rising])[totals.argmax()]
    return direction, totals.max()


def best_in_planes(planes: Array, points: Array, gains: Array) -> tuple[Array, Array, Array]:
    """For each of planes × 2 × m: its best direction, its gain, and which points are off it.

    A point that is off the plane is at right angles to all of it, and counts for nothing here.
    """
    x, y = planes[:, 0] @ points.T, planes[:, 1] @ points.T
    is_off = np.abs(x) + np.abs(y) < LEAST_ANGLE
    # At angle t, from 0 to π, w is (−sin t, cos t). It starts by taking the points above the axis.
    angles = np.arctan2(y, x)
    counted = gains * ~is_off
    is_above = angles >= 0
    angles += np.pi * ~is_above
    angles = np.where(
        is_off, np.take_along_axis(angles, is_off.argmin(axis=1)[:, None], axis=1), angles
    )
    order = angles.argsort(axis=1)
    angles = np.take_along_axis(angles, order, axis=1)
    changes = np.take_along_axis(np.where(is_above, -counted, counted), order, axis=1)
    forward = (counted * is_above).sum(axis=1, keepdims=True) + changes.cumsum(axis=1)
    backward = counted.sum(axis=1, keepdims=True) - forward
    widths = np.diff(angles, axis=1, append=angles[:, :1] + np.pi)
    totals = np.where(widths > LEAST_ANGLE, np.maximum(forward, backward), -np.inf)
    best = np.arange(len(planes)), totals.argmax(axis=1)
    middles = (angles[best] + widths[best] / 2 + np.pi * (backward[best] > forward[best]))[:, None]
    return np.cos(middles) * planes[:, 1] - np.sin(middles) * planes[:, 0], totals[best], is_off


def search_all_regions(points: Array, gains: Array, clock: Clock | None) -> BestDirection:
    """The points have length 1, and span their columns. `most` is infinite if time ran out."""
    n_points, n_columns = points.shape
    ceiling = float(np.maximum(gains, 0).sum())
    if n_points == n_columns:
        return BestDirection(
            np.linalg.solve(points, np.where(gains > 0, 1.0, -1.0)), ceiling, ceiling
        )
    if n_columns == 1:
        gain, sign = max((gain_of(np.array([sign]), points, gains), sign) for sign in (1.0, -1.0))
        return BestDirection(np.array([sign]), gain, gain)
    best = BestDirection(np.zeros(n_columns), -np.inf, -np.inf)
    all_pivots = itertools.combinations(range(n_points), n_columns - 2)
    n_at_once = 1 + _VALUES_AT_ONCE // n_points
    while best.gain < ceiling and (some := list(itertools.islice(all_pivots, n_at_once))):
        if clock and clock.has_run_out():
            return best._replace(most=np.inf)
        _, sizes, axes = np.linalg.svd(
            points[np.array(some, int).reshape(len(some), n_columns - 2)]
        )
        axes = axes[(sizes > LEAST_ANGLE).all(axis=1)]
        directions, totals, is_off = best_in_planes(axes[:, -2:], points, gains)
        upper_bounds = totals + is_off @ np.maximum(gains, 0)
        for i in upper_bounds.argsort()[::-1]:
            if upper_bounds[i] <= best.gain:
                break
            direction, most = _settle_ties(directions[i], axes[i, :-2].T, is_off[i], points, gains)
            gain = gain_of(direction, points, gains)
            most = max(best.most, totals[i] + most)
            best = (
                BestDirection(direction, gain, most)
                if gain > best.gain
                else best._replace(most=most)
            )
    return best


def _settle_ties(
    direction: Array, span: Array, is_off: Array, points: Array, gains: Array
) -> tuple[Array, float]:
    """Tilted to take the best of the points in the pivots' span, too little to lose any other."""
    if not is_off.any():
        return direction, 0.0
    inner = search_all_regions(points[is_off] @ span, gains[is_off], None)
    tilt = span @ inner.direction
    room = np.abs(points[~is_off] @ direction).min(initial=1) / 2
    return direction + room / np.linalg.norm(tilt) * tilt, inner.most
