"""The methods that `compare` and the command line know by name. A new family adds its rows here."""

import math
from collections.abc import Callable
from typing import NamedTuple

from minrisk.base.baselines import BaselineClassifier, BaselineRegressor
from minrisk.base.estimators import Model
from minrisk.combine.averaging import AveragingClassifier, AveragingRegressor
from minrisk.combine.generative import DensityClassifier
from minrisk.core.errors import InputError, suggestion
from minrisk.exact.linear import ZeroOneLinearClassifier
from minrisk.exact.trees import OptimalTreeClassifier
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.forests.inference import InferenceForestClassifier, InferenceForestRegressor
from minrisk.forests.kerf import KeRFClassifier, KeRFRegressor
from minrisk.linear.curves import SplineBasis
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.smoothers.cosine_density import CosineDensity
from minrisk.smoothers.kernel_density import KernelDensity
from minrisk.smoothers.kernels import KernelClassifier, KernelRegressor
from minrisk.smoothers.neighbours import KNNClassifier, KNNRegressor
from minrisk.svm.estimators import SVMClassifier
from minrisk.trees.estimators import TreeClassifier, TreeRegressor


class Method(NamedTuple):
    """What makes the method's model for each task, or None for a task that it does not suit."""

    description: str
    for_classes: Callable[[], Model] | None
    for_numbers: Callable[[], Model] | None
    is_default: bool = True
    #: In a comparison, it trains on a sample of this many rows, and by default not on wider tables.
    most_rows: float = math.inf
    most_columns: float = math.inf


#: Simpler methods come first, and win ties.
METHODS = {
    "baseline": Method("always the same guess", BaselineClassifier, BaselineRegressor),
    "logistic": Method("logistic regression", LogisticRegression, None),
    "linear": Method("linear regression", None, LinearRegression),
    "spline-logistic": Method(
        "logistic regression on curves",
        lambda: LogisticRegression(basis=SplineBasis()),
        None,
        most_rows=50_000,
        most_columns=500,
    ),
    "spline-linear": Method(
        "linear regression on curves",
        None,
        lambda: LinearRegression(basis=SplineBasis()),
        most_rows=50_000,
        most_columns=500,
    ),
    "tree": Method("a pruned decision tree", TreeClassifier, TreeRegressor),
    "naive-bayes": Method(
        "a density for each column and class",
        lambda: DensityClassifier(KernelDensity("silverman"), naive=True),
        None,
    ),
    "cosine": Method(
        "class densities from cosine series",
        lambda: DensityClassifier(CosineDensity()),
        None,
        most_columns=200,
    ),
    "knn": Method("nearest neighbours", KNNClassifier, KNNRegressor, most_rows=20_000),
    "kernel": Method(
        "a weighted mean of nearby rows", KernelClassifier, KernelRegressor, most_rows=10_000
    ),
    "linear-svm": Method(
        "a linear support vector machine",
        lambda: SVMClassifier(kernel="linear"),
        None,
        most_rows=10_000,
    ),
    "svm": Method("a support vector machine", SVMClassifier, None, most_rows=5_000),
    "forest": Method("a random forest", ForestClassifier, ForestRegressor),
    # Bagged trees are a forest that tries every column, which ranks the columns only once.
    "bagging": Method(
        "bagged trees",
        lambda: ForestClassifier(max_features=None),
        lambda: ForestRegressor(max_features=None),
        most_rows=50_000,
        most_columns=500,
    ),
    "kerf": Method("a kernel random forest", KeRFClassifier, KeRFRegressor, most_rows=50_000),
    "average": Method(
        "a forest, a linear model and knn, averaged",
        AveragingClassifier,
        AveragingRegressor,
        most_rows=20_000,
        most_columns=500,
    ),
    "inference-forest": Method(
        "a forest with intervals",
        InferenceForestClassifier,
        InferenceForestRegressor,
        is_default=False,
    ),
    "optimal-tree": Method(
        "the best tree of depth three", OptimalTreeClassifier, None, is_default=False
    ),
    "zero-one-linear": Method(
        "the best linear rule", ZeroOneLinearClassifier, None, is_default=False
    ),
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
