"""What every basis does, and the wrapper that makes one of any other transformer."""

import contextlib
import dataclasses
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import has_fit_parameter

from minrisk.base.estimators import Unsupervised
from minrisk.base.third_party_models import require_model
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.typing import Array, TableLike
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding
from minrisk.tables.frames import as_table
from minrisk.tables.schema import NUMBER, Schema, Table


class Basis(TransformerMixin, Unsupervised):
    """A family supplies `_fit`, `_features` and `_feature_names`."""

    encoding_: Encoding

    def transform(self, X: TableLike) -> Array:
        """The features of these rows, all of them numbers.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of rows × features

        Examples
        --------
        >>> import minrisk as mr
        >>> mr.RadialBasis(2).fit([[0], [1], [9]]).transform([[5]]).shape
        (1, 2)
        """
        return self._expand(self._matrix(X)).matrix

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The name of each column that `transform` gives. `input_features` is ignored."""
        self._require_fitted()
        return np.array(self._feature_names(), object)

    def _expand(self, matrix: Array) -> Table:
        """The table that a linear model takes in place of these rows."""
        return Table(self._features(self.encoding_.apply(matrix)), self._expanded_schema())

    def _expanded_schema(self) -> Schema:
        names = tuple(self._feature_names())
        return Schema(names, (NUMBER,) * len(names), {})

    def _sources(self) -> Array | None:
        """The column that each of the expanded ones comes from, if each comes from just one."""
        return None

    def _features(self, encoded: Array) -> Array:
        raise NotImplementedError

    def _feature_names(self) -> list[str]:
        raise NotImplementedError

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        names = self.get_feature_names_out().tolist()
        return [f"It has {len(names):,} features."], {"features": names}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.encoding_.check(self.schema_)


@dataclasses.dataclass(eq=False, repr=False)
class ForeignBasis(Basis):
    """Gives another library's transformer complete numbers, in their own units, and indicators."""

    transformer: Any

    def _fit(self, data: Dataset) -> None:
        self.encoding_ = Encoding.learn(data.table, data.weights).in_given_units()
        self.transformer_ = clone(self.transformer)
        inputs = self.encoding_.in_column_order(data.table.matrix)
        takes_weights = has_fit_parameter(self.transformer, "sample_weight")
        is_weighted = takes_weights and (data.weights != 1).any()
        weights = {"sample_weight": data.weights} if is_weighted else {}
        try:
            self.transformer_.fit(inputs, None, **weights)
        except TypeError, ValueError:  # its tags do not always say that it needs the target
            self.transformer_ = clone(self.transformer).fit(
                inputs, data.target.as_given(), **weights
            )
            self._needs_target = True
        n_features = self._transformed(inputs[:1]).matrix.shape[1]
        self.names_ = [f"feature {number}" for number in range(1, n_features + 1)]
        if hasattr(self.transformer_, "get_feature_names_out"):
            names = np.array(self.encoding_.names(), object)[self.encoding_.column_order]
            with contextlib.suppress(AttributeError):  # a pipeline may hold a step that has none
                self.names_ = list(map(str, self.transformer_.get_feature_names_out(names)))

    def _expand(self, matrix: Array) -> Table:
        table = self._transformed(self.encoding_.in_column_order(matrix))
        require(not table.schema.levels, "A basis must give numbers.")
        return Table(table.matrix, self._expanded_schema())

    def _transformed(self, inputs: Array) -> Table:
        return as_table(self.transformer_.transform(inputs), keep_sparse=True)

    def _feature_names(self) -> list[str]:
        return self.names_


def fit_basis(basis: Any, data: Dataset) -> Basis:
    require_model("basis", basis, "transform", "a transformer, such as SplineBasis()")
    unfitted: Basis = clone(basis) if isinstance(basis, Basis) else ForeignBasis(basis)
    return unfitted._learn(dataclasses.replace(data, table=as_table(data.table)))
