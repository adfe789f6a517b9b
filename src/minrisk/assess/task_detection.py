"""Whether a target holds classes or numbers, and the rows read for that task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minrisk.assess.cross_validation import predicts_classes
from minrisk.assess.method_registry import METHODS
from minrisk.base.model_adapter import take_rows
from minrisk.core.errors import require
from minrisk.core.losses import named_loss
from minrisk.core.notes import Note
from minrisk.core.setting_checks import one_of
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.core.weighting import AUTO, COUNTS
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding
from minrisk.tables.frame_columns import Series, read_series
from minrisk.tables.frames import as_table
from minrisk.tables.missing_targets import labelled_rows
from minrisk.tables.schema import NUMBER
from minrisk.tables.targets import (
    FEW_VALUES,
    distinct_values,
    flatten,
    holds_classes,
    read_labels,
    read_response,
    read_weights,
    require_length,
)

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
_MOST_DIGITS = 10
_MOST_ROWS_SURVEYED, _MOST_COLUMNS_SURVEYED = 5000, 200


def task_of(is_class: bool) -> str:
    return CLASSIFICATION if is_class else REGRESSION


def choose_task(
    X: TableLike, y: VectorLike, task: str | None, costs: object, loss: str | None, methods: Any
) -> tuple[str, list[str]]:
    """With a note, where it could have gone the other way."""
    task = None if task is None else one_of("task", task, TASKS)
    if isinstance(methods, Mapping):
        tasks = {task_of(predicts_classes(model)) for model in methods.values()}
        require(len(tasks | {task} - {None}) < 2, "The models given must all suit the one task.")
        task = next(iter(tasks), task)
    if task is not None:
        return task, []
    series = read_series(flatten(y, "y"))
    distinct = distinct_values(series.values)
    settled = _settled_by(costs, loss, methods)
    if settled is not None and series.kind == NUMBER and not (settled and (distinct % 1).any()):
        return task_of(settled), []
    task = task_of(bool(costs) or (holds_classes(y) and not _are_counts(X, series, distinct)))
    found = f"The target has {len(distinct):,} values, so this is {task}."
    note = Note(found, "To override: task=, --task.")
    return task, [note] if series.kind == NUMBER or len(distinct) > FEW_VALUES else []


def _settled_by(costs: object, loss: str | None, methods: Any) -> bool | None:
    """Whether they are for classes, or None if they suit either task."""
    if costs or loss is not None:
        return bool(costs) or named_loss(loss).is_for_classes
    named = [METHODS[name] for name in np.ravel(methods or []).tolist() if name in METHODS]
    kinds = {not each.for_numbers for each in named if not (each.for_classes and each.for_numbers)}
    return kinds.pop() if len(kinds) == 1 else None


def _are_counts(X: TableLike, y: Series, distinct: Array) -> bool:
    """Over ten whole numbers in a run are, unless the columns show that their order means nothing.

    Von Neumann's ratio of the means of successive values is near 1 for codes, and near 0 for
    amounts. It is asked only where those means differ by more than chance.
    """
    if y.kind != NUMBER or len(distinct) <= _MOST_DIGITS or np.ptp(distinct) >= 2 * len(distinct):
        return False
    table = as_table(X, keep_sparse=True)
    require_length(y.values, len(table), "y")
    rows = np.flatnonzero(~np.isnan(y.values))
    rows = rows[:: 1 + len(rows) // _MOST_ROWS_SURVEYED]
    sample = table.take(rows).select(np.arange(min(table.matrix.shape[1], _MOST_COLUMNS_SURVEYED)))
    terms = Encoding.learn(sample, np.ones(len(rows))).apply(sample.matrix)
    _, codes, sizes = np.unique(y.values[rows], return_inverse=True, return_counts=True)
    means = np.array([terms[codes == k].mean(axis=0) for k in range(len(sizes))]) - terms.mean(0)
    between = (sizes[:, None] * means**2).sum() / max(1, len(sizes) - 1)
    steps = (np.diff(means, axis=0) ** 2).sum(axis=1) / (1 / sizes[1:] + 1 / sizes[:-1])
    return bool(between <= 2 * terms.var(axis=0).sum() or steps.mean() < 0.5 * between)


def read_for_task(
    X: TableLike,
    y: VectorLike,
    task: str,
    costs: Costs | None,
    loss: str | None,
    sample_weight: VectorLike | None,
    groups: VectorLike | None,
) -> tuple[Dataset, list[str]]:
    read = read_labels if task == CLASSIFICATION else read_response
    y = flatten(y, "y")
    is_known, notes = labelled_rows(y)
    if is_known.all():
        target = read(y)
    else:  # a row without a target borrows another's, and its group, and has no weight
        lenders = np.flatnonzero(is_known)[is_known.cumsum() - 1]

        def borrowed(vector: VectorLike, what: str) -> VectorLike:
            require_length(flatten(vector, what), len(is_known), what)
            return take_rows(vector, lenders)

        target = read(borrowed(y, "y"))
        if sample_weight is not None and not np.isscalar(sample_weight):
            sample_weight = borrowed(sample_weight, "sample_weight")
        sample_weight = read_weights(sample_weight, len(is_known)) * is_known
        groups = None if groups is None else borrowed(groups, "groups")
    return Dataset.read(X, target, costs, sample_weight, groups, True, loss), notes


def weighting_notes(data: Dataset, weighting: str) -> list[str]:
    if weighting != AUTO or (data.weights == 1).all():
        return []
    kind = "counts of rows" if data.weighting == COUNTS else "sampling weights"
    return [Note(f"The weights are taken as {kind}.", "To override: weighting=, --weighting.")]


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
