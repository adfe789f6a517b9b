"""The training rows as distinct points, each with what it loses under each decision."""

from typing import NamedTuple

import numpy as np

from minrisk.core.typing import Array
from minrisk.distances.distinct import number_distinct
from minrisk.tables.dataset import Dataset


class Regrets(NamedTuple):
    rows: Array  # the first row at each point
    by_class: Array  # points × classes: the loss beyond that of the point's best decision
    unavoidable: float  # the loss of those best decisions, which no rule can beat

    @classmethod
    def of(cls, matrix: Array, data: Dataset) -> "Regrets":
        points, rows = number_distinct(np.where(np.isnan(matrix), np.nan, matrix + 0.0))
        cells, shape = points * data.n_classes + data.target.values, (len(rows), data.n_classes)
        weights = np.bincount(cells, data.weights, shape[0] * shape[1]).reshape(shape)
        losses = weights @ (1 - np.eye(data.n_classes) if data.costs is None else data.costs)
        least = losses.min(axis=1)
        return cls(rows, losses - least[:, None], float(least.sum()))
