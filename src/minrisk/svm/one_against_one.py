"""One machine for each pair of classes, and their vote."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from minrisk.core.running.memory_guard import require_memory
from minrisk.core.typing import Array
from minrisk.svm.solvers.dual_problem import Dual

_LOPSIDED = 2


class Pair(NamedTuple):
    """Its second class is the positive one."""

    number: int
    rows: Array
    dual: Dual  # at C = 1


@functools.lru_cache(4)
def class_pairs(n_classes: int) -> tuple[Array, Array]:
    return np.triu_indices(n_classes, 1)


def balancing_costs(totals: Array) -> Array:
    """From each class's weight: costs under which the two sides of a lopsided pair weigh the same.

    Otherwise the best machine for a rare class that overlaps the other ignores every column, and
    its scores rank nothing.
    """
    mine, theirs = totals[:, None], totals
    is_lopsided = np.maximum(mine, theirs) > _LOPSIDED * np.minimum(mine, theirs)
    return np.where(is_lopsided, (mine + theirs) / (2 * mine), 1 - np.eye(len(totals)))


def list_pairs(labels: Array, weights: Array, n_classes: int, costs: Array | None) -> list[Pair]:
    """A row's C goes with its weight, and with the cost of taking it for the other class."""
    require_memory(
        (40 * len(labels) + 500 * n_classes) * (n_classes - 1), "A machine for each pair"
    )
    members = [np.flatnonzero(labels == label) for label in range(n_classes)]
    pairs = []
    excess_costs = (
        np.ones((n_classes, n_classes)) if costs is None else costs - costs.diagonal()[:, None]
    )
    excess_costs = np.maximum(excess_costs, 1e-9)
    for number, (first, second) in enumerate(itertools.combinations(range(n_classes), 2)):
        rows = np.concatenate([members[first], members[second]])
        rows.sort(kind="stable")
        is_second = labels[rows] == second
        factors = np.where(is_second, excess_costs[second, first], excess_costs[first, second])
        pairs.append(Pair(number, rows, Dual(2.0 * is_second - 1, weights[rows] * factors)))
    return pairs


def pairwise_coupling(pair_scores: Array, n_classes: int) -> Array:
    """Rows × classes of rough probabilities, for calibration to start from.

    If each score is half of a pair's log odds, a class's probability is one over one plus the
    odds of every other class against it (Price and others, 1995).
    """
    against = np.ones((n_classes, len(pair_scores)))
    for scores, first, second in zip(pair_scores.T, *class_pairs(n_classes), strict=True):
        odds = np.exp(2 * scores.clip(-50, 50))
        against[first] += odds
        against[second] += 1 / odds
    return (1 / against / (1 / against).sum(axis=0)).T


class PairwiseVote(NamedTuple):
    """Rows × classes: how many pairs each wins, and the sum of its scores in them all."""

    wins: Array
    sums: Array

    @classmethod
    def of(cls, pair_scores: Array, n_classes: int) -> PairwiseVote:
        wins, sums = np.zeros((2, n_classes, len(pair_scores)))
        for scores, first, second in zip(
            np.ascontiguousarray(pair_scores.T), *class_pairs(n_classes), strict=True
        ):
            wins[second] += scores > 0
            wins[first] += scores <= 0
            sums[second] += scores
            sums[first] -= scores
        return cls(wins.T, sums.T)

    def scores(self) -> Array:
        """The sums, squeezed to less than half a win, break ties."""
        return self.wins + self.sums / (3 * (1 + np.abs(self.sums)))

    def winners(self) -> Array:
        return self.scores().argmax(axis=1)

    def calibration_inputs(self) -> Array:
        """What probabilities are calibrated on, which for two classes is just f."""
        return self.sums[:, 1:].copy() if self.sums.shape[1] == 2 else np.hstack(self)
