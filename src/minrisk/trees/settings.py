"""Checks the settings that trees and forests share, and turns them into the grower's."""

import math
from typing import Any

from minrisk.core.setting_checks import is_share, is_whole, one_of, refuse, whole_number
from minrisk.tables.dataset import Dataset
from minrisk.trees.growing import record_types
from minrisk.trees.growing.record_types import GrowthSettings

NO_LIMIT = 2**31 - 1
#: A category with more levels than this must beat chance to be split on.
TRUSTED_LEVELS = 64

_FOR_CLASSES = {
    "gini": record_types.GINI,
    "entropy": record_types.ENTROPY,
    "log_loss": record_types.ENTROPY,
    "misclassification": record_types.MISCLASSIFICATION,
}
_FOR_NUMBERS = {"squared_error": record_types.VARIANCE, "variance": record_types.VARIANCE}


def growth_settings(
    data: Dataset,
    criterion: str,
    *,
    max_depth: int | str | None = None,
    max_leaf_nodes: int | str | None = None,
    min_samples_leaf: float | str = 1,
    min_samples_split: float | str = 2,
) -> GrowthSettings:
    """For a tree that tries every split. A request to tune, such as "cv", is refused by now."""
    criteria = _FOR_CLASSES if data.n_classes else _FOR_NUMBERS
    min_leaf_size = least_size("min_samples_leaf", min_samples_leaf, 1, data)
    min_split_size = least_size("min_samples_split", min_samples_split, 2, data)
    max_leaves = 0 if max_leaf_nodes is None else whole_number("max_leaf_nodes", max_leaf_nodes, 1)
    n_columns = data.table.matrix.shape[1]
    return GrowthSettings(
        criterion=criteria[one_of("criterion", criterion, criteria)],
        n_classes=data.n_classes,
        is_exact=True,
        max_depth=limit("max_depth", max_depth, 0),
        max_leaves=max_leaves,
        min_split_size=max(min_split_size, 2 * min_leaf_size),
        min_leaf_size=min_leaf_size,
        columns_per_tree=n_columns,
        columns_per_split=n_columns,
        trusted_levels=TRUSTED_LEVELS,
        hard_vote=False,
    )


def limit(name: str, value: Any, at_least: int) -> int:
    return NO_LIMIT if value is None else whole_number(name, value, at_least)


def least_size(name: str, value: Any, at_least: int, data: Dataset) -> float:
    if is_share(value):
        return float(max(at_least, math.ceil(value * data.sizes.sum())))
    if not is_whole(value, at_least):
        raise refuse(name, value, f"a whole number, at least {at_least}, or a share of the rows")
    return float(value)
