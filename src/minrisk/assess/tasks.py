"""Whether a target holds classes or numbers, and what to do with rows that lack one."""

import dataclasses

import numpy as np
from sklearn.utils import _safe_indexing

from minrisk.core.errors import require
from minrisk.core.settings import one_of
from minrisk.core.typing import Costs, TableLike, VectorLike
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import NUMBER
from minrisk.tables.series import read_series
from minrisk.tables.targets import (
    FEW_VALUES,
    distinct_values,
    flatten,
    holds_classes,
    read_labels,
    read_response,
    read_weights,
)

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")


def task_of(is_class: bool) -> str:
    return CLASSIFICATION if is_class else REGRESSION


def choose_task(y: VectorLike, costs: object, task: str | None) -> tuple[str, list[str]]:
    """With a note, where it could have gone the other way."""
    if task is not None:
        return one_of("task", task, TASKS), []
    task = task_of(bool(costs) or holds_classes(y))
    series = read_series(flatten(y, "y"))
    count = len(distinct_values(series.values))
    note = f"The target has {count:,} values, so this is {task}. To override: task=, --task."
    return task, [note] if series.kind == NUMBER or count > FEW_VALUES else []


def read_for_task(
    X: TableLike,
    y: VectorLike,
    task: str,
    costs: Costs | None,
    sample_weight: VectorLike | None,
    groups: VectorLike | None,
    unlabelled: str,
) -> tuple[Dataset, list[str]]:
    read = read_labels if task == CLASSIFICATION else read_response
    y = flatten(y, "y")
    notes = []
    is_known = ~np.isnan(read_series(y).values)
    if one_of("unlabelled", unlabelled, ("drop", "error")) == "error" or is_known.all():
        target = read(y)
    else:  # such a row borrows a target and a group, and has no weight
        require(is_known.any(), "No row has a target.")
        target = read(_safe_indexing(y, np.flatnonzero(is_known)))
        target = dataclasses.replace(target, values=target.values[is_known.cumsum() - 1])
        sample_weight = read_weights(sample_weight, len(is_known)) * is_known
        if groups is not None:
            groups = _safe_indexing(groups, np.flatnonzero(is_known)[is_known.cumsum() - 1])
        notes = [f"Left out {(~is_known).sum():,} of {len(is_known):,} rows, which have no target."]
    return Dataset.read(X, target, costs, sample_weight, groups, keep_sparse=True), notes


def require_learnable(data: Dataset) -> None:
    if data.n_classes:
        counts = np.bincount(data.target.values)
        require(
            np.count_nonzero(counts) > 1,
            "Every row is of one class, so there is nothing to compare.",
        )
        require(
            len(data) < FEW_VALUES or 2 * np.count_nonzero(counts == 1) <= len(data),
            "Most rows have a target that no other has, so it cannot be learnt as classes.",
        )
