"""The share of a fit that more cores cannot shorten: it runs on one thread, or holds the GIL.

With n cores, work s on one thread and work p on all of them take s + p / n seconds, and s + p of
processor time, which gives s. py-spy counts how long the GIL is held, in a second run. It must be
allowed to trace another process. The two shares overlap, as most serial work is Python's.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import minrisk as mr
from benchmarks import datasets
from benchmarks.layout import duration, table
from minrisk.core.running.executor import count_threads

_JOBS = ("compare", "default boosting", "100 boosted trees", "a forest")
_TABLES = ("friedman_100k", "odds_100k")
_SAMPLES_A_SECOND = 100
_LEAST_SECONDS = 4


def fit(job, X, y):
    task = "Regressor" if y.dtype.kind == "f" else "Classifier"
    if job == "compare":
        return mr.compare(X, y)
    if job == "a forest":
        return getattr(mr, f"Forest{task}")().fit(X, y)
    return getattr(mr, f"Boosting{task}")("cv" if job == "default boosting" else 100).fit(X, y)


def seconds_each(call):
    """On the clock and of processor time, with the number of calls."""
    started, used, n_calls = time.perf_counter(), time.process_time(), 0
    while time.perf_counter() - started < _LEAST_SECONDS:
        call()
        n_calls += 1
    elapsed, used = time.perf_counter() - started, time.process_time() - used
    return elapsed / n_calls, used / n_calls, n_calls


def seconds_with_the_gil(call):
    with tempfile.NamedTemporaryFile() as output:
        options = f"--gil --nonblocking -f raw -r {_SAMPLES_A_SECOND} -p {os.getpid()}".split()
        command = [Path(sys.executable).with_name("py-spy"), "record", *options, "-o", output.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as spy:
            spy.stdout.readline()  # it has started
            n_calls = seconds_each(call)[2]
            spy.send_signal(signal.SIGINT)
            # A sample that fails to read the stack was taken while the GIL was held too.
            counts = re.search(r"Samples: (\d+) Errors: (\d+)", spy.communicate()[0]).groups()
    return sum(map(int, counts)) / _SAMPLES_A_SECOND / n_calls


def measure(job, _, source):
    frame = datasets.load(source)
    X, y = frame.drop(columns="target"), datasets.response(frame)
    fit(job, X[:1200], y[:1200])
    elapsed, used, _ = seconds_each(lambda: fit(job, X, y))
    n_cores = count_threads(None)
    return {
        "fit": elapsed,
        "one thread": (n_cores * elapsed - used) / (n_cores - 1) / used,
        "GIL": seconds_with_the_gil(lambda: fit(job, X, y)) / used,
    }


def run(results, _):
    if count_threads(None) == 1:
        return "The share on one thread takes two cores to measure."
    rows = []
    for job in _JOBS:
        for source in _TABLES:
            found = results.of("threads", job, "minrisk", source)
            shares = (f"{found[name]:.1%}" for name in ("one thread", "GIL"))
            rows.append([job, source, duration(found["fit"]), *shares])
    header = ["Job", "Table", "Time", "On one thread", "Holding the GIL"]
    return table("Work that more cores cannot shorten", header, rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*sys.argv[1:])))
