"""Gives any model conformal intervals or sets."""

import copy
import dataclasses
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from minrisk.assess.cross_validation import predicts_classes
from minrisk.assess.row_times import read_times
from minrisk.assess.scoring.conformal_scores import learn_conformal
from minrisk.base.estimators import Model
from minrisk.base.model_adapter import estimates_of, fit_copy, graded_estimates_of, opaque_table
from minrisk.combine.calibrated import CalibratedClassifier, CalibratedRegressor
from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.running.executor import run_in_turn
from minrisk.core.setting_checks import is_whole, is_word
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.core.weighting import AUTO
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import (
    read_known_labels,
    read_labels,
    read_response,
)

#: No more folds are run once so many rows, and so many of each class, have been held out.
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 5000, 500


def conformal(
    model: Any,
    X: TableLike,
    y: VectorLike,
    *,
    cv: Any = 5,
    sample_weight: VectorLike | None = None,
    weighting: str = "auto",
    groups: VectorLike | None = None,
    time: VectorLike | None = None,
    random_state: Any = 0,
) -> Any:
    """A fitted copy of a model, with `prediction_interval` or, for classes, `prediction_set`.

    They are learnt from its errors in cross-validation. The models of `compare` have them already.

    Parameters
    ----------
    model : one of minrisk's models, or any with scikit-learn's interface
        If it is fitted, the copy predicts as it does. Otherwise the copy is fitted to X and y.
    X, y : a table and its target
        The training rows, unless `cv` is "prefit".
    cv : int, splitter, (train, test) pairs or "prefit"
        "prefit" says that the model is fitted and never saw these rows. Nothing is then refitted.
    sample_weight, weighting : as for `risk`
        The level is then a share of the weight.
    groups : vector, optional
        Each group stays in one fold, so that the level holds for rows of new groups.
    time : vector of dates or numbers, optional
        Each fold is tested on a period after training on the earlier rows.
    random_state : int or None
        Seeds the folds.

    Returns
    -------
    model
        Of the same class. Another library's comes as the `estimator_` of a `CalibratedRegressor`
        or `CalibratedClassifier` that changes none of its estimates.

    Examples
    --------
    >>> import minrisk as mr
    >>> X, y = [[x] for x in range(99)], [x + (-1) ** x for x in range(99)]
    >>> model = mr.conformal(mr.LinearRegression(), X, y)
    >>> model.prediction_interval([[50]], 0.9).round().tolist()
    [[49.0, 53.0]]
    """
    is_class, is_fitted = predicts_classes(model), _is_fitted(model)
    require(is_fitted or not is_word(cv, "prefit"), 'With cv="prefit", the model must be fitted.')
    has_columns = isinstance(model, Model) or len(getattr(X, "shape", ())) == 2
    if isinstance(model, Model) and is_fitted:
        require(
            is_word(cv, "prefit") or all(each.words is None for each in model.schema_.origins),
            "The model learnt to score its text from its training rows, so they cannot test it. "
            'Give it other rows, with cv="prefit".',
        )
        data = model._read_again(X, y, sample_weight, groups, weighting)
    else:
        read = read_labels if is_class else read_response
        target = (
            read_known_labels(y, np.sort(model.classes_)) if is_class and is_fitted else read(y)
        )
        table = X if has_columns else opaque_table(X)
        data = Dataset.read(table, target, None, sample_weight, groups, keep_sparse=True)
        data = data.weighed(getattr(model, "weighting", AUTO) if weighting == AUTO else weighting)
    if time is not None:
        require(is_whole(cv, at_least=2) or is_word(cv, "prefit"), "With time, cv must be a count.")
        times = read_times(time, data.is_kept)
        require(not np.isnan(times).any(), "time must hold a date or a number for every row.")
        data = dataclasses.replace(data, times=times)
    if isinstance(model, Model):
        bounded = copy.copy(model) if is_fitted else fit_copy(model, data)._summarise(data)
    else:
        bounded = _wrapped(model if is_fitted else fit_copy(model, data), data)
        bounded = bounded._summarise(data) if has_columns else bounded
    by_fold, folds = held_out_estimates(model, data, cv, random_state)
    bounded.conformal_ = learn_conformal(bounded, data, by_fold, folds, has_columns)
    return bounded


def held_out_estimates(
    model: Any, data: Dataset, cv: Any, random_state: Any
) -> tuple[list[Array], list[Fold]]:
    """By fold, for as many folds as a quantile needs."""
    classes = data.target.classes

    def estimates(fitted: Any, rows: Array) -> Array:
        table = data.table.take(rows)
        if classes is None:
            return estimates_of(fitted, table, None)
        return graded_estimates_of(fitted, table, classes)

    def test(fold: Fold) -> Array:
        return estimates(fit_copy(model, data.take(fold.train)), fold.test)

    if is_word(cv, "prefit"):
        rows = np.arange(len(data))
        return [estimates(model, rows)], [Fold(rows[:0], rows)]
    folds = data.folds(cv, random_state)
    if data.times is None and data.groups is None:  # periods and groups differ, so all are wanted
        folds = _enough_of(folds, data)
    return run_in_turn(test, folds, None, "Measuring errors"), folds


def _enough_of(folds: list[Fold], data: Dataset) -> list[Fold]:
    is_tested = np.zeros(len(data), bool)
    for count, fold in enumerate(folds, 1):
        is_tested[fold.test] = True
        is_short = is_tested.sum() < _ENOUGH_ROWS
        if data.n_classes:
            counts = np.bincount(data.target.values[is_tested], minlength=data.n_classes)
            is_short |= counts.min() < _ENOUGH_OF_A_CLASS
        if not is_short:
            return folds[:count]
    return folds


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _wrapped(fitted: Any, data: Dataset) -> Model:
    wrapper = (CalibratedClassifier if data.n_classes else CalibratedRegressor)(fitted)
    return wrapper._fit_uncorrected(data, lambda *_: fitted)
