"""Tests the candidates a fold at a time, and drops those that fall too far behind to win."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from minrisk.assess.comparison.race.fold_fitting import Fitter, Trial
from minrisk.assess.comparison.race.trial_results import TrialResults
from minrisk.assess.compiling.ahead import compiling_ahead
from minrisk.assess.fold_losses import FoldLosses
from minrisk.assess.method_registry import BLEND, BLENDED
from minrisk.base.estimators import Model
from minrisk.combine.blend_weights import Pooling
from minrisk.combine.calibrated import CalibratedRegressor
from minrisk.core.folds import Fold
from minrisk.core.running.deadlines import run_within
from minrisk.core.running.executor import run_side_by_side
from minrisk.core.running.progress import progress
from minrisk.core.typing import Array

#: To be dropped, a method must trail by this share of the leader's risk, and beyond this doubt.
_BEHIND, _DOUBT = 0.03, 0.002
#: The blend wins ties, so a method outside it has no hope if it trails by so many standard errors.
_HOPELESS = 0.5
_LEAST_ROWS_TO_DROP = 300
_REFIT = 1.4  # a fit to all the rows, over one to a fold's


@dataclasses.dataclass
class Race(TrialResults):
    ranks: Array  # which rows a sample takes first
    n_jobs: int | None = None
    n_folds_run: int = 0

    def fitter(self, training_rows: Array) -> Fitter:
        return Fitter(self.candidates, self.deriver.learnt_from(training_rows), self.ranks)

    def run(self, client: Any, deadline: float) -> None:
        """It stops in time to fit the leader by the deadline, which is on `time.monotonic`."""
        running = [name for name, each in self.candidates.items() if not each.is_blend]
        in_order = running[::-1] if self._runs_at_once(client, deadline) else running
        with (
            compiling_ahead(in_order, self.data.n_classes, self.n_jobs),
            progress("Comparing", len(self.folds) * len(running)) as job,
        ):
            for number, fold in enumerate(self.folds):
                outcomes = self._try_all(running, fold, client, deadline, job)
                if number and any(isinstance(each, TimeoutError) for each in outcomes.values()):
                    break
                self.record(outcomes)
                running = [name for name in running if name in self.trials]
                if not running:
                    raise next(iter(self.errors.values()))
                self.n_folds_run = number + 1
                job.done = self.n_folds_run * len(self.candidates)
                if self.n_folds_run < len(self.folds):
                    running = self._still_running(running)
        self.settle_boosters()
        if self.is_blend(BLEND):
            self._add_blend(deadline)

    def _blendable(self, names: list[str]) -> list[str]:
        """For classes, the baseline is in a blend already, as its prior."""
        skipped = "baseline" if self.data.n_classes else None
        return [name for name in names if name in BLENDED and name != skipped]

    def _add_blend(self, deadline: float) -> None:
        self.members = self._blendable(self.survivors)
        if not self.members:
            return
        by_fold = zip(*self.side_by_side(self.calibrated, self.members), strict=True)
        stacked = [np.stack(each, axis=1) for each in by_fold]
        self.trials[BLEND] = [Trial(each, 0.0) for each in stacked]
        used = [self.trials[each] for each in self.weights()]
        seconds = [sum(trial.seconds for trial in each) for each in zip(*used, strict=True)]
        self.trials[BLEND] = list(map(Trial, stacked, seconds, strict=True))
        if time.monotonic() + _REFIT * seconds[-1] > deadline:
            self.record({BLEND: TimeoutError("it did not fit in the time limit")})

    def _try_all(
        self, names: list[str], fold: Fold, client: Any, deadline: float, job: Any
    ) -> dict[str, Trial | Exception]:
        """Those that share trees are one task."""
        tasks: dict[str, list[str]] = {}
        for name in names:
            if not (candidate := self.candidates[name]).mean_of:
                tasks.setdefault(candidate.trees_of or name, []).append(name)
        fitter = self.fitter(fold.train)
        outcomes: dict[str, Trial | Exception] = {}

        def test(task: list[str]) -> dict[str, Trial | Exception]:
            found = fitter.test(task, fold)
            job.done += len(task)
            return found

        if self._runs_at_once(client, deadline):
            if self._seconds_for_a_fit(deadline, {}) <= 0:  # there, a fold is not interrupted
                return dict.fromkeys(names, TimeoutError())
            # Until they have been timed, later methods are taken to be slower.
            slowest_first = sorted(tasks.values(), key=self._last_seconds)[::-1]
            for found in self.side_by_side(test, slowest_first, client):
                outcomes |= found
        else:
            for task in tasks.values():
                try:
                    seconds = self._seconds_for_a_fit(deadline, outcomes)
                    outcomes |= run_within(seconds, partial(test, task))
                except TimeoutError as error:
                    outcomes |= dict.fromkeys(task, error)
        for name in names:
            if members := [outcomes[each] for each in self.candidates[name].mean_of]:
                outcomes[name] = _mean_of(members)
        return {name: outcomes[name] for name in names}

    def _last_seconds(self, names: list[str]) -> float:
        return sum(self.trials[name][-1].seconds for name in names if name in self.trials)

    def side_by_side[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task], client: Any = None
    ) -> list[Result]:
        if client is None and not self._may_share_threads:
            return list(map(function, tasks))
        n_cells = self.deriver.from_all_rows.table.matrix.size
        return run_side_by_side(
            function, tasks, n_jobs=self.n_jobs, n_cells=n_cells, label="Fitting", client=client
        )

    @property
    def _may_share_threads(self) -> bool:
        """Another library's models have threads of their own."""
        models = (each.model for each in self.candidates.values() if not each.is_blend)
        return all(isinstance(model.estimator, Model) for model in models)

    def _runs_at_once(self, client: Any, deadline: float) -> bool:
        return client is not None or (deadline == math.inf and self._may_share_threads)

    def _seconds_for_a_fit(self, deadline: float, outcomes: dict[str, Trial | Exception]) -> float:
        """Whichever method then leads must still have time for its last fit."""
        trials = [*outcomes.values(), *(each[-1] for each in self.trials.values())]
        taken = [each.seconds for each in trials if isinstance(each, Trial)]
        if not taken:  # some answer is owed, however late
            return math.inf
        left = deadline - time.monotonic()
        return min(left / (1 + _REFIT), left - _REFIT * max(taken))

    def _still_running(self, running: list[str]) -> list[str]:
        droppable = [name for name in running if self.candidates[name].may_drop]
        n_tested = sum(len(fold.test) for fold in self.folds[: self.n_folds_run])
        if not droppable or n_tested < min(_LEAST_ROWS_TO_DROP, len(self.data)):
            return running
        if self.data.times is not None and self.n_folds_run < 2:  # one period may be a fluke
            return running
        calibrated = self.side_by_side(
            lambda name: self._calibrated_on_all(name, self._learn(name)), running
        )
        estimates = dict(zip(running, calibrated, strict=True))
        losses = {name: self.losses(each) for name, each in estimates.items()}
        leader = min(losses.values(), key=lambda each: each.estimate.risk)
        kept = {name for name in running if not _is_behind(losses[name], leader)}
        if self.is_blend(BLEND):
            # The tree stays as the simplest model that may tie.
            rivals = kept - BLENDED - {"tree"}
            kept -= {name for name in rivals if _cannot_beat_a_blend(losses[name], leader)}
        kept |= {member for name in kept for member in self.candidates[name].mean_of}
        members = self._blendable(running)
        if self.is_blend(BLEND) and {*members} - kept:
            stacked = np.stack([np.concatenate(estimates[each]) for each in members], axis=1)
            shares = Pooling.learn(stacked, self.data, self._tests_of(members[0])[1]).shares
            kept |= {each for each, share in zip(members, shares, strict=True) if share}
        return [name for name in running if name in kept or name not in droppable]

    def fit(self, name: str, rows: Array | None = None) -> Any:
        """To these rows, or to all. A regressor that needs no correction comes as it is."""
        data = self.deriver.from_all_rows if rows is None else self.deriver.learnt_from(rows)
        if self.is_blend(name):
            members = sorted(self.weights(), key=self.members.index)
            slowest_first = sorted(members, key=lambda member: -self._last_seconds([member]))
            fitted = self.side_by_side(partial(self.fit, rows=rows), slowest_first)
            by_name = {member: fitted[slowest_first.index(member)] for member in members}
            return self.candidates[name].model._pooled_from(by_name, self.calibration(name), data)
        runs = [trial.run for trial in self.trials[name] if trial.run is not None]
        rows = np.arange(len(data)) if rows is None else rows
        model = Fitter(self.candidates, data, self.ranks).fit(name, rows, {}, runs)
        model.calibration_ = self.calibration(name)
        is_plain = (
            isinstance(model.estimator_, Model)  # another library's cannot carry intervals
            and isinstance(model, CalibratedRegressor)
            and not model._changes_estimates
        )
        return model.estimator_ if is_plain else model


def _mean_of(members: list[Trial | Exception]) -> Trial | Exception:
    trials = [each for each in members if isinstance(each, Trial)]
    if len(trials) < len(members):
        return next(each for each in members if isinstance(each, Exception))
    estimates, seconds, _ = zip(*trials, strict=True)
    return Trial(np.mean(estimates, axis=0), sum(seconds))


def _cannot_beat_a_blend(losses: FoldLosses, leader: FoldLosses) -> bool:
    gap, se, _ = losses.behind(leader)
    return gap > _HOPELESS * se


def _is_behind(losses: FoldLosses, leader: FoldLosses) -> bool:
    gap, se, degrees_of_freedom = losses.behind(leader)
    return gap > max(_BEHIND * leader.estimate.risk, stdtrit(degrees_of_freedom, 1 - _DOUBT) * se)
