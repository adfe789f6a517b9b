"""Picks the winner from the held-out losses, and says what to expect of it."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from minrisk.assess.fold_losses import FoldLosses
from minrisk.core.losses import AUC
from minrisk.core.risk import mean_and_se
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

_N_RESAMPLES, _MOST_BLOCKS = 1000, 1000
_UNLIKELY = 0.05  # the probability given to the actual class, in a typical mistake


class Standing(NamedTuple):
    """A method beside the winner, on the folds that it ran."""

    risk: float
    se: float
    difference: float
    difference_se: float
    is_tied: bool


def standing(losses: FoldLosses, best: FoldLosses) -> Standing:
    """It is tied unless a paired two-sided test at 5% tells the two apart."""
    gap, se, degrees_of_freedom = losses.behind(best)
    gap = gap if abs(gap) > 1e-12 * best.estimate.risk else 0.0  # a tie, but for rounding
    is_behind = gap > stdtrit(degrees_of_freedom, 0.975) * se
    is_dropped = len(losses.by_fold) < len(best.by_fold)
    return Standing(*losses.estimate[:2], gap, se, not (is_behind or is_dropped))


def choose(finishers: Mapping[str, FoldLosses], holding_rows: Collection[str]) -> tuple[str, str]:
    """The winner, and the method of least risk, which it is tied with.

    A model that holds training rows is large, slow and gives its rows away, so it must be clearly
    ahead to win.
    """
    leader, *others = sorted(finishers, key=lambda name: finishers[name].estimate.risk)
    for name in leader, *others:
        if name not in holding_rows and standing(finishers[name], finishers[leader]).is_tied:
            return name, leader
    return leader, leader


def optimism(finishers: Mapping[str, FoldLosses], leader: str, rng: np.random.Generator) -> float:
    """How far the least risk is too low, for having been picked.

    Each bootstrap sample of rows picks a method, which the other rows then judge (Tsamardinos,
    Greasidou and Borboudakis, 2018). A sample that missed a method's one wild loss would pick it,
    so losses are capped as they are for ties.
    """
    best = finishers[leader]
    data = best.data
    tested = np.flatnonzero(~np.isnan(best.by_row))
    units = np.arange(len(data)) if data.groups is None else data.groups.copy()
    for period, fold in enumerate(best.folds if data.times is not None else ()):
        units[fold.test] = period
    distinct, units = np.unique(units[tested], return_inverse=True)
    rivals = [each for each in finishers.values() if standing(each, best).is_tied]
    if len(distinct) == 1 or len(rivals) == 1:
        return 0.0
    weights = data.weights[tested]
    gaps = [each.tamed_gaps(best).by_row[tested] for each in rivals]
    blocks = rng.permutation(len(distinct))[units] % _MOST_BLOCKS
    totals = np.bincount(blocks, weights)
    sums = np.array([np.bincount(blocks, weights * each) for each in gaps])
    counts = rng.multinomial(len(totals), np.full(len(totals), 1 / len(totals)), _N_RESAMPLES)
    picked = sums[np.einsum("rb,mb->rm", counts, sums).argmin(axis=1)]
    judged = (picked * (counts == 0)).sum() / (totals * (counts == 0)).sum()
    # Erratic rivals cost the bootstrap's picks much, but cannot have moved the leader's figure.
    return float(np.clip(judged, 0, 2 * best.estimate.se))


def selected_se(winner: FoldLosses, luck: float, gain: float) -> float:
    """The SE of the winner's true risk about its estimate, widened so that ± 1.96 of it is 95%.

    Beside the sampling of the tested rows, it allows for five things. The folds share training
    rows. The `luck` of the pick is only estimated. The last fit has more rows, and may `gain` by
    them. A rare mistake may not have come up at all. And a period to come differs from the
    average as the tested ones did.
    """
    _, se, degrees_of_freedom = winner.estimate
    variance = 1.25 * se**2 + _drift(winner)
    widening = stdtrit(degrees_of_freedom, 0.975) / ndtri(0.975)
    n_tested = np.count_nonzero(~np.isnan(winner.by_row))
    unseen = 1.5 * _one_mistake(winner.data) / n_tested
    return math.sqrt(variance * widening**2 + luck**2 + gain**2 + unseen**2)


def _drift(losses: FoldLosses) -> float:
    """The variance of a period's true risk: that of the folds' risks, less their sampling's."""
    if losses.data.times is None or len(losses.by_fold) < 2:
        return 0.0
    data = losses.data
    sampling: Array = np.array(
        [
            mean_and_se(each, data.weights[fold.test])[1] ** 2
            for each, fold in zip(losses.by_fold, losses.folds, strict=True)
        ]
    )
    return max(0.0, float(losses.fold_risks.var(ddof=1) - np.nan_to_num(sampling).mean()))


def _one_mistake(data: Dataset) -> float:
    if not data.n_classes or isinstance(data.loss, AUC):
        return float(data.n_classes > 0)
    confident = np.full((1, data.n_classes), _UNLIKELY / (data.n_classes - 1))
    confident[0, np.bincount(data.target.values).argmax()] = 1 - _UNLIKELY
    return float(data.loss.by_class(confident).max())
