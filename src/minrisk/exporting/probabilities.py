"""Small steps between scores, probabilities and decisions, which several families share."""

import numpy as np

from minrisk.core.costs import TIED
from minrisk.core.typing import Array
from minrisk.exporting.graph_builder import Value, side_by_side


def normalised(amounts: Value) -> Value:
    return amounts / amounts.sum(keepdims=True)


def shares_of_fits(fits: Value, n_classes: int, most: float = np.inf) -> Value:
    """From a regression for each class, or for two classes just the second."""
    fits = (with_complement(fits) if n_classes == 2 else fits).clip(0, most)
    return normalised((fits.sum(keepdims=True) > 0).choose(fits, 1))


def with_complement(second: Value) -> Value:
    return side_by_side([1 - second, second])


def logistic(scores: Value) -> Value:
    """Unlike a runtime's Sigmoid, it keeps its digits in the lower tail."""
    return (1 + (scores * -1).at_most(700).exp()).apply("Reciprocal")


def for_every_class(by_present: Value, present: Array, n_classes: int) -> Value:
    """With 0 for the classes that had no rows."""
    places = np.full(n_classes, len(present))
    places[present] = np.arange(len(present))
    return side_by_side([by_present, by_present.for_each_row([0])]).take(places)


def certain_of(choices: Value, n_classes: int) -> Value:
    """From each row's class, as an index, to a probability of 1 for it."""
    return (abs(choices.as_double().with_axis() - np.arange(n_classes)) < 0.5).as_double()


def bayes_rule(probabilities: Value, costs: Array | None) -> Value:
    """As in `core/costs.py`."""
    if costs is None:
        return probabilities.argmax()
    expected = probabilities @ costs
    least = expected.apply("ReduceMin", np.array([1]))
    return (expected <= least + least * TIED).as_double().argmax()
