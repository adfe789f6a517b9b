"""Bagging: the average of one learner over resamples."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import clone

from minrisk.base.dask_client_setting import Clustered
from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.combine.ensemble_members import Member, checked, takes_the_source
from minrisk.combine.ensemble_vote import Ensemble
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.executor import run_tasks
from minrisk.core.running.memory_guard import count_that_fits
from minrisk.core.setting_checks import flag, generator
from minrisk.core.typing import Costs
from minrisk.forests.out_of_bag import out_of_bag_report, require_out_of_bag, score_out_of_bag
from minrisk.forests.sampling import row_sampler
from minrisk.forests.split_rule import count_columns
from minrisk.tables.dataset import Dataset
from minrisk.trees.estimators import TreeClassifier, TreeRegressor

_WORK_A_CELL = 10
_LEAST_BYTES_A_MEMBER = 2000


@dataclasses.dataclass(eq=False, repr=False)
class _Bagging(Ensemble, Clustered):
    estimator: Any = None
    n_estimators: int = 50
    _: dataclasses.KW_ONLY
    max_samples: float | None = None
    max_features: float | str | None = None
    bootstrap: bool = True
    oob_score: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    client: Any = None

    @single_threaded_blas()
    def _fit(self, data: Dataset) -> None:
        default = (TreeClassifier if data.n_classes else TreeRegressor)(prune=None)
        given = default if self.estimator is None else self.estimator
        model = checked("estimator", given, data)
        n_columns = self._n_columns
        n_members = count_that_fits("n_estimators", self.n_estimators, 1, _LEAST_BYTES_A_MEMBER)
        resampling = row_sampler(data, self.bootstrap, self.max_samples)
        n_drawn = count_columns(self.max_features, n_columns)
        require(
            n_drawn == n_columns or not takes_the_source(model),
            "A pipeline picks its own columns, so max_features must be None.",
        )
        if wants_oob := flag("oob_score", self.oob_score):
            require_out_of_bag(resampling)
        self._set_vote([model], np.ones(n_members))
        self.seeds_ = generator(self.random_state).integers(2**63, size=n_members)

        def fit(seed: int) -> Member:
            rng, own = generator(seed), clone(model)
            for name in own.get_params():
                if name.split("__")[-1] == "random_state":
                    own.set_params(**{name: int(rng.integers(2**31))})
                elif name == "n_jobs" and isinstance(own, Model):  # each member has a thread
                    own.set_params(n_jobs=1)
            return Member.fit(
                own, data, resampling.counts(seed), np.sort(rng.permutation(n_columns)[:n_drawn])
            )

        work = n_members * len(data) * n_drawn * _WORK_A_CELL
        self.members_ = tuple(
            run_tasks(
                fit,
                self.seeds_.tolist(),
                n_jobs=self.n_jobs,
                work=work,
                label="Bagging",
                client=self.client,
            )
        )
        if wants_oob:
            sums, n_voters = np.zeros((len(data), max(1, data.n_classes))), np.zeros(len(data))
            for seed, member in zip(self.seeds_.tolist(), self.members_, strict=True):
                if len(out := np.flatnonzero(resampling.counts(seed) == 0)):
                    sums[out] += self._vote_of(member, data.table.take(out))
                    n_voters[out] += 1
            self.oob_prediction_, self.oob_risk_, self.oob_se_ = score_out_of_bag(
                sums / np.where(n_voters, n_voters, np.nan)[:, None], data, self.is_plurality_
            )

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        out_of_bag, risks = out_of_bag_report(self)
        name = type(self.members_[0].model).__name__
        text = f"The average of {len(self.members_):,} fits of {name}.{out_of_bag}"
        return [text], {"n_members": len(self.members_), "member": name, **risks}


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BaggingClassifier(_Bagging, Classifier):
    """Fits one classifier to many resamples of the rows, and takes their vote.

    Parameters
    ----------
    estimator : estimator, optional
        Any classifier, and by default an unpruned tree. minrisk's get the table as it is, and a
        pipeline gets it as it was passed. Others get its numbers in their own units, with missing
        values filled in and categories as indicators.
    n_estimators : int, default 50
        The number of members.
    max_samples : int, or float for a share, optional
        How many rows or groups are drawn for each member, as for a forest.
    max_features : int, float for a share, "sqrt" or "log2", optional
        How many columns each member is given. By default, all.
    bootstrap : bool, default True
        Whether rows are drawn with replacement.
    oob_score : bool, default False
        Whether to work out `oob_prediction_`, `oob_risk_` and `oob_se_`.
    voting : {"soft", "hard"}, default "soft"
        Whether to average the members' probabilities, or count the members that favour each class.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions, the out-of-bag risk and the members' tuning. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the resamples and the members.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.
    client : distributed.Client, optional
        A Dask cluster to fit the members on.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    estimators_ : list
        The fitted members.
    oob_prediction_ : array
        Each training row's estimate from the members that left it out, or NaN if none did.
    oob_risk_, oob_se_ : float
        The risk of those predictions, and its standard error.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = mr.BaggingClassifier(oob_score=True).fit(X, y)
    >>> round(model.oob_risk_, 2)
    0.05
    """

    voting: str = "soft"
    costs: Costs | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class BaggingRegressor(Regressor, _Bagging):
    """Fits one regressor to many resamples of the rows, and takes their mean.

    Parameters
    ----------
    estimator : estimator, optional
        Any regressor, and by default an unpruned tree. minrisk's get the table as it is, and a
        pipeline gets it as it was passed. Others get its numbers in their own units, with missing
        values filled in and categories as indicators.
    n_estimators : int, default 50
        The number of members.
    max_samples : int, or float for a share, optional
        How many rows or groups are drawn for each member, as for a forest.
    max_features : int, float for a share, "sqrt" or "log2", optional
        How many columns each member is given. By default, all.
    bootstrap : bool, default True
        Whether rows are drawn with replacement.
    oob_score : bool, default False
        Whether to work out `oob_prediction_`, `oob_risk_` and `oob_se_`.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the resamples and the members.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.
    client : distributed.Client, optional
        A Dask cluster to fit the members on.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    oob_prediction_ : array
        Each training row's estimate from the members that left it out, or NaN if none did.
    oob_risk_, oob_se_ : float
        The risk of those predictions, and its standard error.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 6, (300, 1))
    >>> y = np.sin(X[:, 0]) + rng.normal(0, 0.2, 300)
    >>> model = mr.BaggingRegressor(mr.KNNRegressor(10), 20).fit(X, y)
    >>> model.predict([[1.5], [4.5]]).round(1)
    array([ 1., -1.])
    """
