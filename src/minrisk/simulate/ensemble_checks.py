"""Checks of the theory of forests, averaging and the bootstrap."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.assess.bootstrap.resampling import bootstrap
from minrisk.core.typing import Array
from minrisk.forests.centred import CentredForestRegressor
from minrisk.forests.estimators import ForestRegressor
from minrisk.simulate.check_results import ABOUT, AT_MOST, BELOW, Claim, Finding
from minrisk.simulate.problems import RegressionProblem
from minrisk.simulate.standard_problems import additive, sparse

_N_RELEVANT = 2
_LEAF_EXPONENT = 4 * _N_RELEVANT * math.log(2) / (4 * _N_RELEVANT * math.log(2) + 3)


def _errors(
    problem: RegressionProblem,
    make: Callable[[int], Any],
    sizes: Array,
    n_repeats: int,
    rng: np.random.Generator,
) -> Array:
    """Repeats × sizes of squared errors."""

    def error(n_rows: int) -> float:
        model = make(n_rows).set_params(random_state=int(rng.integers(2**31)))
        model.fit(*problem.sample(n_rows, rng))
        return problem.excess_risk(model, n_rows=2000, random_state=rng).risk

    return np.array([[error(int(n_rows)) for n_rows in sizes] for _ in range(n_repeats)])


def _centred_forest(n_rows: int) -> Any:
    depth = round(_LEAF_EXPONENT * math.log2(n_rows))
    return CentredForestRegressor(depth, columns=range(_N_RELEVANT), n_estimators=30)


def centred_forest(
    rng: np.random.Generator, make: Callable[[int], Any] = _centred_forest
) -> Finding:
    sizes, claims = np.round(2 ** (np.arange(5, 10) / _LEAF_EXPONENT)), []  # whole depths
    for n_columns in 2, 50:
        errors = _errors(sparse(n_columns, _N_RELEVANT), make, sizes, 10, rng)
        slopes = np.polyfit(np.log(sizes), np.log(errors).T, 1)[0]
        claims.append(Claim.of(f"{n_columns} columns", slopes, AT_MOST, _LEAF_EXPONENT - 1))
    return Finding(
        "Biau (2012): a centred forest that cuts the 2 columns that matter has an error that falls "
        "at least as fast as this power of n, however many columns there are.",
        claims,
    )


def _subsampled_forest(n_rows: int) -> Any:
    return ForestRegressor(
        50,
        bootstrap=False,
        max_samples=0.5,
        max_features=None,
        min_samples_leaf=1,
        max_leaf_nodes=round(2 * n_rows**0.5),
    )


def consistency(
    rng: np.random.Generator, make: Callable[[int], Any] = _subsampled_forest
) -> Finding:
    sizes = 250 * 4 ** np.arange(4)
    errors = _errors(additive(), make, sizes, 8, rng)
    claims = [
        Claim.of(f"squared error, {n_rows:,} rows", now, BELOW, before.mean())
        for n_rows, now, before in zip(sizes[1:], errors.T[1:], errors.T[:-1], strict=True)
    ]
    return Finding(
        "Scornet, Biau and Vert (2015): for an additive model, a subsampled forest with slowly "
        "growing leaves is consistent. Its error falls from that with a quarter of the rows.",
        [
            *claims,
            Claim.of(
                "the last, against a quarter of the first",
                errors[:, -1],
                BELOW,
                errors[:, 0].mean() / 4,
            ),
        ],
    )


def averaging(
    rng: np.random.Generator,
    combine: Callable[[Array], Array] = lambda members: members.mean(axis=0),
) -> Finding:
    """Correlations come from one set of samples, and the variance of the average from another."""
    problem = additive()
    n_members = 10
    claims = []
    ratios = []
    Z = problem.test_rows(50, rng)
    for name, share in ("on 90% of the rows", 0.9), ("on 20% of the rows", 0.2):
        tree = ForestRegressor(1, bootstrap=False, max_samples=share, max_features=None)

        def members(tree: Any = tree) -> Array:
            X, y = problem.sample(200, rng)
            seeds = rng.integers(2**31, size=n_members).tolist()
            return np.array(
                [tree.set_params(random_state=seed).fit(X, y).predict(Z) for seed in seeds]
            )

        known, fresh = (np.array([members() for _ in range(n_samples)]) for n_samples in (400, 100))
        centre = known.mean(axis=(0, 1))
        variance = np.mean((known - centre) ** 2)
        correlation = np.mean((known[:, 0::2] - centre) * (known[:, 1::2] - centre)) / variance
        ratios.append([np.mean((combine(each) - centre) ** 2) / variance for each in fresh])
        predicted = correlation + (1 - correlation) / n_members
        claims.append(
            Claim.of(f"trees {name}, correlated {correlation:.2f}", ratios[-1], ABOUT, predicted)
        )
    return Finding(
        "The average of 10 trees with correlation r has r + (1 - r)/10 of one tree's variance.",
        [
            *claims,
            Claim.of("the more correlated, against one tree", ratios[0], BELOW, 1),
            Claim.of("the less correlated, against those", ratios[1], BELOW, np.mean(ratios[0])),
        ],
    )


def _bootstrap_se(values: Array, rng: np.random.Generator) -> float:
    return bootstrap(np.mean, values, n_resamples=200, random_state=rng).se


def bootstrap_se(
    rng: np.random.Generator, se_of: Callable[[Array, np.random.Generator], float] = _bootstrap_se
) -> Finding:
    """For the mean of n exponential values, whose standard deviation is 1/√n."""
    ratios = {
        n: np.array([se_of(rng.exponential(size=n), rng) * n**0.5 for _ in range(150)])
        for n in (10, 100, 1000)
    }
    misses = {n: np.abs(each - 1) for n, each in ratios.items()}
    return Finding(
        "The bootstrap's standard error approaches the true standard deviation.",
        [
            Claim.of("relative error, 100 rows, against 10", misses[100], BELOW, misses[10].mean()),
            Claim.of(
                "relative error, 1,000 rows, against 100", misses[1000], BELOW, misses[100].mean()
            ),
            Claim.of("its ratio to the truth, 1,000 rows", ratios[1000], ABOUT, 1),
        ],
    )
