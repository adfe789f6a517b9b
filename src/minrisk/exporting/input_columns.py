"""From the file's inputs to a model's matrix, derived and matched as in `tables/`."""

import dataclasses
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from minrisk.core.errors import listing, require
from minrisk.core.typing import Array
from minrisk.exporting.graph_builder import Graph, Value, side_by_side
from minrisk.exporting.level_matching import codes_of_numbers, codes_of_texts
from minrisk.tables.column_matching import match_levels, places_by_value
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS
from minrisk.tables.derived.column_origins import AS_GIVEN, TEXT_SCORE, Origin
from minrisk.tables.schema import (
    BOOLEAN,
    CATEGORY,
    DATE,
    NUMBER,
    SENTINEL_TOLERANCE,
    Schema,
    unused_name,
)

_DESCRIPTIONS = {
    NUMBER: "A number, or NaN for missing.",
    BOOLEAN: "1 for true, 0 for false, or NaN for missing.",
    DATE: "Seconds since 1970 in UTC, or NaN for missing.",
    CATEGORY: 'A level, or "" for missing.',
}


@dataclasses.dataclass(frozen=True)
class Columns:
    """The graph's form of a `Table`: rows × columns, with levels as codes and NaN for missing."""

    matrix: Value
    schema: Schema

    def column(self, j: int) -> Value:
        return self.matrix.take(j)

    def select(self, places: Array) -> Columns:
        """For ascending columns."""
        if len(places) == len(self.schema.kinds):
            return self
        return Columns(self.matrix.take(places), self.schema.select(places.tolist()))

    def by_level(self, j: int, table: Array) -> Value:
        """Each row's entry in a table that has one for each level, and last one for missing."""
        return self.column(j).filled(len(table) - 1).as_index().look_up(table)

    def conformed(self, schema: Schema) -> Columns:
        """In the terms of a model inside another, which may have seen fewer levels."""
        recoded = {
            j: self.by_level(j, np.array([*match_levels(given, levels), None], float))
            for j, levels in schema.levels.items()
            if (given := self.schema.levels[j]) != levels
        }
        matrix = self.matrix
        if recoded:
            matrix = replaced(matrix, len(schema.kinds), list(recoded), _stacked(recoded.values()))
        if (schema.sentinels, schema.limits) != (self.schema.sentinels, self.schema.limits):
            matrix = _without_wild_values(matrix, schema)
        return Columns(matrix, schema)


def read_columns(graph: Graph, schema: Schema, needed: Collection[int]) -> Columns:
    """Declare an input for each of the user's columns. Those not needed count as missing."""
    given = schema.as_given
    origins = schema.origins or [Origin(j) for j in range(len(schema.kinds))]
    texts = sorted({origins[j].source for j in needed if origins[j].rule == TEXT_SCORE})
    require(
        not texts,
        f"Free text cannot be exported: {listing([given.name(j) for j in texts])}. Leave it out "
        "(--drop), or take each text as a level (keep=, --keep), and fit again.",
    )
    inputs = [
        graph.input(name, object if kind == CATEGORY else float, _DESCRIPTIONS[kind])
        for name, kind in zip(input_names(schema), given.kinds, strict=True)
    ]

    def derive(j: int, origin: Origin) -> Value:
        values = inputs[origin.source]
        if j not in needed:
            return values.for_each_row([np.nan]).take(0)
        if given.kinds[origin.source] == CATEGORY:
            if "" in schema.levels[j]:
                message = (
                    f"In {schema.name(j)!r}, the empty text is a level. Give the file a missing "
                    "cell of that column as any text that is no level."
                )
                warnings.warn(message, stacklevel=2)
            return codes_of_texts(values, schema.levels[j])
        if origin.rule == AS_GIVEN:
            return values
        if origin.rule in CALENDAR_PARTS:
            return _calendar_part(origin, values, given, schema.levels[j])
        by_value = places_by_value(schema.levels[j])
        return codes_of_numbers(values, {number: code for number, [code] in by_value.items()})

    matrix = _stacked([derive(j, origin) for j, origin in enumerate(origins)])
    matrix = matrix.unless(matrix.apply("IsInf"), "A column is infinite. Use NaN for missing.")
    return Columns(_without_wild_values(matrix, schema), schema)


def input_names(schema: Schema) -> list[str]:
    """ONNX allows no empty name, so such a column is named by its position, as an array's are."""
    names = schema.as_given.all_names
    return [name or unused_name(f"x{j}", names) for j, name in enumerate(names)]


def replaced(matrix: Value, width: int, places: Sequence[int] | Array, new: Value) -> Value:
    """The matrix, with these of its columns taken from `new`."""
    order = np.arange(width)
    order[places] = width + np.arange(len(places))
    return side_by_side([matrix, new]).take(order)


def _stacked(columns: Collection[Value]) -> Value:
    first, *others = (column.with_axis(0) for column in columns)
    return first.apply("Concat", *others, axis=0).apply("Transpose")


def _without_wild_values(matrix: Value, schema: Schema) -> Value:
    if not (schema.sentinels or schema.limits):
        return matrix
    places = range(len(schema.kinds))
    low, high = np.transpose([schema.limits.get(j, (-np.inf, np.inf)) for j in places])
    is_wild = (matrix < low) | (matrix > high)
    sentinels = np.full((max(map(len, schema.sentinels.values()), default=0), len(low)), np.nan)
    for j, own in schema.sentinels.items():
        sentinels[: len(own), j] = own
    for codes in sentinels:
        is_wild |= abs(matrix - codes) <= SENTINEL_TOLERANCE * np.abs(codes)
    return is_wild.choose(np.nan, matrix)


def _calendar_part(origin: Origin, dates: Value, given: Schema, levels: Sequence[str]) -> Value:
    dates = _without_wild_values(dates, given.select([origin.source]))
    part = CALENDAR_PARTS[origin.rule]
    steps: Any = _months if origin.rule == "month" else part.steps  # the others are arithmetic
    places = steps(dates.apply("Floor")) % len(part.levels)
    codes = np.array([*match_levels(part.levels, levels), None], float)
    return places.filled(len(part.levels)).as_index().look_up(codes)


def _months(seconds: Value) -> Value:
    """In years that start in March, and so end with any leap day. 400 years have 146,097 days."""
    days = (seconds // 86_400 + 719_468) % 146_097  # since 1 March of the year 0
    years = (days - days // 1460 + days // 36_524 - days // 146_096) // 365
    days_into_year = days - (365 * years + years // 4 - years // 100)
    return (5 * days_into_year + 2) // 153 + 2  # from March, five months make 153 days
