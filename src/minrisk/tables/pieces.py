"""Reads a file a piece at a time, so that it can be larger than memory."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from minrisk.tables import formats
from minrisk.tables.delimited import read_cells_in_turn
from minrisk.tables.reading import TableFile, is_parquet, parquet_errors, without_row_labels

BYTES_A_PIECE = 1 << 25
_CELLS_A_BYTE = 1 / 8
_ROWS_BORROWED = 2000


class Piece(NamedTuple):
    """After its own rows come some of the first piece's, so that doubts are settled as there."""

    source: TableFile
    n_rows: int


def read_pieces(
    path: Path, sheet: str | None, encoding: str | None, decimal: str | None
) -> Iterator[Piece]:
    """There is always at least one. A workbook or a LIBSVM file is never divided."""
    path = path.expanduser()
    if is_parquet(path) and path.is_file():
        yield from _parquet_pieces(path)
    elif is_parquet(path) or path.suffix.lower() in formats.WORKBOOKS:
        source = TableFile.open(path, sheet, encoding, decimal)
        yield Piece(source, len(source.cells))
    else:
        yield from _text_pieces(formats.read_blocks(path, encoding, BYTES_A_PIECE))


def _parquet_pieces(path: Path) -> Iterator[Piece]:
    with parquet_errors():
        whole = without_row_labels(pl.scan_parquet(path, glob=False, hive_partitioning=False))
        n_rows = whole.select(pl.len()).collect().item()
        size = 1 + int(BYTES_A_PIECE * _CELLS_A_BYTE / (1 + whole.collect_schema().len()))
        for start in range(0, max(1, n_rows), size):
            cells = whole.slice(start, size).collect()
            yield Piece(TableFile(cells, None), len(cells))


def _text_pieces(blocks: Iterator[str]) -> Iterator[Piece]:
    first = next(blocks)
    if formats.is_libsvm(first):
        cells = formats.read_libsvm("".join([first, *blocks]))
        yield Piece(TableFile(cells, None, omits_zeros=True), len(cells))
        return
    borrowed = None
    for cells, separator in read_cells_in_turn(itertools.chain([first], blocks)):
        yield Piece(
            TableFile(cells if borrowed is None else cells.vstack(borrowed), separator), len(cells)
        )
        if borrowed is None:
            borrowed = cells.sample(min(len(cells), _ROWS_BORROWED), seed=0)
