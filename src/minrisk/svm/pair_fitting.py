"""Fits a machine for each pair of classes at one C, and measures its duality gap."""

from typing import NamedTuple

import numpy as np

from minrisk.core.errors import ConvergenceError, InputError
from minrisk.core.running.executor import count_threads, run_tasks
from minrisk.core.typing import Array
from minrisk.distances.distinct_rows import number_distinct
from minrisk.svm.one_against_one import Pair, class_pairs
from minrisk.svm.pair_scoring import PairMachines
from minrisk.svm.solver_choice import LINEAR, RBF, DualSolver
from minrisk.svm.solvers.dual_problem import Dual, Solution, intercept_of, no_solution, slacks_of
from minrisk.svm.solvers.working_sets import NOT_CONVERGED

#: A hard margin must be at least this share of the rows' spread in the kernel's space.
_NARROWEST_MARGIN = 1e-5
_MOSTLY_PYTHON = 1000  # rows; in a smaller linear fit, threads would only wait for each other


class InseparableError(InputError):
    def __init__(self, pair: int) -> None:
        self.pair = pair


class Certificate(NamedTuple):
    """By pair, but for the slacks, which are each row's greatest."""

    margins: Array
    objectives: Array
    gaps: Array
    slacks: Array


class _Fitted(NamedTuple):
    solution: Solution
    intercept: float
    slacks: Array
    size: float  # ‖b‖²
    objective: float
    gap: float
    is_double: bool


def fit_machines(
    solver: DualSolver, pairs: list[Pair], labels: Array, n_classes: int, C: float
) -> tuple[PairMachines, Array, Certificate]:
    """The machines, their support vectors' row numbers, and how near optimal they are."""
    fits = _fit_pairs(pairs, solver, C)
    slacks = np.zeros(len(labels))
    for pair, fit in zip(pairs, fits, strict=True):
        slacks[pair.rows] = np.maximum(slacks[pair.rows], fit.slacks)
    intercepts, sizes, objectives, gaps = (
        np.array([getattr(fit, name) for fit in fits], float)
        for name in ("intercept", "size", "objective", "gap")
    )
    solutions = [fit.solution for fit in fits]
    is_double = any(fit.is_double for fit in fits)
    machines, support = assemble(solver, pairs, labels, n_classes, solutions, intercepts, is_double)
    with np.errstate(divide="ignore"):
        return machines, support, Certificate(1 / np.sqrt(sizes), objectives, gaps, slacks)


def assemble(
    solver: DualSolver,
    pairs: list[Pair],
    labels: Array,
    n_classes: int,
    solutions: list[Solution],
    intercepts: Array,
    is_double: bool,
) -> tuple[PairMachines, Array]:
    """For the linear kernel, the solutions must have their coefficients."""
    multipliers = np.zeros((n_classes - 1, len(labels)))
    if pairs:
        rows = np.concatenate([pair.rows for pair in pairs])
        sizes = [len(pair.rows) for pair in pairs]
        first, second = (each.repeat(sizes) for each in class_pairs(n_classes))
        opponents = np.where(labels[rows] == second, first, second - 1)
        multipliers[opponents, rows] = np.concatenate([each.multipliers for each in solutions])
    support = np.flatnonzero(multipliers.any(axis=0))
    if solver.function.name == LINEAR:
        vectors = np.hstack(
            [np.empty((solver.design.n_terms, 0)), *(solver.slopes(each) for each in solutions)]
        )
    else:
        vectors = solver.design.dense[support, 1:]
    return PairMachines(
        solver.function, intercepts, multipliers[:, support], labels[support], vectors, is_double
    ), support


def _fit_pairs(pairs: list[Pair], solver: DualSolver, C: float) -> list[_Fitted]:
    """Several pairs take a thread each, and a lone one takes them all."""
    n_jobs = solver.design.n_jobs
    if solver.function.name == LINEAR and all(len(pair.rows) < _MOSTLY_PYTHON for pair in pairs):
        n_jobs = 1
    n_sharing = min(len(pairs), count_threads(n_jobs))

    def fit(pair: Pair) -> _Fitted:
        return _fit_pair(pair, solver.take(pair.rows, n_sharing), C)

    work = sum(len(pair.rows) ** 2 for pair in pairs) * (1 + solver.design.n_terms / 100) / 2
    return run_tasks(fit, pairs, n_jobs=n_jobs, work=work, label="Fitting")


def _fit_pair(pair: Pair, solver: DualSolver, C: float) -> _Fitted:
    if is_hard := np.inf == C:
        dual, solution = _hard_margin(pair, solver)
    else:
        dual = pair.dual._replace(upper_bounds=C * pair.dual.upper_bounds)
        solution = solver.solve(dual, no_solution(len(pair.rows)))
    multipliers = solution.multipliers
    intercept = intercept_of(solution, dual)
    slacks = slacks_of(solution, dual, intercept)
    slopes = None
    size = dual_size = max(0.0, float(multipliers @ solution.scores))
    if solver.function.name == LINEAR:
        slopes = solver.slopes(solution)
        from_dual = solver.slopes(solution._replace(coefficients=None))
        size, dual_size = float(np.vdot(slopes, slopes)), float(np.vdot(from_dual, from_dual))
    # A hard margin is met exactly by stretching the solution a little.
    objective = (
        size / 2 / (1 - slacks.max()) ** 2 if is_hard else size / 2 + dual.upper_bounds @ slacks
    )
    gap = objective - (multipliers @ dual.signs - dual_size / 2)
    if not (np.isfinite(gap) and solver.rounding_in(solution) < max(solver.tolerance, 1e-3)):
        raise ConvergenceError(NOT_CONVERGED)
    return _Fitted(
        solution._replace(coefficients=slopes),
        intercept,
        slacks,
        size,
        objective,
        max(0.0, gap),
        solver.needs_double(dual.upper_bounds),
    )


def _has_a_row_in_both(rows: Array, signs: Array) -> bool:
    return len(number_distinct(rows, signs > 0)[1]) > len(number_distinct(rows)[1])


def _hard_margin(pair: Pair, solver: DualSolver) -> tuple[Dual, Solution]:
    """The soft margin at a C that no multiplier reaches. With a margin m, they sum to 1/m²."""
    signs, design = pair.dual.signs, solver.design
    if design.sparse is None and _has_a_row_in_both(design.dense, signs):
        raise InseparableError(pair.number)
    spread = 1.0
    if solver.function.name != RBF:
        squares = design.sums(np.ones((1, len(design))), is_squared=True)[1:].sum() / len(design)
        function = solver.function
        spread = (
            squares
            if function.name == LINEAR
            else (function.gamma * squares + function.offset) ** function.degree
        )
    dual = Dual(signs, np.full(len(signs), 1 / (_NARROWEST_MARGIN**2 * (spread or 1))))
    try:
        solution = solver.solve(dual, no_solution(len(signs)))
    except ConvergenceError:
        raise InseparableError(pair.number) from None
    if np.abs(solution.multipliers).max() >= dual.upper_bounds[0] / 2:
        raise InseparableError(pair.number)
    return dual, solution
