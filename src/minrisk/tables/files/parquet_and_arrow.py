"""Reads Parquet and Arrow files, and folders of Parquet files."""

import errno
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.core.errors import InputError, require
from minrisk.core.running.memory_guard import require_memory
from minrisk.tables.arrow import polars_from_arrow, stored_index
from minrisk.tables.schema import require_distinct

_ARROW = (".arrow", ".feather", ".ipc")
_BYTES_A_CELL = 8


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".parq", ".pq")


def is_columnar(path: Path) -> bool:
    is_folder = path.is_dir() and str(path) != "-"
    return is_parquet(path) or path.suffix.lower() in _ARROW or is_folder


def read_columnar(path: Path, size: int | None) -> Iterator[tuple[pl.DataFrame, list[str]]]:
    """Chunks of about so many bytes, or one of all the rows; with the stored index's names."""
    import pyarrow as pa

    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    is_arrow = path.suffix.lower() in _ARROW
    try:
        for table in _tables(path, "arrow" if is_arrow else "parquet", size):
            require_distinct(table.schema.names)
            index = stored_index(table.schema)
            names = [
                name
                for name in table.schema.names
                if not re.fullmatch("__.+__", name) or name not in index
            ]
            columns = {
                name: polars_from_arrow(table[name], table.field(name).metadata) for name in names
            }
            yield pl.DataFrame(columns), index
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        kind = "Arrow" if is_arrow else "Parquet"
        raise InputError(f"It cannot be read as {kind}: {str(error).strip()}") from None


def _tables(path: Path, kind: str, size: int | None) -> Iterator[Any]:
    import pyarrow.parquet

    if kind == "parquet" and path.is_file():  # a dataset would import pandas, which takes longer
        file = pyarrow.parquet.ParquetFile(path)
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        whole, batches = file.read, file.iter_batches
    else:
        dataset = _dataset(path, kind)
        schema, n_rows = dataset.schema, dataset.count_rows()
        whole, batches = dataset.to_table, dataset.to_batches
    bytes_a_row = _BYTES_A_CELL * max(1, len(schema))
    if size is None or n_rows * bytes_a_row <= size:
        require_memory(n_rows * bytes_a_row, "Its cells")
        yield whole()
    else:
        yield from batches(batch_size=1 + size // bytes_a_row)


def _dataset(path: Path, kind: str) -> Any:
    """A folder such as year=2027 gives a column, and part 2 comes before part 10."""
    import pyarrow as pa
    import pyarrow.dataset

    files = pyarrow.dataset.dataset(path, schema=pa.schema([]), format=kind).files
    require(files, "It is a folder with no Parquet files.")
    files.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    where = {"format": kind, "partitioning": "hive", "partition_base_dir": path.as_posix()}
    dataset = pyarrow.dataset.dataset(files, **where)
    # By itself it would take every file to have the columns of the first.
    schemas = [dataset.schema, *(part.physical_schema for part in dataset.get_fragments())]
    return pyarrow.dataset.dataset(
        files, pa.unify_schemas(schemas, promote_options="permissive"), **where
    )
