"""Figures of predictions against the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minrisk.core.display import figure
from minrisk.core.errors import listing, require
from minrisk.core.running.memory_guard import count_that_fits
from minrisk.core.typing import Array, VectorLike
from minrisk.plot.canvas import axes_for, figure_of, label
from minrisk.tables.targets import read_labels, read_scores, read_weights, require_length

_MOST_CLASSES_NAMED = 30


def confusion(result: Any, ax: Axes | None = None) -> Figure:
    """Draw a confusion table, shaded by each cell's share of its actual class.

    Parameters
    ----------
    result : Confusion
        From `minrisk.confusion`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> actual = ["no", "no", "yes", "yes", "yes"]
    >>> predicted = ["no", "yes", "yes", "yes", "no"]
    >>> mr.plot.confusion(mr.confusion(actual, predicted)).savefig("confusion.png")
    """
    require(hasattr(result, "matrix"), "This figure is of the result of confusion.")
    matrix = result.matrix
    names = [label(each, 16) for each in result.classes.tolist()]
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
    side = min(12, 3.5 + 0.35 * len(names))
    ax = axes_for(ax, side, side)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= _MOST_CLASSES_NAMED:
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right")
        ax.set_yticks(range(len(names)), names)
        for (i, j), count in np.ndenumerate(matrix):
            ax.text(
                j,
                i,
                figure(count),
                ha="center",
                va="center",
                color="w" if shares[i, j] > 0.5 else "k",
                fontsize="small",
            )
    ax.set(xlabel="predicted", ylabel="actual")
    return figure_of(ax)


def _against_the_rest(
    y: VectorLike, scores: Any, sample_weight: VectorLike | None
) -> list[tuple[str, Array, Array, Array]]:
    """For each class, or of two the second: its name, indicator, scores and weights, by score."""
    target = read_labels(y)
    given = read_scores(scores)
    assert target.classes is not None
    classes = target.classes.tolist()
    given = given.reshape(len(given), -1)
    require_length(given, len(target.values), "The scores")
    require(
        len(classes) > 1
        and given.shape[1] in (len(classes), len(classes) - (len(classes) == 2))
        and not np.isnan(given).any(),
        f"It needs two classes or more, and a column of scores for each of {listing(classes)}.",
    )
    weights = read_weights(sample_weight, len(given))
    lines = []
    for k in range(len(classes) == 2, len(classes)):
        own = given[:, min(k, given.shape[1] - 1)]
        order = own.argsort()
        rows = order[weights[order] > 0]
        lines.append((label(classes[k], 24, 1), target.values[rows] == k, own[rows], weights[rows]))
    return lines


def roc(
    y: VectorLike, scores: Any, sample_weight: VectorLike | None = None, ax: Axes | None = None
) -> Figure:
    """Draw the ROC curve of the second of two classes, or of each class against the rest.

    Parameters
    ----------
    y : array
        The actual classes.
    scores : array
        From `predict_proba` or `decision_function`.
    sample_weight : array, optional
        A weight for each row.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv").drop_nulls()
    >>> X, y = table.select("bill_depth_mm", "body_mass_g"), table["sex"]
    >>> model = mr.LogisticRegression().fit(X, y)
    >>> mr.plot.roc(y, model.predict_proba(X)).savefig("roc.png")
    """
    from sklearn.metrics import auc, roc_curve

    lines = _against_the_rest(y, scores, sample_weight)
    ax = axes_for(ax, 5, 5)
    for name, is_own, own, weights in lines:
        alarms, hits, _ = roc_curve(is_own, own, sample_weight=weights)
        ax.plot(alarms, hits, label=f"{name} (area {auc(alarms, hits):.3f})")
    return _on_the_unit_square(ax, "1 − specificity", "sensitivity")


def calibration(
    y: VectorLike,
    probabilities: Any,
    sample_weight: VectorLike | None = None,
    n_bins: int = 10,
    ax: Axes | None = None,
) -> Figure:
    """Draw how often each class occurred, ± SE, against its predicted probability.

    Parameters
    ----------
    y : array
        The actual classes.
    probabilities : array
        From `predict_proba`.
    sample_weight : array, optional
        A weight for each row.
    n_bins : int, default 10
        The rows are sorted by probability, and put in so many bins of about equal weight.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv").drop_nulls()
    >>> X, y = table.select("bill_depth_mm", "body_mass_g"), table["sex"]
    >>> model = mr.LogisticRegression().fit(X, y)
    >>> mr.plot.calibration(y, model.predict_proba(X)).savefig("calibration.png")
    """
    lines = _against_the_rest(y, probabilities, sample_weight)
    ax = axes_for(ax, 5, 5)
    for name, is_own, own, weights in lines:
        require(own[0] >= 0 and own[-1] <= 1 + 1e-9, "Probabilities lie between 0 and 1.")
        edges = np.arange(count_that_fits("n_bins", n_bins, 1, 32)) * weights.sum()
        lasts = ((weights.cumsum() - weights) * n_bins).searchsorted(edges[1:]) - 1
        ends = own.searchsorted(own[lasts], "right")  # ties stay together
        starts = np.unique(np.r_[0, ends[ends < len(own)]])
        totals, squares, said, seen = (
            np.add.reduceat(weights * each, starts) for each in (1, weights, own, is_own)
        )
        shares = seen / totals
        ax.errorbar(
            said / totals,
            shares,
            np.sqrt(np.maximum(shares * (1 - shares), 0) * squares) / totals,
            fmt="o-",
            label=name,
        )
    return _on_the_unit_square(ax, "predicted probability", "observed share")


def gains(result: Any, ax: Axes | None = None) -> Figure:
    """The share of a class that is caught, against the share of the rows that are acted on.

    Parameters
    ----------
    result : the result of `gains`
    ax : Axes, optional

    Returns
    -------
    Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> mr.plot.gains(mr.gains([0, 1, 0, 1], [0.1, 0.8, 0.5, 0.4])).axes[0].get_ylabel()
    'share caught'
    """
    require(hasattr(result, "caught"), "This figure is of the result of gains.")
    ax = axes_for(ax, 5, 5)
    acted_on, caught = result.acted_on / result.acted_on[-1], result.caught / result.caught[-1]
    [line] = ax.plot(acted_on, caught, label=label(result.positive, 24, 1))
    ax.scatter(result.table["top"], result.table["recall"], color=line.get_color())
    return _on_the_unit_square(ax, "share of the rows acted on", "share caught")


def _on_the_unit_square(ax: Axes, across: str, up: str) -> Figure:
    ax.plot([0, 1], [0, 1], color="C7", linestyle=":")
    ax.set(xlabel=across, ylabel=up, aspect="equal")
    ax.legend(loc="lower right")
    return figure_of(ax)
