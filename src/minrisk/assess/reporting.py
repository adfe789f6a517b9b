"""Gathers what a comparison's report shows, as plain records."""

import contextlib
import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.assess.confusions import confusion
from minrisk.assess.crossvalidation import HeldOut, fit_on_rows
from minrisk.assess.entrants import Entrant
from minrisk.assess.registry import METHODS, make_model
from minrisk.core.display import figure
from minrisk.core.errors import InputError
from minrisk.linear.effects import clearest_effects
from minrisk.report.records import Band, Branch, Method, Misses, Mistakes, Record
from minrisk.tables.dataset import Dataset
from minrisk.trees.rules import outcomes_of, walk

if TYPE_CHECKING:
    from minrisk.assess.results import Comparison

_MOST_ROWS, _MOST_LEAVES, _MOST_EFFECTS, _N_BANDS = 50_000, 8, 12, 5
_MOST_LEVELS = 50


def gather(result: "Comparison", data: Dataset, held_out: HeldOut) -> Record:
    schema = data.table.schema
    classes = data.target.classes
    costs = getattr(result.best_, "costs", None)
    rows = Entrant(None, _MOST_ROWS).sample(
        np.arange(len(data)), data, np.random.default_rng(0).permutation(len(data))
    )

    readable = [
        j for j in range(len(schema.kinds)) if len(schema.levels.get(j, ())) <= _MOST_LEVELS
    ]
    # As in the comparison, a row is one piece of evidence whatever its weight.
    simple = dataclasses.replace(
        data,
        weights=data.weights / data.weights.mean(),
        table=data.table.select(np.array(readable, int)),
    )

    def fit(method: str, **settings: Any) -> Any:
        model = make_model(method, classes is not None).set_params(
            **settings, **{"costs": costs} if costs else {}
        )
        return fit_on_rows(model, None, simple, rows)

    branches, effects, reference_notes = [], [], []
    with contextlib.suppress(InputError):  # the page says so if either is missing
        tree = fit("tree", max_leaf_nodes=_MOST_LEAVES, prune="min")
        outcome_of = outcomes_of(tree.tree_, tree._decisions()[0], classes, _rounded)
        branches = [
            Branch(step.depth, step.test, *(outcome_of(step.node) if step.is_leaf else ("", "")))
            for step in walk(tree.tree_.packed, tree.schema_, show=_rounded)
        ]
    with contextlib.suppress(InputError):
        linear = fit("linear" if classes is None else "logistic")
        effects = clearest_effects(linear, _MOST_EFFECTS)
        summary = linear.summary()
        reference_notes = [
            *summary.heading.splitlines(),
            *(note for note in summary.notes if note.startswith("Reference")),
        ]

    return Record(
        target=data.target.name or "the target",
        measure=result.measure,
        procedure=result.procedure,
        selected_risk=result.selected_risk_,
        methods=[
            Method(
                row["method"],
                METHODS[row["method"]].description if row["method"] in METHODS else "",
                *list(row.values())[1:],
            )
            for row in result.table.iter_rows(named=True)
        ],
        errors=_misses(data, held_out) if classes is None else _mistakes(data, held_out),
        costs=[
            (str(actual), str(predicted), cost)
            for (actual, predicted), cost in (costs or {}).items()
        ],
        branches=branches,
        effects=effects,
        effect_notes=reference_notes,
        unexplained=[schema.name(j) for j in range(len(schema.kinds)) if j not in readable],
        n_rows_explained=len(rows),
        columns=[
            (
                schema.name(j),
                kind,
                0 if data.table.is_sparse else int(np.isnan(data.table.matrix[:, j]).sum()),
            )
            for j, kind in enumerate(schema.kinds)
        ],
        n_groups=0 if data.groups is None else int(data.groups.max()) + 1,
        is_weighted=bool((data.weights != 1).any()),
        notes=result.notes,
        warnings=result.warnings,
    )


def _rounded(value: float) -> str:
    return figure(value, 5)


def _mistakes(data: Dataset, held_out: HeldOut) -> Mistakes:
    rows, decisions = held_out
    classes = data.target.classes
    assert classes is not None
    table = confusion(
        classes[data.target.values[rows]],
        classes[decisions],
        classes=classes,
        sample_weight=data.weights[rows],
    )
    return Mistakes([str(label) for label in table.classes.tolist()], table.matrix.tolist())


def _misses(data: Dataset, held_out: HeldOut) -> Misses:
    rows, predicted = held_out
    actual, weights = data.target.values[rows], data.weights[rows]
    sizes = np.abs(actual - predicted)
    bands = [
        Band(
            predicted[part].min(),
            predicted[part].max(),
            *(np.average(each[part], weights=weights[part]) for each in (predicted, actual, sizes)),
        )
        for part in np.array_split(predicted.argsort(kind="stable"), min(_N_BANDS, len(rows)))
    ]
    median, decile = np.quantile(sizes, [0.5, 0.9], method="inverted_cdf", weights=weights)
    return Misses(median, decile, bands)
