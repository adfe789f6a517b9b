"""Keeps a category of many levels from winning by memorising a node's rows.

Ordering L levels by their own responses fits L − 1 free parameters. On n rows of pure noise they
explain (L − 1)/(n − 1) of the variance, give or take √(2/(L − 1)) of that. So a split's gain is
credited only with the share of the variance between levels that lies beyond chance.

Where that share is within three such deviations of nothing, the thin levels are pooled and the rest
are tried again. They keep a small credit, so that columns which matter only together can still be
split on, when nothing better is drawn.
"""

import numpy as np

from minrisk.core.compiled.jit import inlined, subroutine
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.node_sums import units_in, unpack_response
from minrisk.trees.growing.record_types import GrowthSettings, LevelBuffers
from minrisk.trees.growing.splits.category_order import find_deviations

_STANDARD_DEVIATIONS = 3
_THIN_ROWS = 16
_LEAST_CREDIT = 0.01


@subroutine
def weigh_against_chance(
    settings: GrowthSettings,
    between: float,
    row_stats: Array,
    fields: Array,
    levels: LevelBuffers,
    state: Record,
) -> float:
    """The credit for a split on these levels, which may be pooled; 0 if there is no split."""
    if state.n_effective == 0:
        _measure_noise(settings, row_stats, fields, state)
    credit = _share_beyond_chance(between, state)
    if credit > 0:
        return credit
    _pool_thin_levels(_THIN_ROWS * state.weight / state.n_effective, levels, state)
    if state.n_entries < 2:
        return 0.0
    credit = _share_beyond_chance(
        find_deviations(settings.n_classes == 0, fields, levels, state), state
    )
    return credit if credit > _LEAST_CREDIT else _LEAST_CREDIT


@inlined
def _measure_noise(
    settings: GrowthSettings, row_stats: Array, fields: Array, state: Record
) -> None:
    """Note the node's sum of squares, and how many independent rows it is worth.

    That is Kish's count: resampled copies, and unequal weights, bring less than a row each.
    """
    field_bits = state.field_bits
    mean, squared_units, impurity = fields[1].total / state.weight, 0.0, 0.0
    for stats in row_stats:
        units = float(units_in(stats, settings, field_bits))
        squared_units += units * units
        if settings.n_classes == 0:
            _, weighted = unpack_response(stats, field_bits)
            deviation = weighted - mean * units
            impurity += deviation * deviation / units
    for i in range(state.n_fields if settings.n_classes else 0):
        impurity += fields[i].total * (1 - fields[i].total / state.weight)
    state.impurity = impurity
    state.n_effective = (
        state.size if settings.is_exact else state.weight * state.weight / squared_units
    )


@inlined
def _share_beyond_chance(between: float, state: Record) -> float:
    chance = (state.n_entries - 1) / (state.n_effective - 1)
    margin = _STANDARD_DEVIATIONS * np.sqrt(2 / (state.n_entries - 1)) * max(0.0, 1 - chance)
    by_chance = chance * state.impurity / between
    # Small nodes can land exactly on the limit, where rounding must not decide.
    return 1 - by_chance if by_chance * (1 + margin) < 1 - 1e-9 else 0.0


@inlined
def _pool_thin_levels(least_weight: float, levels: LevelBuffers, state: Record) -> None:
    """Give all the thin levels the entry of the first of them."""
    n_words, n_entries, pool = state.n_words, 0, -1
    for level in range(state.n_entries):
        is_thin = levels.weights[level] < least_weight
        entry = pool if is_thin and pool >= 0 else n_entries
        for word in range(n_words):
            so_far = levels.sums[entry * n_words + word] if entry == pool else 0
            levels.sums[entry * n_words + word] = so_far + levels.sums[level * n_words + word]
        levels.entry[level] = entry
        n_entries += entry != pool
        pool = entry if is_thin else pool
    state.n_entries = n_entries
