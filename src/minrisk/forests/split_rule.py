"""The split rule of a random forest: the best cut among columns drawn at random."""

import math
from typing import Any

from minrisk.core.resamples import Resampling
from minrisk.core.setting_checks import count_of, is_word, one_of
from minrisk.trees.growing.record_types import GrowthSettings

#: Deep in a forest's unpruned trees, even a few levels are enough to memorise a node.
_TRUSTED_LEVELS = 16


def random_split_rule(
    tree: GrowthSettings,
    sampler: Resampling,
    max_features: float | str | None,
    feature_draw: str = "split",
) -> GrowthSettings:
    """A lone tree's settings, with columns drawn. On resampled rows it cuts only between bins."""
    n_drawn = count_columns(max_features, tree.columns_per_tree)
    rule = tree._replace(columns_per_split=n_drawn)
    if one_of("feature_draw", feature_draw, ("split", "tree")) == "tree":
        rule = rule._replace(columns_per_tree=n_drawn)
    if sampler.is_random:
        rule = rule._replace(is_exact=False, trusted_levels=_TRUSTED_LEVELS)
    return rule


def count_columns(wanted: Any, n_columns: int) -> int:
    if is_word(wanted, "sqrt", "log2"):
        return max(1, math.isqrt(n_columns) if wanted == "sqrt" else n_columns.bit_length() - 1)
    return count_of("max_features", wanted, n_columns, "columns")
