"""Looks for signs that a table's risks will flatter."""

import collections
from collections.abc import Sequence

import numpy as np

from minrisk.core.errors import listing
from minrisk.core.folds import Fold
from minrisk.core.notes import Note
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.typing import Array
from minrisk.distances.distinct_rows import number_distinct
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import loose

_LEAST_ROWS, _MOST_ROWS_SURVEYED, _MOST_COLUMNS_SUMMED = 20, 5000, 500
#: A column gives the target away if, in its order, neighbours differ by this share of chance.
_LEAK_SHARE = 0.15
#: Columns give it away together if they leave this share of its SD, which rounding may.
_LEFT_BY_ROUNDING = 1e-3


def leaking_columns(data: Dataset, rng: np.random.Generator) -> list[str]:
    """The columns that alone predict the target, by a statistic like Chatterjee's correlation."""
    if data.table.is_sparse or len(data) < _LEAST_ROWS:
        return []
    rows = rng.permutation(len(data))[:_MOST_ROWS_SURVEYED]
    y, schema = data.target.values[rows], data.table.schema
    if data.n_classes:
        chance = 1 - ((np.bincount(y) / len(y)) ** 2).sum()
    else:
        y = np.sort(y).searchsorted(y) / len(y)
        chance = 2 * y.var()
    if chance * len(y) < 5:  # too few rows differ to tell
        return []
    steps = (np.diff(y[values.argsort(kind="stable")]) for values in data.table.matrix[rows].T)
    shares = [np.mean(step != 0 if data.n_classes else step**2 * 5) / chance for step in steps]
    times = np.zeros(0) if data.times is None else data.times
    return [
        schema.name(j)
        for j, share in enumerate(shares)
        # A slow drift follows its clock closely, and forward folds have allowed for that.
        if share < _LEAK_SHARE and not np.array_equal(data.table.matrix[:, j], times)
    ]


def terms_of_formula(data: Dataset, rng: np.random.Generator) -> list[str]:
    """The numeric columns of which the target is a weighted sum or a product, if it is either."""
    schema = data.table.schema
    columns = np.flatnonzero(~schema.is_category)
    if data.n_classes or data.table.is_sparse or len(columns) > _MOST_COLUMNS_SUMMED:
        return []
    rows = rng.permutation(len(data))[:_MOST_ROWS_SURVEYED]
    X, y = data.table.matrix[rows][:, columns].astype(float), data.target.values[rows]
    with np.errstate(all="ignore"), single_threaded_blas():
        terms = _terms_of_sum(X, y) or _terms_of_sum(np.log(X), np.log(y))
    return [schema.name(columns[j]) for j in terms]


def _terms_of_sum(X: Array, y: Array) -> list[int]:
    [usable] = np.nonzero(np.isfinite(X).mean(axis=0) > 0.8)
    cells = np.c_[X[:, usable], y]
    cells = cells[np.isfinite(cells).all(axis=1)]
    if len(cells) < cells.shape[1] + _LEAST_ROWS or not np.ptp(cells[:, -1]):
        return []
    cells = np.nan_to_num((cells - cells.mean(axis=0)) / cells.std(axis=0), posinf=0, neginf=0)
    slopes = np.linalg.lstsq(cells[:, :-1], cells[:, -1])[0]
    left = (cells[:, -1] - cells[:, :-1] @ slopes).std()
    if left > _LEFT_BY_ROUNDING:
        return []
    return usable[np.abs(slopes) > max(3 * left, 1e-6)].tolist()


def count_copies_across_folds(cells: Array, folds: Sequence[Fold]) -> int:
    """How many tested rows have a copy among the rows that they are tested on."""
    numbers, firsts = number_distinct(np.where(np.isnan(cells), np.nan, cells + 0.0))
    copies = (
        np.bincount(numbers[train], minlength=len(firsts))[numbers[test]] for train, test in folds
    )
    return sum(int(np.count_nonzero(each)) for each in copies)


def _surprising_copies(data: Dataset, folds: Sequence[Fold], rng: np.random.Generator) -> int:
    """Or 0, if shuffled columns would give about as many: with few values, rows must repeat."""
    if data.table.is_sparse:
        return 0
    cells = np.c_[data.table.matrix, data.target.values]
    if (count := count_copies_across_folds(cells, folds)) <= 0.01 * len(data):
        return 0
    return count * (count > 2 * count_copies_across_folds(rng.permuted(cells, axis=0), folds))


def warnings_for(data: Dataset, folds: Sequence[Fold], rng: np.random.Generator) -> list[str]:
    found, classes = [], data.target.classes
    labels = [] if classes is None else classes.tolist()
    spellings = collections.Counter(loose(str(label)) for label in labels)
    if alike := [label for label in labels if spellings[loose(str(label))] > 1]:
        found.append(
            f"The classes {listing(alike)} differ only in letter case or spaces. "
            "If they are the same, respell them."
        )
    if len(names := terms_of_formula(data, rng)) > 1:
        found.append(
            f"The target can be worked out exactly from {listing(names)} together. If they are "
            "not known until it is, drop them."
        )
    elif names := leaking_columns(data, rng):
        found.append(
            f"{listing(names)} alone predicts the target almost perfectly. If it is not known "
            "until the outcome is, drop it."
        )
    if count := _surprising_copies(data, folds, rng):
        copies = f"{count:,} rows have an exact copy"
        found.append(
            Note(
                f"{copies} in another fold. If copies are the same case, the risks are too low:",
                "remove them, or put them in one group.",
                in_report=f"{copies} among those that the model learnt from. If copies are the "
                "same case, the model looks better than it is.",
            )
        )
    return found
