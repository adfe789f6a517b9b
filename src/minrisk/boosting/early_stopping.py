"""Boosts on a fold until its held-out loss stops falling, and chooses the rounds from such runs."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.base.tuning import Curve, is_least
from minrisk.boosting.booster import Booster
from minrisk.boosting.settings import BoostingSettings
from minrisk.core.folds import Fold
from minrisk.core.risk import mean_and_se
from minrisk.core.running.executor import run_side_by_side
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

#: The rounds after which every run is judged, so that their curves can be averaged.
CHECKPOINTS = np.unique(np.r_[0:40:5, np.rint(40 * 1.12 ** np.arange(50))].astype(int))
#: A run goes on for this share more rounds than its best, and at least this many ÷ learning rate.
_PATIENCE, _LEAST_PATIENCE = 0.3, 2.0
#: A fall counts if it is this share of the loss and, for classes, this much over all the rows.
_LEAST_FALL, _NEGLIGIBLE_NATS = 2e-4, 0.05
_ENOUGH_TESTED = 3000
_ENOUGH_NOT_TO_FLATTER, _MOST_CELLS_KEPT = 2000, 100_000
_NEARLY_AS_GOOD = 0.5  # in standard errors of the best risk
_MOST_GROWTH = 1.25
#: The final fits together may take so many times the rounds that a fold did, within these limits.
_MOST_SLOWING, _MOST_FINAL_ROUNDS, _MOST_FINAL_CELLS = 3, 4000, 1e8


@dataclasses.dataclass(frozen=True)
class FoldRun:
    n_trained: int
    weight: float  # of the held-out rows
    risks: Array  # at each checkpoint that was reached
    ses: Array
    fitted_risks: Array  # by the loss that the trees descend
    #: For the held-out rows, by round: at every checkpoint, or else at its own best.
    estimates: dict[int, Array]

    def estimates_after(self, n_rounds: float) -> Array:
        """As near to so many rounds as were kept."""
        return self.estimates[min(self.estimates, key=lambda kept: abs(kept - n_rounds))]


class Tried(NamedTuple):
    settings: BoostingSettings
    runs: list[FoldRun]


def run_fold(
    data: Dataset, fold: Fold, settings: BoostingSettings, seed: int, n_jobs: int | None
) -> FoldRun:
    if len(fold.train) + len(fold.test) < len(data):
        rows, fold = fold.among_own_rows()
        data = data.take(rows)
    weights, tested = np.zeros(len(data)), fold.test
    weights[fold.train] = data.weights[fold.train]
    booster, judged = Booster(data, weights, settings, seed, n_jobs), data.take(tested)
    keeps_all = _may_be_flattered(judged)
    negligible = _NEGLIGIBLE_NATS / len(judged) * (data.n_classes > 0)
    points: list[tuple[float, float, float]] = []
    kept, least, last_fall = {}, np.inf, 0
    for n_rounds in CHECKPOINTS[settings.most_rounds >= CHECKPOINTS].tolist():
        booster.advance(n_rounds - booster.n_rounds)
        estimates = booster.estimates(tested)
        risk, se = mean_and_se(judged.losses(estimates), judged.weights, judged.groups)
        fitted = risk
        if (loss := booster.objective.loss).name != data.loss.name:
            losses = loss.by_row(judged.target.values, estimates, judged.weights)
            fitted = float(np.average(losses, weights=judged.weights))
        if keeps_all:
            kept[n_rounds] = estimates
        elif all((risk, fitted) < (other, other_fitted) for other, _, other_fitted in points):
            kept = {n_rounds: estimates}
        points.append((risk, se, fitted))
        if fitted < least * (1 - _LEAST_FALL) - negligible:
            least, last_fall = fitted, n_rounds
        patience = max(_PATIENCE * last_fall, _LEAST_PATIENCE / settings.learning_rate)
        if n_rounds >= last_fall + patience:
            break
    risks, ses, fitted_risks = np.array(points).T
    return FoldRun(len(fold.train), float(judged.weights.sum()), risks, ses, fitted_risks, kept)


def _may_be_flattered(judged: Dataset) -> bool:
    """Whether these rows are so few that a number of trees chosen on them would look too good."""
    is_few = judged.n_units < _ENOUGH_NOT_TO_FLATTER or judged.times is not None
    return bool(is_few and len(judged) * max(1, judged.n_classes) <= _MOST_CELLS_KEPT)


def choose_rounds(runs: Sequence[FoldRun]) -> Curve:
    """A run that has stopped keeps its last risk. Ties go to the loss that the trees descend."""
    length = max(len(run.risks) for run in runs)
    shares = np.array([run.weight for run in runs]) / sum(run.weight for run in runs)

    curves = np.empty((3, len(runs), length))
    for i, run in enumerate(runs):
        own = np.array([run.risks, run.fitted_risks, run.ses])
        curves[:, i], curves[:, i, : own.shape[1]] = own[:, -1:], own
    risks, fitted_risks = shares @ curves[:2]
    ses = np.sqrt(shares**2 @ curves[2] ** 2)
    chosen = int(np.where(is_least(risks), fitted_risks, np.inf).argmin())
    rounds = CHECKPOINTS[:length].astype(float)
    return Curve("n_estimators", rounds[::-1], risks[::-1], ses[::-1], length - 1 - chosen)


def choose_by_folds(
    data: Dataset,
    folds: Sequence[Fold],
    candidates: Sequence[BoostingSettings],
    seed: int,
    n_jobs: int | None,
    client: Any,
) -> list[Tried]:
    """The best settings, and then any that are nearly as good."""
    folds = folds[::-1] if data.times is not None else folds  # the latest are most like the future
    n_tested = np.cumsum([len(fold.test) for fold in folds])
    folds = folds[: 1 + int(n_tested.searchsorted(_ENOUGH_TESTED))]
    tasks = list(itertools.product(candidates, range(len(folds))))

    def run(task: tuple[BoostingSettings, int]) -> FoldRun:
        found = run_fold(data, folds[task[1]], task[0], seed, n_jobs)
        return dataclasses.replace(found, estimates={})

    runs = run_side_by_side(
        run, tasks, n_jobs=n_jobs, n_cells=data.table.matrix.size, label="Boosting", client=client
    )
    tried = [Tried(each, runs[i * len(folds) :][: len(folds)]) for i, each in enumerate(candidates)]
    curves = [choose_rounds(each.runs) for each in tried]
    risks = np.array([curve.risks[curve.chosen] for curve in curves])
    best = curves[risks.argmin()]
    limit = risks.min() + _NEARLY_AS_GOOD * np.nan_to_num(best.ses[best.chosen])
    return [tried[i] for i in risks.argsort(kind="stable") if risks[i] <= limit]


def final_settings(tried: Sequence[Tried], data: Dataset, may_slow: bool) -> list[BoostingSettings]:
    """More rows bear more trees. Where it is cheap, a lower rate averages out more noise."""
    finals = []
    for settings, runs in tried:
        growth = len(data) / float(np.mean([run.n_trained for run in runs]))
        n_rounds = choose_rounds(runs).value * min(max(growth, 1), _MOST_GROWTH)
        n_outputs = data.n_classes if data.n_classes > 2 else 1
        affordable = min(_MOST_FINAL_ROUNDS, _MOST_FINAL_CELLS / len(data) / n_outputs)
        slowing = min(_MOST_SLOWING, affordable / max(n_rounds, 1)) / len(tried)
        slowing = max(1, slowing) if may_slow else 1
        rate, n_rounds = settings.learning_rate / slowing, round(n_rounds * slowing)
        finals.append(dataclasses.replace(settings, learning_rate=rate, most_rounds=n_rounds))
    return finals
