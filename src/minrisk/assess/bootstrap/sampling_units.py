"""The units that a bootstrap draws, and samples of them as counts."""

import dataclasses

import numpy as np

from minrisk.core.compiled.jit import kernel, unsigned
from minrisk.core.errors import require
from minrisk.core.resamples import random_below
from minrisk.core.typing import Array, VectorLike
from minrisk.tables.targets import number_groups, read_groups, read_weights

_USUAL_COPIES = 4


@dataclasses.dataclass(frozen=True)
class SamplingUnits:
    """Rows of positive weight, or groups of them."""

    rows: Array
    weights: Array  # by row here
    of_rows: Array
    by_stratum: Array  # the units, one stratum after another
    ends: Array  # of each stratum among those

    @classmethod
    def read(
        cls, n_rows: int, groups: VectorLike, strata: VectorLike, sample_weight: VectorLike
    ) -> SamplingUnits:
        weights = read_weights(sample_weight, n_rows)
        rows, given = np.flatnonzero(weights), read_groups(groups, n_rows)
        of_rows = np.arange(len(rows)) if given is None else number_groups(given[rows])
        strata_of_units = np.zeros(of_rows.max() + 1, int)
        if (given := read_groups(strata, n_rows, "strata")) is not None:
            strata_of_units[of_rows] = strata_of_rows = number_groups(given[rows])
            is_nested = (strata_of_units[of_rows] == strata_of_rows).all()
            require(is_nested, "Each group must lie within one stratum.")
        ends = np.bincount(strata_of_units).cumsum()
        require(ends[-1] > len(ends), "The bootstrap needs two rows or groups, in one stratum.")
        return cls(rows, weights[rows], of_rows, strata_of_units.argsort(kind="stable"), ends)

    def __len__(self) -> int:
        return len(self.by_stratum)

    def drawn(self, seed: int) -> Array:
        """How often each unit is drawn."""
        counts = np.zeros(len(self.by_stratum), np.int32)
        _draw(seed, self.by_stratum, self.ends, counts)
        return counts

    def without(self, block: Array) -> Array:
        """1 for each unit that is not in the block, and 0 for the others."""
        counts = np.ones(len(self), np.int32)
        counts[block] = 0
        return counts

    def copies(self, counts: Array) -> Array:
        """The rows in their own order, each as often as its unit is drawn."""
        if len(counts) < len(self.rows):  # the units are groups
            return self.rows.repeat(counts.take(self.of_rows))
        out = np.empty(len(counts) + _USUAL_COPIES, np.intp)
        return out[: _repeat(self.rows, counts, out)]


@kernel
def _draw(state: int, units: Array, ends: Array, counts: Array) -> None:
    """Drawing n from n gives a mean (n − 1)/n of its variance, and more strata never make that up.

    So each of several strata first loses a unit at random, which is exact (Hesterberg's bootknife).
    """
    start = 0
    for end in ends:
        n_left = omitted = end - start
        if len(ends) > 1 and n_left > 1:
            state, omitted = random_below(state, n_left)
            n_left -= 1
        for _ in range(start, end):
            state, place = random_below(state, n_left)
            place += place >= omitted
            counts[unsigned(units[unsigned(start + place)])] += 1
        start = end


@kernel
def _repeat(rows: Array, counts: Array, out: Array) -> int:
    """`np.repeat` branches on each count, and so takes longer than most statistics do."""
    place = 0
    for i in range(len(rows)):
        for copy in range(_USUAL_COPIES):  # the next row overwrites any that are not wanted
            out[unsigned(place + copy)] = rows[i]
        for copy in range(_USUAL_COPIES, counts[i]):
            out[unsigned(place + copy)] = rows[i]
        place += counts[i]
    return place
