"""Compares methods on the same folds, and fits the best."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from minrisk.assess.crossvalidation import (
    CrossValidation,
    Trial,
    fit_on_rows,
    predicts_classes,
    summarise,
    try_on,
)
from minrisk.assess.entrants import Entrant, choose_entrants, choose_folds
from minrisk.assess.results import Comparison
from minrisk.assess.screening import left_out_notes, screen, warnings_for
from minrisk.assess.selection import risk_and_se, selected_risk
from minrisk.assess.tasks import choose_task, read_for_task, require_learnable, task_of
from minrisk.base.estimators import Model
from minrisk.core.errors import require
from minrisk.core.executor import run_in_turn
from minrisk.core.folds import Fold
from minrisk.core.settings import own_generator
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.tables.dataset import Dataset

_COLUMNS = ["method", "risk", "se", "difference", "difference_se", "tied", "seconds"]


def compare(
    X: TableLike,
    y: VectorLike,
    *,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    costs: Costs | None = None,
    groups: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    cv: Any = 5,
    repeats: int | str = "auto",
    task: str | None = None,
    keep: Any = (),
    unlabelled: str = "drop",
    random_state: Any = 0,
    n_jobs: int | None = None,
    client: Any = None,
) -> Comparison:
    """Cross-validate several methods on the same folds, each tuning itself inside them.

    Parameters
    ----------
    methods : names, or {name: model}, optional
        By default, every registered method that suits the task.
    costs : {(actual, predicted): cost}, optional
        Drive each method's decisions and tuning, and the risk by which they are compared.
    cv : int, splitter or (train, test) pairs
    repeats : int or "auto"
        "auto" deals the folds up to five times, below 1,000 rows.
    task : {"classification", "regression"}, optional
        By default, text, booleans, and up to 20 whole numbers that repeat are classes.
    keep : names or positions of columns, or True for all
        Otherwise row counters, identifiers and constants are left out.
    unlabelled : {"drop", "error"}
        What to do about rows without a target.
    random_state, n_jobs
        For the folds, and for the methods given by name.
    client : distributed.Client, optional
        Fit the folds on this cluster. The best is then fitted here.
    """
    if isinstance(methods, Mapping):
        task, keep = _for_given_models(list(methods.values()), task, keep)
    task, notes = choose_task(y, costs, task)
    data, reading_notes = read_for_task(X, y, task, costs, sample_weight, groups, unlabelled)
    require_learnable(data)
    data, left_out = screen(data, keep)
    rng = own_generator(random_state, 0)
    entrants, entry_notes = choose_entrants(
        methods, data, costs, {"random_state": random_state, "n_jobs": n_jobs}
    )
    ranks = rng.permutation(len(data))
    rounds, fold_notes = choose_folds(data, cv, repeats, ranks, random_state)
    folds = list(itertools.chain(*rounds))

    contest = _Contest(entrants, X, data, ranks)
    results = contest.cross_validate(folds, client)
    name, best = contest.fit_best(results)
    failures = {name: str(error) or type(error).__name__ for name, error in contest.errors.items()}
    notes += [*reading_notes, *left_out_notes(left_out), *entry_notes, *fold_notes]
    table = _ranking(results, data, folds)
    losses = np.column_stack([each.losses[data.is_kept] for each in results.values()])
    return Comparison(
        table=table,
        best_=best,
        selected_risk_=selected_risk(losses, data, rng),
        task=task,
        n_folds=len(rounds[0]),
        n_repeats=len(rounds),
        notes=notes
        + [f"{name} failed, and is left out: {cause}" for name, cause in failures.items()],
        warnings=warnings_for(data, rounds[0], rng),
        left_out=left_out,
        failures=failures,
        _data=data,
        _held_out=results[name].held_out,
    )


def _for_given_models(models: list[Any], task: str | None, keep: Any) -> tuple[str | None, Any]:
    tasks = {task_of(predicts_classes(model)) for model in models}
    require(len(tasks | {task} - {None}) < 2, "The models given must all suit the one task.")
    # Another library's model is given X itself, so it is judged beside others that have it all.
    are_ours = all(isinstance(each, Model) for each in models)
    return next(iter(tasks), task), keep if are_ours else True


@dataclasses.dataclass
class _Contest:
    """A method that fails is left out, with its first error."""

    entrants: dict[str, Entrant]
    X: TableLike
    data: Dataset
    ranks: Array
    errors: dict[str, Exception] = dataclasses.field(default_factory=dict)

    def cross_validate(self, folds: list[Fold], client: Any) -> dict[str, CrossValidation]:
        def attempt(task: tuple[str, int]) -> Trial | Exception:
            name, (train, test) = task[0], folds[task[1]]
            entrant = self.entrants[name]
            try:
                fold = Fold(entrant.sample(train, self.data, self.ranks), test)
                return self.errors.get(name) or try_on(entrant.model, self.X, self.data, fold)
            except Exception as error:
                return self.errors.setdefault(name, error)

        pairs = list(itertools.product(self.entrants, range(len(folds))))
        trials, results = iter(run_in_turn(attempt, pairs, client, "Comparing")), {}
        for name in self.entrants:
            own: list[Any] = list(itertools.islice(trials, len(folds)))
            if errors := [trial for trial in own if isinstance(trial, Exception)]:
                self.errors[name] = errors[0]
            else:
                results[name] = summarise(own, self.data, folds)
        return results

    def fit_best(self, results: dict[str, CrossValidation]) -> tuple[str, Any]:
        """Any that fails on all the rows is dropped from the results."""
        for name in sorted(results, key=lambda name: results[name].risk):
            entrant = self.entrants[name]
            rows = entrant.sample(np.arange(len(self.data)), self.data, self.ranks)
            try:
                return name, fit_on_rows(entrant.model, self.X, self.data, rows)
            except Exception as error:
                self.errors[name] = error
                del results[name]
        raise next(iter(self.errors.values()))


def _ranking(results: dict[str, CrossValidation], data: Dataset, folds: list[Fold]) -> pl.DataFrame:
    """A method is tied with the best unless a paired two-sided test at 5% tells them apart."""
    ranked = sorted(results.items(), key=lambda item: item[1].risk)
    rows = []
    best = ranked[0][1]
    n_units = len(data) if data.groups is None else data.groups.max() + 1
    for name, each in ranked:
        _, se = risk_and_se(each.losses[data.is_kept], each.fold_risks, data, folds)
        gap, gap_se = risk_and_se(
            (each.losses - best.losses)[data.is_kept],
            each.fold_risks - best.fold_risks,
            data,
            folds,
        )
        gap = gap if abs(gap) > 1e-12 * best.risk else 0.0  # a tie, but for rounding
        rows.append(
            (
                str(name),
                each.risk,
                se,
                gap,
                gap_se,
                not gap > stdtrit(n_units - 1, 0.975) * gap_se,
                each.seconds,
            )
        )
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row")
