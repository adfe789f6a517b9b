"""Which columns the chosen method relies on, judged on rows that it was not fitted to."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.comparison.reporting.correlated_columns import twins_of
from minrisk.core.losses import Loss, Quantile
from minrisk.core.typing import Array
from minrisk.interpret.cell_replacement import ModelRows
from minrisk.interpret.permutation_importance import judging_loss, rises_in_risk
from minrisk.tables.dataset import Dataset

#: Folds are refitted until so many rows, and so many of each of two classes, have been held out.
_ROWS_WANTED, _CASES_WANTED = 800, 200
_MOST_ROWS, _MOST_CELLS, _MOST_COLUMNS, _SHUFFLED_ROWS = 5000, 3e8, 2500, 900
_MOST_DRIVERS, _LEAST_RISE = 10, 0.01  # the latter as a share of the largest


class UnseenRows(NamedTuple):
    """The chosen method, fitted to a fold's training rows, with the rows that the fold tests."""

    model: Any
    data: Dataset
    numbers: Array  # in the table that the user gave, counting from 1


class Driver(NamedTuple):
    column: str
    twins: list[str]  # the columns that say almost the same, and move with it
    rise: float  # in the error when it is shuffled, as a share of that error
    is_clear: bool


def unseen_rows(race: Race, winner: Any) -> list[UnseenRows]:
    """Nothing, if the table is too wide to shuffle its columns one at a time."""
    data, n_columns = race.data, len(race.data.table.schema.kinds)
    if n_columns > _MOST_COLUMNS:
        return []
    most = int(np.clip(_MOST_CELLS / n_columns**2, 100, _MOST_ROWS))
    found, is_tested = [], np.zeros(len(data), bool)
    for fold in race.folds[: len(race.trials[winner])]:
        rows = np.sort(fold.test[race.ranks[fold.test].argsort()[:most]])
        if len(rows) < 2 or is_tested[rows].any():
            continue
        numbers = np.flatnonzero(data.is_kept)[rows] + 1
        found.append(UnseenRows(race.fit(winner, fold.train), data.take(rows), numbers))
        is_tested[rows] = True
        is_short = is_tested.sum() < _ROWS_WANTED
        if data.n_classes == 2:
            is_short |= (
                np.bincount(data.target.values[is_tested], minlength=2).min() < _CASES_WANTED
            )
        if not is_short or is_tested.sum() >= most or len(found) == 5:
            break
    return found


def drivers_of(unseen: list[UnseenRows], firsts: Array) -> list[Driver] | None:
    """The folds' rises in risk are pooled. For classes it is the log loss.

    `firsts` has the first twin of each column, with which it is shuffled.
    """
    if not unseen:
        return None
    n_rows = sum(len(each.data) for each in unseen)
    n_repeats = int(np.clip(_SHUFFLED_ROWS // n_rows, 1, 10))
    risk, rises, variances = 0.0, np.zeros(len(firsts)), np.zeros(len(firsts))
    for model, tested, _ in unseen:
        name = "log" if tested.n_classes else _loss_for_numbers(tested.loss)
        data = dataclasses.replace(tested, loss=judging_loss(model, name))
        rows = ModelRows.read(model, data.table)
        with_twins = dataclasses.replace(rows, sources=firsts[rows.sources])
        rise, se = rises_in_risk(with_twins, data, n_repeats, random_state=0)
        risk += data.weights @ data.losses(rows.estimate(rows.matrix))
        rises += data.weights.sum() * rise
        variances += (data.weights.sum() * se) ** 2
    floor = 1e-6 * rises.max()  # for a model that makes no error
    return [
        Driver(
            rows.names[j],
            [rows.names[k] for k in twins_of(j, firsts)],
            rises[j] / max(risk, floor),
            not rises[j] < 2 * math.sqrt(variances[j]),
        )
        for j in np.argsort(-rises, kind="stable")[:_MOST_DRIVERS].tolist()
        if rises[j] > max(1e-4 * risk, _LEAST_RISE * rises.max())
    ]


def _loss_for_numbers(aim: Loss) -> str:
    """In the target's units. Under squared error, a few wild misses would decide the order."""
    return f"quantile:{aim.level}" if isinstance(aim, Quantile) else "absolute"
