"""Replaces each training value by its rank in its column, once for all trees.

Splits depend on order alone, so ranks lose nothing, whatever a column's units or offset.
"""

import numpy as np

from minrisk.core.compiled.bits import (
    bit_length,
    bits_of,
    prefetch,
    read_four_bytes,
    write_four_bytes,
)
from minrisk.core.compiled.jit import inlined, kernel, signed, subroutine, unsigned
from minrisk.core.running.executor import PerThread, even_share, run_tasks
from minrisk.core.typing import Array
from minrisk.trees.growing.record_types import BLOCK, COLUMN, Ranks
from minrisk.trees.growing.thresholds import note_decimals

_VALUES_PER_TASK = 1 << 15
_LEAST_BUCKETS = 1 << 12
_CACHED_BUCKET_BITS = 16
_LOOK_AHEAD = 16  # rows; a large hash table is fetched this far ahead of its use
_PADDING = 3  # ranks are moved four bytes at a time


def rank_columns(
    matrix: Array, is_category: Array, weights: Array, is_exact: bool, n_jobs: int | None
) -> Ranks:
    """With `is_exact`, only a column with a coarse bin for each of its values gets any."""
    n_rows, n_columns = matrix.shape
    most_bytes = (n_rows.bit_length() + 7) // 8
    # Memory that is never written is never taken, so columns that need less leave it unused.
    table = Ranks(
        columns=np.zeros(n_columns, COLUMN),
        fine=np.empty((n_columns, n_rows * most_bytes + _PADDING), np.uint8),
        coarse=np.empty((n_columns, n_rows + _PADDING), np.uint8),
        last_ranks=np.empty((n_columns, BLOCK), np.uint32),
        edge_rows=np.empty((n_columns, BLOCK, 2), np.uint32),
    )
    table.columns["is_category"] = is_category

    # Neighbouring columns may share cache lines, but a task's scratch space must stay small.
    most_columns = max(_VALUES_PER_TASK // n_rows, min(8, n_columns // 16))
    work = 4 * matrix.size
    width = even_share(n_columns, most_columns, n_jobs, work)
    scratch = PerThread(
        lambda: (
            np.empty((2, width, n_rows)),
            np.empty(max(2 << n_rows.bit_length(), _LEAST_BUCKETS), np.uint32),
            np.empty((2, n_rows + 1), np.uint32),
        )
    )

    def rank(block: slice) -> None:
        part = Ranks(*(array[block] for array in table))
        copies, buckets, by_rank = scratch()
        values, distinct = copies[:, : len(part.columns)]
        np.add(matrix[:, block].T, 0.0, out=values)  # adding zero turns -0.0 into 0.0
        distinct[:] = values
        distinct.sort(axis=1)
        _keep_distinct(distinct, part.columns)
        _write_ranks(values, distinct, weights, weights.sum(), is_exact, buckets, by_rank, part)

    blocks = [slice(start, start + width) for start in range(0, n_columns, width)]
    run_tasks(rank, blocks, n_jobs=n_jobs, work=work, label="Ranking columns")
    return table


@kernel
def _keep_distinct(ordered: Array, columns: Array) -> None:
    """Move each sorted column's distinct values to its front, and fill in its COLUMN record."""
    for j in range(len(columns)):
        values, column = ordered[j], columns[j]
        column.has_missing = np.isnan(values[-1])
        n_values, previous = 0, np.nan
        for i in range(len(values)):
            value = values[i]
            if np.isnan(value):
                break
            values[unsigned(n_values)] = value
            n_values += value != previous
            previous = value
        column.n_values = n_values
        column.rank_bytes = (bit_length(n_values | 1) + 7) // 8
        note_decimals(values[:n_values], column)


@kernel
def _write_ranks(
    values: Array,
    distinct: Array,
    weights: Array,
    total_weight: float,
    is_exact: bool,
    buckets: Array,
    by_rank: Array,
    out: Ranks,
) -> None:
    """Look up each value's rank in a hash table, then group the ranks into coarse bins."""
    counts, row_of_rank = by_rank[0], by_rank[1]
    for j in range(len(out.columns)):
        column, by_row, known = out.columns[j], values[j], distinct[j]
        bucket_bits = _fill_hash_table(known[: column.n_values], buckets)
        for rank in range(column.n_values + 1):
            counts[rank] = 0
        least = known[0]
        weighted_sum = 0.0
        fine = out.fine[j]
        rank_bytes = column.rank_bytes
        for row in range(len(by_row)):
            if bucket_bits > _CACHED_BUCKET_BITS and row + 2 * _LOOK_AHEAD < len(by_row):
                prefetch(buckets, _hash(by_row[row + 2 * _LOOK_AHEAD], bucket_bits))
                likely_rank = signed(buckets[_hash(by_row[row + _LOOK_AHEAD], bucket_bits)])
                prefetch(known, likely_rank - 1)
                prefetch(counts, likely_rank)
                prefetch(row_of_rank, likely_rank)
            value = by_row[row]
            rank = (
                0
                if np.isnan(value)
                else signed(buckets[_bucket_of(value, known, buckets, bucket_bits)])
            )
            write_four_bytes(fine, row * rank_bytes, rank)  # the next overwrites the excess
            row_of_rank[unsigned(rank)] = row
            counts[unsigned(rank)] += 1
            # Deviations from the least value keep the digits that an offset would take.
            weighted_sum += weights[row] * (value - least)
        mean = least + weighted_sum / total_weight
        column.mean = mean if np.isfinite(mean) else 0.0

        column.has_coarse = column.n_values < BLOCK or not (is_exact or column.is_category)
        if column.has_coarse:
            bins, coarse = counts[: column.n_values + 1], out.coarse[j]
            _choose_bins(bins, len(by_row), row_of_rank, out.last_ranks[j], out.edge_rows[j])
            mask = (1 << 8 * rank_bytes) - 1
            for row in range(len(by_row)):
                coarse[row] = bins[unsigned(read_four_bytes(fine, row * rank_bytes) & mask)]


@inlined
def bin_steps(n_bins: int, n_values: int, n_rows: float) -> tuple[float, float]:
    """Bins are equal steps on a scale that is half distinct values and half rows. So a common
    value, such as zero, has a bin to itself, and yet leaves bins for the rest."""
    return n_bins / 2 / n_values, n_bins / 2 / n_rows


@inlined
def bin_step(rank: int, n_below: float, count: float, per_value: float, per_row: float) -> int:
    """Values with the same step share a bin. Ranks count from 1."""
    return signed((rank - 0.5) * per_value + (n_below + count / 2) * per_row)


@inlined
def _choose_bins(
    counts: Array, n_rows: int, row_of_rank: Array, last_ranks: Array, edge_rows: Array
) -> None:
    """Replace each rank's count by its coarse bin."""
    n_values = len(counts) - 1
    n_present = n_rows - signed(counts[0])
    per_value, per_row = bin_steps(BLOCK - 1, n_values, n_present)
    counts[0], last_ranks[0] = 0, 0
    edge_rows[0, 0] = edge_rows[0, 1] = row_of_rank[0]
    coarse_bin, previous_step, n_below = 0, -1, 0
    for rank in range(1, n_values + 1):
        step = bin_step(rank, n_below, counts[rank], per_value, per_row)
        if step != previous_step or n_values < BLOCK:
            coarse_bin += 1
            edge_rows[coarse_bin, 0] = row_of_rank[rank]
        n_below = n_below + signed(counts[rank])
        previous_step = step
        counts[rank] = coarse_bin
        last_ranks[coarse_bin] = rank
        edge_rows[coarse_bin, 1] = row_of_rank[rank]


@subroutine
def _fill_hash_table(known: Array, buckets: Array) -> int:
    """Fill a hash table with the rank of each value: at most half full, and less if it can be."""
    bucket_bits = min(bit_length(len(known)) + 3, bit_length(len(buckets)) - 1)
    for bucket in range(1 << bucket_bits):
        buckets[bucket] = 0
    for i in range(len(known)):
        prefetch(buckets, _hash(known[min(i + _LOOK_AHEAD, len(known) - 1)], bucket_bits))
        bucket = _hash(known[i], bucket_bits)
        while buckets[bucket]:  # the values are distinct, so none needs comparing
            bucket = _next_bucket(bucket, bucket_bits)
        buckets[bucket] = i + 1
    return bucket_bits


@inlined
def _bucket_of(value: float, known: Array, buckets: Array, bucket_bits: int) -> int:
    """The bucket that holds this value's rank. It must be a known value."""
    bucket = _hash(value, bucket_bits)
    while known[unsigned(buckets[bucket] - 1)] != value:
        bucket = _next_bucket(bucket, bucket_bits)
    return bucket


@inlined
def _hash(value: float, bucket_bits: int) -> int:
    bits = bits_of(value)
    mixed = unsigned(bits ^ (bits >> 32)) * unsigned(0x9E3779B97F4A7C15)
    return mixed >> unsigned(64 - bucket_bits)


@inlined
def _next_bucket(bucket: int, bucket_bits: int) -> int:
    return (bucket + unsigned(1)) & unsigned((1 << bucket_bits) - 1)
