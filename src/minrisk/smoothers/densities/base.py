"""What the kernel and cosine densities share: scoring, bounds, and a summary of the columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import DensityMixin

from minrisk.base.estimators import Unsupervised
from minrisk.core.errors import InputError, require
from minrisk.core.setting_checks import is_real, refuse
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.smoothers.densities.duplicate_rows import without_copies
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding
from minrisk.tables.schema import find_columns


class ColumnSummary(NamedTuple):
    lows: Array
    highs: Array
    steps: Array  # the median gap between distinct values, which shows how a column was rounded
    units: Array  # to stand in for the standard deviation of a class in which it is constant

    @classmethod
    def of(cls, rows: Array) -> ColumnSummary:
        """Missing values are left out. A constant's unit is its own size, or else 1."""
        ordered = np.array(rows.T, order="C")
        ordered.sort()
        gaps = np.diff(ordered, append=np.nan)
        gaps[gaps == 0] = np.nan
        gaps.sort()
        counts, columns = (gaps > 0).sum(axis=1), np.arange(len(gaps))
        middles = gaps[columns, (counts - 1) // 2] / 2 + gaps[columns, counts // 2] / 2
        steps = np.where(counts, middles, 0.0)
        lows, highs = ordered[:, 0], np.fmax.reduce(ordered, axis=1)
        units = np.where(steps > 0, (highs - lows) / 4, np.where(lows != 0, np.abs(lows), 1))
        return cls(lows, highs, steps, units)

    @property
    def origins(self) -> Array:
        """The point of each range nearest 0. Subtracting it removes an offset, and no digits."""
        return np.minimum(np.maximum(self.lows, 0), self.highs)

    @property
    def is_two_valued(self) -> Array:
        return (self.steps > 0) & (self.steps == self.highs - self.lows)


class Density(DensityMixin, Unsupervised):
    """A family supplies `_tunes_itself`, `_fit_table`, `_fit_class` and `_log_densities`."""

    def score_samples(self, X: TableLike) -> Array:
        """Each row's log density, in the columns' own units."""
        return self._log_densities(self._matrix(X))

    def score(self, X: TableLike, y: VectorLike = None) -> float:
        """The log likelihood of the rows."""
        return float(self.score_samples(X).sum())

    def _fit(self, data: Dataset) -> None:
        self._fit_table(without_copies(data) if self._tunes_itself else data)

    @property
    def _tunes_itself(self) -> bool:
        raise NotImplementedError

    def _fit_table(self, data: Dataset) -> None:
        raise NotImplementedError

    def _fit_class(
        self, values: Array, data: Dataset, summary: ColumnSummary, bounds: Array, is_naive: bool
    ) -> Any:
        """An estimate from one class's complete rows. If naive, its columns are independent.

        `data` gives their weights and groups. `summary` is of all the classes, so that they are
        measured alike.
        """
        raise NotImplementedError

    def _fits_together(self, bounds: Array) -> Array:
        """By column: whether a naive estimate can have it beside others."""
        return np.ones(len(bounds), bool)

    def _log_densities(self, matrix: Array) -> Array:
        raise NotImplementedError


def no_bounds(n_columns: int) -> Array:
    return np.tile([-np.inf, np.inf], (n_columns, 1))


def read_bounds(bounds: Any, encoding: Encoding, matrix: Array) -> Array:
    """Terms × 2, in the columns' own units, with ±∞ for none."""
    out = no_bounds(encoding.n_terms)
    numbers = encoding.numbers.tolist()
    if bounds is None:
        return out
    allowed = "(low, high), one such pair for each numeric column, or {column: (low, high)}"
    names = [encoding.schema.name(j) for j in numbers]
    if isinstance(bounds, Mapping):
        pairs = dict(zip(find_columns(list(map(str, bounds)), names), bounds.values(), strict=True))
    elif _is_pair(bounds):
        pairs = dict.fromkeys(range(len(numbers)), bounds)
    elif isinstance(bounds, list | tuple | np.ndarray) and len(bounds) == len(numbers):
        pairs = {term: pair for term, pair in enumerate(bounds) if pair is not None}
    else:
        raise refuse("bounds", bounds, allowed)
    for term, pair in pairs.items():
        if not _is_pair(pair):
            raise refuse("bounds", bounds, allowed)
        low, high = out[term] = [
            end if given is None else given for end, given in zip(out[term], pair, strict=True)
        ]
        require(low < high, f"The bounds of {names[term]!r} must ascend; got {pair!r}.")
        values = matrix[:, numbers[term]].astype(float)
        if len(outside := values[(values < low) | (values > high)]):
            raise InputError(
                f"Column {names[term]!r} holds {outside[0]:g}, outside its bounds {pair!r}."
            )
    return out


def _is_pair(value: Any) -> bool:
    is_listed = isinstance(value, list | tuple | np.ndarray) and len(value) == 2
    return is_listed and all(end is None or is_real(end) for end in value)
