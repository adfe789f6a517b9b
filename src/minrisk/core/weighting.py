"""The one rule for what weights mean."""

from typing import Any

import numpy as np

from minrisk.core.setting_checks import one_of
from minrisk.core.typing import Array

AUTO, COUNTS, SAMPLING = WEIGHTINGS = ("auto", "counts", "sampling")
#: A table of counts has some small ones. A survey's weights are all large, or are not whole.
_SMALL_COUNT = 20


def kind_of_weights(weights: Array, weighting: Any) -> str:
    """Counts are copies of a row. Sampling weights say only how much rows matter beside others."""
    if one_of("weighting", weighting, WEIGHTINGS) != AUTO:
        return weighting
    if weights.min() == weights.max() == 1:  # as when none were given
        return COUNTS
    least = weights.min(where=weights > 0, initial=np.inf)
    return COUNTS if least <= _SMALL_COUNT and are_whole(weights) else SAMPLING


def are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.floor(values))).all())


def weighted_mean(values: Array, weights: Array) -> float:
    """Exact for constant values, as it is measured from one of them."""
    first = values[np.argmax(weights > 0)]
    return float(first + ((values - first) * (weights / weights.sum())).sum())


def weighted_quantile(values: Array, level: float, weights: Array) -> float:
    return float(np.quantile(values, level, method="inverted_cdf", weights=weights))


def over_their_mean(weights: Array) -> Array:
    """For positive weights. Neither their order nor doing it twice changes the rounding."""
    if weights.min() == weights.max():
        return np.ones(len(weights))
    mean = np.sort(weights).mean()
    return weights if abs(mean - 1) < 1e-12 else weights / mean
