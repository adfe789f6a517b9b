"""What calibration and ensembles make of the estimates of the models inside them."""

from collections.abc import Sequence

import numpy as np

from minrisk.base.calibration import Calibration
from minrisk.combine.blend_weights import LEAST_PROBABILITY, Pooling
from minrisk.combine.calibrated import CalibratedRegressor
from minrisk.combine.ensemble_vote import Ensemble
from minrisk.core.typing import Array
from minrisk.exporting.graph_builder import Value, total
from minrisk.exporting.probabilities import bayes_rule, certain_of


def calibrated(probabilities: Value, calibration: Calibration) -> Value:
    shares, floor = calibration.shares, calibration.floor
    scores = (probabilities / shares + calibration.smoothing).log() * calibration.slope
    corrected = (scores + (np.log(shares) + calibration.intercepts)).softmax()
    return corrected + floor * (1 - corrected * len(shares))


def adjusted(estimates: Value, model: CalibratedRegressor) -> Value:
    if model.log_limits_ is not None:
        estimates = (estimates.clip(*model.log_limits_).exp() - model.offset_).at_least(0)
    if model.ceiling_ is not None:
        estimates = estimates.at_most(model.ceiling_)
    return estimates * model.calibration_.factor + model.calibration_.shift


def mean_vote(estimates: Sequence[Value], ensemble: Ensemble) -> Value:
    def vote(own: Value, model: Ensemble) -> Value:
        if not (ensemble.is_hard_ and hasattr(model, "predict_proba")):
            return own
        costs = ensemble.cost_matrix_ if model.cost_matrix_ is None else model.cost_matrix_
        choices = bayes_rule(own, costs if ensemble.is_plurality_ else None)
        return certain_of(choices, ensemble._n_classes)

    mean = _weighted_mean(
        list(map(vote, estimates, ensemble.estimators_, strict=True)), ensemble.shares_
    )
    # The ensemble rounds too, so that tied votes are equal.
    return (mean.clip(0, 1) * 1e14).apply("Round") / 1e14 if ensemble._n_classes else mean


def pooled(estimates: Sequence[Value], pooling: Pooling) -> Value:
    if (priors := pooling.priors) is None:
        mean = _weighted_mean(estimates, pooling.shares)
        return mean if pooling.limits is None else mean.clip(*pooling.limits)
    log_ratios = [(each.at_least(LEAST_PROBABILITY) / priors).log() for each in estimates]
    evidence = _weighted_mean(log_ratios, pooling.shares)
    return (np.log(priors) + pooling.sharpness * evidence).softmax()


def _weighted_mean(estimates: Sequence[Value], shares: Array) -> Value:
    """The others are measured from the first, so that an offset takes no digits."""
    first, *others = estimates
    pairs = zip(others, shares[1:].tolist(), strict=True)
    return total([*((each - first) * share for each, share in pairs), first])
