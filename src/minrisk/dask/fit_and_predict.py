"""`fit` and `predict` for a Dask DataFrame."""

import dataclasses
import warnings
from typing import Any

import dask
import pandas as pd

from minrisk.assess.prediction_columns import require_intervals, scored_columns
from minrisk.base.estimators import Model
from minrisk.boosting.estimators import BoostingClassifier, BoostingRegressor
from minrisk.core.errors import require
from minrisk.core.running.cluster import Caller
from minrisk.core.running.executor import count_threads
from minrisk.dask.boosting import check_boosting, fit_boosting
from minrisk.dask.column_summary import summarise_frame
from minrisk.dask.forests import check_forest, fit_forest
from minrisk.dask.logistic import check_logistic, fit_logistic
from minrisk.dask.partitions import Partitions
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.linear.logistic import LogisticRegression
from minrisk.tables.parsing.numbers_stored_as_text import quantities_in
from minrisk.tables.schema import Schema

_CHECK_AND_FIT: dict[type, Any] = {
    LogisticRegression: (check_logistic, fit_logistic),
    ForestClassifier: (check_forest, fit_forest),
    ForestRegressor: (check_forest, fit_forest),
    BoostingClassifier: (check_boosting, fit_boosting),
    BoostingRegressor: (check_boosting, fit_boosting),
}


def fit(
    model: Any, frame: Any, target: str, *, weights: str | None = None, client: Any = None
) -> Any:
    """Fit a model to a frame that is never gathered in one process.

    Parameters
    ----------
    model : LogisticRegression, a random forest or a booster
        Logistic regression takes no ridge or lasso penalty, basis or formula.
    frame : dask.dataframe.DataFrame
        Every column but `target` and `weights` is a predictor.
    target : str
    weights : str, optional
        The column of row weights.
    client : distributed.Client or scheduler name, optional
        Where the work goes. By default, Dask's current scheduler.

    Returns
    -------
    The model, which is then like any other.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import minrisk as mr
    >>> frame = dd.from_dict({"x": [1, 2, 3, 4, 5, 6], "y": [0, 1, 0, 1, 1, 1]}, npartitions=2)
    >>> mr.dask.fit(mr.LogisticRegression(), frame, "y").coef_.round(2).tolist()
    [[1.14]]
    """
    require(
        type(model) in _CHECK_AND_FIT,
        f"A {type(model).__name__} cannot be fitted by partition; LogisticRegression, "
        "random forests and boosters can. Fit it to frame.sample(frac=...).compute().",
    )
    check, fit_by_partition = _CHECK_AND_FIT[type(model)]
    check(model)
    partitions = Partitions.of(
        frame, target, weights, getattr(model, "client", None) if client is None else client
    )
    whole = summarise_frame(partitions, model)
    partitions = partitions.only(whole.n_rows.nonzero()[0].tolist())
    _warn_of_quantities_as_text(frame, whole.empty_dataset.table.schema)
    return model._learn_by(
        whole.empty_dataset, lambda blank: fit_by_partition(blank, partitions, whole)
    )


def _warn_of_quantities_as_text(frame: Any, schema: Schema) -> None:
    """Dask turns any column of Python objects into text, dates and decimals too."""
    texts = {str(name) for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.StringDtype)}
    for j, levels in schema.levels.items():
        if schema.name(j) not in texts or (kind := quantities_in(levels)) is None:
            continue
        dtype = {"numbers": "float64", "dates": "datetime64[us]", "times": "timedelta64[us]"}[kind]
        warnings.warn(
            f"Column {schema.name(j)!r} holds {kind} as text, so they are taken as {len(levels):,} "
            f"levels. Give it the type {dtype!r} or, if they are levels, 'category'.",
            stacklevel=3,
        )


def predict(model: Model, frame: Any, *, interval: float | None = None) -> Any:
    """Score a frame lazily, a partition at a time.

    Parameters
    ----------
    model : a fitted classifier or regressor of minrisk's
    frame : dask.dataframe.DataFrame
    interval : float, optional
        A level, such as 0.95, at which to add the model's intervals.

    Returns
    -------
    dask.dataframe.DataFrame
        With the same index and partitions, and the columns that `minrisk predict` adds.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import minrisk as mr
    >>> model = mr.LinearRegression().fit({"x": [1, 2, 3]}, [2, 4, 6])
    >>> scored = mr.dask.predict(model, dd.from_dict({"x": [4, 5]}, npartitions=2))
    >>> scored.compute()["prediction"].round(2).tolist()
    [8.0, 10.0]
    """
    require(
        isinstance(model, Model) and hasattr(model, "predict"),
        "model must be one of minrisk's classifiers or regressors.",
    )
    require(hasattr(frame, "map_partitions"), "frame must be a Dask DataFrame.")
    require_intervals(model, interval)
    model._require_fitted()
    scorer = _Scorer(model, interval, frame.npartitions, Caller())
    shared = dask.delayed(scorer, traverse=False)
    return frame.map_partitions(_score, shared, meta=_score(frame._meta, scorer))


@dataclasses.dataclass(frozen=True)
class _Scorer:
    model: Model
    level: float | None
    n_partitions: int
    caller: Caller


def _score(partition: pd.DataFrame, scorer: _Scorer) -> pd.DataFrame:
    with scorer.caller.working(has_one_core=scorer.n_partitions >= count_threads(None)):
        columns = scored_columns(scorer.model, partition, scorer.level)
    scored = pd.DataFrame(columns, partition.index)
    # pandas infers the type of text from its values, and Dask's outline of the frame has none.
    classes = pd.Index(getattr(scorer.model, "classes_", []))
    if classes.inferred_type == "string":
        dtype = classes.dtype if isinstance(classes.dtype, pd.StringDtype) else "string"
        return scored.astype({"prediction": dtype})
    return scored
