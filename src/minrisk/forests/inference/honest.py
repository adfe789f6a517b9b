"""Honest forests in little bags (Wager and Athey, 2018; Athey, Tibshirani and Wager, 2019).

Each pair of trees shares a half-sample. A tree chooses its splits on a half of that, and takes its
leaves' means from the other half, so that no response is used for both.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfcx

from minrisk.core.compiled.bits import bits_of
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import LANES, load, store
from minrisk.core.resamples import OWN_BITS, SET_ASIDE, Resampling
from minrisk.core.running.executor import count_threads, run_tasks
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.growing.record_types import GrowthSettings, Ranks
from minrisk.trees.growing.tree_batches import (
    Grown,
    RankedTable,
    batch_grower,
    growing_work,
    training_rows,
)
from minrisk.trees.stored.node_format import unpack_link
from minrisk.trees.stored.packed import PackedTrees

_MOST_TREES_A_BATCH, _ROWS_A_BATCH = 50, 1 << 16
_BATCHES_A_THREAD = 8  # each has a sum for every row


class Stage(NamedTuple):
    trees: PackedTrees
    gains: Array  # by column
    out_of_bag: Array  # each row's means over the trees whose half it is not in, or 0


def honest_sampler(data: Dataset) -> Resampling:
    whole = Resampling.of(len(data), data.groups)
    return whole._replace(n_draws=whole.n_units // 4, with_replacement=False, is_honest=True)


def draw_halves(rng: np.random.Generator, n_trees: int) -> Array:
    """For each tree, the part of its seed that fixes its half-sample."""
    return rng.integers(2 ** (63 - OWN_BITS), size=-(-n_trees // 2)).repeat(2) << OWN_BITS


@dataclasses.dataclass(frozen=True)
class HonestGrower:
    data: Dataset
    table: RankedTable
    rule: GrowthSettings
    halves: Array
    n_jobs: int | None
    client: Any

    def grow_on(self, columns: Array, responses: Array, rng: np.random.Generator) -> Stage:
        """As `grow`, but the trees split only on these columns."""
        whole = self.table
        n_columns = whole.matrix.shape[1]
        places = np.zeros(n_columns, int)
        places[columns] = np.arange(len(columns))
        # Every slot keeps its place, so that these trees can be joined to the others.
        slots = whole.layout.slots.copy()
        slots["column"] = places[slots["column"]]
        table = RankedTable(
            whole.matrix.take(columns, axis=1),
            Ranks(*(array[columns] for array in whole.ranks)),
            whole.layout._replace(slots=slots),
        )
        rule = self.rule._replace(
            columns_per_tree=len(columns),
            columns_per_split=min(len(columns), self.rule.columns_per_split),
        )
        stage = dataclasses.replace(self, table=table, rule=rule).grow(responses, rng)
        return stage._replace(
            trees=dataclasses.replace(stage.trees, slots=whole.layout.slots),
            gains=np.bincount(columns, stage.gains, n_columns),
        )

    def grow(self, responses: Array, rng: np.random.Generator) -> Stage:
        """For rows × `LANES`. The trees are of the first column, and just smooth the others."""
        data = self.data.with_response(responses[:, 0].copy())
        n_rows = len(self.data)
        seeds = self.halves | rng.integers(2**OWN_BITS, size=len(self.halves))
        # Batches depend on the rows alone, so that no sum depends on the number of threads.
        size = min(_MOST_TREES_A_BATCH, 4 + _ROWS_A_BATCH // n_rows, len(seeds))
        grow = batch_grower(self.table, self.rule, size, len(seeds))
        rows = training_rows(data, data.weights)
        matrix = self.table.matrix
        sampler = honest_sampler(data)

        def grow_batch(own_seeds: Array) -> tuple[Grown, Array, Array]:
            grown = grow(rows, sampler, own_seeds)
            sums = np.zeros((n_rows, LANES))
            trees = grown.trees
            roles = np.array([sampler.counts(seed) for seed in own_seeds.tolist()])
            most_nodes = np.diff(trees.roots, append=len(trees.nodes)).max()
            _fill_leaves(
                trees.nodes, trees.roots, trees.slot_bits, trees.leaves(matrix, 1), roles,
                responses, data.weights, np.empty(most_nodes), np.empty((most_nodes, LANES)), sums,
            )  # fmt: skip
            return grown, sums, (roles == 0).sum(axis=0)

        batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
        parts = []
        sums = np.zeros((n_rows, LANES))
        n_voters = np.zeros(n_rows)
        at_once = _BATCHES_A_THREAD * count_threads(self.n_jobs, self.client)
        for first in range(0, len(batches), at_once):
            some = batches[first : first + at_once]
            work = len(some) * size * growing_work(n_rows, self.rule) / 4
            for grown, own_sums, own_voters in run_tasks(
                grow_batch,
                some,
                n_jobs=self.n_jobs,
                work=work,
                label="Growing trees",
                client=self.client,
            ):
                parts.append(grown)
                sums += own_sums
                n_voters += own_voters
        gains = np.concatenate([each.gains for each in parts]).sum(axis=0)
        return Stage(
            PackedTrees.join([each.trees for each in parts]),
            gains,
            sums / np.maximum(n_voters, 1)[:, None],
        )


@kernel
def _fill_leaves(
    nodes: Array,
    roots: Array,
    slot_bits: int,
    leaves: Array,
    roles: Array,
    responses: Array,
    weights: Array,
    totals: Array,
    means: Array,
    out_of_bag: Array,
) -> None:
    for tree in range(len(roots)):
        own = nodes[roots[tree] : roots[tree + 1] if tree + 1 < len(roots) else len(nodes)]
        totals[: len(own)], means[: len(own)] = 0, 0
        for row in range(len(weights)):
            leaf = unsigned(leaves[row, tree])
            weight = weights[row] * (roles[tree, row] == SET_ASIDE)
            totals[leaf] += weight
            store(means[leaf], 0, load(means[leaf], 0) + load(responses[row], 0) * weight)
        _sums_to_means(own, slot_bits, totals, means)
        for row in range(len(weights)):
            mean = load(means[unsigned(leaves[row, tree])], 0) * (1.0 * (roles[tree, row] == 0))
            store(out_of_bag[row], 0, load(out_of_bag[row], 0) + mean)


@inlined
def _sums_to_means(nodes: Array, slot_bits: int, totals: Array, means: Array) -> None:
    """A leaf that no set-aside row reaches takes the mean of its nearest ancestor that some do."""
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].link:
            left = node + unpack_link(nodes[node].link, slot_bits)[0]
            totals[node] = totals[left] + totals[left + 1]
            store(means[node], 0, load(means[left], 0) + load(means[left + 1], 0))
    for node in range(len(nodes)):
        mean = load(means[node], 0) * (1 / totals[node])
        left = node + unpack_link(nodes[node].link, slot_bits)[0]
        store(means[node], 0, mean)
        if left == node:
            nodes[node].payload = bits_of(means[node, 0])
        for child in range(left, left + 2 * (left != node)):
            if totals[child] == 0:
                totals[child] = 1
                store(means[child], 0, mean)


def little_bag_variances(by_tree: Array) -> Array:
    """The sampling variance of each row's means over trees, whose pairs are side by side.

    It is the variance between pairs less the noise within them. That can be negative, so this is
    its posterior mean under a flat prior on the positive numbers, as in grf. The Monte Carlo error
    of the mean is added.
    """
    first = by_tree[:, 0::2]
    second = by_tree[:, 1::2]
    n_pairs = by_tree.shape[1] // 2
    between = ((first + second) / 2).var(axis=1, ddof=1)
    noise = ((first - second) ** 2).mean(axis=1) / 4
    uncertainty = np.maximum(between, noise) * np.sqrt(2 / n_pairs)
    z = (between - noise) / np.where(uncertainty > 0, uncertainty, 1)
    # φ(z)/Φ(z), in a form that neither overflows nor becomes 0/0
    mills_ratio = np.sqrt(2 / np.pi) / erfcx(-np.minimum(z, 30) / np.sqrt(2))
    return uncertainty * (z + mills_ratio) + between / n_pairs
