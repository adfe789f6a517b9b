"""Exact Shapley values of a sum of trees: prepares them once, and shares the rows among threads."""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled.jit import writable
from minrisk.core.errors import require
from minrisk.core.running.executor import even_share, run_tasks, stop_flag
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.interpret.shapley.attribution import Attribution, Players
from minrisk.interpret.shapley.row_bitmasks import BLOCK, Blocks, Splits
from minrisk.interpret.shapley.tree_shap_interventional import SearchBuffers, add_by_background
from minrisk.interpret.shapley.tree_shap_path_dependent import (
    BRANCH,
    PathBuffers,
    Quadrature,
    add_by_training_shares,
    trace_paths,
)
from minrisk.trees.stored.decoded import DecodedTrees
from minrisk.trees.stored.packed import PackedTrees

_MOST_BACKGROUND_ROWS = 512
_CELLS_A_TASK, _STEPS_A_TASK = 1 << 15, 1 << 26
_MOST_KEPT = 1 << 20  # nodes
_BYTES_A_NODE, _BYTES_A_VALUE = 150, 26


class _Prepared(NamedTuple):
    splits: Splits
    branches: Array
    quadrature: Quadrature
    max_depth: int
    training_means: Array  # by score

    @classmethod
    def of(
        cls, packed: PackedTrees, player_of: Array, n_scores: int, values: Array | None
    ) -> _Prepared:
        n_nodes = len(packed.nodes)
        n_bytes = n_nodes * (_BYTES_A_NODE + _BYTES_A_VALUE * max(1, packed.n_classes))
        require_memory(n_bytes, "Explaining these trees")
        trees = DecodedTrees.of(packed)
        values = trees.values if values is None else values * trees.is_leaf[:, None]
        splits, branches = Splits.of(trees, values, player_of, n_scores), np.zeros(n_nodes, BRANCH)
        left_shares = packed.left_shares if _has_shares(packed) else np.zeros(n_nodes, np.float32)
        trace_paths(splits, writable(left_shares, np.float32), branches)
        quadrature = Quadrature.of(branches, trees.roots)
        means = _means(splits, branches["reach"], n_scores)
        return cls(splits, branches, quadrature, int(branches["depth"].max()), means)


def _has_shares(packed: PackedTrees) -> bool:
    return 2 * len(packed.left_shares) + len(packed.roots) == len(packed.nodes)


def _means(splits: Splits, reaches: Array, n_scores: int) -> Array:
    """Of the scores, if these shares of the rows reach each node."""
    by_tree = np.add.reduceat(splits.values * reaches, splits.starts[:-1], axis=1)
    scores = splits.first_scores + np.arange(len(by_tree))[:, None]
    return np.bincount(scores.ravel(), by_tree.ravel(), n_scores)


class TreeExplainer:
    """`values` is nodes × outputs, in place of what the leaves hold."""

    def __init__(
        self,
        packed: PackedTrees,
        players: Players,
        n_scores: int,
        n_jobs: int | None,
        values: Array | None = None,
    ) -> None:
        require(
            _has_shares(packed) or players.background is not None,
            "This model is from an earlier release, whose files do not say how the training rows "
            "were divided. Give some typical rows as background= or --background, or fit it again.",
        )
        # Preparing costs as much as dozens of rows, so it stays with the trees, as their own
        # cached properties do. No file or pickle holds it.
        cache = vars(packed).setdefault("_prepared", {}) if len(packed.nodes) <= _MOST_KEPT else {}
        if (key := players.of_column.tobytes()) not in cache:
            cache[key] = _Prepared.of(packed, players.of_column, n_scores, values)
        self.splits, self.branches, self.quadrature, self.max_depth, self.base = cache[key]
        self.n_players, self.n_scores, self.n_jobs = players.n_players, n_scores, n_jobs
        self.background = None
        if players.background is not None:
            rows = np.random.default_rng(0).permutation(len(players.background))
            sample = players.background[np.sort(rows[:_MOST_BACKGROUND_ROWS])]
            self.background = Blocks.of(sample, self.splits)
            leaves = packed.leaves(sample, n_jobs) + packed.roots
            reaches = np.bincount(leaves.ravel(), minlength=len(packed.nodes)) / len(sample)
            self.base = _means(self.splits, reaches, n_scores)

    def __call__(self, matrix: Array) -> Attribution:
        values = np.empty((len(matrix), self.n_players, self.n_scores))
        steps_a_block = BLOCK * len(self.branches)
        most = min(
            _CELLS_A_TASK // (BLOCK * self.n_players * self.n_scores),
            _STEPS_A_TASK // steps_a_block,
        )
        n_blocks = -(-len(matrix) // BLOCK)
        work = n_blocks * steps_a_block
        size = BLOCK * even_share(n_blocks, most, self.n_jobs, work)
        run_tasks(
            lambda first: self._write(matrix[first : first + size], values[first : first + size]),
            range(0, len(matrix), size),
            n_jobs=self.n_jobs,
            work=work,
            label="Explaining",
        )
        return Attribution(self.base.copy(), values)

    def _write(self, matrix: Array, out: Array) -> None:
        splits, blocks = self.splits, Blocks.of(matrix, self.splits)
        sums = np.zeros((len(blocks.sizes), self.n_scores, self.n_players, BLOCK))
        if self.background is None:
            path = PathBuffers.of(self.max_depth, self.quadrature)
            add_by_training_shares(
                splits, self.branches, self.quadrature, blocks, path, stop_flag(), sums
            )
        else:
            search = SearchBuffers.of(self.max_depth, self.n_players, splits)
            add_by_background(splits, self.background, blocks, search, stop_flag(), sums)
            sums /= self.background.sizes.sum()
        out[:] = sums.transpose(0, 3, 2, 1).reshape(-1, *out.shape[1:])[: len(out)]
