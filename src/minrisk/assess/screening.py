"""Looks over a table for columns to leave out, and for signs that its risks will flatter."""

import collections
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.core.errors import listing
from minrisk.core.folds import Fold
from minrisk.core.typing import Array
from minrisk.distances.distinct import number_distinct
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import CATEGORY, NUMBER, Table, loose

CONSTANT, COUNTER, IDENTIFIER = "constant", "row counter", "identifier"
_LEAST_ROWS, _MOST_ROWS_SURVEYED = 20, 5000
_NEARLY_ALL = 0.95
_KEY_NAME = re.compile(r"(^|[\W_])(?i:id|key|uuid)\W*$|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|number|index|row|obs)\W*$|^(Unnamed: 0|column_1)$")
#: A column gives the target away if, in its order, neighbours differ by this share of chance.
_GIVEN_AWAY = 0.15


def screen(data: Dataset, keep: Any = ()) -> tuple[Dataset, dict[str, str]]:
    """Without the columns that cannot predict a new row, and with the reason for each.

    `keep` names some to keep all the same, or is True for all. Columns without names must keep
    their places, and so are made constant instead.
    """
    table, schema = data.table, data.table.schema
    if keep is True or table.is_sparse:
        return data, {}
    kept = schema.places(keep) if keep is not None and keep is not False and np.size(keep) else []
    reasons = {
        j: reason
        for j, values in enumerate(table.matrix.T)
        if j not in kept and (reason := _reason(values, schema.kinds[j], schema.name(j)))
    }
    if len(reasons) == len(schema.kinds):  # with nothing else to go by, a counter is the predictor
        reasons = {}
    is_left_out = np.isin(np.arange(len(schema.kinds)), list(reasons))
    if schema.names is not None:
        table = table.select(np.flatnonzero(~is_left_out))
    elif {*reasons.values()} - {CONSTANT}:
        table = Table(np.where(is_left_out, 0, table.matrix), schema).without_unused_levels()
    return dataclasses.replace(data, table=table), {
        schema.name(j): reason for j, reason in reasons.items()
    }


def _reason(values: Array, kind: str, name: str) -> str | None:
    first = values[:_LEAST_ROWS]
    if (first % 1 > 0).any() and (first != first[0]).any():  # which spares reading the rest
        return None
    is_missing = np.isnan(values)
    if is_missing.all() or (values == values[0]).all():
        return CONSTANT
    if (
        len(values) < _LEAST_ROWS
        or kind not in (NUMBER, CATEGORY)
        or (values[~is_missing] % 1).any()
    ):
        return None
    distinct = np.unique(values[~is_missing])
    is_key = _KEY_NAME.search(name) is not None
    if kind == CATEGORY:
        return (
            IDENTIFIER if len(distinct) >= (0.5 if is_key else _NEARLY_ALL) * len(values) else None
        )
    if len(distinct) < _NEARLY_ALL * len(values):
        return None
    if np.median(np.diff(distinct)) > 1:
        return IDENTIFIER if is_key else None
    # Years and ranks are consecutive too, so it must count from the start, or be named as a count.
    counts_up = distinct[0] in (0, 1) and (np.diff(values) > 0).all()
    return COUNTER if counts_up or is_key or _COUNTER_NAME.search(name) else None


def left_out_notes(left_out: dict[str, str]) -> list[str]:
    by_reason = {
        reason: [name for name in left_out if left_out[name] == reason]
        for reason in left_out.values()
    }
    parts = [f"{listing(names)} ({reason})" for reason, names in by_reason.items()]
    return [f"Columns left out: {'; '.join(parts)}. To keep one: keep=, --keep."] if parts else []


def giveaways(data: Dataset, rng: np.random.Generator) -> list[str]:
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
    return [schema.name(j) for j, share in enumerate(shares) if share < _GIVEN_AWAY]


def count_straddlers(cells: Array, folds: Sequence[Fold]) -> int:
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
    if (count := count_straddlers(cells, folds)) <= 0.01 * len(data):
        return 0
    return count * (count > 2 * count_straddlers(rng.permuted(cells, axis=0), folds))


def warnings_for(data: Dataset, folds: Sequence[Fold], rng: np.random.Generator) -> list[str]:
    found, classes = [], data.target.classes
    labels = [] if classes is None else classes.tolist()
    spellings = collections.Counter(loose(str(label)) for label in labels)
    if alike := [label for label in labels if spellings[loose(str(label))] > 1]:
        found.append(
            f"The classes {listing(alike)} differ only in letter case or spaces. "
            "If they are the same, respell them."
        )
    if names := giveaways(data, rng):
        found.append(
            f"{listing(names)} alone predicts the target almost perfectly. If it is not known "
            "until the outcome is, drop it."
        )
    if count := _surprising_copies(data, folds, rng):
        found.append(
            f"{count:,} rows have an exact copy in another fold. If copies are the same case, the "
            "risks are too low: remove them, or put them in one group."
        )
    return found
