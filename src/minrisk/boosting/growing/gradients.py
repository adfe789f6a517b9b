"""Each row's gradient and Hessian of the loss, with respect to its score."""

import numpy as np

from minrisk.boosting.growing.packed_sums import pack, rounded
from minrisk.boosting.growing.record_types import (
    LOGISTIC,
    POISSON,
    QUANTILE,
    ROWS_A_BLOCK,
    SOFTMAX,
    SQUARED,
    Rows,
    mixed,
)
from minrisk.core.compiled import simd
from minrisk.core.compiled.exp_log import exp
from minrisk.core.compiled.jit import inlined, subroutine
from minrisk.core.compiled.simd import LANES, Vector, load, store, where
from minrisk.core.typing import Array, Record

_LARGEST_SCORE = 300.0
_ROOM_FOR_ROUNDING = 0.9


@subroutine
def update_means(rows: Rows, settings: Record, start: int, end: int) -> None:
    """From the scores, once a round, with the sums that `choose_scales` needs."""
    for first in range(start, end, ROWS_A_BLOCK):
        if settings.objective == SOFTMAX:
            _softmax(rows.scores, rows.means, first)
        elif settings.objective == LOGISTIC or settings.objective == POISSON:
            for i in range(first, first + ROWS_A_BLOCK, LANES):
                odds = exp(simd.minimum(load(rows.scores[0], i), _LARGEST_SCORE))
                is_logistic = settings.objective == LOGISTIC
                store(rows.means[0], i, odds / (odds + 1.0) if is_logistic else odds)
        for output in range(len(rows.means)):
            _sum_block(rows, settings, output, first)


@inlined
def _as_doubles(singles: Array, start: int) -> Vector:
    return simd.extend(load(singles, start), np.float64)


@inlined
def _softmax(scores: Array, means: Array, first: int) -> None:
    for i in range(first, first + ROWS_A_BLOCK, LANES):
        greatest, total = load(scores[0], i), simd.filled(0.0)
        for output in range(1, len(scores)):
            greatest = simd.maximum(greatest, load(scores[output], i))
        for output in range(len(scores)):
            odds = exp(load(scores[output], i) - greatest)
            store(means[output], i, odds)
            total += odds
        share = 1.0 / total
        for output in range(len(scores)):
            store(means[output], i, load(means[output], i) * share)


@inlined
def _derivatives(
    means: Vector, targets: Vector, objective: int, output: int, quantile: float
) -> tuple[Vector, Vector]:
    ones = simd.filled(1.0)
    if objective == SQUARED:
        return means - targets, ones
    if objective == QUANTILE:  # which has no curvature, so leaves get their values otherwise
        slopes = where(means >= targets, ones, 0.0) - quantile
        return where(means == targets, simd.filled(0.0), slopes), ones  # ties pull neither way
    if objective == POISSON:
        return means - targets, means
    if objective == SOFTMAX:
        targets = where(targets == float(output), ones, 0.0)
    return means - targets, means * (1.0 - means)


@inlined
def _sum_block(rows: Rows, settings: Record, output: int, first: int) -> None:
    objective, quantile, means = settings.objective, settings.quantile, rows.means[output]
    gradients = hessians = greatest = simd.filled(0.0)
    for i in range(first, first + ROWS_A_BLOCK, LANES):
        weights, targets = _as_doubles(rows.weights, i), _as_doubles(rows.targets, i)
        gradient, hessian = _derivatives(load(means, i), targets, objective, output, quantile)
        gradients += simd.absolute(gradient) * weights
        hessians += hessian * weights
        greatest = simd.maximum(greatest, where(weights > 0.0, hessian, 0.0))
    sums = rows.block_sums[output, first // ROWS_A_BLOCK]
    sums[0], sums[1] = simd.total(gradients), simd.total(hessians)
    sums[2] = 0.0
    for lane in range(LANES):
        sums[2] = max(sums[2], simd.lane_of(greatest, lane))


@inlined
def choose_scales(block_sums: Array, settings: Record, state: Record) -> None:
    """The finest units in which the sums of a tree's gradients and Hessians fit their fields."""
    gradients, hessians, greatest = 1e-100, 1e-100, 0.0
    for block in range(len(block_sums)):
        gradients += block_sums[block, 0]
        hessians += block_sums[block, 1]
        greatest = max(greatest, block_sums[block, 2])
    state.gradient_scale = _ROOM_FOR_ROUNDING * (1 << (settings.gradient_bits - 1)) / gradients
    # A power of two keeps a constant Hessian whole, so that leaves are exact means.
    most = _ROOM_FOR_ROUNDING * (1 << settings.hessian_bits) / hessians
    state.hessian_scale = 2.0 ** np.floor(np.log2(most))
    # A row's weight is at most 1.5 times its size, and rounding adds at most one unit.
    state.sure_hessian = settings.min_size * (1.5 * greatest * state.hessian_scale + 1)


@subroutine
def pack_rows(rows: Rows, settings: Record, state: Record, start: int, end: int) -> None:
    objective, quantile, output = settings.objective, settings.quantile, state.output
    means, min_size = rows.means[output], float(settings.min_size)
    gradient_scale, hessian_scale = state.gradient_scale, state.hessian_scale
    for first in range(start, end, ROWS_A_BLOCK):
        shift = mixed(state.random + first) % (len(rows.rounding) - ROWS_A_BLOCK) - first
        for i in range(first, first + ROWS_A_BLOCK, LANES):
            weights, targets = _as_doubles(rows.weights, i), _as_doubles(rows.targets, i)
            gradient, hessian = _derivatives(load(means, i), targets, objective, output, quantile)
            gradient, hessian = gradient * gradient_scale, hessian * hessian_scale
            if settings.are_counts:  # a weight of 3 then adds just what three rows would
                gradient, hessian = rounded(gradient), rounded(hessian)
            offsets = load(rows.rounding, i + shift)
            gradient, hessian = gradient * weights + offsets, hessian * weights + offsets
            sizes = simd.minimum(simd.maximum(weights, 1.0), min_size)
            store(rows.amounts, i, pack(sizes, gradient, hessian, settings))
