"""Tells codes from the numbers and the marks for missing that they look like."""

import re
from collections.abc import Sequence

import polars as pl

#: These many rows tell whether a column could hold dotted codes.
FIRST_ROWS = 200
_SPOILT = r"^(0\d+|\d{17,})$"
_DOTTED = re.compile(r"[1-9]\d*(\.\d+)?")
_DIAGNOSIS = re.compile(r"[1-9]\d\d(\.\d\d?)?")
_FEW_CODES = 30
_SHORT_CODE = "^[A-Z]{2,5}$"
_REGION = "^([A-Z]{2}|AMERS?|ANZ|APAC|APJC?|ASIA|DACH|EMEA|EUR|LAC|LATAM|MEA|MENA|ROW)$"


def mostly(tests: pl.Series) -> bool:
    return 2 * tests.sum() > tests.count()


def are_digit_codes(texts: pl.Series) -> bool:
    """Digits that a number would spoil, such as 007 or a 20-digit key."""
    return texts.str.contains(_SPOILT).any() and mostly(texts.str.contains(r"^\d+$"))


def could_be_dotted(first_cells: Sequence[str | None]) -> bool:
    """Whether they are a few codes that recur, or ICD-9's, with decimals of unequal length."""
    distinct = {*first_cells} - {None, ""}
    is_few = len(distinct) <= min(_FEW_CODES, len(first_cells) // 2)
    cells: set[str] = distinct  # type: ignore[assignment]
    if not all(map((_DOTTED if is_few else _DIAGNOSIS).fullmatch, cells)):
        return False
    n_decimals = {len(cell.partition(".")[2]) for cell in cells}
    return len(n_decimals) > 1 or (is_few and n_decimals != {0})


def dotted_twins(texts: pl.Series, numbers: pl.Series) -> list[str]:
    """Two codes that are one number, such as 250.1 and 250.10, and that each recur."""
    if not (numbers.dtype.is_float() and could_be_dotted(texts[:FIRST_ROWS].to_list())):
        return []
    if not texts.str.contains(r"\.\d*[1-9]0+$").any() or 2 * texts.n_unique() > texts.count():
        return []
    cells = pl.DataFrame({"text": texts, "number": numbers}).filter(pl.col("number") % 1 != 0)
    spellings = cells.group_by("number", "text").len().filter(pl.col("len") > 1)
    twins = spellings.filter(pl.col("number").is_duplicated()).sort("number", "text")
    return twins["text"].head(2).to_list()


def are_short_codes(texts: pl.Series) -> pl.Series:
    """Which are like NA. Beside YES, even NO is a plain answer."""
    return texts.str.contains(_SHORT_CODE) & (not (texts == "YES").any())


def has_regions(texts: pl.Series) -> bool:
    """NA is Namibia among countries, and North America among regions."""
    return texts.str.contains(_REGION).any()
