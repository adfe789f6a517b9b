"""A classifier from any density."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from minrisk.base.estimators import Classifier
from minrisk.base.members import require_model
from minrisk.combine.factors import Densities, log_frequencies
from minrisk.core.display import Grid, Section, figure
from minrisk.core.errors import listing, require
from minrisk.core.progress import progress
from minrisk.core.settings import flag, is_real, refuse
from minrisk.core.typing import Array, Costs
from minrisk.smoothers.cosine_density import CosineDensity
from minrisk.smoothers.densities import read_bounds
from minrisk.smoothers.kernel_density import KernelDensity
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS, MOST_LEVELS, Encoding
from minrisk.tables.schema import BOOLEAN

_MOST_JOINT_COSINES = 3


@dataclasses.dataclass(eq=False, repr=False)
class DensityClassifier(Classifier):
    """Bayes's rule, from each class's prior and its density.

    Parameters
    ----------
    density : anything with `fit` and `score_samples`, by default `KernelDensity()`
        It is fitted to each class. Jointly, it gets the numbers, complete and in their own units,
        with flags and indicators.
    naive : bool, optional
        Multiply a density for each numeric column, and level frequencies for each category and
        column of two values. By default it is naive only with a `CosineDensity` on more than three
        columns.
    priors : {label: prior}, or a list in the order of `classes_`, optional
        By default, the classes' shares of training. They are divided by their sum.
    alpha : float
        Rows added to each level's count in each class, so that no frequency is 0.
    costs : {(actual, predicted): cost}, optional
        Drive the decisions. Other errors cost 1.

    Attributes
    ----------
    priors_, naive_, classes_
    """

    density: Any = None
    naive: bool | None = None
    priors: Any = None
    _: dataclasses.KW_ONLY
    alpha: float = 1.0
    costs: Costs | None = None

    def _fit(self, data: Dataset) -> None:
        density = KernelDensity() if self.density is None else self.density
        matrix = data.table.matrix
        require_model("density", density, "score_samples", "a density, such as KernelDensity()")
        if not (is_real(self.alpha) and 0 <= self.alpha < np.inf):
            raise refuse("alpha", self.alpha, "a number, at least 0")
        is_wide_cosine = (
            isinstance(density, CosineDensity) and matrix.shape[1] > _MOST_JOINT_COSINES
        )
        self.naive_ = is_wide_cosine if self.naive is None else flag("naive", self.naive)
        self.priors_ = self._read_priors(data)
        encoding = Encoding.learn(
            data.table, data.weights, most_levels=MOST_LEVELS if self.naive_ else FEW_LEVELS
        )
        self.encoding_ = encoding.in_given_units()
        varies = np.isfinite(encoding.scales)
        limits = (
            read_bounds(density.bounds, self.encoding_, matrix)
            if isinstance(density, KernelDensity | CosineDensity)
            else None
        )

        def for_terms(terms: Array) -> Any:
            """The density's bounds are of the table's columns, and it gets only some terms."""
            return (
                density
                if limits is None
                else clone(density).set_params(bounds=limits[terms].tolist())
            )

        self.frequencies_: tuple[Array, ...] = ()
        self.densities_: tuple[Densities, ...]
        if not self.naive_:
            # A constant is the same in every class, and would only spoil their bandwidths.
            sources = encoding.sources
            self.terms_ = np.flatnonzero(
                varies[sources] | (np.arange(len(sources)) >= len(encoding.numbers))
            )
            self.terms_ = self.terms_[sources[self.terms_].argsort(kind="stable")]
            names = tuple(np.array(encoding.names(), object)[self.terms_])
            numbers = self.encoding_.apply(matrix)[:, self.terms_]
            rows = np.arange(len(data))
            self.densities_ = (
                (Densities.learn(for_terms(self.terms_), numbers, names, data, rows),)
                if names
                else ()
            )
            return
        self.middles_ = np.array([_middle_of_two(column) for column in matrix.T])
        self.middles_[np.array(self.schema_.kinds) == BOOLEAN] = 0.5
        self.terms_ = np.flatnonzero(varies & np.isnan(self.middles_))
        fitted = []
        with progress("Fitting densities", len(self.terms_)) as job:
            for j in self.terms_.tolist():
                rows = np.flatnonzero(~np.isnan(matrix[:, j]))
                name = self.schema_.name(j)
                numbers = matrix[rows, j, None].astype(float)
                fitted.append(
                    Densities.learn(
                        for_terms(encoding.numbers.searchsorted([j])), numbers, (name,), data, rows
                    )
                )
                job.done += 1
        self.densities_ = tuple(fitted)
        self.frequencies_ = tuple(
            log_frequencies(*each, data, self.alpha) for each in self._levels(matrix)
        )

    def _read_priors(self, data: Dataset) -> Array:
        shares = np.bincount(data.target.values, data.weights, data.n_classes)
        classes = self.classes_.tolist()
        priors = shares.tolist() if self.priors is None else self.priors
        if isinstance(priors, Mapping):
            require(
                set(priors) == set(classes),
                f"priors names {listing(list(priors))}, but the classes are {listing(classes)}.",
            )
            priors = [priors[label] for label in classes]
        is_listed = isinstance(priors, list | tuple | np.ndarray) and len(priors) == len(classes)
        if not (is_listed and all(is_real(each) and 0 <= each < np.inf for each in priors)):
            raise refuse(
                "priors",
                self.priors,
                f"a number, at least 0, for each of the {len(classes)} classes",
            )
        priors = np.array(priors, float) * (shares > 0)
        require(priors.any(), "Every class that has rows has a prior of 0.")
        return priors / priors.sum()

    def _levels(self, matrix: Array) -> Iterator[tuple[Array, int]]:
        """For each thing that is counted: each row's place in its table, and the table's length."""
        encoding = self.encoding_
        for each in encoding.categories:
            yield (
                each.places(matrix[:, each.column], len(self.schema_.levels[each.column])),
                len(each),
            )
        for j in encoding.numbers.tolist():
            if not np.isnan(self.middles_[j]):
                is_flagged = j in encoding.flagged
                yield (
                    np.where(
                        np.isnan(matrix[:, j]),
                        2 if is_flagged else -1,
                        matrix[:, j] > self.middles_[j],
                    ),
                    2 + is_flagged,
                )
            elif j in encoding.flagged:
                yield np.isnan(matrix[:, j]).astype(np.intp), 2

    def _log_factors(self, matrix: Array) -> Iterator[Array]:
        if not self.naive_:
            yield from (
                each.logs(self.encoding_.apply(matrix)[:, self.terms_]) for each in self.densities_
            )
            return
        for (places, _), logs in zip(self._levels(matrix), self.frequencies_, strict=True):
            yield logs[places]
        for j, densities in zip(self.terms_, self.densities_, strict=True):
            is_known = ~np.isnan(matrix[:, j])
            logs = np.zeros((len(matrix), self._n_classes))
            values, places = np.unique(matrix[is_known, j].astype(float), return_inverse=True)
            logs[is_known] = densities.logs(values[:, None])[places]
            yield logs

    def _estimate(self, matrix: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.tile(np.log(self.priors_), (len(matrix), 1))
        for factor in self._log_factors(matrix):
            # A factor that rules out every class that is left says nothing.
            joined = logs + factor
            top = joined.max(axis=1, keepdims=True)
            np.subtract(joined, top, out=logs, where=np.isfinite(top))
        odds = np.exp(logs)
        return odds / odds.sum(axis=1, keepdims=True)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        priors = dict(zip(map(str, self.classes_), self.priors_.tolist(), strict=True))
        kind = "a density for each column" if self.naive_ else "one density of all the columns"
        text = f"Each class has {kind}."
        grid = Grid(["class", "prior"], [[name, figure(prior)] for name, prior in priors.items()])
        return [text, grid], {"naive": self.naive_, "priors": priors}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.encoding_.check()
        require(self.encoding_.schema == self.schema_, "its encoding is of other columns")
        n_terms = self.n_features_in_ if self.naive_ else self.encoding_.n_terms
        n_classes = self._n_classes
        counted = self._levels(np.zeros((0, self.n_features_in_))) if self.naive_ else ()
        require(
            self.priors_.shape == (n_classes,)
            and self.terms_.dtype.kind == "i"
            and np.isin(self.terms_, np.arange(n_terms)).all()
            and len(self.densities_)
            == (len(self.terms_) if self.naive_ else min(1, len(self.terms_)))
            and [each.shape for each in self.frequencies_]
            == [(n + 1, n_classes) for _, n in counted],
            "its factors do not match its columns",
        )
        for each in self.densities_:
            each.check(1 if self.naive_ else len(self.terms_), n_classes)


def _middle_of_two(column: Array) -> float:
    """Half way between its values if it has just two, and otherwise NaN."""
    values = column[~np.isnan(column)].astype(float)
    low = values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    return (
        low / 2 + high / 2 if low < high and ((values == low) | (values == high)).all() else np.nan
    )
