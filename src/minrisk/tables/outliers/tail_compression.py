"""Draws in the tails of a column whose standard deviation says little about most of its rows.

Such a column goes through a smooth, rising map, which has two parts:

- A long tail is *bent*, by the inverse hyperbolic sine. That is straight where the values are
  densest, and a logarithm far from there.
- A *wild* value is one that is far out even then. Beyond the range of the others, the *tame* ones,
  the map grows as the logarithm of a logarithm. So any double is brought near, but stays apart.

The slope is 1 where the values are densest, so the column keeps its units there.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.compiled.jit import inlined, kernel, writable
from minrisk.core.errors import require
from minrisk.core.typing import Array

_LARGEST = 1e300


class Curb(NamedTuple):
    """How a method wants tails drawn in."""

    bends: bool
    #: In standard deviations of the tame values. A wild one lands two to six times as far out.
    reach: float
    #: The column is left alone unless its standard deviation is this many times the tame one.
    bears: float = 0.0


#: For distances, where a wild row should be no other's neighbour.
KEEP_APART = Curb(bends=True, reach=3.0)
#: For a fit over the column's range, little of which should go to a wild row.
KEEP_CLOSE = Curb(bends=True, reach=0.5)
#: For a fit that is linear in the column, and so must not have its tail bent.
KEEP_STRAIGHT = Curb(bends=False, reach=0.5, bears=3.0)


class Plan(NamedTuple):
    """A `Tail`, before the tame values are measured."""

    origin: float
    radius: float
    least: float  # these two are of the tame values, as given
    greatest: float
    reach: float  # as a `Curb` has it


class Tail(NamedTuple):
    origin: float
    radius: float  # of the bend; infinite for none
    low: float  # these three are of the bent values
    high: float
    reach: float

    def apply(self, values: Array) -> Array:
        return Tails(np.zeros(1, np.int64), np.array([self])).apply(values[:, None])[:, 0]


def bent(values: Array, origin: float, radius: float) -> Array:
    return values if radius == np.inf else Tail(origin, radius, -np.inf, np.inf, 1).apply(values)


@dataclasses.dataclass(frozen=True)
class Tails:
    columns: Array  # ascending
    shapes: Array  # for each, the fields of its `Tail`

    @property
    def bent_columns(self) -> Array:
        return self.columns[np.isfinite(self.shapes[:, Tail._fields.index("radius")])]

    def apply(self, matrix: Any, columns: Array | None = None) -> Array:
        """A copy, drawn in. `columns` lists those that the matrix has, if it has not all."""
        out = np.array(matrix, float, order="C")
        _draw_in(out, self._places(columns), self.shapes)
        return out

    def log_slopes(self, matrix: Any, columns: Array | None = None) -> Array:
        """By row: what takes a log density of the drawn-in values to the columns' own units."""
        out = np.zeros(len(matrix))
        _add_log_slopes(writable(matrix, float), self._places(columns), self.shapes, out)
        return out

    def _places(self, columns: Array | None) -> Array:
        return self.columns if columns is None else columns.searchsorted(self.columns)

    def check(self, numbers: Array) -> None:
        require(
            self.columns.dtype == np.int64
            and np.array_equal(self.columns, np.intersect1d(self.columns, numbers))
            and self.shapes.dtype == float
            and self.shapes.shape == (len(self.columns), len(Tail._fields))
            and all(
                tail.radius > 0 and tail.reach > 0 and tail.low < tail.high
                for tail in map(Tail._make, self.shapes)
            ),
            "its tails do not match its columns",
        )


@inlined
def _bent(value: float, origin: float, radius: float) -> float:
    if radius == np.inf:
        return value
    return origin + radius * math.asinh(_ratio(value - origin, radius))


@inlined
def _log_beyond(length: float, reach: float) -> float:
    return math.log1p(_ratio(length, reach))


@inlined
def _ratio(length: float, unit: float) -> float:
    return min(max(length / unit, -_LARGEST), _LARGEST)


@kernel
def _draw_in(matrix: Array, places: Array, shapes: Array) -> None:
    """Missing values stay missing, and infinite bounds infinite."""
    for row in matrix:
        for k, j in enumerate(places):
            if math.isfinite(row[j]):
                origin, radius, low, high, reach = _fields(shapes[k])
                value = _bent(row[j], origin, radius)
                if value > high:
                    value = high + reach * math.log1p(_log_beyond(value - high, reach))
                elif value < low:
                    value = low - reach * math.log1p(_log_beyond(low - value, reach))
                row[j] = value


@kernel
def _add_log_slopes(matrix: Array, places: Array, shapes: Array, out: Array) -> None:
    for i, row in enumerate(matrix):
        for k, j in enumerate(places):
            if math.isfinite(row[j]):
                origin, radius, low, high, reach = _fields(shapes[k])
                value = _bent(row[j], origin, radius)
                inner = _log_beyond(max(low - value, value - high, 0.0), reach)
                bend = math.log(math.hypot(1.0, _ratio(row[j] - origin, radius)))
                out[i] -= bend + inner + math.log1p(inner)


@inlined
def _fields(shape: Array) -> tuple[float, float, float, float, float]:
    return shape[0], shape[1], shape[2], shape[3], shape[4]
