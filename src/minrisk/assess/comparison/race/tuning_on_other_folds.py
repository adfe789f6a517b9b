"""Keeps a fold's own rows out of the choices that it is judged under, lest they flatter it."""

import itertools
from collections.abc import Sequence

import numpy as np

from minrisk.assess.comparison.race.fold_fitting import Trial
from minrisk.boosting.early_stopping import choose_rounds
from minrisk.core.folds import Fold
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

#: On so many different rows, or groups, a calibration's few numbers cannot flatter it.
_ENOUGH_NOT_TO_FLATTER = 20_000
_N_PARTS = 5


def calibration_parts(data: Dataset, rows: Array, sizes: list[int]) -> list[tuple[Array, Array]]:
    """Of the tests: those that take one calibration, and those that it is learnt from.

    `rows` are the folds' tested rows end to end, and `sizes` are their counts.
    """
    folds, times = np.arange(len(sizes)).repeat(sizes), data.times
    if times is not None:
        periods = folds == np.arange(len(sizes))[:, None]
        return [(is_own, times[rows] < times[rows[is_own]].min()) for is_own in periods]
    distinct, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
    parts = folds[firsts][places] % _N_PARTS
    n_units = len(distinct if data.groups is None else np.unique(data.groups[distinct]))
    if n_units >= _ENOUGH_NOT_TO_FLATTER or not parts.any():
        return [(parts >= 0, parts >= 0)]
    return [(is_own, ~is_own) for is_own in parts == np.unique(parts)[:, None]]


def stopped_by(trial: Trial, others: Sequence[Trial]) -> Trial:
    """A booster's trial, with the number of trees that the others would choose, if any."""
    assert trial.run is not None
    runs = [each.run for each in others if each.run is not None]
    n_rounds = choose_rounds(runs or [trial.run]).value
    return trial._replace(estimates=trial.run.estimates_after(n_rounds))


def stopped_by_other_folds(trials: list[Trial], folds: Sequence[Fold], n_rows: int) -> list[Trial]:
    """Each by the folds that test none of its rows."""
    tests = [fold.test for fold in folds[: len(trials)]]
    rows, starts = np.concatenate(tests), np.cumsum([0, *map(len, tests[:-1])])
    stopped = []
    for trial, own in zip(trials, tests, strict=True):
        is_own = np.bincount(own, minlength=n_rows) > 0
        is_apart = ~np.logical_or.reduceat(is_own[rows], starts)
        stopped.append(stopped_by(trial, list(itertools.compress(trials, is_apart))))
    return stopped
