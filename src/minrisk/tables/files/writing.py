"""Writes a table to a file."""

import bz2
import contextlib
import functools
import gzip
import lzma
import math
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from minrisk.core.atomic_write import replacing
from minrisk.core.errors import InputError
from minrisk.core.running.executor import run_tasks
from minrisk.core.temporary_files import scratch_in
from minrisk.tables.files.parquet_and_arrow import is_parquet
from minrisk.tables.schema import require_distinct

_ROWS_AT_ONCE = 100_000
_FORMULA = r"^\s*[=+\-@]\s*\S"
_NUMBER = r"^\s*[-+]\s*[$€£¥]?[\d.,' ]+([eE][-+]?\d+)?\s*[%$€£¥]?\s*$|^-+$"
_PACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    # By default, gzip would record the time and the draft's name.
    ".gz": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    ".bz2": functools.partial(bz2.open, mode="wb"),
    ".xz": functools.partial(lzma.open, mode="wb"),
}
#: Endings that promise something other than delimited text.
_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|(nd)?json|jsonl|xml|html?|feather|arrows?|ipc|orc|avro|h5|hdf5?|np[yz]|pkl"
    r"|pickle|db|sqlite3?|duckdb|arff|(lib)?svm|dta|sav|sas7bdat|xpt|rds|rdata|mat"
    r"|zip|7z|rar|tar|tgz|gz|gzip|bz2|xz|lzma|lz4|zstd?|br|snappy|z)"
)


def write_table(chunks: Iterable[pl.DataFrame], path: Path | None) -> None:
    """As Parquet, TSV or CSV, by the file's ending; or for None or -, CSV to standard output."""
    if path is None or path == Path("-"):
        _write_text(chunks, sys.stdout.buffer, ",")
        return
    packer = _PACKERS.get(path.suffix.lower())
    unpacked = Path(path.stem) if packer else path
    suffix = unpacked.suffix.lower()
    if _OTHER_FORMATS.fullmatch(suffix) or (packer and is_parquet(unpacked)):
        raise InputError(
            f"{path}: A table is written as .csv, .tsv or .parquet. The first two can be packed, "
            "as .gz, .bz2 or .xz."
        )
    with replacing(path) as file, (packer or contextlib.nullcontext)(file) as stream:
        if is_parquet(path):
            _write_parquet(chunks, stream, path.parent)
        else:
            _write_text(chunks, stream, "\t" if suffix in (".tsv", ".tab") else ",")


def _write_parquet(chunks: Iterable[pl.DataFrame], stream: BinaryIO, near: Path) -> None:
    """By way of files beside it, since a later chunk may need a wider type for a column."""
    with scratch_in(near.expanduser().absolute()) as folder:
        folder.mkdir(0o700)
        parts, outlines = [], []
        for number, chunk in enumerate(chunks):
            chunk.write_parquet(part := folder / str(number), compression="lz4")
            parts.append(pl.scan_parquet(part, glob=False, hive_partitioning=False))
            outlines.append(pl.DataFrame([each.clear() for each in chunk if each.count()]))
        types: Any = dict(pl.concat(outlines, how="diagonal_relaxed").schema)
        whole = pl.concat([part.cast(types) for part in parts], parallel=False)
        # Off the main thread, which alone can hear a signal.
        run_tasks(whole.sink_parquet, [stream], n_jobs=1, work=math.inf, label="Writing")


def _write_text(chunks: Iterable[pl.DataFrame], stream: BinaryIO, separator: str) -> None:
    """In slices through Python, whose errors carry their cause, such as a closed pipe."""
    for number, table in enumerate(map(_for_spreadsheets, chunks)):
        for start in range(0, max(1, len(table)), _ROWS_AT_ONCE):
            part, has_header = table.slice(start, _ROWS_AT_ONCE), number == start == 0
            stream.write(part.write_csv(separator=separator, include_header=has_header).encode())


def _for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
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
    return pl.DataFrame(columns)


def _as_plain_text(texts: pl.Series) -> pl.Series:
    is_formula = (texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)).fill_null(False)
    return ("'" + texts).zip_with(is_formula, texts) if is_formula.any() else texts
