"""Learns conformal intervals or sets from a model's held-out estimates.

Those come from fits to fewer rows than the model's own, whose estimates may lie a little to one
side. Where many rows share an estimate, as in a tree's leaf, that could put them all past a
quantile. So no quantile is taken to be less than that of the model's own scores on the same rows.

In time order the next period is likeliest to resemble the latest, so no quantile is less than that
period's either.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from minrisk.assess.scoring.error_size_model import N_PERIODS, learn_spread
from minrisk.base.conformal_quantiles import ConformalIntervals, ConformalSets, ScoreQuantiles
from minrisk.core.folds import Fold, tested_rows
from minrisk.core.typing import Array
from minrisk.core.weighting import weighted_quantile
from minrisk.tables.dataset import Dataset

#: More rows than these would move a 90% level by about a fifth of a point.
_MOST_ROWS, _LEAST_CAP_FOR_A_CLASS = 20_000, 1000
#: Classes with fewer rows share their quantiles. Alone, they would be in every 95% set.
_LEAST_FOR_A_CLASS = 19
#: The quantiles of a period with fewer rows are mostly noise.
_LEAST_FOR_A_PERIOD = 30


def learn_conformal(
    model: Any,
    data: Dataset,
    by_fold: Sequence[Array],
    folds: Sequence[Fold],
    has_columns: bool = True,
    n_jobs: int | None = None,
) -> ConformalIntervals | ConformalSets:
    """The data are in the model's columns. A row that several folds tested counts once."""
    rows, firsts = np.unique(tested_rows(folds[: len(by_fold)]), return_index=True)
    labels = data.target.values[rows] if data.n_classes else np.zeros(len(rows), np.intp)
    most = max(_LEAST_CAP_FOR_A_CLASS, _MOST_ROWS // max(1, data.n_classes))
    kept = _at_most(most, labels)
    part, held_out = data.take(rows[kept]), np.concatenate(by_fold)[firsts[kept]]
    if data.n_classes:
        return _sets(part, held_out, model._graded_from(part.table))
    own = model._estimate_from(part.table)
    columns = model._columns_read if has_columns else []
    return _intervals(part, held_out[:, 0], own[:, 0], columns, n_jobs)


def _at_most(most: int, labels: Array) -> Array:
    """The positions of a seeded sample of each label's rows."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    order = shuffled[labels[shuffled].argsort(kind="stable")]
    ranks = np.arange(len(order)) - labels[order].searchsorted(labels[order])
    return np.sort(order[ranks < most])


def _quantiles(data: Dataset, held_out: Array, own: Array, is_used: Array) -> ScoreQuantiles:
    def among(scores: Array, rows: Array, design_effect: float = 1) -> ScoreQuantiles:
        return ScoreQuantiles.learn(scores[rows], data.weights[rows], design_effect)

    quantiles = among(held_out, is_used, _design_effect(data, held_out, is_used))
    periods = data.periods(N_PERIODS)
    is_latest = is_used & (periods == periods.max())
    if periods.any() and is_latest.sum() >= _LEAST_FOR_A_PERIOD:
        quantiles = quantiles.at_least(among(held_out, is_latest))
    return quantiles.at_least(among(own, is_used))


def _design_effect(data: Dataset, scores: Array, is_used: Array) -> float:
    """The variance of the scores' mean rank by groups, over that by rows (Kish, 1965)."""
    if data.groups is None or len(np.unique(scores[is_used])) < 2:
        return 1
    ranks, weights = rankdata(scores[is_used]), data.weights[is_used]
    deviations = weights * (ranks - np.average(ranks, weights=weights))
    by_group = np.bincount(data.groups[is_used], deviations)
    return max(1, float(by_group @ by_group / (deviations @ deviations)))


def _intervals(
    data: Dataset, held_out: Array, own: Array, columns: list[int], n_jobs: int | None
) -> ConformalIntervals:
    y, periods = data.target.values, data.periods(N_PERIODS)
    spread, spreads = learn_spread(data, held_out, columns, n_jobs)
    errors, own_errors = (y - held_out) / spreads, (y - own) / spreads
    if spread is not None:  # as a ratio, since the spread was fitted to these very rows
        own_errors *= spread.at(data.table.matrix, held_out) / spread.at(data.table.matrix, own)

    def median(rows: Array) -> float:
        return weighted_quantile(errors[rows], 0.5, data.weights[rows])

    every = np.ones(len(y), bool)
    centre = median(every)
    centres = np.full(len(y), centre)
    if periods.any():  # the next period has no say in its centre, so none has in its own
        centres = np.array([median(periods != k) for k in range(periods.max() + 1)])[periods]
    quantiles = _quantiles(data, np.abs(errors - centres), np.abs(own_errors - centre), every)
    return ConformalIntervals(spread, centre, quantiles, bool(y.min() >= 0))


def _sets(data: Dataset, held_out: Array, own: Array) -> ConformalSets:
    labels = data.target.values
    actual = np.arange(len(data)), labels
    scores, own_scores = -held_out[actual], -own[actual]
    is_scarce = np.bincount(labels, minlength=data.n_classes) < _LEAST_FOR_A_CLASS

    def among(is_used: Array) -> ScoreQuantiles:
        return _quantiles(data, scores, own_scores, is_used)

    shared = among(is_scarce[labels])
    return ConformalSets(
        tuple(shared if is_scarce[k] else among(labels == k) for k in range(data.n_classes))
    )
