"""The candidate of least empirical risk, among any that can be listed."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from minrisk.assess.risk_of_predictions import likely_loss, risk
from minrisk.core.display import Displayed, Grid, Section, figure, plus_minus
from minrisk.core.errors import InputError, naming, require
from minrisk.core.running.executor import run_in_turn
from minrisk.core.setting_checks import is_real, refuse
from minrisk.core.typing import Costs, TableLike, VectorLike
from minrisk.tables.targets import holds_classes

_METHODS = dict.fromkeys(("log", "brier", "auc"), "predict_proba") | {"hinge": "decision_function"}
_MOST_ROWS_SHOWN = 20
_TIED = 1e-12


@dataclasses.dataclass(frozen=True, repr=False)
class Minimum(Displayed):
    """The result of `minimize_risk`.

    Attributes
    ----------
    best_ : candidate
        The one whose risk plus penalty is least.
    best_name_ : key or int
        Its key in the dict, or its position in the list.
    table : polars.DataFrame
        A row for each `candidate`, best first, with `risk`, `se`, `penalty` and `objective`.
    measure : str
        What was measured, such as "error rate".

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> hours, passed = np.arange(6), [False, False, False, True, True, True]
    >>> rules = {"over 1": hours > 1, "over 2": hours > 2}
    >>> result = mr.minimize_risk(rules, hours, passed)
    >>> result.table["candidate"].to_list()
    ['over 2', 'over 1']
    """

    best_: Any
    best_name_: Any
    table: pl.DataFrame
    measure: str

    @property
    def risk(self) -> float:
        """That of the best, without its penalty."""
        return self.table["risk"][0]

    @property
    def se(self) -> float:
        """The standard error of `risk`."""
        return self.table["se"][0]

    def sections(self) -> list[Section]:
        rows = [
            [name, plus_minus(value, se), figure(penalty), figure(objective)]
            for name, value, se, penalty, objective in self.table.head(_MOST_ROWS_SHOWN).iter_rows()
        ]
        note = f"The best of {len(self.table):,}. Its risk is optimistic, for having been picked."
        return [Grid(["candidate", f"{self.measure} ± SE", "penalty", "objective"], rows), note]


def minimize_risk(
    candidates: Iterable[Any] | Mapping[Any, Any],
    X: TableLike,
    y: VectorLike,
    *,
    loss: str | None = None,
    costs: Costs | None = None,
    penalty: Any = None,
    sample_weight: VectorLike | None = None,
    weighting: str = "auto",
    groups: VectorLike | None = None,
) -> Minimum:
    """Choose among fixed rules by their risk on these rows. A tie goes to the first.

    Parameters
    ----------
    candidates : list, or {name: candidate}
        Each is a fitted model, a function of X, or its predictions for X.
    X : table
        What the candidates predict from.
    y : array
        Each row's class or number.
    penalty : list, dict or function, optional
        What to add to each candidate's risk: in order, by name, or as a function of a candidate.
    loss, costs, sample_weight, weighting, groups : optional
        As for `risk`.

    Returns
    -------
    Minimum
        The best candidate, and a table of them all.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> hours, passed = np.arange(6), [False, False, False, True, True, True]
    >>> rules = {"over 1": hours > 1, "over 2": hours > 2}
    >>> result = mr.minimize_risk(rules, hours, passed)
    >>> result.best_name_, result.risk
    ('over 2', 0.0)
    """
    if not isinstance(candidates, Iterable) or isinstance(candidates, str):
        raise refuse("candidates", candidates, "a list or a dict")
    named = dict(candidates if isinstance(candidates, Mapping) else enumerate(candidates))
    require(named, "There are no candidates.")
    penalties = _penalties(penalty, named)
    outputs = run_in_turn(
        lambda name: _output(name, named[name], X, loss), list(named), None, "Scoring candidates"
    )
    if loss is None:
        kinds = {likely_loss(y, predicted, costs) for predicted, _ in outputs}
        require(
            kinds == {"zero-one"} or (kinds == {"squared"} and not holds_classes(y)),
            "These could be classes or amounts: pass loss='zero-one' or loss='squared'.",
        )
        [loss] = kinds
    risk_of = partial(risk, y, sample_weight=sample_weight, weighting=weighting, groups=groups)
    risks = []
    for name, (predicted, classes) in zip(named, outputs, strict=True):
        with naming(f"Candidate {name!r}"):
            risks.append(risk_of(predicted, costs=costs, loss=loss, classes=classes))
    objectives = np.array([each.risk for each in risks]) + penalties
    least = objectives.min()
    order = np.maximum(objectives, least + _TIED * abs(least)).argsort(kind="stable")
    columns = {
        "candidate": list(map(str, named)),
        "risk": [each.risk for each in risks],
        "se": [each.se for each in risks],
    }
    table = pl.DataFrame(columns | {"penalty": penalties, "objective": objectives})[order]
    name = list(named)[order[0]]
    return Minimum(named[name], name, table, risks[0].measure)


def _output(name: Any, candidate: Any, X: TableLike, loss: str | None) -> tuple[Any, Any]:
    """With the classes that its columns, or its sign, stand for."""
    if not hasattr(candidate, "predict"):
        return candidate(X) if callable(candidate) else candidate, None
    method = _METHODS.get(str(loss), "predict")
    if loss == "auc" and not hasattr(candidate, method):
        method = "decision_function"
    if not hasattr(candidate, method):
        raise InputError(f"The {loss} loss needs {method}, which candidate {name!r} lacks.")
    return getattr(candidate, method)(X), getattr(candidate, "classes_", None)


def _penalties(penalty: Any, named: dict[Any, Any]) -> list[float]:
    if penalty is None or callable(penalty):
        values = [0 if penalty is None else penalty(candidate) for candidate in named.values()]
    elif isinstance(penalty, Mapping):
        values = [penalty.get(name) for name in named]
    else:
        values = list(penalty) if isinstance(penalty, Iterable) else []
    if len(values) != len(named) or not all(is_real(each) and np.isfinite(each) for each in values):
        raise refuse(
            "penalty", penalty, f"a finite number for each of the {len(named):,} candidates"
        )
    return list(map(float, values))
