"""What logistic and ordinal regression share: the classes that had rows, and the choice of C."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.estimators import Classifier
from minrisk.core.errors import require
from minrisk.core.losses import Log
from minrisk.core.typing import Array, Costs
from minrisk.linear.likelihood_model import LikelihoodModel
from minrisk.linear.solvers.penalised.penalty_path import Losses
from minrisk.tables.dataset import Dataset


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class OddsModel(Classifier, LikelihoodModel):
    """A family turns scores into `_probabilities`."""

    C: Any = "cv"
    costs: Costs | None = None

    _ratio = "odds"
    _setting = "C"

    def _probabilities(self, scores: Array) -> Array:
        raise NotImplementedError

    def _remember_classes(self, weights: Array, order: Array) -> Array:
        """From each one's weight. Return the weights of those present, in this order."""
        self.present_ = order[np.isin(order, np.flatnonzero(weights))]
        totals = weights[self.present_]
        self.null_log_likelihood_ = float(totals @ np.log(totals / totals.sum()))
        self.penalty_, self.C_, self.separated_ = None, np.inf, None
        return totals

    def _ranks(self, data: Dataset) -> Array:
        """Each row's class, by its place among those present."""
        ranks = np.zeros(data.n_classes, np.intp)
        ranks[self.present_] = np.arange(len(self.present_))
        return ranks.take(data.target.values)

    def _judge(self, data: Dataset) -> Losses | None:
        """What the choice of C minimises, if that is not the log loss."""
        if self.loss == Log.name or (self.loss is None and self.costs is None):
            return None
        return lambda scores, rows: data.losses(self._probabilities(scores), rows)

    def _heading_of_odds(self, name: str, subject: str) -> str:
        first, *others = self.classes_[self.present_].tolist()
        if not others:
            return f"Every row was of the class {first!r}, so there are no odds to estimate."
        return self._heading_for(name, f"The odds are of {subject}.")

    def _check_learnt(self) -> None:
        super()._check_learnt()
        present = self.present_
        among_classes = np.intersect1d(present, np.arange(len(self.classes_)))
        require(
            present.dtype.kind == "i"
            and len(present)
            and np.array_equal(np.sort(present), among_classes),
            "its coefficients do not match its classes",
        )
