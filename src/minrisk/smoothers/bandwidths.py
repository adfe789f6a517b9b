"""Bandwidths: by rule, as a grid to try at once, or by a search for the least risk."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.base.tuning import Curve
from minrisk.core.errors import require
from minrisk.core.running.progress import progress
from minrisk.core.setting_checks import generator, is_real, is_word, refuse
from minrisk.core.typing import Array
from minrisk.distances.smoothing_kernels import GAUSSIAN, spread
from minrisk.smoothers.tuning_curve import curve_of
from minrisk.tables.dataset import Dataset
from minrisk.tables.moments import moments_of

#: Above this many rows, leave-one-out tests a random sample of this size.
MOST_ROWS_TESTED = 5000
_MOST_HELD_OUT = 50_000
_MOST_STEPS = 60


def check_bandwidth(value: Any) -> None:
    if not (
        is_word(value, "cv", "scott", "silverman") or (is_real(value) and 1e-140 < value < 1e140)
    ):
        raise refuse("bandwidth", value, "a positive number, 'cv', 'scott' or 'silverman'")


def column_deviations(rows: Array, weights: Array) -> Array:
    return moments_of(rows, np.arange(rows.shape[1]), weights).deviations


def _typical(deviations: Array) -> Array:
    """Their root mean square along the last axis, or 1 if no column varies."""
    typical = np.hypot.reduce(deviations, axis=-1, initial=0) / math.sqrt(deviations.shape[-1])
    return np.where(typical > 0, typical, 1.0)


def by_rule(rule: str, deviations: Array, data: Dataset, profile: int) -> Array:
    """Silverman's normal reference rule, or else Scott's. They set the kernel's own deviation.

    There is one bandwidth for each set of columns, along the last axis of `deviations`.
    """
    n_columns = deviations.shape[-1]
    n_rows = float(data.sizes.sum()) * ((n_columns + 2) / 4 if rule == "silverman" else 1)
    return _typical(deviations) * n_rows ** (-1 / (n_columns + 4)) / spread(profile, n_columns)


def grid(rows: Array, weights: Array, profile: int) -> Array:
    """Descending in steps of 2^¼, from twice a typical row's distance from the mean."""
    n_rows, n_columns = rows.shape
    sample = rows if n_rows <= MOST_ROWS_TESTED else rows[:: 1 + n_rows // 2000]
    squares = ((sample - np.median(sample, axis=0)) ** 2).sum(axis=1)
    # A quantile, so that one wild value cannot set the scale for all the other rows.
    radius = np.sqrt(np.quantile(squares, 0.9))
    radius = radius or _typical(column_deviations(rows, weights)) * np.sqrt(n_columns)
    widest = radius * (2 if profile == GAUSSIAN else 4)
    n_halvings = int(np.clip(np.log2(n_rows) / min(n_columns, 2), 6, 12))
    return widest * 2.0 ** (-np.arange(4 * n_halvings + 1) / 4)


def hold_out(data: Dataset, random_state: Any) -> tuple[Array, Array]:
    """The rows to fit and those to test: a fifth of the units, or fewer if they are very many."""
    require(data.n_units > 1, "Tuning needs two groups or more.")
    ranks = generator(random_state).permutation(data.n_units)
    is_tested = ranks[data.units] < max(1, len(ranks) * min(0.2, _MOST_HELD_OUT / len(data)))
    return np.flatnonzero(~is_tested), np.flatnonzero(is_tested)


def search(
    losses_at: Callable[[float], Array],
    data: Dataset,
    tested: Array,
    start: float,
    limits: tuple[float, float],
    scan_to: float = np.inf,
) -> Curve:
    """Look for the least risk among the bandwidths start × 2^(step/4), within the limits.

    A risk can be level for a long way, so first it divides by 4 until it reaches `scan_to`.
    """
    low, high = limits
    losses: dict[float, Array] = {}  # by bandwidth
    risks: dict[int, float] = {}  # by step
    step: int | None = 0
    with progress("Tuning", 10) as job:
        while step is not None:
            bandwidth = min(max(min(max(start, low), high) * 2 ** (step / 4), low), high)
            if bandwidth not in losses:
                losses[bandwidth] = losses_at(bandwidth)
                job.done = min(job.done + 1, job.total - 1)
            risks[step] = float(data.weights[tested] @ losses[bandwidth])
            is_scanning = start * 2 ** (min(risks) / 4) / 4 >= scan_to
            step = min(risks) - 8 if is_scanning else _next_step(risks)
    values = np.array(sorted(losses))
    by_row = np.array([losses[each] for each in values]).T
    return curve_of("bandwidth", values, by_row, data, tested)


def _next_step(risks: dict[int, float]) -> int | None:
    """Move by √2 until the best has two worse on either side, and then try half steps round it."""
    # Infinite risks lead upward, and ties stay where they are.
    least = min(risks.values())
    tied = (step for step, risk in risks.items() if risk <= least + 1e-10 * abs(least))
    best = max(risks) if least == np.inf else min(tied, key=abs)
    untried = (best + move for move in (2, -2, 4, -4, 1, -1) if best + move not in risks)
    return next(untried, None) if len(risks) < _MOST_STEPS else None
