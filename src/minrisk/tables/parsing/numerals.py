"""Reads numbers as people write them, by rewriting them as a program does."""

import re

import polars as pl

from minrisk.tables.parsing.column_dialect import COMMA, POINT

#: A plain number whose point, if it has one, could set thousands apart.
COULD_GROUP = re.compile(r"^[-+]?[1-9]\d{0,2}\.\d{3}$|^[^.]*$")
_FIRST_ROWS = 20
_CURRENCY_CODES = (
    "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|RMB|RUB|SEK|SGD|TRY|"
    "USD|ZAR"
)
CURRENCY = rf"(?:US|[ACRS]|HK|NZ)?\p{{Sc}}|{_CURRENCY_CODES}|kr\.?|zł|Kč|Rs\.?"
_EXPONENTS = {"%": "e-2", "k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9"}
_MULTIPLE = r"\d ?([kKMB]|bn)\)?$"
# 3M may be a term in months and 2B a seat, so those letters alone do not make amounts.
_SURE_MULTIPLE = rf"\d ?([kK]|bn)$|([.,]|{CURRENCY}).*{_MULTIPLE}"


def as_plain(texts: pl.Series) -> pl.Series | None:
    """Integers or else floats, if every cell is a number as a program writes it."""
    for kind in (pl.Int64, pl.Float64) if POINT not in (texts[0] or "") else (pl.Float64,):
        values = texts.cast(kind, strict=False)
        if values.null_count() == texts.null_count():
            return None if kind == pl.Float64 and values.is_nan().any() else values
    return None


def could_group(texts: pl.Series) -> bool:
    """Whether every point in these plain numbers could set thousands apart, as in 1.250."""
    at_first = all(COULD_GROUP.search(text or "") for text in texts[:_FIRST_ROWS].to_list())
    return at_first and texts.str.contains(COULD_GROUP.pattern).all()


def without_currency(texts: pl.Series) -> pl.Series:
    """Any minus sign is also made plain and put in front, as are an accountant's brackets."""
    bare = texts.str.replace_all(rf"^([-−(]?)\s*(?:{CURRENCY})\s*|\s*(?:{CURRENCY})(\)?)$", "$1$2")
    return bare.str.replace(r"^[−–](.+)|^\(\s*(.*\S)\s*\)$|^(.*[0-9])-$", "-$1$2$3")


def has_multiples(texts: pl.Series) -> bool:
    """Whether a K, M or B after a number stands for thousands, millions or billions."""
    return texts.str.contains(_SURE_MULTIPLE).any()


def fits(bare: pl.Series, mark: str, with_multiples: bool = True) -> pl.Series:
    """Which of these cells, without currency, are numbers with this decimal mark."""
    whole = rf"[1-9]\d{{0,2}}({_grouping(mark)}\d{{3}})+|\d+"
    whole += r"|[1-9]\d?(,\d\d)+,\d{3}" * (mark == POINT)  # lakhs and crores
    ending = "|".join(_EXPONENTS if with_multiples else "%")
    number = rf"(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+|\s?({ending}))?"
    return bare.str.contains(rf"^[-+]?({number}|(?i:inf(inity)?))$".replace(r"\d", "[0-9]"))


def as_numbers(bare: pl.Series, mark: str) -> pl.Series:
    """Of cells that all fit this decimal mark."""
    plain = bare.str.replace_all(rf"{_grouping(mark)}|\s", "").str.replace(
        mark, POINT, literal=True
    )
    values = as_plain(plain.str.replace_many(_EXPONENTS))
    assert values is not None
    return values


def _grouping(mark: str) -> str:
    return rf"[{COMMA if mark == POINT else POINT} '’\xa0\u2009\u202f]"
