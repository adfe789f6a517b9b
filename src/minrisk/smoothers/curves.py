"""A tuning curve from the losses of the rows that were tested."""

import numpy as np

from minrisk.base.tuning import Curve
from minrisk.core.risk import means_and_ses
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset


def curve_of(parameter: str, values: Array, losses: Array, data: Dataset, tested: Array) -> Curve:
    """From tested rows × values, which run from the most flexible to the simplest."""
    weights = data.weights[tested]
    groups = None if data.groups is None else data.groups[tested]
    with np.errstate(invalid="ignore"):
        risks, ses = means_and_ses(losses, weights, groups)
    return Curve.choose(parameter, values, np.where(np.isfinite(risks), risks, np.inf), ses)


def losses_of(decisions: Array, data: Dataset, rows: Array) -> Array:
    """From rows × candidates of decisions."""
    return data.losses(decisions.T, rows).T


def decisions_of(estimates: Array, data: Dataset) -> Array:
    """From rows × candidates × classes of probabilities, or with a last axis of one mean."""
    return data.decide(estimates.reshape(-1, estimates.shape[2])).reshape(estimates.shape[:2])
