"""Finds a target that is wild for its row, though not for its column."""

from typing import NamedTuple

import numpy as np

from minrisk.assess.comparison.race.racing import Race
from minrisk.core.display import figure
from minrisk.core.losses import Absolute
from minrisk.core.typing import Array
from minrisk.tables.outliers.sentinels_and_typos import count_outliers


class OutlyingTargets(NamedTuple):
    rows: Array
    description: str


def find_outlying_targets(race: Race) -> OutlyingTargets | None:
    """The few rows that every good method misses by far more than the best misses any other."""
    data = race.data
    if data.n_classes:  # calibration bounds the loss of a wrong label
        return None
    survivors = [
        [each.estimates for each in race.trials[name]]
        for name in race.survivors
        if not race.is_blend(name)
    ]
    sizes = np.array([race.losses(each, Absolute()).by_row for each in survivors])
    tested = np.flatnonzero(~np.isnan(sizes[0]))
    sizes = sizes[:, tested]
    medians = np.median(sizes, axis=1)
    best = sizes[medians.argmin()]
    if np.median(best) <= 1e-9 * np.ptp(data.target.values):  # beside exact answers, any is wild
        return None
    # With their negatives, the sizes are measured from 0.
    distinct, counts = np.unique(np.r_[-best, best], return_counts=True)
    n_far, limit = count_outliers(distinct, counts)
    rows = tested[sizes[medians <= 2 * medians.min()].min(axis=0) > limit]
    if not (n_far and 0 < len(rows) <= 1 + len(tested) // 1000):
        return None
    places = ", ".join(f"{place:,}" for place in rows + 1)
    values = ", ".join(figure(value, 6) for value in data.target.values[rows])
    return OutlyingTargets(
        rows,
        f"The target in row {places} of those used is {values}. Every good method misses it by "
        "over ten times as much as the best misses any other.",
    )
