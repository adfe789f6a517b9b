"""The linear problem by Mehrotra's interior-point method, whose steps do not depend on the scale.

With r = y(Xb + a) + ξ − 1 ≥ 0 and μ = C − λ, the optimum has λr = μξ = 0. Eliminating each row's
four unknowns leaves a system in b and a alone, so a step costs one weighted Gram matrix.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minrisk.core.errors import ConvergenceError
from minrisk.core.executor import stop_flag
from minrisk.core.jit import kernel, vector_kernel
from minrisk.core.typing import Array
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
        slopes = np.r_[[[0.0]], coefficients[1:]] if unmet <= gap_share else None
        if slopes is not None and products <= gap_share * (
            np.vdot(slopes, slopes) / 2 + dual.caps @ state[3]
        ):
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
                best, least = _on_bounds(state, dual, np.minimum(dual.caps, 1 / sizes)), error
            if error < 1e-14:
                break
    return best


def _iterates(design: Design, dual: Dual) -> Iterator[_Iterate]:
    signs, caps, stop = dual.signs, dual.caps, stop_flag()
    coefficients, scores = np.zeros((design.n_terms, 1)), np.zeros(len(signs))
    state, change = (
        np.array([caps / 2, caps / 2, signs**2, 2 * signs**2]),
        np.zeros((4, len(signs))),
    )
    weights, pulls, penalised = (
        np.empty(len(signs)),
        np.empty(len(signs)),
        np.arange(1, design.n_terms),
    )
    unmet = 1.0
    for _ in range(_MOST_STEPS):
        products = _weigh(state, weights)
        yield _Iterate(state, coefficients, scores, products, unmet)
        if stop[0]:
            raise KeyboardInterrupt
        hessian = design.gram(weights)
        hessian[penalised, penalised] += 1
        factor, target, change[:] = Factor(hessian), 0.0, 0
        for is_corrector in False, True:
            _pull(state, change, target, weights, signs, scores, pulls)
            pull = design.sums((pulls + signs * state[0])[None])
            pull[1:] -= coefficients[1:]
            move = factor(pull)
            shifts = design.product(move)
            share = min(1.0, _follow(state, target, weights, signs, pulls, shifts, change))
            if not is_corrector:
                target = (
                    (_products_after(state, change, share) / products) ** 3
                    * products
                    / (2 * len(signs))
                )
        share *= _SHORT_OF_THE_EDGE
        state += share * change
        coefficients += share * move
        scores += share * shifts
        unmet *= 1 - share


def _on_bounds(state: Array, dual: Dual, units: Array) -> Array:
    """Of two numbers whose product tends to 0, the one that is smaller, in these units, is 0."""
    multipliers, spare, excess, slack = state
    exact = np.where(spare < units * slack, dual.caps, multipliers)
    return balanced(dual.signs * np.where(multipliers < units * excess, 0, exact), dual)


@vector_kernel
def _weigh(state: Array, weights: Array) -> float:
    products = 0.0
    for i in range(len(weights)):
        weights[i] = (
            state[0, i] * state[1, i] / (state[2, i] * state[1, i] + state[3, i] * state[0, i])
        )
    for i in range(len(weights)):
        products += state[0, i] * state[2, i] + state[1, i] * state[3, i]
    return products


@vector_kernel
def _pull(
    state: Array,
    guess: Array,
    target: float,
    weights: Array,
    signs: Array,
    scores: Array,
    pulls: Array,
) -> None:
    """The change in λy that would bring both products to `target` if the scores stood still."""
    for i in range(len(pulls)):
        excess = (target - guess[0, i] * guess[2, i]) / state[0, i]
        slack = (target - guess[1, i] * guess[3, i]) / state[1, i]
        pulls[i] = signs[i] * weights[i] * (1 - signs[i] * scores[i] + excess - slack)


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
    for i in range(len(pulls)):
        rise = signs[i] * (pulls[i] - weights[i] * shifts[i])
        change[2, i] = (target - change[0, i] * change[2, i] - state[2, i] * rise) / state[
            0, i
        ] - state[2, i]
        change[3, i] = (target - change[1, i] * change[3, i] + state[3, i] * rise) / state[
            1, i
        ] - state[3, i]
        change[0, i], change[1, i] = rise, -rise
    share = np.inf
    for part in range(4):
        for i in range(len(pulls)):
            if state[part, i] + share * change[part, i] < 0:
                share = -state[part, i] / change[part, i]
    return share


@kernel
def _products_after(state: Array, change: Array, share: float) -> float:
    total = 0.0
    for i in range(state.shape[1]):
        first = (state[0, i] + share * change[0, i]) * (state[2, i] + share * change[2, i])
        total += first + (state[1, i] + share * change[1, i]) * (state[3, i] + share * change[3, i])
    return total
