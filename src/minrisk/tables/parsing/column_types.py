"""Decides what each column of text holds: numbers, booleans, dates, times or levels."""

import dataclasses
import functools
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from minrisk.core.errors import DriftWarning, InputError, listing
from minrisk.core.notes import Note
from minrisk.tables.parsing import dates, numerals, stray_cells, times
from minrisk.tables.parsing.column_dialect import COMMA, MARKS, PERCENT, PLAIN, POINT, TIME, Dialect
from minrisk.tables.parsing.decimal_marks import MarkEvidence, require_same_mark, with_marks
from minrisk.tables.parsing.missing_and_booleans import (
    BOOLEANS,
    MISSING_AMONG_NUMBERS,
    MISSING_ANYWHERE,
)
from minrisk.tables.parsing.number_like_codes import (
    are_digit_codes,
    are_short_codes,
    dotted_twins,
    has_regions,
    mostly,
)
from minrisk.tables.parsing.stray_cells import AFTER_UNIT, VARIED
from minrisk.tables.schema import BOOLEAN, DATE, NUMBER

_PARSED = (None, NUMBER, BOOLEAN, DATE)
_ROWS_SAMPLED = 50
_UNKNOWN = Dialect()
_LIKE_A_NUMBER = rf"^\W*((?:{numerals.CURRENCY})\W*)?(\d|(?i:inf(inity)?$))|{AFTER_UNIT}"


@functools.cache
def _any_of(words: tuple[str, ...]) -> str:
    return f"(?i:^({'|'.join(map(re.escape, words))})$)"


_MEANINGFUL = _any_of((*MISSING_AMONG_NUMBERS, *BOOLEANS))
#: Matches any cell that could be more than a level, just as it is written.
_DOUBTFUL = rf"^\s|\s$|{_MEANINGFUL}|{_LIKE_A_NUMBER}|{dates.DATE}|{times.TIME}"


@dataclasses.dataclass
class ColumnParser:
    """Types the columns of one file, and holds its later chunks to the dialects of the first."""

    separator: str = ","
    decimal: str | None = None
    #: By column, for a file that a model is to score.
    trained: Mapping[str, Dialect] | None = None
    #: See `MarkEvidence`.
    stored_numbers: Collection[str] = ()
    found: dict[str, Dialect] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)

    def parse(self, cells: pl.DataFrame, kinds: Mapping[str, str | None]) -> pl.DataFrame:
        """The columns named, each of its kind or, for None, of the kind that all its cells fit."""
        by_name = {column.name: column for column in cells.get_columns()}
        witnesses = [each for name, each in by_name.items() if kinds.get(name) in _PARSED]
        self._evidence = MarkEvidence(witnesses, self.separator, self.trained, self.stored_numbers)
        typed = {name: self._if_plain(by_name[name], kind) for name, kind in kinds.items()}
        texts = [name for name, column in typed.items() if column is None]
        words = _plain_words(cells, [name for name in texts if kinds[name] not in _PARSED[1:]])
        for name in texts:
            column = by_name[name]
            typed[name] = column if name in words else self._parse(column, kinds[name])
        return pl.DataFrame(typed)

    def dialects(self) -> dict[str, Dialect]:
        """A column of whole numbers takes the mark of the rest of the file."""
        marks = {each.decimal for each in self.found.values()} - {None}
        usual = marks.pop() if len(marks) == 1 else POINT if self.separator == "," else None
        return {
            name: dataclasses.replace(each, decimal=self.decimal or usual, may_group=True)
            if each.notation in (PLAIN, PERCENT) and each.decimal is None
            else each
            for name, each in self.found.items()
        }

    def _if_plain(self, column: pl.Series, kind: str | None) -> pl.Series | None:
        """Numbers as a program writes them, if they could be nothing else."""
        values: pl.Series | None = column  # the reader may have read them already
        if column.dtype == pl.String:
            if kind not in (None, NUMBER) or not column.count() or (column[0] or "0")[0].isalpha():
                return None
            values = numerals.as_plain(column)
            if values is None or (kind is None and self._are_codes(column, values)):
                return None
            if values.dtype.is_float() and (
                self.decimal == COMMA
                or self._trained(column.name).decimal == COMMA
                or numerals.could_group(column)
            ):
                return None
        assert values is not None
        self._record(column.name, PLAIN, POINT if values.dtype.is_float() else None)
        return values

    def _parse(self, column: pl.Series, kind: str | None) -> pl.Series:
        texts = column.str.strip_chars()
        if kind not in _PARSED:  # a model knows whether NA or ? is one of its levels
            return _without(texts, ("",))
        present = _without(texts, MISSING_AMONG_NUMBERS)
        if not present.count():
            return self._as_text(texts) if kind is None else present.cast(pl.Int64)
        if (
            present.count() < column.count()
            and (plain := self._if_plain(present, kind)) is not None
        ):
            return plain
        sample = present.drop_nulls().gather_every(1 + present.count() // _ROWS_SAMPLED)
        for suits, parse in (
            ((None, BOOLEAN), self._as_booleans),
            ((None, DATE), self._as_dates),
            ((None, NUMBER), self._as_times),
            ((None, NUMBER), self._as_numbers),
        ):
            if kind in suits and (values := parse(present, sample, kind is not None)) is not None:
                return values
        return self._as_text(texts)

    # Each of these four gives None for a column that holds something else, unless it `must_fit`.

    def _as_booleans(self, texts: pl.Series, sample: pl.Series, must_fit: bool) -> pl.Series | None:
        if not (must_fit or sample[0].lower() in BOOLEANS):
            return None
        digits = {"1": True, "0": False, "1.0": True, "0.0": False} if must_fit else {}
        values = texts.str.to_lowercase().replace_strict(BOOLEANS | digits, default=None)
        fit = stray_cells.all_fit(texts, values.is_not_null(), "true or false", must_fit)
        return values if fit else None

    def _as_dates(self, texts: pl.Series, sample: pl.Series, must_fit: bool) -> pl.Series | None:
        if not (must_fit or sample.str.contains(dates.DATE).any()):
            return None
        if not must_fit and dates.are_spans_of_years(sample):
            return None
        found = self.found.get(texts.name, Dialect())
        trained = self._trained(texts.name).date_format
        values, chosen = dates.as_dates(texts, found.date_format, trained)
        fits = values.is_not_null()
        if values.count() < texts.count():
            look_alike = texts.str.contains(dates.DATE)
            must_fit |= look_alike.all() and 2 * values.count() > texts.count()
            stray_cells.all_fit(texts, fits, "dates of one spelling", must_fit)
            if mostly(look_alike):
                self.notes.append(stray_cells.levels_note(texts, fits, "dates"))
            return None
        self.found[texts.name] = Dialect(date_format=chosen)
        return values

    def _as_times(self, texts: pl.Series, sample: pl.Series, must_fit: bool) -> pl.Series | None:
        was_number = self._trained(texts.name).notation in (PLAIN, PERCENT)
        if was_number or not times.are_times(sample, must_fit):
            return None
        values = times.as_times(texts)
        if not stray_cells.all_fit(texts, values.is_not_null(), "times", must_fit):
            self.notes.append(stray_cells.levels_note(texts, values.is_not_null(), "times"))
            return None
        self._record(texts.name, TIME)
        return values

    def _as_numbers(self, texts: pl.Series, sample: pl.Series, must_fit: bool) -> pl.Series | None:
        if not (must_fit or _could_be_numbers(texts, sample)):
            return None
        bare = numerals.without_currency(texts)
        with_multiples = must_fit or numerals.has_multiples(texts)
        allowed = [self.decimal] if self.decimal else MARKS
        fitting = {mark: numerals.fits(bare, mark, with_multiples) for mark in allowed}
        fits = max(fitting.values(), key=pl.Series.sum)
        if not fits.all():
            is_doubtful = not must_fit and stray_cells.may_be_amounts(texts, fits)
            stray_cells.all_fit(texts, fits, "numbers", must_fit)
            if is_doubtful:
                self.notes.append(stray_cells.levels_note(texts, fits, "numbers"))
            return None
        marked = with_marks(bare)
        mark = self._mark(marked, [each for each in allowed if fitting[each].all()], texts)
        values = numerals.as_numbers(bare, mark or POINT)
        if not must_fit and (twins := self._twins(texts, values)):
            both = " and ".join(twins)
            fact = f"Column {texts.name!r} is read as codes, since it holds both {both}."
            advice = "If they are numbers, name the decimal mark (decimal=, --decimal)."
            self.notes.append(Note(fact, advice))
            return None
        is_percent = bare.str.ends_with("%")
        _require_one_unit(texts, is_percent, values)
        is_grouped = marked.str.contains(COMMA if mark == POINT else POINT, literal=True).any()
        self._record(texts.name, PERCENT if is_percent.any() else PLAIN, mark, is_grouped)
        return values

    def _as_text(self, texts: pl.Series) -> pl.Series:
        """R writes NA for missing, and Python nan. But among codes such as EU, NA is one more."""
        texts = _without(texts, MISSING_ANYWHERE)
        is_marker = texts.is_in(["NA", "NaN", "nan"]).fill_null(False)
        if not is_marker.any():
            return texts
        others = texts.filter(~is_marker)
        if not (texts == "NA").any():
            return texts.set(is_marker, None)
        is_code = are_short_codes(others)
        if mostly(is_code) and has_regions(others):
            return texts.set(is_marker & (texts != "NA"), None)
        if len(others) and is_code.all():
            advice = "If it is a level, declare the column text (text=, --text)."
            self.notes.append(Note(f"In column {texts.name!r}, NA is read as missing.", advice))
        return texts.set(is_marker, None)

    def _mark(self, marked: pl.Series, possible: list[str], texts: pl.Series) -> str | None:
        earlier = self.found.get(marked.name, Dialect()).decimal
        if marked.is_empty():
            return None
        if self.decimal or earlier in possible:
            return self.decimal or earlier
        mark = self._evidence.mark_for(marked, possible)
        is_guess = len(possible) > 1 and self.trained is None and not self._evidence.shown
        if is_guess and texts.str.contains(r"^-?\d+,\d+$").all():
            comma = f"In column {marked.name!r}, the comma in {marked[0]!r}"
            advice = "If it is the decimal mark, say so (decimal=, --decimal)."
            self.notes.append(Note(f"{comma} is taken to set thousands apart.", advice))
        return mark

    def _are_codes(self, texts: pl.Series, values: pl.Series) -> bool:
        could_be_whole = values.dtype.is_integer() or mostly(values == values.floor())
        return (could_be_whole and are_digit_codes(texts)) or bool(self._twins(texts, values))

    def _twins(self, texts: pl.Series, values: pl.Series) -> list[str]:
        return [] if self.decimal else dotted_twins(texts, values)

    def _trained(self, name: str) -> Dialect:
        return (self.trained or {}).get(name, _UNKNOWN)

    def _record(self, name: str, notation: str, mark: Any = None, is_grouped: bool = False) -> None:
        earlier, trained = self.found.get(name, _UNKNOWN), self._trained(name).notation
        if mark is not None:
            require_same_mark(name, earlier.decimal, mark)
        if trained and (trained == PERCENT) != (notation == PERCENT):
            then, now = ("", "no ") if trained == PERCENT else ("no ", "")
            message = f"Column {name!r} had {then}% signs in training, but has {now}% signs here."
            warnings.warn(f"{message} 6% is read as 0.06, and 6 as 6.", DriftWarning, stacklevel=2)
        self.found[name] = Dialect(mark or earlier.decimal, is_grouped, notation)


def _plain_words(cells: pl.DataFrame, names: list[str]) -> set[str]:
    """Those of these columns that leave no doubt."""
    if not names:
        return set()
    doubts = cells.select(pl.col(names).unique().str.contains(_DOUBTFUL).any()).row(0)
    return {name for name, doubt in zip(names, doubts, strict=True) if not doubt}


def _could_be_numbers(texts: pl.Series, sample: pl.Series) -> bool:
    """Most text is ruled out by its sample or, like <=50K, by its few distinct cells."""
    if not sample.str.contains(_LIKE_A_NUMBER).any():
        return False
    if sample.n_unique() <= VARIED and len(distinct := texts.unique()) <= VARIED:
        bare = numerals.without_currency(distinct)
        if not any(numerals.fits(bare, mark).any() for mark in MARKS):
            return False
    return mostly(texts.str.contains(_LIKE_A_NUMBER)) and not are_digit_codes(texts)


def _without(texts: pl.Series, markers: tuple[str, ...]) -> pl.Series:
    is_marker = texts.str.contains(_any_of(markers))
    return texts.set(is_marker.fill_null(False), None) if is_marker.any() else texts


def _require_one_unit(texts: pl.Series, is_percent: pl.Series, values: pl.Series) -> None:
    units = texts.str.extract(f"({numerals.CURRENCY})").drop_nulls().unique().sort().to_list()
    if is_percent.any() and (is_bare := ~is_percent & (values.abs() > 1)).any():
        units = [texts.filter(is_percent)[0], texts.filter(is_bare)[0]]
    if len(units) > 1:
        raise InputError(f"Column {texts.name!r} mixes units: {listing(units)}. Write it in one.")
