"""The average of different learners."""

import collections
import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.base.third_party_models import is_model
from minrisk.combine.ensemble_members import Member, checked
from minrisk.combine.ensemble_vote import Ensemble
from minrisk.core.display import Grid, Section, figure
from minrisk.core.errors import require
from minrisk.core.running.executor import run_in_turn
from minrisk.core.setting_checks import are_amounts, refuse
from minrisk.core.typing import Array, Costs
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.smoothers.neighbours.estimators import KNNClassifier, KNNRegressor
from minrisk.tables.dataset import Dataset


@dataclasses.dataclass(eq=False, repr=False)
class NamedEnsemble(Ensemble):
    """Its members are different models, each with a name."""

    estimators: Any = None
    _: dataclasses.KW_ONLY
    random_state: Any = 0
    n_jobs: int | None = None

    @property
    def named_estimators_(self) -> dict[str, Any]:
        """The fitted members, by name."""
        return dict(zip(self.names_, self.estimators_, strict=True))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings and, if `deep`, each member's as `name__setting`."""
        settings = super().get_params(deep=False)
        for name, model in _named(self.estimators) if deep else ():
            own = model.get_params() if is_model(model) else {}
            settings |= {name: model} | {f"{name}__{key}": value for key, value in own.items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings, or members by their names."""
        self.estimators = settings.pop("estimators", self.estimators)
        named = _named(self.estimators)
        if any(name in settings for name, _ in named):
            self.estimators = [(name, settings.pop(name, model)) for name, model in named]
        return super().set_params(**settings)

    def _defaults(self, data: Dataset) -> list[tuple[str, Any]]:
        raise NotImplementedError

    def _named_members(self, data: Dataset) -> dict[str, Any]:
        """Unfitted copies."""
        named = self._defaults(data) if self.estimators is None else _named(self.estimators)
        if not named:
            raise refuse(
                "estimators", self.estimators, "a list of models, or of (name, model) pairs"
            )
        models = {name: checked(f"Estimator {name!r}", model, data) for name, model in named}
        require(len(models) == len(named), "Each of estimators needs a name of its own.")
        for model in models.values():
            if isinstance(model, Model) and self.n_jobs is not None and "n_jobs" in vars(model):
                model.set_params(n_jobs=self.n_jobs)
        return models

    def _keep_members(self, fitted: Mapping[str, Model]) -> None:
        self.names_, columns = list(fitted), np.arange(self._n_columns)
        self.members_ = tuple(Member(model, columns, None) for model in fitted.values())

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(len(self.names_) == len(self.members_), "its members lack names")


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class _Averaging(NamedEnsemble):
    weights: Any = None

    def _fit(self, data: Dataset) -> None:
        named = self._named_members(data)
        self.names_, models = list(named), list(named.values())
        self._set_vote(models, self._checked_weights(len(models)))
        counts, columns = np.ones(len(data), int), np.arange(self._n_columns)
        fit = partial(Member.fit, data=data, counts=counts, columns=columns)
        self.members_ = tuple(run_in_turn(fit, models, None, "Fitting"))

    def _fit_from(self, fitted: Mapping[str, Model], data: Dataset) -> Self:
        """From members that are fitted already, by name."""

        def gather(blank: Self) -> None:
            blank._keep_members(fitted)
            blank._set_vote(list(fitted.values()), blank._checked_weights(len(fitted)))

        return self._learn_by(self._read(data.table, data.target, None, None), gather)

    def _defaults(self, data: Dataset) -> list[tuple[str, Any]]:
        kinds: dict[str, Any] = (
            {"forest": ForestClassifier, "logistic": LogisticRegression, "knn": KNNClassifier}
            if data.n_classes
            else {"forest": ForestRegressor, "linear": LinearRegression, "knn": KNNRegressor}
        )
        return [(name, kind(random_state=self.random_state)) for name, kind in kinds.items()]

    def _checked_weights(self, n_members: int) -> Array:
        given = [1] * n_members if self.weights is None else self.weights
        if not (are_amounts(given, n_members) and any(given)):
            raise refuse("weights", given, f"{n_members} numbers, at least 0 and not all 0")
        return np.array(given, float)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        shares = dict(zip(self.names_, self.shares_.tolist(), strict=True))
        rows = [[name, figure(share, 3)] for name, share in shares.items()]
        return [Grid(["member", "share of the vote"], rows)], {"members": shares}


def _named(estimators: Any) -> list[tuple[str, Any]]:
    """A model without a name takes its class's, with a number if that is taken."""
    if isinstance(estimators, Mapping):
        return [(str(name), model) for name, model in estimators.items()]
    named, seen = [], collections.Counter[str]()
    for each in estimators if isinstance(estimators, list | tuple) else ():
        if isinstance(each, list | tuple) and len(each) == 2 and isinstance(each[0], str):
            named.append((each[0], each[1]))
        else:
            seen[name := type(each).__name__.lower()] += 1
            named.append((name if seen[name] == 1 else f"{name}-{seen[name]}", each))
    return named


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class AveragingClassifier(_Averaging, Classifier):
    """Fits several different classifiers, and takes their vote.

    Parameters
    ----------
    estimators : list of models or of (name, model) pairs, optional
        By default a forest, logistic regression and nearest neighbours. minrisk's get the table as
        it is, and a pipeline gets it as it was passed. Others get its numbers in their own units,
        with missing values filled in and categories as indicators.
    weights : list of floats, optional
        Each member's weight. By default they are equal.
    voting : {"soft", "hard"}, default "soft"
        Whether to average the members' probabilities, or count the members that favour each class.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions and the members' tuning. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the default members.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    estimators_ : list
        The fitted members.
    named_estimators_ : dict
        The same, by name.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [("tree", mr.TreeClassifier()), ("knn", mr.KNNClassifier(5))]
    >>> model = mr.AveragingClassifier(members).fit(X, y)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    voting: str = "soft"
    costs: Costs | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class AveragingRegressor(Regressor, _Averaging):
    """Fits several different regressors, and takes their mean.

    Parameters
    ----------
    estimators : list of models or of (name, model) pairs, optional
        By default a forest, linear regression and nearest neighbours. minrisk's get the table as it
        is, and a pipeline gets it as it was passed. Others get its numbers in their own units, with
        missing values filled in and categories as indicators.
    weights : list of floats, optional
        Each member's weight. By default they are equal.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the default members.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    named_estimators_ : dict
        The same, by name.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 6, (300, 1))
    >>> y = np.sin(X[:, 0]) + rng.normal(0, 0.2, 300)
    >>> members = [mr.KernelRegressor(), mr.KNNRegressor()]
    >>> model = mr.AveragingRegressor(members, weights=[2, 1]).fit(X, y)
    >>> model.predict([[1.5], [4.5]]).round(1)
    array([ 1., -1.])
    """
