"""A weighted mix of different learners, whose weights are fitted to their held-out estimates."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.boosting.estimators import Boosting, BoostingClassifier, BoostingRegressor
from minrisk.boosting.settings import SHAPES
from minrisk.combine.averaging import NamedEnsemble
from minrisk.combine.blend_weights import Pooling
from minrisk.combine.calibrated import Calibrated, CalibratedClassifier, CalibratedRegressor
from minrisk.core.display import Grid, Section, figure
from minrisk.core.errors import require
from minrisk.core.folds import tested_rows
from minrisk.core.running.executor import run_in_turn
from minrisk.core.typing import Array, Costs
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.linear.bases.splines_and_cosines import SplineBasis
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.tables.dataset import Dataset


@dataclasses.dataclass(eq=False, repr=False)
class Blend(NamedEnsemble):
    _: dataclasses.KW_ONLY
    cv: Any = 5

    def _defaults(self, data: Dataset) -> list[tuple[str, Any]]:
        is_class, seed = data.n_classes > 0, self.random_state
        booster = BoostingClassifier if is_class else BoostingRegressor
        linear = LogisticRegression if is_class else LinearRegression
        loss = "log" if is_class else self.loss
        return [
            ("ridge", linear(penalty="l2", loss=loss, random_state=seed)),
            ("splines", linear(basis=SplineBasis(), loss=loss, random_state=seed)),
            ("forest", (ForestClassifier if is_class else ForestRegressor)(random_state=seed)),
            *(
                (f"{shape}-boosting", booster(tree_shape=shape, loss=loss, random_state=seed))
                for shape in SHAPES
            ),
        ]

    def _fit(self, data: Dataset) -> None:
        def fit_member(model: Calibrated) -> Array:
            model._fit_uncorrected(data)
            if isinstance(model.estimator, Boosting):  # whose own folds have chosen its trees
                model.estimator = model.estimator_._as_tuned()
            return model._calibrate(data, folds)

        models = {name: self._wrapped(each) for name, each in self._named_members(data).items()}
        folds = data.folds_or_only_row(self.cv, self.random_state)
        held_out = run_in_turn(fit_member, list(models.values()), None, "Fitting")
        pooling = Pooling.learn(np.stack(held_out, axis=1), data, tested_rows(folds))
        self._gather(dict(itertools.compress(models.items(), pooling.shares)), pooling)

    def _wrapped(self, model: Any) -> Calibrated:
        if isinstance(model, Calibrated):  # as are the members of a blend that `compare` made
            return model
        if isinstance(self, Classifier):
            return CalibratedClassifier(model, cv=self.cv, random_state=self.random_state)
        return CalibratedRegressor(
            model, loss=self.loss, cv=self.cv, random_state=self.random_state
        )

    def _calibration_for(self, held_out: Array, data: Dataset, rows: Array) -> Pooling:
        return Pooling.learn(held_out, data, rows)

    def _pooled_from(self, fitted: Mapping[str, Model], pooling: Pooling, data: Dataset) -> Self:
        """From the members with a share, which are fitted already."""
        blend = clone(self).set_params(estimators=[(name, clone(m)) for name, m in fitted.items()])
        own = blend._read(data.table, data.target, None, None)
        return blend._learn_by(own, lambda blank: blank._gather(fitted, pooling))

    def _gather(self, fitted: Mapping[str, Model], pooling: Pooling) -> None:
        self._keep_members(fitted)
        self.pooling_: Pooling = pooling.without_unused_members()
        self.shares_, self.is_hard_, self.is_plurality_ = self.pooling_.shares, False, False

    @property
    def weights_(self) -> dict[str, float]:
        """Each member's share, largest first."""
        shares = zip(self.names_, self.shares_.tolist(), strict=True)
        return dict(sorted(shares, key=lambda pair: -pair[1]))

    def _instead_of(self, name: str) -> str:
        """A comparison's winner is often a blend, where its user expected a single model."""
        members = vars(self).get("members_", ())
        owners = [self.names_[i] for i, each in enumerate(members) if hasattr(each.model, name)]
        if not owners:
            return super()._instead_of(name)
        return (
            f"Its member named_estimators_[{owners[0]!r}] has. For the whole blend, "
            "use explain, importance or effects."
        )

    def _combined(self, votes: Iterator[Array]) -> Array:
        return self.pooling_.apply(np.stack(list(votes), axis=1))

    def __repr__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return super().__repr__()
        members = ", ".join(f"{name} {share:.2f}" for name, share in self.weights_.items())
        return f"{type(self).__name__}({members})"

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        rows = [[name, figure(share, 3)] for name, share in self.weights_.items()]
        facts = {"members": self.weights_, "sharpness": self.pooling_.sharpness}
        return [Grid(["member", "weight"], rows)], facts

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(isinstance(self.pooling_, Pooling), "it lacks weights")
        self.pooling_.check(len(self.members_), self._n_classes)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BlendClassifier(Blend, Classifier):
    """Mixes classifiers' log probabilities, with the weights that do best on held-out rows.

    `compare` makes one from the folds that it has run already, which is quicker than fitting this.

    Parameters
    ----------
    estimators : list of models or of (name, model) pairs, optional
        By default a ridge and a spline model, a forest, and randomised, deep and shallow boosters.
        Each is calibrated first. One that would get a weight below 0.04 is left out.
    cv : int, splitter or (train, test) pairs, default 5
    costs : {(actual, predicted): cost}, optional
        They drive the decisions. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the folds and the default members.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    weights_ : dict
        Each member's share, by name.
    named_estimators_ : dict
        The fitted members, by name.
    classes_ : array

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> members = {"tree": mr.TreeClassifier(), "ridge": mr.LogisticRegression(C=10)}
    >>> mr.BlendClassifier(members).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    costs: Costs | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BlendRegressor(Regressor, Blend):
    """A mean of regressors, with the weights that do best on held-out rows.

    Parameters
    ----------
    loss : {"squared", "absolute", "squared-log", "poisson", "quantile:0.9"}, default "squared"
        What the weights minimise, and what the members are aimed at.
    estimators, cv, weighting, random_state, n_jobs
        As for `BlendClassifier`.

    Attributes
    ----------
    weights_, named_estimators_
        As for `BlendClassifier`.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = X[:, 0] + (X[:, 1] > 0)
    >>> members = {"line": mr.LinearRegression(), "tree": mr.TreeRegressor()}
    >>> sorted(mr.BlendRegressor(members).fit(X, y).weights_)
    ['line', 'tree']
    """

    loss: str | None = None
