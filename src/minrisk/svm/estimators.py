"""The support vector classifier."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.tuning import Curve
from minrisk.core.errors import InputError, require
from minrisk.core.folds import tested_rows
from minrisk.core.losses import Log, ZeroOne
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.setting_checks import (
    flag,
    is_amount,
    is_real,
    is_word,
    one_of,
    positive_values,
    refuse,
    whole_number,
)
from minrisk.core.typing import Array, Costs
from minrisk.linear.design.matrix import Design
from minrisk.linear.logistic import LogisticRegression
from minrisk.svm.fitted_model import FittedSVM
from minrisk.svm.one_against_one import Pair, PairwiseVote, balancing_costs, class_pairs, list_pairs
from minrisk.svm.pair_fitting import InseparableError, fit_machines
from minrisk.svm.solver_choice import (
    KERNELS,
    LINEAR,
    MOST_DEGREE,
    POLY,
    DualSolver,
    KernelFunction,
)
from minrisk.svm.tuning import FoldFits, default_Cs, tune_C
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS, MOST_LEVELS, Encoding
from minrisk.tables.moments import moments_of
from minrisk.tables.outliers.tail_compression import KEEP_APART, KEEP_STRAIGHT
from minrisk.tables.targets import Target

_GAMMA_FACTORS, _SMOOTHER_FACTORS = 4.0 ** np.arange(2, -3, -1), np.array([1, 1 / 16])
_RARE = 2.5  # the balancing cost of a class with a fifth of the weight


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class SVMClassifier(FittedSVM):
    """A soft-margin support vector machine, whose intercept is not penalised.

    More than two classes are decided by the vote of a machine for each pair.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly"}, default "rbf"
        exp(−gamma·‖x − z‖²), xᵀz, or (gamma·xᵀz + coef0)^degree.
    C : float, list of floats or "cv", default "cv"
        The price of a row's slack: larger fits more closely. A list is chosen from by
        cross-validation, and "cv" makes its own list. `inf` asks for a hard margin.
    gamma : float, list of floats, "scale" or "cv", optional
        "scale" is one over the total variance of the encoded columns, and "cv" tries five values
        round that. The default is "scale", though for the probability of a rare class a sixteenth
        of it is tried too.
    degree : int, default 3
        The polynomial kernel's degree.
    coef0 : float, default 1
        The polynomial kernel's constant.
    tol : float, default 0.001
        The solver stops when no two rows disagree about the intercept by more than this.
    cache_size : float, default 200
        The most megabytes of kernel values to keep.
    scale : bool, default True
        Whether to standardise the numeric columns, and compress their wild values and long tails.
    probability : bool, default False
        Whether to calibrate probabilities on held-out scores. They then decide `predict` too, and a
        rare class's C is raised until it weighs as much as the other.
    costs : {(actual, predicted): cost}, optional
        They scale each class's C or, with probabilities, drive the decisions. Other errors cost 1.
    loss : {"zero-one", "log", "brier", "auc"}, optional
        What tuning minimises. By default the error rate or the costs, and for the probability of a
        rare class the log loss. All but "zero-one" judge held-out scores after calibrating them.
    cv : int, splitter or list of (train, test) pairs, default 5
        The folds for tuning and calibration.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the folds.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    C_, gamma_ : float
        The values that are used.
    support_ : array
        The row numbers of the support vectors.
    dual_coef_ : array
        Their signed multipliers y·λ, with a row for each other class in turn.
    coef_, coef_names_ : array, list
        For the linear kernel: each pair's slopes in the columns' own units, and their names.
    intercept_ : array
        Each pair's intercept.
    margin_ : float or array
        1/‖b‖, in the units after `scale`. Above two classes, each pair has one.
    slack_ : array
        Each training row's slack ξ. Above two classes, its greatest.
    objective_, duality_gap_ : float
        Both are summed over the pairs. The optimum is at most the gap below the objective.
    tuning_ : polars.DataFrame
        Each value that was tried, with its cross-validated risk.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = mr.SVMClassifier(kernel="linear", C=1).fit(X[50:], y[50:])
    >>> model.predict(X[[50, 100]])
    array([1, 2])
    >>> model.coef_.round(1)
    array([[-0.6, -1.6,  1.9,  3.8]])
    """

    kernel: str = "rbf"
    C: Any = "cv"
    gamma: Any = None
    degree: int = 3
    coef0: float = 1.0
    tol: float = 1e-3
    cache_size: float = 200
    scale: bool = True
    probability: bool = False
    costs: Costs | None = None
    loss: str | None = None
    cv: Any = 5
    random_state: Any = 0
    n_jobs: int | None = None

    def _fit(self, data: Dataset) -> None:
        name = one_of("kernel", self.kernel, KERNELS)
        for setting in "tol", "cache_size":
            if not (is_real(value := getattr(self, setting)) and 0 < value < np.inf):
                raise refuse(setting, value, "a positive number")
        if not is_amount(self.coef0):
            raise refuse("coef0", self.coef0, "a number, at least 0")
        degree = whole_number("degree", self.degree, 1, MOST_DEGREE)
        is_calibrated = flag("probability", self.probability)
        is_hard = is_real(self.C) and np.inf == self.C
        Cs = np.array([np.inf]) if is_hard else positive_values("C", self.C)
        self.encoding_ = self._learn_encoding(data, is_hard)
        is_present = np.bincount(data.target.values) > 0
        self.present_ = is_present.nonzero()[0]
        labels = (is_present.cumsum() - 1)[data.target.values]
        costs = data.loss.costs
        costs = None if costs is None else costs[np.ix_(self.present_, self.present_)]
        balancing = balancing_costs(np.bincount(labels, data.weights))
        if is_calibrated and self.loss is None and balancing.max() > 1:
            # The error rate of a rare class is the same at almost any C.
            data = dataclasses.replace(data, loss=Log(data.loss.costs))
        needs_ranking = is_calibrated or not isinstance(data.loss, ZeroOne)
        costs = balancing if needs_ranking else costs  # the Bayes rule then heeds the user's
        may_smooth = (
            needs_ranking and Cs is None and len(balancing) == 2 and balancing.max() > _RARE
        )
        pairs = list_pairs(labels, data.weights, len(self.present_), costs)
        self.tolerance_ = float(np.clip(self.tol, 1e-11, 0.5))
        with single_threaded_blas():
            design = self._design(data.table.matrix, name == LINEAR)
            gammas = [1.0] if name == LINEAR else self._gammas(design, data, may_smooth).tolist()
            functions = [KernelFunction(name, gamma, degree, float(self.coef0)) for gamma in gammas]
            cache_bytes = self.cache_size * 2**20
            solvers = [DualSolver(design, each, self.tolerance_, cache_bytes) for each in functions]
            solver = self._tune(solvers, Cs, pairs, labels, data)
            self._fit_machines(solver, pairs, labels, data)
            self.calibration_ = (
                self._calibrate(solver, pairs, labels, data) if is_calibrated else None
            )
        if name == LINEAR:  # wild values had a bounded say in the fit, but the scores are linear
            self.encoding_ = self.encoding_.without_tails()

    def _learn_encoding(self, data: Dataset, is_hard: bool) -> Encoding:
        matrix, scale = data.table.matrix, flag("scale", self.scale)
        most_levels = MOST_LEVELS if self.kernel == LINEAR else FEW_LEVELS
        encoding = Encoding.learn(data.table, data.weights, scale, most_levels, self.n_jobs)
        if scale and not is_hard:  # a hard margin is of the rows as given
            curb = KEEP_STRAIGHT if self.kernel == LINEAR else KEEP_APART
            encoding = encoding.curbed(matrix, data.weights, curb, self.n_jobs, data.target)
        if self.kernel == POLY:  # the only one that changes with the origin
            return encoding if scale else encoding.in_given_units()
        return encoding.clear_of_outliers(matrix)

    def _gammas(self, design: Design, data: Dataset, may_smooth: bool) -> Array:
        """From the most flexible."""
        is_scaled = self.gamma is None or is_word(self.gamma, "scale")
        given = None if is_scaled else positive_values("gamma", self.gamma)
        if given is not None:
            return given[::-1]
        deviations = moments_of(design.dense, np.arange(design.n_terms), data.weights).deviations
        factors = _GAMMA_FACTORS if self.gamma == "cv" else np.ones(1)
        factors = _SMOOTHER_FACTORS if may_smooth and self.gamma is None else factors
        return factors / (deviations @ deviations or 1)

    def _tune(
        self,
        solvers: list[DualSolver],
        Cs: Array | None,
        pairs: list[Pair],
        labels: Array,
        data: Dataset,
    ) -> DualSolver:
        self.curves_ = ()
        self.C_ = 1.0 if Cs is None else float(Cs[0])
        if not pairs or (len(solvers) == 1 and Cs is not None and len(Cs) == 1):
            return solvers[len(solvers) // 2]
        require(np.isfinite(self.C_), "With C=inf, gamma must be one number, or 'scale'.")
        folds = data.folds(self.cv, self.random_state)
        n_classes = len(self.present_)
        grid = default_Cs(solvers[0], data, self.scale) if Cs is None else (Cs, np.inf)
        curves = [
            tune_C(FoldFits(solver, pairs, labels, n_classes, folds), self.present_, data, *grid)
            for solver in solvers
        ]
        best = [(curve.risks[curve.chosen], curve.ses[curve.chosen]) for curve in curves]
        by_gamma = Curve.choose(
            "gamma", [solver.function.gamma for solver in solvers], *zip(*best, strict=True)
        )
        self.C_ = curves[by_gamma.chosen].value
        self.curves_ = tuple(
            curve for curve in (by_gamma, curves[by_gamma.chosen]) if len(curve.values) > 1
        )
        return solvers[by_gamma.chosen]

    def _fit_machines(
        self, solver: DualSolver, pairs: list[Pair], labels: Array, data: Dataset
    ) -> None:
        try:
            machines, support, certificate = fit_machines(
                solver, pairs, labels, len(self.present_), self.C_
            )
        except InseparableError as error:
            pair = np.array(class_pairs(len(self.present_)))[:, error.pair]
            first, second = self.classes_[self.present_[pair]].tolist()
            raise InputError(
                f"The classes {first!r} and {second!r} cannot be separated with the {self.kernel} "
                "kernel, by any margin that can be found. Use a finite C."
            ) from None
        # Single precision settles a class, but would show in a probability's fifth decimal.
        is_double = machines.is_double or bool(self.probability)
        self.machines_ = dataclasses.replace(machines, is_double=is_double)
        self.support_ = np.flatnonzero(data.is_kept)[support]
        self.slack_ = data.for_rows_given(certificate.slacks)
        self.margin_ = float(certificate.margins[0]) if len(pairs) == 1 else certificate.margins
        self.objective_ = float(certificate.objectives.sum())
        self.duality_gap_ = float(certificate.gaps.sum())

    def _calibrate(
        self, solver: DualSolver, pairs: list[Pair], labels: Array, data: Dataset
    ) -> LogisticRegression:
        """Logistic regression on held-out scores, with Firth's penalty for Platt's soft labels."""
        n_classes = len(self.present_)
        rows, scores = np.arange(len(data)), np.zeros((len(data), 0))
        if pairs:
            folds = data.folds(self.cv, self.random_state)
            C = self.C_
            C = 2 * np.abs(self.dual_coef_).max() / data.weights.min() if np.isinf(C) else C
            scores = FoldFits(solver, pairs, labels, n_classes, folds).scores(C)
            rows = tested_rows(folds)
            # A row whose class its fold never saw would teach the reverse of the truth.
            is_unseen = np.concatenate(
                [~np.isin(labels[test], labels[train]) for train, test in folds]
            )
            if is_unseen.any():
                scores[is_unseen] = self.machines_.scores(solver.design.take(rows[is_unseen]))
        inputs = PairwiseVote.of(scores, n_classes).calibration_inputs()
        model = LogisticRegression(penalty="firth" if n_classes == 2 else "l2", n_jobs=self.n_jobs)
        target = Target(labels[rows], np.arange(n_classes), None)
        groups = None if data.groups is None else data.groups[rows]
        return model.fit(inputs, target, data.weights[rows], groups, weighting=data.weighting)
