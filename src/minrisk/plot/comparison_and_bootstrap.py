"""Figures of a comparison, a bootstrap and a simulation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minrisk.core.errors import require, suggestion
from minrisk.core.setting_checks import whole_number
from minrisk.plot.canvas import axes_for, dots, figure_of, label


def comparison(result: Any, ax: Axes | None = None) -> Figure:
    """Draw each method's risk ± two standard errors, and mark those that tie with the best.

    Parameters
    ----------
    result : Comparison
        From `minrisk.compare`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv").drop_nulls()
    >>> X, y = table.drop("species"), table["species"]
    >>> result = mr.compare(X, y, methods=["baseline", "tree"], repeats=1)
    >>> mr.plot.comparison(result).savefig("comparison.png")
    """
    require(hasattr(result, "best_method_"), "This figure is of the result of compare.")
    table = result.table
    risks = table["risk"].to_numpy()
    reaches = 2 * table["se"].to_numpy()
    ax = dots(
        ax,
        table["method"].to_list(),
        risks,
        risks - reaches,
        risks + reaches,
        np.where(table["tied"], "C2", "C7"),
    )
    ax.set(xlabel=f"{result.measure} ± 2 SE", title="Green cannot be told from the best")
    return figure_of(ax)


def bootstrap(
    result: Any, value: int | str = 0, level: float = 0.95, ax: Axes | None = None
) -> Figure:
    """Draw a histogram of a statistic's replicates, with its BCa interval.

    Parameters
    ----------
    result : Bootstrap
        From `minrisk.bootstrap`.
    value : int or str, default 0
        Which of the statistic's values to draw, by position or name.
    level : float, default 0.95
        The interval's level.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> mr.plot.bootstrap(mr.bootstrap(np.mean, np.arange(30.0) ** 2)).savefig("bootstrap.png")
    """
    require(hasattr(result, "replicates"), "This figure is of the result of bootstrap.")
    if isinstance(value, str):
        require(
            value in result.names, f"There is no value {value!r}. {suggestion(value, result.names)}"
        )
        value = result.names.index(value)
    place = whole_number("value", value, 0, len(result.names) - 1)
    ax = axes_for(ax)
    replicates = result.replicates.reshape(len(result.replicates), -1)[:, place]
    ax.hist(replicates[np.isfinite(replicates)], min(40, len(np.unique(replicates))))
    ax.axvspan(
        *result.interval(level).reshape(-1, 2)[place],
        color="C1",
        alpha=0.2,
        label=f"{100 * level:g}% BCa interval",
        zorder=0,
    )
    ax.axvline(np.ravel(result.estimate)[place], color="k", label="estimate")
    ax.set(xlabel=label(result.names[place], 60), ylabel="resamples")
    ax.legend(loc="best")
    return figure_of(ax)


def finding(statement: str, claims: Any, n_errors: float) -> Figure:
    """A line for each row of its table. It is made without pyplot, to be saved."""
    figure = Figure((9, 1.8 + 0.4 * len(claims)), layout="constrained")
    names = [
        f"{row['case']} ({row['relation']}){' FAILS' * (not row['holds'])}"
        for row in claims.to_dicts()
    ]
    measured, reaches = claims["measured"], n_errors * claims["se"]
    ax = dots(figure.subplots(), names, measured, measured - reaches, measured + reaches)
    ax.scatter(claims["predicted"], range(len(claims)), s=250, c="C3", marker="|")
    ax.set_xlabel(f"measured ± {n_errors} SE, and in red predicted")
    figure.suptitle(label(statement, 100, 3), fontsize="medium")
    return figure
