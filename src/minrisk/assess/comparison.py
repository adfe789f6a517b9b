"""Compares methods on the same folds, and fits the best."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from minrisk.assess.crossvalidation import (
    assess_on_folds,
    fit_on_rows,
    predicts_classes,
    with_costs,
)
from minrisk.assess.registry import METHODS, default_methods, make_model
from minrisk.core.display import Displayed, Grid, Section, plus_minus
from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.progress import progress
from minrisk.core.settings import generator, one_of
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import holds_classes, read_labels, read_response

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """`table` has a row for each method, best first, and `best_` is that method fitted on all rows.

    The columns are `method`, `risk`, `se`, the paired `difference` from the best with its
    `difference_se`, and `seconds`.
    """

    table: pl.DataFrame
    best_: Any
    task: str
    measure: str
    n_rows: int
    n_folds: int
    notes: list[str]

    @property
    def best_method_(self) -> str:
        return self.table["method"][0]

    def sections(self) -> list[Section]:
        rows = [
            [
                name,
                plus_minus(risk, se),
                plus_minus(gap, gap_se) if place else "best",
                f"{seconds:.1f}",
            ]
            for place, (name, risk, se, gap, gap_se, seconds) in enumerate(self.table.iter_rows())
        ]
        task = f"{self.task.capitalize()} on {self.n_rows:,} rows"
        return [
            f"{task}, by {self.n_folds}-fold cross-validation.",
            Grid(["method", f"{self.measure} ± SE", "above the best ± SE", "seconds"], rows),
            *self.notes,
        ]


def choose_task(y: VectorLike, costs: object, task: str | None) -> str:
    if task is not None:
        return one_of("task", task, TASKS)
    return CLASSIFICATION if costs or holds_classes(y) else REGRESSION


def compare(
    X: TableLike,
    y: VectorLike,
    *,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    costs: Costs | None = None,
    groups: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    cv: Any = 5,
    task: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate several methods on the same folds, each tuning itself inside them.

    Parameters
    ----------
    methods : names, or {name: model}, optional
        By default, every registered method that suits the task.
    costs : {(actual, predicted): cost}, optional
        Drive each method's decisions and tuning, and the risk by which they are compared.
    cv : int, splitter or (train, test) pairs
    task : {"classification", "regression"}, optional
        By default, text, booleans, and up to 20 whole numbers that repeat are classes.
    random_state, n_jobs
        For the folds, and for the methods given by name.
    """
    if isinstance(methods, Mapping):
        tasks = {
            CLASSIFICATION if predicts_classes(model) else REGRESSION for model in methods.values()
        }
        require(len(tasks | {task} - {None}) < 2, "The models given must all suit the one task.")
        task = next(iter(tasks), task)
    task = choose_task(y, costs, task)
    is_class = task == CLASSIFICATION
    target = read_labels(y) if is_class else read_response(y)
    data = Dataset.read(X, target, costs, sample_weight, groups, keep_sparse=True)
    models, most_rows, notes = _choose_models(
        methods, data, {"random_state": random_state, "n_jobs": n_jobs}
    )
    models = {name: with_costs(model, costs) for name, model in models.items()}
    folds = data.folds(cv, random_state)

    def at_most(rows: Array, name: str) -> Array:
        if name not in most_rows or len(rows) <= most_rows[name]:
            return rows
        return np.sort(generator(random_state).choice(rows, most_rows[name], replace=False))

    with progress("Comparing", len(models) * len(folds) + 1) as job:
        results = {
            name: assess_on_folds(
                model, X, data, [Fold(at_most(train, name), test) for train, test in folds], job
            )
            for name, model in models.items()
        }
        ranked = sorted(results, key=lambda name: results[name].risk)
        best = fit_on_rows(models[ranked[0]], X, data, at_most(np.arange(len(data)), ranked[0]))

    rows = []
    for name in ranked:
        result = results[name]
        differences = (result.losses - results[ranked[0]].losses)[data.is_kept]
        rows.append(
            (name, result.risk, result.se, *data.mean_of_tested(differences), result.seconds)
        )
    columns = ["method", "risk", "se", "difference", "difference_se", "seconds"]
    table = pl.DataFrame(rows, schema=columns, orient="row")
    return Comparison(table, best, task, data.measure, len(data), len(folds), notes)


def _choose_models(
    methods: Sequence[str] | Mapping[str, Any] | None, data: Dataset, shared: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, int], list[str]]:
    """The models, the most rows that the slow ones train on, and notes that say so."""
    require(methods is None or len(methods), "methods is empty.")
    if isinstance(methods, Mapping):
        return dict(methods), {}, []
    is_class, notes = data.n_classes > 0, []
    names = [methods] if isinstance(methods, str) else methods or default_methods(is_class)
    models = {name: make_model(name, is_class) for name in names}
    for model in models.values():
        model.set_params(**{key: value for key, value in shared.items() if hasattr(model, key)})
    if methods is not None:
        return models, {}, []
    if slow := [name for name in models if data.table.matrix.shape[1] > METHODS[name].most_columns]:
        notes.append(
            f"Left out, as slow on so many columns: {', '.join(slow)}. Name them to try them."
        )
    models = {name: model for name, model in models.items() if name not in slow}
    most_rows = {
        name: int(most) for name in models if (most := METHODS[name].most_rows) < len(data)
    }
    if sampled := [f"{name} {most:,}" for name, most in most_rows.items()]:
        notes.append(
            f"Trained on a seeded sample of rows: {', '.join(sampled)}. Name them to use all."
        )
    return models, most_rows, notes
