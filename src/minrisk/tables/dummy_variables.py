"""How a category becomes indicators."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.tables.schema import level_codes, level_totals

POOLED, MISSING = "(rare levels)", "(missing)"
#: In a column with too many levels, each one kept must also have this many rows.
LEAST_ROWS = 10


@dataclasses.dataclass(frozen=True)
class Indicators:
    """One for each level that is kept, then one for the rest, and one for missing, if needed."""

    column: int
    kept: Array  # levels, ascending
    has_pool: bool
    #: Each one's mean in training, which is what a missing value becomes if it has none of its own.
    shares: Array

    @classmethod
    def learn(
        cls, column: int, values: Array, n_levels: int, weights: Array, most_levels: int
    ) -> Indicators:
        totals = np.bincount(level_codes(values) + 1, weights, n_levels + 1)
        sizes = totals[1:]
        if n_levels > most_levels:
            sizes = level_totals(values, n_levels, np.maximum(weights, 1))
        return cls.from_totals(column, totals, sizes, most_levels)

    @classmethod
    def from_totals(cls, column: int, totals: Array, sizes: Array, most_levels: int) -> Indicators:
        """From the weight that is missing and then each level's, and each level's size."""
        is_kept = np.ones(len(sizes), bool)
        if len(sizes) > most_levels:
            # Levels that tie for the last place all go, so that their names decide nothing.
            is_kept = (sizes > np.sort(sizes)[-most_levels - 1]) & (sizes >= LEAST_ROWS)
        others = np.array([totals[1:][~is_kept].sum(), totals[0]])
        shares = np.concatenate([totals[1:][is_kept], others[others > 0]]) / totals.sum()
        return cls(column, np.flatnonzero(is_kept), bool(others[0]), shares)

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def has_missing(self) -> bool:
        return len(self) > len(self.kept) + self.has_pool

    def places(self, values: Array, n_levels: int) -> Array:
        """Which indicator is 1 in each row, or -1 for the average row."""
        by_level = np.full(n_levels + 1, len(self.kept), np.int32)
        by_level[self.kept] = np.arange(len(self.kept))
        by_level[-1] = len(self) - 1 if self.has_missing else -1
        return by_level[level_codes(values)]

    def labels(self, levels: Sequence[str]) -> list[str]:
        kept = [levels[level] for level in self.kept]
        return kept + [POOLED] * self.has_pool + [MISSING] * self.has_missing

    def check(self, n_levels: int) -> None:
        is_whole = self.has_pool == (len(self.kept) < n_levels) and self.shares.ndim == 1
        require(
            is_whole
            and np.array_equal(self.kept, np.intersect1d(self.kept, np.arange(n_levels)))
            and self.kept.dtype.kind == "i"
            and len(self) - len(self.kept) - self.has_pool in (0, 1),
            "its indicators do not match its levels",
        )
