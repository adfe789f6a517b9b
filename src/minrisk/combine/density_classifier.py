"""A classifier from any density."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np

from minrisk.base.estimators import Classifier
from minrisk.base.third_party_models import require_model
from minrisk.base.tuning import Curve, Tuned
from minrisk.combine.class_densities import ClassDensities, Classes
from minrisk.core.display import Grid, Section, figure
from minrisk.core.errors import listing, require
from minrisk.core.folds import Fold
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.executor import run_tasks
from minrisk.core.setting_checks import are_amounts, flag, is_amount, refuse
from minrisk.core.typing import Array, Costs
from minrisk.smoothers.densities.base import Density, no_bounds, read_bounds
from minrisk.smoothers.densities.cosine_density import CosineDensity
from minrisk.smoothers.densities.duplicate_rows import without_copies
from minrisk.smoothers.densities.kernel_density import KernelDensity
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS, MOST_LEVELS, Encoding
from minrisk.tables.outliers.tail_compression import KEEP_CLOSE
from minrisk.tables.schema import BOOLEAN

_MOST_JOINT_COSINES = 3
_FIRST_ROWS = 16
_VALUES_A_TASK = 1 << 16
#: The choice between naive and joint densities is made on this many rows, at least and at most.
_LEAST_TO_CHOOSE, _MOST_TO_CHOOSE = 20, 10_000


@dataclasses.dataclass(eq=False, repr=False)
class DensityClassifier(Classifier, Tuned):
    """Fits a density to each class and applies Bayes's rule. With `naive=True` it is naive Bayes.

    Parameters
    ----------
    density : estimator, default KernelDensity()
        Anything with `fit` and `score_samples`. It gets the numbers in their own units, with
        missing values filled in and categories as indicators. minrisk's own densities get wild
        values and long tails compressed.
    naive : bool, optional
        Whether to take the columns as independent within a class. Each numeric column then has its
        own density, and each category or column of two values has level frequencies. By default,
        held-out loss decides for a `KernelDensity` that chooses its own bandwidth. A
        `CosineDensity` is naive on more than three columns, and other densities never.
    priors : {label: prior} or list, optional
        A list is in the order of `classes_`. They are divided by their sum. By default they are the
        classes' shares of the training rows.
    alpha : float, default 1
        The rows that are added to each level's count in each class, so that no frequency is 0.
    loss : {"zero-one", "log", "brier", "auc"}, optional
        What the choice of `naive` minimises. By default, the error rate or the costs.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    priors_ : array
        Each class's prior probability.
    naive_ : bool
        Whether the columns are taken as independent.
    tuning_ : polars.DataFrame
        The held-out risks of the joint and naive forms, if both were tried.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = mr.DensityClassifier(mr.KernelDensity("silverman"), naive=True).fit(X, y)
    >>> model.predict_proba([[6.0, 2.9, 4.9, 1.6]]).round(2)
    array([[0.  , 0.71, 0.29]])
    """

    density: Any = None
    naive: bool | None = None
    priors: Any = None
    _: dataclasses.KW_ONLY
    alpha: float = 1.0
    loss: str | None = None
    costs: Costs | None = None

    # For format 1 files, which lack it. An annotation would make it a setting.
    curves_ = cast(tuple[Curve, ...], ())

    def _fit(self, data: Dataset) -> None:
        density = self._density
        require_model("density", density, "score_samples", "a density, such as KernelDensity()")
        if not is_amount(self.alpha):
            raise refuse("alpha", self.alpha, "a number, at least 0")
        self.priors_ = self._read_priors(data)
        is_ours = isinstance(density, Density)
        if (is_ours and density._tunes_itself) or self._may_choose(data):
            data = without_copies(data)
        self.curves_ = ()
        self.naive_ = self._is_naive(data) if self.naive is None else flag("naive", self.naive)
        matrix = data.table.matrix
        encoding = Encoding.learn(
            data.table, data.weights, most_levels=MOST_LEVELS if self.naive_ else FEW_LEVELS
        )
        if is_ours and getattr(density, "scale", True):
            # One map serves every class, so its slope cancels from Bayes's rule.
            encoding = encoding.curbed(matrix, data.weights, KEEP_CLOSE, self._n_jobs)
        self.encoding_ = encoding.in_given_units()
        self.frequencies_: tuple[Array, ...] = ()
        self.densities_: tuple[ClassDensities, ...] = ()
        bounds = no_bounds(encoding.n_terms)
        if is_ours:
            bounds = read_bounds(density.bounds, self.encoding_, matrix)
            bounds = encoding.terms_drawn_in(bounds.T).T
        fit = self._fit_naive if self.naive_ else self._fit_joint
        with single_threaded_blas():
            fit(bounds, np.isfinite(encoding.scales), data)

    def _may_choose(self, data: Dataset) -> bool:
        density = self._density
        return (
            self.naive is None
            and isinstance(density, KernelDensity)
            and isinstance(density.bandwidth, str)
            and data.table.matrix.shape[1] > 1
            and data.n_units >= _LEAST_TO_CHOOSE
        )

    def _is_naive(self, data: Dataset) -> bool:
        if not self._may_choose(data):
            is_wide = data.table.matrix.shape[1] > _MOST_JOINT_COSINES
            return is_wide and isinstance(self._density, CosineDensity)
        losses = np.full((2, len(data)), np.nan)
        for train, test in _halves(data):
            half = data.take(train)
            for is_naive in False, True:
                model = dataclasses.replace(self, naive=is_naive)._learn(half)
                estimates = model._estimate(data.table.matrix[test])
                losses[int(is_naive), test] = data.losses(estimates, test)
        risks, ses = zip(*map(data.mean_of_tested, losses), strict=True)
        curve = Curve.choose("naive", [False, True], risks, ses)
        self.curves_ = (curve,)
        return bool(curve.value)

    def _fit_joint(self, bounds: Array, varies: Array, data: Dataset) -> None:
        # A constant is the same in every class, and would only spoil their bandwidths.
        encoding, sources = self.encoding_, self.encoding_.sources
        terms = np.flatnonzero(varies[sources] | (np.arange(len(sources)) >= len(encoding.numbers)))
        self.terms_ = terms = terms[sources[terms].argsort(kind="stable")]
        if len(terms):
            values = encoding.apply(data.table.matrix)[:, terms]
            joint = ClassDensities.learn(self._density, values, bounds[terms], Classes(data), False)
            self.densities_ = (joint,)

    def _fit_naive(self, bounds: Array, varies: Array, data: Dataset) -> None:
        matrix = self.encoding_.drawn_in(data.table.matrix)
        self.midpoints_ = _midpoints_if_two_valued(matrix)
        self.midpoints_[[j for j, kind in enumerate(self.schema_.kinds) if kind == BOOLEAN]] = 0.5
        self.frequencies_ = tuple(
            _log_frequencies(*each, data, self.alpha) for each in self._levels(matrix)
        )
        is_smooth = varies & np.isnan(self.midpoints_)
        density, classes, numbers = self._density, Classes(data), self.encoding_.numbers
        is_shared = np.zeros(len(varies), bool)  # whether a column can be fitted beside others
        if isinstance(density, Density):
            is_shared[numbers] = density._fits_together(bounds[: len(numbers)])
            is_shared[self.encoding_.flagged] = False
        shared, size = np.flatnonzero(is_smooth & is_shared), max(1, _VALUES_A_TASK // len(data))
        tasks = [shared[start : start + size] for start in range(0, len(shared), size)]
        tasks += list(np.flatnonzero(is_smooth & ~is_shared)[:, None])

        def fit(columns: Array) -> ClassDensities:
            own_bounds = bounds[numbers.searchsorted(columns)]
            values = np.asarray(matrix.take(columns, axis=1), float)
            return ClassDensities.learn(density, values, own_bounds, classes, True)

        work = len(data) * is_smooth.sum() * 3
        fitted = run_tasks(
            fit, tasks, n_jobs=self._n_jobs, work=float(work), label="Fitting densities"
        )
        self.terms_ = np.concatenate([shared[:0], *tasks])
        self.densities_ = tuple(fitted)

    @property
    def _density(self) -> Any:
        return KernelDensity() if self.density is None else self.density

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self._density, "n_jobs", 1)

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
        if not are_amounts(priors, len(classes)):
            allowed = f"a number, at least 0, for each of the {len(classes)} classes"
            raise refuse("priors", self.priors, allowed)
        priors = np.array(priors, float) * (shares > 0)
        require(priors.any(), "Every class that has rows has a prior of 0.")
        return priors / priors.sum()

    def _levels(self, matrix: Array) -> Iterator[tuple[Array, int]]:
        """For each column whose levels are counted: each row's code, and the number of levels."""
        encoding = self.encoding_
        for each in encoding.categories:
            yield (
                each.places(matrix[:, each.column], len(self.schema_.levels[each.column])),
                len(each),
            )
        flagged = set(encoding.flagged.tolist())
        two_valued = set(encoding.numbers[~np.isnan(self.midpoints_[encoding.numbers])].tolist())
        for j in sorted(flagged | two_valued):
            is_missing = np.isnan(matrix[:, j])
            if j in two_valued:
                is_high = matrix[:, j] > self.midpoints_[j]
                yield np.where(is_missing, 2 if j in flagged else -1, is_high), 2 + (j in flagged)
            else:
                yield is_missing.astype(np.intp), 2

    def _log_factors(self, matrix: Array) -> Iterator[Array]:
        """Classes × rows for each of the factors whose product is a class's density."""
        if not self.naive_:
            for each in self.densities_:
                yield each.log_densities(self.encoding_.apply(matrix)[:, self.terms_])
            return
        matrix = self.encoding_.drawn_in(matrix)
        for (codes, _), logs in zip(self._levels(matrix), self.frequencies_, strict=True):
            yield logs.T.take(codes, axis=1)
        ends = np.cumsum([each.n_columns for each in self.densities_], dtype=int)
        for densities, columns in zip(self.densities_, np.split(self.terms_, ends), strict=False):
            if len(columns) > 1:
                yield densities.log_densities(matrix.take(columns, axis=1))
                continue
            values, codes = np.unique(matrix[:, columns[0]].astype(float), return_inverse=True)
            n_known = values.searchsorted(np.nan)  # a missing value comes last, and says nothing
            logs = np.zeros((self._n_classes, len(values)))
            logs[:, :n_known] = densities.log_densities(values[:n_known, None])
            yield logs.take(codes, axis=1)

    def _estimate(self, matrix: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(self.priors_)[:, None].repeat(len(matrix), axis=1)
        for factor in self._log_factors(matrix):
            # A factor that rules out every class that is left says nothing.
            joined = logs + factor
            top = joined.max(axis=0)
            np.subtract(joined, top, out=logs, where=np.isfinite(top))
        odds = np.exp(logs.T, order="C")
        return odds / np.einsum("ik->i", odds)[:, None]

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        priors = dict(zip(map(str, self.classes_), self.priors_.tolist(), strict=True))
        kind = "a density for each column" if self.naive_ else "one density of all the columns"
        text = f"Each class has {kind}."
        grid = Grid(["class", "prior"], [[name, figure(prior)] for name, prior in priors.items()])
        sections, facts = super()._explain()
        return [text, grid, *sections], {"naive": self.naive_, "priors": priors, **facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.encoding_.check(self.schema_)
        n_terms = self._n_columns if self.naive_ else self.encoding_.n_terms
        n_classes = self._n_classes
        widths = [each.n_columns if self.naive_ else len(self.terms_) for each in self.densities_]
        counted = self._levels(np.zeros((0, self._n_columns))) if self.naive_ else ()
        require(
            self.priors_.shape == (n_classes,)
            and self.terms_.dtype.kind == "i"
            and np.isin(self.terms_, np.arange(n_terms)).all()
            and sum(widths) == len(self.terms_)
            and [each.shape for each in self.frequencies_]
            == [(n + 1, n_classes) for _, n in counted],
            "its factors do not match its columns",
        )
        for each, width in zip(self.densities_, widths, strict=True):
            each.check(width, n_classes)


def _halves(data: Dataset) -> list[Fold]:
    """Two folds, of up to `_MOST_TO_CHOOSE` rows in all, that keep groups whole.

    Without groups the rows are dealt in sorted order, so that their own order decides nothing.
    """
    if data.times is not None:
        return data.folds(2, 0)
    if data.groups is None:
        order = data.sorted_rows()
        first, second = order[::2], order[1::2]
    else:
        first, second = data.folds(2, 0)[0]
    stride = -(-len(data) // _MOST_TO_CHOOSE)
    return [Fold(first[::stride], second[::stride]), Fold(second[::stride], first[::stride])]


def _midpoints_if_two_valued(matrix: Array) -> Array:
    """By column, half way between its values if it has just two, and otherwise NaN."""
    midpoints = np.full(matrix.shape[1], np.nan)
    columns = np.arange(len(midpoints))
    for rows in slice(_FIRST_ROWS), slice(None):  # the first few rule out most columns
        values = matrix[rows].T[columns].astype(float)
        lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        has_third = ((values > lows[:, None]) & (values < highs[:, None])).any(axis=1)
        columns, lows, highs = columns[~has_third], lows[~has_third], highs[~has_third]
    midpoints[columns] = np.where(lows < highs, lows / 2 + highs / 2, np.nan)
    return midpoints


def _log_frequencies(codes: Array, n_levels: int, data: Dataset, alpha: float) -> Array:
    """Levels × classes, and then a row of zeros for the code -1, which says nothing."""
    pairs = codes * data.n_classes + data.target.values
    counts = np.bincount(pairs, data.weights, n_levels * data.n_classes).reshape(n_levels, -1)
    counts += alpha * data.weights.sum() / data.sizes.sum()
    with np.errstate(divide="ignore"):
        logs = np.log(counts / np.maximum(counts.sum(axis=0), np.finfo(float).tiny))
    return np.r_[logs, np.zeros((1, data.n_classes))]
