"""Lists the cuts between the bins of a histogram, and scores them eight at a time.

A cut's score is the bits of its gain, with the last 20 set. Scores order as gains do, but gains
that differ only by rounding tie, so the first of them wins in any units.
"""

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import float_of, trailing_zeros
from minrisk.core.compiled.jit import inlined, signed, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.record_types import GINI, VARIANCE, CandidateCuts
from minrisk.trees.growing.splits.impurity import as_floats, gini_gain, other_gain, variance_gain

_MISSING_RIGHT, _COARSE = 1 << 32, 1 << 33
_DROPPED = (1 << 20) - 1
_OFF_ROUND_NUMBERS = 0x55555  # so that 0.5 and 0.4999… do not straddle a step


# A cut's low 32 bits are its last coarse bin or fine rank on the left. Above them come a bit for
# missing values going right, a bit for coarse bins, and the column.
@inlined
def pack_cut(column: int, is_coarse: bool, last_left: int) -> int:
    return signed(column) << 34 | is_coarse * _COARSE | last_left


@inlined
def unpack_cut(code: int) -> tuple[int, bool, bool, int]:
    """The column, whether it is coarse, whether missing values go right, and `last_left_of`."""
    return code >> 34, code & _COARSE != 0, code & _MISSING_RIGHT != 0, last_left_of(code)


@inlined
def last_left_of(code: int) -> int:
    return code & 0xFFFFFFFF


@inlined
def gain_of(score: int) -> float:
    return float_of(score & ~_DROPPED)


@inlined
def start_column(histogram: Array, stride: int, cuts: CandidateCuts, state: Record) -> bool:
    """Reset the running sums, note the missing rows' sums, and return whether there are any."""
    any_missing = 0
    for word in range(state.n_words):
        cuts.running[word] = 0
        cuts.missing[word] = histogram[unsigned(word * stride)]
        any_missing |= histogram[unsigned(word * stride)]
    return any_missing != 0


@inlined
def list_block(
    block: Array,
    stride: int,
    occupied: int,
    first_code: int,
    shift: int,
    cuts: CandidateCuts,
    state: Record,
) -> None:
    """List a cut after each occupied bin of a block, and empty those bins."""
    n_before = state.n_cuts
    for word in range(state.n_words):
        left = cuts.left[word]
        running = cuts.running[word]
        pending = occupied
        n_cuts = n_before
        while pending:
            place = trailing_zeros(pending)
            pending &= pending - 1
            running += block[unsigned(word * stride + place)]
            block[unsigned(word * stride + place)] = 0
            left[unsigned(n_cuts)] = running
            cuts.codes[unsigned(n_cuts)] = first_code + (place << shift)
            n_cuts += 1
        cuts.running[word], state.n_cuts = running, n_cuts


@inlined
def list_again_with_missing_right(n_before: int, cuts: CandidateCuts, state: Record) -> None:
    n_new = state.n_cuts - n_before
    for cut in range(n_before, state.n_cuts):
        cuts.codes[unsigned(cut + n_new)] = cuts.codes[unsigned(cut)] | _MISSING_RIGHT
        for word in range(state.n_words):
            cuts.left[word, unsigned(cut + n_new)] = (
                cuts.left[word, unsigned(cut)] - cuts.missing[word]
            )
    state.n_cuts += n_new


@inlined
def score_cuts(
    criterion: int, credit: float, fields: Array, cuts: CandidateCuts, state: Record
) -> bool:
    """Empty the list. Keep its best cut, and return True, if that beats the best so far.

    Gains count for `credit` times their size.
    """
    n_cuts = state.n_cuts
    n_words = state.n_words
    least = state.min_size
    most = state.max_size
    for word in range(n_words):  # cuts with nothing on the left fill out the last eight
        simd.store(cuts.left[word], n_cuts, simd.filled(0))
    best = simd.filled(-1.0)
    # A cut's place in the list rides in the dropped bits, so one maximum finds both.
    places = simd.widen(simd.lane_numbers(), np.int64)
    for start in range(0, n_cuts, LANES):
        if criterion == VARIANCE:
            size, gain = variance_gain(cuts.left, start, fields, state)
        elif criterion == GINI:
            size, gain = gini_gain(cuts.left, start, fields, state)
        else:
            size, gain = other_gain(criterion, cuts.left, start, fields, state)
        if state.has_sizes:
            size = as_floats(simd.load(cuts.left[unsigned(n_words - 1)], start))
        # The floor keeps scores off the subnormal numbers, which are slow.
        bits = simd.reinterpret(simd.where(gain > 1e-300, gain, 1e-300) * credit, np.int64)
        scores = simd.reinterpret(((bits + _OFF_ROUND_NUMBERS) | _DROPPED) - places, np.float64)
        is_allowed = simd.minimum(size - least, most - size) >= 0
        best = simd.maximum(simd.where(is_allowed, scores, -1.0), best)
        places += LANES
    state.n_cuts = 0
    top = simd.greatest(simd.reinterpret(best, np.int64))
    if top | _DROPPED <= state.score:
        return False
    state.score, state.cut = top | _DROPPED, cuts.codes[~top & _DROPPED]
    return True
