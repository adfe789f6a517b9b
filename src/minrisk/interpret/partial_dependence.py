"""A model's mean estimate as one column is set to each of its values (Friedman, 2001)."""

from typing import Any

import numpy as np
import polars as pl

from minrisk.core.errors import require
from minrisk.core.running.executor import run_in_turn
from minrisk.core.setting_checks import whole_number
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.interpret.cell_replacement import ModelRows
from minrisk.tables.frame_columns import Series
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE, find_columns
from minrisk.tables.targets import read_weights

_MOST_ROWS = 1000


def effects(
    model: Any,
    X: TableLike,
    column: str | int,
    *,
    n_values: int = 30,
    sample_weight: VectorLike | None = None,
) -> pl.DataFrame:
    """A column's curve: the mean prediction if every row had each of its values in turn.

    Parameters
    ----------
    model : any fitted classifier or regressor
    X : table
        The rows to average over, or a random 1,000 of them. They keep their other columns.
    column : name or position
    n_values : int, default 30
        The most values to try: quantiles of a number or a date, or the commonest levels.
    sample_weight : vector, optional

    Returns
    -------
    polars.DataFrame
        The `column`, each `value`, the `estimate` there, and the `share` of X at or nearest to it.
        A null value stands for missing, if X has any. For classes the estimate is the probability
        of the `class`: the second of two, or else each in turn.

    Examples
    --------
    >>> import minrisk as mr
    >>> X = {"size": [1, 2, 3, 1, 2, 3], "town": ["a", "a", "a", "b", "b", "b"]}
    >>> model = mr.LinearRegression().fit(X, [10, 20, 30, 20, 30, 40])
    >>> mr.effects(model, X, "size")["estimate"].round(6).to_list()
    [15.0, 25.0, 35.0]
    """
    rows = ModelRows.read(model, X)
    require(len(rows), "X has no rows.")
    j = (
        find_columns([column], rows.names)[0]
        if isinstance(column, str)
        else whole_number("A column's position", column, 0, len(rows.names) - 1)
    )
    weights = read_weights(sample_weight, len(rows))
    n_values = whole_number("n_values", n_values, 2)
    donors, shares, curves = partial_dependence(rows, j, weights, n_values)
    grid = pl.DataFrame({"column": rows.names[j], "value": _typed(rows.columns[j], donors)})
    if rows.classes is None:
        return grid.with_columns(estimate=curves[0], share=shares)
    labels = rows.classes.tolist()
    return pl.concat(
        grid.with_columns(pl.lit(labels[k]).alias("class"), estimate=curves[k], share=shares)
        for k in range(len(labels) == 2, len(labels))
    )


def partial_dependence(
    rows: ModelRows, j: int, weights: Array, n_values: int, most_rows: int = _MOST_ROWS
) -> tuple[Array, Array, Array]:
    """A row that has each value tried, its share of the weight, and outputs × values of means."""
    donors, shares = _grid(rows.columns[j], weights, n_values)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:most_rows]

    def mean_at(donor: int) -> Array:
        estimates = rows.estimate(rows.with_column(sample, j, np.full(len(sample), donor)))
        return np.average(estimates, axis=0, weights=weights[sample])

    return (
        donors,
        shares,
        np.array(run_in_turn(mean_at, donors.tolist(), None, "Tracing the curve")).T,
    )


def _grid(column: Series, weights: Array, n_values: int) -> tuple[Array, Array]:
    """A row that has each value to be tried, and the share of the weight that it stands for."""
    is_missing = np.isnan(column.values)
    known, missing = np.flatnonzero(~is_missing & (weights > 0)), is_missing * weights
    values, firsts, places = np.unique(column.values[known], True, True)
    totals = np.bincount(places, weights[known])
    chosen: Array = np.arange(len(values))
    if column.kind == CATEGORY:
        chosen = np.argsort(-totals, kind="stable")[:n_values]
        chosen = np.sort(chosen) if column.is_ordered else chosen
        totals = totals[chosen]
    elif len(values) > n_values:
        # The extremes are left out, as one wild value would squeeze the rest of a curve.
        levels = (np.arange(n_values) + 0.5) / n_values
        chosen = np.unique(totals.cumsum().searchsorted(levels * totals.sum()))
        if len(chosen) < n_values / 4:  # most rows have one value, so each value counts once
            chosen = np.union1d(chosen, (levels[::2] * len(values)).astype(int))
        middles = values[chosen[:-1]] / 2 + values[chosen[1:]] / 2
        totals = np.bincount(middles.searchsorted(values), totals)
    donors = known[firsts[chosen]]
    if missing.any():
        donors, totals = np.append(donors, missing.argmax()), np.append(totals, missing.sum())
    return donors, totals / weights.sum()


def _typed(column: Series, rows: Array) -> pl.Series:
    values = pl.Series(column.values[rows].astype(float), nan_to_null=True)
    if column.kind == CATEGORY:
        return pl.Series(column.levels, dtype=pl.String).gather(values.cast(pl.Int64))
    if column.kind == DATE:
        return (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return values.cast(pl.Boolean) if column.kind == BOOLEAN else values
