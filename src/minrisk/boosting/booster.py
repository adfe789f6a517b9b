"""One run of boosting, which can be advanced a few rounds at a time."""

from functools import cache

import numpy as np

from minrisk.boosting.bins import histogram_layout
from minrisk.boosting.bins.binning import bin_table
from minrisk.boosting.grower_inputs import (
    constraints_for,
    divided,
    row_arrays,
    settings_record,
    workspace_for,
)
from minrisk.boosting.growing.grower import grow_rounds
from minrisk.boosting.growing.record_types import NODE, ROWS_A_BLOCK
from minrisk.boosting.growing.thread_steps import Problem
from minrisk.boosting.objectives import LINKS, objective_for
from minrisk.boosting.settings import BoostingSettings
from minrisk.boosting.tree_flattening import KEPT_NODE, flatten_trees
from minrisk.boosting.tree_sum import TreeSum
from minrisk.core.running.executor import count_free_threads, run_tasks, stop_flag
from minrisk.core.running.progress import progress
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.stored.packed import join_records

_MOST_NODES_A_CALL = 1 << 13
_N_ROUNDING_OFFSETS = 4 * ROWS_A_BLOCK
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-20, 1e30  # for the greatest, as they are held in single precision


class Booster:
    """Rows of weight 0 are not learnt from, but their scores are kept up to date."""

    def __init__(
        self,
        data: Dataset,
        weights: Array,
        settings: BoostingSettings,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        if not _LEAST_WEIGHT < (greatest := weights.max()) < _MOST_WEIGHT:
            weights = weights / greatest * np.clip(greatest, _LEAST_WEIGHT, _MOST_WEIGHT)
        self.objective, targets = objective_for(data, weights)
        record, is_coarse = settings_record(settings, self.objective, weights)
        rng = np.random.default_rng(seed)
        rounding = is_coarse * rng.uniform(-0.5, 0.5, _N_ROUNDING_OFFSETS)
        rows = row_arrays(self.objective, targets, weights, rounding)
        del targets  # before the table's bins take their memory
        self.bins, codes = bin_table(data, weights, settings.max_bins, n_jobs)
        table = histogram_layout.arrange(codes, self.bins, n_jobs)
        max_leaves = int(record["max_leaves"][0])
        work = workspace_for(table, len(data), len(self.bins.columns), max_leaves, n_jobs)
        work.state["random"] = rng.integers(2**62)
        whole = self.problem = Problem(table, rows, constraints_for(settings, table), record, work)
        self._in_shards = cache(lambda count: whole._replace(work=divided(work, table, count)))
        self.grown = [np.empty(0, KEPT_NODE)]
        self.tree_sizes: list[int] = []
        self.n_rounds = 0

    def advance(self, n_rounds: int) -> None:
        n_outputs = len(self.objective.start)
        nodes_a_round = 2 * n_outputs * int(self.problem.settings["max_leaves"][0])
        step = max(1, _MOST_NODES_A_CALL // nodes_a_round)
        nodes = np.empty(min(step, n_rounds) * nodes_a_round, NODE)
        with progress("Boosting", n_rounds) as job:
            while job.done < n_rounds:
                sizes = np.zeros((min(step, n_rounds - job.done), n_outputs), np.int64)
                self._grow(nodes, sizes)
                self.grown.append(
                    nodes[list(KEPT_NODE.names or ())][: sizes.sum()].astype(KEPT_NODE)
                )
                self.tree_sizes += sizes.ravel().tolist()
                job.done += len(sizes)
        self.n_rounds += n_rounds

    def _grow(self, nodes: Array, sizes: Array) -> None:
        n_shards = count_free_threads(len(self.problem.work.ranges))
        problem = self._in_shards(n_shards)
        problem.work.signals[:] = 0
        run_tasks(
            lambda thread: grow_rounds(problem, nodes, sizes, thread, stop_flag()),
            range(n_shards),
            n_jobs=n_shards,
            work=sizes.size * problem.table.by_feature.size,
            label="Boosting",
        )

    def estimates(self, rows: Array) -> Array:
        objective = self.objective
        scores = self.problem.rows.scores.take(rows, axis=1).T - objective.first_scores
        return LINKS[objective.link](objective.start + objective.unit * scores)

    def trees(self) -> tuple[TreeSum, Array]:
        """With the gain of each column."""
        objective, features = self.objective, self.problem.table.features
        nodes, sizes = join_records(self.grown), np.array(self.tree_sizes, np.int64)
        run = flatten_trees(nodes, sizes, features["code_row"], self.bins, objective.unit)
        is_split = nodes["left"] > 0
        columns = features["column"][nodes["feature"][is_split]]
        gains = np.bincount(columns, nodes["gain"][is_split], len(self.bins.columns))
        return TreeSum((run,) if self.n_rounds else (), objective.start, objective.link), gains
