"""Joins a date that a table holds in several columns, such as `year`, `month` and `day`."""

import numpy as np

from minrisk.assess.derived_columns.text_and_code_detection import words_of
from minrisk.core.typing import Array
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS
from minrisk.tables.schema import NUMBER, Schema, Table, level_codes

#: The ways to divide a year, each from coarse to fine.
_DIVISIONS = [
    ("month", "day of month", "hour"),
    ("month", "day", "hour"),
    ("week",),
    ("quarter",),
]
_MONTHS = {name[:3].lower(): k for k, name in enumerate(CALENDAR_PARTS["month"].levels, start=1)}


def date_parts(schema: Schema, j: int) -> list[int]:
    """Column j and, if it is a year, the finer parts that are named as it is."""
    words = words_of(schema.name(j))
    if schema.kinds[j] != NUMBER or "year" not in words.split():
        return [j]
    places = {words_of(schema.name(k)): k for k in range(len(schema.kinds))}

    def present(division: tuple[str, ...]) -> list[int]:
        found = [j]
        for part in division:
            k = places.get(words.replace("year", part))
            if k is None or not _has_order(schema, k):
                break
            found.append(k)
        return found

    return max(map(present, _DIVISIONS), key=len)


def in_order_of(table: Table, parts: list[int]) -> Array:
    """Each row's rank by these columns. It is missing with the year; other gaps count as first."""
    columns = np.column_stack([_numbers(table, j) for j in parts])
    ranks = np.unique(np.nan_to_num(columns), axis=0, return_inverse=True)[1].ravel()
    return np.where(np.isnan(columns[:, 0]), np.nan, ranks)


def _has_order(schema: Schema, j: int) -> bool:
    return schema.kinds[j] == NUMBER or None not in map(_part_number, schema.levels.get(j, [""]))


def _part_number(level: str) -> int | None:
    """Of a month by name, or of a part such as 01, which is read as text."""
    return int(level) if level.isdecimal() else _MONTHS.get(level[:3].lower())


def _numbers(table: Table, j: int) -> Array:
    if table.schema.kinds[j] == NUMBER:
        return table.matrix[:, j]
    by_level = np.array([*map(_part_number, table.schema.levels[j]), None], float)
    return by_level[level_codes(table.matrix[:, j])]
