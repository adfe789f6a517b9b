"""Which methods enter a comparison, and on which rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.assess.crossvalidation import with_costs
from minrisk.assess.registry import METHODS, default_methods, make_model
from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.settings import count_that_fits, is_whole, is_word, own_generator
from minrisk.core.typing import Array, Costs
from minrisk.tables.dataset import Dataset

#: Folds are repeated until about so many rows have been tested.
_TESTS_WANTED, _MOST_REPEATS = 1000, 5
_MOST_TESTED = 100_000


class Entrant(NamedTuple):
    model: Any
    most_rows: float = math.inf

    def sample(self, rows: Array, data: Dataset, ranks: Array) -> Array:
        """Those that rank first, with at least one of each class."""
        if len(rows) <= self.most_rows:
            return rows
        ranked = rows[ranks[rows].argsort()]
        labels = data.target.values[ranked] if data.n_classes else [0]
        firsts = np.unique(labels, return_index=True)[1]
        return np.union1d(ranked[: int(self.most_rows)], ranked[firsts])


def choose_entrants(
    methods: Sequence[str] | Mapping[str, Any] | None,
    data: Dataset,
    costs: Costs | None,
    shared: dict[str, Any],
) -> tuple[dict[str, Entrant], list[str]]:
    """With notes on any that were held back. Only the default ones are."""
    require(methods is None or len(methods), "methods is empty.")
    if isinstance(methods, Mapping):
        return {name: Entrant(with_costs(model, costs)) for name, model in methods.items()}, []
    is_class, entrants, slow = data.n_classes > 0, {}, []
    for name in [methods] if isinstance(methods, str) else methods or default_methods(is_class):
        model = make_model(name, is_class)
        method = METHODS[name]
        model.set_params(**{key: value for key, value in shared.items() if hasattr(model, key)})
        if methods is None and data.table.matrix.shape[1] > method.most_columns:
            slow.append(name)
        else:
            entrants[name] = Entrant(
                with_costs(model, costs), method.most_rows if methods is None else math.inf
            )
    notes = (
        [f"Left out, as slow on so many columns: {', '.join(slow)}. Name them to try them."]
        if slow
        else []
    )
    if sampled := [
        f"{name} {each.most_rows:,}"
        for name, each in entrants.items()
        if each.most_rows < len(data)
    ]:
        notes.append(
            f"Trained on a seeded sample of rows: {', '.join(sampled)}. Name them to use all."
        )
    return entrants, notes


def choose_folds(
    data: Dataset, cv: Any, repeats: Any, ranks: Array, random_state: Any
) -> tuple[list[list[Fold]], list[str]]:
    """By repeat, with a note if only some rows are tested."""
    if is_word(repeats, "auto"):
        repeats = (
            min(_MOST_REPEATS, math.ceil(_TESTS_WANTED / len(data)))
            if is_whole(cv, at_least=2)
            else 1
        )
    repeats = count_that_fits("repeats", repeats, 1, 1000 + 32 * len(data))
    require(repeats == 1 or is_whole(cv, at_least=2), "To be repeated, cv must be a number.")
    rounds = [
        data.folds(cv, seed)
        for seed in [random_state, *(own_generator(random_state, i) for i in range(1, repeats))]
    ]
    if len(data) <= _MOST_TESTED or not is_whole(cv, at_least=2):
        return rounds, []
    rounds = [
        [
            Fold(train, some)
            for train, test in folds
            if len(some := test[ranks[test] >= len(data) - _MOST_TESTED])
        ]
        for folds in rounds
    ]
    return rounds, [f"Each method is tested on the same seeded sample of {_MOST_TESTED:,} rows."]
