"""Columns that say almost the same thing, such as the shares of owners and of renters.

A model may give such twins large effects that cancel. Moving one alone then makes rows that cannot
exist, and both look important. So the report moves them together, under the first one's name.
"""

import dataclasses

import numpy as np
from scipy.stats import rankdata

from minrisk.core.typing import Array
from minrisk.interpret.cell_replacement import ModelRows
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import BOOLEAN, NUMBER

_LEAST_CORRELATION, _MOST_ROWS = 0.98, 2000


def first_twins(data: Dataset) -> Array:
    """For each column, the first of its twins by Spearman's correlation, or else itself."""
    kinds = data.table.schema.kinds
    firsts = np.arange(len(kinds))
    if data.table.is_sparse:
        return firsts
    numbers = np.flatnonzero([kind in (NUMBER, BOOLEAN) for kind in kinds])
    rows = np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS]
    ranks = _centred_ranks(data.table.matrix[np.ix_(rows, numbers)])
    norms = np.linalg.norm(ranks, axis=0)
    are_twins = np.abs(ranks.T @ ranks) > _LEAST_CORRELATION * np.outer(norms, norms)
    is_free = np.ones(len(numbers), bool)
    for j, is_twin in zip(numbers, are_twins, strict=True):
        if firsts[j] == j:
            firsts[numbers[is_twin & is_free]] = j
            is_free &= ~is_twin
    return firsts


def twins_of(j: int, firsts: Array) -> list[int]:
    return [k for k in np.flatnonzero(firsts == j).tolist() if k != j]


def in_step(rows: ModelRows, j: int, twins: list[int]) -> ModelRows:
    """The twins become part of column j, each with the value that has the same rank."""
    matrix, sources = rows.matrix.copy(), rows.sources.copy()
    ranks = _centred_ranks(rows.columns[j].values)
    for twin in twins:
        values, own = rows.columns[twin].values, np.flatnonzero(rows.sources == twin)
        ascending = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        shares = 0.5 + np.sign(ranks @ _centred_ranks(values)) * ranks
        donors = ascending[(shares * len(ascending)).astype(np.intp)]
        matrix[:, own], sources[own] = rows.matrix[np.ix_(donors, own)], j
    return dataclasses.replace(rows, matrix=matrix, sources=sources)


def _centred_ranks(values: Array) -> Array:
    """Down the rows, between −1/2 and 1/2. A missing value has 0."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nan_to_num(rankdata(values, axis=0, nan_policy="omit") / (counts + 1) - 0.5)
