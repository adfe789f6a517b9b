"""Figures of what a model has learnt."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from minrisk.core.errors import listing, require
from minrisk.linear.largest_effects import clearest_effects
from minrisk.linear.logistic import LogisticRegression
from minrisk.plot.canvas import MOST_LINES, axes_for, dots, figure_of
from minrisk.plot.importance_and_effects import importance


def tuning(model: Any, parameter: str | None = None, ax: Axes | None = None) -> Figure:
    """Draw the held-out risk ± SE along a setting that the model tuned.

    Parameters
    ----------
    model : a fitted model
        It must have tuned something.
    parameter : str, optional
        The setting. By default, the last that was tuned.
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
    >>> mr.plot.tuning(mr.KNNClassifier().fit(X, y)).savefig("tuning.png")
    """
    curves = {curve.parameter: curve for curve in getattr(model, "curves_", ())}
    require(curves, "This model tuned nothing.")
    require(parameter is None or parameter in curves, f"It tuned only {listing(list(curves))}.")
    curve = curves[parameter or list(curves)[-1]]
    ax = axes_for(ax)
    finite = curve.values[np.isfinite(curve.values)]
    values = np.where(np.isfinite(curve.values), curve.values, 2 * finite.max(initial=1))
    _curve(ax, values, curve.risks, curve.ses, curve.chosen)
    if (positive := values[values > 0]).size and positive.max() > 60 * positive.min():
        if values.min() > 0:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=positive.min())
    ax.set(
        xlabel=curve.parameter + " (the last is no limit)" * (len(finite) < len(values)),
        ylabel="risk",
    )
    ax.legend(loc="best")
    return figure_of(ax)


def pruning(model: Any, ax: Axes | None = None) -> Figure:
    """Draw a tree's training risk, and any cross-validated risk, by number of leaves.

    Parameters
    ----------
    model : a fitted tree
        The size that it chose is marked.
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
    >>> mr.plot.pruning(mr.TreeClassifier().fit(X, y)).savefig("pruning.png")
    """
    require(hasattr(model, "path_"), "This figure is of a fitted tree.")
    path, ax = model.pruning_path_, axes_for(ax)
    n_leaves = path["n_leaves"].to_numpy()
    ax.plot(n_leaves, path["train_risk"], ".-", color="C7", label="training")
    if "cv_risk" in path.columns:
        _curve(
            ax,
            n_leaves,
            path["cv_risk"].to_numpy(),
            path["cv_se"].to_numpy(),
            np.abs(n_leaves - model.n_leaves_).argmin(),
        )
    ax.set(xlabel="leaves", ylabel="risk", xscale="log" if n_leaves.max() > 30 else "linear")
    ax.legend(loc="best")
    return figure_of(ax)


def _curve(ax: Axes, values: Any, risks: Any, ses: Any, chosen: Any) -> None:
    risks = np.where(np.isfinite(risks), risks, np.nan)
    ax.plot(values, risks, ".-", label="held out ± SE")
    ax.fill_between(values, risks - ses, risks + ses, alpha=0.2)
    ax.axvline(values[chosen], color="C1", linestyle="--", label="chosen")


def importances(source: Any, ax: Axes | None = None) -> Figure:
    """Draw the twenty most important columns.

    Parameters
    ----------
    source : a fitted model, or a table
        A model with `feature_importances_`, or the table from `permutation_importance`.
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
    >>> mr.plot.importances(mr.ForestClassifier().fit(X, y)).savefig("importances.png")
    """
    if not hasattr(source, "feature_importances_"):
        require(
            "importance" in getattr(source, "columns", ()),
            "This figure is of a tree, a forest, or its permutation importances.",
        )
        return importance(source, ax)
    top = np.argsort(-source.feature_importances_, kind="stable")[:MOST_LINES]
    values = source.feature_importances_[top]
    ax = dots(ax, [source.schema_.name(j) for j in top], values, 0 * values, values)
    ax.axvline(0, color="k", linewidth=0.8)
    ax.set_xlabel("share of the fall in impurity")
    return figure_of(ax)


def odds_ratios(model: Any, ax: Axes | None = None) -> Figure:
    """Draw a logistic model's twenty clearest odds ratios, with 95% intervals.

    Parameters
    ----------
    model : a fitted LogisticRegression
        The ratio for a number column is for a round step, which its label gives.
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
    >>> mr.plot.odds_ratios(model).savefig("odds_ratios.png")
    """
    model = getattr(model, "estimator_", model)  # the winner of a comparison is calibrated
    require(isinstance(model, LogisticRegression), "This figure is of a LogisticRegression.")
    effects = clearest_effects(model, MOST_LINES)
    names = [f"{each.label}: {each.term}" if each.label else each.term for each in effects]
    ax = dots(
        ax,
        names,
        *np.exp(np.clip(np.reshape([each[2:] for each in effects], (-1, 3)), -300, 300)).T,
    )
    ax.axvline(1, color="k", linewidth=0.8)
    ax.set(xscale="log", xlabel="odds ratio")
    low, high = ax.get_xlim()
    if high / 1000 < low < high / 5:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("{x:g}" if high <= 5 * low else "")
    return figure_of(ax)
