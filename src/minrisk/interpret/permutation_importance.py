"""How far the risk rises when each row takes one column's value from another row, its donor.

The mean rise is a U-statistic over pairs of rows. A row sways it both as a receiver and as a donor,
so its standard error is that of the sum of the two.
"""

import dataclasses
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.model_adapter import opaque_table
from minrisk.core.errors import require
from minrisk.core.losses import Loss, loss_for
from minrisk.core.risk import mean_and_se
from minrisk.core.running.executor import run_in_turn
from minrisk.core.setting_checks import generator, whole_number
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.core.weighting import COUNTS
from minrisk.interpret.cell_replacement import ModelRows
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import read_known_labels, read_response

_PAIRS_WANTED, _MOST_REPEATS = 5000, 20


def importance(
    model: Any,
    X: TableLike,
    y: VectorLike,
    *,
    loss: str | None = None,
    sample_weight: VectorLike | None = None,
    weighting: str = "auto",
    groups: VectorLike | None = None,
    n_repeats: int | None = None,
    random_state: Any = 0,
) -> pl.DataFrame:
    """How much worse a model does on held-out rows when each column is shuffled.

    Parameters
    ----------
    model : any fitted classifier or regressor
    X, y : rows that the model was not fitted to
    loss : str, optional
        As for `risk`. By default it is the model's own if it was given one, or else log loss for
        probabilities, the error rate for labels alone, and squared error for numbers.
    sample_weight, weighting, groups
        As for `risk`.
    n_repeats : int, optional
        How many shuffles to average. By default 20 for a few rows, and 1 from 5,000 on.
    random_state : int or None, default 0

    Returns
    -------
    polars.DataFrame
        Each `column`, its `importance`, which is the rise in risk, and its `se`. Largest first.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = mr.LinearRegression().fit(X[:300], y[:300])
    >>> mr.importance(model, X[300:], y[300:])["column"].to_list()[:2]
    ['s5', 'bmi']
    """
    rows, judge = ModelRows.read(model, X), judging_loss(model, loss)
    target = read_response(y) if rows.classes is None else read_known_labels(y, rows.classes)
    data = Dataset.read(opaque_table(rows.matrix), target, None, sample_weight, groups)
    data = dataclasses.replace(data.weighed(weighting), loss=judge)
    rises, ses = rises_in_risk(rows, data, n_repeats, random_state)
    table = pl.DataFrame({"column": rows.names, "importance": rises, "se": ses})
    return table.sort("importance", descending=True, maintain_order=True)


def rises_in_risk(
    rows: ModelRows, data: Dataset, n_repeats: int | None, random_state: Any
) -> Array:
    """Each column's rise, and below those their SEs. `data` has the rows' targets and the loss."""
    kept, actual, weights = np.flatnonzero(data.is_kept), data.target.values, data.weights
    require(len(kept) > 1, "Shuffling a column takes two rows or more.")
    judge, rng = data.loss.for_tuning(len(kept)), generator(random_state)
    judge.check(actual)
    if n_repeats is None:
        n_repeats = min(_MOST_REPEATS, -(-_PAIRS_WANTED // len(kept)))
    n_repeats = whole_number("n_repeats", n_repeats, 1)
    donors = np.array([_derangement(len(kept), rng) for _ in range(n_repeats)])
    plain = judge.by_row(actual, rows.estimate(rows.matrix[kept]), weights)
    donor_weights = weights[donors] / np.average(weights[donors].mean(axis=0), weights=weights)

    def rise_for(column: int) -> tuple[float, float]:
        shuffled = rows.with_column(np.tile(kept, n_repeats), column, kept[donors.ravel()])
        by_repeat = np.split(rows.estimate(shuffled), n_repeats)
        rises = np.array([judge.by_row(actual, each, weights) for each in by_repeat]) - plain
        rise = float(np.average((donor_weights * rises).mean(axis=0), weights=weights))
        received = donor_weights * (rises - rise) / n_repeats
        given = np.bincount(donors.ravel(), (weights * received).ravel()) / weights
        influences = received.sum(axis=0) + given
        as_copies = data.weighting == COUNTS
        return rise, mean_and_se(influences, weights, data.groups, as_copies=as_copies)[1]

    return np.transpose(run_in_turn(rise_for, range(len(rows.names)), None, "Shuffling columns"))


def judging_loss(model: Any, name: str | None) -> Loss:
    is_class, has_probabilities = hasattr(model, "classes_"), hasattr(model, "predict_proba")
    own = getattr(model, "loss", None) if hasattr(model, "schema_") else None
    name = name or own or ("log" if is_class and has_probabilities else None)
    require(
        not is_class or has_probabilities or name not in ("log", "brier"),
        f"The {name} loss needs probabilities, which this model does not give.",
    )
    return loss_for(name, is_class, getattr(model, "cost_matrix_", None))


def _derangement(n_rows: int, rng: np.random.Generator) -> Array:
    """A shuffle in which no row keeps its place."""
    order, donors = rng.permutation(n_rows), np.empty(n_rows, np.intp)
    donors[order] = np.roll(order, 1)
    return donors
