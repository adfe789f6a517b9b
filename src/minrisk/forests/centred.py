"""The centred forest, whose splits ignore the response. It is the easiest for theory."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.dask_client_setting import Clustered
from minrisk.base.estimators import Regressor
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.resamples import Resampling
from minrisk.core.setting_checks import generator
from minrisk.core.typing import Array
from minrisk.forests.leaf_averaging import MeanOfTrees
from minrisk.forests.sampling import tree_seeds
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import Table
from minrisk.trees.growing.record_types import CENTRED
from minrisk.trees.growing.tree_batches import RankedTable, grow_forest
from minrisk.trees.settings import growth_settings


@dataclasses.dataclass(eq=False, repr=False)
class CentredForestRegressor(Regressor, Clustered):
    """A forest that cuts each node in the middle of a random column, whatever the response.

    The middle is that of the node's range of ranks, so no leaf is empty. For uniform columns it
    tends to the middle of the node's box.

    Parameters
    ----------
    max_depth : int, default 6
        A tree has up to 2 to this power of leaves.
    columns : names or positions, optional
        Those that may be drawn. By default, all but categories, which are never cut.
    n_estimators, weighting, random_state, n_jobs, client
        As for `ForestRegressor`.

    Attributes
    ----------
    n_features_in_ : int
        How many columns it was fitted to.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> mr.CentredForestRegressor(columns=[2, 8]).fit(X, y).predict(X[:3]).round()
    array([178.,  92., 185.])
    """

    max_depth: int = 6
    _: dataclasses.KW_ONLY
    columns: Any = None
    n_estimators: int = 100
    random_state: Any = 0
    n_jobs: int | None = None
    client: Any = None

    def _fit(self, data: Dataset) -> None:
        matrix = data.table.matrix
        if self.columns is not None:  # a constant is never cut
            matrix = np.where(
                np.isin(np.arange(matrix.shape[1]), self.schema_.places(self.columns)), matrix, 0
            )
        table = RankedTable.of(
            dataclasses.replace(data, table=Table(matrix, self.schema_)), True, self.n_jobs
        )
        tree = growth_settings(data, "squared_error", max_depth=self.max_depth)
        rule = tree._replace(criterion=CENTRED)
        seeds = tree_seeds(generator(self.random_state), self.n_estimators, self._n_columns)
        every_row = Resampling.of_all(len(data))
        self.trees_, _ = grow_forest(table, data, rule, every_row, seeds, self.n_jobs, self.client)

    def _estimate(self, matrix: Array) -> Array:
        return MeanOfTrees(0, self.n_jobs).estimates(self.trees_, matrix)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        return [f"{len(self.trees_.roots):,} centred trees."], {"n_trees": len(self.trees_.roots)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.trees_.n_classes == 0, "its trees are not of numbers")
        self.trees_.check(self.schema_)
