"""Sums a node's rows into bins."""

import numpy as np

from minrisk.core import vectors
from minrisk.core.jit import inlined, unsigned
from minrisk.core.typing import Array, Record
from minrisk.core.vectors import LANES
from minrisk.trees.binning import is_inside
from minrisk.trees.records import Tally


@inlined
def tally_rows(
    ranks: Array,
    amounts: Array,
    lowest: int,
    shift: int,
    first_bin: int,
    n_bins: int,
    tally: Tally,
    state: Record,
) -> int:
    """Sum the rows in `n_bins` bins from `first_bin`. Bin 1 starts at the lowest rank.

    Return a word whose bit b is set if any bin b, b + 64, b + 128, … is occupied. Small nodes are
    most of the work, and with it they visit no empty bin.
    """
    histogram, n_words, has_sizes = tally.histogram, state.n_words, state.has_sizes
    spill = vectors.lane_numbers() + (len(histogram) - LANES)  # for rows that belong in no bin
    occupied = vectors.filled(0)
    for start in range(0, len(ranks), LANES):
        above = vectors.reinterpret(vectors.load(ranks, start), np.int32) + ((1 << shift) - lowest)
        bins = (vectors.where(above > 0, above, 0) >> shift) - first_bin
        is_counted = is_inside(start, len(ranks)) & (vectors.reinterpret(bins, np.uint32) < n_bins)
        occupied |= vectors.widen(is_counted, np.int64) << vectors.widen(bins & 63, np.int64)
        if n_words > 1:
            if has_sizes:
                size_words = vectors.where(is_counted, bins * n_words + (n_words - 1), spill)
                _add(histogram, size_words, tally.sizes, start)
            bins = bins * n_words + vectors.load(tally.words, start)
        _add(histogram, vectors.where(is_counted, bins, spill), amounts, start)
    return vectors.union(occupied)


@inlined
def _add(histogram: Array, words: vectors.Vector, amounts: Array, start: int) -> None:
    for lane in range(LANES):
        histogram[np.uint32(vectors.lane_of(words, lane))] += amounts[unsigned(start + lane)]
