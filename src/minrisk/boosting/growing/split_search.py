"""Finds a node's best split in its histogram, scanning a group of features at once.

Rows whose gradients sum to G and Hessians to H take the value v = −G / (H + λ), which lowers the
loss by half of G² / (H + λ). Where monotone constraints clip v, it is −(2Gv + (H + λ)v²) instead.
Without them, with H including both sides' λ, the two sides' gains add up to

    G² / H + H · (G_left − G · H_left / H)² / (H_left · H_right),

of which a scan works out only the part that varies, in single precision.
"""

import numpy as np

from minrisk.boosting.growing.packed_sums import gradient_factor, size_limits, unpack, unpack_one
from minrisk.boosting.growing.record_types import ALWAYS, BinnedTable, slot_of
from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import trailing_zeros
from minrisk.core.compiled.jit import inlined, signed, subroutine
from minrisk.core.compiled.simd import LANES, Vector, as_floats, load, where
from minrisk.core.typing import Array, Record

_LARGEST_HESSIAN = 2.0**31 - 1
_NEGLIGIBLE = 1e-10


@inlined
def _penalty(settings: Record, state: Record) -> float:
    """λ in the tree's units. It is at least one, as a Hessian may be rounded to 0."""
    return max(1.0, np.rint(min(settings.l2 * state.hessian_scale, 2.0**48)))


@inlined
def may_split(node: Record, settings: Record, state: Record) -> bool:
    size, _, hessian = unpack_one(node.sums, settings)
    is_large = size >= 2 * settings.min_size or hessian >= 2 * state.sure_hessian
    return is_large and node.depth < settings.max_depth


@subroutine
def scan_group(
    table: BinnedTable,
    histogram: Array,
    group: int,
    node: Record,
    rates: Array,
    phases: Array,
    directions: Array,
    settings: Record,
    state: Record,
    best: Record,
) -> None:
    """Raise `best` to the group's best split, if that is better."""
    rate = load(rates, group * LANES)
    if not (simd.as_bits(rate > 0) and may_split(node, settings, state)):
        return
    widths, penalty = (settings.gradient_bits, settings.hessian_bits), _penalty(settings, state)
    own, other, least = size_limits(node.sums, settings)
    sure = signed(min(state.sure_hessian + 1, _LARGEST_HESSIAN))
    _, total_gradient, total_hessian = unpack_one(node.sums, settings)
    total_gradient *= gradient_factor(settings)
    whole_hessian, slope = signed(total_hessian), -total_gradient / (total_hessian + 2 * penalty)
    units = _value_units(settings, state)
    limits = (node.lower * units, node.upper * units, load(directions, group * LANES))
    carried, is_monotone = 0 - load(table.is_cumulative, group * LANES), settings.is_monotone
    start, end = table.group_starts[group], table.group_starts[group + 1]
    is_sparse = group * LANES >= table.n_dense  # then most bins are empty, and worth skipping
    is_drawn = simd.as_bits((rate > 0) & (rate < ALWAYS)) > 0  # then few bins are tried
    for low in range(1 + table.has_missing[group]):  # missing values go left, and then right
        phase, live_rate, left = load(phases, group * LANES), rate, simd.filled(0)
        best_gain = simd.filled(np.float32(0))
        best_bin = simd.filled(np.int32(low))
        is_tried = rate > 0
        for slot in range(start + low * LANES, end, LANES):
            sums = load(histogram, slot)
            left = (left & carried) + sums
            phase += live_rate
            if is_sparse and not simd.as_bits(sums != 0):
                continue
            if is_drawn:
                is_tried = phase >= ALWAYS
                if not simd.as_bits(is_tried):
                    continue
                phase &= ALWAYS - 1
                live_rate = where(left == node.sums, 0, live_rate)  # its later bins are empty
            top, gradients, hessians = unpack(left, *widths)
            other_hessians = whole_hessian - hessians
            is_allowed = (
                is_tried
                & ((own + top >= least) | (hessians >= sure))
                & ((other - top >= least) | (other_hessians >= sure))
            )
            gradient = as_floats(gradients, np.float32)
            hessian = as_floats(hessians, np.float32) + penalty
            other_hessian = as_floats(other_hessians, np.float32) + penalty
            if is_monotone:
                rest = total_gradient - gradient
                gain = _clipped_gain(gradient, hessian, rest, other_hessian, *limits)
            else:
                contrast = simd.multiply_add(hessian, slope, gradient)
                gain = contrast * contrast / (hessian * other_hessian)
            gain = where(is_allowed, gain, 0.0)
            best_bin = where(gain > best_gain, (slot - start) // LANES, best_bin)
            best_gain = simd.maximum(gain, best_gain)
        keys = simd.reinterpret(best_gain, np.int32)  # which are in the same order
        greatest = simd.greatest(keys)
        lane = trailing_zeros(simd.as_bits(keys == greatest))
        found = np.float64(simd.lane_of(best_gain, lane))
        if found > best.gain:
            best.gain, best.feature = found, group * LANES + lane
            best.low, best.high = low, simd.lane_of(best_bin, lane)


@inlined
def _value_units(settings: Record, state: Record) -> float:
    """From a node's value, to its gradient over its Hessian as a scan has them."""
    return state.gradient_scale * gradient_factor(settings) / state.hessian_scale


@inlined
def _clipped_gain(
    left: Vector,
    left_hessian: Vector,
    right: Vector,
    right_hessian: Vector,
    lower: float,
    upper: float,
    direction: Vector,
) -> Vector:
    left_value = simd.minimum(simd.maximum((0.0 - left) / left_hessian, lower), upper)
    right_value = simd.minimum(simd.maximum((0.0 - right) / right_hessian, lower), upper)
    rise = left_value * (2.0 * left + left_hessian * left_value)
    rise += right_value * (2.0 * right + right_hessian * right_value)
    return where(direction * (right_value - left_value) >= 0.0, 0.0 - rise, 0.0)


@inlined
def set_value(node: Record, settings: Record, state: Record) -> None:
    """Newton's step for the node's rows, before any constraint."""
    _, gradient, hessian = unpack_one(node.sums, settings)
    hessian = max(hessian + settings.l2 * state.hessian_scale, 1.0)
    node.value = -gradient / hessian * state.hessian_scale / state.gradient_scale


@inlined
def keep_best(candidates: Array, node: Record, settings: Record, state: Record) -> None:
    """Note the best of the shards' candidates, if it beats leaving the node whole."""
    best = candidates[0]
    for shard in range(1, len(candidates)):
        best = candidates[shard] if candidates[shard].gain > best.gain else best
    node.feature, node.low, node.high = best.feature, best.low, best.high
    _, gradient, hessian = unpack_one(node.sums, settings)
    gradient *= gradient_factor(settings)
    penalty, gain, units = _penalty(settings, state), best.gain, _value_units(settings, state)
    value = -gradient / (hessian + penalty)
    if settings.is_monotone:
        value = min(max(value, node.lower * units), node.upper * units)
    else:
        gain = gain * (hessian + 2 * penalty) + gradient * gradient / (hessian + 2 * penalty)
    whole = -value * (2 * gradient + (hessian + penalty) * value)
    gain -= whole
    is_worthwhile = best.gain > 0 and gain > _NEGLIGIBLE * abs(whole)
    node.gain = gain / (units * units * state.hessian_scale) if is_worthwhile else 0.0


@inlined
def settle_split(table: BinnedTable, histogram: Array, node: Record, settings: Record) -> int:
    """Decide for the bins that none of the node's rows is in, and return the left side's sums."""
    bins = histogram[slot_of(table, node.feature, 0) :]
    if not table.is_cumulative[node.feature]:
        node.low = node.high
        return bins[node.high * LANES]
    left = 0
    for number in range(node.low, node.high + 1):
        left += bins[number * LANES]
    if node.high > 0:
        first = last = min(node.high, table.features[node.feature].n_bins - 1)
        while first > 1 and bins[first * LANES] == 0:
            first -= 1
        while last + 1 < table.features[node.feature].n_bins and bins[(last + 1) * LANES] == 0:
            last += 1
        is_last = last + 1 == table.features[node.feature].n_bins
        node.high = last if is_last else (first + last) // 2
        if bins[0] == 0:  # missing values then go with most of the rows
            node.low = 2 * unpack_one(left, settings)[2] < unpack_one(node.sums, settings)[2]
    return left
