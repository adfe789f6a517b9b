"""Leaves out the columns that cannot predict a new row, and the numbers that are not true."""

import dataclasses
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from minrisk.assess.derived_columns.deriver import Deriver
from minrisk.assess.derived_columns.text_and_code_detection import (
    is_code,
    is_free_text,
    is_key_name,
)
from minrisk.core.errors import InputError, listing
from minrisk.core.notes import Note
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.tables.outliers.sentinels_and_typos import find_wild_values
from minrisk.tables.parsing.numbers_stored_as_text import quantities_in
from minrisk.tables.schema import CATEGORY, NUMBER, Schema, loose

CONSTANT, COUNTER, IDENTIFIER = "constant", "row counter", "identifier"
_LEAST_ROWS, _MOST_NAMED = 20, 10
_NEARLY_ALL = 0.95
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|number|index|row|obs)\W*$|^(Unnamed: 0|column_1)$")


class Screening(NamedTuple):
    deriver: Deriver  # of the rows and columns that are left
    left_out: dict[str, str]  # with the reason for each
    wild_values: dict[str, list[float]]
    notes: list[str]


def screen(data: Dataset, keep: Any = ()) -> Screening:
    """`keep` names columns, or the target, to use as they are. True is all of them."""
    if keep is True:
        return Screening(Deriver(data), {}, {}, [])
    columns = [name for name in _as_list(keep) if not is_target_kept(data, name)]
    data, targets = (data, {}) if is_target_kept(data, keep) else _without_wild_targets(data)
    left_out: dict[str, str] = {}
    cells: dict[str, Array] = {}
    derivable: list[int] = []
    text_notes: list[str] = []
    if not data.table.is_sparse:
        schema = data.table.schema
        kept = schema.places(columns) if columns else []
        text_notes = _text_notes(schema, kept)
        reasons = {
            j: reason
            for j, values in enumerate(data.table.matrix.T)
            if j not in kept
            and not is_free_text(data.table, j)
            and (reason := _reason(values, schema.kinds[j], schema.name(j)))
        }
        if len(reasons) == len(schema.kinds):  # with nothing else, a counter is the predictor
            reasons = {}
        data, cells = _without_wild_cells(data, {*kept, *reasons})
        data = leave_out(data, reasons)
        left_out = {schema.name(j): reason for j, reason in reasons.items()}
        as_they_are = {*left_out, *map(schema.name, kept)}
        names = data.table.schema.all_names
        derivable = [j for j, name in enumerate(names) if name not in as_they_are]
    notes = _left_out_notes(left_out) + _wild_notes(cells, "Taken as missing")
    notes += text_notes
    notes += _wild_notes(targets, "Rows left out for their target")
    wild_values = {name: np.unique(each).tolist() for name, each in (cells | targets).items()}
    return Screening(Deriver.of(data, derivable), left_out, wild_values, notes)


def _text_notes(schema: Schema, kept: Collection[int]) -> list[str]:
    return [
        Note(
            f"{schema.name(j)!r} is text, though its values are mostly {kind}.",
            f"To use them as {kind}, convert the column. To use them as levels, name it in keep=, "
            "--keep.",
        )
        for j, levels in schema.nominal_levels.items()
        if j not in kept and (kind := quantities_in(levels))
    ]


def is_target_kept(data: Dataset, keep: Any) -> bool:
    return keep is True or loose(data.target.name or "y") in map(loose, map(str, _as_list(keep)))


def by_name(data: Dataset, keep: Any) -> Any:
    """`keep` with its columns as the table spells them, since their positions may shift."""
    if keep is True:
        return keep
    schema = data.table.schema
    return [
        each if is_target_kept(data, each) else schema.name(schema.places([each])[0])
        for each in _as_list(keep)
    ]


def _as_list(keep: Any) -> list[Any]:
    return [] if keep is None or keep is False else np.ravel(np.array(keep, object)).tolist()


def leave_out(data: Dataset, columns: Collection[int]) -> Dataset:
    """Columns without names must keep their places, as must the last, and are made constant."""
    table = data.table
    is_left_out = np.isin(np.arange(table.matrix.shape[1]), list(columns))
    if table.schema.names is not None and not is_left_out.all():
        table = table.select(np.flatnonzero(~is_left_out))
    elif columns:
        matrix = np.where(is_left_out, 0, table.matrix)
        table = dataclasses.replace(table, matrix=matrix).without_unused_levels()
    return dataclasses.replace(data, table=table)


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
    is_key = is_key_name(name)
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


def _left_out_notes(left_out: dict[str, str]) -> list[str]:
    by_reason = {
        reason: [name for name in left_out if left_out[name] == reason]
        for reason in left_out.values()
    }
    parts = [f"{listing(names)} ({reason})" for reason, names in by_reason.items()]
    found = f"Columns left out: {'; '.join(parts)}."
    return [Note(found, "To keep one: keep=, --keep.")] if parts else []


def _without_wild_cells(data: Dataset, kept: Collection[int]) -> tuple[Dataset, dict[str, Array]]:
    """The schema keeps the rule, so every model follows it on new rows too."""
    table, schema = data.table, data.table.schema
    found = {
        j: wild
        for j, kind in enumerate(schema.kinds)
        if kind == NUMBER
        and j not in kept
        and not is_code(table, j)
        and (wild := find_wild_values(table.matrix[:, j]))
    }
    schema = dataclasses.replace(
        schema,
        sentinels={j: wild.sentinels for j, wild in found.items() if wild.sentinels},
        limits={j: wild.limits for j, wild in found.items() if wild.slips},
    )
    cells = {schema.name(j): table.matrix[schema.is_wild(j, table.matrix[:, j]), j] for j in found}
    matrix = schema.without_wild_values(table.matrix)
    table = dataclasses.replace(table, matrix=matrix, schema=schema)
    return dataclasses.replace(data, table=table), cells


def _without_wild_targets(data: Dataset) -> tuple[Dataset, dict[str, Array]]:
    y = data.target.values
    if data.n_classes or not (wild := find_wild_values(y)):
        return data, {}
    if message := sentinel_message(y, data.target.name):  # a wrong guess would lose many rows
        raise InputError(f"{message} If it is a true value, name the target in keep=, --keep.")
    rows = np.flatnonzero(np.isin(y, wild.slips))
    return data.without(rows), {data.target.name or "y": y[rows]}


def sentinel_message(y: Array, name: str | None) -> str | None:
    """For a numeric target that seems to have a code for missing."""
    wild = find_wild_values(y)
    if not (wild and wild.sentinels):
        return None
    codes = [_spelt(code) for code in wild.sentinels]
    return (
        f"The target {name or 'y'!r} is {' or '.join(codes)} in "
        f"{np.isin(y, wild.sentinels).sum():,} rows, which looks like a code for missing. If it "
        f"is, pass {' '.join(f'--missing={code}' for code in codes)}, or "
        f"missing=[{', '.join(codes)}] to read_table."
    )


def _spelt(value: float) -> str:
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.7g}"


def _wild_notes(cells: dict[str, Array], outcome: str) -> list[str]:
    parts = [
        f"{', '.join(map(_spelt, np.unique(values).tolist()))} in {name!r} "
        f"({len(values):,} row{'s' * (len(values) > 1)})"
        for name, values in cells.items()
    ]
    more = f"; and {len(parts) - _MOST_NAMED:,} more columns" * (len(parts) > _MOST_NAMED)
    found = f"{outcome}, as far from all other values: {'; '.join(parts[:_MOST_NAMED])}{more}."
    return [Note(found, "To use a column as it is: keep=, --keep.")] if parts else []
