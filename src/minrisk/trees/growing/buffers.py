"""The grower's working space, which Python allocates."""

import mmap

import numpy as np
from numpy.typing import DTypeLike

from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array
from minrisk.trees.growing.record_types import (
    BLOCK,
    COARSE_WORD_STRIDE,
    COLUMNS_A_PASS,
    CUTS_AT_ONCE,
    FIELD,
    TALLIES,
    CandidateCuts,
    ColumnDraws,
    GrowthSettings,
    LevelBuffers,
    NodeSums,
    RankBuffers,
    SearchBuffers,
)

_WORTH_MAPPING = 1 << 11


def reserve(length: int, kind: DTypeLike) -> Array:
    """Room for the worst case, which takes memory only where it is written.

    From malloc, later arrays would be put in its unwritten part, and so raise the peak.
    """
    if length < _WORTH_MAPPING:
        return np.empty(length, kind)
    return np.frombuffer(
        mmap.mmap(-1, length * np.dtype(kind).itemsize, access=mmap.ACCESS_COPY), kind
    )


def allocate_search(columns: Array, n_rows: int, settings: GrowthSettings) -> SearchBuffers:
    most_values = int(columns["n_values"].max())
    n_levels = int(columns["n_values"][columns["is_category"]].max(initial=0)) + 2
    n_fields = max(2, settings.n_classes) + 1
    n_words = (n_fields // 2) + 1  # at least two fields share a word, and sizes may need one
    # A category's bins must all be there at once. Any others can be taken a window at a time.
    whole_bins = max(n_levels, 4 * BLOCK) + 2 * BLOCK
    exact_bins = most_values + 2 * BLOCK if settings.is_exact else 0
    most_cuts = CUTS_AT_ONCE + 4 * BLOCK + LANES

    def zeros(*shape: int, kind: DTypeLike = np.int64) -> Array:
        return np.zeros(shape, kind)

    return SearchBuffers(
        draws=ColumnDraws(
            order=zeros(len(columns), kind=np.uint32),
            drawn=zeros(COLUMNS_A_PASS + 1, kind=np.uint32),
            drawn_coarse=zeros(COLUMNS_A_PASS + 1, kind=np.uint32),
            constant_over=zeros(len(columns)),
            fine_over=zeros(len(columns)),
        ),
        sums=NodeSums(
            amounts=reserve(n_rows + LANES, np.int64),
            words=reserve(n_rows + LANES, np.int32),
            sizes=reserve(n_rows + LANES, np.int64),
            fields=zeros(n_fields, kind=FIELD),
            class_weights=zeros((n_fields + BLOCK) * TALLIES),
            leaf_weights=zeros(n_fields, kind=float),
            field_of_class=zeros(n_fields),
            coarse_histogram=zeros(n_words * COARSE_WORD_STRIDE),
            row_bins=np.empty(n_rows + LANES, np.int32),
            histogram=zeros(max(whole_bins * n_words, exact_bins) + LANES),
        ),
        bins=RankBuffers(
            ranks=np.empty(n_rows + 2 * LANES, np.uint32),
            rank_of_bin=zeros(most_values + 1 + BLOCK, kind=np.uint32),
            present=zeros(most_values // BLOCK + 1),
            present_words=zeros(most_values // BLOCK**2 + 1),
            words_used=zeros(most_values // BLOCK + 1, kind=np.uint32),
            ranks_before=zeros(most_values // BLOCK + 1, kind=np.uint32),
        ),
        cuts=CandidateCuts(
            codes=zeros(most_cuts),
            left=zeros(n_words, most_cuts),
            running=zeros(n_words),
            missing=zeros(n_words),
        ),
        levels=LevelBuffers(
            bins=zeros(n_levels, kind=np.uint32),
            entry=zeros(n_levels),
            weights=zeros(n_levels),
            sums=zeros(n_levels * n_words),
            deviations=zeros(n_levels * n_fields, kind=float),
            axis=zeros(2, n_fields, kind=float),
            keys=zeros(n_levels, kind=float),
            order=zeros(n_levels),
            place=zeros(n_levels),
            going_right=zeros(n_levels, kind=np.uint32),
            goes_right=zeros(n_levels, kind=np.uint8),
        ),
    )
