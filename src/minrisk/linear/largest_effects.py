"""A linear model's clearest coefficients, for steps of a size that a reader can picture."""

from typing import NamedTuple

import numpy as np

from minrisk.core.display import figure
from minrisk.linear.formulas.variables import SECONDS_A_DAY
from minrisk.linear.summary_methods import SummarisedModel
from minrisk.tables.schema import BOOLEAN, DATE


class Effect(NamedTuple):
    """On the log odds, or on the mean. Under a penalty the bounds are NaN."""

    term: str
    label: str  # the class, if there are more than two
    estimate: float
    lower: float
    upper: float


def clearest_effects(model: SummarisedModel, most: int) -> list[Effect]:
    """By their test statistics or, with none, by size. A step is the power of ten nearest an SD."""
    table = model.summary().table
    encoding = model.encoding_
    steps = {}
    effects = []
    for j in encoding.numbers[np.isfinite(encoding.scales[encoding.numbers])].tolist():
        name = encoding.schema.name(j)
        kind = encoding.schema.kinds[j]
        if model.formula_ is not None and name not in (model.schema_.names or ()):
            continue  # a product, or a part of a curve
        if kind == DATE:
            days = 10 ** np.round(np.log10(encoding.scales[j] / SECONDS_A_DAY))
            steps[f"{name} (per day)"] = days, f"{name} + {figure(days)} days"
        elif kind != BOOLEAN:
            step = 10 ** np.round(np.log10(encoding.scales[j]))
            steps[name] = step, f"{name} + {figure(step)}"
    slopes = {*model.coef_names_}
    for row in table.iter_rows(named=True):
        if row["term"] in slopes and np.isfinite(row["estimate"]):
            step, term = steps.get(row["term"], (1, row["term"]))
            values = (step * row.get(key, np.nan) for key in ("estimate", "lower", "upper"))
            effects.append(Effect(term, row.get("class", ""), *values))
    sizes = [
        abs(each.estimate) / (each.upper - each.lower if each.upper > each.lower else 1)
        for each in effects
    ]
    return [effects[i] for i in np.argsort(sizes, kind="stable")[::-1][:most]]
