"""The steps of the interior-point method, eight rows at a time.

A *state* is 4 × padded rows: λ/C, μ/C, r and ξ. A row whose C is 0 is scored, but stays as it is.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, kernel
from minrisk.core.compiled.lapack import solve_in_place
from minrisk.core.compiled.simd import LANES, Vector, load, store, where
from minrisk.core.typing import Array
from minrisk.linear.design import dense_products, sparse_products
from minrisk.linear.design.dense_products import TILE
from minrisk.linear.design.sparse_products import SparseRows
from minrisk.linear.solvers.cholesky import factorise

_FRACTION_TO_BOUNDARY = 0.995
_TIGHT = 1e-12


class Rows(NamedTuple):
    """All are padded to whole vectors."""

    signs: Array
    bounds: Array  # C
    scores: Array
    weights: Array  # of the next step's Gram matrix
    inverses: Array  # C/λμ, or 0 for a row that takes no part
    spare: Array
    state: Array
    change: Array  # in λ/C, r and ξ


@kernel
def start_centred(rows: Rows, product: float) -> None:
    """From the scores, the state in which λr and μξ are both this times C."""
    for i in range(0, len(rows.signs), LANES):
        half = (load(rows.signs, i) * load(rows.scores, i) - 1.0) * 0.5
        greater = simd.root(half * half + product**2) + simd.absolute(half)
        lesser = product**2 / greater
        excess = where(half > 0.0, greater, lesser) + product
        slack = where(half > 0.0, lesser, greater) + product
        _store_state(rows, i, product / excess, product / slack, excess, slack)


@kernel
def take_steps(
    dense: Array,
    sparse: SparseRows,
    rows: Rows,
    strips: Array,
    gram: Array,
    has_gram: bool,
    factor: Array,
    gap_share: float,
    most_steps: int,
    progress: Array,
    coefficients: Array,
    move: Array,
) -> bool:
    """Return whether the gap has come within that share of the objective.

    `progress` has the gap Σ λr + μξ, the share that is left of the start's error in b = Σλyx and
    Σλy = 0, the number of those products, and half the scores' range, up to 1. `gram` is 1 × padded
    terms × padded terms, and may come with the first step's. `move` is padded too.
    """
    for step in range(most_steps):
        if step or not has_gram:
            _clear(gram.reshape(gram.size))
            weights = rows.weights.reshape(1, len(rows.weights))
            dense_products.add_lower_grams(dense, weights, strips, gram)
            sparse_products.add_lower_grams(sparse, dense, weights, gram)
        for j in range(1, len(coefficients)):
            gram[0, j, j] += 1  # the penalty
        factorise(gram[0], factor)
        length = _find_change(dense, sparse, factor, rows, progress, coefficients, move)
        gap, objective, reach = _advance(rows, length)
        for j in range(len(coefficients)):
            coefficients[j] += length * move[j]
            objective += coefficients[j] ** 2 / 2 if j else 0.0
        progress[0], progress[1], progress[3] = gap, progress[1] * (1 - length), reach
        # Scores that hardly vary hardly move the objective, and need a smaller gap.
        if progress[1] <= gap_share and gap <= max(gap_share * reach, _TIGHT) * objective:
            return True
    return False


@inlined
def _clear(values: Array) -> None:
    for i in range(0, len(values), LANES):
        store(values, i, simd.filled(0.0))


@inlined
def _find_change(
    dense: Array,
    sparse: SparseRows,
    factor: Array,
    rows: Rows,
    progress: Array,
    coefficients: Array,
    move: Array,
) -> float:
    """By a predictor and a corrector. Return how much of it to take."""
    gap, n_products, n_terms = progress[0], progress[2], len(coefficients)
    n_dense = dense.shape[1]
    target = length = 0.0
    for is_corrector in range(2):
        _aim(rows, target, is_corrector)
        _clear(move)
        for j in range(1, n_terms):
            move[j] = -coefficients[j]
        for start in range(0, len(dense), TILE):
            dense_products.add_sums(dense[start : start + TILE], rows.spare[start:], move)
        sparse_products.add_sums(sparse, rows.spare[None], False, move[n_dense:, None])
        solve_in_place(factor, move)
        _clear(rows.spare)
        dense_products.add_scores(dense, move, rows.spare)
        sparse_products.add_scores_of_one(sparse, move[n_dense:], rows.spare)
        length, curvature = _complete_change(rows)
        # Mehrotra's rule: the more that the predictor step would close the gap, the lower.
        target = max(0.0, 1 - length + length**2 * curvature / gap) ** 3 * gap / n_products
    return length * _FRACTION_TO_BOUNDARY


@inlined
def _load_state(rows: Rows, i: int) -> tuple[Vector, Vector, Vector, Vector]:
    state = rows.state
    return load(state[0], i), load(state[1], i), load(state[2], i), load(state[3], i)


@inlined
def _store_state(
    rows: Rows, i: int, share: Vector, rest: Vector, excess: Vector, slack: Vector
) -> None:
    store(rows.state[0], i, share)
    store(rows.state[1], i, rest)
    store(rows.state[2], i, excess)
    store(rows.state[3], i, slack)
    product = load(rows.bounds, i) * share * rest
    store(rows.weights, i, product / (excess * rest + slack * share))
    store(rows.inverses, i, where(product > 0.0, 1.0 / product, 0.0))


@inlined
def _aim(rows: Rows, target: float, is_corrector: int) -> None:
    """Begin the change, as if the scores stood still. `spare` gets λy after that.

    It gets the change in λ itself, and the r and ξ that would meet the target with λ as it is.
    """
    change = rows.change
    for i in range(0, len(rows.signs), LANES):
        signs, bounds, share = load(rows.signs, i), load(rows.bounds, i), load(rows.state[0], i)
        excess = slack = simd.filled(0.0)
        if is_corrector:
            rise, inverse = bounds * load(change[0], i), load(rows.inverses, i)
            excess = (target - rise * load(change[1], i)) * load(rows.state[1], i) * inverse
            slack = (target + rise * load(change[2], i)) * share * inverse
        rise = load(rows.weights, i) * (1.0 - signs * load(rows.scores, i) + excess - slack)
        store(change[0], i, rise)
        store(change[1], i, excess)
        store(change[2], i, slack)
        store(rows.spare, i, signs * (rise + bounds * share))


@inlined
def _complete_change(rows: Rows) -> tuple[float, float]:
    """From the scores' change, which is in `spare`.

    Return the longest step, up to 1, that keeps the state positive, and the gap's quadratic term.
    """
    change, steepest, curvatures = rows.change, simd.filled(-1.0), simd.filled(0.0)
    for i in range(0, len(rows.signs), LANES):
        share, rest, excess, slack = _load_state(rows, i)
        inverse = load(rows.inverses, i)
        fall = load(rows.signs, i) * load(rows.weights, i) * load(rows.spare, i)
        rise = load(change[0], i) - fall
        growth, shrinkage = rise * inverse * rest, rise * inverse * share  # of λ, and of μ
        of_excess = where(inverse > 0.0, load(change[1], i) - excess * (1.0 + growth), 0.0)
        of_slack = where(inverse > 0.0, load(change[2], i) - slack * (1.0 - shrinkage), 0.0)
        store(change[0], i, growth * share)
        store(change[1], i, of_excess)
        store(change[2], i, of_slack)
        curvatures += rise * (of_excess - of_slack)
        steepest = simd.minimum(
            simd.minimum(simd.minimum(growth, 0.0 - shrinkage), steepest),
            simd.minimum(of_excess * slack, of_slack * excess) / (excess * slack),
        )
    return -1 / simd.least(steepest), simd.total(curvatures)


@inlined
def _advance(rows: Rows, length: float) -> tuple[float, float, float]:
    """Return the gap, Σ Cξ, and half the scores' range, up to 1."""
    gaps = losses = simd.filled(0.0)
    lows = highs = simd.filled(np.inf)
    for i in range(0, len(rows.signs), LANES):
        share, rest, excess, slack = _load_state(rows, i)
        share += load(rows.change[0], i) * length
        rest -= load(rows.change[0], i) * length
        excess += load(rows.change[1], i) * length
        slack += load(rows.change[2], i) * length
        _store_state(rows, i, share, rest, excess, slack)
        scores = load(rows.scores, i) + load(rows.spare, i) * length
        store(rows.scores, i, scores)
        takes_part = load(rows.bounds, i) > 0.0
        lows = where(takes_part, simd.minimum(scores, lows), lows)
        highs = where(takes_part, simd.minimum(0.0 - scores, highs), highs)
        gaps += load(rows.bounds, i) * (share * excess + rest * slack)
        losses += load(rows.bounds, i) * slack
    reach = min(-(simd.least(lows) + simd.least(highs)) / 2, 1.0)
    return simd.total(gaps), simd.total(losses), reach
