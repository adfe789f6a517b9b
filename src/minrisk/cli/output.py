"""Results go to standard output, and notes to standard error."""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from minrisk.core.display import printable
from minrisk.core.errors import require


def note(*messages: str) -> None:
    for each in messages:
        print(printable(each), file=sys.stderr)


def print_json(facts: dict[str, Any]) -> None:
    print(json.dumps(_with_nulls(facts), indent=2, default=str))


def _with_nulls(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_nulls(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def check_destination(path: Path | None, *inputs: Path) -> None:
    """Refuse, before any work is done, a place that cannot or must not be written."""
    if path is None:
        return
    require(path.parent.is_dir(), f"{path}: There is no folder {path.parent}.")
    require(not path.is_dir(), f"{path} is a folder. Name a file.")
    for source in inputs:
        is_same = path.is_file() and source.exists() and path.samefile(source)
        require(not is_same, f"{path} is an input, and would be overwritten. Name another file.")


def drawing(name: str, path: Path | None, *inputs: Path) -> Callable[[Any], None]:
    """A function that saves this figure of a result. A bad path is refused before any work."""
    if path is None:
        return lambda _: None
    from matplotlib.figure import Figure

    from minrisk import plot
    from minrisk.plot.canvas import format_of, save_figure

    format_of(path)
    check_destination(path, *inputs)
    ax = Figure((7, 6), layout="constrained").subplots()
    return lambda result: save_figure(getattr(plot, name)(result, ax), path)
