"""Each public estimator and function, with its nearest peer. An estimator fits and predicts."""

import io
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
import polars as pl
import scipy.special
import scipy.stats
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import (
    calibration,
    cluster,
    compose,
    dummy,
    ensemble,
    impute,
    inspection,
    linear_model,
    metrics,
    model_selection,
    naive_bayes,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

import minrisk as mr

_SOME = {"n_estimators": 20}


class Job(NamedTuple):
    ours: Callable  # these two take a case
    theirs: Callable
    most_rows: float = math.inf
    skipped: tuple[str, ...] = ()
    is_prepared: bool = False  # by a first run on each case, which does not count


def use(model, case):
    """Fit it, and apply it to new rows."""
    last = model[-1] if isinstance(model, pipeline.Pipeline) else model
    extras = {}
    if case.weights is not None and has_fit_parameter(last, "sample_weight"):
        extras["sample_weight" if last is model else "last__sample_weight"] = case.weights
    model.fit(case.X, case.numbers if is_regressor(last) else case.labels, **extras)
    method = next(name for name in ("predict", "score_samples", "transform") if hasattr(last, name))
    getattr(model, method)(case.new)


def encoded(model, case, for_trees):
    """Behind the steps that scikit-learn needs for this table."""
    steps = []
    if case.shape.missing and not for_trees:
        steps.append(("fill", impute.SimpleImputer(add_indicator=True)))
    numbers = "passthrough" if for_trees else preprocessing.StandardScaler()
    if case.shape.n_levels:
        levels = preprocessing.OneHotEncoder(
            handle_unknown="ignore", max_categories=50, sparse_output=False
        )
        if for_trees:
            levels = preprocessing.OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=-1
            )
        texts = [("texts", levels, ["text0", "text1", "text2"])]
        steps.append(("encode", compose.ColumnTransformer(texts, remainder=numbers)))
    elif not for_trees:
        steps.append(("scale", numbers))
    return pipeline.Pipeline([*steps, ("last", model)]) if steps else model


def models(ours, theirs, for_trees=False, **limits):
    return Job(
        lambda case: use(ours, case),
        lambda case: use(encoded(theirs, case, for_trees), case),
        **limits,
    )


def search(model, **grid):
    return model_selection.GridSearchCV(model, grid, n_jobs=-1)


def as_file(case):
    path = Path(_FOLDER.name, f"{hash(case.shape)}.csv")
    if not path.exists():
        pl.DataFrame(case.X).write_csv(path)
    return path


def keep(model, save, load):
    fitted = {}

    def save_and_load(case):
        if case.shape not in fitted:
            fitted[case.shape] = clone(model).fit(case.X, case.labels)
        save(fitted[case.shape], path := Path(_FOLDER.name, "model"))
        load(path)

    return save_and_load


def render(draw, *arguments):
    figure = FigureCanvasAgg(Figure()).figure
    draw(*arguments, ax=figure.subplots())
    figure.savefig(io.BytesIO())


def plots(ours, theirs):
    """Of labels and probabilities, as far as a PNG."""

    def side(draw):
        return lambda case: render(draw, case.labels, scipy.special.expit(case.X[:, 0]))

    return Job(side(ours), side(theirs), skipped=(*_PLAIN, "classes", "weights"))


def model_plots(ours, theirs):
    """Of a tree of depth 4, which is fitted to two columns first."""

    def side(model, draw):
        return lambda case: render(draw, model.fit(case.X[:, :2], case.labels), case.X[:, :2])

    return Job(
        side(mr.TreeClassifier(max_depth=4, prune=None), ours),
        side(tree.DecisionTreeClassifier(max_depth=4), theirs),
        most_rows=30_000,
        skipped=(*_PLAIN, "weights"),
    )


_FOLDER = tempfile.TemporaryDirectory()
_PLAIN = ("pandas", "polars", "wide", "levels", "missing")
_FOREST = ensemble.RandomForestClassifier(**_SOME, n_jobs=-1)
_REGRESSION_FOREST = ensemble.RandomForestRegressor(
    **_SOME, max_features=1 / 3, min_samples_leaf=5, n_jobs=-1
)
_LOGISTIC = linear_model.LogisticRegression()
_SEARCHED_K = search(neighbors.KNeighborsClassifier(), n_neighbors=[1, 3, 7, 15, 30, 50])

JOBS = {
    "Baseline": models(mr.BaselineClassifier(), dummy.DummyClassifier(), True),
    "Tree": models(
        mr.TreeClassifier(prune=None, min_samples_leaf=5),
        tree.DecisionTreeClassifier(min_samples_leaf=5),
        True,
    ),
    "Tree, tuned": models(
        mr.TreeRegressor(),
        search(tree.DecisionTreeRegressor(), max_leaf_nodes=[4, 16, 64, 256, 1024]),
        True,
        most_rows=30_000,
    ),
    "Forest": models(mr.ForestClassifier(**_SOME), _FOREST, True, most_rows=30_000),
    "Forest, numbers": models(
        mr.ForestRegressor(**_SOME), _REGRESSION_FOREST, True, most_rows=30_000
    ),
    "Forest of two trees": models(
        mr.ForestClassifier(2),
        ensemble.RandomForestClassifier(2, n_jobs=-1),
        True,
    ),
    "KeRF": models(mr.KeRFClassifier(**_SOME), _FOREST, True, most_rows=30_000),
    "Inference forest": models(
        mr.InferenceForestRegressor(**_SOME), _REGRESSION_FOREST, True, most_rows=30_000
    ),
    "Bagging": models(
        mr.BaggingClassifier(n_estimators=10),
        ensemble.BaggingClassifier(n_estimators=10, n_jobs=-1),
        True,
        most_rows=30_000,
    ),
    "Averaging": models(
        mr.AveragingClassifier([mr.ForestClassifier(**_SOME), mr.LogisticRegression(C=1)]),
        ensemble.VotingClassifier([("forest", _FOREST), ("logistic", _LOGISTIC)], voting="soft"),
        most_rows=30_000,
    ),
    "Logistic": models(mr.LogisticRegression(C=1), _LOGISTIC),
    "Logistic, tuned": models(
        mr.LogisticRegression(penalty="l2"),
        linear_model.LogisticRegressionCV(scoring="neg_log_loss"),
        most_rows=30_000,
    ),
    "Least squares": models(
        mr.LinearRegression(penalty=None), linear_model.LinearRegression(), skipped=("wide",)
    ),
    "Ridge, tuned": models(
        mr.LinearRegression(penalty="l2"), linear_model.RidgeCV(np.logspace(-3, 5, 17))
    ),
    "kNN": models(mr.KNNClassifier(15), neighbors.KNeighborsClassifier(15, n_jobs=-1)),
    "kNN, tuned": models(mr.KNNClassifier(), _SEARCHED_K, most_rows=30_000),
    "Kernel classifier, tuned": models(mr.KernelClassifier(), _SEARCHED_K, most_rows=30_000),
    "Plug-in kNN": models(
        mr.PlugInClassifier(mr.KNNRegressor(15)),
        neighbors.KNeighborsClassifier(15, n_jobs=-1),
        most_rows=30_000,
    ),
    "Kernel density": models(
        mr.KernelDensity(1.0), neighbors.KernelDensity(rtol=1e-5), most_rows=30_000
    ),
    "Kernel density, tuned": models(
        mr.KernelDensity(),
        search(neighbors.KernelDensity(rtol=1e-5), bandwidth=[0.25, 0.5, 1]),
        most_rows=5000,
    ),
    "Naive Bayes, by kernels": models(
        mr.DensityClassifier(mr.KernelDensity("silverman"), naive=True), naive_bayes.GaussianNB()
    ),
    "Naive Bayes, tuned": models(
        mr.DensityClassifier(naive=True),
        search(naive_bayes.GaussianNB(), var_smoothing=np.logspace(-9, 0, 10)),
        most_rows=30_000,
    ),
    "Naive Bayes, by cosines": models(
        mr.DensityClassifier(mr.CosineDensity()), naive_bayes.GaussianNB()
    ),
    "SVM": models(mr.SVMClassifier(C=1), svm.SVC(), most_rows=30_000),
    "SVM, tuned": models(
        mr.SVMClassifier(), search(svm.SVC(), C=[0.1, 1, 10, 100]), most_rows=5000
    ),
    "Linear SVM, tuned": models(
        mr.SVMClassifier(kernel="linear"),
        search(svm.LinearSVC(loss="hinge"), C=[0.01, 0.1, 1, 10]),
        most_rows=30_000,
    ),
    "Linear SVM": models(mr.SVMClassifier(kernel="linear", C=1), svm.LinearSVC(loss="hinge")),
    "Spline basis": models(mr.SplineBasis(), preprocessing.SplineTransformer(knots="quantile")),
    "Radial basis": models(mr.RadialBasis(), cluster.KMeans(100), most_rows=30_000),
    "Neural basis": models(mr.NeuralBasis(), neural_network.MLPClassifier((32,)), most_rows=30_000),
    "`risk`": Job(
        lambda case: mr.risk(case.labels, case.labels[::-1], sample_weight=case.weights),
        lambda case: metrics.zero_one_loss(
            case.labels, case.labels[::-1], sample_weight=case.weights
        ),
        skipped=_PLAIN,
    ),
    "`confusion`": Job(
        lambda case: mr.confusion(case.labels, case.labels[::-1], sample_weight=case.weights),
        lambda case: metrics.confusion_matrix(
            case.labels, case.labels[::-1], sample_weight=case.weights
        ),
        skipped=_PLAIN,
    ),
    "`cross_validate`": Job(
        lambda case: mr.cross_validate(mr.LogisticRegression(C=1), case.X, case.labels),
        lambda case: model_selection.cross_val_score(
            encoded(_LOGISTIC, case, False), case.X, case.labels
        ),
    ),
    "`bootstrap`": Job(
        lambda case: mr.bootstrap(np.median, case.numbers, n_resamples=1000).interval(),
        lambda case: scipy.stats.bootstrap([case.numbers], np.median, n_resamples=1000, batch=100),
        most_rows=10_000,
        skipped=_PLAIN,
    ),
    "`permutation_importance`": Job(
        lambda case: (
            mr.ForestClassifier(**_SOME)
            .fit(case.X, case.labels)
            .permutation_importance(case.X, case.labels)
        ),
        lambda case: inspection.permutation_importance(
            _FOREST.fit(case.X, case.labels), case.X, case.labels, n_repeats=3
        ),
        most_rows=30_000,
        skipped=_PLAIN,
    ),
    "`plot.roc`": plots(mr.plot.roc, metrics.RocCurveDisplay.from_predictions),
    "`plot.calibration`": plots(
        mr.plot.calibration, calibration.CalibrationDisplay.from_predictions
    ),
    "`plot.confusion`": plots(
        lambda y, chances, ax: mr.plot.confusion(mr.confusion(y, 1 * (chances > 0.5)), ax),
        lambda y, chances, ax: metrics.ConfusionMatrixDisplay.from_predictions(
            y, 1 * (chances > 0.5), ax=ax
        ),
    ),
    "`plot.tree`": model_plots(
        lambda model, X, ax: mr.plot.tree(model, ax=ax),
        lambda model, X, ax: tree.plot_tree(model, filled=True, ax=ax),
    ),
    "`plot.regions`": model_plots(
        lambda model, X, ax: mr.plot.regions(model, X, ax=ax),
        lambda model, X, ax: inspection.DecisionBoundaryDisplay.from_estimator(
            model, X, ax=ax
        ).ax_.scatter(*X.T),
    ),
    "`read_table`": Job(
        lambda case: mr.read_table(as_file(case)),
        lambda case: pd.read_csv(as_file(case)),
        skipped=("polars", "classes", "weights"),
        is_prepared=True,
    ),
    "`save`, `load`": Job(
        keep(mr.ForestClassifier(**_SOME), mr.save, mr.load),
        keep(_FOREST, joblib.dump, joblib.load),
        most_rows=30_000,
        skipped=("pandas", "polars", "levels"),
        is_prepared=True,
    ),
}
