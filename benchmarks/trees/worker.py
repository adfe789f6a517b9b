"""Measures one library at one job on one table, in a process of its own, and prints JSON."""

import json
import pickle
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.measuring import least_time, time_and_memory
from benchmarks.trees import contenders


def in_python(job, library, X, y, splits, is_regression, n_threads):
    def model_for(seed):
        return contenders.make(job, library, X.shape[1], is_regression, n_threads, seed)

    rows_of = X.iloc if job == "frame" else X
    train, test = splits[0]
    model_for(0).fit(rows_of[train[:100]], y[train[:100]]).predict(rows_of[test[:8]])
    model = model_for(0)
    X_train = rows_of[train]
    y_train = y[train]
    X_test = rows_of[test]
    result = time_and_memory(lambda: model.fit(X_train, y_train))
    if job in ("forest", "frame"):
        row = X_test[:1]
        result["predict"] = least_time(lambda: model.predict(X_test))
        result["one"] = least_time(lambda: model.predict(row))
    if job == "forest" and library in ("minrisk", "scikit-learn"):
        result["size"] = len(pickle.dumps(model, protocol=5))
    if job == "forest" and library == "minrisk":
        result["file"] = file_size(model)
    predictions = [model.predict(X_test)]
    for seed, (train, test) in enumerate(splits[1:], start=1):
        predictions.append(model_for(seed).fit(rows_of[train], y[train]).predict(rows_of[test]))
    return result, np.concatenate(predictions)


def file_size(model):
    import minrisk

    with tempfile.TemporaryDirectory() as folder:
        minrisk.save(model, Path(folder, "model"))
        return Path(folder, "model").stat().st_size


def in_r(job, library, X, y, splits, is_regression, n_threads):
    sizes = contenders.forest_sizes(X.shape[1], is_regression)
    numbers = (
        *X.shape,
        len(splits[0][0]),
        len(splits),
        is_regression,
        *sizes,
        n_threads,
        contenders.N_TREES,
    )
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(Path(folder, "X"))
        y.astype(float).tofile(Path(folder, "y"))
        np.concatenate([np.r_[split] for split in splits]).astype(np.int32).tofile(
            Path(folder, "orders")
        )
        script = Path(__file__).with_name("peers.R")
        subprocess.run(
            ["Rscript", script, folder, library, *(str(int(k)) for k in numbers)], check=True
        )
        seconds = np.fromfile(Path(folder, "seconds")).tolist()
        return dict(zip(("fit", "predict", "one"), seconds, strict=True)), np.fromfile(
            Path(folder, "predictions")
        )


def main(job, library, source, n_threads, is_repeated):
    warnings.simplefilter("ignore")
    table = datasets.load(source)
    X = table.drop(columns="target")
    y = datasets.response(table)
    is_regression = datasets.is_regression(table)
    X = X if job == "frame" else datasets.as_numbers(X)[0]
    splits = datasets.splits(len(y), is_repeated == "repeated")
    measure = in_r if library in ("ranger", "rpart") else in_python
    result, predictions = measure(job, library, X, y, splits, is_regression, int(n_threads))
    actual = np.concatenate([y[test] for _, test in splits])
    losses = datasets.losses(actual, predictions, y.var() if is_regression else None)
    print(json.dumps(result | {"shape": X.shape, "losses": losses.astype(np.float32).tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
