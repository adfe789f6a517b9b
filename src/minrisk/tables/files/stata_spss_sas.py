"""Reads the files of Stata, SPSS and SAS, with their value labels."""

from pathlib import Path
from typing import Any

import polars as pl

from minrisk.core.errors import InputError
from minrisk.tables.arrow import as_level_names

#: The function of pyreadstat for each ending.
READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
#: The label of each code.
ValueLabels = dict[Any, str]


def read_statistical(
    path: Path, encoding: str | None
) -> tuple[pl.DataFrame, dict[str, ValueLabels]]:
    """The codes, and by column their labels. What the file declares as missing is null."""
    try:
        import pyreadstat
    except ImportError:
        raise ImportError(
            "Reading Stata, SPSS and SAS files needs pyreadstat: pip install 'minrisk[readstat]'."
        ) from None

    read = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        with path.open("rb") as stream:
            cells, described = read(stream, encoding=encoding, output_format="polars")
        label_sets = described.value_labels
        if path.suffix.lower() == ".sas7bdat":  # SAS keeps its labels in a catalogue apart
            for catalogue in path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat"):
                if catalogue.is_file():
                    _, formats = pyreadstat.read_sas7bcat(catalogue, encoding, "polars")
                    label_sets = label_sets | formats.value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"It cannot be read as a {path.suffix} file: {error}.") from None
    labels = {
        name: label_sets[label_set]
        for name, label_set in described.variable_to_label.items()
        if label_sets.get(label_set)
    }
    blanks_as_null = pl.col(pl.String).replace("", None)  # their only mark for missing text
    return cells.with_columns(blanks_as_null, pl.col(pl.Float64).fill_nan(None)), labels


def with_labels(codes: pl.Series, labels: ValueLabels, must_be_levels: bool) -> pl.Series:
    """As levels in the order of their codes, unless numbers have labels for only some values."""
    is_text = codes.dtype == pl.String
    if not (is_text or codes.dtype.is_numeric()):
        return codes
    # Stata's labels for .a and its other missing values have letters for codes.
    labels = {code: label for code, label in labels.items() if isinstance(code, str) == is_text}
    used = codes.drop_nulls().unique()
    names = dict(zip(used, as_level_names(used), strict=True))
    if not (is_text or must_be_levels or names.keys() <= labels.keys()):
        return codes
    names |= {code: label for code, label in labels.items() if label}
    levels = pl.Enum([*dict.fromkeys(names[code] for code in sorted(names))])
    return codes.replace_strict(used, [names[code] for code in used], return_dtype=pl.String).cast(
        levels
    )
