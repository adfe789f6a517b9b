"""A small tree on the main columns, whose leaves are large enough to trust."""

import dataclasses
import re
from typing import NamedTuple

import numpy as np

from minrisk.interpret.cell_text import number_text
from minrisk.tables.dataset import Dataset
from minrisk.tables.frame_columns import level_name
from minrisk.tables.frames import as_table
from minrisk.trees.estimators import TreeClassifier, TreeRegressor
from minrisk.trees.rules import walk

_MOST_ROWS, _MOST_LEAVES, _MOST_DEPTH, _MOST_LEVELS = 50_000, 6, 3, 15
_LEAST_SHARE, _LEAST_ROWS = 0.04, 20
_NOON = re.compile(r"(?<=\d)T12(:00)?\b")  # where a cut between two days falls
_SET = re.compile(r" (not )?in \{(.*)\}")


class Rule(NamedTuple):
    conditions: list[str]
    share: float
    label: str
    estimate: float


def rules_of(data: Dataset, main: list[int], positive: int | None) -> list[Rule]:
    """`main` numbers the user's columns."""
    schema = data.table.schema
    columns = [
        j
        for j in np.flatnonzero(np.isin(schema.sources, main)).tolist()
        if len(schema.nominal_levels.get(j, ())) <= _MOST_LEVELS
        and not (schema.origins and schema.origins[j].words)
    ]
    has_too_many_classes = positive is None and data.n_classes > _MOST_LEAVES
    if not columns or has_too_many_classes or len(data) < 2 * _LEAST_ROWS:
        return []
    data = dataclasses.replace(data, table=as_table(data.table.select(np.array(columns))))
    if positive is not None:  # so that the splits are about that class
        data = data.with_response(1.0 * (data.target.values == positive))
    data = dataclasses.replace(data, times=None)  # it describes these rows, and forecasts nothing
    data = data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS]))
    tree = (TreeClassifier(loss="brier") if data.n_classes else TreeRegressor()).set_params(
        max_leaf_nodes=_MOST_LEAVES,
        max_depth=_MOST_DEPTH,
        min_samples_leaf=int(max(_LEAST_ROWS, _LEAST_SHARE * data.sizes.sum())),
        prune="min",
    )
    tree._fit_to(data)
    estimates, weights, classes = tree.tree_.estimates, tree.tree_.weights, data.target.classes
    rules = [
        Rule(
            [_in_words(each) for each in step.conditions],
            float(weights[step.node] / weights[0]),
            level_name(classes[estimates[step.node].argmax()]) if classes is not None else "",
            float(estimates[step.node].max()),
        )
        for step in walk(tree.tree_.packed, tree.schema_, show=number_text)
        if step.is_leaf and step.conditions
    ]
    return sorted(rules, key=lambda rule: -rule.estimate)


def _in_words(condition: str) -> str:
    def listed(match: re.Match[str]) -> str:
        *firsts, last = match[2].split("', '")
        names = "', '".join(firsts) + "' or '" * bool(firsts) + last
        return f" is {match[1] or ''}{names}"

    return _NOON.sub("", _SET.sub(listed, condition)).replace(" <= ", " ≤ ")
