"""Notices numbers, dates or times in a column that a frame or a typed file holds as text."""

from collections.abc import Sequence

import polars as pl

from minrisk.tables.parsing import dates, numerals, times
from minrisk.tables.parsing.column_dialect import MARKS
from minrisk.tables.parsing.number_like_codes import are_digit_codes, mostly

_FEW_LEVELS, _LEVELS_SAMPLED = 20, 200


def quantities_in(levels: Sequence[str]) -> str | None:
    """Which of "numbers", "dates" and "times" most of these are. A few such make good levels."""
    if len(levels) <= _FEW_LEVELS:
        return None
    texts = pl.Series(levels[:: 1 + len(levels) // _LEVELS_SAMPLED]).str.strip_chars()
    if mostly(texts.str.contains(dates.DATE)):
        return "dates"
    if times.are_times(texts):
        return "times"
    bare = numerals.without_currency(texts)
    are_numbers = any(mostly(numerals.fits(bare, mark)) for mark in MARKS)
    return "numbers" if are_numbers and not are_digit_codes(texts) else None
