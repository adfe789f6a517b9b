"""The measures of a fitted model on labelled rows."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np

from minrisk.assess.confusion_table import Confusion, confusion, positive_class
from minrisk.assess.risk_of_predictions import risk, risk_of
from minrisk.base.estimators import Classifier
from minrisk.base.model_adapter import for_all_classes
from minrisk.core.display import Displayed, Grid, Section, plus_minus
from minrisk.core.errors import InputError, require
from minrisk.core.losses import AUC, EPSILON, Log, Loss, ZeroOne, loss_for
from minrisk.core.risk import Risk
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.tables.targets import read_known_labels, read_weights

_NAMES = {
    "auc": "AUC",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "calibration_slope": "calibration slope",
}
_UNDEFINED = math.nan, math.nan


@dataclasses.dataclass(frozen=True, repr=False)
class Evaluation(Displayed):
    overall: Risk
    #: Each with its standard error, and NaN where these rows do not define it.
    measures: dict[str, tuple[float, float]]
    confusion: Confusion | None

    def sections(self) -> list[Section]:
        rows = [
            [_NAMES[name], "not defined" if math.isnan(value) else plus_minus(value, se)]
            for name, (value, se) in self.measures.items()
        ]
        grids = [] if self.confusion is None else self.confusion.sections()[:-1]
        grids += [Grid(["measure", "estimate ± SE"], rows)] if rows else []
        return [*grids, *self.overall.sections()]

    def as_data(self) -> dict[str, Any]:
        facts = dataclasses.asdict(self.overall)
        for name, (value, se) in self.measures.items():
            facts |= {name: value, f"{name}_se": se}
        if (table := self.confusion) is not None:
            facts |= {"classes": table.classes.tolist(), "positive": table.positive}
            facts |= {"confusion": table.matrix.tolist(), "rates": table.rates.to_dicts()}
        return facts


def evaluate(
    model: Any,
    X: TableLike,
    y: VectorLike,
    loss: str | None,
    positive: Any,
    sample_weight: VectorLike | None,
    groups: VectorLike | None,
    weighting: str,
) -> Evaluation:
    shared: dict[str, Any] = {
        "sample_weight": sample_weight,
        "weighting": weighting,
        "groups": groups,
    }
    judge = loss_for(loss, isinstance(model, Classifier))
    if not isinstance(model, Classifier):
        require(positive is None, "positive is for classes, and the model predicts numbers.")
        return _of_numbers(
            y, model.predict(X), loss or getattr(model, "loss", None) or "squared", shared
        )

    estimates = model._estimate_from(X)
    table = confusion(
        y, model._decide(estimates), classes=model.classes_, costs=model.costs, **shared
    )
    labels = table.classes.tolist()  # with any that the model never saw, which it gives no chance
    target = read_known_labels(y, table.classes)
    actual = target.values
    weights = read_weights(sample_weight, len(actual))
    positive = positive_class(target, weights, positive)
    table = dataclasses.replace(table, positive=positive)

    has_probabilities = hasattr(model, "predict_proba")
    scores = for_all_classes(
        estimates if has_probabilities else model._graded_from(X), model, table.classes
    )

    def risk_by(loss: Loss) -> Risk:
        if isinstance(loss, AUC) and not np.ptp(actual[weights > 0]):
            return Risk(*_UNDEFINED, loss.measure)
        return risk_of(loss.by_row(actual, scores, weights), loss.measure, **shared)

    ranking = risk_by(AUC())
    measures = {"auc": (1 - ranking.risk, ranking.se)}
    if has_probabilities:
        measures["log_loss"] = dataclasses.astuple(risk_by(Log()))[:2]
        label = None if positive is None else labels.index(positive)
        measures["calibration_slope"] = _slope_of_log_odds(actual, scores, label, shared)
    require(
        has_probabilities or isinstance(judge, ZeroOne | AUC),
        f"The {loss} loss needs probabilities, which this model does not give.",
    )
    return Evaluation(
        table.overall if isinstance(judge, ZeroOne) else risk_by(judge), measures, table
    )


def _of_numbers(y: VectorLike, predicted: Array, loss: str, shared: dict[str, Any]) -> Evaluation:
    squared, absolute, overall = (
        risk(y, predicted, loss=name, **shared) for name in ("squared", "absolute", loss)
    )
    rmse = math.sqrt(squared.risk)
    measures = {
        "rmse": (rmse, squared.se / (2 * rmse) if rmse else 0.0),
        "mae": (absolute.risk, absolute.se),
        "calibration_slope": _slope(LinearRegression(penalty=None), predicted, y, shared),
    }
    return Evaluation(overall, measures, None)


def _slope_of_log_odds(
    actual: Array, probabilities: Array, label: int | None, shared: dict[str, Any]
) -> tuple[float, float]:
    """Cox's: of the positive class or, without one, of each row's likeliest."""
    labels = probabilities.argmax(axis=1) if label is None else np.full(len(actual), label)
    chances = probabilities[np.arange(len(actual)), labels].clip(EPSILON, 1 - EPSILON)
    log_odds = np.log(chances / (1 - chances))
    return _slope(LogisticRegression(penalty=None), log_odds, actual == labels, shared)


def _slope(model: Any, x: Array, y: VectorLike, shared: dict[str, Any]) -> tuple[float, float]:
    if np.ptp(x) and np.ptp(np.asarray(y, float)):
        with contextlib.suppress(InputError):  # the classes are separated
            model.fit(x[:, None], y, **shared)
            return float(model.coef_.ravel()[0]), float(model.standard_errors_[1])
    return _UNDEFINED
