"""Reads the dates that a frame holds as text, as pandas leaves those of a CSV file."""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

from minrisk.assess.row_times import parse_dates
from minrisk.core.errors import InputError, listing
from minrisk.core.notes import Note
from minrisk.tables.dataset import Dataset
from minrisk.tables.derived_columns import column_of
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.parsing.numbers_stored_as_text import quantities_in
from minrisk.tables.schema import DATE


class TextDates(NamedTuple):
    data: Dataset  # with those columns as dates
    #: By column, so that a model reads new rows' text in the same way.
    dialects: dict[str, Dialect]

    @property
    def notes(self) -> list[str]:
        found = f"Text read as dates: {listing([*self.dialects])}."
        return [Note(found, "To keep it: keep=, --keep.")] if self.dialects else []


def read_text_dates(data: Dataset, kept: Collection[str]) -> TextDates:
    """By the rules for a file. A column that those would refuse or doubt stays text."""
    table, dialects = data.table, {}
    for j, levels in table.schema.nominal_levels.items():
        name = table.schema.name(j)
        if name in kept or quantities_in(levels) != "dates":
            continue
        try:
            dates, dialects[name] = parse_dates(column_of(table, j), name)
        except InputError:
            continue
        schema, matrix = table.schema, table.matrix.astype(float, order="K")
        matrix[:, j] = dates
        schema = dataclasses.replace(
            schema,
            kinds=(*schema.kinds[:j], DATE, *schema.kinds[j + 1 :]),
            levels={k: each for k, each in schema.levels.items() if k != j},
        )
        table = dataclasses.replace(table, matrix=matrix, schema=schema)
    return TextDates(dataclasses.replace(data, table=table), dialects)
