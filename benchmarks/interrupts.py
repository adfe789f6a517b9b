"""How soon Ctrl-C ends each kind of long fit, on Linux or macOS."""

import signal
import threading
import time
import warnings

import numpy as np
from sklearn.base import clone, is_regressor

import minrisk as mr
from benchmarks.layout import duration, table

_MOMENTS = (0.2, 0.9, 2.1)  # seconds into the fit
#: Each with its rows, columns and classes.
_FITS = [
    (mr.TreeClassifier(), 2_000_000, 10, 2),
    (mr.ForestRegressor(), 2_000_000, 10, 2),
    (mr.KeRFClassifier(20), 500_000, 10, 2),
    (mr.InferenceForestRegressor(), 500_000, 10, 2),
    (mr.BaggingClassifier(), 500_000, 10, 2),
    (mr.AveragingClassifier(), 300_000, 10, 2),
    (mr.LogisticRegression(), 200_000, 100, 20),
    (mr.LogisticRegression(penalty="firth"), 20_000, 900, 2),
    (mr.LogisticRegression(penalty="l1"), 20_000, 1500, 2),
    (mr.LogisticRegression(basis="spline"), 1_000_000, 10, 2),
    (mr.LinearRegression(penalty="l2"), 10_000, 2900, 2),
    (mr.LinearRegression(penalty="l2"), 2500, 20_000, 2),
    (mr.KNNClassifier(), 2_000_000, 10, 2),
    (mr.KernelClassifier(), 500_000, 10, 2),
    (mr.KernelRegressor(), 2_000_000, 3, 2),
    (mr.KernelDensity(), 500_000, 10, 2),
    (mr.DensityClassifier(mr.CosineDensity()), 2_000_000, 10, 2),
    (mr.DensityClassifier(naive=True), 2_000_000, 10, 2),
    (mr.SVMClassifier(kernel="linear"), 50_000, 10, 100),
    (mr.SVMClassifier(), 100_000, 10, 2),
    (mr.SVMClassifier(kernel="poly", C=1), 50_000, 10, 3),
    (mr.SVMClassifier(kernel="linear"), 1_000_000, 10, 2),
    (mr.OptimalTreeClassifier(), 100_000, 10, 2),
    (mr.ZeroOneLinearClassifier(), 100_000, 10, 2),
    (mr.RadialBasis(2000), 1_000_000, 10, 2),
    (mr.NeuralBasis(n_steps=30_000), 1_000_000, 10, 2),
]


def delay(call, moment):
    """From the signal until the call ends, and its work is seen to have stopped."""
    timer = threading.Timer(moment, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    started = time.perf_counter()
    try:
        timer.start()
        call()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        pass
    heard = time.perf_counter()
    while True:
        used = time.process_time()
        time.sleep(0.05)
        if time.process_time() - used < 0.01:
            return [max(0, now - started - moment) for now in (heard, time.perf_counter() - 0.05)]


def longest_delays(model, n_rows, n_columns, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] + rng.normal(size=n_rows)
    y = y if is_regressor(model) else y.argsort().argsort() * n_classes // n_rows
    delay(lambda: clone(model).fit(X[:2000, :10], y[:2000]), 10)  # compiles its kernels
    return np.max([delay(lambda: model.fit(X, y), each) for each in _MOMENTS], axis=0).tolist()


def run(results, sources):
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    rows = []
    for number, fit in enumerate(_FITS):
        delays = results.get(f"interrupts-{number}", lambda fit=fit: longest_delays(*fit))
        rows.append([f"`{fit[0]!r}`", f"{fit[1]:,} × {fit[2]:,}", *map(duration, delays)])
    return table("Ctrl-C", ["Fit", "Rows × columns", "Until it returns", "Until it is idle"], rows)
