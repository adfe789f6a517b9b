"""Finds the table in a CSV or TSV file, and reads its cells as text."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from minrisk.core.errors import InputError, listing, require

_SEPARATORS = "\t;|,"  # of those that fit equally well, the one least likely inside a cell
_ROWS_SAMPLED = 200
_NOT_TEXT = "It is not UTF-8 text. Save it as CSV UTF-8, or as Parquet with the ending .parquet."
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")

#: A row's first line, counted from 1, and its cells.
Row = tuple[int, list[str]]


def read_cells(path: Path) -> tuple[pl.DataFrame, str]:
    """Every cell as it is written, and the separator. Titles and empty rows are left out."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT) from None
    require("\0" not in text, _NOT_TEXT)
    separator, width, sample = _choose_separator(text)
    first_line, header = _find_header(sample, width)
    names = [name.strip() or f"column_{j + 1}" for j, name in enumerate(header)]
    repeated = [name for name, count in collections.Counter(names).items() if count > 1]
    require(not repeated, f"More than one column is named {listing(repeated)}.")

    body_line = next((line for line, _ in sample if line > first_line), 0)
    require(body_line, "It has a header, but no rows.")
    body = text.split("\n", body_line - 1)[-1]
    cells = _read_regular(body, separator, names)
    if cells is None:
        cells = _read_row_by_row(body, separator, names, body_line)
    for name, written in zip(names, header, strict=True):
        if not written.strip() and _is_blank(cells[name]).all():
            cells.drop_in_place(name)
    return cells, separator


def _is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == ""


def _rows(text: str, separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {line} cannot be read, perhaps for an unclosed quote: {error}."
        ) from None


def _choose_separator(text: str) -> tuple[str, int, list[Row]]:
    """The separator that gives the most rows one width, with that width and the first rows."""
    head = "".join(itertools.islice(io.StringIO(text[:20_000_000]), 5 * _ROWS_SAMPLED))
    best: tuple[int, str, int, list[Row]] | None = None
    for separator in _SEPARATORS:
        if separator not in head and separator != ",":
            continue
        try:
            sample = list(itertools.islice(_rows(head, separator), _ROWS_SAMPLED))
        except InputError:  # under the wrong separator, one row can be a cell too long to read
            continue
        require(sample, "It is empty.")
        widths = collections.Counter(len(cells) for _, cells in sample[::-1])
        width, n_rows = widths.most_common(1)[0]
        support = n_rows if width > 1 else 0
        if best is None or support > best[0] or (best[0] == 0 and separator == ","):
            best = (support, separator, width, sample)
    if best is None:
        raise InputError(
            "Its first lines cannot be read as a table, perhaps for an unclosed quote."
        )
    return best[1:]


def _find_header(sample: list[Row], width: int) -> Row:
    """Pass over titles and notes: lines that fill few of the table's columns, or stand apart."""
    for (line, cells), (next_line, following) in itertools.pairwise([*sample, (0, [])]):
        n_filled = sum(1 for cell in cells if cell.strip())
        is_sparse = (
            2 * n_filled <= width
            and bool(cells[0].strip())
            and not (len(cells) == width and cells[-1].strip())
        )
        could_head = len(following) == width and not _has_numbers(following)
        is_set_apart = len(cells) != width or (next_line > line + 1 and "\n" not in "".join(cells))
        is_comment = cells[0].startswith("#") and len(cells) != width
        if not (
            is_sparse or is_comment or (is_set_apart and could_head and _has_numbers(sample[-1][1]))
        ):
            return line, cells
    raise InputError("No line of it looks like a header.")


def _has_numbers(cells: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _read_regular(body: str, separator: str, names: list[str]) -> pl.DataFrame | None:
    """The fast way. None if the file is irregular, or might be."""
    body = body.rstrip("\n")
    if f'{separator} "' in body:
        return None
    try:
        cells = pl.read_csv(
            body.encode(), has_header=False, separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if cells.width != len(names):
        return None
    # polars fills out a row that is cut short, so count the separators that should be there.
    if cells[:, -1].has_nulls():
        inside = cells.select(
            pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum())
        )
        if body.count(separator) - inside.item() != cells.height * (cells.width - 1):
            return None
    cells.columns = names
    if _is_blank(cells[:, 0]).any():
        return cells.filter(
            ~pl.DataFrame([_is_blank(column) for column in cells]).fold(pl.Series.__and__)
        )
    return cells


def _read_row_by_row(body: str, separator: str, names: list[str], first_line: int) -> pl.DataFrame:
    rows, width = [], len(names)
    for line, cells in _rows(body, separator, first_line):
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(f"Line {line} has {len(cells)} cells, but the header has {width}.")
        rows.append([cell or None for cell in cells[:width]])
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
