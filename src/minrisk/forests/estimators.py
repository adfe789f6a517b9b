"""Random forests for classes and for numbers."""

import dataclasses

from minrisk.base.estimators import Classifier, Regressor
from minrisk.core.setting_checks import one_of
from minrisk.core.typing import Costs
from minrisk.forests.shared_fitting import RandomForest


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ForestClassifier(Classifier, RandomForest):
    """A random forest: the average of many classification trees, each grown on a resample.

    A setting that is given as "oob" is chosen by out-of-bag risk.

    Parameters
    ----------
    n_estimators : int, default 100
        How many trees to grow.
    criterion : {"gini", "entropy", "misclassification"}, default "gini"
        The impurity that each split lowers.
    max_features : int, float for a share, "sqrt", "log2", None for all, or "oob", default "sqrt"
        How many columns are drawn as candidates for a split.
    feature_draw : {"split", "tree"}, default "split"
        Whether they are drawn anew for each split, or once for each tree.
    bootstrap : bool, default True
        Whether a tree's rows are drawn with replacement. With `groups`, whole groups are drawn.
    max_samples : int, float for a share, or "oob", optional
        How many rows or groups are drawn. By default, as many as there are.
    max_depth, min_samples_leaf, min_samples_split, max_leaf_nodes
        As for `TreeClassifier`, or "oob". Sizes count the copies of a row in a tree's sample.
    voting : {"soft", "hard"}, default "soft"
        Whether to average the leaves' class shares, or count the trees that favour each class.
    oob_score : bool, default False
        Whether to work out `oob_prediction_`, `oob_risk_` and `oob_se_`.
    loss : {"zero-one", "log", "brier", "auc"}, optional
        What tuning minimises, and `oob_risk_` measures. By default, the error rate or the costs.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions, the tuning and the out-of-bag risk. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Seeds the draws of rows and columns.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.
    client : distributed.Client, optional
        A Dask cluster to grow the trees on.

    Attributes
    ----------
    classes_ : array
        The classes, in the order of `predict_proba`'s columns.
    feature_importances_ : array
        Each column's share of the fall in impurity.
    oob_prediction_ : array
        Each training row's probabilities from the trees that left it out, or NaN if none did.
    oob_risk_, oob_se_ : float
        The risk of those predictions, and its standard error.
    tuning_ : polars.DataFrame
        Each value that was tried for a setting, with its out-of-bag risk.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = mr.ForestClassifier(oob_score=True).fit(X, y)
    >>> forest.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    >>> round(forest.oob_risk_, 2)
    0.05
    """

    criterion: str = "gini"
    max_features: float | str | None = "sqrt"
    min_samples_leaf: float | str = 1
    voting: str = "soft"
    costs: Costs | None = None

    @property
    def _votes_hard(self) -> bool:
        return one_of("voting", self.voting, ("soft", "hard")) == "hard"


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ForestRegressor(Regressor, RandomForest):
    """A random forest: the average of many regression trees, each grown on a resample.

    Parameters
    ----------
    criterion : "squared_error"
        The impurity that each split lowers.
    max_features : int, float for a share, "sqrt", "log2", None for all, or "oob", default 1/3
        How many columns are drawn as candidates for a split.
    min_samples_leaf : int, float for a share of the rows, or "oob", default 5
        The least size of a leaf.
    loss : {"squared", "absolute", "squared-log", "poisson", "quantile:0.9"}, optional
        What tuning minimises, and `oob_risk_` measures. By default, the squared error.
    n_estimators, feature_draw, bootstrap, max_samples, max_depth, min_samples_split, max_leaf_nodes
        How the trees are grown, as for `ForestClassifier`.
    oob_score, weighting, random_state, n_jobs, client
        As for `ForestClassifier`.

    Attributes
    ----------
    feature_importances_, oob_prediction_, oob_risk_, oob_se_, tuning_
        As for `ForestClassifier`, with a mean for each row in the place of probabilities.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> mr.ForestRegressor().fit(X, y).predict(X[:3]).round()
    array([181.,  82., 162.])
    """

    criterion: str = "squared_error"
    max_features: float | str | None = 1 / 3
    min_samples_leaf: float | str = 5
