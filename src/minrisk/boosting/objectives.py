"""What boosting descends for each loss, and how its scores become probabilities or numbers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from minrisk.boosting.growing.leaf_quantiles import weighted_quantile
from minrisk.boosting.growing.record_types import LOGISTIC, POISSON, QUANTILE, SOFTMAX, SQUARED
from minrisk.core.losses import Absolute, Log, Loss, Poisson, Quantile, SquaredLog
from minrisk.core.typing import Array
from minrisk.core.weighting import weighted_mean
from minrisk.tables.dataset import Dataset

#: From rows × outputs of scores to estimates.
LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda scores: scores,
    "log": np.exp,
    "log1p": lambda scores: np.maximum(np.expm1(scores), 0),
    "logit": lambda scores: expit(scores * [-1, 1]),
    "softmax": lambda scores: softmax(scores, axis=1),
}
_ABSENT_ROWS = 0.1  # what a class counts for where it has none
#: Newton's steps overshoot where the Hessian is tiny. These limits are before the learning rate.
_LARGEST_LOG_ODDS_STEP, _LARGEST_LOG_STEP = 10.0, 3.0


class Objective(NamedTuple):
    """The kernels' score s stands for `start + unit * s`, on the scale of the link."""

    code: int
    link: str
    start: Array  # by output
    first_scores: Array
    loss: Loss
    unit: float = 1.0
    quantile: float = 0.5
    largest_step: float = math.inf


def objective_for(data: Dataset, weights: Array) -> tuple[Objective, Array]:
    """With the kernels' targets. Classes are fitted by log loss, and numbers in units of their
    own spread."""
    y, loss = data.target.values, data.loss
    if data.n_classes:
        counts = np.bincount(y, weights, data.n_classes)
        logs = np.log(np.where(counts, counts, _ABSENT_ROWS * min(1, counts[counts > 0].min())))
        code, link = (LOGISTIC, "logit") if data.n_classes == 2 else (SOFTMAX, "softmax")
        start = np.diff(logs) if code == LOGISTIC else logs - logs.max()
        loss = Log().for_tuning(len(y))
        return Objective(code, link, start, start, loss, largest_step=_LARGEST_LOG_ODDS_STEP), y
    y = np.log1p(y) if isinstance(loss, SquaredLog) else y
    centre = weighted_mean(y, weights)
    if isinstance(loss, Poisson):
        mean = centre or np.finfo(float).tiny
        start, step = np.log([mean]), _LARGEST_LOG_STEP
        objective = Objective(POISSON, "log", start, 0 * start, loss, largest_step=step)
        return objective, y * (weights > 0) / mean
    code, level = SQUARED, 0.5
    if isinstance(loss, Absolute | Quantile):
        code, level = QUANTILE, loss.level
        centre = weighted_quantile(np.array(y, float), np.array(weights, float), level)
    deviations = (y - centre) * (weights > 0)
    unit = weighted_mean(np.abs(deviations), weights) or 1.0
    link = "log1p" if isinstance(loss, SquaredLog) else "identity"
    start = np.array([centre])
    return Objective(code, link, start, 0 * start, loss, unit, level), deviations / unit
