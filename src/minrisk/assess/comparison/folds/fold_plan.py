"""How often the folds are dealt, and how many of a large table's rows are tested."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.notes import Note
from minrisk.core.running.memory_guard import count_that_fits
from minrisk.core.setting_checks import is_whole, is_word, own_generator
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

#: Folds are repeated until about so many rows have been tested.
_TESTS_WANTED, _MOST_REPEATS = 1000, 5
#: Past these, more tests would cost time and memory, and change no ranking.
_MOST_TESTED, _MOST_PROBABILITIES = 100_000, 8_000_000


class FoldPlan(NamedTuple):
    folds: list[Fold]  # in the order in which they are run
    n_folds: int  # in one repeat, of which a large table may run only the first
    n_repeats: int
    notes: list[str]


def plan_folds(data: Dataset, cv: Any, repeats: Any, ranks: Array, random_state: Any) -> FoldPlan:
    is_count, is_forward = is_whole(cv, at_least=2), data.times is not None
    if is_word(repeats, "auto"):
        is_random = is_count and not is_forward
        repeats = min(_MOST_REPEATS, math.ceil(_TESTS_WANTED / len(data))) if is_random else 1
    repeats = count_that_fits("repeats", repeats, 1, 1000 + 32 * len(data))
    require(repeats == 1 or is_count, "To be repeated, cv must be a number.")
    notes = []
    if is_forward and repeats > 1:
        repeats, notes = 1, ["Forward folds are the same each time, and so are not repeated."]
    seeds = [random_state, *(own_generator(random_state, i) for i in range(1, repeats))]
    rounds = [data.folds(cv, seed) for seed in seeds]
    n_folds = len(rounds[0])
    most_tested = min(_MOST_TESTED, _MOST_PROBABILITIES // max(1, data.n_classes))
    if is_count and len(data) > most_tested:
        n_run = n_folds if is_forward else math.ceil(n_folds * most_tested / len(data))
        rounds = [
            [_thinned(fold, most_tested // n_run, ranks) for fold in folds[:n_run]]
            for folds in rounds
        ]
        n_tested = sum(len(fold.test) for fold in rounds[0])
        tested = f"Each method is tested on the same {n_tested:,} rows"
        notes += [Note(f"{tested}, in {n_run} of the folds.", in_report=f"{tested}.")]
    folds = list(itertools.chain(*rounds))
    # The latest period has the most to train on, and so says most about a method.
    return FoldPlan(folds[::-1] if is_count and is_forward else folds, n_folds, repeats, notes)


def _thinned(fold: Fold, n_tested: int, ranks: Array) -> Fold:
    return Fold(fold.train, np.sort(fold.test[ranks[fold.test].argsort()[:n_tested]]))
