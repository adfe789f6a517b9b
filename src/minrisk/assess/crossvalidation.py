"""Cross-validation of any model, with all its tuning and encoding inside the folds."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing

from minrisk.base.estimators import Model
from minrisk.base.members import fit_foreign
from minrisk.core.display import Displayed, Section, plus_minus
from minrisk.core.errors import require
from minrisk.core.executor import run_in_turn
from minrisk.core.folds import Fold
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import read_labels, read_response


class HeldOut(NamedTuple):
    """The rows that were tested, each with its first prediction: a number, or a class's index."""

    rows: Array
    decisions: Array


@dataclasses.dataclass(frozen=True, repr=False)
class CrossValidation(Displayed):
    """The `risk` on held-out rows and its `se`, over rows or groups.

    `losses` has each row's held-out loss, NaN if it was never tested, and `fold_risks` each fold's.
    """

    risk: float
    se: float
    measure: str
    losses: Array
    fold_risks: Array
    seconds: float
    held_out: HeldOut

    def sections(self) -> list[Section]:
        estimate = plus_minus(self.risk, self.se)
        return [f"{self.measure.capitalize()} over {len(self.fold_risks)} folds: {estimate} (± SE)"]


def cross_validate(
    model: Any,
    X: TableLike,
    y: VectorLike,
    *,
    cv: Any = 5,
    costs: Costs | None = None,
    sample_weight: VectorLike | None = None,
    groups: VectorLike | None = None,
    random_state: Any = 0,
    client: Any = None,
) -> CrossValidation:
    """Estimate the risk of a minrisk or scikit-learn model, which is itself left unfitted.

    Parameters
    ----------
    cv : int, splitter or (train, test) pairs
        A count gives shuffled folds that spread each class evenly and keep groups whole.
    costs : {(actual, predicted): cost}, optional
        By default the model's own. A model that takes costs and has none is given these.
    client : distributed.Client, optional
        Fit the folds on this cluster.
    """
    target = read_labels(y) if predicts_classes(model) else read_response(y)
    costs = next(iter(_cost_settings(model).values()), None) if costs is None else costs
    # Another library's model may take what is no table of ours, such as a list of documents.
    table = X if isinstance(model, Model) else np.zeros((_count_rows(X), 1))
    data = Dataset.read(table, target, costs, sample_weight, groups, keep_sparse=True)
    folds = data.folds(cv, random_state)
    model = with_costs(model, costs)
    trials = run_in_turn(
        lambda fold: try_on(model, X, data, fold), folds, client, "Cross-validating"
    )
    return summarise(trials, data, folds)


def _count_rows(X: TableLike) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def _cost_settings(model: Any) -> dict[str, Costs | None]:
    """The model's `costs` setting, or for another library's, those of the models inside it."""
    settings = model.get_params(deep=not isinstance(model, Model))
    return {key: value for key, value in settings.items() if key.split("__")[-1] == "costs"}


def with_costs(model: Any, costs: Costs | None) -> Any:
    unset = [key for key, value in _cost_settings(model).items() if value is None]
    return clone(model).set_params(**dict.fromkeys(unset, costs)) if costs and unset else model


def predicts_classes(model: Any) -> bool:
    require(
        hasattr(model, "get_params") and hasattr(model, "predict") and not isinstance(model, type),
        f"{model!r} is not a model, such as TreeClassifier().",
    )
    return is_classifier(model)


class Trial(NamedTuple):
    decisions: Array  # for a fold's tested rows
    seconds: float


def try_on(model: Any, X: TableLike, data: Dataset, fold: Fold) -> Trial:
    started = time.perf_counter()
    classes = data.target.classes
    predicted = fit_on_rows(model, X, data, fold.train).predict(
        _rows_for(model, X, data, fold.test)
    )
    decisions = np.ravel(predicted) if classes is None else np.searchsorted(classes, predicted)
    require(
        np.isfinite(decisions).all(),
        f"{type(model).__name__} predicted what is not a finite number.",
    )
    return Trial(decisions, time.perf_counter() - started)


def summarise(trials: Sequence[Trial], data: Dataset, folds: Sequence[Fold]) -> CrossValidation:
    by_fold = [trial.decisions for trial in trials]
    tested = np.concatenate([fold.test for fold in folds])
    decisions = np.concatenate(by_fold)
    by_test = data.losses(decisions, tested)
    n_tests = np.bincount(tested, minlength=len(data))
    losses = np.bincount(tested, by_test, len(data)) / np.where(n_tests, n_tests, np.nan)
    fold_risks = [
        np.average(data.losses(each, test), weights=data.weights[test])
        for each, (_, test) in zip(by_fold, folds, strict=True)
    ]
    rows, firsts = np.unique(tested, return_index=True)
    return CrossValidation(
        *data.mean_of_tested(losses),
        data.measure,
        data.for_rows_given(losses),
        np.array(fold_risks),
        sum(trial.seconds for trial in trials),
        HeldOut(rows, decisions[firsts]),
    )


def fit_on_rows(model: Any, X: TableLike, data: Dataset, rows: Array) -> Any:
    table = _rows_for(model, X, data, rows)
    target = data.target.take(rows)
    weights = data.weights[rows]
    groups = None if data.groups is None else data.groups[rows]
    if isinstance(model, Model):  # given the target whole, it keeps one list of classes throughout
        return clone(model).fit(table, target, weights, groups)
    return fit_foreign(model, table, target.as_given(), weights, groups)


def _rows_for(model: Any, X: TableLike, data: Dataset, rows: Array) -> TableLike:
    if isinstance(model, Model):
        return data.table.take(rows)
    return _safe_indexing(X, np.flatnonzero(data.is_kept)[rows])
