"""Reads a table from a file: all at once or, since it may be larger than memory, in chunks."""

import dataclasses
import itertools
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.core.atomic_write import PathLike
from minrisk.core.errors import naming, require
from minrisk.tables.files.arff import is_arff, read_arff
from minrisk.tables.files.delimited import read_delimited
from minrisk.tables.files.file_cells import TableFile
from minrisk.tables.files.layout_finder import SEPARATORS
from minrisk.tables.files.libsvm import is_libsvm, read_libsvm
from minrisk.tables.files.options import ReadOptions
from minrisk.tables.files.parquet_and_arrow import is_columnar, read_columnar
from minrisk.tables.files.stata_spss_sas import READERS, read_statistical
from minrisk.tables.files.text_decoding import read_blocks
from minrisk.tables.files.workbooks import WORKBOOKS, read_sheet
from minrisk.tables.parsing.column_dialect import COMMA
from minrisk.tables.schema import CATEGORY

BYTES_A_CHUNK = 1 << 25


def read_table(
    path: PathLike,
    *,
    text: Sequence[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str | float] = (),
    header: bool | None = None,
    like: Any = None,
) -> pl.DataFrame:
    """Read a file into a polars frame, working out its layout and each column's type.

    Where a file could be read in two ways, an `InputError` says why. A column that is mostly
    numbers, dates or times, but has to be read as text, gets a warning.

    Parameters
    ----------
    path : str or Path
        Delimited text, a workbook, a Parquet file or folder, or an Arrow, ARFF, LIBSVM, Stata,
        SPSS or SAS file. "-" is standard input.
    text : names of columns, optional
        These are kept as they are written.
    decimal : {".", ","}, optional
        For a file whose numbers do not tell.
    sheet : str, optional
        Its name, in a workbook with several.
    encoding : str, optional
        For text that has no byte-order mark, and is neither UTF-8 nor Windows-1252.
    missing : words or numbers, optional
        More that mean missing, in any column, such as [-999, "refused"].
    header : bool, optional
        False if no row names the columns, which are then column_1, column_2 and so on. True if
        one does, although it looks like data.
    like : a fitted model, optional
        Its columns are read as they were in training, whatever these rows happen to hold.

    Returns
    -------
    polars.DataFrame

    Examples
    --------
    >>> import minrisk as mr
    >>> mr.read_table("examples/penguins.csv").shape
    (344, 8)
    """
    names = [text] if isinstance(text, str) else list(text)
    require(like is None or hasattr(like, "dialects_"), "like must be a fitted minrisk model.")
    with naming(path):
        options = ReadOptions(header, missing, decimal, sheet, encoding)
        source = open_table(path, options, names if like is None else None)
        trained = {} if like is None else source.for_model(like)
        kinds = (
            source.declared_kinds(source.names)
            | trained
            | dict.fromkeys(source.find(names), CATEGORY)
        )
        table = source.typed(kinds)
    for note in source.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return table


def open_table(
    path: PathLike, options: ReadOptions, as_text: Collection[str] | None = None
) -> TableFile:
    """If `as_text` names all the columns that must stay text, others may be read as numbers."""
    [whole] = _read(Path(path).expanduser(), options, None, as_text)
    return dataclasses.replace(whole, missing=options.missing_marks)


def read_chunks(path: PathLike, options: ReadOptions) -> Iterator[TableFile]:
    """There is always at least one. Only delimited text, Parquet and Arrow are ever divided."""
    for chunk in _read(Path(path).expanduser(), options, BYTES_A_CHUNK, None):
        yield dataclasses.replace(chunk, missing=options.missing_marks)


def _read(
    path: Path, options: ReadOptions, size: int | None, as_text: Collection[str] | None
) -> Iterator[TableFile]:
    suffix = path.suffix.lower()
    if is_columnar(path):
        yield from read_columnar(path, size)
    elif suffix in READERS:
        cells, labels = read_statistical(path, options.encoding)
        yield TableFile(cells, value_labels=labels)
    elif suffix in WORKBOOKS:
        text, stored_numbers = read_sheet(path, options.sheet, options.decimal)
        yield from read_delimited([text.encode()], ",", options, None, stored_numbers)
    else:
        blocks = read_blocks(path, options.encoding, size)
        first = next(blocks)
        blocks = itertools.chain([first], blocks)
        if is_libsvm(first):
            yield TableFile(read_libsvm(b"".join(blocks)), omits_zeros=True)
        elif is_arff(first):
            yield TableFile(read_arff(b"".join(blocks).decode()))
        else:
            as_text = None if options.decimal == COMMA else as_text
            yield from read_delimited(blocks, SEPARATORS, options, as_text)
