"""Support vector machines beside their peers, on standardised columns and up to 16,000 rows."""

import json
import sys
import warnings

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale

from benchmarks import datasets
from benchmarks.layout import speeds
from benchmarks.measuring import least_time, time_and_memory

_MOST_ROWS = {"rbf": 16_000, "linear": 16_000, "tuning": 3_000}
_GRID = [0.1, 1, 10, 100]


def make(job, library, X, y):
    settings = {"C": 10, "gamma": 1 / X.shape[1], "tol": 1e-3}
    folds = list(StratifiedKFold(5).split(X, y)) if job == "tuning" else 5
    if library == "minrisk":
        import minrisk

        own = {"linear": {"kernel": "linear", "C": 1}, "tuning": {"C": _GRID, "cv": folds}}
        return minrisk.SVMClassifier(**settings | own.get(job, {}), scale=False)
    if library == "ReHLine":
        from rehline import plq_Ridge_Classifier

        return plq_Ridge_Classifier(loss={"name": "svm"}, C=1, max_iter=20_000)
    if library == "oneDAL":
        from sklearnex.svm import SVC

        return SVC(**settings)
    from sklearn.svm import SVC, LinearSVC

    if library == "LIBLINEAR":
        return LinearSVC(loss="hinge", C=1, tol=0.01, max_iter=20_000)
    model = SVC(**settings)
    return GridSearchCV(model, {"C": _GRID}, cv=folds, n_jobs=-1) if job == "tuning" else model


def measure(job, library, source):
    X, y = datasets.arrays(source)
    [(train, test)] = datasets.splits(len(y), repeated=False)
    train, test = train[: _MOST_ROWS[job]], test[:4000]
    X, Z, y, actual = scale(X)[train], scale(X)[test], y[train], y[test]
    make("rbf" if job == "tuning" else job, library, X, y).fit(X[:1500], y[:1500]).predict(Z[:8])
    model = make(job, library, X, y)
    result = time_and_memory(lambda: model.fit(X, y)) | {"shape": X.shape}
    result["error"] = np.mean(model.predict(Z) != actual)
    if job == "rbf":
        result["predict"] = least_time(lambda: model.predict(Z))
    if job == "linear":
        slopes = np.ravel(model.coef_)
        hinges = np.maximum(0, 1 - (2 * y - 1) * (X @ slopes + model.intercept_))
        result["objective"] = slopes @ slopes / 2 + hinges.sum()
    return result


def above_the_best(key, form):
    return lambda ours, peers: format(ours[key] - min(each[key] for each in peers.values()), form)


def run(results, sources):
    outlines = {source: datasets.outline(source) for source in sources.values()}
    # Larger tables would only be cut down to the size of the others.
    classes = [source for source, (n, _, k) in outlines.items() if k and n < 50_000]
    binary = [source for source in classes if outlines[source][2] == 2]
    narrow = [source for source in classes if outlines[source][0] > 500 > outlines[source][1]]
    error = ("Error above the best peer's", above_the_best("error", "+.4f"))
    fit = {"Fit": "fit"}
    objective = ("Objective above the best peer's", above_the_best("objective", "+.2g"))
    jobs = [
        (
            "RBF SVM, C = 10",
            "rbf",
            ("LIBSVM", "oneDAL"),
            classes,
            fit | {"Predict": "predict"},
            error,
        ),
        ("Linear SVM, C = 1", "linear", ("ReHLine", "LIBLINEAR"), binary, fit, objective),
        (
            "Choosing C from four, beside `GridSearchCV` on both cores",
            "tuning",
            ("LIBSVM",),
            narrow,
            fit,
            error,
        ),
    ]
    return "\n\n".join(
        speeds(title, results.beside_peers("svm", job, peers, chosen), measures, [extra])
        for title, job, peers, chosen, measures, extra in jobs
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*sys.argv[1:])))
