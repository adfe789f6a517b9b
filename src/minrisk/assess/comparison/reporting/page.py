"""Writes the page. It has no script and asks for nothing: its charts are inline SVG and CSS."""

import math
from typing import Any

import jinja2

from minrisk.assess.comparison.reporting.charts import draw
from minrisk.assess.comparison.reporting.report_contents import contents_of
from minrisk.assess.method_registry import METHODS
from minrisk.core.atomic_write import PathLike, replacing
from minrisk.core.display import figure, percent, printable, sentence_case
from minrisk.core.risk import COSTS, LOG, SQUARED, ZERO_ONE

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


def write_page(result: Any, path: PathLike) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("minrisk.assess.comparison.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    contents = contents_of(result)
    is_classes = contents["is_classes"]

    def on_its_scale(risk: float) -> float:
        return math.sqrt(max(risk, 0)) if result.measure == SQUARED else max(risk, 0)

    def amount(risk: float) -> str:
        return percent(risk) if result.measure == ZERO_ONE else rounded(on_its_scale(risk))

    def estimate(value: float) -> str:
        """A chance, or a number to about a tenth of the typical miss."""
        return chance(value) if is_classes else rounded(value, contents["errors"].median)

    def change(value: float) -> str:
        size = f"{100 * abs(value):.1f} pts" if is_classes else estimate(abs(value))
        return ("−" if value < 0 else "+") + size if size.strip("0. pts") else "0"

    environment.filters |= {
        "change": change,
        "amount": amount,
        "chance": chance,
        "description": _description,
        "estimate": estimate,
        "figure": figure,
        "on_its_scale": on_its_scale,
        "percent": percent,
        "rounded": rounded,
        "sentence_case": sentence_case,
    }
    environment.globals["draw"] = draw
    score, score_in_words = _IN_WORDS.get(result.measure, (result.measure, ""))
    page = environment.get_template("page.html").render(
        contents,
        is_by_costs=result.measure == COSTS,
        likely_risks=_likely_range(result.selected_risk_, result.selected_se_),
        score=score,
        score_in_words=score_in_words,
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


def _description(method: str) -> str:
    return METHODS[method].description if method in METHODS else "one of the analyst’s own"


def rounded(value: float, beside: float = 0) -> str:
    """To three digits, or to the second digit of what it stands beside."""
    if not (math.isfinite(value) and value and 1e-4 < (abs(beside) or abs(value)) < 1e15):
        return figure(value, 12 if beside else 3)
    places = (1 if beside else 2) - math.floor(math.log10(abs(beside) or abs(value)))
    return f"{round(value, places):z,.{max(0, places)}f}".replace("-", "−")


def chance(share: float) -> str:
    """No model is sure."""
    return "over 99%" if share > 0.995 else "under 0.1%" if share < 0.001 else percent(share)
