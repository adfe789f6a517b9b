"""Kernel-weighted sums of the points' masses, right in the far tails too.

A Gaussian sum is tried in single precision, and kept if it is large enough, and the query near
enough to the middle, for rounding not to matter. Otherwise it is taken in double precision,
relative to the weight of the nearest point, so that it never underflows.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from minrisk.core.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.core.vectors import LINE_BYTES
from minrisk.distances.index import Boxes, Index
from minrisk.distances.masses import Masses
from minrisk.distances.nearest import NO_EXCLUSION, with_nearest
from minrisk.distances.partition import MOST_DEPTH
from minrisk.distances.profiles import GAUSSIAN, UNIFORM
from minrisk.distances.search import TIED, Exclusion, Found
from minrisk.distances.summing import Kernel, sum_masses

_SINGLE_ROUNDING = 2.0**-24
_MOST_COLUMNS_IN_SINGLE = 300  # with more, few sums would be kept


class Precision(NamedTuple):
    error: float  # the most that single precision may add to a sum's log
    least_share: float  # of all the weight, for a sum in single precision to be kept
    dropped: float  # the most that the points out of reach may be of a sum


PLAIN, MERGED = Precision(1e-5, 1e-9, 1e-6), Precision(1e-3, 3e-6, 0.05)


class Sums(NamedTuple):
    """The true sums are `scaled` times e to the `exponents`."""

    scaled: Array  # queries × bandwidths × slots
    exponents: Array  # queries × bandwidths


@dataclasses.dataclass(frozen=True)
class KernelSums:
    index: Index
    masses: Masses
    n_weights: int  # this many slots come first and together hold the points' weights
    profile: int
    precision: Precision

    @functools.cached_property
    def _weights(self) -> tuple[float, float]:
        """Their total, and the log of that over the least."""
        weights = self.masses.amounts[self.masses.slots < self.n_weights]
        return weights.sum(), math.log(weights.sum()) - math.log(weights.min())

    def at(self, queries: Array, bandwidths: Array, exclusion: Exclusion = NO_EXCLUSION) -> Sums:
        """For descending bandwidths. With a kernel of bounded reach, the sums may be 0."""
        is_plain = self.profile == GAUSSIAN and len(bandwidths) == 1 and self.precision.error
        if not is_plain or len(exclusion.of_points) or queries.shape[1] > _MOST_COLUMNS_IN_SINGLE:
            return self._in_double(queries, bandwidths, exclusion)
        sums, is_sound = self._in_single(queries, bandwidths[0])
        if not is_sound.all():
            again = self._in_double(queries[~is_sound], bandwidths, exclusion)
            sums.scaled[~is_sound], sums.exponents[~is_sound] = again
        return sums

    def without_tails(self, queries: Array, bandwidth: float, is_double: bool) -> Array:
        """Queries × slots of Gaussian sums, for a use in which a tiny one is as good as 0."""
        boxes, rounded = (
            (self.index.double, queries)
            if is_double
            else (self.index.single, self.index.in_single(queries))
        )
        factor = ((1 if is_double else self.index.frame[1]) / bandwidth) ** 2
        smoothing = Kernel(GAUSSIAN, np.array([factor], rounded.dtype), 80.0 if is_double else 40.0)
        return self._sum(boxes, smoothing, rounded, np.zeros(len(queries)), NO_EXCLUSION)[:, 0]

    def nearest(self, queries: Array, exclusion: Exclusion) -> Array:
        """The squared distance to each one's nearest point."""

        def first(found: Found, _: Array) -> Array:
            return np.where(found.counts > 0, found.distances[:, 0], 0)

        return with_nearest(first, self.index, queries, 1, exclusion)

    def of_nearest(self, queries: Array, exclusion: Exclusion) -> Array:
        """Queries × slots: the masses of the points that tie for nearest."""
        offsets = self.nearest(queries, exclusion) * (1 + 2 * TIED)
        smoothing = Kernel(UNIFORM, np.ones(1), 0.0)
        return self._sum(self.index.double, smoothing, queries, offsets, exclusion)[:, 0]

    def _in_single(self, queries: Array, bandwidth: float) -> tuple[Sums, Array]:
        (total, _), index = self._weights, self.index
        error, least_share, dropped = self.precision
        reach = -2 * math.log(least_share * dropped)
        rounded, factor = (
            index.in_single(queries),
            np.clip((index.frame[1] / bandwidth), 1e-18, 1e18) ** 2,
        )
        smoothing = Kernel(GAUSSIAN, np.array([factor], np.float32), reach)
        scaled = self._sum(index.single, smoothing, rounded, np.zeros(len(queries)), NO_EXCLUSION)
        shares = scaled[:, 0, : self.n_weights].sum(axis=1) / total
        # An exponent errs by the rounding of the coordinates, and of the sum of their squares.
        exponents = 1 - np.log(np.maximum(shares, least_share))
        lengths = np.sqrt(np.einsum("ij,ij->i", rounded, rounded, dtype=float) * factor)
        errors = lengths * np.sqrt(2 * exponents) + exponents * (
            2 + math.sqrt(queries.shape[1]) / 3
        )
        is_sound = (
            (shares >= least_share) & (errors * _SINGLE_ROUNDING < error) & (1e-35 < factor < 1e35)
        )
        return Sums(scaled, np.zeros((len(queries), 1))), is_sound

    def _in_double(self, queries: Array, bandwidths: Array, exclusion: Exclusion) -> Sums:
        factors, offsets = bandwidths**-2.0, np.zeros(len(queries))
        reach = 1 + 2 * TIED if self.profile == UNIFORM else 1 - 2 * TIED
        if self.profile == GAUSSIAN:
            # A hair beyond, so that the nearest counts in full however the tile rounds it.
            offsets = self.nearest(queries, exclusion) * (1 + 1e-14)
            reach = 2 * (self._weights[1] + math.log(1 / self.precision.dropped**2))
        smoothing = Kernel(self.profile, factors, reach)
        scaled = self._sum(self.index.double, smoothing, queries, offsets, exclusion)
        with np.errstate(over="ignore"):
            return Sums(scaled, np.outer(offsets, -factors / 2))

    def _sum(
        self, boxes: Boxes, smoothing: Kernel, queries: Array, offsets: Array, exclusion: Exclusion
    ) -> Array:
        lanes, n_slots, stop = LINE_BYTES // queries.itemsize, self.masses.n_slots, stop_flag()
        shape = (-(-len(queries) // lanes), len(smoothing.factors))
        sums, (panel, tile) = np.zeros((*shape, n_slots * lanes)), self.index.space(queries.dtype)

        def padded(values: Array) -> Array:
            return np.concatenate([values, values[-1:].repeat(lanes)])

        sum_masses(
            boxes, self.masses, smoothing, queries, padded(offsets).astype(queries.dtype),
            Exclusion(exclusion.of_points, padded(exclusion.of_queries)), panel, tile,
            np.empty((2, len(tile)), tile.dtype), np.empty(MOST_DEPTH + 2, np.int64), sums, stop,
        )  # fmt: skip
        if stop[0]:
            raise KeyboardInterrupt
        by_query = sums.reshape(*shape, n_slots, lanes).transpose(0, 3, 1, 2)
        return by_query.reshape(-1, shape[1], n_slots)[: len(queries)]
