"""Runs the benchmarks, and prints the tables of docs/performance.md."""

import argparse
import importlib
import os
from pathlib import Path

from benchmarks import datasets, public_tables
from benchmarks.measuring import Results

_FAMILIES = (
    "trees",
    "boosting",
    "linear",
    "smoothers",
    "svm",
    "coverage",
    "conformal",
    "exact",
    "comparing",
    "threads",
    "quality",
    "derived_columns",
    "verdicts",
    "explanation",
    "exporting",
    "clusters",
    "interfaces",
    "survey",
    "interrupts",
    "start_up",
)
# Some machines set these to work round old BLAS builds, and they slow current ones.
_SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="a folder of Parquet files with a `target` column, in place of the public tables",
    )
    parser.add_argument(
        "--results", type=Path, default=Path(__file__).with_name("results"),
        help="where each measurement is kept; delete a file to take it again",
    )  # fmt: skip
    parser.add_argument("--only", choices=_FAMILIES, help="one family of methods")
    options = parser.parse_args()
    for name in _SLOWING_VARIABLES:
        os.environ.pop(name, None)
    files = sorted(options.data.glob("*.parquet")) if options.data else []
    sources = {
        datasets.name_of(source): source
        for source in [*(map(str, files) if files else public_tables.TIMED), *datasets.GENERATED]
    }
    for family in [options.only] if options.only else _FAMILIES:
        module = importlib.import_module(f"benchmarks.{family}")
        print(module.run(Results(options.results), sources), end="\n\n")


main()
