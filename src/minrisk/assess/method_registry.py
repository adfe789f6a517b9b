"""The methods that `compare` and the command line know by name. A new family adds its rows here."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from minrisk.assess.skewness import is_positive_and_skewed
from minrisk.base.baselines import BaselineClassifier, BaselineRegressor
from minrisk.base.estimators import Model
from minrisk.boosting.estimators import BoostingClassifier, BoostingRegressor
from minrisk.combine.averaging import AveragingClassifier, AveragingRegressor
from minrisk.combine.blending import BlendClassifier, BlendRegressor
from minrisk.combine.calibrated import CalibratedRegressor
from minrisk.combine.density_classifier import DensityClassifier
from minrisk.core.errors import InputError, suggestion
from minrisk.core.losses import SquaredLog
from minrisk.exact.optimal_tree import OptimalTreeClassifier
from minrisk.exact.zero_one_linear import ZeroOneLinearClassifier
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.forests.inference.estimators import InferenceForestClassifier, InferenceForestRegressor
from minrisk.forests.kerf import KeRFClassifier, KeRFRegressor
from minrisk.linear.bases.splines_and_cosines import SplineBasis
from minrisk.linear.class_order import has_ordered_classes
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.linear.ordinal import OrdinalRegression
from minrisk.linear.poisson import PoissonRegression, holds_counts
from minrisk.smoothers.densities.cosine_density import CosineDensity
from minrisk.smoothers.densities.kernel_density import KernelDensity
from minrisk.smoothers.kernels.estimators import KernelClassifier, KernelRegressor
from minrisk.smoothers.neighbours.estimators import KNNClassifier, KNNRegressor
from minrisk.svm.estimators import SVMClassifier
from minrisk.tables.dataset import Dataset
from minrisk.trees.estimators import TreeClassifier, TreeRegressor

BLEND = "blend"


class Size(NamedTuple):
    rows: int
    columns: int
    terms: int  # with categories as indicators
    classes: int  # 0 for numbers


class Method(NamedTuple):
    """What makes the method's model for each task, or None for a task that it does not suit."""

    description: str
    for_classes: Callable[[], Model] | None
    for_numbers: Callable[[], Model] | None
    #: Whether a comparison of these rows tries it unasked.
    is_default: Callable[[Dataset], bool] = lambda _: True
    #: In a default comparison, it trains on a sample of this many rows.
    most_rows: Callable[[Size], float] = lambda _: math.inf
    #: The method whose trees it can take, and those whose estimates it can average.
    trees_of: str | None = None
    mean_of: Callable[[bool], tuple[str, ...]] = lambda _: ()
    #: Those that differ in a comparison, from the size and the loss's name.
    settings: Callable[[Size, str], dict[str, Any]] = lambda *_: {}


def _rows_within(work: float, per_row: Callable[[Size], float]) -> Callable[[Size], float]:
    """To two digits."""
    return lambda size: float(f"{work / per_row(size):.2g}")


def _never(_: Dataset) -> bool:
    return False


def _suits_logs(data: Dataset) -> bool:
    return isinstance(data.loss, SquaredLog) or is_positive_and_skewed(data.target.values)


def _on_log_scale(method: Method) -> Method:
    make = method.for_numbers
    assert make is not None
    return method._replace(
        description=f"{method.description}, working in ratios",
        for_classes=None,
        for_numbers=lambda: CalibratedRegressor(make(), log_scale=True),
        is_default=_suits_logs,
        settings=lambda *given: {f"estimator__{k}": v for k, v in method.settings(*given).items()},
    )


def _forest_settings(size: Size, loss: str) -> dict[str, Any]:
    """More trees give finer probabilities, where they are cheap. Entropy is the log loss's own."""
    is_small = size.classes and size.rows <= _forest_rows(size) / 400
    entropy = {"criterion": "entropy"} if loss == "log" and size.classes <= 50 else {}
    return {"n_estimators": 300 if is_small else 100} | entropy


def _svm_settings(size: Size, _: str) -> dict[str, Any]:
    """With many rows, three folds choose C as well as five."""
    return {"cv": 3} if size.rows >= 1000 else {}


def _outputs(size: Size) -> float:
    """Of a linear model. Past some tens of classes, its path of penalties takes minutes."""
    return max(1, size.classes - 1) if size.classes <= 40 else math.inf


_linear_rows = _rows_within(1e10, lambda s: (10 + s.terms * _outputs(s)) ** 2)
_ridge_rows = _rows_within(1e7, lambda s: (10 + s.terms) * _outputs(s))
_spline_rows = _rows_within(5e6, lambda s: (5 * s.columns + s.terms) * _outputs(s))
_boosting_rows = _rows_within(1.2e7, lambda s: (10 + s.columns) * _outputs(s) ** 0.8)
_forest_rows = _rows_within(2e7, lambda s: 10 + s.columns**0.5 * (1 + s.classes / 8))


def _boosting(description: str, **settings: Any) -> Method:
    return Method(
        description,
        partial(BoostingClassifier, **settings),
        partial(BoostingRegressor, **settings),
        most_rows=_boosting_rows,
    )


#: Simpler methods come first, and win ties.
METHODS = {
    "baseline": Method("always the same guess", BaselineClassifier, BaselineRegressor),
    "logistic": Method(
        "a weighted sum of the columns", LogisticRegression, None, most_rows=_linear_rows
    ),
    "linear": Method(
        "a weighted sum of the columns", None, LinearRegression, most_rows=_linear_rows
    ),
    "poisson": Method(
        "a weighted sum of the columns, suited to counts",
        None,
        PoissonRegression,
        is_default=holds_counts,
        most_rows=_linear_rows,
    ),
    "ordinal": Method(
        "a weighted sum of the columns, suited to ordered classes",
        OrdinalRegression,
        None,
        is_default=has_ordered_classes,
        most_rows=_linear_rows,
    ),
    "ridge": Method(
        "a weighted sum of the columns, with cautious weights",
        lambda: LogisticRegression(penalty="l2"),
        lambda: LinearRegression(penalty="l2"),
        most_rows=_ridge_rows,
    ),
    "spline-logistic": Method(
        "a sum of smooth curves, one for each column",
        lambda: LogisticRegression(basis=SplineBasis()),
        None,
        most_rows=_spline_rows,
    ),
    "spline-linear": Method(
        "a sum of smooth curves, one for each column",
        None,
        lambda: LinearRegression(basis=SplineBasis()),
        most_rows=_spline_rows,
    ),
    "tree": Method(
        "one tree of yes-or-no questions",
        TreeClassifier,
        TreeRegressor,
        most_rows=_rows_within(4e6, lambda s: s.columns + s.classes),
    ),
    "additive": _boosting(
        "a sum of stepped curves, one for each column",
        tree_shape="shallow",
        interaction_cst="no_interactions",
    ),
    "forest": Method(
        "an average of many varied decision trees",
        ForestClassifier,
        ForestRegressor,
        most_rows=_forest_rows,
        settings=_forest_settings,
    ),
    # Bagged trees are a forest that tries every column, which ranks the columns only once.
    "bagging": Method(
        "an average of many decision trees",
        lambda: ForestClassifier(max_features=None),
        lambda: ForestRegressor(max_features=None),
        most_rows=_rows_within(2e6, lambda s: 10 + s.columns * (1 + s.classes / 8)),
    ),
    "kerf": Method(
        "an average of the rows that many decision trees find alike",
        KeRFClassifier,
        KeRFRegressor,
        most_rows=lambda size: _forest_rows(size) * (size.rows <= 50_000),
        trees_of="forest",
        settings=_forest_settings,
    ),
    "naive-bayes": Method(
        "each column’s evidence, weighed on its own",
        lambda: DensityClassifier(KernelDensity("silverman"), naive=True),
        None,
        most_rows=lambda s: 2e7 // s.columns * (s.columns * s.classes <= 3000),
    ),
    "cosine": Method(
        "a smooth picture of where each class lies",
        lambda: DensityClassifier(CosineDensity()),
        None,
        most_rows=lambda s: 2e7 // s.columns * (s.columns <= 200 and s.classes <= 100),
    ),
    "knn": Method(
        "an average of the most similar rows",
        KNNClassifier,
        KNNRegressor,
        most_rows=_rows_within(1e5, lambda s: (10 + s.terms + s.classes) ** 0.4),
    ),
    "kernel": Method(
        "an average of rows, weighted by how similar they are",
        KernelClassifier,
        KernelRegressor,
        most_rows=lambda s: 10_000 * (s.classes <= 200),
    ),
    "linear-svm": Method(
        "the straight boundary that best parts the classes",
        lambda: SVMClassifier(kernel="linear"),
        None,
        most_rows=lambda s: min(10_000, 1e6 // s.terms) * (s.classes <= 12),
        settings=_svm_settings,
    ),
    "svm": Method(
        "the curved boundary that best parts the classes",
        SVMClassifier,
        None,
        most_rows=lambda s: 5_000 * (s.classes <= 40),
        settings=_svm_settings,
    ),
    "average": Method(
        "an average of three simpler methods",
        AveragingClassifier,
        AveragingRegressor,
        mean_of=lambda is_class: ("forest", "logistic" if is_class else "linear", "knn"),
    ),
    "shallow-boosting": _boosting(
        "a chain of small decision trees that correct each other", tree_shape="shallow"
    ),
    # A comparison tries each shape as a method of its own.
    "boosting": _boosting("a chain of decision trees that correct each other")._replace(
        settings=lambda *_: {"tree_shape": "randomised"}
    ),
    "deep-boosting": _boosting(
        "a chain of large decision trees that correct each other", tree_shape="deep"
    ),
    "inference-forest": Method(
        "an average of many decision trees, corrected for bias",
        InferenceForestClassifier,
        InferenceForestRegressor,
        # Its corrections for bias gain most where there is little noise.
        is_default=lambda data: not data.n_classes,
        most_rows=_rows_within(2e6, lambda s: 10 + min(s.columns, s.columns**0.5 + 20)),
        settings=lambda *_: {"n_estimators": 100},
    ),
    "optimal-tree": Method(
        "the best tree of three questions in a row", OptimalTreeClassifier, None, is_default=_never
    ),
    "zero-one-linear": Method(
        "the straight boundary with the fewest errors",
        ZeroOneLinearClassifier,
        None,
        is_default=_never,
    ),
}
METHODS |= {
    f"{name}-log": _on_log_scale(METHODS[name])
    for name in ("linear", "spline-linear", "forest", "boosting", "inference-forest")
}
METHODS["inference-forest-log"] = METHODS["inference-forest-log"]._replace(is_default=_never)
METHODS[BLEND] = Method("a weighted mix of several methods", BlendClassifier, BlendRegressor)
#: Those that a blend may take. They hold no training rows, and can be explained and exported.
BLENDED = {"baseline", "logistic", "linear", "poisson", "ordinal", "ridge", "additive", "forest"}
BLENDED |= {"spline-logistic", "spline-linear", "inference-forest"}
BLENDED |= {"shallow-boosting", "boosting", "deep-boosting"}
BLENDED |= {f"{name}-log" for name in BLENDED} & {*METHODS}


def _makers(is_class: bool) -> dict[str, Callable[[], Model]]:
    makers = {name: m.for_classes if is_class else m.for_numbers for name, m in METHODS.items()}
    return {name: make for name, make in makers.items() if make is not None}


def default_methods(data: Dataset) -> list[str]:
    return [name for name in _makers(data.n_classes > 0) if METHODS[name].is_default(data)]


def make_model(name: str, is_class: bool) -> Model:
    makers = _makers(is_class)
    if name not in makers:
        task = "classification" if is_class else "regression"
        raise InputError(f"There is no {task} method {name!r}. {suggestion(str(name), makers)}")
    return makers[name]()
