"""Shapley values of any model, from its predictions alone.

A background row is turned into the row to be explained, a column at a time, and each column is
credited with the change that it brings. Each random order is paired with its reverse, which makes
the pair exact for interactions of two columns. Every pair adds up, and so does their mean.
"""

from collections.abc import Callable

import numpy as np

from minrisk.core.running.progress import progress
from minrisk.core.typing import Array
from minrisk.interpret.shapley.attribution import (
    Attribution,
    Explainer,
    Players,
    all_subsets,
    scores_from,
)

_PREDICTIONS_A_ROW = 4096
_LEAST_PAIRS, _MOST_PAIRS, _MOST_PAIRS_A_BACKGROUND_ROW = 16, 128, 32
_CELLS_AT_ONCE = 1 << 21


def sampled_explainer(
    estimate: Callable[[Array], Array], players: Players, scale: str
) -> Explainer:
    """Every row gets the same orders and background rows, whichever others are explained."""
    background, n_players, rng = players.background, players.n_players, np.random.default_rng(0)
    assert background is not None
    is_exact = len(background) << n_players <= _PREDICTIONS_A_ROW
    n_pairs = int(np.clip(_PREDICTIONS_A_ROW // (2 * n_players), _LEAST_PAIRS, _MOST_PAIRS))
    n_repeats = int(np.clip(n_pairs // len(background), 2, _MOST_PAIRS_A_BACKGROUND_ROW))
    if not is_exact and len(background) > n_pairs:
        background, n_repeats = background[rng.permutation(len(background))[:n_pairs]], 1
    base = scores_from(estimate(background), scale).mean(axis=0)
    ranks = rng.random((len(background), n_repeats, n_players)).argsort(axis=2)

    def worths(matrix: Array, is_in: Array, other: Array) -> Array:
        """Rows × subsets × scores."""
        mixed = np.where(is_in[:, players.of_column], matrix[:, None], other)
        scores = scores_from(estimate(mixed.reshape(-1, matrix.shape[1])), scale)
        return scores.reshape(len(matrix), len(is_in), -1)

    def by_subsets(matrix: Array) -> tuple[Array, Array]:
        is_in, weights = all_subsets(n_players)
        total = sum(worths(matrix, is_in, other) - base for other in background)
        values = np.einsum("isk,sp->ipk", total, weights) / len(background)
        return values, np.zeros_like(values)

    def by_pair(matrix: Array, other: Array, rank: Array) -> Array:
        is_in = rank < np.arange(n_players + 1)[:, None]
        forward, backward = np.split(worths(matrix, np.r_[is_in, ~is_in], other), 2, axis=1)
        return (np.diff(forward, axis=1) - np.diff(backward, axis=1))[:, rank] / 2

    def by_orders(matrix: Array) -> tuple[Array, Array]:
        pairs = np.array(
            [
                [by_pair(matrix, other, rank) for rank in own]
                for other, own in zip(background, ranks, strict=True)
            ]
        )
        # A background that is used whole adds no error of its own.
        spread = pairs.var(axis=1, ddof=1) if n_repeats > 1 else pairs.var(axis=0, ddof=1)
        return pairs.mean(axis=(0, 1)), spread.mean(axis=0) / (len(background) * n_repeats)

    def attribute(matrix: Array) -> Attribution:
        values, variances = np.zeros((2, len(matrix), n_players, len(base)))
        n_subsets = 1 << n_players if is_exact else 2 * (n_players + 1)
        size = 1 + _CELLS_AT_ONCE // max(n_subsets * matrix.shape[1], ranks.size * len(base))
        with progress("Explaining", len(matrix)) as job:
            for first in range(0, len(matrix), size):
                rows = slice(first, first + size)
                values[rows], variances[rows] = (by_subsets if is_exact else by_orders)(
                    matrix[rows]
                )
                job.done = min(first + size, len(matrix))
        return Attribution(base, values, None if is_exact else variances)

    return Explainer.on_scale(scale, attribute)
