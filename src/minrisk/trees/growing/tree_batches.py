"""Runs the grower on batches of trees, over threads or a cluster, and joins what it grows."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.compiled.simd import LANES
from minrisk.core.errors import require
from minrisk.core.resamples import Resampling
from minrisk.core.running.executor import PerThread, even_share, run_tasks, stop_flag
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.growing import record_types
from minrisk.trees.growing.buffers import allocate_search, reserve
from minrisk.trees.growing.grower import grow_trees
from minrisk.trees.growing.ranks import rank_columns
from minrisk.trees.growing.record_types import GrowthSettings, Ranks, TrainingRows, TreeBuffers
from minrisk.trees.growing.thresholds import place_thresholds
from minrisk.trees.stored.node_format import NODE, SHARE
from minrisk.trees.stored.packed import PackedTrees, join_records, pure_shares
from minrisk.trees.stored.row_layout import RowLayout, assign_slots

_WORK_PER_BATCH = 1 << 22  # enough to dwarf a call from Python
_LINK_BITS = 32


class Grown(NamedTuple):
    trees: PackedTrees
    gains: Array  # trees × columns: the fall in impurity


@dataclasses.dataclass(frozen=True)
class RankedTable:
    """A training table made ready for any number of trees."""

    matrix: Array
    ranks: Ranks
    layout: RowLayout

    @classmethod
    def of(cls, data: Dataset, is_exact: bool, n_jobs: int | None) -> RankedTable:
        matrix = data.table.matrix
        if not (matrix.flags.forc and matrix.flags.aligned):
            matrix = matrix.copy()
        ranks = rank_columns(matrix, data.table.schema.is_nominal, data.weights, is_exact, n_jobs)
        layout = assign_slots(ranks.columns)
        most_rows = 1 << (_LINK_BITS - 1 - layout.slot_bits)
        require(
            len(matrix) <= most_rows,
            f"With {matrix.shape[1]:,} columns, trees take at most {most_rows:,} rows; "
            f"got {len(matrix):,}.",
        )
        return cls(matrix, ranks, layout)


def training_rows(data: Dataset, weights: Array) -> TrainingRows:
    is_unweighted = not np.count_nonzero(weights != 1)
    are_whole = is_unweighted or not np.count_nonzero(weights != np.floor(weights))
    return TrainingRows(np.asarray(data.target.values, float), weights, are_whole, is_unweighted)


def batch_grower(
    table: RankedTable, settings: GrowthSettings, most_trees: int, n_trees: int
) -> Callable[[TrainingRows, Resampling, Array], Grown]:
    """A function, for any thread, that grows a batch of the trees: one for each of some seeds."""
    grower = PerThread(lambda: _Grower(table, settings, most_trees))

    def grow(data: TrainingRows, resampling: Resampling, seeds: Array) -> Grown:
        grown = grower().grow(data, resampling, seeds)
        bytes_a_tree = (grown.trees.nodes.nbytes + grown.trees.shares.nbytes) / len(seeds)
        require_memory(2 * bytes_a_tree * n_trees, "Growing and joining these trees")
        return grown

    return grow


def tree_grower(
    table: RankedTable, settings: GrowthSettings
) -> Callable[[Dataset, Array], PackedTrees]:
    """A function that grows one tree on every row to which it is given a positive weight."""
    grow = batch_grower(table, settings, 1, 1)
    every_row, seeds = Resampling.of_all(len(table.matrix)), np.zeros(1, np.int64)
    return lambda data, weights: grow(training_rows(data, weights), every_row, seeds).trees


def grow_forest(
    table: RankedTable,
    data: Dataset,
    settings: GrowthSettings,
    resampling: Resampling,
    seeds: Array,
    n_jobs: int | None,
    client: Any = None,
) -> Grown:
    work = growing_work(len(table.matrix), settings)
    batch_size = even_share(len(seeds), _WORK_PER_BATCH // work, n_jobs, len(seeds) * work)
    grow = batch_grower(table, settings, batch_size, len(seeds))
    rows = training_rows(data, data.weights)
    batches = run_tasks(
        lambda batch_seeds: grow(rows, resampling, batch_seeds),
        [seeds[start : start + batch_size] for start in range(0, len(seeds), batch_size)],
        n_jobs=n_jobs,
        work=len(seeds) * work,
        label="Growing trees",
        client=client,
    )
    gains = np.concatenate([batch.gains for batch in batches])
    return Grown(PackedTrees.join([batch.trees for batch in batches], n_jobs), gains)


def growing_work(n_rows: int, settings: GrowthSettings) -> int:
    """Roughly how many steps one tree takes."""
    return n_rows * n_rows.bit_length() * (settings.columns_per_split + 1)


class _Grower:
    """One thread's buffers, which serve batch after batch."""

    def __init__(self, table: RankedTable, settings: GrowthSettings, n_trees: int) -> None:
        n_rows = len(table.matrix)
        most_leaves = min(n_rows, settings.max_leaves or n_rows, 1 << min(settings.max_depth, 40))
        self.table, self.settings = table, settings
        self.sample = record_types.TreeSample(
            counts=np.empty(n_rows, np.int32),
            rows=np.zeros((2, n_rows + LANES), np.uint32),
            row_stats=np.empty((2, n_rows + LANES), np.int64),
        )
        self.search = allocate_search(table.ranks.columns, n_rows, settings)
        self.frontier = record_types.Frontier(
            nodes=reserve(most_leaves + 1, record_types.NODE_IN_GROWTH),
            to_visit=reserve(most_leaves + 1, np.int64),
            priorities=reserve(most_leaves, float),
            waiting=reserve(most_leaves, np.int64),
        )
        self.output = TreeBuffers(
            nodes=reserve(n_trees * 2 * most_leaves, NODE),
            shares=reserve(
                settings.n_classes + n_trees * min(n_rows, most_leaves * settings.n_classes), SHARE
            ),
            levels=reserve(n_trees * n_rows, np.int32),
            roots=np.empty(n_trees, np.int64),
            left_shares=reserve(n_trees * most_leaves, np.float32),
            gains=np.empty((n_trees, table.matrix.shape[1])),
        )
        self.output.shares[: settings.n_classes] = pure_shares(settings.n_classes)

    def grow(self, data: TrainingRows, resampling: Resampling, seeds: Array) -> Grown:
        table = self.table
        layout = table.layout
        states = np.zeros(1, record_types.STATE)
        while True:
            self.output.gains[:] = 0
            grow_trees(
                table.ranks, data, self.settings, resampling, seeds, layout.slot_bits,
                self.sample, self.search, self.frontier, self.output, states, stop_flag(),
            )  # fmt: skip
            n_nodes, n_shares, n_levels = states[["n_nodes", "n_shares", "n_levels"]].item()
            if n_levels <= len(self.output.levels):
                break
            self.output = self.output._replace(levels=np.empty(2 * n_levels, np.int32))

        output = self.output
        nodes = join_records([output.nodes[:n_nodes]])
        place_thresholds(nodes, layout.slots, layout.slot_bits, table.ranks.columns, table.matrix)
        trees = PackedTrees(
            nodes=nodes,
            roots=output.roots[: len(seeds)].copy(),
            shares=join_records([output.shares[:n_shares]]),
            levels=output.levels[:n_levels].copy(),
            slots=layout.slots,
            n_classes=self.settings.n_classes,
            left_shares=output.left_shares[: (n_nodes - len(seeds)) // 2].copy(),
        )
        return Grown(trees, output.gains[: len(seeds)].copy())
