"""From a finished race to the table, the winner and its figure."""

import math
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from minrisk.assess.comparison.learning_curve import gain_from_all_rows
from minrisk.assess.comparison.race.candidates import holds_rows
from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.comparison.ties_and_optimism import (
    choose,
    estimate_optimism,
    paired_test,
    selected_se,
)
from minrisk.assess.fold_losses import FoldLosses
from minrisk.assess.method_registry import BLEND
from minrisk.assess.scoring.conformal_scores import learn_conformal
from minrisk.core.folds import tested_rows
from minrisk.core.losses import AUC, Absolute, Squared, ZeroOne
from minrisk.core.notes import Note


class Winner(NamedTuple):
    table: pl.DataFrame
    model: Any
    risk: float
    se: float
    notes: list[str]
    why_chosen: str  # if a tied method scored better


def select_winner(race: Race, deadline: float, rng: np.random.Generator) -> Winner:
    calibrated = race.side_by_side(race.calibrated, [*race.trials])
    losses = dict(zip(race.trials, map(race.losses, calibrated), strict=True))
    winner, leader, model = _fit_winner(race, losses)
    model = finished(model, race, winner)
    survivors = {name: losses[name] for name in race.survivors}
    optimism = estimate_optimism(survivors, leader, rng)
    has_time = monotonic() + sum(each.seconds for each in race.trials[winner]) < deadline
    gain = gain_from_all_rows(race, winner, losses[winner]) if has_time else 0.0
    why_chosen = _why_chosen(race, winner, leader)
    return Winner(
        _table(race, winner, losses),
        model,
        max(losses[winner].estimate.risk, losses[leader].estimate.risk + optimism),
        selected_se(losses[winner], optimism, gain),
        _table_notes(race, why_chosen) + _notes_on_what_was_not_run(race),
        why_chosen,
    )


def _fit_winner(race: Race, losses: dict[str, FoldLosses]) -> tuple[str, str, Any]:
    """With the leader. One that fails on all the rows leaves the race."""
    holding_rows = [name for name in losses if holds_rows(race.candidates[name].model)]
    blends = [name for name in losses if race.is_blend(name) and len(race.weights()) > 1]
    while race.trials:
        survivors = {name: losses[name] for name in race.survivors}
        winner, leader = choose(survivors, holding_rows, blends)
        try:
            return winner, leader, race.fit(winner)
        except Exception as error:
            race.record({winner: error})
    raise next(iter(race.errors.values()))


def finished(model: Any, race: Race, name: Any) -> Any:
    """With intervals or sets from its held-out estimates, and a summary to measure drift by."""
    data = race.deriver.from_all_rows
    held_out = race.calibrated(name)
    model.conformal_ = learn_conformal(model, data, held_out, race.folds, n_jobs=race.n_jobs)
    model.dialects_ = race.deriver.dialects
    return model._summarise(data)


def _other_measures(race: Race, name: str) -> dict[str, float]:
    estimates = race.calibrated(name)

    def risk(loss: Any) -> float:
        return race.losses(estimates, loss).estimate.risk

    if not race.data.n_classes:
        return {"rmse": math.sqrt(risk(Squared())), "mae": risk(Absolute())}
    data, tested = race.data, tested_rows(race.folds[: len(estimates)])
    decisions = np.concatenate([data.loss.decide(each) for each in estimates])
    errors = ZeroOne().of_decisions(data.target.values[tested], decisions)
    return {
        "error_rate": float(np.average(errors, weights=data.weights[tested])),
        "auc": 1 - race.losses(race.ranking_scores(name), AUC()).estimate.risk,
    }


def _table(race: Race, winner: str, losses: dict[str, FoldLosses]) -> pl.DataFrame:
    def row(name: str) -> dict[str, Any]:
        return {
            "method": str(name),
            **paired_test(losses[name], losses[winner])._asdict(),
            "seconds": sum(each.seconds for each in race.trials[name]),
            **_other_measures(race, name),
            "folds": len(race.trials[name]),
        }

    table = pl.DataFrame(race.side_by_side(row, [*race.trials]))
    return table.sort(pl.col("method") != str(winner), "difference", maintain_order=True)


def _why_chosen(race: Race, winner: str, leader: str) -> str:
    if winner == leader:
        return ""
    reason = (
        "a mix of methods usually does better on new rows"
        if race.is_blend(winner)
        else f"{winner} holds no training rows"
    )
    return (
        f"Although {leader} scored better, {winner} was chosen: the gap could be chance, "
        f"and {reason}."
    )


def _table_notes(race: Race, why_chosen: str) -> list[str]:
    """The report has its own places for these."""
    notes = [why_chosen] if why_chosen else []
    if race.is_blend(BLEND) and BLEND in race.trials:
        members = (f"{share:.0%} {name}" for name, share in race.weights().items())
        notes.append(f"The blend is {', '.join(members)}.")
    if len(race.survivors) < len(race.trials):
        notes.append(
            "A dropped method fell too far behind to win. Its figures are of the folds it ran."
        )
    return [Note(each, in_report="") for each in notes]


def _notes_on_what_was_not_run(race: Race) -> list[str]:
    notes = []
    late = [name for name, error in race.errors.items() if isinstance(error, TimeoutError)]
    if late:
        notes.append(f"The time limit left no room for {', '.join(map(str, late))}.")
    if race.n_folds_run < len(race.folds):
        allowed = f"The time limit allowed {race.n_folds_run} of {len(race.folds)}"
        notes.append(Note(f"{allowed} folds.", in_report=f"{allowed} parts."))
    for name, error in race.errors.items():
        if name not in late:
            fact, cause = f"{name} failed, and is left out", str(error) or type(error).__name__
            notes.append(Note(f"{fact}: {cause}", in_report=f"{fact}."))
    return notes
