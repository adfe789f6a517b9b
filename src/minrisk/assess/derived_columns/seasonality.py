"""Chooses the parts of a date that are worth a column."""

import numpy as np
from scipy.stats import f_oneway

from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS, CalendarPart
from minrisk.tables.encoding import Encoding

_LEAST_CYCLES = 1.5
_SIGNIFICANCE = 0.01
_MOST_ROWS, _MOST_CLASSES, _MOST_LEVELS, _MOST_TERMS = 20_000, 8, 10, 150


def seasonal_parts(data: Dataset, j: int) -> list[str]:
    """Those that recur in this column's dates, and that the target follows beyond chance.

    A part that says nothing would cost a linear model up to 23 coefficients, and would blur the
    distances between rows.
    """
    rows = np.flatnonzero(~np.isnan(data.table.matrix[:, j]))
    distinct = np.unique(data.table.matrix[rows, j])
    names = [name for name, part in CALENDAR_PARTS.items() if _recurs(part, distinct)]
    if not names:
        return []
    sample = data.take(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
    dates = sample.table.matrix[:, j]
    residuals = _residuals(sample, dates)
    return [
        name
        for name in names
        if _least_p_value(residuals, CALENDAR_PARTS[name].codes(dates)) < _SIGNIFICANCE
    ]


def _recurs(part: CalendarPart, dates: Array) -> bool:
    """The dates must also be close enough to show it: monthly ones have a weekday by accident."""
    if len(dates) < 3 or dates[-1] - dates[0] < _LEAST_CYCLES * part.period:
        return False
    return bool(np.quantile(np.diff(dates), 0.25) <= 0.75 * part.period)


def _residuals(data: Dataset, dates: Array) -> Array:
    """Of the target or its commonest classes: from a trend, and from that and the other columns.

    The second shows a season that is faint beside the other columns' effects. The first shows one
    that they share, which may yet matter to a model that is not linear.
    """
    y = data.target.values
    if data.n_classes:
        commonest = np.argsort(-np.bincount(y), kind="stable")
        responses = 1.0 * (y[:, None] == commonest[: min(_MOST_CLASSES, data.n_classes - 1)])
    else:
        responses = y.clip(*np.quantile(y, [0.005, 0.995]))[:, None]
    trend = np.vander(2 * np.sort(dates).searchsorted(dates) / len(dates) - 1, 4)
    designs = [trend]
    encoding = Encoding.learn(data.table, np.ones(len(data)), most_levels=_MOST_LEVELS)
    if encoding.n_terms <= min(_MOST_TERMS, len(data) / 3):
        designs.append(np.c_[trend, encoding.apply(data.table.matrix)])
    with single_threaded_blas():
        fits = [each @ np.linalg.lstsq(each.T @ each, each.T @ responses)[0] for each in designs]
    return np.hstack([responses - fit for fit in fits])


def _least_p_value(residuals: Array, levels: Array) -> float:
    """Over the columns of residuals, of the F test in a one-way analysis of variance."""
    groups = [residuals[levels == level] for level in np.unique(levels)]
    if not 1 < len(groups) < len(levels):
        return 1.0
    return float(np.nan_to_num(f_oneway(*groups).pvalue, nan=1).min())
