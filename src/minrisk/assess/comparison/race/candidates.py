"""Which methods enter a comparison, and on how many rows. Nothing here depends on the clock."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.assess.cross_validation import with_costs, with_loss
from minrisk.assess.method_registry import (
    BLEND,
    BLENDED,
    METHODS,
    Size,
    default_methods,
    make_model,
)
from minrisk.boosting.estimators import Boosting
from minrisk.combine.averaging import AveragingClassifier, AveragingRegressor
from minrisk.combine.blending import Blend
from minrisk.combine.calibrated import Calibrated, CalibratedClassifier, CalibratedRegressor
from minrisk.combine.density_classifier import DensityClassifier
from minrisk.combine.plug_in_classifier import PlugInClassifier
from minrisk.core.errors import require
from minrisk.core.notes import Note
from minrisk.core.typing import Array, Costs
from minrisk.smoothers.kernels.estimators import KernelModel
from minrisk.smoothers.neighbours.estimators import KNNClassifier, KNNRegressor
from minrisk.svm.estimators import SVMClassifier
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS

#: A sample must have so many rows, and so many for each class, to be worth fitting.
_LEAST_SAMPLE, _LEAST_A_CLASS = 1000, 10


class Candidate(NamedTuple):
    model: Any  # calibrated, or else a blend of other candidates
    most_rows: float = math.inf
    #: Whether it stops being tested once it is too far behind to win.
    may_drop: bool = False
    #: The candidate whose trees it takes, or those whose estimates it averages.
    trees_of: str | None = None
    mean_of: tuple[str, ...] = ()

    @property
    def is_blend(self) -> bool:
        return isinstance(self.model, Blend)

    @property
    def is_stopped_by_folds(self) -> bool:
        """Whether it is a booster that needs no folds of its own."""
        inner = getattr(self.model, "estimator", None)
        return isinstance(inner, Boosting) and inner._tunes_only_its_rounds


def sample_of(rows: Array, most_rows: float, data: Dataset, ranks: Array) -> Array:
    """Those that rank first, or in time order the latest, with at least one of each class."""
    if len(rows) <= most_rows:
        return rows
    ranked = rows[ranks[rows].argsort()]
    if data.times is not None:
        ranked = ranked[np.argsort(-data.times[ranked], kind="stable")]
    labels = data.target.values[ranked] if data.n_classes else [0]
    firsts = np.unique(labels, return_index=True)[1]
    return np.flatnonzero(np.bincount(np.r_[ranked[: int(most_rows)], ranked[firsts]]))


def choose_candidates(
    methods: Sequence[str] | Mapping[str, Any] | None,
    data: Dataset,
    costs: Costs | None,
    loss: str | None,
    shared: dict[str, Any],
) -> tuple[dict[str, Candidate], list[str]]:
    """With notes on any that were held back. Only the default ones are."""
    require(methods is None or len(methods), "methods is empty.")
    is_class, size = data.n_classes > 0, _size_of(data)

    def prepared(model: Any) -> Calibrated:
        if not isinstance(model, Calibrated):
            model = (CalibratedClassifier if is_class else CalibratedRegressor)(model)
        inner = with_costs(model.estimator, costs)
        is_logged = getattr(model, "log_scale", False)  # the loss is then not that of its target
        own = {"costs": costs or getattr(inner, "costs", None)} if is_class else {"loss": loss}
        settings = {"estimator": inner if is_logged else with_loss(inner, loss)} | own
        return type(model)(**model.get_params(deep=False) | settings)

    if isinstance(methods, Mapping):
        return {name: Candidate(prepared(model)) for name, model in methods.items()}, []
    candidates: dict[str, Candidate] = {}
    slow = []
    names = default_methods(data) if methods is None else methods
    for name in [names] if isinstance(names, str) else names:
        model, method = make_model(name, is_class), METHODS[name]
        settings = model.set_params(**method.settings(size, data.loss.name)).get_params()
        model.set_params(
            **{key: shared[last] for key in settings if (last := key.split("__")[-1]) in shared}
        )
        most_rows = method.most_rows(size) if methods is None else math.inf
        is_too_few = most_rows < min(size.rows, max(_LEAST_SAMPLE, _LEAST_A_CLASS * size.classes))
        members = method.mean_of(is_class)
        has_members = {*members} <= {*candidates}
        if is_too_few or not (has_members or methods):
            slow.append(name)
            continue
        candidates[name] = Candidate(
            prepared(model),
            most_rows,
            may_drop=methods is None and name != "baseline",
            trees_of=method.trees_of if method.trees_of in candidates else None,
            mean_of=members if has_members else (),
        )
    if BLEND in candidates and len(BLENDED & {*candidates}) > 1:  # or else it has its own members
        candidates[BLEND] = Candidate(candidates.pop(BLEND).model.estimator)
    return candidates, _notes(candidates, slow, data)


def _notes(candidates: dict[str, Candidate], slow: list[str], data: Dataset) -> list[str]:
    notes: list[str] = []
    if slow:
        left_out = f"Left out, as slow on a table of this size: {', '.join(slow)}."
        notes.append(Note(left_out, "Name them to try them."))
    limits = {name: each.most_rows for name, each in candidates.items()}
    if sampled := [f"{name} {most:,.0f}" for name, most in limits.items() if most < len(data)]:
        which = "a seeded sample of" if data.times is None else "the latest"
        notes.append(
            Note(f"Trained on {which} rows: {', '.join(sampled)}.", "Name them to use all.")
        )
    return notes


def _size_of(data: Dataset) -> Size:
    schema = data.table.schema
    indicators = sum(min(len(levels), FEW_LEVELS) - 1 for levels in schema.levels.values())
    return Size(len(data), len(schema.kinds), len(schema.kinds) + indicators, data.n_classes)


def holds_rows(model: Any) -> bool:
    """Whether its file would hold training rows."""
    return any(map(_is_made_of_rows, [model, *model.get_params().values()]))


def _is_made_of_rows(part: Any) -> bool:
    match part:
        case KNNClassifier() | KNNRegressor() | KernelModel():
            return True
        case SVMClassifier():
            return part.kernel != "linear"
        case DensityClassifier(density=None) | PlugInClassifier(regressor=None):
            return True
        case AveragingClassifier() | AveragingRegressor():
            return part.estimators is None
    return False
