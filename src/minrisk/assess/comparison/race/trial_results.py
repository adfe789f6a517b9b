"""Each method's held-out estimates, and the calibrations and losses that follow from them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.assess.comparison.race.candidates import Candidate
from minrisk.assess.comparison.race.fold_fitting import Trial
from minrisk.assess.comparison.race.tuning_on_other_folds import (
    calibration_parts,
    stopped_by,
    stopped_by_other_folds,
)
from minrisk.assess.derived_columns.deriver import Deriver
from minrisk.assess.fold_losses import FoldLosses
from minrisk.assess.method_registry import BLEND
from minrisk.core.folds import Fold, tested_rows
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset


@dataclasses.dataclass
class TrialResults:
    candidates: dict[str, Candidate]
    deriver: Deriver
    folds: Sequence[Fold]
    _: dataclasses.KW_ONLY
    trials: dict[str, list[Trial]] = dataclasses.field(default_factory=dict)
    #: A method that fails is left out, with its first error.
    errors: dict[str, Exception] = dataclasses.field(default_factory=dict)
    #: The methods whose estimates the blend's trials hold, as rows × members × outputs.
    members: list[str] = dataclasses.field(default_factory=list)
    _calibrated: dict[str, list[Array]] = dataclasses.field(default_factory=dict)
    _calibrations: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def data(self) -> Dataset:
        """In the user's columns."""
        return self.deriver.data

    @property
    def survivors(self) -> list[str]:
        """Those that ran the most folds."""
        most = max(map(len, self.trials.values()))
        return [name for name, trials in self.trials.items() if len(trials) == most]

    @property
    def seconds(self) -> float:
        own = (trials for name, trials in self.trials.items() if not self.is_blend(name))
        return sum(trial.seconds for trials in own for trial in trials)

    def record(self, outcomes: dict[str, Trial | Exception]) -> None:
        for name, outcome in outcomes.items():
            if isinstance(outcome, Exception):
                self.errors[name] = outcome
                self.trials.pop(name, None)
            else:
                earlier = self.trials.setdefault(name, [])
                earlier.append(outcome if outcome.run is None else stopped_by(outcome, earlier))

    def settle_boosters(self) -> None:
        """Until the race is run, only earlier folds can choose a booster's trees."""
        for name, trials in self.trials.items():
            if trials[0].run is not None:
                self.trials[name] = stopped_by_other_folds(trials, self.folds, len(self.data))

    def is_blend(self, name: str) -> bool:
        """Not for a user's own model that only has its name."""
        return name in self.candidates and self.candidates[name].is_blend

    def weights(self) -> dict[str, float]:
        """Of the blend's members that have any, largest first."""
        shares = zip(self.members, self.calibration(BLEND).shares.tolist(), strict=True)
        return {name: share for name, share in sorted(shares, key=lambda pair: -pair[1]) if share}

    def _learn(self, name: str) -> Any:
        estimates, rows = self._tests_of(name)
        return self.candidates[name].model._calibration_for(estimates, self.data, rows)

    def calibration(self, name: str) -> Any:
        """From all its held-out estimates, once the race is run. A blend's is its weights."""
        if name not in self._calibrations:
            self._calibrations[name] = self._learn(name)
        return self._calibrations[name]

    def _calibrated_on_all(self, name: str, calibration: Any) -> list[Array]:
        return [calibration.apply(trial.estimates) for trial in self.trials[name]]

    def ranking_scores(self, name: str) -> list[Array]:
        """By fold, for AUC, which one calibration cannot flatter as it keeps the rows' order."""
        if self.is_blend(name):
            return self.calibrated(name)
        return self._calibrated_on_all(name, self.calibration(name))

    def calibrated(self, name: str) -> list[Array]:
        """By fold, once the race is run. A row is not calibrated by itself or by later ones."""
        if name not in self._calibrated:
            is_for_auc = not self.data.loss.is_separable and not self.is_blend(name)
            calibrate = self.ranking_scores if is_for_auc else self._cross_fitted
            self._calibrated[name] = calibrate(name)
        return self._calibrated[name]

    def _cross_fitted(self, name: str) -> list[Array]:
        estimates, rows = self._tests_of(name)
        sizes = [len(trial.estimates) for trial in self.trials[name]]
        learn = self.candidates[name].model._calibration_for
        out = np.empty((len(rows), estimates.shape[-1]))
        for is_own, is_used in calibration_parts(self.data, rows, sizes):
            calibration = (
                self.calibration(name)
                if is_used.all()
                else learn(estimates[is_used], self.data, rows[is_used])
            )
            out[is_own] = calibration.apply(estimates[is_own])
        return np.split(out, np.cumsum(sizes)[:-1])

    def _tests_of(self, name: str) -> tuple[Array, Array]:
        trials = self.trials[name]
        rows = tested_rows(self.folds[: len(trials)])
        return np.concatenate([trial.estimates for trial in trials]), rows

    def losses(self, estimates: Sequence[Array], loss: Any = None) -> FoldLosses:
        """By the comparison's loss, or by another."""
        data = self.data if loss is None else dataclasses.replace(self.data, loss=loss)
        return FoldLosses.of(estimates, self.folds, data)
