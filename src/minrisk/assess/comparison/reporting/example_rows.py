"""A few held-out rows, with the columns that moved their estimates most."""

from typing import NamedTuple

import numpy as np

from minrisk.assess.comparison.reporting.column_importance import UnseenRows
from minrisk.base.model_adapter import estimates_of
from minrisk.core.typing import Array
from minrisk.interpret.cell_replacement import takes_our_matrix
from minrisk.interpret.cell_text import cell_text
from minrisk.interpret.explanation import explain
from minrisk.tables.derived_columns import column_of
from minrisk.tables.frame_columns import level_name
from minrisk.tables.frames import as_table

_MOST_REASONS, _BACKGROUND_ROWS = 5, 100
#: The rows are those at these quantiles of the estimates, however right or wrong they are.
_BY_SIZE = {"A high one": 0.99, "A middling one": 0.5, "A low one": 0.02}
_BY_CONFIDENCE = {"A sure one": 0.9, "A less sure one": 0.1, "The least sure one": 0}


class Reason(NamedTuple):
    column: str
    cell: str
    value: float


class Example(NamedTuple):
    title: str
    row: int  # counting from 1
    label: str  # the class that the estimate and the reasons are of
    estimate: float
    actual: float | str
    reasons: list[Reason]


def examples_of(unseen: UnseenRows, firsts: Array, positive: int | None) -> list[Example]:
    model, data, numbers = unseen
    classes, schema = data.target.classes, data.table.schema
    estimates = estimates_of(model, data.table, classes)
    outputs = estimates.argmax(axis=1) if positive is None else np.full(len(data), positive)
    shown = estimates[np.arange(len(data)), outputs]
    quantiles = _BY_CONFIDENCE if classes is not None and positive is None else _BY_SIZE
    order = shown.argsort(kind="stable")
    titles = {order[round(q * (len(data) - 1))]: title for title, q in quantiles.items()}
    others = None
    if not takes_our_matrix(model):
        others = data.table.take(np.random.default_rng(0).permutation(len(data))[:_BACKGROUND_ROWS])
    table = data.table.take(np.array([*titles]))
    why, cells = explain(model, table, others), as_table(table)

    def reasons(place: int, output: int) -> list[Reason]:
        values: Array = why.values[place]
        if classes is not None:  # of two, the values are for the second
            values = values[:, output] if values.ndim == 2 else values * (2 * output - 1)
        values = np.bincount(firsts, values)
        return [
            Reason(
                schema.name(j), cell_text(column_of(cells, j), cells.matrix[place, j]), values[j]
            )
            for j in np.argsort(-np.abs(values), kind="stable")[:_MOST_REASONS].tolist()
            if abs(values[j]) > 0.01 * np.abs(values).max()
        ]

    actual = data.target.values
    return [
        Example(
            title,
            int(numbers[row]),
            "" if classes is None else level_name(classes[outputs[row]]),
            float(shown[row]),
            float(actual[row]) if classes is None else level_name(classes[actual[row]]),
            reasons(place, outputs[row]),
        )
        for place, (row, title) in enumerate(titles.items())
    ]
