"""What logistic, Poisson and ordinal regression share: a maximum, or else a penalty."""

import numpy as np

from minrisk.core.errors import ConvergenceError, SeparationError, listing, require
from minrisk.core.typing import Array
from minrisk.linear.design.matrix import Design
from minrisk.linear.inference.covariance import Inference
from minrisk.linear.inference.profile_likelihood import Profiler
from minrisk.linear.solvers.maximum_likelihood import Likelihood, Maximum, Separation
from minrisk.linear.solvers.problem import BaseProblem, Problem
from minrisk.linear.solvers.starting_values import first_guess
from minrisk.linear.summary_methods import SummarisedModel
from minrisk.tables.dataset import Dataset

#: With more coefficients than this, "auto" takes ridge for Firth's fit, which would be slow.
_MOST_FOR_FIRTH = 1000
_METHODS = {
    None: "maximum likelihood",
    "firth": "Firth's penalised likelihood",
    "l2": "ridge",
    "l1": "the lasso",
}


class LikelihoodModel(SummarisedModel):
    """A family supplies its `_problem`, and may `_keep` more of a fit than its coefficients."""

    log_likelihood_: float
    null_log_likelihood_: float
    separated_: bool | None

    _separated = "the classes"
    _has_firth = True

    def _problem(self, design: Design, data: Dataset) -> Problem:
        raise NotImplementedError

    @property
    def _loss_unit(self) -> float:
        """The problem's loss is this times minus the log likelihood, but for a constant."""
        return 1.0

    @property
    def _least_loss(self) -> float:
        """The problem's loss at the fit."""
        return -self.log_likelihood_

    def _keep(self, coefficients: Array, loss: float) -> None:
        self.standardised_, self.log_likelihood_ = coefficients, -loss

    def _fit_unpenalised(
        self, problem: Problem, data: Dataset, penalty: str | None
    ) -> Maximum | None:
        """None if it needs ridge or the lasso. Firth's fit counts as unpenalised here."""
        if penalty in (None, "firth"):
            self._require_few_coefficients(problem.shape[1])
            return self._maximise(problem, penalty, data)
        if penalty != "auto":
            return None
        self.reason_ = self._reason_for_ridge(problem.shape[1])
        try:
            return None if self.reason_ else self._maximise(problem, "auto", data)
        except ConvergenceError:
            failed = f"{self.reason_}, and Firth's" if self.separated_ else "the plain"
            self.reason_ = f"{failed} fit did not converge"
            return None

    def _maximise(self, problem: BaseProblem, penalty: str | None, data: Dataset) -> Maximum | None:
        """Fit the plain maximum or Firth's, unless "auto" finds that it needs ridge."""
        guess = first_guess(problem)
        n_terms, n_outputs = problem.shape
        candidates = np.r_[self._terms.reported, 1 + self.encoding_.n_terms : n_terms]
        likelihood = Likelihood.of(problem, candidates, guess.hessian, self._loss_unit)
        outcome = likelihood.maximise(guess)
        self.separated_ = isinstance(outcome, Separation)
        if isinstance(outcome, Separation):
            self.reason_ = f"{self._separated} are separated {self._describe(outcome)}"
            if penalty is None:
                remedy = f"Use penalty={'firth' if self._has_firth else 'l2'!r} or 'auto'."
                raise SeparationError(
                    f"The likelihood has no maximum, because {self.reason_}. {remedy}"
                )
            if not self._has_firth:
                return None
            n_free = len(likelihood.terms)
            is_large = self._is_crowded(n_free) or n_free * n_outputs > _MOST_FOR_FIRTH
            if penalty == "auto" and is_large:
                self.reason_ += f", and {n_free:,} terms are too many for Firth's fit"
                return None
        if penalty == "firth" or not isinstance(outcome, Maximum):
            self.penalty_ = "firth"
            outcome = likelihood.maximise_firth()
        self._keep(outcome.coefficients, outcome.loss)
        self.inference_ = Inference.of(likelihood, outcome, data)
        return outcome

    def _describe(self, separation: Separation) -> str:
        terms = self._terms
        involved = separation.terms[separation.terms < len(terms.sources)]
        if separation.is_by_each:
            names = terms.names()
            return f"by {listing([names[term] for term in involved])}"
        columns = [self.encoding_.schema.name(j) for j in np.unique(terms.sources[involved])]
        return f"by {listing(columns)}" + " together" * (len(columns) > 1)

    def _profiler(self, data: Dataset) -> Profiler:
        assert self.inference_ is not None
        problem = self._problem(self._predictors.design(data.table.matrix), data)
        coefficients = self._coefficients
        loss = problem.at(coefficients).value
        require(
            abs(loss - self._least_loss) <= 1e-8 * loss + 1e-12 * problem.total_weight,
            "summary(X, y) needs the rows that the model was fitted to, with the same "
            "sample_weight.",
        )
        likelihood = Likelihood(problem, self.inference_.terms, None, self._loss_unit)
        dispersion = self._loss_unit * self._dispersion[0]
        return Profiler(likelihood, self.penalty_ == "firth", coefficients, dispersion, self.n_jobs)

    def _heading_for(self, name: str, last_line: str) -> str:
        method = _METHODS[self.penalty_]
        if self.penalty_ in ("l1", "l2"):
            method += f" {self._strength_text()}"
        reason = [f"It is penalised because {self.reason_}."] if self.reason_ else []
        return "\n".join([self._opening(name, f", by {method}"), *reason, last_line])

    def _statistics(self) -> dict[str, float]:
        deviance = 0 - 2 * self.log_likelihood_
        deviances = {"deviance": deviance, "null_deviance": 0 - 2 * self.null_log_likelihood_}
        return deviances | self._information_criteria()

    def _information_criteria(self) -> dict[str, float]:
        if self.inference_ is None or not self._has_valid_inference:
            return {}
        misfit, n_free = -2 * self.log_likelihood_, len(self.inference_.information)
        return {"aic": misfit + 2 * n_free, "bic": misfit + float(np.log(self.n_rows_)) * n_free}
