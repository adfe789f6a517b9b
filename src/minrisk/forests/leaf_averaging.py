"""The predictor of a forest: how its trees' leaves make an estimate. `kerf.py` has another."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from minrisk.core.resamples import Resampling
from minrisk.core.typing import Array
from minrisk.forests.proximity import forest_weights
from minrisk.tables.dataset import Dataset
from minrisk.trees.stored.packed import PackedTrees


class Predictor(Protocol):
    """`sampler` and `seeds` give back the rows of `data` that each tree was grown on."""

    @property
    def leaf_width(self) -> int:
        """The `n_classes` of the trees that it keeps."""

    def fill_leaves(self, trees: PackedTrees, data: Dataset) -> PackedTrees:
        """The trees as they are to be kept. It may write on the nodes that it is given."""

    def estimates(self, trees: PackedTrees, matrix: Array) -> Array:
        """Rows × classes of probabilities, or one column of means."""

    def out_of_bag(
        self, trees: PackedTrees, data: Dataset, sampler: Resampling, seeds: Array
    ) -> Callable[[Array], Array]:
        """A function from the training rows, perhaps with some values changed, to estimates.

        Each row's is from the trees that left it out, and NaN if none did.
        """

    def weights(
        self, trees: PackedTrees, data: Dataset, sampler: Resampling, seeds: Array, matrix: Array
    ) -> Any:
        """Rows of `matrix` × training rows: each one's share in the estimate."""


@dataclasses.dataclass(frozen=True)
class MeanOfTrees:
    """Breiman's predictor: each tree has one vote."""

    leaf_width: int
    n_jobs: int | None

    def fill_leaves(self, trees: PackedTrees, data: Dataset) -> PackedTrees:
        return trees  # the grower has filled them

    def estimates(self, trees: PackedTrees, matrix: Array) -> Array:
        return self._mean(trees.sum_leaves(matrix, self.n_jobs), float(len(trees.roots)))

    def out_of_bag(
        self, trees: PackedTrees, data: Dataset, sampler: Resampling, seeds: Array
    ) -> Callable[[Array], Array]:
        in_bag = np.empty((len(seeds), (len(data) + 7) // 8), np.uint8)  # a bit for each row
        n_voters = np.zeros(len(data))
        for tree, seed in enumerate(seeds.tolist()):
            is_drawn = sampler.counts(seed) > 0
            in_bag[tree] = np.packbits(is_drawn, bitorder="little")
            n_voters += ~is_drawn
        n_voters[n_voters == 0] = np.nan
        return lambda matrix: self._mean(
            trees.sum_leaves(matrix, self.n_jobs, in_bag), n_voters[:, None]
        )

    def weights(
        self, trees: PackedTrees, data: Dataset, sampler: Resampling, seeds: Array, matrix: Array
    ) -> Any:
        return forest_weights(trees, data, matrix, (sampler, seeds), self.n_jobs)

    def _mean(self, sums: Array, n_voters: Array | float) -> Array:
        """With one or two classes, a leaf holds only the share of the second."""
        sums /= n_voters
        if self.leaf_width == 2:
            return np.concatenate((1.0 - sums, sums), axis=1)
        return sums + 1 if self.leaf_width == 1 else sums
