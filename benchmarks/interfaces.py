"""The same jobs through arrays, pandas frames and the command line, on a small and a large table.

The table has twelve numbers and three categories. An array holds the categories as codes. Models
are 100 boosted trees, unless the job names another. A command's time is that of its whole process.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import minrisk as mr
from benchmarks import datasets
from benchmarks.layout import duration, table
from benchmarks.measuring import least_time
from benchmarks.trees.processes import seconds

_SIZES = {"friedman_1k": "1,000", "friedman_100k": "100,000"}
_INTERFACES = ("array", "frame", "command")
_FORMULA = "ns(x0, 3) * x12 + x1 + x2"
_FIT = "fit {rows} --target target --no-intervals --save {folder}/new --method"
#: From a fitted model, X and y; and the command that does the same.
_JOBS = {
    "fit": (
        lambda _, X, y: mr.BoostingClassifier(100).fit(X, y),
        f"{_FIT} boosting --set n_estimators=100",
    ),
    "fit, Poisson": (
        lambda _, X, y: mr.PoissonRegression().fit(X, y),
        f"{_FIT} poisson --task regression",
    ),
    "fit, ordinal": (lambda _, X, y: mr.OrdinalRegression().fit(X, y), f"{_FIT} ordinal"),
    "fit, a formula": (
        lambda _, X, y: mr.LogisticRegression(formula=_FORMULA).fit(X, y),
        f"{_FIT} logistic --formula {_FORMULA.replace(' ', '')}",
    ),
    "predict, with sets": (
        lambda model, X, _: model.prediction_set(X, 0.9),
        "predict {model} {rows} --interval 0.9 --output {folder}/out.csv",
    ),
    "three reasons": (
        lambda model, X, _: mr.explain(model, X).reasons(3),
        "predict {model} {rows} --reasons 3 --output {folder}/out.csv",
    ),
    "`importance`": (mr.importance, "importance {model} {rows}"),
    "`effects`": (
        lambda model, X, _: mr.effects(model, X, 0),
        "effects {model} {rows} --column x0",
    ),
    "`gains`": (
        lambda model, X, y: mr.gains(y, model.predict_proba(X)[:, 1]),
        "gains {model} {rows}",
    ),
    "`drift`": (lambda model, X, _: mr.drift(model, X), "drift {model} {rows}"),
    "`conformal`": (mr.conformal, "conformal {model} {rows} --save {folder}/new"),
}


def _table(source):
    X = datasets.load(source)
    codes = np.random.default_rng(0).integers(0, [3, 10, 50], (len(X), 3)).T
    y = X.pop("target") + codes[0]
    for j, each in enumerate(codes, X.shape[1]):
        X[f"x{j}"] = np.char.add("level ", each.astype(str))
    return X, np.c_[X.select_dtypes("number"), codes.T], (y > y.median()).to_numpy(int)


def measure(interface, _, source):
    frame, array, y = _table(source)
    X = array if interface == "array" else frame
    model = mr.conformal(mr.BoostingClassifier(100).fit(X, y), X, y)
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        paths = {"folder": folder, "rows": Path(folder, "rows.csv"), "model": Path(folder, "model")}
        frame.assign(target=y).to_csv(paths["rows"], index=False)
        model.target_name_ = "target"
        mr.save(model, paths["model"])
        for job, (call, command) in _JOBS.items():
            if interface == "command":
                words = (word.format(**paths) for word in command.split())
                times[job] = seconds("-m", "minrisk", *words)
            else:
                call(model, X[:300], y[:300])
                times[job] = least_time(lambda call=call: call(model, X, y))
    return times


def run(results, _):
    columns = {
        f"{size} rows, {each}": results.of("interfaces", each, "minrisk", source)
        for source, size in _SIZES.items()
        for each in _INTERFACES
    }
    rows = [[job, *(duration(each[job]) for each in columns.values())] for job in _JOBS]
    return table("Arrays, frames and commands", ["Job", *columns], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*sys.argv[1:])))
