"""Picks the winner from the held-out losses, and says what to expect of it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from minrisk.assess.fold_losses import FoldLosses

_N_RESAMPLES, _MOST_BLOCKS = 1000, 1000


class PairedTest(NamedTuple):
    """A method beside the winner, on the folds that it ran."""

    risk: float
    se: float
    difference: float
    difference_se: float
    tied: bool


def paired_test(losses: FoldLosses, best: FoldLosses) -> PairedTest:
    """It is tied unless a paired two-sided test at 5% tells the two apart."""
    gap, se, degrees_of_freedom = losses.behind(best)
    gap = gap if abs(gap) > 1e-12 * best.estimate.risk else 0.0  # a tie, but for rounding
    is_behind = gap > stdtrit(degrees_of_freedom, 0.975) * se
    is_dropped = len(losses.by_fold) < len(best.by_fold)
    return PairedTest(
        losses.estimate.risk, losses.se_of_true_risk, gap, se, not (is_behind or is_dropped)
    )


def choose(
    survivors: Mapping[str, FoldLosses], holding_rows: Collection[str], blends: Sequence[str]
) -> tuple[str, str]:
    """The winner, and the method of least risk, which it is tied with.

    A model that holds training rows is large, slow and gives its rows away, so it must be clearly
    ahead to win. A blend usually does better on new rows than a method that leads it by chance, so
    it wins ties, but for those with the baseline.
    """
    leader, *others = sorted(survivors, key=lambda name: survivors[name].estimate.risk)
    steadiest = [name for name in blends if name in survivors and leader != "baseline"]
    for name in *steadiest, leader, *others:
        if name not in holding_rows and paired_test(survivors[name], survivors[leader]).tied:
            return name, leader
    return leader, leader


def estimate_optimism(
    survivors: Mapping[str, FoldLosses], leader: str, rng: np.random.Generator
) -> float:
    """How far the least risk is too low, for having been picked.

    Each bootstrap sample of rows picks a method, which the other rows then judge (Tsamardinos,
    Greasidou and Borboudakis, 2018). A sample that missed a method's one wild loss would pick it,
    so losses are capped as they are for ties.
    """
    best = survivors[leader]
    data = best.data
    tested = np.flatnonzero(~np.isnan(best.by_row))
    units = data.units
    for period, fold in enumerate(best.folds if data.times is not None else ()):
        units[fold.test] = period
    distinct, units = np.unique(units[tested], return_inverse=True)
    rivals = [each for each in survivors.values() if paired_test(each, best).tied]
    if len(distinct) == 1 or len(rivals) == 1:
        return 0.0
    weights = data.weights[tested]
    gaps = [each.capped_differences(best).by_row[tested] for each in rivals]
    blocks = rng.permutation(len(distinct))[units] % _MOST_BLOCKS
    totals = np.bincount(blocks, weights)
    sums = np.array([np.bincount(blocks, weights * each) for each in gaps])
    drawn = rng.integers(len(totals), size=(_N_RESAMPLES, len(totals)))
    counts = np.array([np.bincount(each, minlength=len(totals)) for each in drawn], float)
    picked = sums[np.einsum("rb,mb->rm", counts, sums).argmin(axis=1)]
    judged = (picked * (counts == 0)).sum() / (totals * (counts == 0)).sum()
    # Erratic rivals cost the bootstrap's picks much, but cannot have moved the leader's figure.
    return float(np.clip(judged, 0, 2 * best.estimate.se))


def selected_se(winner: FoldLosses, optimism: float, gain: float) -> float:
    """The SE of the winner's true risk about its estimate, widened so that ± 1.96 of it is 95%.

    Beside cross-validation's own error, it allows for three things. The `optimism` of the pick is
    only estimated. The last fit has more rows, and may `gain` by them. And a period to come
    differs from the average as the tested ones did.
    """
    drift = 0.0
    if winner.data.times is not None and len(winner.by_fold) > 1:
        drift = winner.fold_risks.std(ddof=1) * winner.estimate.t_over_normal
    return math.hypot(winner.se_of_true_risk, optimism, gain, drift)
