"""Writes a table to a file."""

import contextlib
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from minrisk.core.errors import InputError
from minrisk.core.files import replacing
from minrisk.tables.reading import is_parquet
from minrisk.tables.schema import require_distinct

_ROWS_AT_ONCE = 100_000
_FORMULA = r"^\s*[=+\-@]\s*\S"
_NUMBER = r"^\s*[-+]\s*[$€£¥]?[\d.,' ]+([eE][-+]?\d+)?\s*[%$€£¥]?\s*$|^-+$"


def write_table(pieces: Iterable[pl.DataFrame], path: Path | None) -> None:
    """As Parquet, TSV or CSV, by the file's ending; or with no file, as CSV to standard output."""
    suffix = path.suffix.lower() if path else ""
    if suffix in (".xls", ".xlsx", ".ods", ".json", ".gz", ".zip", ".feather"):
        raise InputError(f"{path}: A table is written as .csv, .tsv or .parquet.")
    with replacing(path) if path else contextlib.nullcontext(sys.stdout.buffer) as stream:
        if path and is_parquet(path):
            _write_parquet(pieces, stream, path.parent)
            return
        for number, piece in enumerate(pieces):
            _write_delimited(
                piece, stream, "\t" if suffix in (".tsv", ".tab") else ",", number == 0
            )


def _write_parquet(pieces: Iterable[pl.DataFrame], stream: BinaryIO, near: Path) -> None:
    """By way of files beside it, since a later piece may need a wider type for a column."""
    with tempfile.TemporaryDirectory(prefix=".minrisk-", dir=near.expanduser()) as folder:
        parts, outlines = [], []
        for number, piece in enumerate(pieces):
            piece.write_parquet(part := Path(folder, str(number)), compression="lz4")
            parts.append(pl.scan_parquet(part, glob=False, hive_partitioning=False))
            outlines.append(pl.DataFrame([each.clear() for each in piece if each.count()]))
        types: Any = dict(pl.concat(outlines, how="diagonal_relaxed").schema)
        whole = pl.concat([part.cast(types) for part in parts], parallel=False)
        whole.sink_parquet(stream)


def _write_delimited(
    table: pl.DataFrame, stream: BinaryIO, separator: str, has_header: bool
) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    columns: list[pl.Series] = []
    for column, name in zip(table, _as_plain_text(pl.Series(table.columns)), strict=True):
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise InputError(f"Column {column.name!r} cannot be written as text. Write Parquet.")
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = _as_plain_text(column.cast(pl.String))
        elif column.dtype == pl.Duration:
            column = column.dt.to_string("iso")
        columns.append(column.alias(name))
    require_distinct([column.name for column in columns])
    # In slices through Python, whose errors carry their cause, such as a closed pipe.
    whole = pl.DataFrame(columns)
    for start in range(0, max(1, len(whole)), _ROWS_AT_ONCE):
        part = whole.slice(start, _ROWS_AT_ONCE)
        stream.write(
            part.write_csv(separator=separator, include_header=has_header and start == 0).encode()
        )


def _as_plain_text(texts: pl.Series) -> pl.Series:
    is_formula = (texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)).fill_null(False)
    return ("'" + texts).zip_with(is_formula, texts) if is_formula.any() else texts
