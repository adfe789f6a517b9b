"""Kernel-weighted sums of the points' weights, accurate in the far tails too.

A Gaussian sum is first tried the quick way: in single precision or, with many columns, by
products. It is kept if it is large enough, and the query near enough to the middle, for rounding
not to matter. Otherwise it is taken relative to the weight of the nearest point, so that it never
underflows: still by products if their rounding allows, or else by differences in double precision.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.compiled.simd import LINE_BYTES
from minrisk.core.running.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import LEAST_COLUMNS_FOR_PRODUCTS, PRODUCTS, SQUARES
from minrisk.distances.kd_tree import DOUBLE, NO_EXCLUSION, SINGLE, Exclusion, KDTree
from minrisk.distances.kd_tree_building import MOST_DEPTH
from minrisk.distances.kernel_sum_loop import Kernel, add_kernel_sums
from minrisk.distances.nearest import with_nearest
from minrisk.distances.nearest_candidates import TIED, Neighbours
from minrisk.distances.point_weights import PointWeights
from minrisk.distances.smoothing_kernels import GAUSSIAN, UNIFORM

#: With more columns the tree prunes little, and single precision is too coarse for most sums.
_MOST_NARROW = 100
_LEAST_SHARES_IF_WIDE = {SINGLE: 1e-28, DOUBLE: 1e-200}
_FURTHEST_REACH = 170  # in squared bandwidths; a weight beyond it underflows in single precision


class Precision(NamedTuple):
    error: float  # the most that single precision may add to a sum's log
    least_share: float  # of all the weight, for a sum in single precision to be kept
    dropped: float  # the most that the points out of reach may be of a sum


PLAIN, MERGED = Precision(1e-5, 1e-9, 1e-6), Precision(1e-3, 3e-6, 0.05)
ROUGH = Precision(1e-3, 1e-11, 1e-3)


class Sums(NamedTuple):
    """The true sums are `scaled` times e to the `exponents`."""

    scaled: Array  # queries × bandwidths × slots
    exponents: Array  # queries × bandwidths


@dataclasses.dataclass(frozen=True)
class KernelSums:
    tree: KDTree
    point_weights: PointWeights
    n_weights: int  # this many slots come first and together hold the points' weights
    profile: int
    precision: Precision

    @functools.cached_property
    def _weights(self) -> tuple[float, float]:
        """Their total, and the log of that over the least."""
        weights = self.point_weights.amounts[self.point_weights.slots < self.n_weights]
        return weights.sum(), math.log(weights.sum()) - math.log(weights.min())

    @functools.cached_property
    def _pairs(self) -> Array:
        return self.point_weights.as_pairs()

    def first_dtype(self, n_bandwidths: int, exclusion: Exclusion) -> Any:
        """The precision that sums are first tried in."""
        is_enough = self.tree.rows.shape[1] <= _MOST_NARROW or self.precision.error > PLAIN.error
        return SINGLE if is_enough and self._may_use_quick_sum(n_bandwidths, exclusion) else DOUBLE

    def _may_use_quick_sum(self, n_bandwidths: int, exclusion: Exclusion) -> bool:
        is_plain = self.profile == GAUSSIAN and n_bandwidths == 1 and not len(exclusion.of_points)
        return is_plain and self.precision.error > 0

    def at(
        self, queries: Array, chosen: Array, bandwidths: Array, exclusion: Exclusion = NO_EXCLUSION
    ) -> Sums:
        """For descending bandwidths. With a kernel of bounded reach, the sums may be 0."""
        if not self._may_use_quick_sum(len(bandwidths), exclusion):
            return self._careful_sum(queries, chosen, bandwidths, exclusion)
        points = self.tree.as_points(queries, chosen, self.first_dtype(1, exclusion))
        sums, is_accurate = self._quick_sum(points, float(bandwidths[0]))
        if len(inaccurate := (~is_accurate).nonzero()[0]):
            again = self._small_sum(queries, chosen[inaccurate], bandwidths)
            sums.scaled[inaccurate], sums.exponents[inaccurate] = again
        return sums

    def without_tails(self, queries: Array, chosen: Array, bandwidth: float, dtype: Any) -> Array:
        """Queries × slots of Gaussian sums, for a use in which a tiny one is as good as 0."""
        factors = np.array([(self.tree.origin_and_scale(dtype)[1] * bandwidth) ** -2], dtype)
        smoothing = Kernel(GAUSSIAN, factors, 80.0 if dtype == DOUBLE else 40.0)
        return self._sum(smoothing, self.tree.as_points(queries, chosen, dtype))[:, 0]

    def of_nearest(self, queries: Array, chosen: Array, exclusion: Exclusion) -> Array:
        """Queries × slots: the weights of the points that tie for nearest."""
        offsets = self._nearest(queries, chosen, exclusion) * (1 + 2 * TIED)
        points = self.tree.as_points(queries, chosen, DOUBLE)
        smoothing = Kernel(UNIFORM, np.ones(1), 0.0)
        return self._sum(smoothing, points, offsets, exclusion.take(chosen))[:, 0]

    def _nearest(self, queries: Array, chosen: Array, exclusion: Exclusion) -> Array:
        """The squared distance to each one's nearest point."""

        def first(found: Neighbours, _: Array) -> Array:
            return np.where(found.counts > 0, found.distances[:, 0], 0)

        return with_nearest(first, self.tree, queries, chosen, 1, exclusion)

    def _rounding(self, dtype: Any) -> tuple[float, float]:
        """In roundings: the error allowed in a log, and a product's error per unit of its size."""
        allowed = self.precision.error * (2**24 if dtype == SINGLE else 2**44)
        return allowed, 8 + 2 * math.sqrt(self.tree.rows.shape[1])

    def _quick_sum(self, points: Array, bandwidth: float) -> tuple[Sums, Array]:
        """The sums, and whether each is accurate enough to keep."""
        _, least_share, dropped = self.precision
        dtype = points.dtype
        formula = SQUARES
        if (n_columns := points.shape[1] - 1) > _MOST_NARROW:
            least_share, formula = _LEAST_SHARES_IF_WIDE[dtype], PRODUCTS
        factor = min(max(self.tree.origin_and_scale(dtype)[1] * bandwidth, 1e-18), 1e18) ** -2
        lengths = np.minimum(points[:, -1], 1e200, dtype=float) * factor
        allowed, product_error = self._rounding(dtype)
        # Rough sums only settle clear cases, and so may depend on the other queries.
        if self.precision is ROUGH and n_columns >= LEAST_COLUMNS_FOR_PRODUCTS:
            n_too_far = np.count_nonzero(lengths > allowed / product_error / 2)
            formula = PRODUCTS if n_too_far <= len(lengths) / 20 else formula
        reach = -2 * math.log(least_share * dropped)
        scaled = self._sum(Kernel(GAUSSIAN, np.array([factor], dtype), reach, formula), points)
        shares = scaled[:, 0, : self.n_weights].sum(axis=1) / self._weights[0]
        exponents = 1 - np.log(np.maximum(shares, least_share))
        # An exponent errs by the rounding of the coordinates, and of the sum over them.
        if formula == SQUARES:
            errors = np.sqrt(2 * exponents * lengths) + exponents * (2 + math.sqrt(n_columns) / 3)
        else:
            errors = (lengths + exponents) * product_error
        is_exact = errors < allowed
        is_accurate = is_exact & (shares >= least_share if 1e-35 < factor < 1e35 else False)
        return Sums(scaled, np.zeros((len(points), 1))), is_accurate

    def _small_sum(self, queries: Array, chosen: Array, bandwidths: Array) -> Sums:
        """For one bandwidth, where the quick sum failed. In tens of columns that is usual."""
        dtype = SINGLE if self.precision is ROUGH else DOUBLE
        scale, bandwidth = self.tree.origin_and_scale(dtype)[1], float(bandwidths[0])
        reach = 2 * (self._weights[1] - math.log(self.precision.dropped))
        is_in_range = reach < _FURTHEST_REACH and 1e-15 < scale * bandwidth < 1e15
        if self.tree.rows.shape[1] < LEAST_COLUMNS_FOR_PRODUCTS or not is_in_range:
            return self._careful_sum(queries, chosen, bandwidths, NO_EXCLUSION)
        points, factor = self.tree.as_points(queries, chosen, dtype), (scale * bandwidth) ** -2
        allowed, product_error = self._rounding(dtype)
        with np.errstate(over="ignore"):
            offsets = self._nearest(queries, chosen, NO_EXCLUSION) * scale * scale
            exponents = offsets * (factor / 2)
            sizes = points[:, -1].astype(float) * factor + exponents + reach / 2
        is_accurate = sizes < allowed / product_error
        sums = Sums(np.empty((len(chosen), 1, self.point_weights.n_slots)), -exponents[:, None])
        if is_accurate.any():
            smoothing = Kernel(GAUSSIAN, np.array([factor], dtype), reach, PRODUCTS)
            sums.scaled[is_accurate] = self._sum(
                smoothing, points[is_accurate], offsets[is_accurate]
            )
        if (rest := ~is_accurate).any():
            again = self._careful_sum(queries, chosen[rest], bandwidths, NO_EXCLUSION)
            sums.scaled[rest], sums.exponents[rest] = again
        return sums

    def _careful_sum(
        self, queries: Array, chosen: Array, bandwidths: Array, exclusion: Exclusion
    ) -> Sums:
        factors = bandwidths**-2.0
        offsets = np.zeros(len(chosen))
        reach = 1 + 2 * TIED if self.profile == UNIFORM else 1 - 2 * TIED
        if self.profile == GAUSSIAN:
            # A hair beyond, so that the nearest counts in full however the tile rounds it.
            offsets = self._nearest(queries, chosen, exclusion) * (1 + 1e-14)
            reach = 2 * (self._weights[1] + math.log(1 / self.precision.dropped**2))
        points = self.tree.as_points(queries, chosen, DOUBLE)
        scaled = self._sum(
            Kernel(self.profile, factors, reach), points, offsets, exclusion.take(chosen)
        )
        with np.errstate(over="ignore"):
            return Sums(scaled, offsets[:, None] * (-factors / 2))

    def _sum(
        self,
        smoothing: Kernel,
        points: Array,
        offsets: Array | None = None,
        exclusion: Exclusion = NO_EXCLUSION,
    ) -> Array:
        dtype = points.dtype
        n_slots = self.point_weights.n_slots
        stop = stop_flag()
        lanes, tree = LINE_BYTES // dtype.itemsize, self.tree
        shape = (-(-len(points) // lanes), len(smoothing.factors))
        sums, padded = np.zeros((*shape, n_slots * lanes)), np.zeros(shape[0] * lanes, dtype)
        if offsets is not None:
            padded[: len(points)], padded[len(points) :] = offsets, offsets[-1:]
        batch, tile, weights = tree.workspace(dtype, 2 * tree.leaf_size)
        add_kernel_sums(
            tree.boxes(dtype), self.point_weights, self._pairs, smoothing, points, padded,
            exclusion, batch, tile, weights.reshape(2, -1), np.empty(MOST_DEPTH + 2, np.int64),
            sums, stop,
        )  # fmt: skip
        if stop[0]:
            raise KeyboardInterrupt
        by_query = sums.reshape(*shape, n_slots, lanes).transpose(0, 3, 1, 2)
        return by_query.reshape(-1, shape[1], n_slots)[: len(points)]
