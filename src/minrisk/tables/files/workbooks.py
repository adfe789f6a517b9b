"""Reads a sheet of a workbook."""

import csv
import io
from pathlib import Path
from typing import Any, NamedTuple

from minrisk.core.errors import InputError, listing, require, suggestion
from minrisk.core.running.memory_guard import require_memory
from minrisk.tables.frame_columns import level_name
from minrisk.tables.schema import match_spellings

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class _Merge(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int


def read_sheet(path: Path, sheet: str | None, decimal: str | None) -> tuple[str, set[str]]:
    """As CSV with this decimal mark, so that a sheet is searched for its table as any file is.

    Also returns how it wrote those numbers that, as text, could be taken for thousands.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    knows_merges = path.suffix.lower() != ".ods"
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            found = book.get_sheet_by_name(_sheet_name(book, sheet), load_merged_cells=knows_merges)
            require_memory(
                48 * found.height * found.width, "Its cells, from the first to the last,"
            )
            rows = found.to_python()
            merges = found.merged_cell_ranges if knows_merges else None
    except CalamineError as error:
        raise InputError(f"It cannot be read as a workbook: {str(error).rstrip('.')}.") from None
    top, left = found.start or (0, 0)
    _unmerge(
        rows,
        [
            _Merge(first - top, last - top, j - left, k - left)
            for (first, j), (last, k) in merges or []
            if 0 <= first - top < len(rows) and 0 <= j - left < len(rows[0])
        ],
    )
    stored_numbers = set()

    def written(cell: object) -> object:
        if not isinstance(cell, float):
            return cell
        if cell.is_integer() and abs(cell) < 1e15:
            return int(cell)
        if (text := repr(cell))[-4:-3] == ".":
            stored_numbers.add(text)
        return text.replace(".", decimal or ".")

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(written, row) for row in rows)
    return text.getvalue(), stored_numbers


def _unmerge(rows: list[list[Any]], merges: list[_Merge]) -> None:
    """A cell that spans rows is a value of each. If they are the header's, they become one row."""
    for top, bottom, left, _ in merges:
        for row in rows[top : bottom + 1]:
            row[left] = rows[top][left]
    start = next((i for i, row in enumerate(rows) if len(row) - row.count("") > 1), None)
    end = max((each.bottom for each in merges if each.top == start), default=start)
    if start is None or end is None or end == start or end + 1 >= len(rows):
        return
    if not all(isinstance(cell, str) for cell in rows[start]):  # a table without a header
        return
    for top, bottom, left, right in merges:
        for row in rows[top : bottom + 1] if start <= top <= end else ():
            row[left : right + 1] = [row[left]] * len(row[left : right + 1])
    names = [
        " ".join(dict.fromkeys(level_name(cell) for cell in cells if cell != ""))
        for cells in zip(*rows[start : end + 1], strict=True)
    ]
    rows[start : end + 1] = [[]] * (end - start) + [names]  # blank rows keep the lines' numbers


def _sheet_name(book: Any, wanted: str | None) -> str:
    from python_calamine import SheetVisibleEnum

    if wanted is not None:
        [place] = match_spellings([str(wanted)], book.sheet_names)
        require(
            place is not None,
            f"There is no sheet {wanted!r}. {suggestion(str(wanted), book.sheet_names)}",
        )
        return book.sheet_names[place]
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    widths = {name: book.get_sheet_by_name(name, load_merged_cells=False).width for name in shown}
    # Beside a table, a sheet of one column holds notes.
    used = [name for name in shown if widths[name] > 1] or [name for name in shown if widths[name]]
    require(used, "It is empty.")
    require(len(used) == 1, f"It has the sheets {listing(used)}. Name one (sheet=, --sheet).")
    return used[0]
