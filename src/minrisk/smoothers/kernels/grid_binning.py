"""Merges the rows in each cell of a grid, in up to three columns, without ever holding the grid."""

import numpy as np

from minrisk.core.compiled.bits import bits_of
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array
from minrisk.tables.moments import plain_rows

_CELL = np.dtype([("key", "f8", 3), ("label", "i8"), ("weight", "f8"), ("sums", "f8", 3)])
_FIRST_SLOTS, _ROWS_A_TASK = 1 << 16, 1 << 19
_FURTHEST = 1e285  # keeps a cell finite; rows so far out are refused
_PROBE_STEP = 0x27D4EB2F  # odd, so that it visits every slot
_SHIFT = 0.377  # so that round values are not on the edge of a cell


def merge_cells(
    rows: Array,
    response: Array,
    n_classes: int,
    weights: Array,
    origins: Array,
    widths: Array,
    n_jobs: int | None,
) -> tuple[Array, Array, Array]:
    """Each cell's centre of weight less `origins`, its response and weight. Classes stay apart."""

    def merge(part: slice) -> tuple[Array, Array, Array]:
        n_rows, n_cells, n_slots = len(weights[part]), -1, _FIRST_SLOTS
        labels = response[part] if n_classes > 1 else np.empty(0, np.int64)
        values = np.empty(0) if n_classes else response[part] - response[0]
        while n_cells < 0:  # many rows often fill few cells, for which a small table is faster
            cells = np.empty(min(n_rows, n_slots // 4), _CELL)
            totals = np.zeros(min(n_rows, n_slots // 4))
            n_cells = _sum_cells(
                plain_rows(rows, part, np.arange(rows.shape[1])),
                labels,
                values,
                weights[part],
                origins,
                1 / widths,
                np.zeros(n_slots, np.int32),
                cells,
                totals,
            )
            n_slots = min(16 * n_slots, 4 << n_rows.bit_length())
        cells, columns = cells[:n_cells], np.s_[:, : rows.shape[1]]
        shares = cells["weight"][:, None]
        centres = (cells["key"][columns] - _SHIFT + cells["sums"][columns] / shares) * widths
        means = (
            cells["label"].copy() if n_classes else response[0] + totals[:n_cells] / cells["weight"]
        )
        return centres, means, cells["weight"].copy()

    size = -(-len(rows) // -(-len(rows) // _ROWS_A_TASK))
    parts = [slice(start, start + size) for start in range(0, len(rows), size)]
    merged = run_tasks(merge, parts, n_jobs=n_jobs, work=len(rows) / 4, label="Merging rows")
    if len(merged) > 1:  # a cell's centre in each part lies in that cell
        rows, response, weights = map(np.concatenate, zip(*merged, strict=True))
        origins = np.zeros(len(origins))
        return merge(slice(None))
    return merged[0]


@kernel
def _sum_cells(
    rows: Array,
    labels: Array,
    values: Array,
    weights: Array,
    origins: Array,
    scales: Array,
    slots: Array,
    cells: Array,
    totals: Array,
) -> int:
    """Return how many cells there are, or -1 if they are too many. `slots` is their hash table."""
    n_columns = rows.shape[1]
    n_cells, mask = 0, unsigned(len(slots) - 1)
    origin, scale = origins[0], scales[0]
    for i in range(len(rows)):
        a, a_rest = _cell_and_remainder((rows[i, 0] - origin) * scale)
        b, b_rest = (
            _cell_and_remainder((rows[i, 1] - origins[1]) * scales[1])
            if n_columns > 1
            else (0.0, 0.0)
        )
        c, c_rest = (
            _cell_and_remainder((rows[i, 2] - origins[2]) * scales[2])
            if n_columns > 2
            else (0.0, 0.0)
        )
        label = labels[i] if len(labels) else 0
        slot = _hash(a, b, c, label) & mask
        while True:
            if slots[slot] == 0:
                if n_cells == len(cells):
                    return -1
                cell, n_cells = cells[n_cells], n_cells + 1
                cell.key[0], cell.key[1], cell.key[2], cell.label = a, b, c, label
                cell.weight = cell.sums[0] = cell.sums[1] = cell.sums[2] = 0.0
                slots[slot] = n_cells
            place = unsigned(slots[slot] - 1)
            cell = cells[place]
            has_the_rest = n_columns == 1 or (cell.key[1] == b) & (cell.key[2] == c)
            if (cell.key[0] == a) & (cell.label == label) & has_the_rest:
                break
            slot = (slot + unsigned(_PROBE_STEP)) & mask
        cell.weight += weights[i]
        cell.sums[0] += weights[i] * a_rest
        if n_columns > 1:
            cell.sums[1] += weights[i] * b_rest
            cell.sums[2] += weights[i] * c_rest
        if len(values):
            totals[place] += weights[i] * values[i]
    return n_cells


@inlined
def _cell_and_remainder(value: float) -> tuple[float, float]:
    value = min(max(value, -_FURTHEST), _FURTHEST)
    whole = np.floor(value + _SHIFT)
    return whole, value + _SHIFT - whole


@inlined
def _hash(a: float, b: float, c: float, label: int) -> int:
    """Cells that are side by side in the first column are so in the table, and never collide."""
    others = _integer_bits(b) * 0x9E3779B1 + _integer_bits(c) * 0x85EBCA77 + label * 0xC2B2AE3D
    return unsigned(_integer_bits(a) + others)


@inlined
def _integer_bits(value: float) -> int:
    """Its low bits as an integer, or if it is huge, bits that still tell it from others."""
    return bits_of(value + 1.5 * 2**52)
