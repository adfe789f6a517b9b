"""A classifier from any regressor."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.base.third_party_models import fit_foreign, require_model
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.running.executor import run_in_turn
from minrisk.core.typing import Array, Costs
from minrisk.smoothers.kernels.estimators import KernelRegressor
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding


@dataclasses.dataclass(eq=False, repr=False)
class PlugInClassifier(Classifier):
    """Regresses each class's 0/1 indicator on the columns, and takes the fits as probabilities.

    The fits are clipped at 0 and divided by their sum. Two classes need only one regression.

    Parameters
    ----------
    regressor : estimator, default KernelRegressor()
        Any regressor. minrisk's get the table as it is. Others get its numbers in their own units,
        with missing values filled in and categories as indicators.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    regressors_ : tuple
        The fitted regressor of each class or, for two classes, of the second.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = mr.PlugInClassifier(mr.LinearRegression()).fit(X, y)
    >>> model.predict_proba([[6.0, 2.9, 4.9, 1.6]]).round(2)
    array([[0.03, 0.45, 0.52]])
    """

    regressor: Any = None
    _: dataclasses.KW_ONLY
    costs: Costs | None = None

    def _fit(self, data: Dataset) -> None:
        regressor = KernelRegressor() if self.regressor is None else self.regressor
        require_model("regressor", regressor, "predict", "a regressor, such as KernelRegressor()")
        require(not is_classifier(regressor), f"regressor must be a regressor; got {regressor!r}.")
        is_ours = isinstance(regressor, Model)
        self.encoding_ = (
            None if is_ours else Encoding.learn(data.table, data.weights).in_given_units()
        )
        inputs = self.encoding_ and self.encoding_.in_column_order(data.table.matrix)
        # They will be given a matrix to score, so they must not learn from the table's source.
        plain = dataclasses.replace(data, table=dataclasses.replace(data.table, source=None))

        def fit(label: int) -> Any:
            y = 1.0 * (data.target.values == label)
            if is_ours:
                return clone(regressor)._learn(plain.with_response(y))
            return fit_foreign(regressor, inputs, y, data.weights, data.groups)

        labels = range(data.n_classes == 2, data.n_classes)
        self.regressors_ = tuple(run_in_turn(fit, labels, None, "Fitting"))

    def _estimate(self, matrix: Array) -> Array:
        if self.encoding_ is None:
            fits = np.hstack([each._estimate(matrix) for each in self.regressors_])
        else:
            inputs = self.encoding_.in_column_order(matrix)
            fits = np.column_stack([each.predict(inputs) for each in self.regressors_])
        fits = np.maximum(np.c_[1 - fits, fits] if self._n_classes == 2 else fits, 0)
        fits[~fits.any(axis=1)] = 1
        return fits / fits.sum(axis=1, keepdims=True)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections: list[Section] = []
        facts: dict[str, Any] = {}
        labels = self.classes_[-len(self.regressors_) :].tolist()
        for label, regressor in zip(labels, self.regressors_, strict=True):
            own, facts[str(label)] = regressor._explain() if self.encoding_ is None else ([], {})
            sections += [f"The probability of {label!r} is from {regressor!r}.", *own]
        return sections, {"regressors": facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(
            self.encoding_ is None
            and len(self.regressors_) == self._n_classes - (self._n_classes == 2)
            and all(
                isinstance(each, Regressor) and each.schema_ == self.schema_
                for each in self.regressors_
            ),
            "its regressors do not match its classes and columns",
        )
