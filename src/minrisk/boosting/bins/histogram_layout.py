"""Arranges binned features in groups, each as dense or sparse as makes its histogram quickest."""

from collections.abc import Callable
from functools import partial

import numpy as np

from minrisk.boosting.bins.binning import Bins
from minrisk.boosting.growing.record_types import FEATURE, BinnedTable
from minrisk.core.compiled.jit import kernel, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array

_ROWS_SAMPLED = 1000
#: In additions to a histogram: what a row's list costs to start, and each entry in it.
_LIST_COST, _ENTRY_COST = 16, 1.5
_SPARSE_SHARE = 0.3
_ROWS_AT_ONCE = 1024
_CELLS_A_TASK = 1 << 20


def arrange(codes: Array, bins: Bins, n_jobs: int | None) -> BinnedTable:
    """`codes` is features × rows."""
    n_bins, has_missing = bins.n_bins, bins.columns["has_missing"][bins.column_of]
    sample = codes[:, :: 1 + codes.shape[1] // _ROWS_SAMPLED]
    places = sample + 256 * np.arange(len(codes))[:, None]
    counts = np.bincount(places.ravel(), minlength=256 * len(codes)).reshape(-1, 256)
    listed_share = 1 - counts.max(axis=1) / sample.shape[1]
    by_size = np.argsort(-n_bins, kind="stable")  # a group is scanned as far as its most bins
    by_size = by_size[: max(1, np.count_nonzero(n_bins > 2))] if not has_missing.any() else by_size
    is_sparse = listed_share[by_size] < _SPARSE_SHARE
    is_sparse &= (1 - _ENTRY_COST * listed_share[by_size[is_sparse]]).sum() > _LIST_COST
    dense, sparse = by_size[~is_sparse], by_size[is_sparse]
    code_rows = np.concatenate([_in_whole_groups(dense), _in_whole_groups(sparse)])
    is_real = code_rows >= 0

    features = np.zeros(len(code_rows), FEATURE)
    features["code_row"], features["column"] = code_rows, bins.column_of[code_rows]
    features["n_bins"] = n_bins[code_rows] * is_real
    features["commonest_bin"] = counts.argmax(axis=1)[code_rows] * is_real
    group_starts = np.r_[0, LANES * features["n_bins"][::LANES].cumsum()]
    first_sparse = len(_in_whole_groups(dense))
    listed = features[first_sparse:][: len(sparse)]
    first_slots = (group_starts[:-1, None] + np.arange(LANES)).ravel()[first_sparse:]
    starts, slots = _sparse_lists(codes, listed, first_slots, group_starts[-1], n_jobs)
    return BinnedTable(
        features,
        codes,
        _dense_words(codes, dense, first_sparse, n_jobs),
        len(dense),
        starts,
        slots,
        group_starts,
        (has_missing[code_rows] & is_real).reshape(-1, LANES).any(axis=1),
        bins.is_ordered[code_rows].astype(np.int64),
    )


def _in_whole_groups(code_rows: Array) -> Array:
    return np.concatenate([code_rows, np.full(-len(code_rows) % LANES, -1)])


def _by_blocks(function: Callable[[int, int], None], codes: Array, n_jobs: int | None) -> None:
    n_rows, size = codes.shape[1], max(_ROWS_AT_ONCE, _CELLS_A_TASK // len(codes))
    run_tasks(
        lambda start: function(start, min(start + size, n_rows)),
        range(0, n_rows, size),
        n_jobs=n_jobs,
        work=codes.size // 4,
        label="Binning",
    )


def _dense_words(codes: Array, dense: Array, width: int, n_jobs: int | None) -> Array:
    by_row = np.zeros((codes.shape[1], width), np.uint8)

    def transpose(start: int, end: int) -> None:
        by_row[start:end, : len(dense)] = codes[dense, start:end].T

    _by_blocks(transpose, codes, n_jobs)
    return by_row.ravel().view(np.int64)


def _sparse_lists(
    codes: Array, listed: Array, first_slots: Array, spare_slot: int, n_jobs: int | None
) -> tuple[Array, Array]:
    if not len(listed):
        return np.empty(0, np.int64), np.empty(0, np.uint32)
    counts = np.zeros(codes.shape[1], np.int32)
    for code_row, commonest in listed[["code_row", "commonest_bin"]].tolist():
        counts += codes[code_row] != commonest
    starts = np.r_[0, ((counts + 3) & -4).cumsum(dtype=np.int64)]
    slots = np.tile(np.arange(spare_slot, spare_slot + 4, dtype=np.uint32), 1 + starts[-1] // 4)
    list_slots = partial(_list_slots, codes, listed, first_slots, starts[:-1].copy(), slots)
    _by_blocks(list_slots, codes, n_jobs)
    return starts, slots


@kernel
def _list_slots(
    codes: Array, listed: Array, first_slots: Array, ends: Array, slots: Array, start: int, end: int
) -> None:
    for first in range(start, end, _ROWS_AT_ONCE):
        for place in range(len(listed)):
            bins, commonest = codes[listed[place].code_row], listed[place].commonest_bin
            for row in range(first, min(end, first + _ROWS_AT_ONCE)):
                if bins[unsigned(row)] != commonest:
                    slots[ends[row]] = first_slots[place] + LANES * bins[row]
                    ends[row] += 1
