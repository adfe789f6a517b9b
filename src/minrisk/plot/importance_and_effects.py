"""Figures of what any model does with its columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minrisk.core.errors import require
from minrisk.plot.canvas import MOST_LINES, axes_for, dots, figure_of, label

_MOST_CLASSES = 10


def _is_table_of(table: Any, *columns: str) -> bool:
    return {*columns} <= {*getattr(table, "columns", ())}


def importance(table: Any, ax: Axes | None = None) -> Figure:
    """The twenty columns that matter most, with two standard errors on either side.

    Parameters
    ----------
    table : the result of `importance`
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = mr.LinearRegression().fit(X[:300], y[:300])
    >>> figure = mr.plot.importance(mr.importance(model, X[300:], y[300:]))
    """
    require(_is_table_of(table, "importance", "se"), "This figure is of the result of importance.")
    top = table.sort("importance", descending=True, maintain_order=True).head(MOST_LINES)
    values, reaches = top["importance"].to_numpy(), 2 * top["se"].to_numpy()
    ax = dots(ax, top["column"].to_list(), values, values - reaches, values + reaches)
    ax.axvline(0, color="k", linewidth=0.8)
    ax.set_xlabel("rise in risk when the column is shuffled ± 2 SE")
    return figure_of(ax)


def effects(table: Any, ax: Axes | None = None) -> Figure:
    """A column's curve, or a dot for each of its levels. Of many classes, the ten that vary most.

    Parameters
    ----------
    table : the result of `effects`
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> figure = mr.plot.effects(mr.effects(mr.LinearRegression().fit(X, y), X, "bmi"))
    """
    require(_is_table_of(table, "value", "estimate"), "This figure is of the result of effects.")
    has_classes, kind = "class" in table.columns, table["value"].dtype
    curves = table.partition_by("class") if has_classes else [table]
    ranges = np.array([np.ptp(curve["estimate"].to_numpy()) for curve in curves])
    curves = [curves[k] for k in np.sort(np.argsort(-ranges, kind="stable")[:_MOST_CLASSES])]
    is_curve = kind.is_numeric() or kind.is_temporal()
    ax = axes_for(ax) if is_curve else axes_for(ax, 7, 1.4 + 0.3 * len(curves[0]))
    for k, curve in enumerate(curves):
        style = {"color": f"C{k}", "label": label(curve["class"][0], 24, 1) if has_classes else ""}
        (_draw_curve if is_curve else _draw_levels)(ax, curve, style)
    what = "mean probability" if has_classes else "mean prediction"
    if has_classes and len(curves) == 1:
        what += f" of {label(table['class'][0], 24, 1)}"
    labels = label(table["column"][0], 60), what
    ax.set_xlabel(labels[not is_curve])
    ax.set_ylabel(labels[is_curve])
    if shows_missing := is_curve and table["value"].has_nulls():
        ax.plot([], [], ":", color="C7", label="if it is missing")
    if len(curves) > 1 or shows_missing:
        ax.legend(loc="best")
    return figure_of(ax)


def _draw_curve(ax: Axes, curve: Any, style: dict[str, Any]) -> None:
    known = curve.drop_nulls("value")
    ax.plot(known["value"].to_numpy(), known["estimate"].to_numpy(), ".-", **style)
    if len(known) < len(curve):
        ax.axhline(curve["estimate"][-1], color=style["color"], linestyle=":")
    if curve["value"].dtype.is_temporal():
        ax.tick_params(axis="x", labelrotation=30)


def _draw_levels(ax: Axes, curve: Any, style: dict[str, Any]) -> None:
    places = np.arange(len(curve))
    ax.scatter(curve["estimate"].to_numpy(), places, zorder=3, **style)
    ax.set_yticks(places, ["(missing)" if v is None else label(v, 40, 1) for v in curve["value"]])
    ax.set_ylim(len(curve) - 0.5, -0.5)
    ax.grid(visible=True, alpha=0.3)
