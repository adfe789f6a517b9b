"""`KernelClassifier` and `KernelRegressor`, and the settings that they share with densities."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.estimators import Classifier, Regressor, SharedSettings
from minrisk.base.tuning import Curve, Tuned
from minrisk.core.costs import is_close_call
from minrisk.core.display import Section, figure
from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.setting_checks import flag, is_word, one_of, whole_number
from minrisk.core.typing import Array, Costs, TableLike
from minrisk.distances.smoothing_kernels import PROFILES
from minrisk.smoothers import bandwidths
from minrisk.smoothers.encoded_rows import (
    coordinates,
    rows_to_test,
)
from minrisk.smoothers.encoding_choice import fit_on_better_encoding
from minrisk.smoothers.kernels.smoother import ROUGH_ERROR, Smoother, should_merge
from minrisk.smoothers.tuning_curve import Reducer, curve_of, forward_curve, held_out_losses
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding


@dataclasses.dataclass(eq=False, repr=False)
class KernelSettings(SharedSettings):
    bandwidth: float | str = "cv"
    _: dataclasses.KW_ONLY
    kernel: str = "gaussian"
    scale: bool = True
    exact: bool = False
    random_state: Any = 0
    n_jobs: int | None = None


class KernelModel(KernelSettings, Tuned):
    """What kernel classifiers, regressors and densities share."""

    encoding_: Encoding
    smoother_: Smoother
    bandwidth_: float

    def _checked_profile(self) -> int:
        bandwidths.check_bandwidth(self.bandwidth)
        flag("exact", self.exact)
        return PROFILES[one_of("kernel", self.kernel, PROFILES)]

    def _is_tuned(self, data: Dataset) -> bool:
        """With one row there is nothing to leave out, and Scott's rule stands in."""
        if not is_word(self.bandwidth, "cv") or len(data) == 1:
            return False
        require(data.n_units > 1, "Tuning needs two groups or more.")
        return True

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        smoother = self.smoother_
        kernel = list(PROFILES)[smoother.profile]
        rows = f"{len(smoother.rows):,} {'cells of merged rows' if smoother.is_merged else 'rows'}"
        text = f"The {kernel} kernel with bandwidth {figure(self.bandwidth_)}, on {rows}."
        return [text, *sections], {"bandwidth": self.bandwidth_, **facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        encoding, n_classes = self.encoding_, self._n_classes if self._needs_target else 1
        encoding.check(self.schema_)
        self.smoother_.check(encoding.n_terms, n_classes, len(encoding.numbers))
        require(self.bandwidth_ > 0, "its kernel is not described consistently")


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class _NadarayaWatson(KernelModel):
    loss: str | None = None

    def _fit(self, data: Dataset) -> None:
        fit_on_better_encoding(self, data)

    def _fit_encoded(self, encoding: Encoding, data: Dataset) -> None:
        profile = self._checked_profile()
        degree = whole_number("degree", getattr(self, "degree", 0), 0, 1)
        self.encoding_ = encoding
        rows = coordinates(self.encoding_, data.table.matrix, self.n_jobs)
        n_slopes = degree * len(self.encoding_.numbers)
        smoother = Smoother(
            rows, data.target.values, data.weights, data.n_classes, profile, n_slopes
        )
        merges = should_merge(rows, self.exact)
        self.curves_ = ()
        if self._is_tuned(data):
            tune = self._hold_out if merges else self._leave_one_out
            self.curves_ = ((tune if data.times is None else self._test_forward)(smoother, data),)
            self.bandwidth_ = self.curves_[0].value
        elif isinstance(self.bandwidth, str):
            deviations = bandwidths.column_deviations(rows, data.weights)
            self.bandwidth_ = float(bandwidths.by_rule(self.bandwidth, deviations, data, profile))
        else:
            self.bandwidth_ = float(self.bandwidth)
        self.smoother_ = smoother.merged(self.bandwidth_, self.n_jobs) if merges else smoother

    def _leave_one_out(self, smoother: Smoother, data: Dataset) -> Curve:
        tested = rows_to_test(data, bandwidths.MOST_ROWS_TESTED, self.random_state)
        units = data.units
        grid = bandwidths.grid(smoother.rows, data.weights, smoother.profile)

        def estimate(reduce: Reducer) -> Array:
            queries = smoother.rows[tested]
            return smoother.estimates(queries, grid, self.n_jobs, (units, units[tested]), reduce)

        by_row = held_out_losses(estimate, data, tested)
        return curve_of("bandwidth", grid[::-1], by_row[:, ::-1], data, tested)

    def _test_forward(self, smoother: Smoother, data: Dataset) -> Curve:
        grid = bandwidths.grid(smoother.rows, data.weights, smoother.profile)

        def estimate(fold: Fold, reduce: Reducer) -> Array:
            past, queries = smoother.take(fold.train), smoother.rows[fold.test]
            return past.estimates(
                queries, grid, self.n_jobs, reduce=lambda each, rows: reduce(each[:, ::-1], rows)
            )

        return forward_curve("bandwidth", grid[::-1], estimate, data, bandwidths.MOST_ROWS_TESTED)

    def _hold_out(self, smoother: Smoother, data: Dataset) -> Curve:
        fitted, tested = bandwidths.hold_out(data, self.random_state)
        rest = smoother.take(fitted)
        queries = smoother.rows[tested]

        def losses_at(bandwidth: float) -> Array:
            estimates = rest.merged(bandwidth, self.n_jobs).estimates(
                queries, np.array([bandwidth]), self.n_jobs
            )
            return data.losses(estimates[:, 0], tested)

        deviations = bandwidths.column_deviations(smoother.rows, data.weights)
        start = float(bandwidths.by_rule("scott", deviations, data, smoother.profile))
        n_columns = queries.shape[1]
        spacing = start * len(data) ** (1 / (n_columns + 4) - 1 / n_columns)
        limits = start / 1e6, start * 100
        return bandwidths.search(losses_at, data, tested, start, limits, scan_to=3 * spacing)

    def _estimate(self, matrix: Array, is_rough: bool = False) -> Array:
        queries = coordinates(self.encoding_, matrix, self.n_jobs)
        widths = np.array([self.bandwidth_])
        return self.smoother_.estimates(queries, widths, self.n_jobs, is_rough=is_rough)[:, 0]


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class KernelClassifier(Classifier, _NadarayaWatson):
    """Estimates each class's probability as its kernel-weighted share of the training rows.

    This is both the Nadaraya-Watson plug-in rule and the classifier from kernel densities that
    share one bandwidth. Far from all rows, the nearest decide.

    Parameters
    ----------
    bandwidth : float, "cv", "scott" or "silverman", default "cv"
        The Gaussian's standard deviation, or another kernel's radius, in the units after `scale`.
        "cv" chooses it by leave-one-out, and the other two are rules of thumb.
    kernel : {"gaussian", "epanechnikov", "tricube", "uniform"}, default "gaussian"
        How a row's weight falls with its distance.
    scale : bool, default True
        Whether to standardise the numeric columns, and compress their wild values and long tails.
    exact : bool, default False
        Whether to keep every row. Otherwise, with over 50,000 rows in up to three columns, rows
        that are very close together are merged.
    loss : {"zero-one", "log", "brier", "auc"}, optional
        What tuning minimises. By default, the error rate or the costs.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions and the tuning. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Above 5,000 rows, it picks those that tuning tests.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    bandwidth_ : float
        The bandwidth that is used.
    tuning_ : polars.DataFrame
        Each bandwidth that was tried, with its held-out risk.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = mr.KernelClassifier(0.5).fit(X, y)
    >>> model.predict_proba([[6.0, 2.9, 4.9, 1.6]]).round(2)
    array([[0.  , 0.59, 0.41]])
    """

    costs: Costs | None = None

    def predict(self, X: TableLike) -> Array:
        """Each row's class of least expected cost: without `costs`, the most probable."""
        matrix = self._matrix(X)
        probabilities = self._estimate(matrix, is_rough=True)
        if (is_close := is_close_call(probabilities, self.cost_matrix_, ROUGH_ERROR)).any():
            probabilities[is_close] = self._estimate(matrix[is_close])
        return self._decide(probabilities)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class KernelRegressor(Regressor, _NadarayaWatson):
    """Nadaraya-Watson or local linear regression: nearer training rows weigh more.

    Parameters
    ----------
    bandwidth : float, "cv", "scott" or "silverman", default "cv"
        The Gaussian's standard deviation, or another kernel's radius, in the units after `scale`.
        "cv" chooses it by leave-one-out, and the other two are rules of thumb.
    degree : {0, 1}, default 0
        0 takes a weighted mean. 1 fits a weighted linear regression on up to 30 numeric columns at
        each row, which has less bias at the edges of the data.
    kernel : {"gaussian", "epanechnikov", "tricube", "uniform"}, default "gaussian"
        How a row's weight falls with its distance.
    scale : bool, default True
        Whether to standardise the numeric columns, and compress their wild values and long tails.
    exact : bool, default False
        Whether to keep every row. Otherwise, with over 50,000 rows in up to three columns, rows
        that are very close together are merged.
    loss : str, optional
        What tuning minimises: "squared" by default, or "absolute", "squared-log", "poisson" or a
        quantile such as "quantile:0.9".
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Above 5,000 rows, it picks those that tuning tests.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth that is used.
    tuning_ : polars.DataFrame
        Each bandwidth that was tried, with its held-out risk.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 6, (300, 1))
    >>> y = np.sin(X[:, 0]) + rng.normal(0, 0.2, 300)
    >>> model = mr.KernelRegressor(degree=1).fit(X, y)
    >>> model.predict([[1.5], [4.5]]).round(1)
    array([ 1., -1.])
    """

    degree: int = 0
