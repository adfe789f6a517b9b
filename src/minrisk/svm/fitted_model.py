"""A fitted support vector machine's predictions, attributes and summary."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from minrisk.base.estimators import Classifier
from minrisk.base.tuning import Tuned
from minrisk.core.display import Grid, Section, figure
from minrisk.core.errors import require
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.setting_checks import (
    is_word,
)
from minrisk.core.typing import Array, TableLike
from minrisk.linear.design.matrix import Design
from minrisk.linear.design.readable_coefficients import Terms
from minrisk.linear.logistic import LogisticRegression
from minrisk.svm.one_against_one import PairwiseVote, pairwise_coupling
from minrisk.svm.pair_scoring import PairMachines
from minrisk.svm.solver_choice import LINEAR
from minrisk.tables.encoding import Encoding

if TYPE_CHECKING:
    import polars as pl

REGIMES = ("beyond the margin", "on the margin", "inside the margin", "misclassified")


class FittedSVM(Classifier, Tuned):
    kernel: str
    probability: bool
    n_jobs: int | None

    encoding_: Encoding
    present_: Array  # the classes that had rows
    machines_: PairMachines
    calibration_: LogisticRegression | None
    C_: float
    tolerance_: float
    support_: Array
    slack_: Array
    margin_: float | Array
    objective_: float
    duality_gap_: float

    @property
    def dual_coef_(self) -> Array:
        """(Classes − 1) × support vectors of y·λ, against each other class in turn."""
        return self.machines_.multipliers

    @property
    def gamma_(self) -> float:
        """The one that was used."""
        return self.machines_.function.gamma

    @property
    def coef_(self) -> Array:
        """For the linear kernel: a row for each pair of classes, in the columns' own units."""
        return self._in_own_units()[1:].T

    @property
    def coef_names_(self) -> list[str]:
        """What each column of `coef_` is the coefficient of."""
        return self._terms.slope_names()

    @property
    def intercept_(self) -> Array:
        """For each pair of classes."""
        return self.machines_.intercepts + (self._in_own_units()[0] if self._is_linear else 0)

    def decision_function(self, X: TableLike) -> Array:
        """For two classes f(x), which is positive for the second. Otherwise a score for each."""
        scores = self._pair_scores(self._matrix(X))
        if len(self.present_) == len(self.classes_) == 2:
            return scores[:, 0]
        by_class = self._for_every_class(
            PairwiseVote.of(scores, len(self.present_)).scores(), -np.inf
        )
        return by_class[:, 1] - by_class[:, 0] if len(self.classes_) == 2 else by_class

    def _has_probabilities(self) -> bool:
        return bool(vars(self).get("calibration_", self.probability or None) is not None)

    @available_if(_has_probabilities)
    def predict_proba(self, X: TableLike) -> Array:
        """Each row's probability of each of `classes_`. It needs `probability=True`."""
        return super().predict_proba(X)

    def regimes(self) -> "pl.DataFrame":
        """For each training row: its `row` number, `multiplier` λ, `slack` and `regime`.

        Above two classes, the multiplier and the slack are the greatest of its pairs'.
        """
        import polars as pl

        slacks = self.slack_
        multipliers = np.zeros(len(self.slack_))
        multipliers[self.support_] = np.abs(self.dual_coef_).max(axis=0, initial=0)
        codes = np.where(slacks > 1, 3, np.where(slacks > self.tolerance_, 2, multipliers > 0))
        columns = {"row": np.arange(len(slacks)), "multiplier": multipliers, "slack": slacks}
        return pl.DataFrame(columns | {"regime": np.array(REGIMES)[codes]}).filter(
            ~np.isnan(slacks)
        )

    @property
    def _is_linear(self) -> bool:
        return self.machines_.function.name == LINEAR

    @property
    def _terms(self) -> Terms:
        return Terms(self.encoding_, np.zeros(len(self.encoding_.categories), np.int64))

    def _in_own_units(self) -> Array:
        if not self._is_linear:
            raise AttributeError("Only the linear kernel has coef_.")
        return self._terms.report(self.machines_.vectors)

    def _keeps_sparse(self, as_fitted: bool) -> bool:
        return self._is_linear if as_fitted else is_word(self.kernel, LINEAR)

    def _design(self, matrix: Array, is_linear: bool) -> Design:
        design = Design.of(self.encoding_, matrix, self.n_jobs)
        if is_linear or design.sparse is None:
            return design
        require_memory(16 * len(design) * design.n_terms, "The encoded rows")
        return Design(np.hstack([design.dense, design.sparse.toarray()]), None, self.n_jobs)

    def _pair_scores(self, matrix: Array, needs_double: bool = False) -> Array:
        require_memory(16 * matrix.shape[0] * len(self.machines_.intercepts), "Each pair's scores")
        return self.machines_.scores(self._design(matrix, self._is_linear), needs_double)

    def _for_every_class(self, by_present: Array, absent: float) -> Array:
        out = np.full((len(by_present), len(self.classes_)), absent)
        out[:, self.present_] = by_present
        return out

    def _estimate(self, matrix: Array) -> Array:
        """Without calibration, all the probability goes to the class that wins."""
        vote = PairwiseVote.of(self._pair_scores(matrix), len(self.present_))
        if self.calibration_ is None:
            return self._for_every_class(np.eye(len(self.present_))[vote.winners()], 0.0)
        return self._for_every_class(self.calibration_._estimate(vote.calibration_inputs()), 0.0)

    def _graded_from(self, X: TableLike) -> Array:
        if self.calibration_ is not None:
            return self._estimate_from(X)
        scores = self._pair_scores(self._matrix(X), needs_double=True)
        return self._for_every_class(pairwise_coupling(scores, len(self.present_)), 0.0)

    def _decide(self, probabilities: Array) -> Array:
        if self.calibration_ is None:  # the costs have had their say already
            return self.classes_[probabilities.argmax(axis=1)]
        return super()._decide(probabilities)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        function = self.machines_.function
        regimes = self.regimes()["regime"]
        counts = {regime: int((regimes == regime).sum()) for regime in REGIMES}
        gamma = "" if self._is_linear else f" and gamma = {figure(function.gamma)}"
        text = (
            f"The {function.name} kernel with C = {figure(self.C_)}{gamma}, and "
            f"{len(self.support_):,} support vectors.\n"
            f"The narrowest margin is {figure(np.min(self.margin_, initial=np.inf))}. "
            f"The objective, {figure(self.objective_, 6)}, is within "
            f"{figure(self.duality_gap_, 2)} of the optimum."
        )
        grid = Grid(
            ["regime", "rows"], [[regime, f"{count:,}"] for regime, count in counts.items()]
        )
        facts |= {
            "kernel": function.name,
            "C": self.C_,
            "n_support": len(self.support_),
            "regimes": counts,
        }
        facts |= {
            "margin": np.ravel(self.margin_).tolist(),
            "objective": self.objective_,
            "duality_gap": self.duality_gap_,
        }
        return [text, grid, *sections], facts

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self.encoding_.check(self.schema_)
        present, calibration = self.present_, self.calibration_
        self.machines_.check(len(present), self.encoding_.n_terms)
        require(
            present.dtype.kind == self.support_.dtype.kind == "i"
            and np.array_equal(present, np.intersect1d(present, np.arange(len(self.classes_))))
            and self.support_.shape == self.machines_.labels.shape
            and np.isin(self.support_, np.arange(len(self.slack_))).all()
            and (
                calibration is None
                or (calibration._n_classes, calibration.n_features_in_)
                == (len(present), 1 if len(present) == 2 else 2 * len(present))
            ),
            "its machines do not match its classes and columns",
        )
