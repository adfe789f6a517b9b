"""A file's cells, and how they become typed columns."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from minrisk.core.errors import InputError, require
from minrisk.core.notes import Note
from minrisk.tables.arrow import as_level_names
from minrisk.tables.files.stata_spss_sas import ValueLabels, with_labels
from minrisk.tables.parsing.column_dialect import PLAIN, TIME, Dialect
from minrisk.tables.parsing.column_types import ColumnParser
from minrisk.tables.parsing.user_missing_marks import without_marks
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE, NUMBER, find_columns, match_spellings


@dataclasses.dataclass
class TableFile:
    """All of a file or one chunk of it, with its cells as they are stored."""

    cells: pl.DataFrame
    #: For text and workbooks. Other formats store their columns' types.
    parser: ColumnParser | None = None
    missing: tuple[str, ...] = ()
    is_whole: bool = True
    #: Columns that name the rows, and so are not data.
    index: Collection[str] = ()
    value_labels: Mapping[str, ValueLabels] = dataclasses.field(default_factory=dict)
    #: Columns that the file declares to be categories, whatever their cells hold.
    categories: Collection[str] = ()
    omits_zeros: bool = False
    #: What was decided in reading it that the user should hear of.
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [name for name in self.cells.columns if name not in self.index]

    def find(self, names: Sequence[str]) -> list[str]:
        """These columns as the file spells them."""
        columns = self.cells.columns
        return [columns[j] for j in find_columns(names, columns)]

    def declared_kinds(self, names: Iterable[str]) -> dict[str, str | None]:
        return {name: CATEGORY if name in self.categories else None for name in names}

    def typed(self, kinds: Mapping[str, str | None]) -> pl.DataFrame:
        """The columns named, each of its kind or, for None, of the kind that its cells fit."""
        cells = without_marks(self.cells, self.missing)
        if self.parser is None:
            return pl.DataFrame([self._stored(cells[name], kind) for name, kind in kinds.items()])
        table = self.parser.parse(cells, kinds)
        self.notes += self.parser.notes
        self.parser.notes.clear()
        if not self.missing:
            return table
        # Only now is $0 known to be 0.
        found = self.parser.found
        plain = [name for name in kinds if found.get(name, Dialect()).notation == PLAIN]
        return table.with_columns(without_marks(table[plain], self.missing))

    def dialects(self, names: Iterable[str]) -> dict[str, Dialect]:
        """How these columns were written, once they have been typed."""
        times = (name for name, kind in self.cells.schema.items() if kind in (pl.Time, pl.Duration))
        found = (
            self.parser.dialects() if self.parser else dict.fromkeys(times, Dialect(notation=TIME))
        )
        return {
            name: dataclasses.replace(found.get(name, Dialect()), missing=self.missing)
            for name in names
            if name in found or self.missing
        }

    def for_model(self, model: Any, others: Collection[str | None] = ()) -> dict[str, str | None]:
        """Read from now on as the model's training file was. Returns the kinds of its columns.

        A model that was fitted to an array takes all the columns but `others`.
        """
        schema, dialects = model.schema_.as_given, model.dialects_
        if schema.names is None:
            names = [name for name in self.names if name not in others]
            require(
                len(names) == len(schema.kinds),
                f"The model takes {len(schema.kinds)} unnamed columns, but there are {len(names)}.",
            )
        else:
            self._add_omitted(schema.names)
            names = self.find(schema.names)
        marks = (mark for dialect in dialects.values() for mark in dialect.missing)
        self.missing = tuple(dict.fromkeys([*self.missing, *marks]))
        if self.parser is not None:
            columns = self.cells.columns
            places = zip(match_spellings(list(dialects), columns), dialects.values(), strict=True)
            self.parser.trained = {columns[j]: dialect for j, dialect in places if j is not None}
        return dict(zip(names, schema.kinds, strict=True))

    def labelled_cells(self) -> pl.DataFrame:
        """As they are stored, but with any value labels in place of their codes."""
        return self.cells.with_columns(
            with_labels(self.cells[name], labels, False)
            for name, labels in self.value_labels.items()
        )

    def best_effort(self, name: str) -> pl.Series:
        """A column of the kind that it fits, or in any doubt as it is stored."""
        if self.parser is None or not self.is_whole:  # a later chunk may not fit
            return self.cells[name]
        parser = dataclasses.replace(self.parser, trained=None, found={}, notes=[])
        try:
            return parser.parse(self.cells, {name: None}).to_series()
        except InputError:
            return self.cells[name]

    def _stored(self, column: pl.Series, kind: str | None) -> pl.Series:
        if kind is not None and column.dtype.is_nested():
            raise InputError(f"Column {column.name!r} holds lists or records, not single values.")
        if column.name in self.value_labels and kind != NUMBER:
            column = with_labels(column, self.value_labels[column.name], kind == CATEGORY)
            if column.dtype.is_numeric():
                fact = f"Only some values of {column.name!r} have labels, so it is read as numbers."
                self.notes.append(Note(fact, "For levels, declare it text (text=, --text)."))
        if kind not in (None, NUMBER, BOOLEAN, DATE) and column.dtype.is_numeric():
            return as_level_names(column)
        return column

    def _add_omitted(self, names: Sequence[str]) -> None:
        """In LIBSVM's format, a column that is never written is all zeros."""
        if self.omits_zeros:
            absent = [name for name in names if name not in self.cells and re.match(r"x\d+$", name)]
            self.cells = self.cells.with_columns(pl.lit(0.0).alias(name) for name in absent)
