"""Corrections to a model's estimates, learnt from those that it gave for held-out rows."""

import dataclasses

import numpy as np

from minrisk.core.errors import require
from minrisk.core.losses import Absolute, Loss, Quantile, SquaredLog
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.typing import Array
from minrisk.core.weighting import weighted_quantile

_MOST_CELLS, _LEAST_ROWS = 100_000, 500
#: The centres and SDs of normal priors on log(slope), log(smoothing) and the intercepts together.
_CENTRES, _SPREADS = (0.0, np.log(0.01), 0.0), (1.0, 4.0, 0.4)
#: The usual curvature of a row's loss in the first two, and the standard errors to stop within.
_CURVATURES, _NEAR_ENOUGH = (0.3, 0.003), 0.02
_LIMITS = (-7.0, 5.0), (-20.0, 5.0), (-20.0, 20.0)


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Turns a class's probability p into one in proportion to

        share × exp(intercept) × (p / share + smoothing) ^ slope,

    where share is the class's share of the rows. The smoothing lifts a leaf's or a neighbourhood's
    zeros, and the slope mends too much confidence or too little. At a slope of 0, only the shares
    are left. No sample shows that a class is impossible, so each then gets at least `floor`.
    """

    shares: Array
    intercepts: Array
    slope: float
    smoothing: float
    floor: float

    @classmethod
    def learn(cls, probabilities: Array, actual: Array, weights: Array) -> Calibration:
        """By least log loss, with priors that keep a few rows from changing much."""
        from scipy.optimize import minimize

        n_rows, n_classes = probabilities.shape
        total = float(weights.sum())
        shares = _shrunk_shares(np.bincount(actual, weights, n_classes))
        n_used = max(_LEAST_ROWS, _MOST_CELLS // n_classes)
        rows = np.random.default_rng(0).permutation(n_rows)[:n_used]
        ratios = np.ascontiguousarray((probabilities[rows] / shares).T)
        own, weights = actual[rows] * len(rows) + np.arange(len(rows)), weights[rows]
        size, counts = 1 + weights.sum(), [1, 1, n_classes]
        centres, spreads = np.repeat(_CENTRES, counts), np.repeat(_SPREADS, counts)
        spreads[2:] /= np.sqrt(n_classes)
        # In units of about its own standard error, each parameter takes steps of a good size.
        units = (spreads**-2 + size * np.r_[_CURVATURES, shares]) ** -0.5

        def objective(steps: Array) -> tuple[float, Array]:
            strains, parameters = steps * units / spreads, centres + steps * units
            slope, smoothing = np.exp(parameters[:2])
            smoothed = ratios + smoothing
            logs = np.log(smoothed)
            scores = slope * logs + (np.log(shares) + parameters[2:])[:, None]
            scores -= scores.max(axis=0)
            errors = np.exp(scores)
            totals = errors.sum(axis=0)
            loss = weights @ (np.log(totals) - scores.take(own))
            errors *= weights / totals
            errors.ravel()[own] -= weights
            by_shape = slope * np.vdot(errors, logs), slope * smoothing * (errors / smoothed).sum()
            gradient = np.concatenate([by_shape, errors.sum(axis=1)]) + strains / spreads
            return loss + strains @ strains / 2, gradient * units

        limits = (np.repeat(_LIMITS, counts, axis=0) - centres[:, None]) / units[:, None]
        with single_threaded_blas():
            options = {"gtol": _NEAR_ENOUGH}
            found = minimize(objective, 0 * centres, jac=True, bounds=limits, options=options)
        best = centres + found.x * units
        slope, smoothing = np.exp(best[:2]).tolist()
        return cls(shares, best[2:], slope, smoothing, 0.25 / (max(total, n_rows) + 1) / n_classes)

    @classmethod
    def unlearnt(cls, n_classes: int, n_rows: int) -> Calibration:
        """The priors alone."""
        shares, smoothing = np.full(n_classes, 1 / n_classes), float(np.exp(_CENTRES[1]))
        return cls(shares, 0 * shares, 1.0, smoothing, 0.25 / (n_rows + 1) / n_classes)

    def apply(self, probabilities: Array) -> Array:
        scores = probabilities / self.shares
        scores += self.smoothing
        np.log(scores, out=scores)
        scores *= self.slope
        scores += np.log(self.shares) + self.intercepts
        scores -= scores.max(axis=1, keepdims=True)
        odds = np.exp(scores, out=scores)
        odds *= (1 - self.floor * len(self.shares)) / odds.sum(axis=1, keepdims=True)
        odds += self.floor
        return odds

    def check(self, n_classes: int) -> None:
        require(
            self.shares.shape == self.intercepts.shape == (n_classes,)
            and min(self.shares.min(), self.smoothing, self.floor) > 0,
            "its calibration does not match its classes",
        )


@dataclasses.dataclass(frozen=True)
class Adjustment:
    """Turns a number into factor × that + shift."""

    factor: float = 1.0
    shift: float = 0.0

    @classmethod
    def learn(
        cls, estimates: Array, actual: Array, weights: Array, loss: Loss, is_from_logs: bool
    ) -> Adjustment:
        """Methods estimate a mean, or from logs a geometric mean. This aims them at the loss."""
        predicted = estimates[:, 0]
        can_scale = is_from_logs and (predicted > 0).all()
        if isinstance(loss, Absolute | Quantile):
            if can_scale:
                return cls(
                    factor=weighted_quantile(actual / predicted, loss.level, weights * predicted)
                )
            return cls(shift=weighted_quantile(actual - predicted, loss.level, weights))
        if is_from_logs and predicted.any() and not isinstance(loss, SquaredLog):
            return cls(factor=float((weights * actual).sum() / (weights * predicted).sum()))
        return cls()

    def apply(self, estimates: Array) -> Array:
        return self.factor * estimates + self.shift


def _shrunk_shares(counts: Array) -> Array:
    """Toward equal ones, as far as the counts differ by no more than chance would have them."""
    mean = counts.mean()
    added = max(0.5, mean**2 / max(counts.var() - mean, 1e-3 * mean))
    return (counts + added) / (counts + added).sum()
