"""From a file's bytes to text, and the formats that are not delimited text."""

import bz2
import codecs
import csv
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.errors import InputError, listing, require, suggestion
from minrisk.core.memory import require_memory
from minrisk.tables.schema import match_spellings

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MOST_BYTES, _BYTES_AT_ONCE = 1 << 32, 1 << 24
_MOST_CELLS, _MOST_COLUMNS = 2 * 10**8, 100_000
_INSIDE_A_CELL = r"(?<=[^\n,;\t|])(?<![,;\t|] )"
_ROWS = re.compile(rf'(?:(?:[^"\n]++|{_INSIDE_A_CELL}"|(?:"[^"]*+")++(?!"))*+\n)*+')
_NOT_TEXT = (
    "It is not text that can be read. Name its encoding (encoding=, --encoding), or give it its "
    "usual ending, such as .xlsx, .parquet or .gz."
)
_LIBSVM = re.compile(
    r"(\s*(#.*|[-+.\d]+ *)\n){0,100}\s*[-+.\deE]+([ \t]+(qid|\d+):[-+.\deE]+)+[ \t]*(#.*)?(\n|$)"
)


def read_text(path: Path, encoding: str | None) -> str:
    data = next(_read_bytes(path, _MOST_BYTES))
    require(len(data) < _MOST_BYTES, "It holds over 4 GB of text. Save it as Parquet.")
    return _whole_text(data, encoding)


def _whole_text(data: bytes, encoding: str | None) -> str:
    return "".join(filter(None, _decoded([data], encoding or _encoding_of(data))))


def read_blocks(path: Path, encoding: str | None, size: int) -> Iterator[str]:
    """Whole rows, about so many bytes at a time. The first block tells the encoding of all."""
    pieces = _read_bytes(path, size)
    first = next(pieces)
    if len(first) < size:
        yield _whole_text(first, encoding)
        return
    cut = first.rfind(b"\n")  # an even length is whole characters in UTF-16 too
    encoding, rest = encoding or _encoding_of(first[: cut + cut % 2]), ""
    for text in _decoded(itertools.chain([first], pieces), encoding):
        text = rest + text
        # A quote that is never closed must not hold back the rest of the file.
        rows = _ROWS.match(text) if '"' in text and len(rest) < size else None
        end = rows.end() if rows else text.rfind("\n") + 1
        if end:
            yield text[:end]
        rest = text[end:]
    if rest:
        yield rest


def _read_bytes(path: Path, size: int) -> Iterator[bytes]:
    """Unpacked, and at least so many at a time until the last, which may be empty."""
    with path.open("rb") as file:
        stream = _OPENERS[path.suffix.lower()](file) if path.suffix.lower() in _OPENERS else file
        at_once = min(size, max(_BYTES_AT_ONCE, path.stat().st_size))
        pieces, n_bytes = [], 0
        try:
            while piece := stream.read(at_once):
                pieces.append(piece)
                n_bytes += len(piece)
                require_memory(4 * n_bytes, "Its text")
                if n_bytes >= size:
                    yield b"".join(pieces)
                    pieces, n_bytes = [], 0
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"It cannot be unpacked: {error}.") from None
        yield b"".join(pieces)


def _encoding_of(data: bytes) -> str:
    from bs4 import UnicodeDammit

    return (
        UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"
    )


def _decoded(pieces: Iterable[bytes], encoding: str) -> Iterator[str]:
    """With plain newlines, and no byte-order mark."""
    try:
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)(), translate=True
        )
        for number, piece in enumerate(itertools.chain(pieces, [b""])):
            text = decoder.decode(piece, final=not piece)
            require("\0" not in text, _NOT_TEXT)
            yield text if number else text.removeprefix("\ufeff")
    except (LookupError, UnicodeError, TypeError):
        raise InputError(f"{_NOT_TEXT} It is not in {encoding}.") from None


def read_sheet(path: Path, sheet: str | None, decimal: str | None) -> str:
    """As CSV with this decimal mark, so that a sheet is searched for its table as any file is."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            knows_merges = path.suffix.lower() != ".ods"
            found = book.get_sheet_by_name(_sheet_name(book, sheet), load_merged_cells=knows_merges)
            require_memory(
                48 * found.height * found.width, "Its cells, from the first to the last,"
            )
            rows = found.to_python()
            merges = found.merged_cell_ranges or []
    except CalamineError as error:
        raise InputError(f"It cannot be read as a workbook: {error}.") from None
    top, left = found.start or (0, 0)
    for (first, j), (last, _) in merges:  # a cell that spans rows is a value of each
        if 0 <= first - top < len(rows) and 0 <= j - left < len(rows[0]):
            for row in rows[first - top : last - top + 1]:
                row[j - left] = rows[first - top][j - left]

    def written(cell: object) -> object:
        if not isinstance(cell, float):
            return cell
        return (
            int(cell)
            if cell.is_integer() and abs(cell) < 1e15
            else repr(cell).replace(".", decimal or ".")
        )

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(written, row) for row in rows)
    return text.getvalue()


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
    used = [name for name in shown if book.get_sheet_by_name(name, load_merged_cells=False).height]
    require(used, "It is empty.")
    require(len(used) == 1, f"It has the sheets {listing(used)}. Name one (sheet=, --sheet).")
    return used[0]


def is_libsvm(text: str) -> bool:
    return _LIBSVM.match(text) is not None


def read_libsvm(text: str) -> pl.DataFrame:
    """The label is `target`, and index j is the column `xj`."""
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"It cannot be read in LIBSVM's format: {error}.") from None
    require(
        matrix.shape[1] <= _MOST_COLUMNS and np.prod(matrix.shape, dtype=float) <= _MOST_CELLS,
        f"As a table it would be {matrix.shape[0]:,} × {matrix.shape[1]:,}. Load it with "
        "scikit-learn's load_svmlight_file, and fit a linear model to the sparse matrix.",
    )
    first = int(0 not in matrix.indices)
    names = [f"x{j}" for j in range(first, matrix.shape[1])]
    table = pl.DataFrame(matrix[:, first:].toarray(), names, orient="row")
    are_whole = (np.abs(labels) < 2**53).all() and not (labels % 1).any()
    return table.insert_column(0, pl.Series("target", labels.astype(int if are_whole else float)))
