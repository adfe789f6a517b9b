"""A cell's value as a reader would write it."""

from collections.abc import Callable

import numpy as np

from minrisk.core.display import figure
from minrisk.tables.frame_columns import Series, date_text
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE

_LONGEST_TEXT = 60


def number_text(value: float) -> str:
    """Without a comma in a year."""
    return f"{value:.5g}" if abs(value) < 10_000 else figure(value, 5)


def cell_text(column: Series, value: float, show: Callable[[float], str] = number_text) -> str:
    if np.isnan(value):
        return "missing"
    if column.kind == CATEGORY:
        level = column.levels[int(value)]
        return level if len(level) <= _LONGEST_TEXT else f"{level[: _LONGEST_TEXT - 1]}…"
    if column.kind == BOOLEAN:
        return "true" if value else "false"
    return date_text(value) if column.kind == DATE else show(value)
