"""The confusion table, and the rates that follow from it."""

import dataclasses
import math
from typing import Any

import numpy as np
import polars as pl

from minrisk.assess.risk_of_predictions import risk_of, shared_codes
from minrisk.core.costs import cost_matrix
from minrisk.core.display import Displayed, Grid, Section, figure
from minrisk.core.errors import listing, require
from minrisk.core.losses import ZeroOne
from minrisk.core.risk import Risk, copies_in
from minrisk.core.typing import Array, Costs, VectorLike
from minrisk.core.weighting import COUNTS, kind_of_weights
from minrisk.tables.targets import Target, read_weights

_Z_95 = 1.959963984540054
_CORNER = "actual \\ predicted"


@dataclasses.dataclass(frozen=True, repr=False)
class Confusion(Displayed):
    """The result of `confusion`.

    With a positive class it also has `tp`, `fp`, `fn` and `tn`, the counts of true and false
    positives and negatives, and the rates `sensitivity`, `specificity` and `precision`.

    Attributes
    ----------
    classes : array
        The classes, sorted.
    matrix : array
        `matrix[i, j]` is the count, or weight, of rows of `classes[i]` predicted as `classes[j]`.
    positive : label or None
        The class that the rates are about.
    overall : Risk
        The mean cost or, without costs, the error rate.

    Examples
    --------
    >>> import minrisk as mr
    >>> actual = ["no", "no", "yes", "yes", "yes"]
    >>> predicted = ["no", "yes", "yes", "yes", "no"]
    >>> result = mr.confusion(actual, predicted)
    >>> result.matrix.tolist(), result.tp
    ([[1, 1], [1, 2]], 2)
    """

    classes: Array
    matrix: Array
    positive: Any
    overall: Risk
    #: By cell, Σ w² over the rows or, for counts, over their copies.
    _squares: Array

    @property
    def risk(self) -> float:
        """The mean cost or, without costs, the error rate."""
        return self.overall.risk

    @property
    def se(self) -> float:
        """The standard error of `risk`."""
        return self.overall.se

    @property
    def error_rate(self) -> float:
        """The share of the weight that is misclassified."""
        return self._rates()["error rate"][0]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each actual class, and a column `predicted <class>` for each prediction."""
        counts = {f"predicted {label}": self.matrix[:, j] for j, label in enumerate(self.classes)}
        return pl.DataFrame({"actual": self.classes.tolist(), **counts})

    @property
    def rates(self) -> pl.DataFrame:
        """Each rate's `estimate`, with the `lower` and `upper` ends of Wilson's 95% interval."""
        rows = [(name, *values) for name, values in self._rates().items()]
        return pl.DataFrame(rows, schema=["rate", "estimate", "lower", "upper"], orient="row")

    tp = property(lambda self: self._cell(True, True), doc="True positives.")
    fp = property(lambda self: self._cell(False, True), doc="False positives.")
    fn = property(lambda self: self._cell(True, False), doc="False negatives.")
    tn = property(lambda self: self._cell(False, False), doc="True negatives.")
    sensitivity = property(lambda self: self._binary_rate("sensitivity"), doc="TP / (TP + FN)")
    specificity = property(lambda self: self._binary_rate("specificity"), doc="TN / (TN + FP)")
    precision = property(lambda self: self._binary_rate("precision"), doc="TP / (TP + FP)")

    def _is_positive(self) -> Array:
        if self.positive is None:
            raise AttributeError("With other than two classes, name one as positive=.")
        return np.array([label == self.positive for label in self.classes.tolist()])

    def _cell(self, is_actual: bool, is_predicted: bool) -> float:
        is_positive = self._is_positive()
        return self.matrix[is_positive == is_actual][:, is_positive == is_predicted].sum().item()

    def _binary_rate(self, name: str) -> float:
        self._is_positive()
        return self._rates()[name][0]

    def _rates(self) -> dict[str, tuple[float, float, float]]:
        every = np.ones(self.matrix.shape, bool)
        parts = {"error rate": (~np.eye(len(self.classes), dtype=bool), every)}
        if self.positive is not None:
            actual = every & self._is_positive()[:, None]
            predicted = every & self._is_positive()
            parts["sensitivity"] = (actual & predicted, actual)
            parts["specificity"] = (~actual & ~predicted, ~actual)
            parts["precision"] = (actual & predicted, predicted)
        return {
            name: _wilson(
                self.matrix[part].sum(), self.matrix[whole].sum(), self._squares[whole].sum()
            )
            for name, (part, whole) in parts.items()
        }

    def sections(self) -> list[Section]:
        names = [str(label) for label in self.classes]
        counts = [[name, *map(figure, row)] for name, row in zip(names, self.matrix, strict=True)]
        rates = [
            [name, figure(rate), f"{figure(lower, 3)} to {figure(upper, 3)}"]
            for name, (rate, lower, upper) in self._rates().items()
        ]
        title = "rate" if self.positive is None else f"positive: {self.positive}"
        grids = [Grid([_CORNER, *names], counts), Grid([title, "estimate", "95% interval"], rates)]
        return [*grids, *self.overall.sections()]


def _wilson(part: float, whole: float, squares: float) -> tuple[float, float, float]:
    if whole == 0:
        return math.nan, math.nan, math.nan
    rate, shrink = float(part / whole), float(_Z_95**2 * squares / whole / whole)
    centre = (rate + shrink / 2) / (1 + shrink)
    half = math.sqrt(shrink * (rate * (1 - rate) + shrink / 4)) / (1 + shrink)
    return rate, max(0.0, centre - half), min(1.0, centre + half)


def positive_class(target: Target, weights: Array, named: Any) -> Any:
    """The one that is named or else, of two, the later in a declared order, or the rarer."""
    labels = [] if target.classes is None else target.classes.tolist()
    if named is not None:
        require(labels, "positive is for classes, and the target holds numbers.")
        require(named in labels, f"positive must be one of {listing(labels)}; got {named!r}.")
        return named
    if len(labels) != 2:
        return None
    if target.order is not None:
        return labels[target.order[1]]
    first, second = np.bincount(target.values, weights, 2)
    return labels[int(second <= first)]


def confusion(
    y: VectorLike,
    predicted: VectorLike,
    *,
    costs: Costs | None = None,
    positive: Any = None,
    classes: VectorLike = (),
    sample_weight: VectorLike | None = None,
    weighting: str = "auto",
    groups: VectorLike | None = None,
) -> Confusion:
    """Count how often each class was predicted as each other, and give the rates that follow.

    Parameters
    ----------
    y, predicted : array
        The actual and the predicted classes.
    costs : {(actual, predicted): cost}, optional
        Other errors cost 1, and right answers 0.
    positive : label, optional
        The class that sensitivity and precision are about. Of two, the later in sorted order.
    classes : list, optional
        Classes to list even if these rows lack them.
    sample_weight : array, optional
        A weight for each row. A count of 3 stands for three rows.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    groups : array, optional
        A label for each row. Rows of one group are not taken as independent.

    Returns
    -------
    Confusion
        The counts and the rates. It prints as a table.

    Examples
    --------
    >>> import minrisk as mr
    >>> actual = ["no", "no", "yes", "yes", "yes"]
    >>> predicted = ["no", "yes", "yes", "yes", "no"]
    >>> result = mr.confusion(actual, predicted)
    >>> result.specificity, round(result.sensitivity, 2)
    (0.5, 0.67)
    """
    classes, actual, guessed = shared_codes(y, predicted, costs, classes)
    loss = ZeroOne(cost_matrix(costs, classes))
    overall = risk_of(
        loss.of_decisions(actual, guessed), loss.measure, sample_weight, weighting, groups
    )
    labels = classes.tolist()
    weights = read_weights(sample_weight, len(actual))
    if positive is None and len(labels) == 2:
        positive = labels[1]
    require(
        positive is None or positive in labels,
        f"positive must be one of {listing(labels)}, or be listed in classes.",
    )

    def by_cell(amounts: Array | None) -> Array:
        cells = actual * len(labels) + guessed
        return np.bincount(cells, amounts, len(labels) ** 2).reshape(len(labels), -1)

    matrix = by_cell(None if sample_weight is None else weights)
    copies = copies_in(weights, kind_of_weights(weights, weighting) == COUNTS)
    return Confusion(classes, matrix, positive, overall, by_cell(weights**2 / copies))
