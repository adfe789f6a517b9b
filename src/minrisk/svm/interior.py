"""The linear problem by Mehrotra's interior-point method, whose steps do not depend on the scale.

With r = y(Xb + a) + ξ − 1 ≥ 0 and μ = C − λ, the optimum has λr = μξ = 0. Eliminating each row's
four unknowns leaves a system in b and a alone, so a step costs one weighted Gram matrix.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minrisk.core import vectors
from minrisk.core.errors import ConvergenceError
from minrisk.core.executor import stop_flag
from minrisk.core.jit import inlined, kernel, vector_kernel
from minrisk.core.typing import Array
from minrisk.core.vectors import LANES, Vector, load_first
from minrisk.linear.design import Design
from minrisk.linear.newton import Factor
from minrisk.svm.dual import Dual, Solution, balanced
from minrisk.svm.working_sets import NOT_CONVERGED

_MOST_STEPS = 200
_SHORT_OF_THE_EDGE = 0.995


class _Iterate(NamedTuple):
    state: Array  # by row: λ, μ, r and ξ
    coefficients: Array
    scores: Array
    products: float  # Σ λr + μξ, which is the duality gap
    unmet: float  # the share that is left of the start's error in b = Σλyx and Σλy = 0


def solve(design: Design, dual: Dual, gap_share: float) -> Solution:
    """Until the gap is this share of the objective. Every cap must be positive."""
    for state, coefficients, scores, products, unmet in _iterates(design, dual):
        if unmet > gap_share:
            continue
        slopes = coefficients.copy()
        slopes[0] = 0
        if products <= gap_share * (np.vdot(slopes, slopes) / 2 + dual.caps @ state[3]):
            multipliers = _on_bounds(state, dual, np.minimum(dual.caps, state[0].max()))
            return Solution(multipliers, scores - coefficients[0], slopes)
    raise ConvergenceError(NOT_CONVERGED)


def multipliers_of(design: Design, dual: Dual) -> Array:
    """As exact as they can be had, for a use in which they alone make the model. Check them."""
    sizes = np.maximum(np.einsum("ij,ij->i", design.dense[:, 1:], design.dense[:, 1:]), 1e-300)
    best, least = np.zeros(len(design)), np.inf
    with np.errstate(all="ignore"), contextlib.suppress(ConvergenceError):
        for state, _, _, products, unmet in _iterates(design, dual):
            # A multiplier goes to its bound only if that moves a score by less than it is off.
            if not (error := max(products / len(design) * sizes.max(), unmet)) < 1e3 * least:
                break
            if error < least:
                best = _on_bounds(state, dual, np.minimum(dual.caps, 1 / sizes))
                least = error
            if error < 1e-14:
                break
    return best


def _iterates(design: Design, dual: Dual) -> Iterator[_Iterate]:
    signs = dual.signs
    caps = dual.caps
    stop = stop_flag()
    coefficients = np.zeros((design.n_terms, 1))
    scores, weights, pulls = np.zeros((3, len(signs)))
    state = np.array([caps / 2, caps / 2, signs**2, 2 * signs**2])
    change = np.zeros((4, len(signs)))
    amounts = np.empty((1, len(signs)))
    penalised = np.ones((design.n_terms, 1))
    penalised[0], unmet, share, shifts = 0, 1.0, 0.0, scores
    curvature = np.diag(penalised[:, 0])
    for _ in range(_MOST_STEPS):
        products = _advance(share, shifts, change, state, scores, weights)
        yield _Iterate(state, coefficients, scores, products, unmet)
        if stop[0]:
            raise KeyboardInterrupt
        factor = Factor(design.gram(weights) + curvature)
        target = 0.0
        restraint = penalised * coefficients
        for is_corrector in False, True:
            _pull(state, change, target, weights, signs, scores, pulls, amounts[0])
            move = factor(design.sums(amounts) - restraint)
            shifts = design.product(move)
            share = _follow(state, target, weights, signs, pulls, shifts, change)
            if not is_corrector:
                shrinkage = _products_after(state, change, share) / products
                target = shrinkage**3 * products / (2 * len(signs))
        share *= _SHORT_OF_THE_EDGE
        coefficients += share * move
        unmet *= 1 - share


def _on_bounds(state: Array, dual: Dual, units: Array) -> Array:
    """Of two numbers whose product tends to 0, the one that is smaller, in these units, is 0."""
    multipliers, spare, excess, slack = state
    exact = np.where(spare < units * slack, dual.caps, multipliers)
    return balanced(dual.signs * np.where(multipliers < units * excess, 0, exact), dual)


@vector_kernel
def _advance(
    share: float, shifts: Array, change: Array, state: Array, scores: Array, weights: Array
) -> float:
    """Take this share of a step, and clear it. Weigh the rows anew, and return the gap."""
    for part in range(4):
        for i in range(len(weights)):
            state[part, i] += share * change[part, i]
            change[part, i] = 0.0
    for i in range(len(weights)):
        scores[i] += share * shifts[i]
    for i in range(len(weights)):
        weights[i] = (
            state[0, i] * state[1, i] / (state[2, i] * state[1, i] + state[3, i] * state[0, i])
        )
    return _products_after(state, change, 0.0)


@vector_kernel
def _pull(
    state: Array,
    guess: Array,
    target: float,
    weights: Array,
    signs: Array,
    scores: Array,
    pulls: Array,
    amounts: Array,
) -> None:
    """The change in λy that would bring both products to `target` if the scores stood still.

    `amounts` gets λy after it.
    """
    for i in range(len(pulls)):
        excess = (target - guess[0, i] * guess[2, i]) / state[0, i]
        slack = (target - guess[1, i] * guess[3, i]) / state[1, i]
        pulls[i] = signs[i] * weights[i] * (1 - signs[i] * scores[i] + excess - slack)
    for i in range(len(pulls)):
        amounts[i] = pulls[i] + signs[i] * state[0, i]


@vector_kernel
def _follow(
    state: Array,
    target: float,
    weights: Array,
    signs: Array,
    pulls: Array,
    shifts: Array,
    change: Array,
) -> float:
    """Replace the guessed change by the one that these shifts in the scores bring.

    Return how much of it can be taken with everything still positive.
    """
    for part, sign in (2, 1.0), (3, -1.0):
        factors, others = state[part - 2], state[part]
        of_factors, of_others = change[part - 2], change[part]
        for i in range(len(pulls)):
            rise = sign * signs[i] * (pulls[i] - weights[i] * shifts[i])
            product = target - of_factors[i] * of_others[i] - others[i] * rise
            of_others[i] = product / factors[i] - others[i]
            of_factors[i] = rise
    share = 1.0
    for part in range(4):
        for i in range(0, len(pulls), LANES):
            after = _after(state[part], change[part], share, i)
            for j in range(i, min(i + LANES, len(pulls)) if vectors.as_bits(after < 0) else i):
                if state[part, j] + share * change[part, j] < 0:
                    share = -state[part, j] / change[part, j]
    return share


@kernel
def _products_after(state: Array, change: Array, share: float) -> float:
    sums = vectors.filled(0.0)
    for part in range(2):
        for i in range(0, state.shape[1], LANES):
            first = _after(state[part], change[part], share, i)
            sums += first * _after(state[part + 2], change[part + 2], share, i)
    return vectors.total(sums)


@inlined
def _after(values: Array, changes: Array, share: float, start: int) -> Vector:
    n_left = len(values) - start
    return vectors.multiply_add(
        load_first(changes, start, n_left), share, load_first(values, start, n_left)
    )
