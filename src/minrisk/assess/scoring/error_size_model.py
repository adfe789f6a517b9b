"""Learns how the size of a model's errors varies from row to row."""

import dataclasses

import numpy as np

from minrisk.assess.skewness import is_positive_and_skewed
from minrisk.base.conformal_quantiles import LocalSpread
from minrisk.core.losses import Quantile
from minrisk.core.typing import Array
from minrisk.core.weighting import weighted_quantile
from minrisk.forests.estimators import ForestRegressor
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import NUMBER, Schema, Table

_LEAST_ROWS, _N_TREES, _LEAST_LEAF, _MOST_LEAVES = 100, 60, 8, 400
_MOST_LEVELS, _MOST_CANDIDATES = 100, 30
_FLOOR = 0.05  # of the mean estimate, so that no quiet corner has a spread of 0
_POWERS = np.arange(0, 4.1, 0.25)
N_PERIODS = 5
_LEVEL = 0.9  # at which the power is chosen


def learn_spread(
    data: Dataset, predicted: Array, columns: list[int], n_jobs: int | None
) -> tuple[LocalSpread | None, Array]:
    """From held-out predictions of these rows. It comes with each row's out-of-bag spread.

    A forest is fitted to the square roots of the errors' sizes, which one wild error cannot sway.
    Its estimates are shrunk toward their mean by an unknown amount, so they are raised to the
    power that best gives a high quantile of the sizes. At a power of 0 the spread is constant.
    """
    sizes, constant = np.abs(data.target.values - predicted), np.ones(len(data))
    if not sizes.any():
        return None, constant
    # A whole period is out of bag together, as the one to be predicted will be.
    blocked = data.in_blocks_of_time(N_PERIODS)
    if len(data) < _LEAST_ROWS or blocked.n_units < 2:
        return _by_the_prediction(data, predicted, sizes)
    # Given the time itself, the forest would promise that the last period's spread goes on.
    schema, is_time = data.table.schema, data.columns_of_time()
    usable = [
        j for j in columns if len(schema.levels.get(j, ())) <= _MOST_LEVELS and not is_time[j]
    ]
    used = np.array([] if data.table.is_sparse else usable, np.intp)
    table = Table(
        LocalSpread.inputs(data.table.matrix, used, predicted),
        _with_a_number(schema.select(used.tolist())),
    )
    roots = np.sqrt(sizes / sizes.mean())
    forest = ForestRegressor(
        _N_TREES,
        max_features=min(_MOST_CANDIDATES, len(used) // 2 + 1),
        min_samples_leaf=int(max(_LEAST_LEAF, data.sizes.sum() // _MOST_LEAVES)),
        oob_score=True,
        n_jobs=n_jobs,
    )._fit_to(dataclasses.replace(blocked.with_response(roots), table=table, times=None))
    mean = float(np.average(roots, weights=data.weights))
    estimates = np.nan_to_num(forest.oob_prediction_, nan=mean) + _FLOOR * mean
    del forest.oob_prediction_  # it has a number for each training row
    power = min(_POWERS, key=lambda each: _quantile_loss(sizes, estimates**each, data.weights))
    if power == 0:
        return None, constant
    return LocalSpread(forest, used, _FLOOR * mean, float(power)), estimates**power


def _by_the_prediction(
    data: Dataset, predicted: Array, sizes: Array
) -> tuple[LocalSpread | None, Array]:
    """Where no forest can be learnt, the errors of a skewed amount may still grow with it."""
    y = data.target.values
    if not is_positive_and_skewed(y):
        return None, np.ones(len(y))
    floor = _FLOOR * float(np.median(y))
    spread = min(
        (LocalSpread(None, np.zeros(0, np.intp), floor, float(p)) for p in _POWERS[_POWERS <= 1]),
        key=lambda each: _quantile_loss(sizes, each.at(None, predicted), data.weights),
    )
    return spread, spread.at(None, predicted)


def _with_a_number(schema: Schema) -> Schema:
    return Schema(None, (*schema.kinds, NUMBER), schema.levels, ordered=schema.ordered)


def _quantile_loss(sizes: Array, spreads: Array, weights: Array) -> float:
    """Of the multiple of the spreads that covers as often as it should."""
    bounds = weighted_quantile(sizes / spreads, _LEVEL, weights) * spreads
    return float((weights * Quantile(level=_LEVEL).by_row(sizes, bounds[:, None], weights)).sum())
