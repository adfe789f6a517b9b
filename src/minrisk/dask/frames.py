"""The two calls."""

from typing import Any

import dask
import pandas as pd

from minrisk.assess.scoring import require_intervals, scored_columns
from minrisk.base.estimators import Model
from minrisk.core.errors import require
from minrisk.dask.forests import check_forest, fit_forest
from minrisk.dask.logistic import check_logistic, fit_logistic
from minrisk.dask.partitions import Partitions
from minrisk.dask.survey import survey
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.linear.logistic import LogisticRegression

_WAYS: dict[type, Any] = {
    LogisticRegression: (check_logistic, fit_logistic),
    ForestClassifier: (check_forest, fit_forest),
    ForestRegressor: (check_forest, fit_forest),
}


def fit(
    model: Any, frame: Any, target: str, *, weights: str | None = None, client: Any = None
) -> Any:
    """Fit `LogisticRegression` or a forest to every column but `target` and `weights`.

    It returns the model, which is then like any other. The work goes to `client`, or else to Dask's
    current scheduler.
    """
    require(
        type(model) in _WAYS,
        f"A {type(model).__name__} cannot be fitted by partition; LogisticRegression, "
        "ForestClassifier and ForestRegressor can. Fit it to frame.sample(frac=...).compute().",
    )
    check, fit_by_partition = _WAYS[type(model)]
    check(model)
    partitions = Partitions.of(
        frame, target, weights, getattr(model, "client", None) if client is None else client
    )
    whole = survey(partitions, model)
    return model._learn_by(whole.outline, lambda blank: fit_by_partition(blank, partitions, whole))


def predict(model: Model, frame: Any, *, interval: float | None = None) -> Any:
    """A lazy frame with the same index and partitions, and the columns of `minrisk predict`."""
    require(
        isinstance(model, Model) and hasattr(model, "predict"),
        "model must be one of minrisk's classifiers or regressors.",
    )
    require(hasattr(frame, "map_partitions"), "frame must be a Dask DataFrame.")
    require_intervals(model, interval)
    model._require_fitted()
    meta = _score(frame._meta, model, interval)
    return frame.map_partitions(_score, dask.delayed(model, traverse=False), interval, meta=meta)


def _score(partition: pd.DataFrame, model: Model, level: float | None) -> pd.DataFrame:
    return pd.DataFrame(scored_columns(model, partition, level), partition.index)
