"""Writes a table to a file."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from minrisk.core.errors import InputError
from minrisk.core.files import replacing
from minrisk.tables.reading import is_parquet
from minrisk.tables.schema import require_distinct

_ROWS_AT_ONCE = 100_000
_FORMULA = r"^\s*[=+\-@]\s*\S"
_NUMBER = r"^\s*[-+]\s*[$€£¥]?[\d.,' ]+([eE][-+]?\d+)?\s*[%$€£¥]?\s*$|^-+$"


def write_table(table: pl.DataFrame, path: Path) -> None:
    """As Parquet, TSV or CSV, by the file's ending."""
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".json", ".gz", ".zip", ".feather"):
        raise InputError(f"{path}: A table is written as .csv, .tsv or .parquet.")
    with replacing(path) as stream:
        if is_parquet(path):
            table.write_parquet(stream)
        else:
            write_delimited(table, stream, "\t" if path.suffix.lower() in (".tsv", ".tab") else ",")


def write_delimited(table: pl.DataFrame, stream: BinaryIO, separator: str = ",") -> None:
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
        stream.write(part.write_csv(separator=separator, include_header=start == 0).encode())


def _as_plain_text(texts: pl.Series) -> pl.Series:
    is_formula = (texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)).fill_null(False)
    return ("'" + texts).zip_with(is_formula, texts) if is_formula.any() else texts
