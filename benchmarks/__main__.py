"""Runs every benchmark, and prints the tables of docs/performance.md."""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib

from benchmarks import datasets, processes, tables

# Some machines set these to work round old BLAS builds, and they slow current ones.
_SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# Beyond this they take minutes, and YDF's fast engine refuses the trees.
_SLOW_PEERS, _MOST_ROWS_FOR_SLOW_PEERS = ("YDF", "ranger", "rpart"), 100_000
_FOR_THE_COMMAND_LINE = ("khan", "adult", "flights", "friedman_30k")
_FOR_SCALING = ("friedman_30k", "friedman_300k", "clusters_30k", "clusters_300k")


def is_installed(library):
    if library in ("ranger", "rpart"):
        command = ["Rscript", "-e", f"library({library})"]
        return (
            bool(shutil.which("Rscript"))
            and not subprocess.run(command, capture_output=True).returncode
        )
    module = {"oneDAL": "sklearnex", "YDF": "ydf", "scikit-learn": "sklearn"}.get(library, library)
    return importlib.util.find_spec(module) is not None


class Results:
    """Measures what is asked for, unless the folder already holds it."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, name, measure):
        path = self.folder / f"{name}.json"
        if not path.exists():
            print(name, file=sys.stderr, flush=True)
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())

    def of(self, job, library, source, n_threads, is_repeated=False):
        arguments = [job, library, source, str(n_threads), "repeated" if is_repeated else "once"]

        def measure():
            command = [sys.executable, "-m", "benchmarks.worker", *arguments]
            output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
            return json.loads(output.splitlines()[-1])

        return self.get(f"{library}-{job}-{datasets.name_of(source)}-{n_threads}", measure)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "data", nargs="?", type=Path, help="a folder of Parquet files with a `target` column"
    )
    parser.add_argument(
        "--results", type=Path, default=Path(__file__).with_name("results"),
        help="where each measurement is kept; delete a file to take it again",
    )  # fmt: skip
    options = parser.parse_args()
    for name in _SLOWING_VARIABLES:
        os.environ.pop(name, None)
    files = sorted(options.data.glob("*.parquet")) if options.data else []
    sources = {
        datasets.name_of(source): source for source in [*map(str, files), *datasets.GENERATED]
    }
    n_rows, raw = {}, []
    for name, source in sources.items():
        X = datasets.load(source).drop(columns="target")
        n_rows[name] = len(X)
        raw += [name] if X.isna().any(axis=None) or X.select_dtypes("category").size else []
    results, cores = Results(options.results), joblib.cpu_count()

    def run(job, *libraries, is_repeated=False, only=None):
        """By table, by (library, threads)."""
        present = [(library, n) for library, n in libraries if is_installed(library)]
        return {
            name: {
                (library, n): results.of(job, library, source, n, is_repeated)
                for library, n in present
                if library not in _SLOW_PEERS or n_rows[name] <= _MOST_ROWS_FOR_SLOW_PEERS
            }
            for name, source in sources.items()
            if only is None or name in only
        }

    not_large = [name for name in sources if n_rows[name] <= _MOST_ROWS_FOR_SLOW_PEERS]
    forest_libraries = ("minrisk", "oneDAL", "scikit-learn", "YDF", "ranger")
    forests = run("forest", *((library, cores) for library in forest_libraries), is_repeated=True)
    frames = run("frame", ("minrisk", cores), ("oneDAL", cores), only=raw)
    trees = run("tree", ("minrisk", 1), ("scikit-learn", 1), is_repeated=True)
    pruned = run("pruned", ("minrisk", cores), ("minrisk", 1), ("rpart", 1), only=not_large)
    scaling = {
        (job, name): results.of(job, "minrisk", name, n)
        for job, n in (("forest", cores), ("tree", 1))
        for name in _FOR_SCALING
    }
    commands = {
        name: results.get(
            f"minrisk-commands-{name}",
            lambda s=source: processes.command_line(s, is_installed("oneDAL")),
        )
        for name, source in sources.items()
        if name in _FOR_THE_COMMAND_LINE
    }
    start_up = results.get("minrisk-start-up", processes.start_up)
    print(tables.report(forests, frames, trees, pruned, scaling, commands, start_up))


main()
