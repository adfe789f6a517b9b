"""The one fold maker."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.errors import require
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.setting_checks import generator, is_whole, refuse
from minrisk.core.typing import Array


class Fold(NamedTuple):
    train: Array
    test: Array

    def among_own_rows(self) -> tuple[Array, Fold]:
        """The rows that it uses, and itself by their positions among those."""
        rows = np.flatnonzero(np.bincount(np.concatenate(self)))
        return rows, Fold(rows.searchsorted(self.train), rows.searchsorted(self.test))


def tested_rows(folds: Sequence[Fold]) -> Array:
    """End to end."""
    return np.concatenate([fold.test for fold in folds])


def deal_folds(n_folds: int, strata: Array, groups: Array | None, random_state: Any) -> Array:
    """Give each row a fold number, keeping groups whole and spreading each stratum evenly.

    Groups are numbered from 0, and one's stratum is that of its last row. With fewer units than
    folds, each unit is a fold.
    """
    units = np.arange(len(strata)) if groups is None else groups
    sizes = np.bincount(units)
    require(
        len(sizes) > 1,
        f"Cross-validation needs two {'rows' if groups is None else 'groups'} or more. "
        "A model that tunes itself needs them inside each fold too.",
    )
    # Naming each stratum by its first row keeps the classes' names from changing the folds.
    first_rows = np.full(strata.max() + 1, len(strata))
    np.minimum.at(first_rows, strata, np.arange(len(strata)))
    unit_strata = np.empty(len(sizes), np.intp)
    unit_strata[units] = first_rows[strata]
    shuffled = generator(random_state).permutation(len(sizes))
    order = shuffled[np.lexsort((-sizes[shuffled], unit_strata[shuffled]))]
    fold_of_unit = np.empty(len(sizes), np.intp)
    fold_of_unit[order] = np.arange(len(sizes)) % n_folds
    return fold_of_unit[units]


def forward_folds(n_folds: int, times: Array, groups: Array | None) -> list[Fold]:
    """Cut time into one more period than there are folds, and test each on all that came before.

    Rows of one time stay together. A group that is tested is kept out of training. Where that
    would take most of the past, as in a panel, each fold tests only its share of the groups.
    """
    ordered = np.sort(times)
    starts = np.unique(ordered[np.arange(1, n_folds + 1) * len(times) // (n_folds + 1)])
    starts = starts[starts > ordered[0]]
    periods = np.searchsorted(starts if len(starts) else ordered[-1:], times, "right")
    folds = []
    for period in range(1, periods.max() + 1):
        is_past, is_tested = periods < period, periods == period
        if groups is not None:
            if 2 * np.isin(groups[is_past], groups[is_tested]).sum() > is_past.sum():
                present = np.unique(groups[is_tested])
                is_tested &= np.isin(groups, present[(period - 1) % len(present) :: n_folds])
            is_past &= ~np.isin(groups, groups[is_tested])
        if is_past.any():
            folds.append(Fold(np.flatnonzero(is_past), np.flatnonzero(is_tested)))
    require(
        folds,
        "Forward folds need two times or more, and with groups, two of those. A model that tunes "
        "itself needs them inside each fold too.",
    )
    return folds


def check_pairs(pairs: Any, n_rows: int, groups: Array | None) -> list[Fold]:
    """Check folds that the user made, as (train, test) pairs of row numbers."""
    try:
        folds = [Fold(np.asarray(train), np.asarray(test)) for train, test in pairs]
    except (TypeError, ValueError) as error:
        allowed = "a number of folds from 2 up, a splitter, or (train, test) pairs"
        raise refuse("cv", pairs, allowed) from error
    require(folds, "cv gave no folds.")
    units = np.arange(n_rows) if groups is None else groups
    for fold in folds:
        for rows in fold:
            require(
                rows.dtype.kind in "iu" and rows.size and rows.min() >= 0 and rows.max() < n_rows,
                f"Each side of a fold must be a list of row numbers below {n_rows:,}, not empty.",
            )
        require(
            not np.isin(units[fold.test], units[fold.train]).any(),
            f"cv puts a {'row' if groups is None else 'group'} on both sides of a fold.",
        )
    return folds


def make_folds(
    cv: Any, response: Array, is_class: bool, groups: Array | None, random_state: Any
) -> list[Fold]:
    """Folds from a count, a scikit-learn splitter, or (train, test) pairs."""
    if is_whole(cv, at_least=2):
        strata = response if is_class else np.zeros(len(response), np.uint8)
        numbers = deal_folds(cv, strata, groups, random_state)
        require_memory(numbers.nbytes * (1 + int(numbers.max())), f"cv={cv:,}")
        tests = (numbers == fold for fold in range(numbers.max() + 1))
        return [Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in tests]
    if hasattr(cv, "get_n_splits"):
        cv = list(cv.split(response[:, None], response, groups))
    return check_pairs(cv, len(response), groups)
