"""Figures of a model's predictions over one or two columns."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.core.errors import require
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.plot.canvas import axes_for, figure_of, label
from minrisk.svm.fitted_model import FittedSVM
from minrisk.tables.schema import NUMBER, Table
from minrisk.trees.estimators import FittedTree
from minrisk.trees.stored.decoded import DecodedTrees

_STEPS, _MOST_POINTS = 250, 5000


def _span(values: Array, margin: float) -> Array:
    require(not np.isnan(values).all(), "A column to be drawn has no values.")
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    room = margin * (high - low) if high > low else 1
    return np.linspace(low - room, high + room, _STEPS)


def _shown(n_rows: int) -> Array:
    return np.random.default_rng(0).permutation(n_rows)[:_MOST_POINTS]


def regions(
    model: Any, X: TableLike, y: VectorLike | None = None, ax: Axes | None = None
) -> Figure:
    """Draw what a model of two numeric columns predicts, behind the rows of X.

    A tree adds its rectangles. An SVM adds its support vectors and, for two classes, its margin.

    Parameters
    ----------
    model : a fitted minrisk model
        It must have been fitted to two numeric columns.
    X : table
        The rows to draw. Their range sets the axes.
    y : array, optional
        Colours the rows.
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
    >>> mr.plot.regions(model, X, y).savefig("regions.png")
    """
    require(
        isinstance(model, Classifier | Regressor) and model.schema_.kinds == (NUMBER, NUMBER),
        "This figure is of one of minrisk's models, fitted to two numeric columns.",
    )
    rows = model._read_again(X, y, None)
    ax = axes_for(ax, 6.4, 5.2)
    points = np.asarray(rows.table.matrix)
    shown = _shown(len(rows))
    across, up = np.meshgrid(_span(points[:, 0], 0.05), _span(points[:, 1], 0.05))
    grid = Table(np.c_[across.ravel(), up.ravel()], model.schema_)
    values = model.predict(grid).reshape(across.shape)
    actual = rows.target.values[shown]
    box = np.array([across[0, [0, -1]], up[[0, -1], 0]])
    edges = box + np.diff(box) * [-0.5, 0.5] / (_STEPS - 1)
    placing: dict[str, Any] = {
        "extent": edges.ravel(),
        "origin": "lower",
        "aspect": "auto",
        "interpolation": "nearest",
    }
    if isinstance(model, Classifier):
        n_classes = len(model.classes_)
        palette = (
            colormaps["tab10"](range(n_classes))
            if n_classes <= 10
            else colormaps["turbo"](np.linspace(0, 1, n_classes))
        )
        style: dict[str, Any] = {
            "cmap": ListedColormap(palette),
            "vmin": -0.5,
            "vmax": n_classes - 0.5,
        }
        ax.imshow(model.classes_.searchsorted(values), alpha=0.25, **placing, **style)
        handles = [ax.scatter([], [], color=colour) for colour in palette[:20]]
        names = [label(each, 24, 1) for each in model.classes_[:20].tolist()]
        ax.legend(handles, names, loc="best")  # left unsaid, it warns on a slow machine
    else:
        style = {"cmap": "viridis", "vmin": values.min(), "vmax": values.max()}
        figure_of(ax).colorbar(ax.imshow(values, **placing, **style), ax=ax)
    ax.scatter(
        points[shown, 0],
        points[shown, 1],
        s=16,
        edgecolors="w",
        linewidths=0.4,
        **({"c": "k"} if y is None else {"c": actual, **style}),
    )
    if isinstance(model, FittedTree):
        _rectangles(ax, model, box)
    if isinstance(model, FittedSVM):
        if len(model.classes_) == 2:
            scores = model.decision_function(grid).reshape(across.shape)
            ax.contour(
                across,
                up,
                scores,
                [-1, 0, 1],
                colors="k",
                linestyles=["--", "-", "--"],
                linewidths=1,
            )
        if len(points) == len(model.slack_):  # `support_` numbers the training rows
            ax.scatter(
                points[model.support_, 0],
                points[model.support_, 1],
                s=60,
                facecolors="none",
                edgecolors="k",
                linewidths=0.6,
            )
    ax.set(
        xlim=box[0],
        ylim=box[1],
        xlabel=label(model.schema_.name(0), 60),
        ylabel=label(model.schema_.name(1), 50),
    )
    return figure_of(ax)


def _rectangles(ax: Axes, model: FittedTree, whole: Array) -> None:
    tree, pending, cuts = DecodedTrees.of(model.tree_.packed), [(0, whole)], []
    for node, box in pending:
        if tree.left[node] != node:
            j, (left, right, cut) = tree.column[node], np.tile(box, (3, 1, 1))
            left[j, 1] = right[j, 0] = cut[j] = np.clip(tree.threshold[node], *box[j])
            cuts.append(cut.T)
            pending += [(tree.left[node], left), (tree.left[node] + 1, right)]
    ax.add_collection(LineCollection(cuts, colors="k", linewidths=0.8))


def bands(
    model: Any,
    X: TableLike,
    y: VectorLike | None = None,
    column: int | str = 0,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """Draw a model's estimate and its intervals along one numeric column.

    Parameters
    ----------
    model : a fitted model
        It must have `confidence_interval`.
    X : table
        The other columns are held at its medians and commonest levels.
    y : array, optional
        If given, the rows are drawn too.
    column : int or str, default 0
        The column, by position or name.
    level : float, default 0.95
        The intervals' level.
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
    >>> mr.plot.bands(model, X, y, "body_mass_g").savefig("bands.png")
    """
    require(
        isinstance(model, Model) and hasattr(model, "confidence_interval"),
        "This figure is of a model with confidence_interval.",
    )
    rows = model._read_again(X, y, None)
    schema = model.schema_
    [j] = schema.places([column])
    matrix = rows.table.matrix
    shown = _shown(len(rows))
    require(
        schema.kinds[j] == NUMBER and not rows.table.is_sparse,
        f"{schema.name(j)!r} must be a dense column of numbers.",
    )
    grid = np.tile(
        [
            _typical(values[~np.isnan(values)], k in schema.levels)
            for k, values in enumerate(matrix.T)
        ],
        (_STEPS, 1),
    )
    grid[:, j] = steps = _span(matrix[:, j], 0)
    table = Table(grid, schema)
    ax = axes_for(ax)
    estimates = model._estimate_from(table)
    bounds = model.confidence_interval(table, level).reshape(_STEPS, -1, 2)
    names = (
        ["mean"]
        if isinstance(model, Regressor)
        else [label(each, 24, 1) for each in model.classes_.tolist()]
    )
    for k in range(len(names) == 2, len(names)):
        [line] = ax.plot(steps, estimates[:, k], label=names[k])
        ax.fill_between(steps, *bounds[:, k].T, color=line.get_color(), alpha=0.3, linewidth=0)
    if hasattr(model, "prediction_interval"):
        ax.fill_between(
            steps,
            *model.prediction_interval(table, level).T,
            color="C7",
            alpha=0.2,
            linewidth=0,
            label="new rows",
        )
    if y is not None and len(names) <= 2:
        ax.scatter(matrix[shown, j], rows.target.values[shown], s=8, c="k", alpha=0.3, linewidths=0)
    what = "probability" if isinstance(model, Classifier) else label(model.target_name_ or "y", 50)
    title = f"{100 * level:g}% intervals"
    title += ",\nwith the other columns held at typical values" * (len(schema.kinds) > 1)
    ax.set(xlabel=label(schema.name(j), 60), ylabel=what, title=title)
    ax.legend(loc="best")
    return figure_of(ax)


def _typical(values: Array, is_category: bool) -> float:
    if len(values) == 0:
        return np.nan
    return float(np.bincount(values.astype(int)).argmax() if is_category else np.median(values))
