"""Looks for slow corners: everything public, on tables of many shapes, beside its nearest peer."""

import json
import subprocess
import sys

from benchmarks.layout import table
from benchmarks.survey.cases import SHAPES


def run(results, sources):
    from benchmarks.survey.jobs import JOBS

    def seconds(name, side):
        def measure():
            command = [sys.executable, "-m", "benchmarks.survey", name, side]
            return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

        return results.get(f"survey-{side}-{''.join(filter(str.isalnum, name))}", measure)

    rows = []
    for name in JOBS:
        ours, theirs = seconds(name, "ours"), seconds(name, "theirs")
        ratios = [theirs[shape] / ours[shape] if shape in ours else None for shape in SHAPES]
        rows.append([name, *map(_cell, ratios)])
    return "\n\n".join(
        [table("Every method on every shape", ["", *SHAPES], rows), _commands(results)]
    )


def _commands(results):
    from benchmarks.survey.commands import PEERS, SIZES, speed_up

    def ratios(method):
        return results.get(
            f"survey-command-{method}", lambda: [speed_up(method, size) for size in SIZES]
        )

    rows = [[f"`{method}`", *map(_cell, ratios(method))] for method in PEERS]
    return table("`minrisk fit` and `predict`, beside scripts", ["", *SIZES], rows)


def _cell(ratio):
    if ratio is None:
        return ""
    text = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2g}"
    return f"**{text}**" if ratio < 0.95 else text
