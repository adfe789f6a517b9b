"""Held-out risks along a path of C, with each fit started from the one before."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from minrisk.base.calibration import Calibration
from minrisk.base.tuning import Curve
from minrisk.core.errors import ConvergenceError
from minrisk.core.folds import Fold, tested_rows
from minrisk.core.losses import ZeroOne
from minrisk.core.risk import mean_over_tests
from minrisk.core.running.executor import count_threads, run_tasks
from minrisk.core.running.progress import progress
from minrisk.core.typing import Array
from minrisk.svm.one_against_one import Pair, PairwiseVote, pairwise_coupling
from minrisk.svm.pair_fitting import assemble
from minrisk.svm.solver_choice import LINEAR, RBF, DualSolver
from minrisk.svm.solvers.dual_problem import Dual, Solution, intercept_of, no_solution, warm_start
from minrisk.tables.dataset import Dataset

_NO_GAIN_FOR = 3  # values of C
_LEAST_ROWS_FOR_THREADS = 400
_NEAR_BOUND = 0.9

#: A pair's fit in a fold: for the linear kernel its coefficients, or else a solution and intercept.
type _Fit = Array | tuple[Solution, float]


def default_Cs(solver: DualSolver, data: Dataset, is_scaled: bool) -> tuple[Array, float]:
    """Half-decades, and the least at which the path may stop.

    A linear kernel's follow the columns' units: from the largest, which come into play first, to
    the smallest.
    """
    first = last = 0.0
    if solver.function.name == LINEAR:
        squares = (
            solver.design.sums(data.weights[None], is_squared=True)[1:, 0] / data.weights.sum()
        )
        numbers = squares[: solver.design.dense.shape[1] - 1]
        total = squares.sum() or 1.0
        least = (
            total
            if is_scaled
            else min(total, len(squares) * numbers[numbers > 0].min(initial=np.inf))
        )
        first, last = -0.5 - np.round(2 * np.log10([total, max(least, total * 1e-16)])) / 2
    unit = data.sizes.sum() / data.weights.sum()
    return unit * 10 ** np.arange(first - 1, last + 3.1, 0.5), unit * 10 ** (last - 0.1)


class FoldFits:
    """Each pair's fit in each fold. A pair's folds share its kernel values, if those are cached."""

    def __init__(
        self,
        solver: DualSolver,
        pairs: list[Pair],
        labels: Array,
        n_classes: int,
        folds: Sequence[Fold],
    ) -> None:
        self.solver = dataclasses.replace(solver, is_on_path=True)
        self.pairs = pairs
        self.folds = folds
        self.labels, self.n_classes, self.C = labels, n_classes, np.inf
        self.counts = np.array([np.bincount(fold.train, minlength=len(labels)) for fold in folds])
        self.solutions = [[no_solution(len(pair.rows)) for _ in folds] for pair in pairs]
        #: By pair and fold, the fits in which no multiplier reached C. A larger C changes nothing.
        self.final_fits: list[dict[int, _Fit]] = [{} for _ in pairs]
        # One pair's folds take a thread each, as do many pairs.
        n_sharing = min(len(pairs), count_threads(solver.design.n_jobs))
        self.parts = [self.solver.take(pair.rows, n_sharing).on_one_thread() for pair in pairs]
        self.n_kernel_values = sum(len(pair.rows) ** 2 for pair in pairs)
        self.greatest_bound = self.counts.max() * max(p.dual.upper_bounds.max() for p in pairs)

    def scores(self, C: float) -> Array:
        """The folds' tested rows, in turn, × pairs. Each C must be above the last."""
        # Small fits are mostly Python, in which threads would only wait for each other.
        most_rows, design = max(len(pair.rows) for pair in self.pairs), self.solver.design
        n_jobs = design.n_jobs if most_rows >= _LEAST_ROWS_FOR_THREADS else 1
        fits = run_tasks(
            lambda pair: self._fit_pair(pair, C, n_jobs if len(self.pairs) == 1 else 1),
            self.pairs,
            n_jobs=n_jobs,
            work=np.inf,
            label="Tuning",
        )
        self.C = C
        by_fold = [
            self._pair_scores([each[i] for each in fits], fold.test)
            for i, fold in enumerate(self.folds)
        ]
        return np.concatenate(by_fold)

    @property
    def _is_linear(self) -> bool:
        return self.solver.function.name == LINEAR

    def _keeps_caches(self, C: float) -> bool:
        """What does not fit in the cache beside the other pairs' is worked out again for each C."""
        solver = self.solver
        is_double = solver.function.name != RBF or solver.needs_double(C * self.greatest_bound)
        n_bytes = (8 if is_double else 4) * self.n_kernel_values
        return len(self.pairs) == 1 or n_bytes <= solver.cache_bytes

    def _fit_pair(self, pair: Pair, C: float, n_jobs: int | None) -> list[_Fit]:
        part, solutions = self.parts[pair.number], self.solutions[pair.number]
        part = part if self._keeps_caches(C) else dataclasses.replace(part)
        signs = pair.dual.signs
        upper_bounds = C * pair.dual.upper_bounds * self.counts.take(pair.rows, axis=1)
        has_first, has_second = upper_bounds @ (signs < 0) > 0, upper_bounds @ (signs > 0) > 0

        final_fits = self.final_fits[pair.number]

        def fit_fold(fold: int) -> _Fit:
            if fold in final_fits:
                return final_fits[fold]
            intercept = float(has_second[fold]) - float(has_first[fold])  # a lone class wins
            if has_first[fold] and has_second[fold]:
                dual = Dual(signs, upper_bounds[fold])
                solutions[fold] = part.solve(dual, warm_start(solutions[fold], dual, C / self.C))
                intercept = intercept_of(solutions[fold], dual)
            fit: _Fit = solutions[fold], intercept
            if self._is_linear:
                fit = np.concatenate([[intercept], part.slopes(solutions[fold])[1:, 0]])
            if not (np.abs(solutions[fold].multipliers) > _NEAR_BOUND * upper_bounds[fold]).any():
                final_fits[fold] = fit
            return fit

        return run_tasks(fit_fold, range(len(self.folds)), n_jobs=n_jobs, work=np.inf, label="")

    def _pair_scores(self, fits: list[_Fit], tested: Array) -> Array:
        if self._is_linear:
            return self.solver.design.take(tested).times(np.array(fits).T)
        solutions, intercepts = [each for each, _ in fits], np.array([each for _, each in fits])
        if len(fits) == 1:  # the one pair has every row, and so has scored them already
            return solutions[0].scores[tested, None] + intercepts
        machines, _ = assemble(
            self.solver, self.pairs, self.labels, self.n_classes, solutions, intercepts, False
        )
        return machines.scores(self.solver.design.take(tested))


def tune_C(held_out: FoldFits, present: Array, data: Dataset, Cs: Array, stop_from: float) -> Curve:
    """For ascending Cs. From `stop_from` on, it stops once larger, slower ones gain nothing."""
    tested = tested_rows(held_out.folds)
    results: list[tuple[float, float]] = []
    is_smooth = not isinstance(data.loss, ZeroOne)
    with progress("Tuning", len(Cs)) as job:
        for C in Cs:
            try:
                scores = held_out.scores(C)
            except ConvergenceError:
                if not (results and stop_from < np.inf):
                    raise
                break
            decisions = present[PairwiseVote.of(scores, len(present)).winners()]
            if isinstance(data.loss, ZeroOne):
                losses = data.loss.of_decisions(data.target.values[tested], decisions)
            else:
                losses = data.losses(_calibrated(scores, present, data, tested), tested)
            results.append(mean_over_tests(losses, tested, data.weights, data.groups))
            job.done += 1
            # A small C can leave every row in one class, which is no reason to stop.
            if stop_from <= C and np.ptp(decisions) and _is_past_the_minimum(results, is_smooth):
                break
    risks, ses = zip(*reversed(results), strict=True)
    return Curve.choose("C", Cs[: len(results)][::-1], risks, ses)


def _calibrated(scores: Array, present: Array, data: Dataset, rows: Array) -> Array:
    rough = np.zeros((len(rows), data.n_classes))
    rough[:, present] = pairwise_coupling(scores, len(present))
    return Calibration.learn(rough, data.target.values[rows], data.weights[rows]).apply(rough)


def _is_past_the_minimum(results: list[tuple[float, float]], is_smooth: bool) -> bool:
    """A smooth loss need only rise twice running. An error rate is noisier, and must rise more."""
    risks = [risk for risk, _ in results]
    best = int(np.argmin(risks))
    n_since = len(risks) - 1 - best
    keeps_rising = is_smooth and n_since >= 2 and risks[-1] > risks[-2]
    is_plainly_worse = keeps_rising or (n_since >= 2 and risks[-1] > sum(results[best]))
    return is_plainly_worse or n_since >= _NO_GAIN_FOR + (best == 0)
