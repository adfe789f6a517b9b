"""Reads the setting `reference`, the level that a category's others are compared with."""

from collections.abc import Mapping
from typing import Any

from minrisk.core.errors import InputError, require, suggestion
from minrisk.tables.frame_columns import level_name
from minrisk.tables.schema import find_columns, match_spellings


def find_references(
    labels_by_column: Mapping[str, list[str]], wanted: Mapping[str, Any] | None
) -> dict[str, int]:
    """For each column that is named, the place of its reference among its labels."""
    require(isinstance(wanted, Mapping | None), "reference must look like {column: level}.")
    columns = list(labels_by_column)
    require(columns or not wanted, "reference is given, but the model's terms have no levels.")
    places = {}
    for name, level in (wanted or {}).items():
        try:
            column = columns[find_columns([str(name)], columns)[0]]
        except InputError as error:
            raise InputError(f"reference takes columns of categories. {error}") from None
        labels = labels_by_column[column]
        [place] = match_spellings([level_name(level)], labels)
        if place is None:
            hint = suggestion(level_name(level), labels)
            raise InputError(f"Column {name!r} has no level {level!r} to refer to. {hint}")
        places[column] = place
    return places
