"""Turns a file into what the library takes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from minrisk.assess.task_detection import REGRESSION, choose_task
from minrisk.base.estimators import Classifier, Model
from minrisk.cli.option_parsing import parse_costs
from minrisk.cli.options import Reading, Training
from minrisk.cli.output import note
from minrisk.core.errors import InputError, listing, naming, require
from minrisk.core.typing import Array, Costs
from minrisk.tables.column_matching import match_levels
from minrisk.tables.files.file_cells import TableFile
from minrisk.tables.files.options import ReadOptions
from minrisk.tables.files.reading import open_table, read_chunks
from minrisk.tables.missing_targets import labelled_rows, settle_unlabelled
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.parsing.missing_and_booleans import may_mean_missing
from minrisk.tables.schema import CATEGORY, NUMBER
from minrisk.tables.targets import read_labels


class TrainingRows(NamedTuple):
    X: pl.DataFrame
    y: pl.Series
    sample_weight: pl.Series | None
    groups: pl.Series | None
    costs: Costs | None
    task: str
    dialects: dict[str, Dialect]


def read_training(
    file: Path, reading: Reading, asked: Training, methods: Sequence[str] | None
) -> tuple[TrainingRows, list[str]]:
    """With notes on what was decided."""
    text = asked.text or []
    is_regression = asked.task == REGRESSION
    source = open_table(file, ReadOptions(*reading), [*text, *filter(None, [asked.groups])])
    [target] = source.find([asked.target])
    groups, weights = _find(source, asked.groups), _find(source, asked.weights)
    require(
        target not in (groups, weights),
        f"{target!r} cannot be the target and also the groups or weights.",
    )
    dropped = source.find(asked.drop or [])
    names = [name for name in source.names if name not in (target, groups, weights, *dropped)]
    require(names, "No column is left to predict from.")
    kinds = source.declared_kinds([*names, target]) | dict.fromkeys(source.find(text), CATEGORY)
    kinds |= _side_kinds(groups, weights) | ({target: NUMBER} if is_regression else {})
    require(len(source.cells), "It has no rows.")
    table = source.typed(kinds)
    X, y = table[names], settle_unlabelled(table[target], asked.unlabelled, is_regression)
    is_known, _ = labelled_rows(y)
    sample_weight, group_of_row = (
        _side_column(table, each, is_known) for each in (weights, groups)
    )

    chosen, task_notes = choose_task(X, y, asked.task, asked.cost, asked.loss, methods)
    notes = source.notes + task_notes
    notes += [f"Dropped, as asked: {listing(dropped)}."] if dropped else []
    costs = parse_costs(asked.cost, read_labels(y.filter(is_known)).classes) if asked.cost else None
    dialects = source.dialects(kinds)
    return TrainingRows(X, y, sample_weight, group_of_row, costs, chosen, dialects), notes


@contextlib.contextmanager
def model_rows_in(
    file: Path, reading: Reading, model: Model, weights: str | None = None
) -> Iterator[tuple[pl.DataFrame, pl.Series | None]]:
    """The model's columns, and any weights. An error in the block names the file."""
    with naming(file):
        source = open_table(file, ReadOptions(*reading))
        X, weights = source.typed(source.for_model(model, [weights])), _find(source, weights)
        sample_weight = None if weights is None else source.typed({weights: NUMBER})[weights]
        note(*source.notes)
        yield X, sample_weight


@contextlib.contextmanager
def labelled_rows_in(
    file: Path, reading: Reading, model: Model, *names: str | None
) -> Iterator[tuple[Any, ...]]:
    """The same for `_read_labelled`, given the names of the target, groups, weights and time."""
    with naming(file):
        source = open_table(file, ReadOptions(*reading))
        rows = _read_labelled(source, model, *names)
        note(*source.notes)
        yield rows


def _read_labelled(
    source: TableFile,
    model: Model,
    target: str | None,
    groups: str | None,
    weights: str | None,
    time: str | None = None,
) -> tuple[pl.DataFrame, pl.Series, pl.Series | None, pl.Series | None]:
    """The columns, with any time, and the target, weights and groups to evaluate a model on."""
    name = target or model.target_name_
    if name is None:
        raise InputError("The model does not know its target's name. Give it with --target.")
    [target] = source.find([name])
    groups, weights = _find(source, groups), _find(source, weights)
    labels = model.classes_.tolist() if isinstance(model, Classifier) else []
    kind = NUMBER if not labels else CATEGORY if isinstance(labels[0], str) else None
    kinds = source.for_model(model, [target, groups, weights])
    if (time := _find(source, time)) is not None:
        kinds.setdefault(time, None)
    X = source.typed(kinds)
    table = source.typed(_side_kinds(groups, weights) | {target: kind})
    y = _spelt_as(table[target], labels) if kind == CATEGORY else table[target]
    is_known, notes = labelled_rows(y)
    source.notes += notes
    sides = [_side_column(table, each, is_known) for each in (weights, groups)]
    sample_weight, group_of_row = (
        each if each is None else each.filter(is_known) for each in sides
    )
    X, y = X.filter(is_known), y.filter(is_known)
    if labels and (new := [label for label in y.unique().sort() if label not in labels]):
        complaint = (
            f"{target!r} holds {listing(new)}, but the model's classes are {listing(labels)}."
        )
        require(len(new) < y.n_unique(), complaint)
        source.notes.append(f"{complaint} Those rows count as errors.")
    return X, y, sample_weight, group_of_row


def map_chunks(
    file: Path, reading: Reading, function: Callable[[TableFile, int], pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """The function's result for each chunk of a file, given the number of rows before it."""
    n_before = 0
    with naming(file):
        for source in read_chunks(file, ReadOptions(*reading)):
            later = naming(f"Counting from after row {n_before:,}")
            with later if n_before else contextlib.nullcontext():
                result = function(source, n_before)
            note(*source.notes)
            yield result
            n_before += len(source.cells)


def _spelt_as(y: pl.Series, labels: list[str]) -> pl.Series:
    """As with levels, YES stands for yes, and 1.0 for 1."""
    y = y.cast(pl.String)
    written = y.drop_nulls().unique().to_list()
    return y.replace({
        text: None if place is None else labels[place]
        for text, place in zip(written, match_levels(written, labels), strict=True)
        if place is not None or may_mean_missing(text)
    })  # fmt: skip


def _find(source: TableFile, name: str | None) -> str | None:
    return None if name is None else source.find([name])[0]


def _side_kinds(groups: str | None, weights: str | None) -> dict[str, str | None]:
    return {
        name: kind for name, kind in ((groups, CATEGORY), (weights, NUMBER)) if name is not None
    }


def _side_column(table: pl.DataFrame, name: str | None, is_known: Array) -> pl.Series | None:
    """The groups or weights, which each row that has a target must have too."""
    if name is None:
        return None
    column = table[name].fill_nan(None) if table[name].dtype.is_float() else table[name]
    if (is_bare := column.is_null().to_numpy() & is_known).any():
        raise InputError(f"Column {name!r} has no value in row {is_bare.argmax() + 1}.")
    return column
