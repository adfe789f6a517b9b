"""Mixes several models' estimates, with weights that are fitted to their held-out ones."""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from minrisk.core.errors import require
from minrisk.core.losses import Poisson, SquaredLog
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.setting_checks import is_real
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset

_MOST_CELLS, _LEAST_ROWS = 60_000, 2000
#: The strength of the prior that weights are equal and the sharpness 1, as a log likelihood.
_PRIOR = 15.0
#: A member with less would not repay the time that it takes to fit and to predict.
_LEAST_SHARE = 0.04
_SHARPNESS_LIMITS = 0.05, 2.0
LEAST_PROBABILITY = 1e-12


@dataclasses.dataclass(frozen=True)
class Pooling:
    """Numbers get a weighted mean. A class's probability is in proportion to

        prior × ∏ (a member's probability / prior) ^ (sharpness × the member's share).

    Members that agree are together surer than each one, which a sharpness above 1 allows for.
    """

    shares: Array
    sharpness: float = 1.0
    priors: Array | None = None  # the classes' shares of the rows
    limits: tuple[float, float] | None = None  # on the mean of numbers

    @classmethod
    def learn(cls, estimates: Array, data: Dataset, rows: Array) -> Pooling:
        """From rows × members × outputs. Classes are fitted by log loss, whichever then judges."""
        n_members, priors, limits = estimates.shape[1], None, _limits_for(data)
        if data.n_classes:
            counts = np.bincount(data.target.values, data.weights, data.n_classes) + 0.5
            priors = counts / counts.sum()
        if len(rows) == 0:
            return cls(np.full(n_members, 1 / n_members), 1.0, priors, limits)
        n_used = max(_LEAST_ROWS, _MOST_CELLS // estimates.shape[2])
        used = np.random.default_rng(0).permutation(len(rows))[:n_used]
        units = data.units[rows[used]]
        prior = _PRIOR / len(np.unique(units))
        sample = estimates[used], data.take(rows[used])
        with single_threaded_blas():
            objective = (
                _risk_of_numbers(*sample) if priors is None else _risk_of_classes(*sample, priors)
            )
            shares, _ = _minimise(objective, np.ones(n_members, bool), prior)
            shares, sharpness = _minimise(
                objective, shares >= min(_LEAST_SHARE, shares.max()), prior
            )
        return cls(shares, 1.0 if priors is None else sharpness, priors, limits)

    def apply(self, estimates: Array) -> Array:
        if self.priors is None:
            first = estimates[:, 0]  # the others are measured from it, so an offset takes no digits
            return self.limited(first + _weighted_sum(estimates - first[:, None], self.shares))
        evidence = _weighted_sum(_log_ratios(estimates, self.priors), self.shares)
        return softmax(np.log(self.priors) + self.sharpness * evidence, axis=1)

    def limited(self, means: Array) -> Array:
        return means if self.limits is None else means.clip(*self.limits)

    def without_unused_members(self) -> Pooling:
        return dataclasses.replace(self, shares=self.shares[self.shares > 0])

    def check(self, n_members: int, n_classes: int) -> None:
        priors = np.ones(0) if self.priors is None else self.priors
        require(
            self.shares.shape == (n_members,)
            and priors.shape == (n_classes,)
            and (priors > 0).all()
            and (self.limits is None or (len(self.limits) == 2 and all(map(is_real, self.limits)))),
            "its weights do not match its members and classes",
        )


def _limits_for(data: Dataset) -> tuple[float, float] | None:
    """A linear member would follow one wild cell anywhere. In time order, so may a true trend."""
    if data.n_classes or data.times is not None:
        return None
    low, high = float(data.target.values.min()), float(data.target.values.max())
    return low - (high - low), high + (high - low)


def _weighted_sum(estimates: Array, shares: Array) -> Array:
    """A member at a time, so that a row's answer does not depend on the batch."""
    return sum((share * estimates[:, m] for m, share in enumerate(shares)), np.zeros(()))


def _log_ratios(probabilities: Array, priors: Array) -> Array:
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY) / priors)


#: From the members' shares and the sharpness, to a negative log likelihood a row and its slopes.
_Objective = Callable[[Array, float], tuple[float, Array, float]]


def _risk_of_classes(estimates: Array, data: Dataset, priors: Array) -> _Objective:
    ratios = np.ascontiguousarray(_log_ratios(estimates, priors).transpose(1, 2, 0))
    weights, own = data.weights / data.weights.sum(), (data.target.values, np.arange(len(data)))

    def objective(shares: Array, sharpness: float) -> tuple[float, Array, float]:
        scores = np.log(priors)[:, None] + np.tensordot(sharpness * shares, ratios, 1)
        scores -= scores.max(axis=0)
        errors = np.exp(scores)
        totals = errors.sum(axis=0)
        errors *= weights / totals
        errors[own] -= weights
        slopes = np.tensordot(ratios, errors, 2)
        return weights @ (np.log(totals) - scores[own]), sharpness * slopes, shares @ slopes

    return objective


def _risk_of_numbers(estimates: Array, data: Dataset) -> _Objective:
    """Over twice the best member's, as for normal errors. Any loss's slope is found numerically."""
    weights, by_member = data.weights / data.weights.sum(), estimates[:, :, 0].T
    best = min(by_member, key=lambda each: weights @ data.losses(each[:, None]))
    weights = weights / (2 * (weights @ data.losses(best[:, None])) or 1)
    departures = by_member - best
    step = 0.01 * np.abs(data.target.values - best).mean() or 1.0
    if isinstance(data.loss, Poisson | SquaredLog):  # which bend sharply where estimates are small
        step = np.clip(0.01 * best, 1e-6 * step, step)

    def objective(shares: Array, _: float) -> tuple[float, Array, float]:
        mixed = best + shares @ departures
        below, at, above = (data.losses((mixed + k * step)[:, None]) for k in (-1, 0, 1))
        slopes = departures @ (weights * (above - below) / (2 * step))
        return weights @ (below + at + above) / 3, slopes, 0.0

    return objective


def _minimise(objective: _Objective, is_member: Array, prior: float) -> tuple[Array, float]:
    from scipy.optimize import LinearConstraint, minimize

    def penalised(point: Array) -> tuple[float, Array]:
        risk, by_share, by_sharpness = objective(point[:-1], point[-1])
        strains = np.append(point[:-1], point[-1] - 1)
        slopes = np.append(by_share, by_sharpness) + 2 * prior * strains
        return (risk + prior * strains @ strains) / scale, slopes / scale

    start = np.append(is_member / is_member.sum(), 1)
    scale = objective(start[:-1], 1.0)[0] / 30 + prior  # which makes the first steps of a good size
    best = minimize(
        penalised,
        start,
        jac=True,
        method="SLSQP",
        bounds=[*((0, float(each)) for each in is_member), _SHARPNESS_LIMITS],
        constraints=LinearConstraint(np.append(np.ones(len(is_member)), 0), 1, 1),
        options={"ftol": 1e-4, "maxiter": 50},
    ).x
    shares = np.where(best[:-1] > 1e-6, best[:-1], 0)
    return shares / shares.sum(), float(best[-1])
