"""What becomes of rows that have no target."""

import numpy as np

from minrisk.core.errors import InputError, require
from minrisk.core.setting_checks import one_of
from minrisk.core.typing import Array, VectorLike
from minrisk.tables.frame_columns import as_levels, read_series
from minrisk.tables.targets import flatten, name_of

_MISSING_CLASS = "(missing)"


def settle_unlabelled(y: VectorLike, action: str, is_regression: bool) -> VectorLike:
    """Refuse them or make them a class. To "drop" them is left to `labelled_rows`."""
    if one_of("unlabelled", action, ("drop", "error", "class")) == "drop":
        return y
    series = read_series(flatten(y, "y"))
    is_missing = np.isnan(series.values)
    if not is_missing.any():
        return y
    if action == "error":
        raise InputError(
            f"{_name(y)} is missing in {is_missing.sum():,} of {len(is_missing):,} rows. It has "
            f"no value in row {is_missing.argmax() + 1}, counting from 1."
        )
    require(not is_regression, "In regression, rows without a target cannot be a class.")
    import polars as pl

    series = as_levels(series)
    codes = np.nan_to_num(series.values, nan=len(series.levels)).astype(np.intp)
    return pl.Series(name_of(y) or "", [*series.levels, _MISSING_CLASS])[codes]


def labelled_rows(y: VectorLike) -> tuple[Array, list[str]]:
    """Whether each row has a target, and a note on any that have none."""
    is_known = ~np.isnan(read_series(y).values)
    if is_known.all():
        return is_known, []
    require(is_known.any(), f"No row has a target: {_name(y)} is missing in all.")
    n_missing = np.count_nonzero(~is_known)
    return is_known, [f"Left out {n_missing:,} of {len(is_known):,} rows, which have no target."]


def _name(y: VectorLike) -> str:
    return f"Column {name_of(y)!r}" if name_of(y) else "y"
