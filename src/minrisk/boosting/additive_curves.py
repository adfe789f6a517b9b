"""The curves of an additive booster, each of whose trees splits on one column."""

from typing import Any

import numpy as np

from minrisk.boosting.tree_sum import TreeSum
from minrisk.core.display import Grid, figure
from minrisk.core.typing import Array
from minrisk.tables.frame_columns import date_text
from minrisk.tables.schema import DATE, Schema
from minrisk.trees.growing.thresholds import LARGEST
from minrisk.trees.stored.decoded import DecodedTrees

_MOST_STEPS_SHOWN = 9


def additive_curves(
    trees: TreeSum, schema: Schema, columns: Array, outputs: list[str]
) -> tuple[list[Grid], dict[str, Any]]:
    """For people, and in full. A row's score is the intercept plus its effect in each curve."""
    blank = np.full((1, len(schema.kinds)), np.nan)
    intercept = trees.scores(blank, 1)[0]
    grids, curves = [], {}
    runs = [DecodedTrees.of(run) for run in trees.runs]
    for j in columns.tolist():
        used = np.concatenate([run.threshold[run.column == j] for run in runs])
        used = used[np.abs(used) < LARGEST]  # the rest only ask whether a value is missing
        thresholds, levels = np.unique(used), schema.levels.get(j)
        values = np.arange(len(levels)) if levels else np.append(thresholds, LARGEST)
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
