"""Reads dates and times in their usual spellings."""

import polars as pl

from minrisk.core.errors import InputError

_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_YEAR_LAST = ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
_YEAR_LAST += ["%d %B %Y", "%d-%B-%Y", "%d%B%Y", "%B %d, %Y", "%B %d %Y"]
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_DAY = r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4})"
_PARTS = (
    rf"^(?<day>{_DAY})([ T](?<clock>\d\d?:[\d:.]+( [AaPp][Mm])?) ?(?<zone>Z|UTC|[-+]\d\d:?\d\d)?)?$"
)


def to_dates(texts: pl.Series) -> pl.Series | None:
    """The dates, in UTC if they name a zone; or None unless one spelling fits every one."""
    if not texts.drop_nulls().head(1).str.contains(_PARTS).all():
        return None
    parts = texts.str.extract_groups(_PARTS).struct.unnest()
    days = _days(parts["day"].alias(texts.name), texts.null_count())
    if days is None or parts["clock"].is_null().all():
        return days
    clocks = [parts["clock"].str.to_time(form, strict=False) for form in _CLOCKS]
    clock = pl.select(pl.coalesce(clocks)).to_series()
    if clock.null_count() != parts["clock"].null_count():
        return None
    offset = parts["zone"].str.replace(":", "").cast(pl.Int64, strict=False).fill_null(0)
    minutes = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
    since_midnight = clock.cast(pl.Duration("us")).fill_null(0)
    return (
        days.cast(pl.Datetime("us"))
        + since_midnight
        - (minutes * 60_000_000).cast(pl.Duration("us"))
    )


def _days(texts: pl.Series, n_missing: int) -> pl.Series | None:
    if texts.str.contains(r"^\d{4}").all():
        forms = _YEAR_FIRST
    elif texts.str.contains(r"\d{4}$").all():
        forms = _YEAR_LAST
    elif (
        texts.str.contains(r"^\d\d?\.\d\d?\.\d\d?$").all()
        and not texts.str.contains(r"^\d\d\.\d\d\.\d\d$").all()
    ):
        return None  # more likely a version or a section
    else:
        forms = [form.replace("%Y", "%y") for form in _YEAR_LAST]
    readings = [texts.str.to_date(form, strict=False) for form in forms]
    readings = [days for days in readings if days.null_count() == n_missing]
    for other in readings[1:]:
        if not other.equals(readings[0]):
            example = texts.filter(other != readings[0])[0]
            raise InputError(
                f"In column {texts.name!r}, {example!r} could be day first or month first. "
                "Write dates as year-month-day."
            )
    return readings[0] if readings else None
