"""From a comparison to the record of its report."""

import re
from typing import Any

import numpy as np

from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.comparison.reporting.accuracy import misses_of, mistakes_of
from minrisk.assess.comparison.reporting.column_importance import drivers_of, unseen_rows
from minrisk.assess.comparison.reporting.correlated_columns import first_twins
from minrisk.assess.comparison.reporting.effect_curves import effects_of
from minrisk.assess.comparison.reporting.example_rows import examples_of
from minrisk.assess.comparison.reporting.summary_tree import rules_of
from minrisk.assess.method_registry import METHODS
from minrisk.core.losses import Quantile
from minrisk.core.notes import in_report
from minrisk.report.content_dataclasses import Method, Mistakes, Record
from minrisk.tables.dataset import Dataset

_LEAST_MAIN_COLUMNS = 3


def make_record(result: Any, race: Race, winner: Any) -> Record:
    """`winner` is the key in the race of the result's best method."""
    data, labels = race.data, race.data.target.classes
    positive = None
    if labels is not None and result.positive is not None:
        positive = labels.tolist().index(result.positive)
    held_out = result.held_out()[data.is_kept].reshape(len(data), -1)
    errors = (
        misses_of(data, held_out[:, 0], result.time)
        if labels is None
        else mistakes_of(data, held_out, positive)
    )
    if isinstance(errors, Mistakes) and errors.ranking is None:
        positive = None
    methods = _methods(result.table.to_dicts())
    has_signal = not any(m.name == "baseline" and m.standing in ("chosen", "tied") for m in methods)
    unseen = unseen_rows(race, winner) if has_signal else []
    firsts = first_twins(data) if unseen else np.zeros(0, np.intp)
    drivers = drivers_of(unseen, firsts)
    names = data.table.schema.all_names
    main = [
        names.index(each.column)
        for rank, each in enumerate(drivers or ())
        if each.is_clear or rank < _LEAST_MAIN_COLUMNS
    ]
    derived = race.deriver.from_all_rows
    notes = in_report(result.notes)
    weights = race.weights(winner) if winner in race.members else {}
    costs = getattr(result.best_, "costs", None) or {}
    return Record(
        target=data.target.name or "the target",
        n_rows=len(data),
        measure=data.loss.measure,
        quantile=data.loss.level if isinstance(data.loss, Quantile) else None,
        selected_risk=result.selected_risk_,
        selected_se=result.selected_se_,
        methods=methods,
        has_signal=has_signal,
        members=[(_in_words(m), weights[m]) for m in sorted(weights, key=lambda m: -weights[m])],
        why_chosen=result._why_chosen,
        errors=errors,
        drivers=drivers,
        effects=effects_of(result.best_, derived, main, firsts, positive),
        examples=[] if drivers is None else examples_of(unseen[0], firsts, positive),
        rules=rules_of(derived, main, positive),
        n_folds=result.n_folds,
        is_forward=data.times is not None,
        n_groups=0 if data.groups is None else int(data.groups.max()) + 1,
        is_weighted=bool((data.weights != 1).any()),
        costs=[(str(actual), str(said), cost) for (actual, said), cost in costs.items()],
        columns=list(zip(names, data.table.schema.kinds, _counts_missing(data), strict=True)),
        notes=notes,
        glossary=_glossary(notes, {*map(str, race.trials), *names}),
        warnings=in_report(result.warnings),
    )


def _in_words(name: str) -> str:
    return METHODS[name].description if name in METHODS else "one of the analyst’s own"


def _methods(rows: list[dict[str, Any]]) -> list[Method]:
    def standing(row: dict[str, Any]) -> str:
        if row is rows[0]:
            return "chosen"
        return "dropped" if row["folds"] < rows[0]["folds"] else "tied" if row["tied"] else "worse"

    return [
        Method(
            row["method"],
            _in_words(row["method"]),
            row["risk"],
            standing(row),
            row.get("error_rate", row.get("mae", np.nan)),
        )
        for row in rows
    ]


def _glossary(notes: list[str], known: set[str]) -> list[tuple[str, str]]:
    words = set(re.findall(r"[\w-]+", " ".join(notes))) - known
    return [(name, method.description) for name, method in METHODS.items() if name in words]


def _counts_missing(data: Dataset) -> list[int]:
    if data.table.is_sparse:
        return [0] * len(data.table.schema.kinds)
    return np.isnan(data.table.matrix).sum(axis=0).tolist()
