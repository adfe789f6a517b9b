"""The risk of predictions that are already made."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minrisk.core.costs import cost_matrix
from minrisk.core.errors import listing, require
from minrisk.core.losses import Log, ZeroOne, named_loss
from minrisk.core.risk import HINGE, Risk, mean_and_se
from minrisk.core.setting_checks import is_word
from minrisk.core.typing import Array, Costs, VectorLike
from minrisk.core.weighting import COUNTS, kind_of_weights
from minrisk.tables.frame_columns import as_array, narrowest, read_series
from minrisk.tables.schema import BOOLEAN, NUMBER, loose
from minrisk.tables.targets import (
    FEW_VALUES,
    are_small_codes,
    flatten,
    holds_classes,
    read_groups,
    read_labels,
    read_numbers,
    read_response,
    read_weights,
    require_length,
)


def risk(
    y: VectorLike,
    predicted: VectorLike,
    *,
    costs: Costs | None = None,
    loss: str | None = None,
    classes: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    weighting: str = "auto",
    groups: VectorLike | None = None,
) -> Risk:
    """Measure the mean loss of predictions that you have already made.

    Parameters
    ----------
    y : array
        The actual classes or numbers.
    predicted : array
        The predicted classes or numbers. For some losses, probabilities or scores instead: a column
        for each class or, with two classes, just the second's.
    costs : {(actual, predicted): cost}, optional
        Other errors cost 1, and right answers 0.
    loss : str, optional
        For classes, "zero-one", which is the default and uses the costs. For probabilities, "log",
        "brier" or "auc", whose risk is 1 − AUC. For scores, "hinge" or "auc". For numbers,
        "squared", which is the default, "absolute", "squared-log", "poisson", or a quantile such
        as "quantile:0.9".
    classes : list, optional
        The class of each column of probabilities or scores. By default, those of `y`, sorted.
    sample_weight : array, optional
        A weight for each row. A count of 3 stands for three rows.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        Whether `sample_weight` holds counts of rows or sampling weights. "auto" goes by its values.
    groups : array, optional
        A label for each row. Rows of one group are not taken as independent.

    Returns
    -------
    Risk
        The mean loss as `risk`, and its standard error as `se`.

    Examples
    --------
    >>> import minrisk as mr
    >>> actual = ["no", "no", "yes", "yes", "yes"]
    >>> predicted = ["no", "yes", "yes", "yes", "no"]
    >>> print(mr.risk(actual, predicted))
    Error rate: 0.40 ± 0.24 (± SE)
    >>> round(mr.risk(actual, [0.1, 0.6, 0.8, 0.9, 0.4], loss="log").risk, 3)
    0.453
    """
    loss = likely_loss(y, predicted, costs) if loss is None else loss
    judge = None if is_word(loss, "hinge") else named_loss(loss)
    require(costs is None or loss == "zero-one", f"Costs are for classes, not for the {loss} loss.")
    if judge is None:
        losses = _hinge_losses(*_read_scores(y, predicted, classes, are_probabilities=False))
    elif isinstance(judge, ZeroOne):
        labels, actual, guessed = shared_codes(y, predicted, costs)
        judge = ZeroOne(cost_matrix(costs, labels))
        losses = judge.of_decisions(actual, guessed)
    elif judge.is_for_classes:
        actual, scores = _read_scores(y, predicted, classes, are_probabilities=loss != "auc")
        weights = read_weights(sample_weight, len(actual))
        require(
            loss != "auc" or np.ptp(actual[weights > 0]), "AUC needs rows of two classes or more."
        )
        losses = (Log(floor=0) if loss == "log" else judge).by_row(actual, scores, weights)
    else:
        actual, estimates = read_response(y).values, read_response(predicted, "predicted").values
        require_length(estimates, len(actual), "predicted")
        judge.check(actual)
        losses = judge.by_row(actual, estimates[:, None], np.ones(len(actual)))
    return risk_of(
        losses, HINGE if judge is None else judge.measure, sample_weight, weighting, groups
    )


def likely_loss(y: VectorLike, predicted: VectorLike, costs: Costs | None) -> str:
    return "zero-one" if costs is not None or _are_labels(y, predicted) else "squared"


def _hinge_losses(actual: Array, scores: Array) -> Array:
    """Above two classes, it is Crammer and Singer's."""
    is_own = actual[:, None] == np.arange(scores.shape[1])
    return np.maximum(0, 1 + np.where(is_own, -np.inf, scores).max(axis=1) - scores[is_own])


def _read_scores(
    y: VectorLike, predicted: Any, classes: VectorLike | None, are_probabilities: bool
) -> tuple[Array, Array]:
    """Each row's class as the number of its column, and rows × classes."""
    target = read_labels(y)
    given = as_array(predicted, "predicted")
    assert target.classes is not None
    present = target.classes.tolist()
    labels = present if classes is None else np.asarray(classes, object).tolist()
    require(
        given.dtype.kind in "biuf" and given.ndim in (1, 2) and not np.isnan(given).any(),
        "predicted must hold numbers, with none missing.",
    )
    scores = given.astype(float)
    if scores.ndim == 1 or scores.shape[1] < len(labels) == 2:
        scores = np.c_[1 - scores if are_probabilities else np.zeros_like(scores), scores]
    require_length(scores, len(target.values), "predicted")
    require(
        scores.shape[1] == len(labels) and {*present} <= {*labels},
        f"predicted is for {scores.shape[1]} classes, and y holds {listing(present)}. "
        "Say which they are, with classes=.",
    )
    places = np.array([labels.index(label) for label in present])
    require(
        not are_probabilities
        or (scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-4)),
        "This loss takes probabilities, which sum to 1 in each row.",
    )
    return places[target.values], scores


def risk_of(
    losses: Array,
    measure: str,
    sample_weight: VectorLike | None,
    weighting: str,
    groups: VectorLike | None,
) -> Risk:
    require(len(losses), "There are no rows to assess.")
    weights = read_weights(sample_weight, len(losses))
    numbers = read_groups(groups, len(losses))
    if np.isinf(losses[weights > 0]).any():
        return Risk(np.inf, np.nan, measure)
    losses = np.where(weights > 0, losses, 0)
    as_copies = kind_of_weights(weights, weighting) == COUNTS
    return Risk(*mean_and_se(losses, weights, numbers, as_copies=as_copies), measure)


def _are_labels(y: VectorLike, predicted: VectorLike) -> bool:
    """Whole numbers can be either. Guess only where the evidence is plain, or it cannot matter."""
    actual = read_series(flatten(y, "y"))
    guessed = read_series(flatten(predicted, "predicted"))
    if not {actual.kind, guessed.kind} <= {NUMBER, BOOLEAN}:
        return True
    if are_small_codes(actual.values, FEW_VALUES) and are_small_codes(guessed.values, FEW_VALUES):
        return True
    truth, guess = (
        read_numbers(each.values, what) for each, what in ((actual, "y"), (guessed, "predicted"))
    )
    require_length(guess, len(truth), "predicted")
    if (truth % 1).any() or (guess % 1).any():
        return False
    is_known = np.isin(guess, truth)
    has_few_values = holds_classes(truth)
    if guessed.values.dtype.kind != "f":  # no regressor predicts integers
        is_plain = 2 * is_known.sum() >= len(guess) or has_few_values
    elif actual.values.dtype.kind != "f" or 2 * len(np.unique(truth)) > len(truth):
        return False
    else:
        is_plain = has_few_values and is_known.all()
    require(
        is_plain or (np.abs(truth - guess) <= 1).all(),
        "These whole numbers could be classes or amounts: pass loss='zero-one' or loss='squared'.",
    )
    return True


def shared_codes(
    y: VectorLike, predicted: VectorLike, costs: Costs | None, classes: VectorLike = ()
) -> tuple[Array, Array, Array]:
    """One sorted list of classes, and both vectors as indices into it.

    A small batch may lack a class that the costs name, so that is an error only if the name is
    another spelling of a label, or is paired with none that is here.
    """
    actual, guessed = read_labels(y), read_labels(predicted, "predicted")
    assert actual.classes is not None and guessed.classes is not None
    require_length(guessed.values, len(actual.values), "predicted")
    of_y, of_predicted = actual.classes.tolist(), guessed.classes.tolist()
    labels = {*of_y, *of_predicted, *np.asarray(classes, object).tolist()}
    require(
        len({isinstance(label, str) for label in labels}) <= 1,
        f"y holds {listing(of_y)}, but predicted holds {listing(of_predicted)}.",
    )
    here = set(labels)
    spellings = {loose(str(label)) for label in labels}
    for pair in costs if isinstance(costs, Mapping) else ():
        if (
            isinstance(pair, tuple)
            and here & {*pair}
            and len({isinstance(x, str) for x in pair}) == 1
        ):
            labels |= {label for label in pair if loose(str(label)) not in spellings}
    place = {label: index for index, label in enumerate(sorted(labels))}
    return (
        narrowest(np.array(list(place), object)),
        np.array([place[label] for label in of_y], np.intp)[actual.values],
        np.array([place[label] for label in of_predicted], np.intp)[guessed.values],
    )
