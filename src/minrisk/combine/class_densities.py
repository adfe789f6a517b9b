"""One density for each class: of all the columns or, for naive Bayes, of one column."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.base.third_party_models import fit_foreign
from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.smoothers.densities.base import ColumnSummary, Density, column_sets
from minrisk.smoothers.densities.cosine_series import CosineEstimate
from minrisk.smoothers.densities.kernel_estimate import KernelEstimate
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import Schema, Table

_NO_COLUMNS = Schema((), (), {})


class Classes:
    """The training rows of each class, found once for all the densities that are fitted."""

    def __init__(self, data: Dataset) -> None:
        # A density is given its values apart, and reads only weights and groups from these.
        self.data = dataclasses.replace(data, table=Table(np.empty((len(data), 0)), _NO_COLUMNS))
        labels = data.target.values
        ends = np.bincount(labels, minlength=data.n_classes).cumsum()
        self.rows = np.split(labels.argsort(kind="stable"), ends[:-1])
        self.parts = [self.data.take(rows) if len(rows) else None for rows in self.rows]


@dataclasses.dataclass(frozen=True)
class ClassDensities:
    by_class: tuple[Any, ...]  # each has `score_samples`, or is None for a class with no rows

    @classmethod
    def learn(
        cls, density: Any, values: Array, bounds: Array, classes: Classes, is_naive: bool
    ) -> list[ClassDensities]:
        """One of all the columns of `values` or, if naive, one of each.

        Only a lone column may have missing values, whose rows are then passed over.
        """
        is_known = ~np.isnan(values[:, 0])
        summary, sets = ColumnSummary.of(values), column_sets(values.shape[1], is_naive)

        def fit(rows: Array, part: Dataset | None) -> Sequence[Any]:
            if part is None:
                return [None] * len(sets)
            if not is_known[rows].all():
                rows = rows[is_known[rows]]
                # A class in which the column is always missing takes the density of all classes.
                rows = rows if len(rows) else np.flatnonzero(is_known)
                part = classes.data.take(rows)
            own = values.take(rows, axis=0)
            if isinstance(density, Density):
                return density._fit_class(own, part, summary, bounds, is_naive)
            return [fit_foreign(density, own[:, j], None, part.weights, part.groups) for j in sets]

        by_class = map(fit, classes.rows, classes.parts, strict=True)
        return [cls(estimates) for estimates in zip(*by_class, strict=True)]

    def log_densities(self, values: Array) -> Array:
        """Classes × rows."""
        out = np.full((len(self.by_class), len(values)), -np.inf)
        for label, density in enumerate(self.by_class):
            if density is not None and len(values):
                out[label] = density.score_samples(values)
        return out

    def check(self, n_columns: int, n_classes: int) -> None:
        """For a model that is being loaded."""
        ours = KernelEstimate | CosineEstimate | None
        require(
            len(self.by_class) == n_classes and all(isinstance(x, ours) for x in self.by_class),
            "its densities do not match its classes",
        )
        for each in filter(None, self.by_class):
            each.check(n_columns)
