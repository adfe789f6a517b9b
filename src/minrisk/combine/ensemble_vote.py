"""What bagging and averaging share: the vote of their members."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minrisk.base.estimators import Classifier, Model
from minrisk.combine.ensemble_members import Member
from minrisk.core.costs import bayes_rule
from minrisk.core.errors import require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.executor import count_threads, run_tasks
from minrisk.core.setting_checks import one_of
from minrisk.core.typing import Array, TableLike
from minrisk.tables.schema import Table

_MEMBERS_A_THREAD = 4  # whose estimates are held at once
_WORK_A_ROW = 200


class Ensemble(Model):
    n_jobs: int | None
    members_: tuple[Member, ...]
    shares_: Array  # of the vote, by member
    is_hard_: bool
    #: Whether each member decides by the costs, so that the most votes simply win.
    is_plurality_: bool

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        return [member.model for member in self.members_]

    def _keeps_sparse(self, as_fitted: bool) -> bool:
        return True

    def _set_vote(self, models: list[Any], weights: Array) -> None:
        """Also hand the costs to those of ours that have none, unless they would count twice."""
        voting = one_of("voting", getattr(self, "voting", "soft"), ("soft", "hard"))
        self.shares_ = weights / weights.sum()
        self.is_hard_ = voting == "hard"
        self.is_plurality_ = all(
            self.is_hard_ if hasattr(model, "predict_proba") else isinstance(model, Classifier)
            for model in models
        )
        for model in models:
            if (
                isinstance(model, Classifier)
                and model.costs is None
                and (self.is_plurality_ or hasattr(model, "predict_proba"))
            ):
                model.costs = self.costs

    def _vote_of(self, member: Member, table: Table) -> Array:
        estimates = member.estimates(table, self.classes_ if self._n_classes else None)
        model = member.model
        if not (self.is_hard_ and hasattr(model, "predict_proba")):
            return estimates
        costs = getattr(model, "cost_matrix_", None)
        costs = self.cost_matrix_ if costs is None else costs
        return np.eye(self._n_classes)[bayes_rule(estimates, costs if self.is_plurality_ else None)]

    def _decide(self, probabilities: Array) -> Array:
        costs = None if self.is_plurality_ else self.cost_matrix_
        return self.classes_[bayes_rule(probabilities, costs)]

    def _votes(self, table: Table) -> Iterator[Array]:
        size = _MEMBERS_A_THREAD * count_threads(self.n_jobs)
        for first in range(0, len(self.members_), size):
            some = self.members_[first : first + size]
            work = len(some) * len(table) * _WORK_A_ROW / 16
            yield from run_tasks(
                lambda member: self._vote_of(member, table),
                some,
                n_jobs=self.n_jobs,
                work=work,
                label="Predicting",
            )

    def _estimate_from(self, X: TableLike) -> Array:
        return self._mean_vote(self._table(X))

    def _estimate(self, matrix: Array) -> Array:
        return self._mean_vote(Table(matrix, self.schema_, is_fold=True))

    @single_threaded_blas()
    def _mean_vote(self, table: Table) -> Array:
        if len(table) == 0:
            return np.zeros((0, max(1, self._n_classes)))
        return self._combined(self._votes(table))

    def _combined(self, votes: Iterator[Array]) -> Array:
        first = next(votes)  # the others are measured from it, so that an offset takes no digits
        total = 0.0
        for share, vote in zip(self.shares_[1:], votes, strict=True):
            total = total + share * (vote - first)
        return np.clip(first + total, 0, 1).round(14) if self._n_classes else first + total

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.members_ and self.shares_.shape == (len(self.members_),), "it lacks members")
        for member in self.members_:
            member.check(self.schema_, self._n_classes)
