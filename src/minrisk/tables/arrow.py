"""Takes from Arrow what polars alone would lose or refuse."""

import json
import re
from typing import Any

#: pandas stores a period as a count from 1970. In NumPy's units: its length, and where 0 starts.
_PERIODS = {
    "Y-DEC": ("Y", 1, 0),
    "A-DEC": ("Y", 1, 0),
    "Q-DEC": ("M", 3, 0),
    "M": ("M", 1, 0),
    "W-SUN": ("D", 7, -10),
    "D": ("D", 1, 0),
    "h": ("h", 1, 0),
    "min": ("m", 1, 0),
    "s": ("s", 1, 0),
}


def stored_index(schema: Any) -> list[str]:
    """The columns in which pandas or Dask stored a frame's index."""
    described = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    unnamed = re.compile(r"__(index_level_\d+|null_dask_index)__")
    return [name for name in schema.names if name in described or unnamed.fullmatch(name)]


def is_unordered_dictionary(arrow_type: Any) -> bool:
    return getattr(arrow_type, "ordered", None) is False


def polars_from_arrow(column: Any, metadata: dict[bytes, bytes] | None = None) -> Any:
    """An ordered dictionary becomes an Enum, which keeps its order. `metadata` is its field's."""
    import polars as pl
    import pyarrow as pa

    frequency = _period_frequency(column.type, metadata or {})
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if frequency in _PERIODS:
        unit, length, first = _PERIODS[frequency]
        numbers = pl.Series(column)
        starts = (numbers.fill_null(0).to_numpy() * length + first).astype(f"M8[{unit}]")
        return pl.Series(starts.astype("M8[us]")).set(numbers.is_null(), None)
    if pa.types.is_decimal256(column.type):
        column = column.cast(pa.float64())
    elif pa.types.is_timestamp(column.type) and (column.type.tz or "").startswith(("+", "-")):
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    series = pl.Series(column)
    if not getattr(column.type, "ordered", False):
        return series
    chunks = getattr(column, "chunks", [column])
    levels = pl.concat([pl.Series(chunk.dictionary) for chunk in chunks] or [series])
    names = as_level_names(levels).drop_nulls().unique(maintain_order=True)
    return as_level_names(series).cast(pl.Enum(names))


def _period_frequency(arrow_type: Any, metadata: dict[bytes, bytes]) -> str | None:
    """Until pandas has told Arrow of its type for periods, that type is left in the metadata."""
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return getattr(arrow_type, "freq", None)


def as_level_names(values: Any) -> Any:
    """A polars series as text, in which 3 and 3.0 are one level."""
    import polars as pl

    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)
