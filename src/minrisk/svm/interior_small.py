"""The interior-point steps in one kernel, for a design so small that calls would take the time."""

import numpy as np

from minrisk.core.jit import inlined, kernel
from minrisk.core.typing import Array
from minrisk.core.vectors import LANES
from minrisk.linear.dense_rows import TILE, add_lower_grams, add_scores, add_sums, whole_vectors
from minrisk.linear.design import Design
from minrisk.svm.dual import Dual
from minrisk.svm.interior_rows import (
    MOST_STEPS,
    SHORT_OF_THE_EDGE,
    advance,
    follow,
    next_target,
    objective,
    pull,
)

_MOST_TERMS, _MOST_CELLS = 64, 1 << 18


def takes(design: Design, n_rows: int) -> bool:
    """For so many of its rows."""
    return design.sparse is None and design.n_terms <= min(_MOST_TERMS, _MOST_CELLS / n_rows)


def solve(design: Design, dual: Dual, gap_share: float, state: Array) -> tuple[Array, Array] | None:
    """The coefficients and scores. None if it is too large, or rounding gets in the way."""
    if not takes(design, len(design)):
        return None
    width = whole_vectors(design.n_terms)
    by_term, by_row = np.zeros((2, width)), np.zeros((5, len(design) + 1))
    space = (
        np.zeros_like(state),
        np.empty((1, width, width)),
        np.empty((width // LANES, TILE * LANES)),
    )
    if not _converge(design.dense, dual, gap_share, state, by_term, by_row, *space):
        return None
    return by_term[0, : design.n_terms, None], by_row[0, :-1]


@kernel
def _converge(
    dense: Array,
    dual: Dual,
    gap_share: float,
    state: Array,
    by_term: Array,
    by_row: Array,
    change: Array,
    grams: Array,
    strips: Array,
) -> bool:
    n_rows, n_terms = dense.shape
    coefficients, move = by_term[0], by_term[1]
    scores, weights, pulls = by_row[0, :n_rows], by_row[1, :n_rows], by_row[2, :n_rows]
    shifts, amounts = by_row[3, :n_rows], by_row[4]
    unmet, share = 1.0, 0.0
    for _ in range(MOST_STEPS):
        products = advance(share, shifts, change, state, scores, weights)
        if unmet <= gap_share and products <= gap_share * objective(coefficients, dual.caps, state):
            return True
        for j in range(grams.shape[1]):
            _clear(grams[0, j])
            grams[0, j, j] = j > 0
        add_lower_grams(dense, by_row[1:2], strips, grams)
        if not _factor(grams[0], n_terms):
            break
        target = 0.0
        for is_corrector in False, True:
            pull(state, change, target, weights, dual.signs, scores, pulls, amounts)
            for j in range(len(move)):
                move[j] = -coefficients[j] if j else 0.0
            for start in range(0, n_rows, TILE):
                add_sums(dense[start : start + TILE], amounts[start:], move)
            _divide(grams[0], move[:n_terms])
            _clear(shifts)
            add_scores(dense, move, shifts)
            share = follow(state, target, weights, dual.signs, pulls, shifts, change)
            if not is_corrector:
                target = next_target(state, change, share, products)
        share *= SHORT_OF_THE_EDGE
        for j in range(n_terms):
            coefficients[j] += share * move[j]
        unmet *= 1 - share
    return False


@inlined
def _clear(values: Array) -> None:
    for i in range(len(values)):
        values[i] = 0.0


@inlined
def _dot(left: Array, right: Array, length: int) -> float:
    total = 0.0
    for j in range(length):
        total += left[j] * right[j]
    return total


@inlined
def _factor(lower: Array, size: int) -> bool:
    """Cholesky's, in place, with the diagonal inverted. A cached kernel cannot call LAPACK."""
    for j in range(size):
        pivot = lower[j, j] - _dot(lower[j], lower[j], j)
        if not pivot > 0:
            return False
        lower[j, j] = 1 / np.sqrt(pivot)
        for i in range(j + 1, size):
            lower[i, j] = (lower[i, j] - _dot(lower[i], lower[j], j)) * lower[j, j]
    return True


@inlined
def _divide(lower: Array, values: Array) -> None:
    for j in range(len(values)):
        values[j] = (values[j] - _dot(lower[j], values, j)) * lower[j, j]
    for j in range(len(values) - 1, -1, -1):
        values[j] *= lower[j, j]
        for i in range(j):
            values[i] -= lower[j, i] * values[j]
