"""Gathers what the page shows. Every share and mean is of held-out rows, and is weighted."""

import re
from typing import Any

import numpy as np

from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.comparison.reporting.accuracy import Mistakes, misses_of, mistakes_of
from minrisk.assess.comparison.reporting.column_importance import drivers_of, unseen_rows
from minrisk.assess.comparison.reporting.correlated_columns import first_twins
from minrisk.assess.comparison.reporting.effect_curves import effects_of
from minrisk.assess.comparison.reporting.example_rows import examples_of
from minrisk.assess.comparison.reporting.summary_tree import rules_of
from minrisk.assess.method_registry import METHODS
from minrisk.core.losses import Quantile
from minrisk.core.notes import in_report
from minrisk.tables.dataset import Dataset

_LEAST_MAIN_COLUMNS = 3


def contents_of(result: Any) -> dict[str, Any]:
    """The templates' variables."""
    race: Race = result._race
    data, labels, winner = race.data, race.data.target.classes, result._key_of(None)
    positive = None
    if labels is not None and result.positive is not None:
        positive = labels.tolist().index(result.positive)
    held_out = result.held_out()[data.is_kept].reshape(len(data), -1)
    errors = (
        misses_of(data, held_out[:, 0], result.time)
        if labels is None
        else mistakes_of(data, held_out, positive)
    )
    ranking = errors.ranking if isinstance(errors, Mistakes) else None
    positive = positive if ranking else None
    methods = result._standings()
    has_signal = not any(each["method"] == "baseline" and each["tied"] for each in methods)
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
    return {
        "result": result,
        "target": data.target.name or "the target",
        "is_classes": labels is not None,
        "quantile": data.loss.level if isinstance(data.loss, Quantile) else None,
        "methods": methods,
        "has_signal": has_signal,
        "members": race.weights() if race.is_blend(winner) else {},
        "errors": errors,
        "ranking": ranking,
        "drivers": drivers,  # None if the table is too wide to tell
        "effects": effects_of(result.best_, derived, main, firsts, positive),
        "examples": [] if drivers is None else examples_of(unseen[0], firsts, positive),
        "rules": rules_of(derived, main, positive),
        "is_forward": data.times is not None,
        "n_groups": 0 if data.groups is None else data.n_units,
        "is_weighted": (data.weights != 1).any(),
        "costs": getattr(result.best_, "costs", None),
        "columns": list(zip(names, data.table.schema.kinds, _counts_missing(data), strict=True)),
        "notes": notes,
        "glossary": _glossary(notes, {*map(str, race.trials), *names}),
        "warnings": in_report(result.warnings),
    }


def _glossary(notes: list[str], known: set[str]) -> list[tuple[str, str]]:
    """The methods that only the notes name."""
    words = set(re.findall(r"[\w-]+", " ".join(notes))) - known
    return [(name, method.description) for name, method in METHODS.items() if name in words]


def _counts_missing(data: Dataset) -> list[int]:
    if data.table.is_sparse:
        return [0] * len(data.table.schema.kinds)
    return np.isnan(data.table.matrix).sum(axis=0).tolist()
