"""Puts rows in time order, by dates, numbers or dates that are written as text."""

import re

import numpy as np
import polars as pl

from minrisk.core.errors import InputError
from minrisk.core.typing import Array, VectorLike
from minrisk.tables.frame_columns import Series, read_series
from minrisk.tables.parsing import dates
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.parsing.column_types import ColumnParser
from minrisk.tables.schema import DATE, NUMBER, level_codes
from minrisk.tables.targets import flatten, require_length

_YEAR_FIRST = re.compile(r"(19|20)\d\d([-/][01]\d([-/][0-3]\d([ T]\d\d:.*)?)?|[- ]?(Q[1-4]|W\d\d))")
_LEVELS_SAMPLED = 20


def read_times(vector: VectorLike, is_kept: Array) -> Array:
    """Of the rows that are kept, from the user's `time`."""
    series = read_series(flatten(vector, "time"))
    require_length(series.values, len(is_kept), "time")
    return as_times(series, "time")[is_kept]


def as_times(series: Series, name: str) -> Array:
    """Numbers in the order of time, or NaN. Text that starts with the year sorts rightly."""
    if series.kind in (NUMBER, DATE):
        return series.values
    if series.levels and all(map(_YEAR_FIRST.fullmatch, series.levels)):
        return np.append(np.argsort(series.levels).argsort(), np.nan)[level_codes(series.values)]
    return parse_dates(series, name)[0]


def parse_dates(texts: Series, name: str) -> tuple[Array, Dialect]:
    """By the rules for a file, which refuse a doubt. It comes with how they were written."""
    levels, parser = pl.Series(name, texts.levels, pl.String), ColumnParser()
    if levels.head(_LEVELS_SAMPLED).str.strip_chars().str.contains(dates.DATE).any():
        parsed = read_series(parser.parse(levels.to_frame(), {name: None})[name])
        if parsed.kind == DATE:
            return np.append(parsed.values, np.nan)[level_codes(texts.values)], parser.found[name]
    raise InputError(f"To give the order in time, {name!r} must be dates or numbers.")
