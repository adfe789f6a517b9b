"""Whether a target is better thought of in ratios."""

import numpy as np

from minrisk.core.typing import Array

_SKEWED = 1.0


def is_positive_and_skewed(y: Array) -> bool:
    """And less skewed on the log scale."""
    if y.min() <= 0 or y.min() == y.max():
        return False
    return _skewness(y / y.max()) > max(_SKEWED, abs(_skewness(np.log(y))))


def _skewness(values: Array) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
