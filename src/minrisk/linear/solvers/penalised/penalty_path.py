"""Chooses a penalty's strength by cross-validation, along a path from the strongest down.

Each fold starts from its own earlier fits, and never from one that has seen its held-out rows: a
fit that stops a little short would keep some of what those taught it, and flatter weak penalties.
The folds do share one Hessian and, for ridge on classes, each search. Those only guide the steps.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.folds import Fold
from minrisk.core.risk import mean_over_tests
from minrisk.core.running.executor import run_tasks
from minrisk.core.running.progress import progress
from minrisk.core.typing import Array
from minrisk.linear.solvers.penalised.ridge import (
    MOST_FOR_A_HESSIAN,
    Solution,
    factorise_ridge,
    fit_ridge,
    takes_blocks,
)
from minrisk.linear.solvers.problem import FoldsAtOnce, Problem
from minrisk.tables.dataset import Dataset

#: From a problem, a strength, a start and a tolerance.
type Fit = Callable[[Problem, float, Solution, float], Solution]
#: From scores, as rows × outputs, and their row numbers.
type Losses = Callable[[Array, Array], Array]
_PAST_THE_BEST = 1.02
#: Of each fit, relative to its objective. One more step is then taken.
_TOLERANCE = 1e-4
_MOST_GROWTH = 1.2
#: Folds are fitted at once if they are few and alike.
_MOST_AT_ONCE, _ALIKE, _LEAST_ROWS = 10, 1.3, 250
#: In a small table that is fitted well, one row can set a fold far apart, and the mean fold's
#: Hessian would hide how far that fit still has to go.
_FEW_ROWS, _FITTED_WELL = 1000, 0.5


class Path(NamedTuple):
    """By strength tried, from the strongest: the held-out risk, its SE, and a fit near it."""

    risks: list[float]
    ses: list[float]
    own_risks: list[float]  # by the loss that is fitted
    solutions: list[Solution]


def ridge_strengths(problem: Problem, unit: float = 1.0) -> Array:
    """Half-decades, from one that leaves little but the intercept, for a loss times `unit`."""
    design, weights = problem.design, problem.row_weights
    about_zero = design.sums(weights[None], is_squared=True)[problem.slopes, 0]
    squares = about_zero - design.sums(weights[None])[problem.slopes, 0] ** 2 / problem.total_weight
    varying = squares[squares > 1e-12 * about_zero]
    if len(varying) == 0:
        return np.ones(1)
    # The largest eigenvalue of the Gram matrix is at least this.
    largest = max(varying.max(), varying.sum() / len(design))
    return descending_grid(10 * unit * largest, 1e-7 * unit * np.median(varying), per_decade=2)


def descending_grid(greatest: float, least: float, per_decade: int) -> Array:
    """Round powers of ten, so that a small change in the data seldom changes them."""
    first, last = per_decade * np.log10([greatest, least])
    return 10 ** (np.arange(np.ceil(first - 1e-6), last - 1e-6, -1) / per_decade)


def _extrapolated(history: list[Array], problem: Problem) -> Array:
    """The next coefficients on a path, if its steps go on growing or shrinking as they have."""
    if len(history) < 3:
        return history[-1]
    earlier, later = history[1] - history[0], history[2] - history[1]
    growth = np.vdot(earlier, later) / (np.vdot(earlier, earlier) or 1)
    guess = history[-1] + min(max(growth, 0), _MOST_GROWTH) * later
    return guess if problem.is_feasible(guess) else history[-1]


@dataclasses.dataclass(frozen=True)
class CrossValidation:
    problem: Problem
    data: Dataset
    folds: Sequence[Fold]
    #: What the risk is of, if not the problem's own loss.
    losses: Losses | None = None

    def follow(self, fit: Fit, strengths: Array, may_stop: bool) -> Path:
        """If it `may_stop`, it does once the problem's own held-out loss has plainly risen."""
        problem = self.problem
        path = Path([], [], [], [])
        tested = self._tested_rows()
        counts = [np.bincount(fold.train, minlength=len(self.data)) for fold in self.folds]
        size = len(counts) if self._may_fit_at_once(fit, counts) else 1  # the folds in each part
        parts = [FoldsAtOnce.of(problem, counts)] if size > 1 else [*map(problem.in_fold, counts)]
        scorers = [problem.scorer(rows) for rows in tested]
        histories = [[problem.null_coefficients().repeat(size, axis=1)] for _ in parts]
        hessian = solve = None
        work = 10 * problem.design.cost * len(counts) * (not problem.is_small)

        def fit_part(number: int) -> Solution:
            start = Solution(_extrapolated(histories[number], problem), hessian, solve)
            # Blocks of the Hessian, or the mean fold's, understate how far a fit still has to go.
            tolerance = _TOLERANCE / 10 if takes_blocks(problem) or size > 1 else _TOLERANCE
            return fit(parts[number], strength, start, tolerance)

        with progress("Tuning", len(strengths)) as job:
            for strength in strengths:
                if hessian is not None and fit is fit_ridge:
                    solve = factorise_ridge(problem, hessian, strength)
                fits = run_tasks(
                    fit_part, range(len(parts)), n_jobs=problem.design.n_jobs, work=work, label=""
                )
                hessian = next((f.hessian for f in fits if f.hessian is not hessian), hessian)
                by_part = [each.coefficients for each in fits]
                histories = [[*old[-2:], new] for old, new in zip(histories, by_part, strict=True)]
                by_fold = [each[:, fold::size] for each in by_part for fold in range(size)]
                scores = [score(each) for score, each in zip(scorers, by_fold, strict=True)]
                own = self._risk(problem.losses, scores, tested)
                risk, se = own if self.losses is None else self._risk(self.losses, scores, tested)
                path.risks.append(risk)
                path.ses.append(se)
                path.solutions.append(Solution(np.mean(by_fold, axis=0)))
                path.own_risks.append(own[0])
                job.done += 1
                if may_stop and job.done > 3 and own[0] > _PAST_THE_BEST * min(path.own_risks):
                    break
                is_fitted_well = own[0] < _FITTED_WELL * path.own_risks[0]
                if size > 1 and problem.n_rows < _FEW_ROWS and is_fitted_well:
                    histories = [[c[:, i::size].copy() for c in histories[0]] for i in range(size)]
                    parts, size = [*map(problem.in_fold, counts)], 1
        return path._replace(solutions=[s._replace(hessian=hessian) for s in path.solutions])

    def _may_fit_at_once(self, fit: Fit, counts: list[Array]) -> bool:
        problem, totals = self.problem, [each @ self.data.weights for each in counts]
        has_hessian = problem.n_coefficients <= MOST_FOR_A_HESSIAN or takes_blocks(problem)
        is_logistic = fit is fit_ridge and type(problem) is Problem and problem.is_of_classes
        are_alike = len(counts) <= _MOST_AT_ONCE and max(totals) < _ALIKE * min(totals)
        return is_logistic and has_hessian and are_alike and problem.n_rows >= _LEAST_ROWS

    def _tested_rows(self) -> list[Array]:
        """A row whose class its fold never saw would have an infinite loss at every strength."""
        tests = [fold.test for fold in self.folds]
        if not self.data.n_classes:
            return tests
        labels = self.data.target.values
        fair = [f.test[np.isin(labels[f.test], labels[f.train])] for f in self.folds]
        return fair if any(map(len, fair)) else tests

    def _risk(
        self, losses: Losses, scores: list[Array], tested: list[Array]
    ) -> tuple[float, float]:
        rows = np.concatenate(tested)
        by_test = losses(np.concatenate(scores), rows)
        return mean_over_tests(by_test, rows, self.data.weights, self.data.groups)
