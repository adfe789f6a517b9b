"""What every estimator does, whatever its method.

A family supplies `_fit`, which learns from a `Dataset`, and `_estimate`, which gives probabilities
or means for a matrix in the model's terms. Settings are dataclass fields, and all that is learnt is
in attributes that end in an underscore.
"""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from minrisk.base.conformal_quantiles import ConformalIntervals, ConformalSets
from minrisk.core.costs import bayes_rule
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.losses import Loss, loss_for
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.setting_checks import check_level
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.core.weighting import AUTO, COUNTS
from minrisk.tables.column_matching import conform
from minrisk.tables.dataset import Dataset
from minrisk.tables.derived_columns import with_derived_columns
from minrisk.tables.frames import as_table
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.schema import Schema, Table
from minrisk.tables.targets import (
    Target,
    read_known_labels,
    read_labels,
    read_response,
    read_weights,
    require_length,
)
from minrisk.tables.training_summary import TrainingSummary


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class SharedSettings:
    weighting: str = "auto"


class Model(SharedSettings, BaseEstimator):
    weighting_ = COUNTS  # for files that lack it
    #: How its columns were written, if the command line read them from a file.
    dialects_: Mapping[str, Dialect] = MappingProxyType({})
    #: What its intervals or sets are made from, if `compare` or `conformal` gave it any.
    conformal_: ConformalIntervals | ConformalSets | None = None
    #: What drift is measured against. The fits inside folds and ensembles have none.
    training_summary_: TrainingSummary | None = None
    schema_: Schema
    target_name_: str | None

    _needs_target = True

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
        *,
        weighting: str | None = None,
    ) -> Self:
        """Learn from a table as it is, with any text, dates and missing values.

        Parameters
        ----------
        X : table
            A pandas, polars or Arrow frame, or an array of rows.
        y : array
            Each row's class or number.
        sample_weight : array, optional
            A weight for each row.
        groups : array, optional
            A label for each row. A group stays whole in every fold and resample.
        weighting : {"auto", "counts", "sampling"}, optional
            What the weights are, for this fit alone. By default the model's own setting decides.

        Returns
        -------
        self
            The model, fitted.
        """
        require(
            y is not None or not self._needs_target,
            f"{type(self).__name__} requires y to be passed, but the target y is None.",
        )
        data = self._read(X, self._read_target(y), sample_weight, groups)
        data = data.weighed(self.weighting if weighting is None else weighting)
        return self._learn(data)._summarise(data)

    def _summarise(self, data: Dataset) -> Self:
        """For a model that the user gets, from the rows that it was fitted to."""
        if isinstance(self, Classifier | Regressor):
            self.training_summary_ = TrainingSummary.of(data)
        return self

    def _read(
        self,
        X: TableLike,
        target: Target | None,
        sample_weight: VectorLike | None,
        groups: VectorLike | None,
    ) -> Dataset:
        """Under the model's own costs and loss."""
        costs, loss = getattr(self, "costs", None), getattr(self, "loss", None)
        return Dataset.read(
            X, target, costs, sample_weight, groups, self._keeps_sparse(False), loss
        )

    def _fit_to(self, data: Dataset) -> Self:
        """`fit`, to rows that are read already, with their times and their kind of weights."""
        return self._learn(self._reread(data))

    def _reread(self, data: Dataset) -> Dataset:
        own = self._read(data.table, data.target, data.weights, data.groups)
        is_ordered = data.times is not None and data.times.min() < data.times.max()
        times = data.times if is_ordered else None
        return dataclasses.replace(own, times=times).weighed(data.weighting)

    @staticmethod
    def _for_tuning(data: Dataset) -> Dataset:
        return dataclasses.replace(data, loss=data.loss.for_tuning(len(data)))

    def _learn(self, data: Dataset) -> Self:
        data = self._for_tuning(data)
        return self._learn_by(data, lambda blank: blank._fit(data))

    def _learn_by(self, data: Dataset, fit: Callable[[Self], None]) -> Self:
        # Learning on a blank copy leaves no stale attribute, and no half-made model after an error.
        blank = copy.copy(self)
        for name in self.learnt():
            delattr(blank, name)
        blank._remember(data)
        fit(blank)
        self.__dict__ = dict(vars(blank))
        return self

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = dict(vars(self))
        return twin

    def learnt(self) -> dict[str, Any]:
        """The attributes that `fit` set."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            self._require_fitted()
        if not name.startswith("_") and (advice := self._instead_of(name)):
            raise AttributeError(f"This {type(self).__name__} has no {name!r}. {advice}")
        return object.__getattribute__(self, name)

    def _instead_of(self, name: str) -> str:
        """What to do about an attribute that it lacks, if users are likely to look for it."""
        if name in ("prediction_interval", "prediction_set") and hasattr(type(self), name):
            return "Get a copy that has it from conformal(model, X, y)."
        return ""

    @property
    def n_features_in_(self) -> int:
        """How many columns it was fitted to."""
        return len(self.schema_.as_given.kinds)

    @property
    def _n_columns(self) -> int:
        """Of the matrix that it works on, which has any derived columns too."""
        return len(self.schema_.kinds)

    @property
    def feature_names_in_(self) -> Array:
        """Their names, if they had any."""
        if (names := self.schema_.as_given.names) is None:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _require_fitted(self) -> None:
        if "schema_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _keeps_sparse(self, as_fitted: bool) -> bool:
        """Whether it takes sparse rows as they are: as it was fitted, or as it is now set."""
        return False

    def _matrix(self, X: TableLike) -> Array:
        self._require_fitted()
        name = type(self).__name__
        derived = with_derived_columns(X, self.schema_, name, self.dialects_)
        matrix = conform(derived, self.schema_, name, self._keeps_sparse(True), self.dialects_)
        self._warn_of_drift(matrix, X)
        return matrix

    def _table(self, X: TableLike) -> Table:
        """X, read and warned of once, for several calls or several models inside this one."""
        return Table(self._matrix(X), self.schema_, is_fold=True).read_from(X)

    @property
    def _columns_read(self) -> list[int]:
        """Those of the matrix that new rows must have."""
        return list(range(self._n_columns))

    def _warn_of_drift(self, matrix: Array, X: TableLike) -> None:
        """A `Table` is minrisk's own: a fold, a grid for a figure, or rows checked already."""
        summary = self.training_summary_
        if summary is None or isinstance(X, Table) or not isinstance(matrix, np.ndarray):
            return
        if suspects := summary.suspect_columns(matrix):
            read = sorted({*suspects} & {*self._columns_read})
            summary.warn_of_drift(matrix, read, X, self.schema_)

    def _read_again(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None,
        groups: VectorLike | None = None,
        weighting: str = AUTO,
    ) -> Dataset:
        """Rows, with labels unless `y` is None, in the columns, levels and classes of training."""
        table = Table(self._matrix(X), self.schema_).read_from(X)
        target = None if y is None else self._read_known_target(y)
        data = Dataset.read(table, target, None, sample_weight, groups, keep_sparse=True)
        loss = data.loss if target is None else self._own_loss.for_tuning(len(data))
        data = dataclasses.replace(data, table=table.take(data.is_kept), loss=loss)
        return data.weighed(self.weighting_ if weighting == AUTO else weighting)

    def _read_training_rows(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None,
        groups: VectorLike | None = None,
    ) -> Dataset:
        """The same, for what needs the very numbers that the model was fitted to."""
        require(
            all(origin.words is None for origin in self.schema_.origins),
            "This needs the training rows as they were fitted, but their text was scored by fits "
            "to other rows, which the model does not keep.",
        )
        return self._read_again(X, y, sample_weight, groups)

    @property
    def _own_loss(self) -> Loss:
        name, costs = getattr(self, "loss", None), getattr(self, "cost_matrix_", None)
        return loss_for(name, self._n_classes > 0, costs)

    def _read_known_target(self, y: VectorLike) -> Target | None:
        return self._read_target(y)

    def _remember(self, data: Dataset) -> None:
        self.schema_, self.target_name_ = data.table.schema, data.target.name
        self.weighting_ = data.weighting

    def _check_learnt(self) -> None:
        """Raise unless what was read from a file is safe to use. Families extend this."""
        self.schema_.check()
        for name, dialect in self.dialects_.items():
            require(
                isinstance(name, str) and isinstance(dialect, Dialect),
                "its dialects are not by column",
            )
            dialect.check()
        require(isinstance(self.target_name_, str | None), "its target's name is not text")
        if self.conformal_ is not None:
            self.conformal_.check(self._n_columns, self._n_classes)
        if self.training_summary_ is not None:
            self.training_summary_.check(self.schema_)

    @property
    def _n_classes(self) -> int:
        """0 for a regressor."""
        return 0

    def _read_target(self, y: VectorLike) -> Target | None:
        """None for a model that learns without one."""
        return None

    def _fit(self, data: Dataset) -> None:
        raise NotImplementedError

    def _estimate(self, matrix: Array) -> Array:
        """Rows × classes of probabilities, or one column of means."""
        raise NotImplementedError

    def _estimate_from(self, X: TableLike) -> Array:
        matrix = self._matrix(X)
        require_memory(8 * matrix.shape[0] * self._n_classes, "An answer for each row")
        return self._estimate(matrix)

    def _score(self, metric: Any, X: TableLike, y: VectorLike, sample_weight: VectorLike) -> float:
        predicted, target = self.predict(X), self._read_target(y)
        assert target is not None
        require_length(target.values, len(predicted), "y")
        weights = read_weights(sample_weight, len(predicted))
        return metric(target.as_given(), predicted, sample_weight=weights)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        """What suits this model to show: for people, and as plain data."""
        raise NotImplementedError


class Unsupervised(Model):
    _needs_target = False

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
        *,
        weighting: str | None = None,
    ) -> Self:
        """Learn from a table as it is. Unless the model says otherwise, `y` is ignored."""
        return super().fit(X, y, sample_weight, groups, weighting=weighting)


class Classifier(ClassifierMixin, Model):
    costs: Costs | None
    classes_: Array
    cost_matrix_: Array | None
    #: The indices of `classes_` in their declared order, if the target had one.
    class_order_: Array | None = None

    def predict_proba(self, X: TableLike) -> Array:
        """Each row's probability of each of `classes_`."""
        return self._estimate_from(X)

    def predict(self, X: TableLike) -> Array:
        """Each row's class of least expected cost: without `costs`, the most probable."""
        return self._decide(self._estimate_from(X))

    def score(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> float:
        """The share of the rows that it predicts rightly, as scikit-learn's searches expect."""
        from sklearn.metrics import accuracy_score

        return self._score(accuracy_score, X, y, sample_weight)

    @available_if(lambda self: self.conformal_ is not None)
    def prediction_set(self, X: TableLike, level: float = 0.95) -> Array:
        """The classes that cannot be ruled out. The models of `compare` and `conformal` have this.

        Parameters
        ----------
        X : table
        level : float
            Of the rows of each class, at least about this share have it in their set.

        Returns
        -------
        ndarray of rows × `classes_`
            True for the classes in the row's set, which is never empty.

        Examples
        --------
        >>> import minrisk as mr
        >>> X, y = [[x] for x in range(60)], ["low"] * 30 + ["high"] * 30
        >>> model = mr.conformal(mr.ForestClassifier(), X, y)
        >>> model.classes_[model.prediction_set([[5]], 0.9)[0]].tolist()
        ['low']
        """
        assert isinstance(self.conformal_, ConformalSets)
        return self.conformal_.members(self._graded_from(X), check_level(level))

    def _graded_from(self, X: TableLike) -> Array:
        """What calibration starts from: probabilities, or else the nearest thing to them."""
        return self._estimate_from(X)

    def _decide(self, probabilities: Array) -> Array:
        return self.classes_[bayes_rule(probabilities, self.cost_matrix_)]

    @property
    def _n_classes(self) -> int:
        return len(self.classes_)

    def _read_target(self, y: VectorLike) -> Target:
        return read_labels(y)

    def _read_known_target(self, y: VectorLike) -> Target:
        return read_known_labels(y, self.classes_, self.class_order_)

    def _remember(self, data: Dataset) -> None:
        super()._remember(data)
        assert data.target.classes is not None
        self.classes_, self.cost_matrix_ = data.target.classes, data.loss.costs
        self.class_order_ = data.target.order

    def _check_learnt(self) -> None:
        super()._check_learnt()
        n_classes, costs = len(self.classes_), self.cost_matrix_
        require(self.classes_.ndim == 1 and n_classes, "it has no list of classes")
        require(costs is None or costs.shape == (n_classes,) * 2, "its costs miss its classes")
        order = self.class_order_
        require(
            order is None or (order.dtype.kind == "i" and sorted(order) == [*range(n_classes)]),
            "its order of classes is no order",
        )


class Regressor(RegressorMixin, Model):
    def predict(self, X: TableLike) -> Array:
        """Each row's estimated mean."""
        return self._estimate_from(X)[:, 0]

    def score(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> float:
        """The R² of its predictions, as scikit-learn's searches expect."""
        from sklearn.metrics import r2_score

        return self._score(r2_score, X, y, sample_weight)

    @available_if(lambda self: self.conformal_ is not None)
    def prediction_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Bounds on a new row's own value. The models of `compare` and `conformal` have this.

        Parameters
        ----------
        X : table
        level : float
            About this share of rows like the training ones lie within their bounds.

        Returns
        -------
        ndarray of rows × 2
            A bound is infinite if the training rows were too few for the level.

        Examples
        --------
        >>> import minrisk as mr
        >>> X, y = [[x % 2] for x in range(99)], [10 * (x % 2) + x % 3 for x in range(99)]
        >>> model = mr.conformal(mr.TreeRegressor(), X, y)
        >>> model.prediction_interval([[0], [1]], 0.9).round().tolist()
        [[0.0, 2.0], [10.0, 12.0]]
        """
        intervals, level, matrix = self.conformal_, check_level(level), None
        assert isinstance(intervals, ConformalIntervals)
        if intervals.needs_columns:
            X = self._table(X)
            matrix = as_table(X).matrix
        return intervals.bounds(matrix, self.predict(X), level)

    def _read_target(self, y: VectorLike) -> Target:
        return read_response(y)
