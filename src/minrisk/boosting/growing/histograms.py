"""Sums a node's rows into the bins of every feature."""

from minrisk.boosting.growing.record_types import BinnedTable
from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import prefetch
from minrisk.core.compiled.jit import inlined, subroutine, unsigned
from minrisk.core.compiled.simd import LANES, load, store
from minrisk.core.typing import Array

#: Rows are taken so many at a time, to stay in cache from one group of features to the next.
ROWS_AT_ONCE = 1024
_CACHED_WORDS = 1 << 17


@subroutine
def sum_rows(
    table: BinnedTable, amounts: Array, members: Array, own: Array, histogram: Array
) -> int:
    """Fill the histogram, but for sparse features' commonest bins. Return the rows' own sum.

    `own` is scratch space for the amounts of a batch of rows.
    """
    for slot in range(0, len(histogram), LANES):
        store(histogram, slot, simd.filled(0))
    n_groups, total = (table.n_dense + LANES - 1) // LANES, 0
    for first in range(0, len(members), ROWS_AT_ONCE):
        batch = members[first : first + ROWS_AT_ONCE]
        coming = members[first + ROWS_AT_ONCE : len(members) * (len(table.by_row) > _CACHED_WORDS)]
        for i in range(len(batch)):
            own[i] = amounts[batch[i]]
            total += own[i]
        for group in range(n_groups):
            bins, width = histogram[table.group_starts[group] :], table.n_dense - group * LANES
            words = table.by_row[group:]
            fetched, stride = (amounts, 1) if group == 1 else (words, n_groups)
            for i in range(len(batch)):
                if i < len(coming):
                    prefetch(fetched, coming[i] * stride)
                _add_row(bins, words[unsigned(batch[i] * n_groups)], width, own[i])
        if len(table.sparse_slots):
            _add_sparse(table.sparse_starts, table.sparse_slots, own, batch, histogram)
    return total


@inlined
def _add_row(bins: Array, word: int, width: int, amount: int) -> None:
    """Two features at a time."""
    for lane in range(0, LANES, 2):
        bins[unsigned(((word >> 8 * lane) & 255) * LANES + lane)] += amount
        bins[unsigned(((word >> 8 * lane + 8) & 255) * LANES + lane + 1)] += amount
        if width <= lane + 2:
            break


@inlined
def _add_sparse(
    starts: Array, slots: Array, amounts: Array, batch: Array, histogram: Array
) -> None:
    for i in range(len(batch)):
        row, amount = batch[i], amounts[i]
        for entry in range(starts[row], starts[unsigned(row + 1)], 4):
            for offset in range(4):
                histogram[slots[unsigned(entry + offset)]] += amount


@inlined
def add_group(histogram: Array, other: Array, start: int, end: int) -> None:
    for slot in range(start, end, LANES):
        store(histogram, slot, load(histogram, slot) + load(other, slot))


@inlined
def subtract_group(histogram: Array, other: Array, start: int, end: int) -> None:
    for slot in range(start, end, LANES):
        store(histogram, slot, load(histogram, slot) - load(other, slot))


@inlined
def fill_commonest_bins(table: BinnedTable, histogram: Array, group: int, total: int) -> None:
    """They hold whatever a sparse feature's other bins do not."""
    start, rest = table.group_starts[group], simd.filled(total)
    for slot in range(start, table.group_starts[group + 1], LANES):
        rest -= load(histogram, slot)
    for lane in range(LANES):
        commonest = table.features[group * LANES + lane].commonest_bin
        histogram[start + commonest * LANES + lane] = simd.lane_of(rest, lane)
