"""One density for each class: of all the columns or, for naive Bayes, of a few of them."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.third_party_models import fit_foreign
from minrisk.core.errors import require
from minrisk.core.typing import Array
from minrisk.smoothers.densities.base import ColumnSummary, Density
from minrisk.smoothers.densities.cosine_series import CosineEstimate
from minrisk.smoothers.densities.density_evaluation import KernelEstimate, KernelMarginals
from minrisk.tables.dataset import Dataset
from minrisk.tables.moments import row_blocks
from minrisk.tables.schema import Schema, Table

_NO_COLUMNS = Schema((), (), {})
_FEW_CLASSES = 32  # with more, fewer rows are scored at once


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
    by_class: tuple[Any, ...]  # None for a class with no rows

    @classmethod
    def learn(
        cls, density: Any, values: Array, bounds: Array, classes: Classes, is_naive: bool
    ) -> ClassDensities:
        """Only a lone column may have missing values, whose rows are then passed over."""
        is_known, summary = ~np.isnan(values[:, 0]), ColumnSummary.of(values)

        def fit(rows: Array, part: Dataset | None) -> Any:
            if part is None:
                return None
            if not is_known[rows].all():
                rows = rows[is_known[rows]]
                # A class in which the column is always missing takes the density of all classes.
                rows = rows if len(rows) else np.flatnonzero(is_known)
                part = classes.data.take(rows)
            own = values.take(rows, axis=0)
            if isinstance(density, Density):
                return density._fit_class(own, part, summary, bounds, is_naive)
            return fit_foreign(density, own, None, part.weights, part.groups)

        return cls(tuple(map(fit, classes.rows, classes.parts, strict=True)))

    @property
    def n_columns(self) -> int:
        """Of naive densities. Another library's have one each."""
        first = next((each for each in self.by_class if each is not None), None)
        if isinstance(first, CosineEstimate):
            return len(first.ranges)
        return len(first.widths) if isinstance(first, KernelMarginals) else 1

    def log_densities(self, values: Array) -> Array:
        """Classes × rows. Where an estimate has factors, up to a constant in each row."""
        out = np.full((len(self.by_class), len(values)), -np.inf)
        present = {k: each for k, each in enumerate(self.by_class) if each is not None}
        for rows in row_blocks(len(values), values.shape[1] * (1 + len(present) // _FEW_CLASSES)):
            logs = np.array([_log_factors(each, values[rows]) for each in present.values()])
            out[[*present], rows] = logs[:, 0] if logs.shape[1] == 1 else _sum_of_factors(logs)
        return out

    def check(self, n_columns: int, n_classes: int) -> None:
        """For a model that is being loaded."""
        ours = KernelEstimate | KernelMarginals | CosineEstimate | None
        require(
            len(self.by_class) == n_classes
            and any(self.by_class)
            and all(isinstance(x, ours) for x in self.by_class),
            "its densities do not match its classes",
        )
        for each in filter(None, self.by_class):
            each.check(n_columns)


def _log_factors(density: Any, values: Array) -> Array:
    """Factors × rows."""
    if isinstance(density, KernelMarginals | CosineEstimate):
        return density.log_factors(values)
    return density.score_samples(values)[None]


def _sum_of_factors(logs: Array) -> Array:
    """From classes × factors × rows, which it overwrites."""
    logs -= logs.max(axis=0)  # so that one far value does not drown the others in rounding
    np.fmin(logs, 0, out=logs)  # a missing value says nothing
    while (half := logs.shape[1] // 2) > 0:  # the rounding of `sum` would depend on the batch
        logs[:, :half] += logs[:, -half:]
        logs = logs[:, :-half]
    return logs[:, 0]
