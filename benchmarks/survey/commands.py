"""`minrisk fit` and `predict` on a CSV file, beside two scripts with pandas and scikit-learn."""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks.survey.cases import SHAPES, make
from benchmarks.trees.processes import seconds

SIZES = ("300", "30,000", "3 million")
_KS = "n_neighbors=[1, 3, 7, 15, 30, 50]"
#: By method: the peer's module and model, the grid that tunes it, and the most rows.
PEERS = {
    "baseline": ("dummy", "DummyClassifier()", "", 3e6),
    "logistic": ("linear_model", "LogisticRegression()", "", 3e6),
    "naive-bayes": ("naive_bayes", "GaussianNB()", "", 3e6),
    "tree": ("tree", "DecisionTreeClassifier()", "max_leaf_nodes=[4, 16, 64, 256, 1024]", 3e4),
    "forest": ("ensemble", "RandomForestClassifier(n_jobs=-1)", "", 3e4),
    "knn": ("neighbors", "KNeighborsClassifier()", _KS, 3e4),
    "kernel": ("neighbors", "KNeighborsClassifier()", _KS, 3e4),
    "linear-svm": ("svm", "LinearSVC(loss='hinge')", "C=[0.01, 0.1, 1, 10]", 3e4),
    "svm": ("svm", "SVC()", "C=[0.1, 1, 10, 100]", 300),
}
_FIT = """
import sys, joblib, pandas
from sklearn import {module}, model_selection, pipeline, preprocessing
X = pandas.read_csv(sys.argv[1])
y, model, grid = X.pop("target"), {module}.{model}, dict({grid})
model = model_selection.GridSearchCV(model, grid, n_jobs=-1) if grid else model
joblib.dump(pipeline.make_pipeline(preprocessing.StandardScaler(), model).fit(X, y), sys.argv[2])
"""
_PREDICT = """
import sys, joblib, pandas
model, X = joblib.load(sys.argv[1]), pandas.read_csv(sys.argv[2])
added = {"prediction": model.predict(X)}
if hasattr(model, "predict_proba"):
    added |= {f"probability_{k}": each for k, each in enumerate(model.predict_proba(X).T)}
X.assign(**added).to_csv(sys.argv[3], index=False)
"""


def speed_up(method, size):
    module, peer, grid, most_rows = PEERS[method]
    if SHAPES[size].n_rows > most_rows:
        return None
    case = make(SHAPES[size])
    with tempfile.TemporaryDirectory() as folder:
        rows, new, model, out = (Path(folder, name) for name in ("a.csv", "b.csv", "m", "c.csv"))
        pl.DataFrame(case.X).with_columns(target=case.labels).write_csv(rows)
        pl.DataFrame(case.new).write_csv(new)
        fit = "fit", rows, "--target=target", f"--method={method}", f"--save={model}"
        ours = seconds("-m", "minrisk", *fit, repeats=2)
        ours += seconds("-m", "minrisk", "predict", model, new, f"--output={out}", repeats=2)
        script = _FIT.format(module=module, model=peer, grid=grid)
        theirs = seconds("-c", script, rows, model, repeats=1 if grid and size != "300" else 2)
        return (theirs + seconds("-c", _PREDICT, model, new, out, repeats=2)) / ours
