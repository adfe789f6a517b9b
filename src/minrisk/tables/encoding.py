"""The one encoding of a table for methods that need plain, complete numbers."""

import dataclasses

import numpy as np

from minrisk.core.typing import Array
from minrisk.tables.schema import CATEGORY, Schema, Table, level_codes

#: A category with more levels keeps this many, the heaviest, and pools the rest.
MOST_LEVELS = 50


@dataclasses.dataclass(frozen=True)
class Encoding:
    """Numbers are standardised, and categories become indicators.

    A column with missing values in training gains a flag for them. In any other column, missing is
    the average row: the mean of a number, or each level's share.
    """

    schema: Schema
    #: By category: the indicator of each level, and last that of missing, or -1 for none.
    indicators: dict[int, Array]
    #: By column: what a missing value is encoded as, before centring.
    fills: tuple[Array, ...]
    centres: Array
    scales: Array

    @classmethod
    def learn(cls, table: Table, weights: Array, scale: bool = True) -> "Encoding":
        indicators, fills, centres, scales = {}, [], [], []
        for j, kind in enumerate(table.schema.kinds):
            values = table.matrix[:, j].astype(np.float64)
            if kind == CATEGORY:
                n_levels = len(table.schema.levels[j])
                indicators[j], fill = _learn_levels(level_codes(values), n_levels, weights)
                centre, spread = 0.0, 1.0
            else:
                mean, deviation = _mean_and_deviation(values, weights)
                fill = np.array([mean, 1.0] if np.isnan(values).any() else [mean])
                centre, spread = (mean, deviation) if scale else (0.0, 1.0)
            fills.append(fill)
            centres += [centre] + [0.0] * (len(fill) - 1)
            scales += [spread] + [1.0] * (len(fill) - 1)
        return cls(table.schema, indicators, tuple(fills), np.array(centres), np.array(scales))

    def apply(self, matrix: Array) -> Array:
        """Encode rows that are in the terms of the training schema."""
        out, start = np.zeros((len(matrix), len(self.centres))), 0
        for j, fill in enumerate(self.fills):
            block, is_missing = out[:, start : start + len(fill)], np.isnan(matrix[:, j])
            if j in self.indicators:
                block[np.arange(len(out)), self.indicators[j][level_codes(matrix[:, j])]] = 1.0
            else:
                block[:, 0] = matrix[:, j]
            block[is_missing] = fill
            start += len(fill)
        out -= self.centres
        out /= self.scales
        return out


def _learn_levels(codes: Array, n_levels: int, weights: Array) -> tuple[Array, Array]:
    level_weights = np.bincount(codes + 1, weights, n_levels + 1)
    missing_weight, level_weights = level_weights[0], level_weights[1:]
    kept = np.sort(np.argsort(-level_weights, kind="stable")[:MOST_LEVELS])
    indicator = np.full(n_levels, len(kept))
    indicator[kept] = np.arange(len(kept))
    shares = np.bincount(indicator, level_weights) / weights.sum()
    if missing_weight == 0:
        return np.append(indicator, -1), shares
    return np.append(indicator, len(shares)), np.append(np.zeros(len(shares)), 1.0)


def _mean_and_deviation(values: Array, weights: Array) -> tuple[float, float]:
    is_present = ~np.isnan(values)
    values, weights = values[is_present], weights[is_present]
    if len(values) == 0 or values.min() == values.max():
        return (values[0] if len(values) else 0.0), 1.0
    # In units of the largest deviation, neither an offset nor a huge or tiny scale costs digits.
    unit = np.abs(values / 2 - values[0] / 2).max()
    halves = (values / 2 - values[0] / 2) / unit
    mean = np.average(halves, weights=weights)
    deviation = np.sqrt(np.average((halves - mean) ** 2, weights=weights))
    return values[0] + 2 * mean * unit, 2 * deviation * unit
