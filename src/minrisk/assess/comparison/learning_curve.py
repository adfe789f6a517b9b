"""How much a method would gain by the rows that each fold holds back."""

import math

import numpy as np

from minrisk.assess.comparison.race.fold_fitting import Trial
from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.fold_losses import FoldLosses
from minrisk.core.folds import Fold

_ROWS_WANTED = 2000  # tested, to measure it


def gain_from_all_rows(race: Race, name: str, losses: FoldLosses) -> float:
    """From the rise in its risk on half the training rows, with risk as a power of their number."""
    if race.is_blend(name):  # it gains as its main member does
        name = next(iter(race.weights()))
    data, folds = race.data, losses.folds
    n_trained = np.mean([len(fold.train) for fold in folds])
    growth = min(len(data), race.candidates[name].most_rows) / n_trained
    if growth <= 1 or data.times is not None:  # periods differ by far more
        return 0.0
    calibration = race.calibration(name)
    units = race.ranks if data.groups is None else data.groups
    halved, whole = [], []
    for fold, own in zip(folds[:5], race.trials[name], strict=False):
        half = fold.train[np.unique(units[fold.train], return_inverse=True)[1] % 2 == 0]
        trial = race.fitter(half).test([name], Fold(half, fold.test))[name]
        if not isinstance(trial, Trial):  # half the rows are too few for it
            break
        halved.append(calibration.apply(trial.estimates))
        whole.append(calibration.apply(own.estimates))
        if sum(map(len, whole)) >= _ROWS_WANTED:
            break
    if not whole:
        return 0.0
    full = race.losses(whole)
    rise = race.losses(halved).capped_differences(full).estimate.risk
    if not (rise > 0 and full.estimate.risk > 0):
        return 0.0
    return losses.estimate.risk * (1 - growth ** -math.log2(1 + rise / full.estimate.risk))
