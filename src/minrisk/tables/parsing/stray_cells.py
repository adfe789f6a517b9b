"""Judges the cells that do not fit the rest of their column: as slips, or as signs of levels."""

import polars as pl

from minrisk.core.errors import InputError
from minrisk.core.notes import Note
from minrisk.tables.parsing.number_like_codes import mostly

#: Among this many different numbers or dates, a few other words are slips, and not levels.
VARIED, _FEW_WORDS, _FEW_ROWS = 10, 3, 0.05
_AS_TEXT = "declare the column text (text=, --text)"
_BOUND = r"^[<>≤≥~≈]=? ?[-+]?[.,]?\d[\d.,]*%?$"
_WITH_UNIT = r"^[-+]?\d[\d.,]* ?([^\d\s.,][^\d\s,]{0,9})$"
_MEASURE = (
    r"(?i)^([kcdmµ]?[gml]|lbs?|oz|in|ft|mi|[kmgt]b|[kmg]?(w|hz)|m?s|h"
    r"|(sec|min|hr|hour|day|week|month|yr|year)s?)$"
)
AFTER_UNIT = r"^\p{L}{1,4}\.? \d[\d.,]*[.,]\d+$"


class StrayCellError(InputError):
    """A cell that is not what its column holds."""

    def __init__(self, message: str, cell: str = "") -> None:
        super().__init__(message)
        self.cell = cell


def all_fit(texts: pl.Series, fits: pl.Series, what: str, must_fit: bool) -> bool:
    """Whether every cell fits. If those that do not look like slips, that is an error."""
    is_stray = texts.is_not_null() & ~fits.fill_null(False)
    if not is_stray.any():
        return True
    strays, good = texts.filter(is_stray), texts.filter(~is_stray).drop_nulls()
    are_few = strays.n_unique() <= _FEW_WORDS or len(strays) <= _FEW_ROWS * texts.count()
    # A second header or a footer shows as one word at an end, or as the column's own name.
    is_at_an_end = len(strays) == 1 and (is_stray[0] or is_stray[-1])
    must_fit |= (is_at_an_end or (strays == texts.name).all()) and len(good) > VARIED
    if must_fit or (are_few and len(good) > len(strays) and good.n_unique() > VARIED):
        raise StrayCellError(
            f"Column {texts.name!r} should hold {what}, but row {is_stray.arg_true()[0] + 1} has "
            f"{strays[0]!r}. Correct it, name it as missing (missing=, --missing) or, in training, "
            f"{_AS_TEXT}.",
            strays[0],
        )
    return False


def may_be_amounts(texts: pl.Series, is_number: pl.Series) -> bool:
    """Whether a column that is not all numbers is so like them that the user should be told.

    Many different amounts are an error. As levels they would lose their order, and as bare numbers
    their meaning.
    """
    is_marked = texts.str.contains(f"{_BOUND}|{_WITH_UNIT}|{AFTER_UNIT}") & ~is_number
    is_amount, marked = is_marked | is_number, texts.filter(is_marked)
    if not mostly(is_amount):
        return False
    has_numbers, amounts = is_number.any(), texts.filter(is_amount)
    if not len(marked) or amounts.n_unique() <= VARIED:
        return has_numbers
    units = marked.str.extract(_WITH_UNIT)
    has_one_unit = units.n_unique() == 1 and not has_numbers
    if not (has_one_unit or marked.str.contains(rf"{_BOUND}|\d[ .,]| \d").any()):  # seat 12A
        return has_numbers
    # Whole numbers with other endings may be names, as 116 d and 320 i are of cars.
    if (
        (has_one_unit and len(marked) == texts.count())
        or units.str.contains(_MEASURE).fill_null(False).all()
        or amounts.str.contains(rf"{_BOUND}|\d[.,]\d").any()
        or (has_numbers and 2 * amounts.n_unique() > len(amounts))  # names would recur
    ):
        raise InputError(
            f"Column {texts.name!r} holds amounts with a unit, flag or bound, such as "
            f"{marked[0]!r}. Leave only the numbers, or {_AS_TEXT}."
        )
    return True


def levels_note(texts: pl.Series, fits: pl.Series, what: str) -> str:
    stray = texts.filter(~fits.fill_null(False)).drop_nulls()[0]
    return Note(
        f"Column {texts.name!r} is mostly {what}, but is read as text because of cells such as "
        f"{stray!r}.",
        f"If they mean missing, say so (missing=, --missing). If not, {_AS_TEXT}.",
    )
