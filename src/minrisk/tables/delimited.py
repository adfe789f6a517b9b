"""Finds the table in a CSV or TSV file, and reads its cells as text."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl

from minrisk.core.errors import InputError, require
from minrisk.core.memory import require_memory
from minrisk.tables.schema import require_distinct
from minrisk.tables.spellings import may_mean_missing

_SEPARATORS = "\t;|, "  # of those that fit equally well, the one least likely inside a cell
_ROWS_SAMPLED = 200
_BYTES_A_CELL, _LONG = 32, 1 << 23
_CHARACTERS_SAMPLED, _LEAST_LINES_SAMPLED = 500_000, 30
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*\s*")
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")
_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)

#: A row's first line, counted from 1, and its cells.
Row = tuple[int, list[str]]


class Cells(NamedTuple):
    """Each as it is written. Titles and empty rows are left out."""

    frame: pl.DataFrame
    separator: str
    is_whole: bool  # the file has no others


def read_cells(blocks: Iterable[str], separators: str = _SEPARATORS) -> Iterator[Cells]:
    """For each block of whole rows. The first decides the separator and the columns."""
    blocks = iter(blocks)
    text = next(blocks)
    separator, sample = _choose_separator(text, separators)
    (_, header), *rows = sample[_find_header(sample) :]
    names = _column_names(header)
    first_line = rows[0][0] if rows else 1
    body = text[_end_of_lines(text, first_line - 1) :] if rows else ""
    unused = [j for j, written in enumerate(header) if not written.strip()]
    for block, following in itertools.pairwise(itertools.chain([body], blocks, [None])):
        assert block is not None
        if len(block) > _LONG:
            require_memory(_BYTES_A_CELL * block.count(separator), "Its cells")
        cells = _read_regular(block, separator, len(names))
        if cells is None:
            cells = _read_row_by_row(block, separator, len(names), first_line)
        filled = [j for j in unused if not _is_blank(cells[:, j]).all()]
        if filled and block is not body:
            raise InputError(f"Column {filled[0] + 1} has values further down, but no name.")
        unused = [j for j in unused if j not in filled]
        kept = [each.alias(names[j]) for j, each in enumerate(cells) if j not in unused]
        if following is None:
            _refuse_total(kept[0])
        yield Cells(pl.DataFrame(kept), separator, block is body and following is None)
        first_line += block.count("\n") if following else 0


def _end_of_lines(text: str, n_lines: int) -> int:
    end = 0
    for _ in range(n_lines):
        end = text.find("\n", end) + 1 or len(text)
    return end


def _column_names(header: list[str]) -> list[str]:
    names = [name.strip() or f"column_{j + 1}" for j, name in enumerate(header)]
    require_distinct(names)
    for name in names:  # polars would take it for a pattern
        is_pattern = name == "*" or (name[0] == "^" and name[-1] == "$")
        require(not is_pattern, f"Rename the column {name!r}.")
    return names


def _rows(text: str, separator: str, first_line: int = 1, strict: bool = False) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells[:-1] if separator == " " and not cells[-1] else cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {line} has a stray quote, or a very long cell: {error}.") from None


def _choose_separator(text: str, separators: str) -> tuple[str, list[Row]]:
    """The separator that gives the most rows one width, and the first rows."""
    n_lines = max(_LEAST_LINES_SAMPLED, text.count("\n", 0, _CHARACTERS_SAMPLED))
    head = text[: _end_of_lines(text, min(n_lines, 5 * _ROWS_SAMPLED))]
    samples = {}
    failure = InputError("It is empty.")
    for separator in [each for each in separators if each in head or each == ","]:
        try:
            samples[separator] = list(itertools.islice(_rows(head, separator), _ROWS_SAMPLED))
        except InputError as error:
            failure = error
    if not samples or not all(samples.values()):
        raise failure

    def support(separator: str) -> int:
        widths = collections.Counter(len(cells) for _, cells in reversed(samples[separator]))
        [(width, n_rows)] = widths.most_common(1)
        return (
            n_rows if width > 1 and (separator != " " or _are_spaced(samples[" "], n_rows)) else 0
        )

    separator = max(samples, key=lambda each: (support(each), each != " "))
    return separator, samples[separator]


def _are_spaced(sample: list[Row], n_even: int) -> bool:
    """Spaces are in ordinary text too, so they must set numbers apart in nearly every row."""
    n_numeric = sum(any(_NUMBER.fullmatch(cell) for cell in cells) for _, cells in sample)
    n_punctuated = sum(any(cell[-1:] in ",;|" for cell in cells) for _, cells in sample)
    return n_even >= 0.8 * len(sample) and 2 * n_numeric >= len(sample) > 2 * n_punctuated


def _find_header(sample: list[Row]) -> int:
    """The first row that fills most of the columns in use. Titles and notes fill few."""
    filled = [{j for j, cell in enumerate(cells) if cell.strip()} for _, cells in sample]
    counts = collections.Counter(itertools.chain(*filled))
    used = {j for j, count in counts.items() if 2 * count >= len(sample)}
    if len(used) > 1:
        used.discard(0)  # a column of row names may have no heading
    place = next(
        (i for i, each in enumerate(filled) if 3 * len(each & used) >= 2 * len(used)), None
    )
    if place is None or _looks_like_data(sample[place][1], sample[place + 1 :]):
        line = sample[place or 0][0]
        raise InputError(f"Line {line} does not look like a header. Each column needs a name.")
    while _is_another_header(sample[place + 1 :]):
        (line, _), (next_line, _) = sample[place : place + 2]
        require(
            next_line > line + 1 or len(sample[place][1]) != len(sample[place + 1][1]),
            f"Lines {line} and {next_line} both look like a header. Remove the title or the units.",
        )
        place += 1
    return place


def _is_another_header(rows: list[Row]) -> bool:
    """Whether the first has words over all the columns of numbers, of which there are several."""
    if len(rows) < 4:
        return False
    below = itertools.zip_longest(*(cells for _, cells in rows[1:]), fillvalue="")
    n_numeric = 0
    for top, cells in zip(rows[0][1], below, strict=False):
        if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells):
            if _NUMBER.fullmatch(top) or may_mean_missing(top):
                return False
            n_numeric += 1
    return n_numeric > 1


def _looks_like_data(header: list[str], rows: list[Row]) -> bool:
    """Numbers over every column of numbers, unless they could be names: years, or a scale."""
    below = zip(header, rows[0][1] if rows else [], strict=False)
    names = [name for name, cell in below if _NUMBER.fullmatch(cell) and not may_mean_missing(name)]
    if not names or not all(map(_NUMBER.fullmatch, names)) or all(map(_YEAR.fullmatch, names)):
        return False
    rises = itertools.pairwise((len(name), name) for name in names)
    words = [
        (j, name) for j, name in enumerate(header) if name.strip() and not _NUMBER.fullmatch(name)
    ]
    recurs = any(cells[j : j + 1] == [name] for j, name in words for _, cells in rows)
    return len(names) < 3 or recurs or not all(low < high for low, high in rises)


def _is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == ""


def _read_regular(body: str, separator: str, width: int) -> pl.DataFrame | None:
    """The fast way. None if the file is irregular, or might be."""
    body = body.rstrip("\n") if body.endswith("\n\n") else body
    if separator == " " or ('"' in body and (f'{separator} "' in body or body.count('"') % 2)):
        return None
    try:
        cells = pl.read_csv(
            body.encode(), has_header=False, separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if cells.width != width:
        return None
    # polars fills out a row that is cut short, so count the separators that should be there.
    if cells[:, -1].has_nulls():
        inside = sum(column.str.count_matches(separator, literal=True).sum() for column in cells)
        if body.count(separator) - inside != cells.height * (width - 1):
            return None
    if _is_blank(cells[:, 0]).any():
        return cells.filter(~pl.all_horizontal(map(_is_blank, cells)))
    return cells


def _read_row_by_row(body: str, separator: str, width: int, first_line: int) -> pl.DataFrame:
    rows = []
    for line, cells in _rows(body, separator, first_line, strict=True):
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(f"Line {line} has {len(cells)} cells, but the header has {width}.")
        rows.append([cell or None for cell in cells[:width]])
    return pl.DataFrame(rows, schema={str(j): pl.String for j in range(width)}, orient="row")


def _refuse_total(first_column: pl.Series) -> None:
    last = first_column[-1] if len(first_column) > 2 else None
    if last and _TOTAL.fullmatch(last) and (first_column == last).sum() == 1:
        raise InputError(f"Its last row starts with {last!r}, and looks like a total. Remove it.")
