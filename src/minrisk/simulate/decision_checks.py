"""Checks of the theory of decisions and of training error."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.core.typing import Array
from minrisk.forests.estimators import ForestClassifier
from minrisk.linear.logistic import LogisticRegression
from minrisk.simulate.check_results import ABOUT, ABOVE, AT_LEAST, AT_MOST, BELOW, Claim, Finding
from minrisk.simulate.standard_problems import gaussian_mixture
from minrisk.smoothers.kernels.estimators import KernelClassifier
from minrisk.smoothers.neighbours.estimators import KNNClassifier
from minrisk.trees.estimators import TreeClassifier

_UNEVEN = gaussian_mixture(((0, 0), (1.5, 1.5)), (1, 1.6), (0.6, 0.4))
_N_TEST_ROWS = 50_000


def _learners(costs: Any = None) -> dict[str, Any]:
    kinds = {
        "logistic": LogisticRegression,
        "tree": TreeClassifier,
        "knn": KNNClassifier,
        "kernel": KernelClassifier,
        "forest": ForestClassifier,
    }
    return {name: kind(costs=costs) for name, kind in kinds.items()}


def bayes(
    rng: np.random.Generator, rule: Callable[[Array, Any], Array] = _UNEVEN.bayes_rule
) -> Finding:
    """Losses are counted on drawn labels, so that the true probabilities do not decide it."""
    X, y = _UNEVEN.sample(2000, rng)
    Z, actual = _UNEVEN.sample(_N_TEST_ROWS, rng)
    claims = []
    for name, costs, miss in ("0-1 loss", None, 1), ("a miss costs 4", {(1, 0): 4}, 4):
        losses = np.array([[0, 1], [miss, 0]])
        least = losses[actual, rule(Z, costs)]
        for method, model in _learners(costs).items():
            excess = losses[actual, model.fit(X, y).predict(Z)] - least
            claims.append(Claim.of(f"{method}, {name}", excess, AT_LEAST, 0))
    return Finding("No rule beats the Bayes rule: each one's risk, less the Bayes rule's.", claims)


def plug_in(
    rng: np.random.Generator, decide: Callable[[Array], Array] = lambda chances: chances > 0.5
) -> Finding:
    X, y = _UNEVEN.sample(1000, rng)
    Z = _UNEVEN.test_rows(_N_TEST_ROWS, rng)
    claims = []
    truth = _UNEVEN.regression_function(Z)
    for method, model in _learners().items():
        chances = model.fit(X, y).predict_proba(Z)[:, 1]
        excess = np.abs(2 * truth - 1) * (decide(chances) != (truth > 0.5))
        errors = np.abs(chances - truth)
        claims += [
            Claim.of(f"{method}: excess risk", excess, AT_MOST, 2 * errors.mean()),
            Claim.of(f"{method}: 2 E|error|", 2 * errors, AT_MOST, 2 * np.sqrt(np.mean(errors**2))),
        ]
    return Finding(
        "A plug-in rule's excess risk is at most twice the mean error of its probabilities, and "
        "that at most twice their root mean square error.",
        claims,
    )


def _staircase(steps: Array, labels: Array, n_steps: int) -> Array:
    """By step: how many more errors the label 0 makes than the label 1."""
    return np.bincount(steps, 2 * labels - 1, n_steps)


def training_error(
    rng: np.random.Generator,
    penalty: Callable[[int, int], float] = lambda n_steps, n_rows: 0.4 * (n_steps / n_rows) ** 0.5,
) -> Finding:
    """The class is every rule that is constant on equal steps of x, so its largest gap is exact."""
    n_repeats, n_finest = 400, 256
    chances = np.where(np.arange(n_finest) // (n_finest // 4) % 2, 0.8, 0.2)

    def draw(n_rows: int) -> tuple[Array, Array]:
        places = rng.integers(n_finest, size=n_rows)
        return places, 1 * (rng.random(n_rows) < chances[places])

    def fit(places: Array, labels: Array, n_steps: int) -> tuple[float, float, float]:
        """The best rule's training error and risk, and the largest gap of any rule."""
        seen = _staircase(places * n_steps // n_finest, labels, n_steps) / len(labels)
        true = (2 * chances - 1).reshape(n_steps, -1).sum(axis=1) / n_finest
        gaps = (
            labels.mean()
            - chances.mean()
            - np.array([np.maximum(seen - true, 0).sum(), np.minimum(seen - true, 0).sum()])
        )
        return (
            float(labels.mean() - seen @ (seen > 0)),
            chances.mean() - true @ (seen > 0),
            np.abs(gaps).max(),
        )

    sizes = [2**power for power in range(9)]
    small, large = ([draw(n_rows) for _ in range(n_repeats)] for n_rows in (200, 3200))
    by_sample = [[fit(*sample, size) for size in sizes] for sample in small]
    errors, risks, gaps = np.transpose(by_sample)
    later_gaps = np.array([fit(*sample, 16)[2] for sample in large])
    fixed = [np.mean(labels != (chances[places] > 0.5)) for places, labels in small]
    penalties = np.array([[penalty(size, 200)] for size in sizes])
    unpenalised, penalised = (
        risks[each.argmin(axis=0), np.arange(n_repeats)] for each in (errors, errors + penalties)
    )
    return Finding(
        "A fixed rule's training error is unbiased, and a fitted one's is not. The largest gap "
        "shrinks with the rows and grows with the class, and a penalty restores a good choice.",
        [
            Claim.of("a fixed rule's training error", fixed, ABOUT, 0.2),
            Claim.of("a fitted rule's, 64 steps", errors[6], BELOW, risks[6].mean()),
            Claim.of(
                "largest gap, 16 steps, 200 rows", gaps[4], AT_MOST, np.sqrt(17 * np.log(2) / 400)
            ),
            Claim.of("the same, 3,200 rows", later_gaps, BELOW, gaps[4].mean()),
            Claim.of("the same, 64 steps, 200 rows", gaps[6], ABOVE, gaps[4].mean()),
            Claim.of("risk of the penalised choice", penalised, BELOW, unpenalised.mean()),
        ],
    )
