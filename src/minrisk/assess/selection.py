"""Judges methods from their held-out losses on the same folds."""

from collections.abc import Sequence

import numpy as np

from minrisk.core.folds import Fold
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

_N_RESAMPLES, _MOST_BLOCKS = 1000, 1000


def risk_and_se(
    losses: Array, fold_risks: Array, data: Dataset, folds: Sequence[Fold]
) -> tuple[float, float]:
    """With repeated folds, the SE is at least Nadeau and Bengio's, which allows for overlap."""
    risk, se = data.mean_of_tested(losses)
    n_tested = sum(len(fold.test) for fold in folds)
    if n_tested > len(data) and len(folds) > 1:
        overlap = n_tested / sum(len(fold.train) for fold in folds)
        se = max(se, float(np.sqrt((1 / len(folds) + overlap) * fold_risks.var(ddof=1))))
    return risk, se


def selected_risk(losses: Array, data: Dataset, rng: np.random.Generator) -> float:
    """From rows × methods: the risk of picking the best, without the luck of the pick.

    Each bootstrap sample of rows picks a method, which the other rows then judge (Tsamardinos,
    Greasidou and Borboudakis, 2018).
    """
    tested = np.flatnonzero(~np.isnan(losses[:, 0]))
    weights = data.weights[tested]
    units = tested if data.groups is None else data.groups[tested]
    distinct, units = np.unique(units, return_inverse=True)
    if len(distinct) == 1 or losses.shape[1] == 1:
        return float(np.average(losses[tested], axis=0, weights=weights).min())
    blocks = rng.permutation(len(distinct))[units] % _MOST_BLOCKS
    totals = np.bincount(blocks, weights)
    sums = np.array([np.bincount(blocks, weights * each) for each in losses[tested].T])
    counts = rng.multinomial(len(totals), np.full(len(totals), 1 / len(totals)), _N_RESAMPLES)
    picked = sums[np.einsum("rb,mb->rm", counts, sums).argmin(axis=1)]
    judged = (picked * (counts == 0)).sum() / (totals * (counts == 0)).sum()
    return float(max(judged, sums.sum(axis=1).min() / totals.sum()))
