"""The risk of predictions that are already made."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minrisk.core.costs import cost_matrix, decision_losses
from minrisk.core.errors import listing, require
from minrisk.core.risk import COSTS, HINGE, LOG, SQUARED, ZERO_ONE, Risk, mean_and_se
from minrisk.core.settings import one_of
from minrisk.core.typing import Array, Costs, VectorLike
from minrisk.tables.schema import BOOLEAN, NUMBER, loose
from minrisk.tables.series import as_array, narrowest, read_series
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

LOSSES = ("zero-one", "squared", "log", "hinge")


def risk(
    y: VectorLike,
    predicted: VectorLike,
    *,
    costs: Costs | None = None,
    loss: str | None = None,
    classes: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    groups: VectorLike | None = None,
) -> Risk:
    """The mean loss of these predictions, as `.risk`, with its standard error, `.se`.

    Parameters
    ----------
    y, predicted : labels, or numbers
    costs : {(actual, predicted): cost}, optional
        Other errors cost 1, and right answers 0.
    loss : {"zero-one", "squared", "log", "hinge"}, optional
        By default, labels have the 0-1 loss or the costs, and numbers the squared loss. "log" takes
        probabilities, and "hinge" scores: rows × classes or, for two classes, the second's.
    classes : labels, optional
        What those columns stand for. By default, the labels of y in order.
    sample_weight : a weight of 3 is three rows
    groups : rows of one group are not taken as independent
    """
    loss = loss_for(y, predicted, costs) if loss is None else one_of("loss", loss, LOSSES)
    require(costs is None or loss == "zero-one", f"Costs are for classes, not for the {loss} loss.")
    if loss in ("log", "hinge"):
        losses = _losses_of_scores(y, predicted, classes, loss == "log")
        return risk_of(losses, LOG if loss == "log" else HINGE, sample_weight, groups)
    if loss == "squared":
        actual = read_response(y).values
        guessed = read_response(predicted, "predicted").values
        require_length(guessed, len(actual), "predicted")
        return risk_of((actual - guessed) ** 2, SQUARED, sample_weight, groups)
    labels, actual, guessed = shared_codes(y, predicted, costs)
    losses = decision_losses(actual, guessed, cost_matrix(costs, labels))
    return risk_of(losses, ZERO_ONE if costs is None else COSTS, sample_weight, groups)


def loss_for(y: VectorLike, predicted: VectorLike, costs: Costs | None) -> str:
    return "zero-one" if costs is not None or _are_labels(y, predicted) else "squared"


def _losses_of_scores(
    y: VectorLike, predicted: Any, classes: VectorLike | None, is_log: bool
) -> Array:
    """Above two classes, the hinge is Crammer and Singer's."""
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
        scores = np.c_[1 - scores if is_log else np.zeros_like(scores), scores]
    require_length(scores, len(target.values), "predicted")
    require(
        scores.shape[1] == len(labels) and {*present} <= {*labels},
        f"predicted is for {scores.shape[1]} classes, and y holds {listing(present)}. "
        "Say which they are, with classes=.",
    )
    places = np.array([labels.index(label) for label in present])
    is_own = places[target.values, None] == np.arange(len(labels))
    if not is_log:
        return np.maximum(0, 1 + np.where(is_own, -np.inf, scores).max(axis=1) - scores[is_own])
    require(
        scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-4),
        "The log loss takes probabilities, which sum to 1 in each row.",
    )
    with np.errstate(divide="ignore"):
        return -np.log(scores[is_own])


def risk_of(
    losses: Array, measure: str, sample_weight: VectorLike | None, groups: VectorLike | None
) -> Risk:
    require(len(losses), "There are no rows to assess.")
    weights = read_weights(sample_weight, len(losses))
    numbers = read_groups(groups, len(losses))
    if np.isinf(losses[weights > 0]).any():
        return Risk(np.inf, np.nan, measure)
    losses = np.where(weights > 0, losses, 0)
    return Risk(*mean_and_se(losses, weights, numbers, as_copies=True), measure)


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
