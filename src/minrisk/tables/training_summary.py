"""How a model's columns were spread in training, and the warning when new rows are far from it.

It is taken from a sample, so that it costs a fit little. It holds quantiles and shares of single
columns, and no rows.
"""

import dataclasses
import functools
import math

import numpy as np

from minrisk.core.display import figure
from minrisk.core.errors import DriftWarning, require, warn
from minrisk.core.typing import Array, TableLike
from minrisk.core.weighting import COUNTS
from minrisk.tables.dataset import Dataset
from minrisk.tables.frames import as_table
from minrisk.tables.schema import CATEGORY, DATE, NUMBER, Schema, level_totals

_LEAST_ROWS, _MOST_QUANTILES, _ROWS_A_QUANTILE = 20, 25, 4
_SAMPLE_SHARE, _SAMPLE_LIMITS = 0.02, (500, 5000)
_GOLDEN_RATIO = (5**0.5 - 1) / 2
#: In ranges of the training values: how far out most of a batch must lie. Years and counters rise,
#: so more room is left above.
_FAR_BELOW, _FAR_ABOVE = 0.1, 1.0
#: And how far out a few rows must lie. It grows with the length of the column's tails.
_FAR_FOR_A_FEW, _FEW_ROWS, _MOST_ROWS_CHECKED = 4.0, 10, 64
#: In logs, the limit below lies between these factors under the least training value.
_LEAST_RATIO, _MOST_RATIO = 10, 1000
#: Gaps come in runs, so a column that had some must be empty for longer than chance explains.
_UNLIKELY, _UNLIKELY_RUN, _LEAST_RUN = 1e-3, 1e-9, 50
_MOST_NAMED = 3


@dataclasses.dataclass(frozen=True)
class TrainingSummary:
    """Each array has a last axis of columns. Those that were derived from them are left out."""

    n_rows: int  # in the sample
    missing: Array  # a share
    quantiles: Array  # each stands for an equal share of the values
    ranges: Array  # low and high, a little beyond the values
    level_shares: dict[int, Array]
    #: Dates, and numbers that ordered the rows in time. New rows are expected to be later.
    is_time: Array

    @classmethod
    def of(cls, data: Dataset) -> "TrainingSummary | None":
        """None for sparse rows, or too few to say what is usual."""
        if data.table.is_sparse or len(data) < _LEAST_ROWS:
            return None
        schema, rows = data.table.schema, _sample(data)
        width = len(schema.as_given.kinds)
        by_column = np.array(data.table.matrix[rows, :width].T, float, order="C")
        is_time = np.array([kind == DATE for kind in schema.kinds[:width]], bool)
        is_time |= data.columns_of_time(rows)[:width]
        shares = {
            j: level_shares(by_column[j], len(levels))
            for j, levels in schema.levels.items()
            if j < width
        }
        by_column.sort()
        n_rows = by_column.shape[1]
        n_missing = np.count_nonzero(np.isnan(by_column), axis=1)
        return cls(n_rows, n_missing / n_rows, *_outline(by_column, n_missing), shares, is_time)

    @functools.cached_property
    def _limits(self) -> list[tuple[Array, ...]]:
        """Low and high: for a few rows, and for a batch.

        A positive column has little room below it, so that side is also judged in logs.
        """
        is_free = self.is_time | ~(self.ranges[0] < self.ranges[1])
        is_free[list(self.level_shares)] = True
        with np.errstate(all="ignore"):
            limits = _beyond(self.ranges, self.quantiles)
            logs = _beyond(np.log(self.ranges), np.log(self.quantiles))
            lows = np.minimum(np.exp(logs[:, 0]), self.ranges[0] / _LEAST_RATIO)
            # Other limits would catch only zeros, which a sample can lack by chance.
            is_count = (self.quantiles % 0.5 == 0).all(axis=0) & (self.ranges[0] < _LEAST_RATIO)
            is_used = (self.ranges[0] > 0) & (lows > self.ranges[0] / _MOST_RATIO) & ~is_count
            limits[:, 0] = np.where(is_used, np.maximum(limits[:, 0], lows), limits[:, 0])
        unlimited = np.array([[-np.inf], [np.inf]])
        return [tuple(np.where(is_free, unlimited, each)) for each in limits]

    def suspect_columns(self, matrix: Array) -> list[int]:
        """Those that are mostly missing or far out. This much is done for every prediction."""
        low, high = self._limits[len(matrix) >= _FEW_ROWS]
        if len(matrix) == 1:  # which is never too long a gap
            row = matrix[0, : len(low)]
            if (row < low).tobytes() == (row > high).tobytes():  # no value can be both
                return []
        rows = _some_of(matrix)[:, : len(low)]
        is_inside = (rows >= low) & (rows <= high)
        if np.count_nonzero(is_inside) == is_inside.size:
            return []
        return np.flatnonzero(is_inside.mean(axis=0) < 0.5).tolist()

    def warn_of_drift(
        self, matrix: Array, columns: list[int], X: TableLike, schema: Schema
    ) -> None:
        """If any of these columns is empty or far out. X is what the matrix was made from."""
        complaints = []
        for j in columns:
            if side := self.side_that_is_far(j, matrix[:, j]):
                complaints.append(self._far(j, schema, side))
            elif self.is_too_long_a_gap(j, len(matrix)) and np.isnan(matrix[:, j]).all():
                complaints += self._empty(j, schema, X)
        if complaints:
            n_others = len(complaints) - _MOST_NAMED
            others = f" Other columns differ too: {n_others:,} of them." * (n_others > 0)
            message = f"{' '.join(complaints[:_MOST_NAMED])}{others} The predictions may be wrong."
            warn(message, DriftWarning)

    def side_that_is_far(self, j: int, values: Array) -> str | None:
        """Where most of a column's values lie far out, if they do."""
        (low, high), values = self._limits[len(values) >= _FEW_ROWS], _some_of(values)
        n_below, n_above = (values < low[j]).sum(), (values > high[j]).sum()
        if 2 * (n_below + n_above) <= len(values):
            return None
        return "above" if n_above > n_below else "below"

    def is_too_long_a_gap(self, j: int, n_rows: int) -> bool:
        """Whether training makes it unlikely for so many rows all to be missing."""
        if self.missing[j] == 0:
            return n_rows > 1 and (self.n_rows + 1.0) ** -n_rows < _UNLIKELY
        return n_rows >= _LEAST_RUN and bool(self.missing[j] ** n_rows < _UNLIKELY_RUN)

    def _far(self, j: int, schema: Schema, side: str) -> str:
        low, high = (figure(each, 3) for each in self.ranges[:, j])
        return (
            f"Column {schema.as_given.name(j)!r} is far {side} its values in training, which ran "
            f"from about {low} to {high}."
        )

    def _empty(self, j: int, schema: Schema, X: TableLike) -> list[str]:
        """Unseen levels, which are warned of already, and wild numbers also count as missing."""
        name = schema.as_given.name(j)
        given = as_table(X, schema.names and [name]).matrix
        if np.isnan(given[:, j if given.shape[1] > 1 else 0]).all():
            return [f"Column {name!r} is missing in every row, as it was not in training."]
        is_wild = schema.kinds[j] == NUMBER and j in schema.limits
        return [self._far(j, schema, "from")] if is_wild else []

    def check(self, schema: Schema) -> None:
        width = len(schema.as_given.kinds)
        categories = {j for j in range(width) if schema.kinds[j] == CATEGORY}
        require(
            type(self.n_rows) is int
            and self.n_rows > 0
            and self.missing.shape == self.is_time.shape == (width,)
            and self.is_time.dtype == bool
            and self.quantiles.shape == (len(self.quantiles) or -1, width)
            and self.ranges.shape == (2, width)
            and set(self.level_shares) == categories
            and all(self.level_shares[j].shape == (len(schema.levels[j]),) for j in categories),
            "its summary of the training rows does not match its columns",
        )


def level_shares(values: Array, n_levels: int) -> Array:
    """Of all the rows, so they fall short of 1 by the share that is missing."""
    return level_totals(values, n_levels) / len(values)


def _beyond(ranges: Array, quantiles: Array) -> Array:
    """For a few rows and for a batch, a low and a high limit, by column."""
    (low, high), step = ranges, len(quantiles) // 10
    width, bulk = high - low, quantiles[-1 - step] - quantiles[step]
    reach = _FAR_FOR_A_FEW * width * (width / bulk)
    batch = low - _FAR_BELOW * width, high + _FAR_ABOVE * width
    return np.array([(low - reach, high + reach), batch])


def _some_of(rows: Array) -> Array:
    return rows[:: 1 + len(rows) // _MOST_ROWS_CHECKED]


def _sample(data: Dataset) -> Array | slice:
    """Multiples of the golden ratio spread evenly, and fall in step with no cycle in the rows."""
    is_counted = data.weighting == COUNTS and data.weights.max() > 1
    total = math.ceil(data.weights.sum()) if is_counted else len(data)
    least, most = _SAMPLE_LIMITS
    size = min(most, max(least, int(_SAMPLE_SHARE * total)))
    if total <= 2 * size and not is_counted:
        return slice(None)
    steps = np.arange(total if total <= 2 * size else size)
    places = steps if len(steps) == total else np.floor(steps * _GOLDEN_RATIO % 1 * total)
    if is_counted:
        return data.weights[:-1].cumsum().searchsorted(places, "right")
    return places.astype(np.intp)


def _outline(ordered: Array, n_missing: Array) -> tuple[Array, Array]:
    """Quantiles and ranges, from sorted columns. Each lies between cells or beyond them."""
    n_columns, n_rows = ordered.shape
    count = min(_MOST_QUANTILES, n_rows // _ROWS_A_QUANTILE)
    shares = np.arange(-0.5, count + 1).clip(0, count)[:, None] / count  # with 0 and 1 at the ends
    places = shares * np.maximum(n_rows - n_missing - 1, 0)
    columns, below = np.arange(n_columns), places.astype(np.intp)
    values = ordered[columns, below] / 2
    values += ordered[columns, np.minimum(below + 1, places[-1].astype(np.intp))] / 2
    # The gap to the nearest quantile is a margin that suits the column's own tail.
    ends = np.array([ordered[:, 0], values[-1]])
    with np.errstate(over="ignore"):
        return values[1:-1], ends + (ends - values[[1, -2]]) / count
