"""A table as one-byte bins, with what it takes to turn a split on those back into values."""

import dataclasses
from functools import partial

import numpy as np

from minrisk.boosting.bins.level_bins import level_features
from minrisk.boosting.bins.number_bins import find_thresholds, write_bins
from minrisk.core.running.executor import run_tasks
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.trees.growing.record_types import COLUMN


@dataclasses.dataclass(frozen=True)
class Bins:
    """What the features mean. A number has one, and those come first; a category has several."""

    columns: Array  # the trees' COLUMN records
    column_of: Array  # by feature
    thresholds: Array  # numbers × bins: the greatest value in each
    by_level: list[Array]  # for each later feature: see `LevelFeature`
    is_ordered: Array  # by feature
    n_bins: Array  # by feature, counting bin 0


def bin_table(
    data: Dataset, weights: Array, max_bins: int, n_jobs: int | None
) -> tuple[Bins, Array]:
    """With features × rows of bins. Rows of weight 0 are binned as new rows would be."""
    matrix, schema = data.table.matrix, data.table.schema
    columns = np.zeros(matrix.shape[1], COLUMN)
    columns["is_category"] = schema.is_nominal
    numbers, categories = np.flatnonzero(~schema.is_nominal), list(schema.nominal_levels)
    columns["n_values"][categories] = [len(schema.levels[j]) for j in categories]
    learn, work = partial(level_features, data, weights), len(matrix) * len(categories)
    learnt = run_tasks(learn, categories, n_jobs=n_jobs, work=work, label="Binning")
    of_levels = [(j, each) for j, own in zip(categories, learnt, strict=True) for each in own]
    codes = np.empty((len(numbers) + len(of_levels), len(matrix)), np.uint8)
    for row, (_, feature) in enumerate(of_levels, len(numbers)):
        codes[row] = feature.by_row
    thresholds = find_thresholds(matrix, weights, numbers, columns, max_bins, n_jobs)
    if len(numbers):
        write_bins(matrix, numbers, thresholds, columns["n_values"][numbers], codes, n_jobs)
    for row in np.flatnonzero(codes[: len(numbers)].min(axis=1) == 0).tolist():
        is_missing, column = codes[row] == 0, columns[numbers[row]]
        column["has_missing"] = weights[is_missing].any()
        if not column["has_missing"]:
            codes[row, is_missing] = thresholds[row].searchsorted(column["mean"])
    most = [max(each.by_level.max(), each.by_row.max()) for _, each in of_levels]
    bins = Bins(
        columns,
        np.array([*numbers, *(j for j, _ in of_levels)]),
        thresholds,
        [each.by_level for _, each in of_levels],
        np.array([True] * len(numbers) + [each.is_ordered for _, each in of_levels]),
        1 + np.array([*columns["n_values"][numbers], *most], np.int64),
    )
    return bins, codes
