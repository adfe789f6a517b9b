"""Subsamples that are drawn across all partitions, and gathered on the workers."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.estimators import Model
from minrisk.core.typing import Array
from minrisk.dask.column_summary import FrameSummary
from minrisk.dask.partitions import Partitions, Roles
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import Table


def draw_subsamples(
    model: Model,
    partitions: Partitions,
    whole: FrameSummary,
    n_samples: int,
    size: int,
    rng: np.random.Generator,
) -> list[list[Any]]:
    """Lazily, each sample's rows from each partition, which `as_dataset` joins."""
    # Systematic sampling gives each partition its share, to within one row.
    edges = np.r_[0, whole.n_rows.cumsum()] / whole.n_rows.sum() * size
    quotas = np.diff(np.floor(edges + rng.random((n_samples, 1)))).astype(int)
    drawn = partitions.map(_draw, model, np.minimum(quotas, whole.n_rows), int(rng.integers(2**63)))
    return [[each[i] for each in drawn] for i in range(n_samples)]


def _draw(
    number: int, partition: Any, roles: Roles, model: Model, quotas: Array, seed: int
) -> list[Array]:
    """For each sample, some rows with their targets and weights as two more columns."""
    data = roles.read(partition, model)
    rng = np.random.default_rng([seed, number])
    drawn = (np.sort(rng.choice(len(data), quota, replace=False)) for quota in quotas[:, number])
    return [
        np.c_[data.table.matrix[rows], data.target.values[rows], data.weights[rows]]
        for rows in drawn
    ]


def as_dataset(parts: list[Array], whole: FrameSummary) -> Dataset:
    rows, empty = np.vstack(parts), whole.empty_dataset
    targets = rows[:, -2].astype(np.intp if empty.n_classes else float)
    return dataclasses.replace(
        empty,
        table=Table(np.asfortranarray(rows[:, :-2]), empty.table.schema),
        target=dataclasses.replace(empty.target, values=targets),
        weights=rows[:, -1] * whole.weight_factor,
        is_kept=np.ones(len(rows), bool),
    )
