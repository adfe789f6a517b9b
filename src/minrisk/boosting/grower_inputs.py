"""Allocates and fills the records and arrays that the grower works on."""

import math

import numpy as np

from minrisk.boosting.growing.histograms import ROWS_AT_ONCE
from minrisk.boosting.growing.packed_sums import field_widths
from minrisk.boosting.growing.record_types import (
    ALWAYS,
    CANDIDATE,
    QUANTILE,
    ROWS_A_BLOCK,
    SETTINGS,
    SQUARED,
    STATE,
    BinnedTable,
    Constraints,
    Rows,
    Workspace,
)
from minrisk.boosting.growing.thread_signals import new_signals
from minrisk.boosting.objectives import Objective
from minrisk.boosting.settings import BoostingSettings
from minrisk.core.compiled.simd import LANES, aligned_zeros
from minrisk.core.running.executor import count_threads
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array

#: A shard with fewer cells would spend its time passing histograms between cores.
_CELLS_A_SHARD = 50_000
#: With fewer units than this to a row, gradients are rounded up or down at random, to be unbiased.
_FINE_UNITS = 64
_LEAST_L2 = 1e-3  # where the Hessian can vanish


def settings_record(
    settings: BoostingSettings, objective: Objective, weights: Array
) -> tuple[Array, bool]:
    """With whether its units are coarse."""
    total_size = np.rint(np.maximum(weights, 1)).sum(where=weights > 0)
    gradient_bits, hessian_bits = field_widths(total_size, settings.min_samples_leaf)
    is_coarse = bool(_FINE_UNITS * total_size > 1 << (gradient_bits - 1))
    has_unit_hessian = objective.code in (SQUARED, QUANTILE)
    most_leaves = min(np.count_nonzero(weights), total_size // settings.min_samples_leaf)
    values = {
        "objective": objective.code,
        "max_leaves": max(
            2, min(settings.max_leaf_nodes, most_leaves, 2 ** min(settings.max_depth, 31))
        ),
        "max_depth": settings.max_depth,
        "min_size": settings.min_samples_leaf,
        "n_drawn": settings.max_features,
        "most_interacting": settings.most_interacting,
        "is_monotone": settings.directions.any(),
        "are_counts": not is_coarse and np.array_equal(weights, np.rint(weights)),
        "is_weighted": ((weights != 0) & (weights != 1)).any(),
        "gradient_bits": gradient_bits,
        "hessian_bits": hessian_bits,
        "n_rows": len(weights),
        "learning_rate": settings.learning_rate,
        "l2": max(settings.l2_regularization, 0 if has_unit_hessian else _LEAST_L2),
        "sample_share": settings.max_samples,
        "quantile": objective.quantile,
        "largest_step": objective.largest_step,
    }
    return np.array([tuple(values[name] for name in SETTINGS.names or ())], SETTINGS), is_coarse


def row_arrays(objective: Objective, targets: Array, weights: Array, rounding: Array) -> Rows:
    n_rows, n_outputs = len(weights), len(objective.start)
    n_blocks = math.ceil(n_rows / ROWS_A_BLOCK)
    length = n_blocks * ROWS_A_BLOCK
    require_memory(16 * n_outputs * length, "A score for each row and class")
    padded_targets, padded_weights = np.zeros((2, length), np.float32)
    padded_targets[:n_rows], padded_weights[:n_rows] = targets, weights
    scores = aligned_zeros((n_outputs, length), float)
    scores[:] = objective.first_scores[:, None]
    return Rows(
        padded_targets,
        padded_weights,
        scores,
        scores if objective.code in (SQUARED, QUANTILE) else aligned_zeros(scores.shape, float),
        np.empty((n_outputs, n_blocks, 3)),
        aligned_zeros((length,), np.int64),
        rounding,
        np.empty((2, n_rows * (objective.code == QUANTILE))),
    )


def constraints_for(settings: BoostingSettings, table: BinnedTable) -> Constraints:
    n_bins = table.features["n_bins"]
    rates = np.minimum(
        np.ceil(ALWAYS * settings.max_thresholds / np.maximum(n_bins - 2, 1)), ALWAYS
    )
    rates *= n_bins > 0
    directions = settings.directions[table.features["column"]]
    return Constraints(directions.astype(np.float32), settings.interactions, rates.astype(np.int64))


def workspace_for(
    table: BinnedTable, n_rows: int, n_columns: int, max_leaves: int, n_jobs: int | None
) -> Workspace:
    """With room for as many shards as are worthwhile. `divided` makes it ready for use."""
    n_blocks, n_features = math.ceil(n_rows / ROWS_A_BLOCK), len(table.features)
    n_slots = int(table.group_starts[-1])
    worthwhile = min(n_blocks, (n_rows * n_features + 4 * n_slots) // _CELLS_A_SHARD)
    n_shards = max(1, min(count_threads(n_jobs), count_threads(None), worthwhile))
    shape = max_leaves + n_shards - 1, n_slots + LANES  # the last slots take sparse rows' padding
    require_memory(8 * math.prod(shape), f"Histograms for {max_leaves:,} leaves")
    return Workspace(
        state=np.zeros(1, STATE),
        signals=new_signals(n_shards),
        shard_starts=np.array([0, n_blocks * ROWS_A_BLOCK]),
        group_shares=np.array([0, len(table.group_starts) - 1]),
        order=np.empty((3, n_rows), np.uint32),
        ranges=np.empty((n_shards, 2 * max_leaves, 2, 2), np.int64),
        histograms=aligned_zeros(shape, np.int64),
        batch_amounts=np.empty((n_shards, ROWS_AT_ONCE), np.int64),
        rates=np.zeros((2, n_features), np.int32),
        phases=np.zeros((2, n_features), np.int32),
        candidates=np.zeros((n_shards, 2), CANDIDATE),
        column_order=np.empty(n_columns, np.int64),
        is_allowed=np.empty((2, n_columns), bool),
    )


def divided(work: Workspace, table: BinnedTable, n_shards: int) -> Workspace:
    """The trees do not depend on the number of shards, so it may change between rounds."""
    shares = np.linspace(0, 1, n_shards + 1)
    n_blocks, starts = work.shard_starts[-1] // ROWS_A_BLOCK, table.group_starts
    return work._replace(
        shard_starts=np.rint(shares * n_blocks).astype(np.int64) * ROWS_A_BLOCK,
        group_shares=np.abs(starts - starts[-1] * shares[:, None]).argmin(axis=1),
        ranges=work.ranges[:n_shards],
        candidates=work.candidates[:n_shards],
    )
