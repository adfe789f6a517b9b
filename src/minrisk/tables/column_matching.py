"""Puts rows to be scored into the columns and level codes that a model was trained on."""

import dataclasses
import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minrisk.core.errors import InputError, UnseenLevelWarning, listing, require, warn
from minrisk.core.typing import Array, TableLike
from minrisk.tables.frame_columns import Series, as_levels, read_series
from minrisk.tables.frames import as_table, only_row
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.parsing.missing_and_booleans import may_mean_missing
from minrisk.tables.schema import (
    CATEGORY,
    DATE,
    NUMBER,
    Schema,
    Table,
    level_codes,
    match_spellings,
)

_NUMBERS = {float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQfd")}
_WHOLE = re.compile(r"^\s*(-?\d+)\.0+\s*$")
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def conform(
    X: TableLike,
    schema: Schema,
    model_name: str,
    keep_sparse: bool = False,
    dialects: Mapping[str, Dialect] | None = None,
) -> Array:
    """X as a matrix in the model's terms. Unseen levels become missing, with one warning.

    `dialects` are those of the training file, by which text and marks for missing are read.
    """
    dialects = dialects or {}
    if any(dialect.missing for dialect in dialects.values()):
        schema = with_missing_numbers(schema, dialects)
    if schema.sentinels or schema.limits:
        return schema.without_wild_values(_matched(X, schema, model_name, False, dialects))
    return _matched(X, schema, model_name, keep_sparse, dialects)


def with_missing_numbers(schema: Schema, dialects: Mapping[str, Dialect]) -> Schema:
    sentinels = dict(schema.sentinels)
    for j, name in enumerate(schema.names or ()):
        if schema.kinds[j] == NUMBER and (marks := dialects.get(name, Dialect()).missing_numbers):
            sentinels[j] = (*sentinels.get(j, ()), *marks)
    return dataclasses.replace(schema, sentinels=sentinels)


def _matched(
    X: TableLike,
    schema: Schema,
    model_name: str,
    keep_sparse: bool,
    dialects: Mapping[str, Dialect],
) -> Array:
    if _is_one_row_of_numbers(X, schema):
        return X
    if isinstance(X, np.ndarray) and X.dtype.kind == "U":
        X = X.astype(object)  # so that "007" stays text for a category
    elif schema.names and not isinstance(X, np.ndarray | Table):
        row = only_row(X)
        if row and (values := _as_trained(row, schema)):
            return np.array([values])
    table = as_table(X, schema.names, keep_sparse)
    if schema.names is None and table.schema.names is not None:
        numbers = tuple(map(str, range(len(schema.kinds))))
        if {*numbers} <= {*table.schema.names}:  # a bare array's columns, moved about in pandas
            table = as_table(X, numbers)
    given = table.schema
    require_width(given, schema, model_name)
    if given.kinds == schema.kinds and given.levels == schema.levels:
        return table.matrix

    table = as_table(table)
    matrix = np.array(table.matrix, np.float64, order="K")
    news = []
    for j, kind in enumerate(schema.kinds):
        series = Series(given.kinds[j], table.matrix[:, j], given.levels.get(j, ()))
        if kind == CATEGORY and given.levels.get(j) != schema.levels[j]:
            matrix[:, j], unseen = _as_levels(series, schema.levels[j], schema.name(j))
            if unseen:
                news.append(f"{listing(unseen, most=3)} in {schema.name(j)!r}")
        elif kind != series.kind:
            name = schema.name(j)
            matrix[:, j] = _as_quantities(series, kind, name, dialects.get(name, Dialect()))
    if news and not table.is_fold:
        message = f"Levels not seen in training count as missing: {'; '.join(news)}."
        warn(message, UnseenLevelWarning)
    return matrix


def require_width(given: Schema, trained: Schema, model_name: str) -> None:
    require(
        len(given.kinds) == len(trained.kinds),
        f"X has {len(given.kinds)} features, but {model_name} is expecting "
        f"{len(trained.kinds)} features as input.",
    )


def _is_one_row_of_numbers(X: TableLike, schema: Schema) -> bool:
    """As training had them. Making a table of it would take as long as a forest's prediction."""
    width = len(schema.kinds)
    return (
        type(X) is np.ndarray
        and (X.shape, X.dtype, schema.kinds.count(NUMBER)) == ((1, width), float, width)
        and True not in np.isinf(X).tobytes()  # `any` is slow on so few values
    )


def _as_trained(row: Mapping[Any, Any], schema: Schema) -> list[float] | None:
    """Its values, if all are just as training had them, which spares making a table of one row."""
    values = []
    for j, name in enumerate(schema.names or ()):
        if name not in row:
            return None
        value, kind = row[name], schema.kinds[j]
        if value is None or (type(value) in _NUMBERS and value != value):
            value = math.nan
        elif kind == CATEGORY:
            value = match_spellings([value], schema.levels[j])[0] if type(value) is str else None
        elif kind == DATE or type(value) not in _NUMBERS or value in (math.inf, -math.inf):
            value = None
        if value is None:
            return None
        values.append(float(value))
    return values


def without_zero_decimals(text: str) -> str:
    return _WHOLE.sub(r"\1", text)


def match_levels(wanted: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """As `match_spellings`, and also 1.0 for 1, as programs write whole numbers beside a gap."""
    places = match_spellings(wanted, known)
    if None not in places:
        return places
    whole = {without_zero_decimals(level): place for place, level in enumerate(known)}
    return [
        whole.get(without_zero_decimals(text)) if place is None else place
        for text, place in zip(wanted, places, strict=True)
    ]


@functools.lru_cache(32)  # a model's levels are the same for every row that it scores
def places_by_value(levels: tuple[str, ...]) -> dict[float, list[Any]]:
    places: dict[float, list[Any]] = {}
    for place, level in enumerate(levels):
        if _NUMERAL.fullmatch(level):
            places.setdefault(float(level), []).append(place)
    return places


def _match_numbers(numbers: Sequence[str], known: tuple[str, ...], name: str) -> list[int | None]:
    """A column that came as numbers has lost its spelling, so 7 is the level 007."""
    by_value = places_by_value(known)
    matches = [by_value.get(float(number), [None]) for number in numbers]
    for places in (each for each in matches if len(each) > 1):
        raise InputError(
            f"Column {name!r} now holds numbers, which cannot tell apart its levels "
            f"{listing([known[place] for place in places])}. Give it as text."
        )
    return [place for [place] in matches]


def _as_levels(given: Series, levels: tuple[str, ...], name: str) -> tuple[Array, list[str]]:
    series = as_levels(given)
    if given.kind == NUMBER:
        places = _match_numbers(series.levels, levels, name)
    else:
        places = match_levels(series.levels, levels)
    codes = level_codes(series.values)
    unseen = [
        series.levels[code]
        for code in (np.flatnonzero(np.bincount(codes + 1)[1:]) if None in places else ())
        if places[code] is None and not may_mean_missing(series.levels[code])
    ]
    return np.array([*places, None], float)[codes], unseen


def _as_quantities(series: Series, kind: str, name: str, dialect: Dialect) -> Array:
    if series.kind == CATEGORY:
        values = _parsed(series.levels, kind, name, dialect)
        return np.append(values, np.nan)[level_codes(series.values)]
    if DATE in (kind, series.kind) and not np.isnan(series.values).all():
        raise InputError(f"Column {name!r} held {kind}s in training, but now holds {series.kind}s.")
    return series.values


def _parsed(texts: Sequence[str], kind: str, name: str, dialect: Dialect) -> Array:
    """As a file's cells would be."""
    import polars as pl

    from minrisk.tables.parsing.column_types import ColumnParser
    from minrisk.tables.parsing.stray_cells import StrayCellError
    from minrisk.tables.parsing.user_missing_marks import without_marks

    cells = without_marks(pl.Series(name, texts, pl.String).to_frame(), dialect.missing)
    parser = ColumnParser(trained={name: dialect})
    try:
        values = read_series(parser.parse(cells, {name: kind})[:, 0]).values
    except StrayCellError as error:
        misfit = error.cell
    else:
        if not np.isinf(values).any():
            return values
        misfit = texts[int(np.isinf(values).argmax())]
    raise InputError(f"Column {name!r} held {kind}s in training, but now holds {misfit!r}.")
