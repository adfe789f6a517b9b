"""Cuts each numeric column into at most 255 bins, by the rule and the thresholds of the forests."""

import numpy as np

from minrisk.core.compiled.bits import bit_length
from minrisk.core.compiled.jit import kernel, unsigned
from minrisk.core.running.executor import even_share, run_tasks
from minrisk.core.typing import Array
from minrisk.trees.growing.ranks import bin_step, bin_steps
from minrisk.trees.growing.thresholds import LARGEST, midpoint, note_decimals

MOST_BINS = 255
_MOST_SAMPLED = 200_000
_CELLS_A_TASK = 1 << 17


def find_thresholds(
    matrix: Array, weights: Array, places: Array, columns: Array, max_bins: int, n_jobs: int | None
) -> Array:
    """For the columns at these places, the greatest value in each bin. It fills in their records.

    Bin 0 is for missing values. A large table's thresholds come from a sample of its rows.
    """
    rows = np.flatnonzero(weights)
    if len(rows) > _MOST_SAMPLED:
        rows = rows[np.random.default_rng(0).random(len(rows)) < _MOST_SAMPLED / len(rows)]
    if len(rows) < len(matrix):
        matrix, weights = matrix[rows], weights[rows]
    is_weighted = weights.min() < weights.max()
    thresholds, records = np.full((len(places), 1 + MOST_BINS), LARGEST), columns[places]

    def cut(part: slice) -> None:
        values = np.add(matrix.T[places[part]], 0.0, dtype=float, order="C")  # with -0.0 as 0.0
        if is_weighted:
            order = values.argsort(axis=1)
            values, shares = np.take_along_axis(values, order, axis=1), weights[order]
        else:
            values.sort(axis=1)
            shares = np.ones_like(values)
        _cut_columns(values, shares, max_bins, records[part], thresholds[part])

    work = 4 * len(matrix) * len(places)
    width = even_share(len(places), _CELLS_A_TASK // len(matrix), n_jobs, work)
    parts = [slice(first, first + width) for first in range(0, len(places), width)]
    run_tasks(cut, parts, n_jobs=n_jobs, work=work, label="Binning")
    columns[places] = records
    return thresholds


@kernel
def _cut_columns(
    ordered: Array, all_weights: Array, max_bins: int, columns: Array, thresholds: Array
) -> None:
    for j in range(len(columns)):
        values, weights, column = ordered[j], all_weights[j], columns[j]
        n_values, total, deviations = 0, 0.0, 0.0
        for i in range(len(values)):  # move the distinct values, with their weights, to the front
            value, weight = values[i], weights[i]
            if np.isnan(value):
                break
            is_new = n_values == 0 or value != values[unsigned(n_values - 1)]
            n_values += is_new
            last = unsigned(n_values - 1)
            values[last], weights[last] = value, weight + weights[last] * (not is_new)
            total += weight
            deviations += weight * (value - values[0])
        mean = values[0] + deviations / total
        column.mean = mean if np.isfinite(mean) else 0.0
        note_decimals(values[:n_values], column)
        thresholds[j, 0] = -np.inf
        per_value, per_row = bin_steps(max_bins, n_values, total)
        n_bins, last_step, below = 0, -1, 0.0
        for rank in range(n_values):
            step = bin_step(rank + 1, below, weights[rank], per_value, per_row)
            step = min(step, max_bins - 1) if n_values > max_bins else rank
            if rank and step != last_step:
                thresholds[j, n_bins] = midpoint(values[rank - 1], values[rank], column)
            n_bins += step != last_step
            last_step, below = step, below + weights[rank]
        column.n_values = max(n_bins, 1)


def write_bins(
    matrix: Array, places: Array, thresholds: Array, n_bins: Array, out: Array, n_jobs: int | None
) -> None:
    """`out` is columns × rows."""

    def write(first: int) -> None:
        block = matrix[first : first + size].T
        values = np.array(block if len(places) == len(block) else block[places], float, order="C")
        _search_bins(values, thresholds, n_bins, out, first)

    work = len(matrix) * len(places)
    size = even_share(len(matrix), max(64, _CELLS_A_TASK // 2 // len(places)), n_jobs, work)
    run_tasks(write, range(0, len(matrix), size), n_jobs=n_jobs, work=work, label="Binning")


@kernel
def _search_bins(values: Array, thresholds: Array, n_bins: Array, out: Array, first: int) -> None:
    """A binary search that takes one step for all the rows at a time, so that they overlap."""
    for j in range(len(values)):
        column, limits, bins = values[j], thresholds[j], out[j, first:]
        for i in range(len(column)):
            bins[i] = 0
        for power in range(bit_length(n_bins[j]) - 1, -1, -1):
            step = 1 << power
            for i in range(len(column)):
                bins[i] += step * (limits[unsigned(bins[i] + step - 1)] < column[i])
