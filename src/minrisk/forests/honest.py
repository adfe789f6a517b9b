"""Honest forests in little bags (Wager and Athey, 2018; Athey, Tibshirani and Wager, 2019).

Each pair of trees shares a half-sample. A tree chooses its splits on a half of that, and takes its
leaves' means from the other half, so that no response is used for both.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from minrisk.core.bits import bits_of
from minrisk.core.executor import run_tasks
from minrisk.core.jit import kernel, unsigned
from minrisk.core.resamples import OWN_BITS, SET_ASIDE, Resampling, draw_counts
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.growth import RankedTable, batch_grower, growing_work, training_rows
from minrisk.trees.packed import PackedTrees
from minrisk.trees.records import Rule
from minrisk.trees.tree import sums_to_means

_MOST_TREES_A_BATCH, _ROWS_A_BATCH = 50, 1 << 16
_BATCHES_AT_ONCE = 32  # each has a sum for every row


class Stage(NamedTuple):
    trees: PackedTrees
    gains: Array  # by column
    out_of_bag: Array  # each row's mean over the trees whose half it is not in, or 0


def honest_resampling(data: Dataset) -> Resampling:
    whole = Resampling.of(len(data), data.groups)
    return whole._replace(n_draws=whole.n_units // 4, with_replacement=False, is_honest=True)


def draw_halves(rng: np.random.Generator, n_trees: int) -> Array:
    """For each tree, the part of its seed that fixes its half-sample."""
    return rng.integers(2 ** (63 - OWN_BITS), size=-(-n_trees // 2)).repeat(2) << OWN_BITS


@dataclasses.dataclass(frozen=True)
class HonestGrower:
    data: Dataset
    table: RankedTable
    rule: Rule
    halves: Array
    n_jobs: int | None

    def grow(self, response: Array, rng: np.random.Generator) -> Stage:
        data, seeds = (
            self.data.with_response(response),
            self.halves | rng.integers(2**OWN_BITS, size=len(self.halves)),
        )
        # Batches depend on the rows alone, so that no sum depends on the number of threads.
        size = min(_MOST_TREES_A_BATCH, 4 + _ROWS_A_BATCH // len(data), len(seeds))
        grow, rows, resampling = (
            batch_grower(self.table, self.rule, size),
            training_rows(data, data.weights),
            honest_resampling(data),
        )
        matrix = np.ascontiguousarray(self.table.matrix, float)

        def grow_batch(own_seeds: Array) -> tuple[PackedTrees, Array, Array]:
            (trees, gains), sums = grow(rows, resampling, own_seeds), np.zeros((2, len(data)))
            _fill_leaves(
                trees.nodes, trees.roots, trees.left_children, trees.leaves(matrix, 1), resampling, own_seeds,
                response, data.weights, np.empty((len(own_seeds), len(data)), np.int32), np.zeros((2, len(trees.nodes))), np.zeros((len(trees.nodes), 1)), sums,
            )  # fmt: skip
            return trees, gains.sum(axis=0), sums

        batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
        parts, gains, sums = [], np.zeros(matrix.shape[1]), np.zeros((2, len(data)))
        for first in range(0, len(batches), _BATCHES_AT_ONCE):
            some = batches[first : first + _BATCHES_AT_ONCE]
            work = len(some) * size * growing_work(len(data), self.rule) / 4
            for trees, own_gains, own_sums in run_tasks(
                grow_batch, some, n_jobs=self.n_jobs, work=work, label="Growing trees"
            ):
                parts.append(trees)
                gains, sums = gains + own_gains, sums + own_sums
        return Stage(PackedTrees.join(parts), gains, sums[0] / np.maximum(sums[1], 1))


@kernel
def _fill_leaves(
    nodes: Array,
    roots: Array,
    left_children: Array,
    leaves: Array,
    resampling: Resampling,
    seeds: Array,
    response: Array,
    weights: Array,
    roles: Array,
    by_node: Array,
    means: Array,
    out_of_bag: Array,
) -> None:
    """A leaf that no set-aside row reaches takes the mean of its nearest ancestor that some do."""
    totals = by_node[0]
    for tree in range(len(roots)):
        draw_counts(resampling, seeds[tree], roles[tree])
    for row in range(len(response)):
        for tree in range(len(roots)):
            node, weight = (
                unsigned(roots[tree] + leaves[row, tree]),
                weights[row] * (roles[tree, row] == SET_ASIDE),
            )
            totals[node] += weight
            means[node, 0] += weight * response[row]
    sums_to_means(left_children, totals, by_node[1], means)
    for node in range(len(nodes)):
        nodes[node].payload = nodes[node].payload if nodes[node].link else bits_of(means[node, 0])
    for row in range(len(response)):
        total, count = 0.0, 0
        for tree in range(len(roots)):
            is_out = roles[tree, row] == 0
            total, count = (
                total + is_out * means[unsigned(roots[tree] + leaves[row, tree]), 0],
                count + is_out,
            )
        out_of_bag[0, row], out_of_bag[1, row] = total, count


def little_bag_variances(by_tree: Array) -> Array:
    """The sampling variance of each row's mean over trees, whose pairs are side by side.

    It is the variance between pairs less the noise within them. That can be negative, so this is
    its posterior mean under a flat prior on the positive numbers, as in grf. The Monte Carlo error
    of the mean is added.
    """
    first, second, n_pairs = by_tree[:, 0::2], by_tree[:, 1::2], by_tree.shape[1] // 2
    between, noise = (
        ((first + second) / 2).var(axis=1, ddof=1),
        ((first - second) ** 2).mean(axis=1) / 4,
    )
    blur = np.maximum(between, noise) * np.sqrt(2 / n_pairs)
    z = (between - noise) / np.where(blur > 0, blur, 1)
    # φ(z)/Φ(z), in a form that neither overflows nor becomes 0/0
    lift = np.sqrt(2 / np.pi) / erfcx(-np.minimum(z, 30) / np.sqrt(2))
    return blur * (z + lift) + between / n_pairs
