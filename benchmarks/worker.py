"""Measures one library at one job on one table, in a process of its own, and prints JSON."""

import contextlib
import json
import pickle
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks import contenders, datasets

_SECONDS_EACH, _MOST_REPEATS = 0.4, 200
_SECONDS_TO_REPEAT = 1.5
_STATUS = Path("/proc/self/status")


def least_time(call):
    """The least of as many runs as start within the time allowed."""
    times = []
    while len(times) < _MOST_REPEATS and sum(times) < _SECONDS_EACH:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", _STATUS.read_text())[1])


@contextlib.contextmanager
def peak_memory(result):
    """Note how far resident memory rises, on Linux."""
    if not _STATUS.exists():
        yield
        return
    import ctypes

    ctypes.CDLL(None).malloc_trim(0)  # or the fit would reuse freed memory unseen
    _STATUS.with_name("clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    yield
    result["memory"] = resident_bytes("VmHWM") - before


def in_python(job, library, X, y, splits, is_regression, n_threads):
    def model_for(seed):
        return contenders.make(job, library, X.shape[1], is_regression, n_threads, seed)

    rows_of = X.iloc if job == "frame" else X
    (train, test), result = splits[0], {}
    model_for(0).fit(rows_of[train[:100]], y[train[:100]]).predict(rows_of[test[:8]])
    model, X_train, y_train, X_test = model_for(0), rows_of[train], y[train], rows_of[test]
    with peak_memory(result):
        started = time.perf_counter()
        model.fit(X_train, y_train)
        result["fit"] = time.perf_counter() - started
    if result["fit"] < _SECONDS_TO_REPEAT:
        result["fit"] = min(result["fit"], least_time(lambda: model.fit(X_train, y_train)))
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
    X, y, is_regression = (
        table.drop(columns="target"),
        datasets.response(table),
        datasets.is_regression(table),
    )
    X = X if job == "frame" else datasets.as_numbers(X)[0]
    splits = datasets.splits(len(y), is_repeated == "repeated")
    measure = in_r if library in ("ranger", "rpart") else in_python
    result, predictions = measure(job, library, X, y, splits, is_regression, int(n_threads))
    actual = np.concatenate([y[test] for _, test in splits])
    losses = datasets.losses(actual, predictions, y.var() if is_regression else None)
    print(json.dumps(result | {"shape": X.shape, "losses": losses.astype(np.float32).tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
