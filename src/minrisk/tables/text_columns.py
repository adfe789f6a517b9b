"""Decides what each column of text holds: numbers, booleans, dates or levels."""

from collections.abc import Mapping

import polars as pl

from minrisk.core.errors import InputError
from minrisk.tables import numerals
from minrisk.tables.dates import to_dates
from minrisk.tables.numerals import COMMA, POINT
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE, NUMBER
from minrisk.tables.spellings import BOOLEANS, MISSING_AMONG_NUMBERS, MISSING_ANYWHERE

#: With this share of numbers, and this many different ones, other text is a slip and not a level.
_MOSTLY, _VARIED = 0.95, 10


def type_columns(
    cells: pl.DataFrame, kinds: Mapping[str, str], separator: str, decimal: str | None
) -> pl.DataFrame:
    """Give each column the kind named for it, or else the kind that all its cells fit."""
    typed, written = {}, {}
    for column in cells:
        texts, kind = column.str.strip_chars(), kinds.get(column.name)
        typed[column.name] = _as_text(texts, is_declared=kind == CATEGORY)
        if kind == CATEGORY:
            continue
        texts = _without(texts, MISSING_AMONG_NUMBERS)
        other = _as_other_than_numbers(texts, kind)
        if other is not None:
            typed[column.name] = other
        elif kind == NUMBER or not _is_code(texts, typed[column.name]):
            written[column.name] = texts

    marks = {name: _possible_marks(texts, name in kinds) for name, texts in written.items()}
    # 1.234 and 1,234 can be read either way, so the file's other columns decide.
    certain = {possible[0] for possible in marks.values() if len(possible) == 1}
    usual = decimal or (certain.pop() if len(certain) == 1 else POINT if separator == "," else None)
    for name, possible in marks.items():
        if possible:
            typed[name] = _as_numbers(written[name], possible, usual)
    return pl.DataFrame(typed)


def _without(texts: pl.Series, markers: tuple[str, ...]) -> pl.Series:
    is_marker = texts.str.to_lowercase().is_in(list(markers)).fill_null(False)
    return texts.set(is_marker, None) if is_marker.any() else texts


def _as_text(texts: pl.Series, is_declared: bool) -> pl.Series:
    """R writes NA for missing, and Python nan. But among two-letter codes, NA is one of them."""
    texts = _without(texts, MISSING_ANYWHERE)
    is_marker = texts.is_in(["NA", "NaN", "nan"]).fill_null(False)
    if is_declared or not is_marker.any():  # the model knows whether NA is one of its levels
        return texts
    others = texts.filter(~is_marker).drop_nulls()
    return (
        texts
        if len(others) and others.str.contains("^[A-Z]{2}$").mean() > 0.5
        else texts.set(is_marker, None)
    )  # type: ignore[operator]


def _as_other_than_numbers(texts: pl.Series, kind: str | None) -> pl.Series | None:
    first = texts.drop_nulls().head(1).str.to_lowercase()
    if first.is_empty():
        return None
    if kind in (None, BOOLEAN) and first[0] in BOOLEANS:
        lowered = texts.str.to_lowercase()
        if lowered.is_in(list(BOOLEANS)).all():
            return lowered == "true"
    dates = to_dates(texts) if kind in (None, DATE) else None
    if dates is None and kind == DATE:
        raise InputError(f"Column {texts.name!r} must hold dates, all in one spelling.")
    return dates


def _is_code(texts: pl.Series, as_text: pl.Series) -> bool:
    """Digits that a number would spoil, such as 007 or a 20-digit key; or only words like None."""
    if texts.is_null().all():
        return as_text.drop_nulls().str.contains("[A-Za-z]").any()
    return (
        texts.str.contains(r"^(0\d+|\d{17,})$").any() and texts.str.contains(r"^\d+$").mean() > 0.5
    )  # type: ignore[operator]


def _possible_marks(texts: pl.Series, is_declared: bool) -> list[str]:
    """The decimal marks under which every cell is a number."""
    distinct = texts.drop_nulls()
    if not distinct.cast(pl.Float64, strict=False).has_nulls():
        has_plain_point = distinct.str.contains(r"\.") & ~distinct.str.contains(
            r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
        )
        return [POINT] if has_plain_point.any() else [POINT, COMMA]
    tidy = numerals.tidy(texts)
    fitting = {mark: numerals.fits(tidy, mark) for mark in (POINT, COMMA)}
    possible = [mark for mark, fits in fitting.items() if fits.all()]
    if not possible:
        fits = max(fitting.values(), key=lambda each: each.sum())
        is_slip = fits.sum() >= _MOSTLY * len(distinct) and tidy.filter(fits).n_unique() > _VARIED
        if is_declared or is_slip:
            row = (~fits).fill_null(False).arg_true()[0]
            remedy = "" if is_declared else ", or declare the column text (text=, --text)"
            raise InputError(
                f"Column {texts.name!r} holds numbers, but data row {row + 1} has {texts[row]!r}. "
                f"Correct it{remedy}."
            )
    return possible


def _as_numbers(texts: pl.Series, possible: list[str], usual: str | None) -> pl.Series:
    mark = possible[0] if len(possible) == 1 else usual
    if mark is None:
        commas = texts.filter(texts.str.contains(",", literal=True))
        if len(commas):
            raise InputError(
                f"In column {texts.name!r}, the comma of {commas[0]!r} could mark decimals or "
                "thousands. Name the decimal mark (decimal=, --decimal)."
            )
    if mark != COMMA:
        plain = numerals.plain_numbers(texts)
        if plain.null_count() == texts.null_count():
            return plain
    return numerals.to_numbers(numerals.tidy(texts), mark or POINT)
