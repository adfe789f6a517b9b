"""Sums up free text as a ridge model's scores, which any method can then take as numbers.

The other columns are fitted beside the words, and then left out of the score. What they explain
would otherwise be noise in the words' weights.

A row that the ridge model was fitted to would get a score that already knows its target, and a
method would learn to trust it too far. So each such row is scored by a fit to the other rows.
"""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer

from minrisk.assess.skewness import is_positive_and_skewed
from minrisk.core.typing import Array
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.tables.dataset import Dataset
from minrisk.tables.derived.hashed_words import WordWeights, tf_idf
from minrisk.tables.encoding import FEW_LEVELS, Encoding

_PENALTIES = np.array([10, 3, 1, 0.3, 0.1, 0.03])
_N_FOLDS, _N_TUNING_FOLDS = 5, 3
_LEAST_ROWS = 2 * _N_FOLDS
_LEAST_TEXTS_A_WORD, _ROWS_A_TERM = 2, 5
#: These bound the time taken and the size of the model's file.
_MOST_ROWS, _MOST_BUCKETS, _MOST_COEFFICIENTS = 100_000, 100_000, 1_000_000
_MOST_CELLS = 5_000_000


def learn_text_scores(counts: Any, data: Dataset, rows: Array) -> tuple[WordWeights, Array]:
    """The weights that these rows teach, and every row's scores. `counts` has every row's words.

    `data` has the other columns. Numbers and two classes get one score, and more classes one each.
    """
    n_scores = data.n_classes if data.n_classes > 2 else 1
    rows = rows[np.diff(counts.indptr)[rows] > 0]
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
    buckets = _common_buckets(counts[rows], min(_MOST_BUCKETS, _MOST_COEFFICIENTS // n_scores))
    if len(buckets) == 0 or len(rows) < _LEAST_ROWS:
        words = WordWeights(buckets[:0], np.zeros(0), np.zeros((0, n_scores)))
        return words, words.scores(counts)

    training = _for_cross_fitting(data.take(rows))
    idf = TfidfTransformer().fit(counts[rows][:, buckets]).idf_
    text = tf_idf(counts[rows], buckets, idf)
    features = scipy.sparse.hstack([text, _other_terms(training)], format="csr")
    coefficients, penalty = _fit_ridge(features, training, _PENALTIES)
    words = WordWeights(buckets, idf, coefficients[: len(buckets)].copy())
    scores = words.scores(counts)
    for fold in training.folds(_N_FOLDS, 0):
        coefficients, _ = _fit_ridge(features[fold.train], training.take(fold.train), penalty)
        scores[rows[fold.test]] = text[fold.test] @ coefficients[: len(buckets)]
    return words, scores


def _common_buckets(counts: Any, most: int) -> Array:
    """A word that only one text has teaches nothing, and might give that text away."""
    buckets, n_texts = np.unique(counts.indices, return_counts=True)
    commonest = np.argsort(-n_texts, kind="stable")[:most]
    return np.sort(buckets[commonest[n_texts[commonest] >= _LEAST_TEXTS_A_WORD]])


def _other_terms(data: Dataset) -> Any:
    """None of them, if they are so many that they would swamp the words or be slow."""
    encoding = Encoding.learn(data.table, data.weights, most_levels=FEW_LEVELS)
    if not 0 < encoding.n_terms <= min(len(data) / _ROWS_A_TERM, _MOST_CELLS / len(data)):
        return scipy.sparse.csr_array((len(data), 0))
    return scipy.sparse.csr_array(encoding.apply(data.table.matrix))


def _for_cross_fitting(data: Dataset) -> Dataset:
    """Forward folds would leave the earliest rows unscored, so whole periods are held out."""
    data = data.in_blocks_of_time()
    if data.groups is not None and data.n_units < _N_TUNING_FOLDS:
        data = dataclasses.replace(data, groups=None)
    if not data.n_classes and is_positive_and_skewed(data.target.values):
        data = data.with_response(np.log(data.target.values))
    return dataclasses.replace(data, times=None)


def _fit_ridge(features: Any, data: Dataset, penalties: Any) -> tuple[Array, float]:
    """The coefficients, as features × scores, and the penalty that was chosen."""
    rows = features, data.target, data.weights, data.groups
    settings: dict[str, Any] = {"scale": False, "cv": _N_TUNING_FOLDS, "weighting": data.weighting}
    if data.n_classes:
        classifier = LogisticRegression(penalty="l2", C=1 / penalties, **settings).fit(*rows)
        penalty = max(1 / classifier.C_, _PENALTIES[-1])  # with one class, C is infinite
        return classifier.coef_.T, penalty
    regressor = LinearRegression(penalty="l2", alpha=penalties, **settings).fit(*rows)
    return regressor.coef_[:, None], regressor.alpha_
