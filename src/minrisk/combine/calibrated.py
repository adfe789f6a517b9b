"""A model with a correction that was learnt from its held-out estimates."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from minrisk.base.calibration import Adjustment, Calibration
from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.base.model_adapter import estimates_of, fit_copy, graded_estimates_of
from minrisk.combine.ensemble_members import checked
from minrisk.core.display import Section, figure
from minrisk.core.errors import require
from minrisk.core.folds import Fold, tested_rows
from minrisk.core.losses import SquaredLog
from minrisk.core.running.executor import run_in_turn
from minrisk.core.setting_checks import flag, is_amount
from minrisk.core.typing import Array, Costs, TableLike
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.linear.poisson import PoissonRegression
from minrisk.tables.dataset import Dataset
from minrisk.tables.schema import Table
from minrisk.trees.estimators import FittedTree

#: On the log scale, an estimate may pass the training range by this share of it.
_MOST_EXTRAPOLATION = 0.1
_PRIVATE_LENT = "_decisions", "_has_valid_inference"
_NOT_LENT = "client", "loss", "refit_leaves"  # the last would void the calibration


@dataclasses.dataclass(eq=False, repr=False)
class Calibrated(Model):
    """Whatever it lacks, such as `rules` or `coef_`, is taken from the model inside."""

    estimator: Any = None
    _: dataclasses.KW_ONLY
    cv: Any = 5
    random_state: Any = 0

    def __getattr__(self, name: str) -> Any:
        if self._lends(name) and hasattr(vars(self).get("estimator_"), name):
            return getattr(self._lender(), name)
        return super().__getattr__(name)

    def _lends(self, name: str) -> bool:
        return name in _PRIVATE_LENT or not (name.startswith("_") or name in _NOT_LENT)

    def _lender(self) -> Any:
        """The model inside. A tree's nodes are corrected, so its rules agree with `predict`."""
        if not isinstance(self.estimator_, FittedTree):
            return self.estimator_
        twin: Any = copy.copy(self.estimator_)
        twin.tree_ = dataclasses.replace(
            twin.tree_, estimates=self._corrected(twin.tree_.estimates)
        )
        if isinstance(self, Classifier):
            twin.cost_matrix_ = self.cost_matrix_
        return twin

    def _keeps_sparse(self, as_fitted: bool) -> bool:
        return True

    def _fit(self, data: Dataset) -> None:
        self._fit_estimator(data, fit_copy)
        self._calibrate(data, data.folds_or_only_row(self.cv, self.random_state))

    def _calibrate(self, data: Dataset, folds: Sequence[Fold]) -> Array:
        """Learn the correction, and return the folds' estimates with it, end to end."""

        def estimate(fold: Fold) -> Array:
            uncorrected = clone(self)._fit_uncorrected(data.take(fold.train))
            return uncorrected._estimate_from(data.table.take(fold.test))

        held_out = np.concatenate(run_in_turn(estimate, folds, None, "Calibrating"))
        self.calibration_: Any = self._calibration_for(held_out, data, tested_rows(folds))
        return self.calibration_.apply(held_out)

    def _fit_uncorrected(
        self, data: Dataset, fit: Callable[[Any, Dataset], Any] = fit_copy
    ) -> Self:
        """`fit` fits the model inside, and may reuse work that is done."""
        own = self._read(data.table, data.target, None, None)
        return self._learn_by(own, lambda blank: blank._fit_estimator(data, fit))

    def _fit_estimator(self, data: Dataset, fit: Callable[[Any, Dataset], Any]) -> None:
        default = (ForestClassifier if data.n_classes else ForestRegressor)()
        given = default if self.estimator is None else self.estimator
        self.estimator_: Any = fit(checked("estimator", given, data), data)
        self.calibration_ = None

    def _calibration_for(self, held_out: Array, data: Dataset, rows: Array) -> Any:
        raise NotImplementedError

    def _inner_estimates(self, X: TableLike) -> Array:
        raise NotImplementedError

    def _corrected(self, estimates: Array) -> Array:
        return estimates if self.calibration_ is None else self.calibration_.apply(estimates)

    def _estimate_from(self, X: TableLike) -> Array:
        self._require_fitted()
        is_ours = isinstance(self.estimator_, Model)
        return self._corrected(self._inner_estimates(self._table(X) if is_ours else X))

    def _estimate(self, matrix: Array) -> Array:
        return self._estimate_from(Table(matrix, self.schema_, is_fold=True))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        inner = self.estimator_
        require(
            isinstance(inner, Classifier | Regressor)
            and (inner._n_classes, inner.schema_.kinds) == (self._n_classes, self.schema_.kinds)
            and isinstance(self.calibration_, Calibration if self._n_classes else Adjustment),
            "the model inside it does not match its columns and classes",
        )


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class CalibratedClassifier(Classifier, Calibrated):
    """A classifier whose probabilities are corrected by its held-out ones, and are never 0.

    Parameters
    ----------
    estimator : any classifier, by default a forest
        It need not give probabilities of its own. Another library's gets X as it was passed.
    cv : int, splitter or (train, test) pairs, default 5
        The folds that give the held-out predictions.
    costs : {(actual, predicted): cost}, optional
        Drive the decisions. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the folds.

    Attributes
    ----------
    estimator_ : model
        Fitted to all the rows. Its attributes and methods can be reached through this one.
    classes_ : array
        The classes, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv").drop_nulls()
    >>> X, y = table.drop("species"), table["species"]
    >>> model = mr.CalibratedClassifier(mr.TreeClassifier(prune=None)).fit(X, y)
    >>> bool(model.estimator_.predict_proba(X).min() > 0), bool(model.predict_proba(X).min() > 0)
    (False, True)
    """

    costs: Costs | None = None

    def predict_log_proba(self, X: TableLike) -> Array:
        """The logs of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @available_if(lambda self: hasattr(self.estimator_, "confidence_interval"))
    def confidence_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Those of `estimator_`, if it has them, stretched to hold the corrected probabilities."""
        bounds, middles = self.estimator_.confidence_interval(X, level), self.predict_proba(X)
        lower, upper = np.minimum(bounds[..., 0], middles), np.maximum(bounds[..., 1], middles)
        return np.stack([lower, upper], axis=2)

    def _calibration_for(self, held_out: Array, data: Dataset, rows: Array) -> Calibration:
        if len(rows) == 0:
            return Calibration.unlearnt(data.n_classes, len(data))
        return Calibration.learn(held_out, data.target.values[rows], data.weights[rows])

    def _inner_estimates(self, X: TableLike) -> Array:
        return graded_estimates_of(self.estimator_, X, self.classes_)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = self._lender()._explain()
        slope = self.calibration_.slope
        text = f"Its probabilities are calibrated, with a slope of {figure(slope, 3)}."
        return [*sections, text], facts | {"calibration_slope": slope}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.calibration_.check(self._n_classes)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class CalibratedRegressor(Regressor, Calibrated):
    """A regressor, fitted to the target or to its log, and aimed at a loss by its held-out errors.

    From the log scale, predictions are multiplied by the factor that makes their mean right. For
    the absolute or a quantile loss, they are moved to that quantile of the errors instead.
    A `PoissonRegression` with no exposure gets a ceiling, a little above the target's range.

    Parameters
    ----------
    estimator : any regressor, by default a forest
        Another library's gets X as it was passed.
    log_scale : bool
        Fit it to log(y), or to log(1 + y) if y has zeros or the loss is "squared-log".
    loss : {"squared", "absolute", "squared-log", "poisson", "quantile:0.9"}, optional
        What the predictions aim at. By default it is the squared error, and so the mean.
    cv : int, splitter or (train, test) pairs, default 5
        The folds that give the held-out predictions.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the folds.

    Attributes
    ----------
    estimator_ : model
        Fitted to all the rows. Its attributes and methods can be reached through this one.

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv").drop_nulls()
    >>> X, y = table.drop("body_mass_g"), table["body_mass_g"]
    >>> ceiling = mr.CalibratedRegressor(mr.LinearRegression(), loss="quantile:0.9").fit(X, y)
    >>> round((y <= ceiling.predict(X)).mean(), 1)
    0.9
    """

    log_scale: bool = False
    loss: str | None = None

    ceiling_ = None  # on its estimates, if they need one

    @available_if(lambda self: self.ceiling_ is not None)
    def confidence_interval(self, X: TableLike, level: float = 0.95) -> Array:
        """Those of `estimator_`, stretched down to hold a mean that the ceiling has capped."""
        bounds = self.estimator_.confidence_interval(X, level)
        return bounds.clip(max=[self.ceiling_, np.inf])

    def _lends(self, name: str) -> bool:
        is_in_logs = (
            name.endswith(("_interval", "_effects")) and vars(self).get("log_limits_") is not None
        )
        return super()._lends(name) and not is_in_logs

    def _fit_estimator(self, data: Dataset, fit: Callable[[Any, Dataset], Any]) -> None:
        self.log_limits_: tuple[float, float] | None = None
        self.offset_ = 0.0
        if flag("log_scale", self.log_scale):
            y = data.target.values
            require(y.min() >= 0, "The log scale needs a target with no negative values.")
            self.offset_ = float(y.min() == 0 or isinstance(data.loss, SquaredLog))
            logs = np.log(y + self.offset_)
            reach = _MOST_EXTRAPOLATION * np.ptp(logs)
            self.log_limits_ = float(logs.min() - reach), float(logs.max() + reach)
            data = data.with_response(logs)
        super()._fit_estimator(data, fit)
        is_poisson = isinstance(self.estimator_, PoissonRegression)
        if is_poisson and self.estimator_.exposure is None and not self.log_scale:
            self.ceiling_ = _ceiling_for(data)

    def _calibration_for(self, held_out: Array, data: Dataset, rows: Array) -> Adjustment:
        if len(rows) == 0:
            return Adjustment()
        actual, weights = data.target.values[rows], data.weights[rows]
        return Adjustment.learn(held_out, actual, weights, data.loss, self.log_scale)

    @property
    def _changes_estimates(self) -> bool:
        return self.log_scale or self.ceiling_ is not None or self.calibration_ != Adjustment()

    def _inner_estimates(self, X: TableLike) -> Array:
        return estimates_of(self.estimator_, X, None)

    def _corrected(self, estimates: Array) -> Array:
        if self.log_limits_ is not None:
            estimates = np.maximum(np.exp(estimates.clip(*self.log_limits_)) - self.offset_, 0)
        if self.ceiling_ is not None:
            estimates = np.minimum(estimates, self.ceiling_)
        return super()._corrected(estimates)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = self.estimator_._explain()
        factor, shift = self.calibration_.factor, self.calibration_.shift
        steps = [] if self.ceiling_ is None else [f"capped at {figure(self.ceiling_)}"]
        steps += [f"multiplied by {figure(factor)}"] * (factor != 1)
        steps += [f"moved by {figure(shift)}"] * (shift != 0)
        if is_log := self.log_limits_ is not None:
            scale = "log(1 + y)" if self.offset_ else "log(y)"
            sections = [f"It is fitted to {scale}, which is what follows describes.", *sections]
            steps.insert(0, "turned back from logs")
        text = f"Its predictions are then {' and '.join(steps) or 'left as they are'}."
        own = {"log_scale": is_log, "ceiling": self.ceiling_, "factor": factor, "shift": shift}
        return [*sections, text], facts | own

    def _check_learnt(self) -> None:
        super()._check_learnt()
        low, high = (0, 0) if self.log_limits_ is None else self.log_limits_
        require(
            is_amount(high - low)
            and is_amount(self.offset_)
            and (self.ceiling_ is None or is_amount(self.ceiling_)),
            "the limits on its predictions are out of range",
        )


def _ceiling_for(data: Dataset) -> float:
    """For a mean that is an exponential, which one wild cell can raise without limit.

    In time order a trend may go on, so the target may grow again by as much as it has.
    """
    logs = np.log1p(data.target.values)
    reach = np.ptp(logs) * (_MOST_EXTRAPOLATION if data.times is None else 1)
    return float(np.expm1(logs.max() + reach))
