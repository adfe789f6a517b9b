"""Fits candidates to a fold's training rows, and gives their estimates for its tested ones."""

import dataclasses
import time
from typing import Any, NamedTuple

from sklearn.base import clone

from minrisk.assess.comparison.race.candidates import Candidate, sample_of
from minrisk.base.model_adapter import fit_copy
from minrisk.boosting.early_stopping import FoldRun, choose_rounds
from minrisk.core.folds import Fold
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset


class Trial(NamedTuple):
    estimates: Array  # for a fold's tested rows, before calibration
    seconds: float
    #: A booster's, whose number of trees the comparison's own folds then choose.
    run: FoldRun | None = None


class Fitter(NamedTuple):
    """All that a worker needs."""

    candidates: dict[str, Candidate]
    data: Dataset
    ranks: Array

    def test(self, names: list[str], fold: Fold) -> dict[str, Trial | Exception]:
        outcomes: dict[str, Trial | Exception] = {}
        fitted: dict[str, Any] = {}
        table = self.data.table.take(fold.test)
        for name in names:
            started, run = time.perf_counter(), None
            try:
                if self.candidates[name].is_stopped_by_folds:
                    run = self._boost(name, fold)
                    estimates = run.estimates_after(choose_rounds([run]).value)
                else:
                    estimates = self.fit(name, fold.train, fitted)._estimate_from(table)
                outcomes[name] = Trial(estimates, time.perf_counter() - started, run)
            except Exception as error:
                outcomes[name] = error
        return outcomes

    def _boost(self, name: str, fold: Fold) -> FoldRun:
        candidate = self.candidates[name]
        train = sample_of(fold.train, candidate.most_rows, self.data, self.ranks)
        rows, own = Fold(train, fold.test).among_own_rows()
        wrapper = clone(candidate.model)._fit_uncorrected(
            self.data.take(rows), lambda model, data: model._run_fold(data, own)
        )
        run = wrapper.estimator_  # the wrapper takes the target to the log scale, if any, and back
        kept = {rounds: wrapper._corrected(each) for rounds, each in run.estimates.items()}
        return dataclasses.replace(run, estimates=kept)

    def fit(
        self, name: str, rows: Array, fitted: dict[str, Any], runs: list[FoldRun] | None = None
    ) -> Any:
        """Without its calibration. `fitted` has others on the same rows, and gains this one."""
        candidate = self.candidates[name]

        def inner(other: str) -> Any:
            return (fitted.get(other) or self.fit(other, rows, fitted)).estimator_

        def fit(model: Any, data: Dataset) -> Any:
            if runs:
                return model._fit_after(runs, data)
            if candidate.trees_of:
                return model._fit_from(inner(candidate.trees_of), data)
            if candidate.mean_of:
                return model._fit_from({each: inner(each) for each in candidate.mean_of}, data)
            return fit_copy(model, data)

        sample = self.data.take(sample_of(rows, candidate.most_rows, self.data, self.ranks))
        fitted[name] = clone(candidate.model)._fit_uncorrected(sample, fit)
        return fitted[name]
