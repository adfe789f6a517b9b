"""Reads numbers as people write them: with either decimal mark, grouping, currency or per cent."""

import polars as pl

POINT, COMMA = ".", ","


def _pattern(mark: str, grouping: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{grouping} '’\xa0\u202f]\d{{3}})+|\d+)"
    return rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?%?$"


_PATTERNS = {POINT: _pattern(POINT, COMMA), COMMA: _pattern(COMMA, POINT)}


def tidy(texts: pl.Series) -> pl.Series:
    """Without a currency sign, and with plain minus signs."""
    plain = texts.str.replace_all(r"\s*[$€£¥]\s*", "").str.replace("−", "-", literal=True)
    return plain.str.replace(r"\s+%$", "%").str.replace(r"^\(([\d.,]+)\)$", "-$1")


def fits(texts: pl.Series, mark: str) -> pl.Series:
    """Which of these tidy texts are numbers with this decimal mark."""
    return texts.str.contains(_PATTERNS[mark]) | texts.str.contains(r"^(?i)[-+]?inf(inity)?$")


def to_numbers(texts: pl.Series, mark: str) -> pl.Series:
    """Whole numbers if all are written so, otherwise floats."""
    bare = texts.str.replace_all(rf"[{COMMA if mark == POINT else POINT} '’\xa0\u202f]", "")
    bare = bare.str.replace(mark, POINT, literal=True).str.replace(r"%$", "e-2")
    return plain_numbers(bare)


def plain_numbers(texts: pl.Series) -> pl.Series:
    """Null where a text is not a number as a program writes it."""
    reals = texts.cast(pl.Float64, strict=False).fill_nan(None)
    wholes = texts.cast(pl.Int64, strict=False)
    return wholes if wholes.null_count() == reals.null_count() < len(texts) else reals
