"""Writes the page. It has no script and asks for nothing: its charts are inline SVG and CSS."""

import math
from typing import Any, NamedTuple

import jinja2
import numpy as np

from minrisk.core.atomic_write import PathLike, replacing
from minrisk.core.display import figure, percent, printable, sentence_case
from minrisk.core.risk import COSTS, LOG, SQUARED, ZERO_ONE
from minrisk.report.charts import draw
from minrisk.report.content_dataclasses import Effect, Mistakes, Record

_MOST_CLASSES_IN_A_GRID, _MOST_MISTAKES = 6, 6
#: A heading and an explanation for the measures whose names do not speak for themselves.
_IN_WORDS = {
    SQUARED: ("root mean squared error", "an average miss in which large misses count for more"),
    LOG: ("log loss", "which is low when the model gives a high chance to what then happens"),
    "Brier score": ("Brier score", "the squared gap between the chances given and what happened"),
    "1 − AUC": ("1 − AUC", "how often it ranks two rows of different classes the wrong way round"),
    "mean absolute error": ("average miss", ""),
    "mean squared log error": ("squared log error", "which judges each miss as a ratio"),
    "mean Poisson deviance": ("Poisson deviance", "which allows larger misses on larger counts"),
}


def write_page(record: Record, path: PathLike) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("minrisk.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    errors, is_classes = record.errors, isinstance(record.errors, Mistakes)

    def on_its_scale(risk: float) -> float:
        return math.sqrt(max(risk, 0)) if record.measure == SQUARED else max(risk, 0)

    def amount(risk: float) -> str:
        return percent(risk) if record.measure == ZERO_ONE else rounded(on_its_scale(risk))

    def estimate(value: float) -> str:
        """A chance, or a number to about a tenth of the typical miss."""
        return chance(value) if isinstance(errors, Mistakes) else rounded(value, errors.median)

    def change(value: float) -> str:
        size = f"{100 * abs(value):.1f} pts" if is_classes else estimate(abs(value))
        return ("−" if value < 0 else "+") + size if size.strip("0. pts") else "0"

    environment.filters |= {
        "change": change,
        "amount": amount,
        "chance": chance,
        "estimate": estimate,
        "figure": figure,
        "on_its_scale": on_its_scale,
        "percent": percent,
        "rounded": rounded,
        "sentence_case": sentence_case,
    }
    environment.globals["draw"] = draw
    score, score_in_words = _IN_WORDS.get(record.measure, (record.measure, ""))
    page = environment.get_template("page.html").render(
        **record._asdict(),
        is_classes=is_classes,
        is_by_costs=record.measure == COSTS,
        likely_risks=_likely_range(record.selected_risk, record.selected_se),
        largest_change=max(map(_largest_change, record.effects), default=0),
        score=score,
        score_in_words=score_in_words,
        **_of_mistakes(errors) if isinstance(errors, Mistakes) else {"ranking": None},
    )
    with replacing(path) as stream:
        stream.write(page.encode())


def _likely_range(risk: float, se: float) -> tuple[float, float] | None:
    """Two standard errors on the log scale, as a risk is positive and its estimate skewed."""
    if not (risk > 0 and se > 0):
        return None
    if se > risk / 2:  # so few errors say little of the scale
        return 0, risk + 2 * se
    return risk * math.exp(-2 * se / risk), risk * math.exp(2 * se / risk)


def _largest_change(effect: Effect) -> float:
    changes = (each.estimate - effect.levels[effect.reference].estimate for each in effect.levels)
    return max(map(abs, changes), default=0)


def rounded(value: float, beside: float = 0) -> str:
    """To three digits, or to the second digit of what it stands beside."""
    if not (math.isfinite(value) and value and 1e-4 < (abs(beside) or abs(value)) < 1e15):
        return figure(value, 12 if beside else 3)
    places = (1 if beside else 2) - math.floor(math.log10(abs(beside) or abs(value)))
    return f"{round(value, places):z,.{max(0, places)}f}".replace("-", "−")


def chance(share: float) -> str:
    """No model is sure."""
    return "over 99%" if share > 0.995 else "under 0.1%" if share < 0.001 else percent(share)


class _Confusion(NamedTuple):
    actual: str
    predicted: str
    n_rows: float
    share: float  # of the actual class


def _of_mistakes(mistakes: Mistakes) -> dict[str, Any]:
    matrix, classes = np.array(mistakes.matrix), mistakes.classes
    totals = matrix.sum(axis=1)
    wrong = matrix * (1 - np.eye(len(matrix)))
    places = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MISTAKES]
    recalls = [(classes[k], matrix[k, k] / totals[k]) for k in np.flatnonzero(totals)]
    return {
        "ranking": mistakes.ranking,
        "has_grid": len(classes) <= _MOST_CLASSES_IN_A_GRID,
        "accuracy": matrix.trace() / totals.sum(),
        "commonest_class": classes[totals.argmax()],
        "commonest_share": totals.max() / totals.sum(),
        "recalls": sorted(recalls, key=lambda each: each[1]),
        "confusions": [
            _Confusion(classes[i], classes[j], wrong[i, j], wrong[i, j] / totals[i])
            for i, j in zip(*np.unravel_index(places, wrong.shape), strict=True)
            if wrong[i, j]
        ],
    }
