"""Held-out losses by fold, and the risk and standard error that they give."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from minrisk.core.folds import Fold, tested_rows
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

_FEW = 5
_UNLIKELY = 0.05  # the probability given to the actual class, in a typical mistake


class Estimate(NamedTuple):
    risk: float
    se: float
    degrees_of_freedom: int

    @property
    def t_over_normal(self) -> float:
        """What an SE is widened by, so that ± 1.96 of it is Student's 95% interval."""
        return stdtrit(self.degrees_of_freedom, 0.975) / ndtri(0.975)


@dataclasses.dataclass(frozen=True)
class FoldLosses:
    """There may be losses for only the first of the folds."""

    by_fold: Sequence[Array]
    all_folds: Sequence[Fold]
    data: Dataset

    @classmethod
    def of(cls, estimates: Sequence[Array], folds: Sequence[Fold], data: Dataset) -> FoldLosses:
        """AUC ranks the rows of each fold apart, as two fits' scores need not agree.

        A fold of one class takes the others' mean. If most are so, all rows are ranked together.
        """
        tests = [fold.test for fold in folds[: len(estimates)]]
        by_fold = list(map(data.losses, estimates, tests, strict=True))
        if data.loss.is_separable:
            return cls(by_fold, folds, data)
        is_ranked = np.array([np.ptp(data.target.values[rows]) > 0 for rows in tests])
        sizes = list(map(len, tests))
        losses, is_known = np.concatenate(by_fold), is_ranked.repeat(sizes)
        if is_ranked.mean() < 0.5:
            losses = data.losses(np.concatenate(estimates), np.concatenate(tests))
        else:
            weights = data.weights[np.concatenate(tests)]
            losses[~is_known] = np.average(losses, weights=weights * is_known)
        return cls(np.split(losses, np.cumsum(sizes)[:-1]), folds, data)

    @property
    def folds(self) -> Sequence[Fold]:
        return self.all_folds[: len(self.by_fold)]

    @functools.cached_property
    def by_row(self) -> Array:
        """The mean over its tests, or NaN."""
        tested = tested_rows(self.folds)
        n_tests = np.bincount(tested, minlength=len(self.data))
        sums = np.bincount(tested, np.concatenate(self.by_fold), len(self.data))
        return sums / np.where(n_tests, n_tests, np.nan)

    @property
    def fold_risks(self) -> Array:
        pairs = zip(self.by_fold, self.folds, strict=True)
        return np.array([np.average(each, weights=self.data.weights[f.test]) for each, f in pairs])

    def minus(self, other: FoldLosses, cap: float = np.inf) -> FoldLosses:
        """On the folds that both have, with any loss above the cap lowered to it."""
        pairs = zip(self.by_fold, other.by_fold, strict=False)
        differences = [np.minimum(own, cap) - np.minimum(theirs, cap) for own, theirs in pairs]
        return dataclasses.replace(self, by_fold=differences)

    def capped_differences(self, best: FoldLosses) -> FoldLosses:
        """The differences, without the excess of a few losses that dwarf all of the best's."""
        if self.data.n_classes:  # calibration bounds them
            return self.minus(best)
        largest = np.sort(self.by_row[~np.isnan(self.by_row)])[-_FEW:]
        return self.minus(best, max(largest[0], 2 * max(each.max() for each in best.by_fold)))

    def behind(self, best: FoldLosses) -> Estimate:
        """The paired difference. Its SE ignores wild losses, which would hide any gap.

        So would a period that is hard for both, which widens the gap in proportion. In time order
        the gap is therefore as sure as the gaps in each period's own units are, if that is surer.
        """
        differences = self.capped_differences(best)
        gap, se, degrees_of_freedom = differences.estimate
        if self.data.times is not None:
            periods = zip(differences.by_fold, self.fold_risks, best.fold_risks, strict=False)
            shares = [each / (abs(own) + abs(theirs) or 1) for each, own, theirs in periods]
            relative = dataclasses.replace(self, by_fold=shares).estimate
            if gap * relative.risk > 0:
                se = min(se, relative.se * gap / relative.risk)
        return Estimate(self.minus(best).estimate.risk, se, degrees_of_freedom)

    @functools.cached_property
    def estimate(self) -> Estimate:
        """The SE is over rows or groups, but at least that over the periods of forward folds.

        With repeated folds it is at least Nadeau and Bengio's, which allows for their overlap.
        """
        data, folds = self.data, self.folds
        risk, se = data.mean_of_tested(self.by_row)
        is_tested = ~np.isnan(self.by_row)
        n_rows = n_units = int(is_tested.sum())
        if data.groups is not None:
            n_units = int(np.count_nonzero(np.bincount(data.groups[is_tested])))
        n_tests = sum(len(fold.test) for fold in folds)
        if len(folds) > 1 and (n_tests > n_rows or data.times is not None):
            overlap = (n_tests > n_rows) * n_tests / sum(len(fold.train) for fold in folds)
            se = max(se, float(np.sqrt((1 / len(folds) + overlap) * self.fold_risks.var(ddof=1))))
            n_units = n_units if data.times is None else len(folds)
        return Estimate(risk, se, max(1, n_units - 1))

    @property
    def se_of_true_risk(self) -> float:
        """About the risk of a fit to all the rows, and widened so that ± 1.96 of it is 95%.

        Each row trains the fits that the others test, so the folds' errors go together. No
        estimate of that is unbiased (Bengio and Grandvalet, 2004), and the allowance is from
        simulations of trees and nearest neighbours. A rare mistake may also not have come up.
        """
        _, se, degrees_of_freedom = self.estimate
        if len(self.by_fold) == 1:
            return se
        n_tested = self.data.sizes[~np.isnan(self.by_row)].sum()
        overlap = 1.2 + 1.5 / math.sqrt(max(degrees_of_freedom + 1, 20))
        return math.hypot(
            overlap * self.estimate.t_over_normal * se, _one_mistake(self.data) / n_tested
        )


def _one_mistake(data: Dataset) -> float:
    if data.n_classes < 2 or not data.loss.is_separable:
        return float(data.n_classes > 1)
    confident = np.full((1, data.n_classes), _UNLIKELY / (data.n_classes - 1))
    confident[0, np.bincount(data.target.values).argmax()] = 1 - _UNLIKELY
    return float(data.loss.by_class(confident).max())


def first_estimates(by_fold: Sequence[Array], folds: Sequence[Fold], data: Dataset) -> Array:
    """For each row that the user gave, from its first test, or NaN. Numbers come as a vector."""
    out = np.full((len(data.is_kept), by_fold[0].shape[1]), np.nan)
    places = np.flatnonzero(data.is_kept)
    for estimates, fold in reversed(list(zip(by_fold, folds, strict=False))):
        out[places[fold.test]] = estimates
    return out if data.n_classes else out[:, 0]
