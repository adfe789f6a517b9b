"""On a local Dask cluster: speed beside threads, a killed worker, and more data than memory."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import minrisk as mr
from benchmarks.layout import duration, table

_WORKER_BYTES, _ROWS_A_PART, _N_COLUMNS = 800 * 10**6, 100_000, 20


def cluster(**settings):
    from distributed import Client

    return Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **settings
    )


def timed(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def much_work():
    X, y = mr.simulate.friedman(100).sample(100_000)
    model = mr.ForestRegressor(2500, min_samples_leaf=20)
    mr.ForestRegressor(2).fit(X[:500], y[:500])
    expected, threads = timed(lambda: model.fit(X, y).trees_.nodes)
    with cluster() as client:
        mr.ForestRegressor(64, client=client).fit(X[:5000], y[:5000])
        nodes, workers = timed(lambda: model.fit(X, y, client=client).trees_.nodes)
        victim = next(iter(client.run(os.getpid).values()))
        threading.Timer(workers / 4, os.kill, (victim, signal.SIGKILL)).start()
        after, killed = timed(lambda: model.fit(X, y, client=client).trees_.nodes)
    same = [
        "the same trees" if np.array_equal(each, expected) else "OTHER TREES"
        for each in (nodes, after)
    ]
    return [
        ["A forest on two local threads", duration(threads), ""],
        [
            "On two one-thread workers",
            duration(workers),
            f"{threads / workers:.0%} of the speed, and {same[0]}",
        ],
        ["With one of them killed", duration(killed), same[1]],
    ]


def write_part(folder, number):
    import polars as pl

    rng = np.random.default_rng(number)
    X = rng.random((_ROWS_A_PART, _N_COLUMNS))
    part = pl.DataFrame(X).with_columns(y=4 * X[:, 0] - 2 + rng.logistic(size=len(X)) > 0)
    part.write_parquet(folder / f"{number}.parquet", compression="uncompressed")


def many_rows():
    import dask.dataframe as dd

    rows = []
    n_parts = 4 * 2 * _WORKER_BYTES // (8 * _ROWS_A_PART * _N_COLUMNS)
    with tempfile.TemporaryDirectory() as name, cluster(memory_limit=_WORKER_BYTES):
        for number in range(n_parts):
            write_part(Path(name), number)
        size = sum(path.stat().st_size for path in Path(name).iterdir())
        frame = dd.read_parquet(name, blocksize=None)
        what = f"{size / 1e9:.1f} GB, in {2 * _WORKER_BYTES / 1e9:.1f} GB of memory"
        model, seconds = timed(lambda: mr.dask.fit(mr.LogisticRegression(), frame, "y"))
        rows.append(
            [
                f"Logistic regression on {what}",
                duration(seconds),
                f"a slope of {model.coef_[0, 0]:.3f}, for a true 4",
            ]
        )
        model, seconds = timed(
            lambda: mr.dask.fit(mr.ForestClassifier(20, min_samples_leaf=50), frame, "y")
        )
        rows.append(["A forest of 20 trees on the same", duration(seconds), ""])
        count, seconds = timed(
            lambda: mr.dask.predict(model, frame)["prediction"].count().compute()
        )
        rows.append(["Scoring it", duration(seconds), f"{count:,} rows"])
    return rows


def run(results, sources):
    def measure(job):
        command = [sys.executable, "-m", "benchmarks.clusters", job]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    rows = [
        row
        for job in ("work", "rows")
        for row in results.get(f"clusters-{job}", lambda job=job: measure(job))
    ]
    return table("On a local cluster", ["Job", "Time", "Result"], rows)


if __name__ == "__main__":
    print(json.dumps(much_work() if sys.argv[1] == "work" else many_rows()))
