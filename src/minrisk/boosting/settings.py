"""Checks a booster's settings, and fills in those that are left to it."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.boosting.bins.number_bins import MOST_BINS
from minrisk.boosting.constraint_settings import interaction_sets, monotone_directions
from minrisk.core.setting_checks import (
    count_of,
    is_amount,
    is_real,
    is_share,
    is_word,
    one_of,
    refuse,
    whole_number,
)
from minrisk.core.typing import Array
from minrisk.forests.split_rule import count_columns
from minrisk.tables.dataset import Dataset
from minrisk.trees.settings import NO_LIMIT, least_size, limit

AUTO = "auto"


@dataclasses.dataclass(frozen=True)
class BoostingSettings:
    learning_rate: float
    most_rounds: int
    max_leaf_nodes: int
    max_depth: int
    min_samples_leaf: int
    max_features: int
    max_samples: float  # a share
    max_thresholds: int
    max_bins: int
    l2_regularization: float
    directions: Array  # by column
    interactions: Array  # sets × columns
    most_interacting: int

    def as_parameters(self) -> dict[str, Any]:
        """Those that can be left to the booster, as a model would be given them."""
        values = {name: getattr(self, name) for name in _PLAIN}
        return {name: None if value == NO_LIMIT else value for name, value in values.items()}


def _shape(
    leaves: int, least_rows: int, columns: float, rows: float, thresholds: int | None, l2: float
) -> dict[str, Any]:
    return {
        "max_leaf_nodes": leaves,
        "min_samples_leaf": least_rows,
        "max_features": columns,
        "max_samples": rows,
        "max_thresholds": thresholds,
        "l2_regularization": l2,
    }


#: Cross-validation chooses among these. They were found on the tuning tables of the benchmarks.
SHAPES = {
    "randomised": _shape(16, 4, 1.0, 1.0, 1, 0.3),
    "deep": _shape(28, 10, 0.5, 0.9, None, 1.0),
    "shallow": _shape(5, 8, 0.7, 0.7, 1, 0.5),
}
#: For a given number of trees. They are the usual ones of other libraries.
_PLAIN = _shape(31, 20, 1.0, 1.0, None, 0.0) | {"learning_rate": 0.1, "max_bins": MOST_BINS}


def candidate_settings(given: dict[str, Any], data: Dataset) -> list[BoostingSettings]:
    """Those to choose among, from a model's parameters. A given number of trees leaves one."""
    n_rows = float(data.sizes.sum())
    name = one_of("tree_shape", given["tree_shape"], [AUTO, *SHAPES])
    shapes = [SHAPES[name]] if name != AUTO else [*SHAPES.values()]
    own = {name: value for name, value in given.items() if not is_word(value, AUTO)}
    candidates = {}
    for shape in shapes if name != AUTO or is_word(given["n_estimators"], "cv") else [_PLAIN]:
        defaults = _for_size(n_rows, data.n_classes) | shape
        defaults["min_samples_leaf"] = min(shape["min_samples_leaf"], max(1, int(n_rows / 20)))
        if shape is not _PLAIN:
            defaults["max_leaf_nodes"] = round(shape["max_leaf_nodes"] * _size_factor(n_rows))
        values = defaults | own
        candidates[repr([values[name] for name in shape])] = values
    return [_checked(values, data) for values in candidates.values()]


def _size_factor(n_rows: float) -> float:
    return min(max(1, n_rows / 3000) ** 0.3, 4)


def _for_size(n_rows: float, n_classes: int) -> dict[str, Any]:
    """More rows need more trees at any rate, and each class needs its own, so those hurry."""
    rate = 0.065 * _size_factor(n_rows) * max(1, n_classes / 3) ** 0.35
    return {
        "learning_rate": min(0.25, rate),
        "max_bins": int(np.clip(n_rows / 12, 32, MOST_BINS)),
    }


def _checked(values: dict[str, Any], data: Dataset) -> BoostingSettings:
    rate, l2 = values["learning_rate"], values["l2_regularization"]
    if not (is_real(rate) and 0 < rate <= 2):
        raise refuse("learning_rate", rate, "above 0 and at most 2, such as 0.1")
    if not is_amount(l2):
        raise refuse("l2_regularization", l2, "a number, at least 0")
    least_rows = int(least_size("min_samples_leaf", values["min_samples_leaf"], 1, data))
    rows, schema = values["max_samples"], data.table.schema
    n_rounds = values["n_estimators"]
    if is_word(n_rounds, "cv"):
        n_rounds = _most_rounds(data.n_classes, rate)
    elif isinstance(n_rounds, str):
        raise refuse("n_estimators", n_rounds, "a whole number, or 'cv'")
    return BoostingSettings(
        float(rate),
        whole_number("n_estimators", n_rounds, 0),
        limit("max_leaf_nodes", values["max_leaf_nodes"], 2),
        limit("max_depth", values["max_depth"], 1),
        whole_number("min_samples_leaf", least_rows, 1, 2**24),
        count_columns(values["max_features"], len(schema.kinds)),
        rows if is_share(rows) else count_of("max_samples", rows, len(data), "rows") / len(data),
        limit("max_thresholds", values["max_thresholds"], 1),
        whole_number("max_bins", values["max_bins"], 2, MOST_BINS),
        float(l2),
        monotone_directions(values["monotonic_cst"], schema, data.n_classes),
        *interaction_sets(values["interaction_cst"], schema),
    )


def _most_rounds(n_classes: int, learning_rate: float) -> int:
    return int(max(160 / learning_rate, 1500) / max(1, n_classes - 1) ** 0.5)
