"""How the chosen model's estimates move with its main columns."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from minrisk.assess.comparison.reporting.charts import (
    DATES,
    LINE,
    NUMBERS,
    SHARES,
    Axis,
    Chart,
    Mark,
)
from minrisk.assess.comparison.reporting.correlated_columns import in_step, twins_of
from minrisk.core.typing import Array
from minrisk.interpret.cell_replacement import ModelRows, columns_of, takes_our_matrix
from minrisk.interpret.cell_text import cell_text
from minrisk.interpret.partial_dependence import partial_dependence
from minrisk.tables.dataset import Dataset
from minrisk.tables.frame_columns import level_name
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE

_MOST_EFFECTS, _MOST_LEVELS, _MOST_LINES = 6, 8, 3
_N_VALUES, _MOST_ROWS, _ROWS_AVERAGED = 20, 10_000, 250
#: A value with fewer rows has too unsure an effect to show.
_LEAST_SHARE, _LEAST_ROWS = 0.01, 20


class Level(NamedTuple):
    name: str
    estimate: float


class Effect(NamedTuple):
    """A curve or, for a category, its common levels with the commonest's place among them."""

    column: str
    label: str  # the class that the levels' estimates are of
    curve: Chart | None
    levels: list[Level]
    reference: int

    @property
    def largest_change(self) -> float:
        changes = (each.estimate - self.levels[self.reference].estimate for each in self.levels)
        return max(map(abs, changes), default=0)


def effects_of(
    model: Any, data: Dataset, main: list[int], firsts: Array, positive: int | None
) -> list[Effect]:
    """For the main ones of the user's columns. Each part of a date has a curve of its own."""
    if not main:
        return []
    data = data.take(np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS])
    rows = ModelRows.read(model, data.table)
    schema = data.table.schema
    if schema.inputs is not None and takes_our_matrix(model):
        places, (names, columns) = np.arange(len(schema.kinds)), columns_of(data.table)
        rows = dataclasses.replace(rows, sources=places, names=names, columns=columns)
        is_shown = np.array([origin.words is None for origin in schema.origins])
        main = [k for j in main for k in np.flatnonzero((schema.sources == j) & is_shown).tolist()]
        is_twin = firsts[schema.sources] != schema.sources
        firsts = np.where(
            is_twin, (firsts[schema.sources, None] == schema.sources).argmax(axis=1), places
        )
    found: list[Effect] = []
    for j in main:
        if len(found) == _MOST_EFFECTS:
            break
        twins = twins_of(j, firsts)
        if effect := _effect(in_step(rows, j, twins) if twins else rows, j, data, positive):
            found.append(effect)
    # On one scale, a steeper curve is a larger effect.
    heights = [y for each in found if each.curve for mark in each.curve.marks for y in mark.ys]
    up = Axis("", SHARES if data.n_classes else NUMBERS, heights)
    return [each._replace(curve=each.curve and each.curve._replace(y=up)) for each in found]


def _effect(rows: ModelRows, j: int, data: Dataset, positive: int | None) -> Effect | None:
    column = rows.columns[j]
    donors, shares, curves = partial_dependence(rows, j, data.weights, _N_VALUES, _ROWS_AVERAGED)
    values, has_levels = column.values[donors], column.kind in (CATEGORY, BOOLEAN)
    kept = np.flatnonzero(~np.isnan(values))
    least = max(_LEAST_SHARE, min(0.1, _LEAST_ROWS / data.sizes.sum()))
    if has_levels:
        most = len(column.levels) if column.is_ordered else _MOST_LEVELS
        kept = np.sort(np.argsort(-shares, kind="stable")[:most])
        kept = kept[shares[kept] >= least]
    else:  # a curve ends where few rows lie beyond it
        up_to, from_ = shares[kept].cumsum(), shares[kept][::-1].cumsum()[::-1]
        kept = kept[np.minimum(up_to, from_) >= least]
    if len(kept) < 2:
        return None
    values, shares, curves = values[kept], shares[kept], curves[:, kept]
    outputs = np.argsort(-np.ptp(curves, axis=1)) if positive is None else [positive]
    labels = [""] if rows.classes is None else [level_name(each) for each in rows.classes.tolist()]
    if has_levels:
        estimates = curves[outputs[0]]
        order = np.arange(len(kept)) if column.is_ordered else np.argsort(-estimates, kind="stable")
        levels = [Level(cell_text(column, values[i]), estimates[i]) for i in order]
        return Effect(rows.names[j], labels[outputs[0]], None, levels, int(shares[order].argmax()))
    marks = [
        Mark(LINE, values, curves[k], labels[k] * (len(outputs) > 1))
        for k in sorted(outputs[:_MOST_LINES])
    ]
    across = Axis("", DATES if column.kind == DATE else NUMBERS)
    return Effect(rows.names[j], "", Chart(across, Axis(""), marks), [], 0)
