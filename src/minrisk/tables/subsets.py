"""A dataset's rows, chosen or reordered."""

import dataclasses

import numpy as np

from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import number_groups


def data_in(data: Dataset, rows: Array) -> Dataset:
    """These rows, as if no others had been given."""
    return dataclasses.replace(
        data,
        table=data.table.take(rows),
        target=data.target.take(rows),
        weights=data.weights[rows],
        groups=None if data.groups is None else number_groups(data.groups[rows]),
        is_kept=np.ones(len(rows), bool),
    )


def sorted_rows(data: Dataset) -> Array:
    """An order that is the same however the rows came: by target, then values, then weight."""
    return np.lexsort((data.weights, *data.table.matrix.T, data.target.values))
