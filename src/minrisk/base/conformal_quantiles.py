"""Conformal intervals and sets, as a fitted model carries them.

Each held-out row has a score that says how badly it fitted its prediction. A new row of the same
kind is as likely to take any rank among them, so its score is within their quantile at a level
with at least that probability (Vovk, Gammerman and Shafer, 2005). An interval or set holds the
values whose score would be.
"""

import dataclasses
from typing import Any

import numpy as np

from minrisk.core.errors import require
from minrisk.core.typing import Array

_MOST_QUANTILES = 500
_ROUNDING = 1e-9
#: For few groups, the share of held-out rows that may be missed shrinks by at most this factor.
_MOST_CAUTION = 4


@dataclasses.dataclass(frozen=True)
class ScoreQuantiles:
    levels: Array  # ascending, each with the score that a new row stays within so often
    scores: Array

    @classmethod
    def learn(cls, scores: Array, weights: Array, design_effect: float = 1) -> ScoreQuantiles:
        """The design effect is how many of these rows say as much as one independent row."""
        if len(scores) == 0:
            return cls(np.zeros(0), np.zeros(0))
        order = scores.argsort()
        # The new row takes a place among the others, and is drawn in proportion to its weight.
        new_weight = weights @ weights / weights.sum()
        totals = weights[order].cumsum()
        levels = totals / (totals[-1] + new_weight)
        levels[:-1] = np.maximum(
            totals / (totals[-1] + design_effect * new_weight), 1 - _MOST_CAUTION * (1 - levels)
        )[:-1]
        kept = np.unique(levels.searchsorted(np.linspace(0, levels[-1], _MOST_QUANTILES)))
        return cls(levels[kept], scores[order[kept]])

    def at(self, level: Any) -> Any:
        """Infinite where the rows were too few to tell."""
        return np.append(self.scores, np.inf)[self.levels.searchsorted(level - _ROUNDING)]

    def at_least(self, other: ScoreQuantiles) -> ScoreQuantiles:
        """At a level for which the other had too few rows, its largest score is used."""
        others = np.minimum(other.at(self.levels), other.scores.max(initial=-np.inf))
        return ScoreQuantiles(self.levels, np.maximum(self.scores, others))

    def check(self) -> None:
        require(self.levels.shape == self.scores.shape == (len(self.levels),), "it lacks quantiles")


@dataclasses.dataclass(frozen=True)
class LocalSpread:
    """The size of errors, up to a factor: (a regressor's estimate + `floor`) ^ `power`."""

    regressor: Any  # of these columns and then the prediction, or None for the prediction itself
    columns: Array
    floor: float
    power: float

    @staticmethod
    def inputs(matrix: Any, columns: Array, predicted: Array) -> Array:
        return np.c_[matrix[:, columns], predicted] if len(columns) else predicted[:, None]

    def at(self, matrix: Any, predicted: Array) -> Array:
        if self.regressor is None:
            return (np.maximum(predicted, 0) + self.floor) ** self.power
        estimates = self.regressor._estimate(self.inputs(matrix, self.columns, predicted))
        return (estimates[:, 0] + self.floor) ** self.power

    def check(self, n_columns: int) -> None:
        columns = self.columns
        require(
            columns.dtype.kind == "i"
            and ((columns >= 0) & (columns < n_columns)).all()
            and columns.shape == (0 if self.regressor is None else self.regressor._n_columns - 1,),
            "the spread of its errors does not match its columns",
        )


@dataclasses.dataclass(frozen=True)
class ConformalIntervals:
    """A row's score is |(y − prediction) / spread − centre|."""

    spread: LocalSpread | None  # None if it is the same everywhere
    centre: float
    quantiles: ScoreQuantiles
    is_nonnegative: bool

    @property
    def needs_columns(self) -> bool:
        return self.spread is not None and len(self.spread.columns) > 0

    def bounds(self, matrix: Any, predicted: Array, level: float) -> Array:
        spread = self.spread.at(matrix, predicted)[:, None] if self.spread else 1.0
        reach = self.quantiles.at(level)
        bounds = predicted[:, None] + spread * (self.centre + np.array([-reach, reach]))
        if self.is_nonnegative:
            bounds[(bounds[:, 0] < 0) & (bounds[:, 1] >= 0), 0] = 0
        return bounds

    def check(self, n_columns: int, n_classes: int) -> None:
        require(n_classes == 0, "it has intervals, but predicts classes")
        self.quantiles.check()
        if self.spread is not None:
            self.spread.check(n_columns)


@dataclasses.dataclass(frozen=True)
class ConformalSets:
    """A row's score is minus the probability of its class, and is ranked within that class."""

    by_class: tuple[ScoreQuantiles, ...]

    def members(self, probabilities: Array, level: float) -> Array:
        is_member = -probabilities <= [quantiles.at(level) for quantiles in self.by_class]
        empty = np.flatnonzero(~is_member.any(axis=1))
        is_member[empty, probabilities[empty].argmax(axis=1)] = True
        return is_member

    def check(self, n_columns: int, n_classes: int) -> None:
        require(len(self.by_class) == n_classes > 0, "its sets do not match its classes")
        for quantiles in self.by_class:
            quantiles.check()
