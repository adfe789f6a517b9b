"""Finds the best cut between the bins of a histogram, and leaves the histogram empty.

A cut's *score* is its gain's bit pattern with the last 20 bits dropped. Scores order as gains do,
but gains that differ only by rounding tie, and the first of them wins in any units.
"""

from minrisk.core.bits import bits_of, float_of, trailing_zeros
from minrisk.core.jit import inlined, signed, unsigned
from minrisk.core.typing import Record
from minrisk.trees.histogram import LISTED, Layout, clear_bins, has_missing
from minrisk.trees.impurity import gini_gain, other_gain, variance_gain
from minrisk.trees.records import BLOCK, GINI, NO_SCORE, Tally

_DROPPED = (1 << 20) - 1
_OFF_ROUND_NUMBERS = 0x55555  # so that 0.5 and 0.4999… do not straddle a step


@inlined
def score_of(gain: float) -> int:
    return (max(0, bits_of(gain)) + _OFF_ROUND_NUMBERS) | _DROPPED


@inlined
def gain_of(score: int) -> float:
    return float_of(score & ~_DROPPED)


@inlined
def best_cut(
    criterion: int, n_bins: int, occupied: int, tally: Tally, layout: Layout, state: Record
) -> tuple[int, int, bool, bool]:
    """The best score, its last bin on the left, whether any row is missing, and if those go right.

    The first pass has missing values on the left, so its first cut is "missing or not".
    """
    missing_seen = has_missing(tally, layout)
    best_score, last_bin, missing_right = NO_SCORE, 0, False
    for second_pass in range(1 + missing_seen):
        keep = -1 if missing_seen and not second_pass else 0
        left = 0
        if layout[0] != 1:
            for lane in range(state.stride):
                tally.left[lane] = 0
        for first in range(0, n_bins, BLOCK):
            if layout[0] == 1:
                best, left = _scan_packed(first, occupied, keep, left, tally, state)
            else:
                best = _scan_lanes(criterion, first, occupied, keep, tally, layout, state)
            if best | _DROPPED > best_score:
                best_score, missing_right = best | _DROPPED, second_pass == 1
                last_bin = first + (~best & _DROPPED)
        if keep:
            clear_bins(0, 1, tally, layout)
    return best_score, last_bin, missing_seen, missing_right


@inlined
def _scan_packed(
    first: int, occupied: int, keep: int, left: int, tally: Tally, state: Record
) -> tuple[int, int]:
    """Scan one block. A cut's place in it rides in the dropped bits, so one maximum finds both."""
    histogram, total, weight_bits = tally.histogram, state.total, state.weight_bits
    least, most = state.min_size, state.weight - state.min_size
    best = NO_SCORE
    while occupied:
        place = trailing_zeros(occupied)
        occupied &= occupied - 1
        left += histogram[unsigned(first + place)]
        histogram[unsigned(first + place)] &= keep
        left_weight = left & ((1 << weight_bits) - 1)
        is_barred = ((left_weight - least) | (most - left_weight)) >> 63
        score = score_of(variance_gain(left, total, weight_bits)) - place
        best = max(best, score | is_barred)
    return best, left


@inlined
def _scan_lanes(
    criterion: int,
    first: int,
    occupied: int,
    keep: int,
    tally: Tally,
    layout: Layout,
    state: Record,
) -> int:
    left, totals, n_lanes, size_lane = tally.left, tally.totals, state.n_lanes, layout[1]
    most_size = (totals[size_lane] if size_lane else state.weight) - state.min_size
    squares = 0
    for lane in range(n_lanes):
        squares += totals[lane] * totals[lane]
    best = NO_SCORE
    while occupied:
        place = trailing_zeros(occupied)
        occupied &= occupied - 1
        _move_left(first + place, keep, tally, layout)
        left_weight, left_squares, left_by_total = 0, 0, 0
        for lane in range(n_lanes):
            left_weight += left[lane]
            left_squares += left[lane] * left[lane]
            left_by_total += left[lane] * totals[lane]
        if not state.min_size <= (left[size_lane] if size_lane else left_weight) <= most_size:
            continue
        if state.is_packed:
            gain = variance_gain(left[0], state.total, state.weight_bits)
        elif criterion == GINI:
            gain = gini_gain(left_squares, left_by_total, squares, left_weight, state.weight)
        else:
            gain = other_gain(criterion, left, totals[:n_lanes], left_weight, state.weight)
        best = max(best, score_of(gain) - place)
    return best


@inlined
def _move_left(slot: int, keep: int, tally: Tally, layout: Layout) -> None:
    histogram, left = tally.histogram, tally.left
    stride, size_lane = layout
    if stride != LISTED:
        for lane in range(stride):
            left[lane] += histogram[unsigned(slot * stride + lane)]
            histogram[unsigned(slot * stride + lane)] &= keep
        return
    row = histogram[slot] - 1
    histogram[slot] &= keep
    while row >= 0:
        left[tally.lanes[row]] += tally.amounts[row]
        if size_lane:
            left[size_lane] += tally.sizes[row]
        row = signed(tally.next_in_bin[row]) - 1
