"""Reads Parquet and Arrow files, and folders of Parquet files."""

import base64
import errno
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.core.errors import InputError, require
from minrisk.core.running.memory_guard import require_memory
from minrisk.tables.arrow import is_unordered_dictionary, polars_from_arrow, stored_index
from minrisk.tables.files.file_cells import TableFile
from minrisk.tables.schema import require_distinct

_ARROW = (".arrow", ".feather", ".ipc")
_BYTES_A_CELL = 8


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".parq", ".pq")


def is_columnar(path: Path) -> bool:
    is_folder = path.is_dir() and str(path) != "-"
    return is_parquet(path) or path.suffix.lower() in _ARROW or is_folder


def read_columnar(path: Path, size: int | None) -> Iterator[TableFile]:
    """Chunks of about so many bytes, or one of all the rows."""
    import pyarrow as pa

    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    is_arrow = path.suffix.lower() in _ARROW
    try:
        for table, written in _tables(path, "arrow" if is_arrow else "parquet", size):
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
            categories = [field.name for field in written if is_unordered_dictionary(field.type)]
            yield TableFile(pl.DataFrame(columns), index=index, categories=categories)
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        kind = "Arrow" if is_arrow else "Parquet"
        raise InputError(f"It cannot be read as {kind}: {str(error).strip()}") from None


def _tables(path: Path, kind: str, size: int | None) -> Iterator[tuple[Any, Any]]:
    """Each with the schema that it had before it was written."""
    import pyarrow.parquet

    if kind == "parquet" and path.is_file():  # a dataset would import pandas, which takes longer
        file = pyarrow.parquet.ParquetFile(path)
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        whole, batches, written = file.read, file.iter_batches, _as_written(file.metadata)
    else:
        dataset = _dataset(path, kind)
        schema, n_rows = dataset.schema, dataset.count_rows()
        whole, batches = dataset.to_table, dataset.to_batches
        written = schema if kind == "arrow" else _as_written(next(dataset.get_fragments()).metadata)
    bytes_a_row = _BYTES_A_CELL * max(1, len(schema))
    if size is None or n_rows * bytes_a_row <= size:
        require_memory(n_rows * bytes_a_row, "Its cells")
        yield whole(), written
    else:
        yield from ((each, written) for each in batches(batch_size=1 + size // bytes_a_row))


def _as_written(metadata: Any) -> Any:
    """pyarrow gives back only categories of text, but the file's own schema lists them all."""
    import pyarrow as pa

    stored = (metadata.metadata or {}).get(b"ARROW:schema")
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else []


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
