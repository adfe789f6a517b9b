"""The encoded rows that distances are measured between."""

import numpy as np

from minrisk.core.errors import require
from minrisk.core.setting_checks import flag, generator
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS, Encoding

LARGEST = 1e140  # its square, summed over any number of columns, is finite
TOO_FAR = f"A row is too far out, beyond {LARGEST:g}, for its distances to be measured."


def learn_encoding(data: Dataset, scale: bool, n_jobs: int | None) -> Encoding:
    encoding = Encoding.learn(data.table, data.weights, flag("scale", scale), FEW_LEVELS, n_jobs)
    return encoding if scale else encoding.in_given_units()


def coordinates(encoding: Encoding, matrix: Array, n_jobs: int | None) -> Array:
    return within_reach(encoding.apply(matrix, n_jobs))


def within_reach(rows: Array) -> Array:
    require(max(-rows.min(initial=0), rows.max(initial=0)) < LARGEST, TOO_FAR)
    return rows


def check_rows(rows: Array, weights: Array, n_columns: int, largest: float = LARGEST) -> None:
    """For a model that is being loaded."""
    require(
        rows.dtype == weights.dtype == float
        and rows.shape == (len(weights), n_columns)
        and weights.shape == (len(rows),)
        and rows.size
        and (np.abs(rows) < largest).all()
        and ((weights > 0) & np.isfinite(weights)).all(),
        "its rows do not match its columns and weights",
    )


def rows_to_test(data: Dataset, most_rows: int, random_state: object) -> Array:
    """All of them, or a seeded sample if they are too many."""
    if len(data) <= most_rows:
        return np.arange(len(data))
    return np.sort(generator(random_state).choice(len(data), most_rows, replace=False))
