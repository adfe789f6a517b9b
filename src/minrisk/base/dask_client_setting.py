"""For models whose fit can be spread over a cluster."""

import copy
from typing import Any, Self

from sklearn.base import BaseEstimator

from minrisk.base.estimators import Model
from minrisk.core.running.cluster import sending_once
from minrisk.core.typing import TableLike, VectorLike
from minrisk.tables.dataset import Dataset


class Clustered(Model):
    """`client` is a connection and not data, so clones share it, and pickles and files lack it."""

    client: Any

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
        *,
        weighting: str | None = None,
        client: Any = None,
    ) -> Self:
        """Learn from a table as it is. A `client` given here serves for this fit alone."""
        own = self.client
        self.client = own if client is None else client
        try:
            return super().fit(X, y, sample_weight, groups, weighting=weighting)
        finally:
            self.client = own

    def _learn(self, data: Dataset) -> Self:
        with sending_once():
            return super()._learn(data)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"client": None}

    def __sklearn_clone__(self) -> Self:
        apart = copy.copy(self)
        apart.client = None
        twin = BaseEstimator.__sklearn_clone__(apart)
        twin.client = self.client
        return twin
