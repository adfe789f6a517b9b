"""Decides whether 1,250 is one and a quarter, or over a thousand."""

import dataclasses
import functools
from collections.abc import Collection, Mapping

import polars as pl

from minrisk.core.errors import InputError, require
from minrisk.tables.parsing import numerals
from minrisk.tables.parsing.column_dialect import COMMA, MARKS, POINT, Dialect

_REMEDY = "Name the decimal mark (decimal=, --decimal)."
_FIRST_ROWS = 20


@dataclasses.dataclass
class MarkEvidence:
    """What a file says of its decimal mark, beyond the column that is being read.

    Every column counts, so that a number does not change with which of them are used.
    """

    columns: Collection[pl.Series]
    separator: str
    #: By column, for a file that a model is to score.
    trained: Mapping[str, Dialect] | None
    #: Cells such as 1.125 that a workbook stored as numbers, and so have a decimal point.
    stored_numbers: Collection[str] = ()

    def mark_for(self, marked: pl.Series, possible: list[str]) -> str:
        """For a column's cells that have a point or comma, which all fit the possible marks."""
        if possible != [COMMA] and marked.is_in(list(self.stored_numbers)).any():
            return POINT
        dialect = (self.trained or {}).get(marked.name, Dialect())
        mark = possible[0] if len(possible) == 1 else self._likeliest(marked, dialect)
        if dialect.decimal not in (None, mark):
            for cell in marked.filter(numerals.fits(marked, dialect.decimal or "")):
                require(
                    not dialect.explains(cell),
                    f"Column {marked.name!r} had the decimal mark {dialect.decimal!r} in training, "
                    f"but this file has {mark!r}, so {cell!r} could be read in two ways. {_REMEDY}",
                )
        return mark

    @functools.cached_property
    def shown(self) -> dict[str, str]:
        """The mark of each column that can be read in only one way."""
        return {each.name: mark for each in self.columns if (mark := _only_mark(each))}

    def _likeliest(self, marked: pl.Series, dialect: Dialect) -> str:
        example = marked[0]
        if self.trained and dialect.decimal and dialect.explains(example):
            changed = (
                mark
                for name, mark in self.shown.items()
                if self.trained.get(name, Dialect()).decimal not in (None, mark)
            )
            return next(changed, dialect.decimal)
        shown = {*self.shown.values()}
        # Programs that separate cells with commas write points, whatever people put in quotes.
        is_programs = self.separator == "," and POINT in example
        if len(shown) == 1 and not (is_programs and shown == {COMMA}):
            return shown.pop()
        # Semicolons are usual where decimal commas are, but not only there.
        is_point = self.separator != ";" and POINT in example and shown != {COMMA}
        if is_point or (self.separator == "," and COMMA in example and self.trained is None):
            return POINT
        raise InputError(
            f"In column {marked.name!r}, {example!r} could have decimals or thousands. {_REMEDY}"
        )


def require_same_mark(name: str, earlier: str | None, mark: str) -> None:
    require(
        earlier in (None, mark),
        f"Column {name!r} has the decimal mark {mark!r} here, but was read with the other until "
        f"now. {_REMEDY}",
    )


def with_marks(texts: pl.Series) -> pl.Series:
    return texts.filter(texts.str.contains("[.,][0-9]|[0-9][.,]"))


def _only_mark(column: pl.Series) -> str | None:
    if column.dtype != pl.String:
        return POINT if column.dtype.is_float() else None
    marked, possible = with_marks(column), list(MARKS)
    for cells in marked.head(_FIRST_ROWS), marked:  # the first few rule out most text
        bare = numerals.without_currency(cells.str.strip_chars())
        possible = [mark for mark in possible if numerals.fits(bare, mark).all()]
        if not possible:
            break
    return possible[0] if len(possible) == 1 else None
