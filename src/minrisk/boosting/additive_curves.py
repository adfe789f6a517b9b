"""The curves of an additive booster, each of whose trees splits on one column."""

from typing import Any

import numpy as np

from minrisk.boosting.tree_sum import TreeSum
from minrisk.core.display import Grid, figure
from minrisk.core.typing import Array
from minrisk.tables.frame_columns import date_text
from minrisk.tables.schema import DATE, Schema
from minrisk.trees.stored.node_format import values_of

_MOST_STEPS_SHOWN = 9


def additive_curves(
    trees: TreeSum, schema: Schema, columns: Array, outputs: list[str]
) -> tuple[list[Grid], dict[str, Any]]:
    """For people, and in full. A row's score is the intercept plus its effect in each curve."""
    blank = np.full((1, len(schema.kinds)), np.nan)
    intercept = trees.scores(blank, 1)[0]
    grids, curves = [], {}
    for j in columns.tolist():
        used = _thresholds_used(trees, j)
        thresholds, levels = np.unique(used), schema.levels.get(j)
        values = np.arange(len(levels)) if levels else np.append(thresholds, np.finfo(float).max)
        rows = blank.repeat(len(values), axis=0)
        rows[:, j] = values
        effects = trees.scores(rows, 1) - intercept
        steps = {"levels": list(levels)} if levels else {"thresholds": thresholds.tolist()}
        curves[schema.name(j)] = steps | {"effects": effects.tolist()}
        if levels:
            shown = np.sort(np.argsort(-np.abs(effects).sum(axis=1))[: 2 * _MOST_STEPS_SHOWN])
            labels = [levels[i] for i in shown]
        else:
            shares = np.linspace(0, 1, _MOST_STEPS_SHOWN)
            picked = np.unique(np.quantile(used, shares, method="nearest")) if len(used) else used
            spell = date_text if schema.kinds[j] == DATE else "{:,.8g}".format
            labels = [f"at {spell(each)}" for each in picked]
            labels.append(f"above {spell(picked[-1])}" if len(used) else "not missing")
            shown = np.append(thresholds.searchsorted(picked), len(thresholds))
        lines = [[label, *map(figure, effects[i])] for label, i in zip(labels, shown, strict=True)]
        grids.append(Grid([schema.name(j), *outputs], lines))
    return grids, {"intercept": intercept.tolist(), "curves": curves}


def _thresholds_used(trees: TreeSum, column: int) -> Array:
    """Once for each split. Those that only ask whether a value is missing are left out."""
    used = [np.empty(0)]
    for run in trees.runs:
        slots = run.slots[run.slots_read]
        is_own = ~run.is_leaf & (slots["column"] == column) & (slots["n_levels"] < 0)
        used.append(values_of(run.nodes["payload"][is_own]))
    thresholds = np.concatenate(used)
    return thresholds[np.abs(thresholds) < np.finfo(float).max]
