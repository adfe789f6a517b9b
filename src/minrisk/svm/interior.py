"""The linear problem by Mehrotra's interior-point method, whose steps do not depend on the scale.

With r = y(Xb + a) + ξ − 1 ≥ 0 and μ = C − λ, the optimum has λr = μξ = 0. Eliminating each row's
four unknowns leaves a system in b and a alone, so a step costs one weighted Gram matrix.
"""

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


def solve(design: Design, dual: Dual, gap_share: float) -> Solution:
    """Until the gap is this share of the objective. Every cap must be positive."""
    signs, caps, stop = dual.signs, dual.caps, stop_flag()
    coefficients, scores = np.zeros((design.n_terms, 1)), np.zeros(len(signs))
    # By row: λ, μ, r and ξ.
    state, change = (
        np.array([caps / 2, caps / 2, signs**2, 2 * signs**2]),
        np.zeros((4, len(signs))),
    )
    weights, pulls, penalised = (
        np.empty(len(signs)),
        np.empty(len(signs)),
        np.arange(1, design.n_terms),
    )
    unmet = 1.0  # the share that is left of the start's error in b = Σλyx and Σλy = 0
    for _ in range(_MOST_STEPS):
        products = _weigh(state, weights)
        objective = np.vdot(coefficients[1:], coefficients[1:]) / 2 + caps @ state[3]
        if products <= gap_share * objective and unmet <= gap_share:
            return _on_bounds(state, dual, coefficients, scores)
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
    raise ConvergenceError(NOT_CONVERGED)


def _on_bounds(state: Array, dual: Dual, coefficients: Array, scores: Array) -> Solution:
    """Of two numbers whose product tends to 0, the one that is relatively smaller is 0."""
    multipliers, spare, excess, slack = state
    unit = np.minimum(dual.caps, multipliers.max())
    exact = np.where(
        multipliers < unit * excess, 0, np.where(spare < unit * slack, dual.caps, multipliers)
    )
    slopes = np.r_[[[0.0]], coefficients[1:]]
    return Solution(balanced(dual.signs * exact, dual), scores - coefficients[0], slopes)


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
