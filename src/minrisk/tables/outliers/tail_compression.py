"""Draws in the tails of a column whose standard deviation says little about most of its rows.

Such a column goes through a smooth, rising map, which has two parts:

- A long tail is *bent*, by the inverse hyperbolic sine. That is straight where the values are
  densest, and a logarithm far from there.
- A *wild* value is one that is far out even then. Beyond the range of the others, the *tame* ones,
  the map grows as the logarithm of a logarithm. So any double is brought near, but stays apart.

The slope is 1 where the values are densest, so the column keeps its units there.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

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
    """The map for one column or, with arrays as its fields, for several."""

    origin: float
    radius: float  # of the bend; infinite for none
    low: float  # these three are of the bent values
    high: float
    reach: float

    @np.errstate(all="ignore")
    def apply(self, values: Array) -> Array:
        """Missing values stay missing, and infinite bounds infinite."""
        smooth = bent(values, self.origin, self.radius)
        tame = smooth.clip(self.low, self.high)
        drawn = tame + np.copysign(self.reach * np.log1p(self._log_beyond(smooth)), smooth - tame)
        return np.where(np.isfinite(values), drawn, values)

    @np.errstate(all="ignore")
    def log_slopes(self, values: Array) -> Array:
        inner = self._log_beyond(bent(values, self.origin, self.radius))
        bend = np.log(np.hypot(1, _ratio(values - self.origin, self.radius)))
        return np.where(np.isfinite(values), -(bend + inner + np.log1p(inner)), 0)

    def _log_beyond(self, smooth: Array) -> Array:
        return np.log1p(_ratio(np.abs(smooth - smooth.clip(self.low, self.high)), self.reach))


@np.errstate(all="ignore")
def bent(values: Array, origin: float, radius: float) -> Array:
    curved = origin + radius * np.arcsinh(_ratio(values - origin, radius))
    return np.where(radius == np.inf, values, curved)


def _ratio(lengths: Array, unit: float) -> Array:
    return (lengths / unit).clip(-_LARGEST, _LARGEST)


@dataclasses.dataclass(frozen=True)
class Tails:
    columns: Array  # ascending
    shapes: Array  # for each, the fields of its `Tail`

    @property
    def bent_columns(self) -> Array:
        return self.columns[np.isfinite(self.shapes[:, Tail._fields.index("radius")])]

    def apply(self, matrix: Any, columns: Array | None = None) -> Array:
        """A copy, drawn in. `columns` lists those that the matrix has, if it has not all."""
        out, places = np.array(matrix, float, order="C"), self._places(columns)
        out[:, places] = Tail(*self.shapes.T).apply(out[:, places])
        return out

    def log_slopes(self, matrix: Any, columns: Array | None = None) -> Array:
        """By row: what takes a log density of the drawn-in values to the columns' own units."""
        values = matrix.take(self._places(columns), axis=1)
        return Tail(*self.shapes.T).log_slopes(values).sum(axis=1)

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
