"""Nearest-neighbour classification and regression."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.base.estimators import Classifier, Regressor
from minrisk.base.tuning import Curve, Tuned
from minrisk.core.costs import decision_losses
from minrisk.core.display import Section
from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.risk import ZERO_ONE
from minrisk.core.setting_checks import first_seed, is_whole, is_word, one_of, refuse, whole_number
from minrisk.core.typing import Array, Costs, TableLike
from minrisk.smoothers.encoded_rows import (
    check_rows,
    coordinates,
    rows_to_test,
)
from minrisk.smoothers.encoding_choice import fit_on_better_encoding
from minrisk.smoothers.neighbours.training_rows import METRICS, TrainingRows, VoteReader
from minrisk.smoothers.response_sums import check_response, estimates_from
from minrisk.smoothers.tuning_curve import Reducer, curve_of, forward_curve, held_out_losses
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding

_MOST_TRIED, _MOST_ROWS_TESTED = 50, 100_000


@dataclasses.dataclass(eq=False, repr=False)
class _NearestNeighbours(Tuned):
    n_neighbors: Any = "cv"
    _: dataclasses.KW_ONLY
    metric: str = "euclidean"
    weights: str = "uniform"
    scale: bool = True
    loss: str | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    def kneighbors(
        self, X: TableLike = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Array, Array] | Array:
        """The distances to each row's nearest training rows, and the numbers of those rows.

        Without X, it is those of each training row of positive weight, itself aside.
        """
        rows = self.neighbourhood_.rows if X is None else self._coordinates(self._matrix(X))
        most = len(self.neighbourhood_.rows) - (X is None)
        k = min(self.n_neighbors_, most) if n_neighbors is None else n_neighbors
        skipped = np.arange(len(rows)) if X is None else np.full(len(rows), -1)
        distances, found = self.neighbourhood_.nearest_rows(
            rows, whole_number("n_neighbors", k, 1, most), skipped, self.n_jobs
        )
        numbers = self.row_numbers_[found]
        return (distances, numbers) if return_distance else numbers

    def _coordinates(self, matrix: Array) -> Array:
        return coordinates(self.encoding_, matrix, self.n_jobs)

    def _fit(self, data: Dataset) -> None:
        fit_on_better_encoding(self, data)

    def _fit_encoded(self, encoding: Encoding, data: Dataset) -> None:
        ks = self._candidates(data)
        self.encoding_: Encoding = encoding
        self.row_numbers_ = np.flatnonzero(data.is_kept)
        self.neighbourhood_: TrainingRows = TrainingRows(
            rows=self._coordinates(data.table.matrix),
            response=data.target.values,
            weights=data.weights,
            n_classes=data.n_classes,
            metric=one_of("metric", self.metric, METRICS),
            by_distance=one_of("weights", self.weights, ("uniform", "distance")) == "distance",
            seed=first_seed(self.random_state),
            is_standardised=bool(self.scale),
        )
        tune = self._leave_one_out if data.times is None else self._test_forward
        self.curves_ = (tune(data, ks),) if len(ks) > 1 else ()
        self.n_neighbors_: int = int(self.curves_[0].value if self.curves_ else ks[0])

    def _candidates(self, data: Dataset) -> Array:
        wanted = self.n_neighbors
        n_rows = int(data.sizes.sum())
        if is_word(wanted, "cv"):
            n_left = n_rows - np.bincount(data.units, data.sizes).max()
            require(n_left > 0 or data.groups is None, "Tuning needs two groups or more.")
            return np.arange(1, 1 + int(np.clip(n_left, 1, _MOST_TRIED)))
        ks = list(wanted) if isinstance(wanted, list | tuple | range | np.ndarray) else [wanted]
        if not (ks and all(is_whole(k, at_least=1) for k in ks)):
            raise refuse("n_neighbors", wanted, "a whole number, a list to choose from, or 'cv'")
        require(max(ks) <= n_rows, f"n_neighbors is {max(ks):,}, but n_samples = {n_rows:,}.")
        return np.array(sorted({*ks}), np.int64)

    def _leave_one_out(self, data: Dataset, ks: Array) -> Curve:
        training = self.neighbourhood_
        tested = rows_to_test(data, _MOST_ROWS_TESTED, self.random_state)

        def vote_at(read_votes: VoteReader, wants_votes: bool) -> Array:
            return training.vote_at(
                read_votes, training.rows[tested], ks, self.n_jobs,
                wants_votes=wants_votes, left_out=tested, groups=data.groups,
            )  # fmt: skip

        def errors(winners: Array, _: Array, numbers: Array) -> Array:
            return decision_losses(data.target.values[tested[numbers], None], winners, None)

        if data.loss.measure == ZERO_ONE:  # the winners are enough, and quicker than the votes
            by_row = vote_at(errors, False)
        else:
            by_row = held_out_losses(
                lambda reduce: vote_at(_vote_reader(reduce, training), True), data, tested
            )
        return curve_of("n_neighbors", ks, by_row, data, tested)

    def _test_forward(self, data: Dataset, ks: Array) -> Curve:
        training = self.neighbourhood_

        def estimate(fold: Fold, reduce: Reducer) -> Array:
            past = dataclasses.replace(
                training,
                rows=training.rows[fold.train],
                response=training.response[fold.train],
                weights=training.weights[fold.train],
            )
            return past.vote_at(
                _vote_reader(reduce, past), training.rows[fold.test], ks, self.n_jobs
            )

        return forward_curve("n_neighbors", ks, estimate, data, _MOST_ROWS_TESTED)

    def _estimate(self, matrix: Array) -> Array:
        training, ks = self.neighbourhood_, np.array([self.n_neighbors_])
        read_votes = _vote_reader(lambda estimates, _: estimates[:, 0], training)
        return training.vote_at(read_votes, self._coordinates(matrix), ks, self.n_jobs)

    def _explain(self) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        training = self.neighbourhood_
        nearest = f"The {self.n_neighbors_:,} nearest of {len(training.rows):,} rows"
        text = f"{nearest}, by {training.metric} distance."
        return [text, *sections], {"n_neighbors": self.n_neighbors_, **facts}

    def _check_learnt(self) -> None:
        super()._check_learnt()
        training = self.neighbourhood_
        self.encoding_.check(self.schema_)
        check_rows(training.rows, training.weights, self.encoding_.n_terms)
        check_response(training.response, len(training.rows), self._n_classes)
        require(
            training.n_classes == self._n_classes
            and training.metric in METRICS
            and is_whole(self.n_neighbors_, at_least=1)
            and self.row_numbers_.shape == (len(training.rows),),
            "its neighbours are not described consistently",
        )


def _vote_reader(reduce: Reducer, training: TrainingRows) -> VoteReader:
    def read_votes(_: Array, votes: Array, numbers: Array) -> Array:
        return reduce(
            votes if training.n_classes else estimates_from(votes, training.response, 0), numbers
        )

    return read_votes


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class KNNClassifier(Classifier, _NearestNeighbours):
    """Predicts a class by the vote of the nearest training rows, which are found exactly.

    Rows that tie for the last places share them. A tied vote is decided at random, the same way
    each time for the same row, and `predict_proba` adds 1e-12 to the winner.

    Parameters
    ----------
    n_neighbors : int, list of ints or "cv", default "cv"
        How many neighbours count. A list is chosen from by leave-one-out, and "cv" stands for 1 to
        50. A row takes as many places as its weight, but never less than one.
    metric : {"euclidean", "manhattan", "cosine"}, default "euclidean"
        How distance is measured.
    weights : {"uniform", "distance"}, default "uniform"
        "distance" weighs each neighbour by one over its distance. Rows at no distance then take all
        the weight.
    scale : bool, default True
        Whether to standardise the numeric columns, and compress their wild values and long tails.
    loss : {"zero-one", "log", "brier", "auc"}, optional
        What tuning minimises. By default, the error rate or the costs.
    costs : {(actual, predicted): cost}, optional
        They drive the decisions and the tuning. Other errors cost 1.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Decides tied votes. Above 100,000 rows, it also picks the 100,000 that tuning tests.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    classes_ : array
        The classes, in sorted order.
    n_neighbors_ : int
        The number of neighbours that is used.
    tuning_ : polars.DataFrame
        Each number that was tried, with its leave-one-out risk.

    Examples
    --------
    >>> import minrisk as mr
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = mr.KNNClassifier(5).fit(X, y)
    >>> model.predict_proba([[6.0, 2.9, 4.9, 1.6]]).round(2)
    array([[0. , 0.4, 0.6]])
    """

    costs: Costs | None = None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class KNNRegressor(Regressor, _NearestNeighbours):
    """Predicts the mean response of the nearest training rows, which are found exactly.

    Rows that tie for the last places share them.

    Parameters
    ----------
    n_neighbors : int, list of ints or "cv", default "cv"
        How many neighbours count. A list is chosen from by leave-one-out, and "cv" stands for 1 to
        50. A row takes as many places as its weight, but never less than one.
    metric : {"euclidean", "manhattan", "cosine"}, default "euclidean"
        How distance is measured.
    weights : {"uniform", "distance"}, default "uniform"
        "distance" weighs each neighbour by one over its distance. Rows at no distance then take all
        the weight.
    scale : bool, default True
        Whether to standardise the numeric columns, and compress their wild values and long tails.
    loss : str, optional
        What tuning minimises: "squared" by default, or "absolute", "squared-log", "poisson" or a
        quantile such as "quantile:0.9".
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    random_state : int or None, default 0
        Above 100,000 rows, it picks the 100,000 that tuning tests.
    n_jobs : int, optional
        How many threads to use. The default is every core that the process may use.

    Attributes
    ----------
    n_neighbors_ : int
        The number of neighbours that is used.
    tuning_ : polars.DataFrame
        Each number that was tried, with its leave-one-out risk.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 6, (300, 1))
    >>> y = np.sin(X[:, 0]) + rng.normal(0, 0.2, 300)
    >>> model = mr.KNNRegressor().fit(X, y)
    >>> model.predict([[1.5], [4.5]]).round(1)
    array([ 0.9, -1. ])
    """
