"""Reads the cells of a CSV or TSV file."""

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.errors import InputError
from minrisk.core.running.memory_guard import fits_in_memory, require_memory
from minrisk.tables.files.file_cells import TableFile
from minrisk.tables.files.footers import footer_start
from minrisk.tables.files.layout_finder import Layout, end_of_lines, rows_of
from minrisk.tables.files.options import ReadOptions
from minrisk.tables.parsing.column_types import ColumnParser
from minrisk.tables.parsing.plain_number_shortcut import likely_numbers, needs_no_text

_BYTES_A_CELL = 32
_BYTES_AT_ONCE = 1 << 18
_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)


def read_delimited(
    blocks: Iterable[bytes],
    separators: str,
    options: ReadOptions,
    as_text: Collection[str] | None,
    stored_numbers: Collection[str] = (),
) -> Iterator[TableFile]:
    """For each block of whole rows, in UTF-8. The first decides the separator and the columns.

    Titles, empty rows and footers are left out, and each cell is as it is written. Given `as_text`,
    other columns may come as numbers instead, if they could be nothing else. That is far quicker.
    """
    blocks = iter(blocks)
    first = next(blocks)
    layout = Layout.of(first, separators, options.header)
    separator, names, unused, rows = layout[:4]
    parser = ColumnParser(separator, options.decimal, stored_numbers=stored_numbers)
    first_line = rows[0][0] if rows else 1
    first, n_skipped = (first, first_line - 1) if rows else (b"", 0)
    numbers = {} if as_text is None else likely_numbers(names, [row for _, row in rows], as_text)
    for block, following in itertools.pairwise(itertools.chain([first], blocks, [None])):
        assert block is not None
        is_first, notes = block is first, [*layout.notes] if block is first else []
        if following is None:
            end = footer_start(block, end_of_lines(block, n_skipped), separator, len(names))
            if footer := block[end:].decode().strip().splitlines():
                notes.append(f"Left out the footer, which starts {footer[0][:60]!r}.")
                block = block[:end]
        body = _Body(block, n_skipped, separator, names)
        cells = body.read(numbers, first_line)
        filled = [j for j in unused if not _is_blank(cells[:, j]).all()]
        if filled and not is_first:
            raise InputError(f"Column {filled[0] + 1} has values further down, but no name.")
        unused = [j for j in unused if j not in filled]
        cells = cells.drop([names[j] for j in unused]) if unused else cells
        if following is None:
            _refuse_total(cells.to_series())
        is_whole = is_first and following is None
        yield TableFile(cells, parser, is_whole=is_whole, index=layout.row_names, notes=notes)
        first_line += body.count("\n") if following else 0
        n_skipped = 0


def _is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells.is_null()
    return cells.str.strip_chars().fill_null("") == ""


class _Body:
    """The rows of a block of text, after so many of its lines."""

    def __init__(self, text: bytes, n_skipped: int, separator: str, names: list[str]) -> None:
        self.text = text.rstrip(b"\n") if text.endswith(b"\n\n") else text
        self.n_skipped, self.separator, self.names = n_skipped, separator, names
        self.start = end_of_lines(text, n_skipped)
        self._codes = np.frombuffer(text, np.uint8)[self.start :]

    def count(self, character: str) -> int:
        """`bytes.count` takes them one at a time."""
        starts = range(0, len(self._codes), _BYTES_AT_ONCE)
        parts = (self._codes[start : start + _BYTES_AT_ONCE] for start in starts)
        return sum(int(np.count_nonzero(part == ord(character))) for part in parts)

    def read(self, numbers: dict[str, Any], first_line: int) -> pl.DataFrame:
        if not fits_in_memory(_BYTES_A_CELL * len(self.text)):
            require_memory(_BYTES_A_CELL * self.count(self.separator), "Its cells")
        if not self._may_be_regular():
            return self._read_row_by_row(first_line)
        has_padding = functools.cache(self._has_padding)
        # Each try leaves more as text. Integers are the likeliest to hold something else later.
        while (cells := self._read_regular(numbers)) is None and numbers:
            floats = {name: kind for name, kind in numbers.items() if kind.is_float()}
            numbers = floats if len(floats) < len(numbers) else {}
        if cells is not None:
            sure = {
                name: kind
                for name, kind in numbers.items()
                if needs_no_text(cells[name], has_padding)
            }
            cells = cells if len(sure) == len(numbers) else self._read_regular(sure)
        return self._read_row_by_row(first_line) if cells is None else cells

    def _has_padding(self) -> bool:
        """Whether a 0 and another digit follow a separator, a quote or any space."""
        codes = np.frombuffer(self.text, np.uint8)[max(self.start - 1, 0) :]
        for start in range(0, len(codes), _BYTES_AT_ONCE):
            part = codes[start : start + _BYTES_AT_ONCE + 2]
            starts_a_cell = (part[:-2] <= ord('"')) | (part[:-2] == ord(self.separator))
            if (starts_a_cell & (part[1:-1] == ord("0")) & (part[2:] - ord("0") < 10)).any():
                return True
        return False

    def _may_be_regular(self) -> bool:
        if self.separator == " ":
            return False
        if self.text.find(b'"', self.start) < 0:
            return True
        is_spaced = self.text.find(f'{self.separator} "'.encode(), self.start) >= 0
        return not (is_spaced or self.count('"') % 2)

    def _read_regular(self, numbers: dict[str, Any]) -> pl.DataFrame | None:
        """The fast way. None if the file is irregular, or might be."""
        kinds = dict.fromkeys(self.names, pl.String) | numbers
        try:
            cells = pl.read_csv(
                self.text,
                has_header=False,
                separator=self.separator,
                skip_lines=self.n_skipped,
                schema=kinds,
            )
        except pl.exceptions.PolarsError, OSError:  # it takes text that starts x^ for zlib's
            return None
        # polars fills out a row that is cut short, so count the separators that should be there.
        if cells.to_series(-1).has_nulls():
            n_inside = 0
            if self.text.find(b'"', self.start) >= 0 and len(numbers) < cells.width:
                counts = pl.col(pl.String).str.count_matches(self.separator, literal=True)
                n_inside = sum(cells.select(counts.sum()).row(0))
            if self.count(self.separator) - n_inside != cells.height * (cells.width - 1):
                return None
        # Numbers are the quickest to rule rows out by, and most files need only one column.
        first, *others = sorted(self.names, key=lambda name: name not in numbers)
        is_empty = _is_blank(cells[first])
        while others and is_empty.any():
            is_empty &= _is_blank(cells[others.pop(0)])
        return cells.filter(~is_empty) if is_empty.any() else cells

    def _read_row_by_row(self, first_line: int) -> pl.DataFrame:
        rows, width = [], len(self.names)
        text = self.text[self.start :].decode()
        for line, cells in rows_of(text, self.separator, first_line, strict=True):
            if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                raise InputError(f"Line {line} has {len(cells)} cells, but the header has {width}.")
            rows.append([cell or None for cell in cells[:width]])
        return pl.DataFrame(rows, schema=dict.fromkeys(self.names, pl.String), orient="row")


def _refuse_total(first_column: pl.Series) -> None:
    last = first_column[-1] if len(first_column) > 2 else None
    if isinstance(last, str) and _TOTAL.fullmatch(last) and (first_column == last).sum() == 1:
        raise InputError(f"Its last row starts with {last!r}, and looks like a total. Remove it.")
