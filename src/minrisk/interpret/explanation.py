"""Why a model gave each row its prediction."""

import dataclasses
import math
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.costs import bayes_rule
from minrisk.core.display import Displayed, Grid, Section, figure
from minrisk.core.errors import require
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.setting_checks import whole_number
from minrisk.core.typing import Array, TableLike
from minrisk.interpret.cell_replacement import ModelRows, takes_our_matrix
from minrisk.interpret.cell_text import cell_text
from minrisk.interpret.shapley.attribution import PREDICTION, PROBABILITY, Explainer, Players
from minrisk.interpret.shapley.explainers import explainer_for
from minrisk.interpret.shapley.permutation_sampling import sampled_explainer
from minrisk.tables.frame_columns import Series, level_name
from minrisk.tables.schema import CATEGORY

_MOST_COLUMNS_SHOWN = 20
_ROUNDING = 1e-12  # of a row's largest value
_COPIES = 4  # of the values, that are held at once


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """Each row's score, as a base and one value for each column.

    Attributes
    ----------
    values : array of rows × columns, or above two classes rows × columns × classes
        With two classes, they are for the second.
    base : float, or above two classes an array by class
    scale : {"prediction", "probability", "log odds"}
        What the base and a row's values add up to. Above two classes, log odds are against the
        classes' geometric mean, so that their softmax is the probabilities.
    se : array like `values`
        The standard errors from sampling, which are 0 where values are exact.
    columns : list of names
    classes : array, or None for numbers

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.LinearRegression().fit([[0], [1], [2]], [0, 10, 20])
    >>> mr.explain(model, [[2]]).reasons(1).item()
    'x0 = 2 raises the prediction by 10'
    """

    values: Array
    base: Any
    scale: str
    se: Array
    columns: list[str]
    classes: Array | None
    _cells: list[Series]
    _predicted: Array | None  # each row's class, as an index

    def reasons(self, k: int = 3) -> pl.DataFrame:
        """Each row's `k` largest values in words, as the columns `reason_1`, `reason_2` and so on.

        For classes they speak of the one that the row is predicted to be. A value of 0 is null.
        """
        k, values = whole_number("The number of reasons", k, 1), self._toward_the_prediction()
        sizes = np.abs(values)
        values = np.where(sizes > _ROUNDING * sizes.max(axis=1, keepdims=True), values, 0)
        outcomes = ["the prediction"] * len(values)
        if self.classes is not None and self._predicted is not None:
            labels = [f"the {self.scale} of {level_name(each)!r}" for each in self.classes.tolist()]
            outcomes = [labels[each] for each in self._predicted.tolist()]

        def in_words(row: int, j: int) -> str | None:
            if not (value := values.item(row, j)):
                return None
            verb = "raises" if value > 0 else "lowers"
            return f"{self.cell(row, j)} {verb} {outcomes[row]} by {figure(abs(value), 3)}"

        ranked = np.argsort(-sizes, axis=1, kind="stable")[:, :k].T.tolist()
        return pl.DataFrame(
            pl.Series(f"reason_{rank}", [in_words(*each) for each in enumerate(places)], pl.String)
            for rank, places in enumerate(ranked, start=1)
        )

    def cell(self, row: int, column: int) -> str:
        """What a row holds in a column, both by position, in words such as "age = 31"."""
        name, series = self.columns[column], self._cells[column]
        value = float(series.values.item(row))
        if math.isnan(value):
            return f"{name} missing"
        text = cell_text(series, value, "{:.7g}".format)
        return f"{name} = {text!r}" if series.kind == CATEGORY else f"{name} = {text}"

    def _toward_the_prediction(self) -> Array:
        if self._predicted is None:
            return self.values
        if self.values.ndim == 2:
            return self.values * (2 * self._predicted[:, None] - 1)
        return self.values[np.arange(len(self.values)), :, self._predicted]

    def as_table(self) -> pl.DataFrame:
        """A line for each `row`, `column` and above two classes `class`: `value`, `se`, `base`."""
        rows, columns, *classes = np.indices(self.values.shape).reshape(self.values.ndim, -1)
        table = {"row": rows, "column": pl.Series(self.columns).gather(columns)}
        if classes and self.classes is not None:
            table["class"] = pl.Series(self.classes.tolist()).gather(classes[0])
        base = np.broadcast_to(self.base, self.values.shape).ravel()
        return pl.DataFrame(table).with_columns(
            value=self.values.ravel(), se=self.se.ravel(), base=base
        )

    @property
    def outcome(self) -> str:
        """What the values add up to, in words."""
        if self.classes is None:
            return f"the {self.scale}"
        label = repr(level_name(self.classes[-1])) if self.values.ndim == 2 else "each class"
        return f"the {self.scale} of {label}"

    def sections(self) -> list[Section]:
        outcome = self.outcome
        base = f"a base of {figure(self.base)}" if self.values.ndim == 2 else "its base"
        text = (
            f"In each of {len(self.values):,} rows, {outcome} is {base} plus the columns' values."
        )
        if self.se.any():
            text += f" They are sampled, with standard errors of up to {figure(self.se.max(), 2)}."
        if not len(self.values):
            return [text]
        sizes = np.abs(self._toward_the_prediction()).mean(axis=0)
        top = np.argsort(-sizes, kind="stable")[:_MOST_COLUMNS_SHOWN]
        return [
            text,
            Grid(["column", "mean size"], [[self.columns[j], figure(sizes[j], 3)] for j in top]),
        ]


def explain(model: Any, X: TableLike, background: TableLike = None) -> Explanation:
    """Split each row's prediction among its columns, by their Shapley values.

    They are exact for trees, forests, boosting, linear and spline models, and for averages and
    blends of those. For any other model they are sampled. They always add up.

    Parameters
    ----------
    model : any fitted classifier or regressor
    X : table
        The rows to explain.
    background : table, optional
        The rows to measure from. By default our models measure from what they remember of their
        training rows, and another library's from X itself.

    Returns
    -------
    Explanation
        It has `values`, `base`, `scale`, `se`, `columns`, `reasons(k)` and `as_table()`.

    Examples
    --------
    >>> import minrisk as mr
    >>> X = {"size": [1, 2, 3, 1, 2, 3], "town": ["a", "a", "a", "b", "b", "b"]}
    >>> model = mr.LinearRegression().fit(X, [10, 20, 30, 20, 30, 40])
    >>> why = mr.explain(model, {"size": 3, "town": "a"})
    >>> round(why.base), why.values.round()
    (25, array([[10., -5.]]))
    >>> why.reasons(2).row(0)
    ('size = 3 raises the prediction by 10', "town = 'a' lowers the prediction by 5")
    """
    return PreparedModel(model, background).explain(X)


@dataclasses.dataclass
class PreparedModel:
    """For table after table. Our models' trees are then prepared only once."""

    model: Any
    background: TableLike = None
    _explainer: Explainer | None = None

    def explain(self, X: TableLike) -> Explanation:
        rows = ModelRows.read(self.model, X, self.background)
        classes, explainer = rows.classes, self._explainer_for(rows)
        n_scores = 1 if classes is None or len(classes) <= 2 else len(classes)
        n_cells = len(rows) * (len(rows.names) + n_scores) * n_scores
        require_memory(8 * _COPIES * n_cells, "A value for each row and column")
        found = explainer.attribute(rows.matrix)
        se = np.zeros(found.values.shape) if found.variances is None else np.sqrt(found.variances)
        predicted = None
        if classes is not None:
            estimates = explainer.link(found.base + found.values.sum(axis=1))[:, -len(classes) :]
            predicted = bayes_rule(estimates, getattr(self.model, "cost_matrix_", None))
        values, base = found.values, found.base
        if n_scores == 1:
            values, se, base = values[:, :, 0], se[:, :, 0], base.item()
        scale = str(explainer.scale)
        return Explanation(values, base, scale, se, rows.names, classes, rows.columns, predicted)

    def _explainer_for(self, rows: ModelRows) -> Explainer:
        players = Players(rows.sources, len(rows.names), rows.background)
        if takes_our_matrix(self.model):
            self._explainer = self._explainer or explainer_for(self.model, players)
            return self._explainer
        if rows.background is None:
            require(
                len(rows) > 1,
                "Another library's model needs rows to measure from: give some as background=.",
            )
            players = players._replace(background=rows.matrix)
        scale = PREDICTION if rows.classes is None else PROBABILITY
        return sampled_explainer(rows.estimate, players, scale)
