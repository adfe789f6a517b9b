"""Replaces each training value by its rank in its column, once for all trees.

Splits depend on order alone, so ranks lose nothing, whatever a column's units or offset.
"""

import numpy as np

from minrisk.core.bits import bit_length, bits_of, write_four_bytes
from minrisk.core.executor import run_tasks
from minrisk.core.jit import inlined, kernel, signed, subroutine, unsigned
from minrisk.core.typing import Array
from minrisk.trees.records import COLUMN, Ranks
from minrisk.trees.thresholds import recorded_decimals

_CELLS_PER_TASK = 1 << 17
_OVERHANG = 3  # ranks are moved four bytes at a time


def rank_columns(matrix: Array, is_category: Array, weights: Array, n_jobs: int | None) -> Ranks:
    n_rows, n_columns = matrix.shape
    most_bytes = (n_rows.bit_length() + 7) // 8
    columns = np.zeros(n_columns, COLUMN)
    columns["is_category"] = is_category
    # Memory that is never written is never taken, so columns that need less leave it unused.
    ranks = np.empty((n_columns, n_rows * most_bytes + _OVERHANG), np.uint8)

    def rank(block: slice) -> None:
        values = np.empty((len(columns[block]), n_rows))
        np.add(matrix[:, block].T, 0.0, out=values)  # adding zero turns -0.0 into 0.0
        distinct = np.sort(values, axis=1)
        _keep_distinct(distinct, columns[block])
        slots = np.empty(4 << int(columns["n_values"][block].max()).bit_length(), np.uint32)
        _write_ranks(values, distinct, weights, slots, Ranks(columns[block], ranks[block]))

    width = max(1, _CELLS_PER_TASK // n_rows)
    blocks = [slice(start, start + width) for start in range(0, n_columns, width)]
    run_tasks(rank, blocks, n_jobs=n_jobs, work=4 * matrix.size, label="Ranking columns")
    return Ranks(columns, ranks)


@kernel
def _keep_distinct(ordered: Array, columns: Array) -> None:
    """Move each sorted line's distinct values to its front, and describe its column."""
    for j in range(len(columns)):
        line, column = ordered[j], columns[j]
        column.has_missing = np.isnan(line[-1])
        n_values, previous = 0, np.nan
        for i in range(len(line)):
            value = line[i]
            if np.isnan(value):
                break
            line[unsigned(n_values)] = value
            n_values += value != previous
            previous = value
        column.n_values = n_values
        column.rank_bytes = (bit_length(n_values | 1) + 7) // 8
        column.decimals = recorded_decimals(line[:n_values])


@kernel
def _write_ranks(values: Array, distinct: Array, weights: Array, slots: Array, out: Ranks) -> None:
    for j in range(len(out.columns)):
        column, line, ranks = out.columns[j], values[j], out.ranks[j]
        known, rank_bytes = distinct[j], column.rank_bytes
        slot_bits = _index_values(known[: column.n_values], slots)
        weighted_sum, total_weight = 0.0, 0.0
        for row in range(len(line)):
            value = line[row]
            rank = 0 if np.isnan(value) else signed(slots[_slot_of(value, known, slots, slot_bits)])
            write_four_bytes(ranks, row * rank_bytes, rank)  # the next row overwrites any spare
            # Deviations from the least value keep the digits that an offset would take.
            weighted_sum += weights[row] * (value - known[0])
            total_weight += weights[row]
        mean = known[0] + weighted_sum / total_weight
        column.mean = mean if np.isfinite(mean) else 0.0


@subroutine
def _index_values(known: Array, slots: Array) -> int:
    """Fill a hash table, at most a quarter full, with the rank of each value."""
    slot_bits = bit_length(len(known)) + 2
    for slot in range(1 << slot_bits):
        slots[slot] = 0
    for i in range(len(known)):
        slots[_slot_of(known[i], known, slots, slot_bits)] = i + 1
    return slot_bits


@inlined
def _slot_of(value: float, known: Array, slots: Array, slot_bits: int) -> int:
    """The slot that holds this value's rank, or the empty one where it belongs."""
    bits = bits_of(value)
    slot = (unsigned(bits ^ (bits >> 32)) * unsigned(0x9E3779B97F4A7C15)) >> unsigned(64 - slot_bits)
    while slots[slot] != 0 and known[unsigned(slots[slot] - 1)] != value:
        slot = (slot + unsigned(1)) & unsigned((1 << slot_bits) - 1)
    return slot
