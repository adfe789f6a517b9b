"""Density estimation by a cosine series."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from minrisk.base.tuning import Curve, Tuned
from minrisk.core.blas import single_threaded_blas
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.settings import is_whole, is_word, refuse
from minrisk.core.typing import Array
from minrisk.smoothers import cosines
from minrisk.smoothers.coordinates import units_of
from minrisk.smoothers.densities import Density, Survey, read_bounds
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS, Encoding
from minrisk.tables.moments import row_blocks

#: By number of columns: the most terms tried in each, and the points in each to integrate on.
_MOST_TRIED = {1: 100, 2: 32, 3: 12, 4: 7, 5: 5, 6: 4}
_POINTS = {1: 2048, 2: 256, 3: 64, 4: 24, 5: 14, 6: 9}
_MOST_COEFFICIENTS = 10_000


@dataclasses.dataclass(eq=False, repr=False)
class CosineDensity(Density, Tuned):
    """A cosine series over the columns' ranges, whose coefficients are means over the rows.

    The sum is clipped at 0, renormalised, and mixed with 1/(n + 1) of the uniform density. A row
    beyond a range counts as at its end. Up to six columns have a tensor product of series. More
    than that are taken as independent.

    Parameters
    ----------
    n_terms : int or "cv"
        For each column, the constant included. "cv" chooses it by leave-one-out.
    bounds : in the forms that `KernelDensity` takes, optional
        The ranges, if not those of training.

    Attributes
    ----------
    n_terms_, tuning_ : the risk is the integrated squared error on the unit cube, less a constant
    coefficients_ : one array, with an axis for each column, or else one for each column
    """

    n_terms: int | str = "cv"
    _: dataclasses.KW_ONLY
    bounds: Any = None

    def _fit_within(self, data: Dataset, whole: Survey | None) -> None:
        matrix = data.table.matrix
        encoding = Encoding.learn(data.table, data.weights, most_levels=FEW_LEVELS)
        self.encoding_ = encoding.in_given_units()
        rows = self.encoding_.apply(matrix)
        survey = whole or Survey.of(np.array([rows.min(axis=0), rows.max(axis=0)]))
        limits = read_bounds(self.bounds, self.encoding_, matrix)
        margins = np.where(survey.lows < survey.highs, 0, survey.units / 2)
        self.ranges_ = np.where(
            np.isfinite(limits), limits, np.c_[survey.lows - margins, survey.highs + margins]
        )
        self.n_rows_ = float(data.sizes.sum())

        parts = self._parts(rows)
        n_columns, n_terms = parts[0].shape[1], self.n_terms
        if is_word(n_terms, "cv"):
            n_terms = min(
                _MOST_TRIED[n_columns], 2 + int(2 * self.n_rows_ ** (1 / (n_columns + 1)))
            )
        elif not (
            is_whole(n_terms, at_least=1) and int(n_terms) ** n_columns <= _MOST_COEFFICIENTS
        ):
            raise refuse(
                "n_terms",
                n_terms,
                f"'cv' or a whole number whose power {n_columns} is at most {_MOST_COEFFICIENTS:,}",
            )
        self.n_terms_ = int(n_terms)
        self.curves_ = ()
        with single_threaded_blas():
            means = [
                cosines.sums(part, data.weights / data.weights.sum(), self.n_terms_)
                for part in parts
            ]
            if is_word(self.n_terms, "cv"):
                self._tune(parts, means, data)
            self.coefficients_ = tuple(
                each[(slice(self.n_terms_),) * n_columns].copy() for each in means
            )
            self.areas_ = np.array(
                [cosines.positive_area(each, _POINTS[n_columns]) for each in self.coefficients_]
            )

    def _parts(self, rows: Array) -> list[Array]:
        """On the unit cube: all the columns together, or each on its own."""
        lows, highs = self.ranges_.T
        shares = ((rows - lows) / (highs - lows)).clip(0, 1)
        return [shares] if len(lows) in _MOST_TRIED else list(shares.T[:, :, None])

    def _tune(self, parts: list[Array], means: list[Array], data: Dataset) -> None:
        if units_of(data).max() == 0:
            self.n_terms_ = 1
            return
        risks = sum(_risks(part, mean, data) for part, mean in zip(parts, means, strict=True))
        counts = np.arange(self.n_terms_, 0, -1)
        self.curves_ = (
            Curve.choose("n_terms", counts, np.flip(risks), np.full(len(counts), np.nan)),
        )
        self.n_terms_ = int(self.curves_[0].value)

    def _log_densities(self, matrix: Array) -> Array:
        uniform = 1 / (self.n_rows_ + 1)
        logs = np.full(len(matrix), -np.log(np.ptp(self.ranges_, axis=1)).sum())
        parts = self._parts(self.encoding_.apply(matrix))
        for part, coefficients, area in zip(parts, self.coefficients_, self.areas_, strict=True):
            series = np.maximum(cosines.values(coefficients, part), 0)
            logs += np.log((1 - uniform) * series / area + uniform)
        return logs

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        text = f"A cosine series of {self.n_terms_:,} terms a column."
        return [text, *sections], {"n_terms": self.n_terms_, **facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.encoding_.check()
        require(self.ranges_.shape == (self.encoding_.n_terms, 2), "it lacks ranges")
        shapes = [(self.n_terms_,) * part.shape[1] for part in self._parts(self.ranges_.T)]
        require(
            self.encoding_.schema == self.schema_
            and [each.shape for each in self.coefficients_] == shapes
            and self.areas_.shape == (len(shapes),),
            "its coefficients do not match its columns",
        )


def _risks(rows: Array, means: Array, data: Dataset) -> Array:
    """For each count of terms: ∫f², less twice the mean of f at a row that was left out of it.

    A unit with the share v of the weight, and s of a coefficient θ, meets (θ − s)/(1 − v).
    """
    units = units_of(data)
    shares = data.weights / data.weights.sum()
    n_terms = len(means)
    growths = 1 / np.maximum(1 - np.bincount(units, shares), 1e-15)
    met = means * cosines.sums(rows, shares * growths[units], n_terms)
    if data.groups is None:
        met -= cosines.sums(rows, shares**2 * growths, n_terms, power=2)
    else:
        by_group = scipy.sparse.csr_array((shares, (units, np.arange(len(units)))))
        for groups in row_blocks(len(growths), means.size * len(units) // len(growths)):
            members = by_group[groups]
            sums = members[:, members.indices] @ cosines.products(rows[members.indices], n_terms)
            met -= (growths[groups] @ sums**2).reshape(means.shape)
    by_term = means**2 - 2 * met
    return np.bincount(np.indices(means.shape).max(axis=0).ravel(), by_term.ravel()).cumsum()
