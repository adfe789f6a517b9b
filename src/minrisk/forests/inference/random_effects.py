"""Random effects for a category's many levels, which an honest tree has too few rows to tell apart.

A level has an effect of variance τ², and the mean of its n rows adds noise of variance σ²/n. With
B = nτ² / (nτ² + σ²), the effect's posterior has B times that mean, and variance (1 − B)τ². That
counts the bias of shrinking as well as the noise, so intervals cover on average over levels.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import Schema, level_codes


@dataclasses.dataclass(frozen=True)
class LevelEffects:
    column: int
    means: Array  # by level, and last for missing values
    variances: Array

    def at(self, matrix: Array) -> Array:
        """2 × rows: the means and the variances."""
        codes = level_codes(matrix[:, self.column])
        return np.array([self.means[codes], self.variances[codes]])

    def check(self, schema: Schema) -> None:
        shape = (len(schema.levels[self.column]) + 1,)
        require(self.means.shape == self.variances.shape == shape, "a level has no effect")


class LevelFit(NamedTuple):
    effects: LevelEffects
    held_out: Array  # each row's effect, estimated without it or its group
    gain: float  # the fall in the sum of squares that those bring


def fit_level_effects(data: Dataset, column: int, residuals: Array) -> LevelFit | None:
    """By the method of moments, or None if the effects do not lower the held-out error."""
    n_codes = len(data.table.schema.levels[column]) + 1
    # The rows of one group in one level are not independent, so they make one observation.
    row_codes = level_codes(data.table.matrix[:, column]) % n_codes
    keys, observation_of_row = np.unique(data.units * n_codes + row_codes, return_inverse=True)
    codes = keys % n_codes
    weights = np.bincount(observation_of_row, data.weights)
    values = np.bincount(observation_of_row, data.weights * residuals) / weights
    by_observation = np.array([weights, weights**2, weights * values])
    by_level = np.array([np.bincount(codes, each, n_codes) for each in by_observation])
    counts, means = _counts_and_means(by_level)

    is_seen = counts > 0
    freedom = by_level[0, is_seen] @ (1 - 1 / counts[is_seen])
    if len(keys) == is_seen.sum() or freedom <= 0:
        return None
    noise = weights @ (values - means[codes]) ** 2 / freedom
    spread = (counts @ means**2 - noise * is_seen.sum()) / counts.sum()
    if spread <= 0:
        return None

    def shrinkage(counts: Array) -> Array:
        return counts * spread / np.where(counts > 0, counts * spread + noise, 1)

    other_counts, other_means = _counts_and_means(by_level[:, codes] - by_observation)
    held_out = (shrinkage(other_counts) * other_means)[observation_of_row]
    gain = float(data.weights @ (residuals**2 - (residuals - held_out) ** 2))
    if gain <= 0:
        return None
    kept = shrinkage(counts)
    return LevelFit(LevelEffects(column, kept * means, (1 - kept) * spread), held_out, gain)


def _counts_and_means(sums: Array) -> tuple[Array, Array]:
    """Kish's count and the mean, from the sums of weights, their squares and weighted values."""
    weights, squares, totals = sums
    is_seen = (weights > 0) & (squares > 0)
    return (
        is_seen * weights**2 / np.where(is_seen, squares, 1),
        is_seen * totals / np.where(is_seen, weights, 1),
    )
