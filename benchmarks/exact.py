"""The exact learners: optimal trees beside ConTree, and the time to prove a linear rule."""

import json
import sys

import numpy as np

from benchmarks import datasets
from benchmarks.layout import duration, speeds, table
from benchmarks.measuring import time_and_memory

_MOST_CELLS, _MOST_COLUMNS = 20_000, 60


def measure(job, library, source):
    if library == "minrisk":  # ConTree's Python may be too old for it
        import minrisk
    if job == "linear":
        n_rows, n_columns = map(int, source.split("_"))
        X, y = minrisk.simulate.gaussian_mixture([[0] * n_columns, [1] * n_columns]).sample(n_rows)
        model = minrisk.ZeroOneLinearClassifier()
        return time_and_memory(lambda: model.fit(X, y)) | {"is_optimal": model.is_optimal_}
    X, y = datasets.arrays(source)
    rows = np.random.default_rng(0).permutation(len(y))[: _MOST_CELLS // X.shape[1]]
    X, y = X[rows], np.unique(y[rows], return_inverse=True)[1]
    if library == "minrisk":
        model = minrisk.OptimalTreeClassifier(3, time_limit=None)
    else:
        from pycontree import ConTree

        model = ConTree(max_depth=3)
    model.fit(X[:60], y[:60])
    result = time_and_memory(lambda: model.fit(X, y))
    return result | {"shape": X.shape, "errors": int((model.predict(X) != y).sum())}


def run(results, sources):
    outlines = {source: datasets.outline(source) for source in sources.values()}
    chosen = [source for source, (_, d, k) in outlines.items() if k and d <= _MOST_COLUMNS]
    errors = (
        "Training errors, ours / ConTree's",
        lambda ours, peers: f"{ours['errors']} / {peers['ConTree']['errors']}",
    )
    trees = speeds(
        "An optimal tree of depth 3",
        results.beside_peers("exact", "tree", ["ConTree"], chosen),
        {"Fit": "fit"},
        [errors],
    )
    rows = []
    for size in "100000_1", "2000_2", "10000_2", "400_3", "100_4", "2000_10":
        result = results.of("exact", "linear", "minrisk", size)
        rows.append(
            [
                *(f"{int(each):,}" for each in size.split("_")),
                duration(result["fit"]),
                "yes" if result["is_optimal"] else "no",
            ]
        )
    return (
        trees
        + "\n\n"
        + table("The linear rule of least 0-1 loss", ["Rows", "Columns", "Fit", "Proved"], rows)
    )


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
