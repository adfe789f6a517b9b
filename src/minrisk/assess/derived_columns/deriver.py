"""Gives a table its derived columns, as they are learnt from some of its rows.

Each of the user's columns keeps its place, where a code becomes levels and a text its first score.
Any other scores, and the parts of dates, follow at the end.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from minrisk.assess.derived_columns.seasonality import seasonal_parts
from minrisk.assess.derived_columns.text_and_code_detection import is_code, is_free_text
from minrisk.assess.derived_columns.text_scores import learn_text_scores
from minrisk.core.errors import listing
from minrisk.core.notes import Note
from minrisk.core.typing import Array
from minrisk.tables import derived_columns
from minrisk.tables.dataset import Dataset
from minrisk.tables.derived.calendar_parts import CALENDAR_PARTS
from minrisk.tables.derived.column_origins import AS_GIVEN, CODE, TEXT_SCORE, Origin
from minrisk.tables.derived.hashed_words import count_words
from minrisk.tables.frame_columns import Series, as_levels, level_name
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.schema import DATE, Schema, level_codes, unused_name


class _Column(NamedTuple):
    name: str
    origin: Origin
    series: Series


@dataclasses.dataclass(frozen=True)
class Deriver:
    data: Dataset
    #: The positions of the columns that it derives others from.
    codes: tuple[int, ...] = ()
    dates: tuple[int, ...] = ()
    word_counts: dict[int, Any] = dataclasses.field(default_factory=dict)  # of each row's text
    #: By name, for dates that were given as text.
    dialects: dict[str, Dialect] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, columns: list[int]) -> Deriver:
        """Only these columns are considered."""
        table, schema = data.table, data.table.schema
        return cls(
            data,
            codes=tuple(j for j in columns if is_code(table, j)),
            dates=tuple(j for j in columns if schema.kinds[j] == DATE),
            word_counts={
                j: count_words(schema.levels[j])[level_codes(table.matrix[:, j])]
                for j in columns
                if is_free_text(table, j)
            },
        )

    def without(self, rows: Array) -> Deriver:
        rest = np.delete(np.arange(len(self.data)), rows)
        counts = {j: each[rest] for j, each in self.word_counts.items()}
        return dataclasses.replace(self, data=self.data.without(rows), word_counts=counts)

    @functools.cached_property
    def from_all_rows(self) -> Dataset:
        return self.learnt_from(np.arange(len(self.data)))

    def learnt_from(self, rows: Array) -> Dataset:
        """All the rows, with columns on which only the targets of these rows have any bearing."""
        table, schema = self.data.table, self.data.table.schema
        if not (self.codes or self.dates or self.word_counts):
            return self.data
        places = range(len(schema.kinds))
        by_source = {j: self._columns_from(j, rows) for j in places if j not in self.word_counts}
        others = [column.series for each in by_source.values() for column in each]
        by_source |= {j: self._scores_of(j, rows, others) for j in self.word_counts}
        columns = [by_source[j][0] for j in places] + [c for j in places for c in by_source[j][1:]]
        if all(column.origin.rule == AS_GIVEN for column in columns):
            return self.data
        derived = dataclasses.replace(
            schema,
            names=_made_distinct([column.name for column in columns]),
            inputs=dataclasses.replace(schema, levels=dict.fromkeys(schema.levels, ())),
            origins=tuple(column.origin for column in columns),
        )
        table = derived_columns.table_of([column.series for column in columns], derived, table)
        return dataclasses.replace(self.data, table=table)

    def _columns_from(self, j: int, rows: Array) -> list[_Column]:
        name, series = self.data.table.schema.name(j), derived_columns.column_of(self.data.table, j)
        if j in self.codes:
            return [_Column(name, Origin(j, CODE), as_levels(series))]
        parts = seasonal_parts(self.data.take(rows), j) if j in self.dates else []
        return [_Column(name, Origin(j), series)] + [
            _Column(
                f"{name} ({part})",
                Origin(j, part),
                derived_columns.calendar_part(part, series.values),
            )
            for part in parts
        ]

    def _scores_of(self, j: int, rows: Array, others: list[Series]) -> list[_Column]:
        table = self.data.table
        beside = derived_columns.table_of(others, Schema(None, (), {}), table)
        data = dataclasses.replace(self.data, table=beside)
        words, scores = learn_text_scores(self.word_counts[j], data, rows)
        return [
            _Column(
                f"{table.schema.name(j)} ({label})",
                Origin(j, TEXT_SCORE, words, k),
                derived_columns.text_score(scores[:, k], derived_columns.column_of(table, j)),
            )
            for k, label in enumerate(_score_names(data))
        ]


def _score_names(data: Dataset) -> list[str]:
    if data.target.classes is None or data.n_classes <= 2:
        return [TEXT_SCORE]
    return [f"{TEXT_SCORE} for {level_name(label)}" for label in data.target.classes.tolist()]


def _made_distinct(names: list[str]) -> tuple[str, ...]:
    distinct: dict[str, None] = {}
    for name in names:
        distinct[unused_name(name, distinct)] = None
    return tuple(distinct)


def derivation_notes(schema: Schema) -> list[str]:
    """What was derived, and which columns have a declared order."""
    inputs = schema.as_given
    rules: dict[str, list[str]] = {}
    for origin in schema.origins:
        rules.setdefault(inputs.name(origin.source), []).append(origin.rule)
    notes = []
    if codes := [name for name in rules if CODE in rules[name]]:
        notes.append(f"Numbers taken as codes, and so as levels: {listing(codes)}.")
    if texts := [name for name in rules if TEXT_SCORE in rules[name]]:
        notes.append(f"Free text, scored by its hashed words: {listing(texts)}.")
    parts = {name: [rule for rule in rules[name] if rule in CALENDAR_PARTS] for name in rules}
    if added := [f"{', '.join(each)} of {name!r}" for name, each in parts.items() if each]:
        notes.append(f"Parts of dates added as columns: {'; '.join(added)}.")
    if notes:
        notes[-1] = Note(notes[-1], "To use a column as it is: keep=, --keep.")
    if ordered := [inputs.name(j) for j in inputs.ordered]:
        notes.append(f"Levels are in their declared order in {listing(ordered)}.")
    return notes
