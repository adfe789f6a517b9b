"""The methods that `compare` and the command line know by name. A new family adds its rows here."""

from collections.abc import Callable
from typing import NamedTuple

from minrisk.base.baselines import BaselineClassifier, BaselineRegressor
from minrisk.base.estimators import Model
from minrisk.core.errors import InputError, suggestion
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.linear.curves import SplineBasis
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.trees.estimators import TreeClassifier, TreeRegressor


class Method(NamedTuple):
    """What makes the method's model for each task, or None for a task that it does not suit."""

    for_classes: Callable[[], Model] | None
    for_numbers: Callable[[], Model] | None
    is_default: bool = True


#: Simpler methods come first, and win ties.
METHODS = {
    "baseline": Method(BaselineClassifier, BaselineRegressor),
    "logistic": Method(LogisticRegression, None),
    "linear": Method(None, LinearRegression),
    "spline-logistic": Method(lambda: LogisticRegression(basis=SplineBasis()), None),
    "spline-linear": Method(None, lambda: LinearRegression(basis=SplineBasis())),
    "tree": Method(TreeClassifier, TreeRegressor),
    "forest": Method(ForestClassifier, ForestRegressor),
}


def _makers(is_class: bool) -> dict[str, Callable[[], Model]]:
    makers = {name: m.for_classes if is_class else m.for_numbers for name, m in METHODS.items()}
    return {name: make for name, make in makers.items() if make is not None}


def default_methods(is_class: bool) -> list[str]:
    return [name for name in _makers(is_class) if METHODS[name].is_default]


def make_model(name: str, is_class: bool) -> Model:
    makers = _makers(is_class)
    if name not in makers:
        task = "classification" if is_class else "regression"
        raise InputError(f"There is no {task} method {name!r}. {suggestion(str(name), makers)}")
    return makers[name]()
