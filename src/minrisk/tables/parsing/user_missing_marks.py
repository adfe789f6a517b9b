"""Empties the cells that hold what the user says is missing."""

from collections.abc import Sequence

import polars as pl

from minrisk.tables.parsing.missing_and_booleans import numbers_among
from minrisk.tables.schema import loose


def without_marks(cells: pl.DataFrame, marks: Sequence[str]) -> pl.DataFrame:
    """A number matches however it is written, so -999 also takes -999.0 and -999,00."""
    words = list(map(loose, marks))
    numbers = list(numbers_among(words))

    def cleared(column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric():
            kind = pl.Float32 if column.dtype == pl.Float32 else pl.Float64
            is_mark = column.cast(kind).is_in(pl.Series(numbers, dtype=kind).implode())
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
            texts = column.cast(pl.String).str.strip_chars().str.to_lowercase()
            # 99,000 is more likely thousands than the mark 99.
            pointed = texts.str.replace(r",(\d{1,2}|\d{4,})$", ".$1")
            values = pointed.cast(pl.Float64, strict=False)
            is_mark = texts.is_in(words) | values.is_in(numbers)
        else:
            return column
        return pl.select(
            pl.when(is_mark).then(None).otherwise(column).alias(column.name)
        ).to_series()

    return cells.with_columns(map(cleared, cells)) if words else cells
