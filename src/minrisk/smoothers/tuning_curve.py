"""A tuning curve from the losses of the rows that were tested."""

from collections.abc import Callable
from functools import partial

import numpy as np

from minrisk.base.tuning import Curve
from minrisk.core.folds import Fold, tested_rows
from minrisk.core.risk import means_and_ses
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

#: Takes some queries × candidates × classes of estimates, and their row numbers. It returns what
#: is to be kept of them, such as their losses, so that all the estimates are never held at once.
Reducer = Callable[[Array, Array], Array]
_N_FORWARD_FOLDS = 5


def curve_of(parameter: str, values: Array, losses: Array, data: Dataset, tested: Array) -> Curve:
    """From tested rows × values, which run from the most flexible to the simplest."""
    weights = data.weights[tested]
    groups = None if data.groups is None else data.groups[tested]
    with np.errstate(invalid="ignore"):
        risks, ses = means_and_ses(losses, weights, groups)
    return Curve.choose(parameter, values, np.where(np.isfinite(risks), risks, np.inf), ses)


def held_out_losses(estimate: Callable[[Reducer], Array], data: Dataset, tested: Array) -> Array:
    """Tested rows × candidates. Where it can, it keeps only the losses of each part's estimates."""

    def losses(estimates: Array, numbers: Array) -> Array:
        n_rows, n_candidates, width = estimates.shape
        rows = tested[numbers].repeat(n_candidates)
        return data.losses(estimates.reshape(-1, width), rows).reshape(n_rows, n_candidates)

    if data.loss.is_separable:
        return estimate(losses)
    by_candidate = estimate(lambda estimates, _: estimates).swapaxes(0, 1)
    return np.array([data.losses(each, tested) for each in by_candidate]).T


def forward_curve(
    parameter: str,
    values: Array,
    estimate: Callable[[Fold, Reducer], Array],
    data: Dataset,
    most_tested: int,
) -> Curve:
    """For rows in time order, where a row that is left out has its neighbours in time to copy."""
    folds = [
        Fold(train, test[:: 1 + _N_FORWARD_FOLDS * len(test) // most_tested])
        for train, test in data.folds(_N_FORWARD_FOLDS, 0)
    ]
    losses = [held_out_losses(partial(estimate, fold), data, fold.test) for fold in folds]
    tested = tested_rows(folds)
    return curve_of(parameter, values, np.concatenate(losses), data, tested)
