"""Reads one column, from NumPy, pandas, polars, Arrow or a list, without importing any of them."""

import datetime
import decimal
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from narwhals import dependencies as libraries

from minrisk.core.errors import InputError, InputTypeError
from minrisk.core.typing import Array, VectorLike
from minrisk.tables.arrow import is_unordered_dictionary, polars_from_arrow
from minrisk.tables.parsing.missing_and_booleans import may_mean_missing
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE, NUMBER

_FEW_ROWS = 1500  # up to here, Python's own loop costs less than the calls to polars
_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")


class Series(NamedTuple):
    """One column, with values as a `Table` holds them."""

    kind: str
    values: Array
    levels: tuple[str, ...] = ()
    is_ordered: bool = False  # whether the order of the levels was declared


class Factor(NamedTuple):
    """Distinct values, and for each row its value's index, or -1 for missing."""

    distinct: Array
    codes: Array
    is_ordered: bool = False  # whether the order of the distinct values was declared


def plain_vector(vector: VectorLike) -> Array | Factor:
    """A NumPy array if the vector holds numbers, booleans or times; otherwise its factor."""
    if not isinstance(vector, np.ndarray):
        if libraries.is_polars_series(vector):
            return _from_polars(vector)
        if is_arrow_vector(vector):
            return _from_polars(polars_from_arrow(vector))
        if (pandas := libraries.get_pandas()) and isinstance(
            vector, (pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray)
        ):
            return _from_pandas(vector)
    array = as_array(vector)
    if array.dtype.kind in "US":
        return Factor(*np.unique(array.astype(str), return_inverse=True))
    return _factorise(array.tolist()) if array.dtype.kind in "OT" else array


def is_arrow_vector(vector: VectorLike) -> bool:
    arrow = libraries.get_pyarrow()
    return arrow is not None and isinstance(vector, (arrow.Array, arrow.ChunkedArray))


def as_array(values: Any, what: str = "X") -> Array:
    """As `np.asarray`, but a list's numbers do not become text, nor are masked values lost."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {what} differ in length.") from None
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)
    return array


def _from_polars(series: Any) -> Array | Factor:
    import polars as pl

    if series.dtype in (pl.String, pl.Categorical) and len(series) < _FEW_ROWS:
        return _factorise(series.to_list())
    series = series.alias("")  # polars would take a name such as ^x$ for a pattern
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        is_ordered = series.dtype == pl.Enum
        distinct = series.dtype.categories if is_ordered else series.unique().drop_nulls()
        distinct = distinct.cast(pl.String)
        series = series if is_ordered else series.cast(pl.String).cast(pl.Enum(distinct))
        codes = series.to_physical().cast(pl.Int64)
        return Factor(
            np.array(distinct.to_list(), object), codes.fill_null(-1).to_numpy(), is_ordered
        )
    if series.dtype in (pl.Decimal, pl.Int128, pl.UInt128, pl.Null):
        series = series.cast(pl.Float64)
    elif series.dtype == pl.Time:
        series = series.cast(pl.Duration)
    elif series.dtype.is_nested():
        return _factorise(series.to_list())
    return plain_vector(series.to_numpy())


def _from_pandas(series: Any) -> Array | Factor:
    import pandas as pd

    if isinstance(series.dtype, pd.CategoricalDtype):
        categorical = getattr(series, "array", series)
        return Factor(
            np.asarray(categorical.categories), categorical.codes, bool(categorical.ordered)
        )
    if isinstance(series.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(series).to_timestamp().to_numpy()
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return series.to_numpy()
    if series.dtype.kind in "iuf":
        return series.to_numpy(float, na_value=np.nan) if series.hasnans else series.to_numpy()
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:
        return _factorise(series.tolist())
    return Factor(np.asarray(distinct), codes)


def _factorise(values: list[Any]) -> Factor:
    code_of: dict[Any, int] = {}
    try:
        codes = [code_of.setdefault(value, len(code_of)) for value in values]
    except TypeError as error:
        raise _wrong_type(str(error)) from None
    is_present = np.array([not _is_missing(value) for value in code_of], bool)
    renumbered = np.where(is_present, np.cumsum(is_present) - 1, -1)
    return Factor(np.fromiter(code_of, object)[is_present], renumbered[np.array(codes, np.intp)])


def _is_missing(value: Any) -> bool:
    pandas_missing = getattr(libraries.get_pandas(), "NA", None)
    return value is None or value is pandas_missing or value != value


def _wrong_type(found: str) -> InputTypeError:
    return InputTypeError(
        f"Each cell of the argument must be a string, a number, a boolean or a date; {found}."
    )


def narrowest(values: Array) -> Array:
    """An array of objects as booleans, numbers or times, if all are of one such kind."""
    if values.dtype.kind != "O":
        return values
    items = values.tolist()
    for types, convert in (
        (bool | np.bool_, lambda: np.array(items, bool)),
        (numbers.Integral, lambda: np.array(items)),
        (numbers.Real | decimal.Decimal | np.bool_, lambda: np.array(items, float)),
        (datetime.date | np.datetime64, lambda: np.array(list(map(_in_utc, items)), "M8[us]")),
        (datetime.timedelta, lambda: np.array(items, "m8[us]")),
        (datetime.time, lambda: np.array(list(map(_since_midnight, items)), "m8[us]")),
    ):
        if all(isinstance(item, types) for item in items):
            return convert()  # type: ignore[no-untyped-call]
    return values


def _since_midnight(time: datetime.time) -> datetime.timedelta:
    return datetime.datetime.combine(datetime.date.min, time, None) - datetime.datetime.min


def _in_utc(moment: Any) -> Any:
    is_zoned = getattr(moment, "tzinfo", None) is not None
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if is_zoned else moment


def read_series(vector: VectorLike) -> Series:
    plain = plain_vector(vector)
    if not isinstance(plain, Factor):
        is_category = is_arrow_vector(vector) and is_unordered_dictionary(vector.type)
        return as_levels(_of_array(plain)) if is_category else _of_array(plain)
    distinct, codes, is_ordered = plain
    if len(distinct) > len(codes):  # a few rows of a frame still list all of its levels
        used, places = np.unique(np.append(codes, -1), return_inverse=True)
        distinct, codes = distinct[used[1:]], places[:-1] - 1
    is_text = any(isinstance(value, str) and not may_mean_missing(value) for value in distinct[:9])
    if not (is_text or is_ordered) and str(getattr(vector, "dtype", "")) != "category":
        # Markers such as "?" do not make text of numbers.
        is_value = np.array(
            [not (isinstance(v, str) and may_mean_missing(v)) for v in distinct], bool
        )
        values = narrowest(distinct[is_value])
        if is_value.any() and values.dtype.kind not in "OU":
            kind, values, *_ = _of_array(values)
            by_code = np.full(len(distinct) + 1, np.nan)
            by_code[:-1][is_value] = values
            return Series(kind, by_code[codes])
    return as_category(list(map(level_name, distinct)), codes, is_ordered)


def _of_array(array: Array) -> Series:
    if array.dtype.kind == "M":
        return Series(DATE, (array - _EPOCH) / _SECOND)
    if array.dtype.kind == "m":
        return Series(NUMBER, array / _SECOND)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if array.dtype.kind not in "biuf":
        raise _wrong_type(f"got {array.dtype}")
    return Series(BOOLEAN if array.dtype.kind == "b" else NUMBER, array)


def as_category(names: Sequence[str], codes: Array, is_ordered: bool = False) -> Series:
    """Levels in no declared order are sorted, so as not to depend on the order of the rows."""
    levels = tuple(dict.fromkeys(names) if is_ordered else sorted(set(names)))
    place = {name: position for position, name in enumerate(levels)}
    exact = np.float32 if len(levels) <= 2**24 else np.float64
    return Series(
        CATEGORY,
        np.array([*(place[name] for name in names), np.nan], exact)[codes],
        levels,
        is_ordered,
    )


def as_levels(series: Series) -> Series:
    """A column of any kind, with each distinct value as a level."""
    if series.kind == CATEGORY:
        return series
    distinct, codes = np.unique(series.values, return_inverse=True)
    names = [_spelling(value, series.kind) for value in distinct[~np.isnan(distinct)]]
    return as_category(names, np.minimum(codes, len(names)))


def _spelling(value: float, kind: str) -> str:
    if kind == DATE:
        return date_text(value)
    return str(bool(value)) if kind == BOOLEAN else level_name(value)


def date_text(seconds: float) -> str:
    moment = np.datetime64(round(seconds * 1e6), "us")
    return str(np.datetime_as_string(moment, unit="auto"))


def level_name(value: Any) -> str:
    """One spelling for a value whatever its type, so that 3 and 3.0 are one level."""
    if type(value) is str:
        return value
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.date | np.datetime64):
        return date_text(_of_array(np.array([_in_utc(value)], "M8[us]")).values[0])
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
