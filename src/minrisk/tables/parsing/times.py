"""Reads times of day and durations."""

import polars as pl

from minrisk.core.errors import InputError
from minrisk.tables.parsing.number_like_codes import mostly

_CLOCK = (
    r"(?<hours>\d{1,6}):(?<minutes>[0-5]\d)(:(?<seconds>[0-5]\d))?(?<fraction>\.\d+)?"
    r"( ?(?<half>[AaPp])[Mm])?"
)
#: 13:52, 1:52:08 PM, 36:10:00, and as Python and pandas print a duration.
_WITH_COLONS = rf"^((?<days>-?\d{{1,6}}) days?(,? \+?)?|(?<minus>-))?({_CLOCK})?$"
_ISO = (
    r"^(?<minus>-)?P((?<days>\d{1,6})D)?"
    r"(T((?<hours>\d{1,6})H)?((?<minutes>\d{1,6})M)?((?<seconds>\d{1,9}(\.\d+)?)S)?)?$"
)
#: What looks like a time, whether or not it can be read.
TIME = r"^-?\d{1,6}( days?($|,? \+?\d+:)|:[0-5]\d| ?h ?\d\d? ?m)|^-?P(\d+DT?|T\d)"
_HOURS_A_RACE = 4
_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1, "fraction": 1}


def are_times(texts: pl.Series, are_quantities: bool = False) -> bool:
    """Whether most look like them. Parts that always add up to 100, as in 60:40, are a ratio."""
    parts = texts.str.split(":").list.eval(pl.element().cast(pl.Int64, strict=False))
    are_ratios = (parts.list.sum() == 100).all() and (parts.list.first() > 23).any()
    return mostly(texts.str.contains(TIME)) and (are_quantities or not are_ratios)


def as_times(texts: pl.Series) -> pl.Series:
    """Times of day if all could be, or else durations. A cell that is neither becomes null."""
    parts = texts.str.extract_groups(_WITH_COLONS).struct.unnest()
    seconds = _with_colons(parts, texts)
    iso = texts.str.extract_groups(_ISO).struct.unnest()
    is_iso = (texts.str.starts_with("P") | texts.str.starts_with("-P")) & _has_amount(iso)
    seconds = _total(iso).zip_with(is_iso.fill_null(False), seconds).alias(texts.name)
    is_of_day = (
        not (parts["days"].count() or is_iso.any())
        and seconds.is_between(0, _SECONDS["days"], closed="left").all()
    )
    microseconds = (seconds * 1e6).round().cast(pl.Int64)
    return (
        (microseconds * 1000).cast(pl.Time) if is_of_day else microseconds.cast(pl.Duration("us"))
    )


def _with_colons(parts: pl.DataFrame, texts: pl.Series) -> pl.Series:
    hours = parts["hours"].cast(pl.Int64, strict=False)
    is_short = hours.is_not_null() & parts["seconds"].is_null()
    is_lap = is_short & parts["fraction"].is_not_null()  # 1:23.4 is minutes and seconds
    is_doubtful = is_short & ~is_lap & (hours > _most_hours(hours, parts))
    if parts["seconds"].count() and is_doubtful.any():
        raise InputError(
            f"In column {texts.name!r}, {texts.filter(is_doubtful)[0]!r} could be hours or "
            "minutes. Write every time as in 0:59:30."
        )
    hour, half = pl.lit(hours), pl.col("half").str.to_lowercase()
    by_24 = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    parts = parts.with_columns(
        hours=pl.when(~is_lap).then(by_24),
        minutes=pl.when(is_lap).then("hours").otherwise("minutes"),
        seconds=pl.when(is_lap).then("minutes").otherwise("seconds"),
    )
    return _total(parts).set(hours.is_null() & parts["days"].is_null(), None)


def _most_hours(hours: pl.Series, parts: pl.DataFrame) -> int:
    """That a time of two parts could have. Beside a race's 1:02:10, 19:45 may be in minutes."""
    longest = max(hours.filter(parts["seconds"].is_not_null()).drop_nulls().unique(), default=0)
    return _HOURS_A_RACE if longest <= _HOURS_A_RACE and not parts["half"].count() else 24


def _has_amount(parts: pl.DataFrame) -> pl.Series:
    amounts = pl.col(name for name in _SECONDS if name in parts)
    return parts.select(pl.any_horizontal(amounts.is_not_null())).to_series()


def _total(parts: pl.DataFrame) -> pl.Series:
    """In seconds."""
    total = pl.sum_horizontal(
        pl.col(name).cast(pl.Float64, strict=False) * size
        for name, size in _SECONDS.items()
        if name in parts
    )
    return parts.select(
        pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    ).to_series()
