"""How the chosen method's held-out estimates compare with what happened."""

from typing import Any, NamedTuple

import numpy as np

from minrisk.assess.comparison.reporting.charts import (
    BAND,
    DATES,
    DOTS,
    LINE,
    LOGS,
    NUMBERS,
    ORDER,
    POINTS,
    REFERENCE,
    SHARES,
    Axis,
    Chart,
    Mark,
)
from minrisk.assess.confusion_table import Confusion, confusion
from minrisk.assess.scoring.gains import gains
from minrisk.assess.skewness import is_positive_and_skewed
from minrisk.core.typing import Array
from minrisk.core.weighting import weighted_quantile
from minrisk.tables.dataset import Dataset
from minrisk.tables.frame_columns import level_name
from minrisk.tables.schema import DATE

_MOST_POINTS, _MOST_TIMES, _MOST_BINS, _LEAST_IN_A_BIN = 800, 90, 10, 40
_MOST_MISTAKES = 6


class Misses(NamedTuple):
    """The sizes of a regression's errors."""

    median: float
    ninth_decile: float
    median_share: float | None  # of the actual value, if those are all positive
    guess: float  # the target's median
    median_of_guess: float
    explained: float  # R²
    share_above: float  # of the predictions that were at least the actual value
    against_actual: Chart
    through_time: Chart | None


class Ranking(NamedTuple):
    """How well one class is picked out."""

    positive: str
    base_rate: float
    auc: float
    gains: list[dict[str, Any]]  # the rows of the table from `gains`
    curve: Chart


class Mistakes(NamedTuple):
    classes: list[str]
    table: Confusion
    ranking: Ranking | None
    calibration: Chart

    @property
    def class_shares(self) -> Array:
        return self.table.matrix.sum(axis=1) / self.table.matrix.sum()

    @property
    def recalls(self) -> list[tuple[str, float]]:
        """Of the classes that occur, least first."""
        matrix, totals = self.table.matrix, self.table.matrix.sum(axis=1)
        recalls = [(self.classes[k], matrix[k, k] / totals[k]) for k in np.flatnonzero(totals)]
        return sorted(recalls, key=lambda each: each[1])

    @property
    def commonest(self) -> list[tuple[str, str, float, float]]:
        """The actual class, the predicted one, the rows, and their share of the actual class."""
        matrix, classes = self.table.matrix, self.classes
        wrong = matrix * (1 - np.eye(len(matrix)))
        places = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MISTAKES]
        return [
            (classes[i], classes[j], wrong[i, j], wrong[i, j] / matrix[i].sum())
            for i, j in zip(*np.unravel_index(places, wrong.shape), strict=True)
            if wrong[i, j]
        ]


def misses_of(data: Dataset, held_out: Array, time_column: str | None) -> Misses:
    rows = np.flatnonzero(~np.isnan(held_out))
    actual, predicted, weights = data.target.values[rows], held_out[rows], data.weights[rows]
    sizes, guess = np.abs(actual - predicted), weighted_quantile(actual, 0.5, weights)
    variation = weights @ (actual - np.average(actual, weights=weights)) ** 2
    return Misses(
        median=weighted_quantile(sizes, 0.5, weights),
        ninth_decile=weighted_quantile(sizes, 0.9, weights),
        median_share=weighted_quantile(sizes / actual, 0.5, weights) if actual.min() > 0 else None,
        guess=guess,
        median_of_guess=weighted_quantile(np.abs(actual - guess), 0.5, weights),
        explained=float(1 - weights @ sizes**2 / variation) if variation else 0.0,
        share_above=float(np.average(predicted >= actual, weights=weights)),
        against_actual=_against_actual(actual, predicted, weights),
        through_time=_through_time(data.take(rows), predicted, time_column),
    )


def _bins(scores: Array) -> list[Array]:
    """The rows, in ascending groups of about equal size that never split a tie."""
    count = int(np.clip(len(scores) // _LEAST_IN_A_BIN, 1, _MOST_BINS))
    order = scores.argsort()
    cuts = np.unique(scores[order].searchsorted(np.quantile(scores, np.arange(1, count) / count)))
    return np.split(order, cuts[cuts > 0])


def _against_actual(actual: Array, predicted: Array, weights: Array) -> Chart:
    is_logged = min(actual.min(), predicted.min()) > 0 and is_positive_and_skewed(actual)
    kind = LOGS if is_logged and actual.max() > 10 * actual.min() else NUMBERS
    shown = np.random.default_rng(0).permutation(len(actual))[:_MOST_POINTS]
    ends = [predicted[shown].min(), predicted[shown].max()]
    marks = [
        Mark(POINTS, predicted[shown], actual[shown]),
        Mark(REFERENCE, ends, ends, "a perfect prediction"),
    ]
    if len(bins := _bins(predicted)) > 1:
        middles = np.array([np.median(predicted[rows]) for rows in bins])
        # Errors are measured from each row's own prediction, as those differ within a bin.
        errors = actual / predicted if kind == LOGS else actual - predicted
        lows, highs = (
            (np.multiply if kind == LOGS else np.add)(
                middles, [weighted_quantile(errors[rows], level, weights[rows]) for rows in bins]
            )
            for level in (0.05, 0.95)
        )
        outline = [*middles, *middles[::-1]], [*lows, *highs[::-1]]
        marks.insert(0, Mark(BAND, *outline, "nine in ten rows"))
    return Chart(Axis("Predicted", kind), Axis("Actual", kind), marks)


def _through_time(data: Dataset, predicted: Array, column: str | None) -> Chart | None:
    """Rows of one time are averaged."""
    if data.times is None:
        return None
    times, places = np.unique(data.times, return_inverse=True)
    latest = np.flatnonzero(np.isfinite(times))[-_MOST_TIMES:]
    if len(latest) < 2:
        return None
    schema = data.table.schema
    is_date = (column or "", DATE) in zip(schema.all_names, schema.kinds, strict=True)
    marks = []
    for values, label in (data.target.values, "actual"), (predicted, "predicted"):
        means = np.bincount(places, data.weights * values) / np.bincount(places, data.weights)
        marks.append(Mark(LINE, times[latest], means[latest], label))
    across = Axis("", DATES) if is_date else Axis("Earlier to later", ORDER)
    return Chart(across, Axis("The mean at each time" * (len(times) < len(data))), marks)


def mistakes_of(data: Dataset, held_out: Array, positive: int | None) -> Mistakes:
    rows, classes = np.flatnonzero(~np.isnan(held_out[:, 0])), data.target.classes
    assert classes is not None
    actual, chances, weights = data.target.values[rows], held_out[rows], data.weights[rows]
    decisions, labels = data.loss.decide(chances), [level_name(each) for each in classes.tolist()]
    table = confusion(
        actual, decisions, classes=np.arange(len(classes)), positive=positive, sample_weight=weights
    )
    if positive is None or not np.ptp(1 * (actual == positive)):
        own = chances[np.arange(len(rows)), decisions]
        # Most rows may be all but sure, so these bins are of equal width.
        tenths = [np.flatnonzero(np.ceil(10 * own).clip(1, 10) == k) for k in range(1, 11)]
        bins = [each for each in tenths if len(each) >= _LEAST_IN_A_BIN / 4] or _bins(own)
        calibration = _calibration(own, actual == decisions, weights, bins)
        return Mistakes(labels, table, None, calibration)
    is_positive, own = actual == positive, chances[:, positive]
    found = gains(is_positive, own, sample_weight=weights)
    alarms, recalls = found.acted_on - found.caught, found.caught / found.caught[-1]
    tops = np.linspace(0, 1, 201)
    caught = np.interp(tops * found.acted_on[-1], found.acted_on, recalls)
    marks = [
        Mark(LINE, tops, caught, "the model"),
        Mark(DOTS, found.table["top"].to_list(), found.table["recall"].to_list()),
        Mark(REFERENCE, [0, 1], [0, 1], "at random"),
    ]
    ranking = Ranking(
        labels[positive],
        found.base_rate,
        float(np.trapezoid(recalls, alarms / alarms[-1])),
        found.table.to_dicts(),
        Chart(Axis("Rows acted on", SHARES), Axis("Cases caught", SHARES), marks),
    )
    calibration = _calibration(own, is_positive, weights, _bins(own))
    return Mistakes(labels, table, ranking, calibration)


def _calibration(chances: Array, happened: Array, weights: Array, bins: list[Array]) -> Chart:
    said, seen = (
        [float(np.average(values[rows], weights=weights[rows])) for rows in bins]
        for values in (chances, happened)
    )
    ends = [0, min(1, 1.1 * max(*said, *seen))]
    marks = [Mark(REFERENCE, ends, ends), Mark(DOTS, said, seen)]
    across, up = "The chance it gave", "How often that came true"
    return Chart(Axis(across, SHARES), Axis(up, SHARES), marks)
