"""The columns that scoring a table adds to it."""

from typing import Any

from minrisk.base.estimators import Classifier
from minrisk.core.errors import require
from minrisk.core.setting_checks import check_level
from minrisk.core.typing import Array, TableLike
from minrisk.tables.frame_columns import level_name


def has_own_intervals(model: Any) -> bool:
    """A linear model has the method, but cannot answer if it was penalised."""
    return hasattr(model, "confidence_interval") and getattr(model, "_has_valid_inference", True)


def require_intervals(model: Any, level: float | None) -> None:
    if level is not None:
        check_level(level)
        require(
            model.conformal_ is not None or has_own_intervals(model),
            f"This {type(model).__name__} has no intervals. Give it some with conformal.",
        )


def scored_columns(model: Any, X: TableLike, level: float | None = None) -> dict[str, Array]:
    """`prediction`, any probabilities and, given a level, the intervals' bounds or the sets."""
    X = X if level is None else model._table(X)
    if isinstance(model, Classifier) and hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        names = [f"probability_{level_name(label)}" for label in model.classes_.tolist()]
        columns = {"prediction": model._decide(probabilities)}
        columns |= dict(zip(names, probabilities.T, strict=True))
    else:
        names = []
        columns = {"prediction": model.predict(X)}
    if level is None:
        return columns
    intervals: dict[str, Array] = {}
    if has_own_intervals(model):
        confidence = model.confidence_interval(X, level)
        by_name = zip(names, confidence.swapaxes(0, 1), strict=True)
        intervals |= dict(by_name) if names else {"mean": confidence}
    if hasattr(model, "prediction_interval"):
        intervals["prediction"] = model.prediction_interval(X, level)
    for name, bounds in intervals.items():
        columns[f"{name}_lower"], columns[f"{name}_upper"] = bounds.T
    if hasattr(model, "prediction_set"):
        members = zip(model.classes_.tolist(), model.prediction_set(X, level).T, strict=True)
        columns |= {f"possible_{level_name(label)}": is_member for label, is_member in members}
    return columns
