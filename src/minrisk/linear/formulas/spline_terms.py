"""The bases of R's `ns`, `bs` and `poly`, all kept in one form: piecewise polynomials."""

import dataclasses
import math
from typing import Any

import numpy as np
import scipy.linalg

from minrisk.core.errors import require
from minrisk.core.typing import Array

_CUBIC = 3


@dataclasses.dataclass(frozen=True)
class PiecewisePolynomial:
    """Some functions of one number x.

    Piece i holds where i of the knots are at most x. It is a polynomial in (x − origin) / scale,
    whose origin is the knot to its left or, for piece 0, the first knot.
    """

    knots: Array
    scale: float
    coefficients: Array  # pieces × ascending powers × functions

    @classmethod
    def of_b_splines(
        cls, knots: Array, degree: int, combinations: Array, degree_outside: int
    ) -> PiecewisePolynomial:
        """Combinations of the B-splines on these knots, continued by their Taylor series."""
        splines, positions = _b_splines(knots, degree, combinations)
        origins = np.r_[0, positions]
        powers = range(degree + 1)
        coefficients = np.stack([splines(origins, k) / math.factorial(k) for k in powers], axis=1)
        coefficients[[0, -1], degree_outside + 1 :] = 0
        return cls(knots, float(knots[-1] - knots[0]), coefficients)

    @property
    def n_functions(self) -> int:
        return self.coefficients.shape[2]

    def __call__(self, values: Array) -> Array:
        """Rows × functions."""
        pieces = self.knots.searchsorted(values, "right")
        distances = (values - self.knots[np.maximum(pieces - 1, 0)])[:, None] / self.scale
        out = np.zeros((len(values), self.n_functions))
        for of_power in self.coefficients.swapaxes(0, 1)[::-1]:
            out *= distances
            out += of_power[pieces]
        return out

    def as_data(self, function: int) -> dict[str, Any]:
        polynomials = self.coefficients[:, :, function].tolist()
        return {"knots": self.knots.tolist(), "scale": self.scale, "polynomials": polynomials}

    def check(self) -> None:
        require(
            self.knots.ndim == 1
            and self.coefficients.ndim == 3
            and self.knots.dtype == self.coefficients.dtype == float
            and len(self.coefficients) == len(self.knots) + 1 > 1
            and (np.diff(self.knots) >= 0).all()
            and self.scale > 0,
            "a curve of its formula is misshapen",
        )


def natural_splines(values: Array, counts: Array, df: int) -> PiecewisePolynomial:
    """Cubic between the boundary knots, and straight beyond them."""
    knots = _knots(values, counts, df + 1)
    unconstrained = _all_but_first(len(knots), _CUBIC)
    bends_at_ends = _b_splines(knots, _CUBIC, unconstrained)[0]([0.0, 1.0], 2)
    # Adding 0 clears negative zeros, whose sign would turn a reflection the other way from R's.
    orthogonal, _ = np.linalg.qr(bends_at_ends.T + 0.0, mode="complete")
    return PiecewisePolynomial.of_b_splines(knots, _CUBIC, unconstrained @ orthogonal[:, 2:], 1)


def b_splines(values: Array, counts: Array, df: int) -> PiecewisePolynomial:
    """Cubic throughout."""
    knots = _knots(values, counts, df - 1)
    combinations = _all_but_first(len(knots), _CUBIC)
    return PiecewisePolynomial.of_b_splines(knots, _CUBIC, combinations, _CUBIC)


def orthogonal_polynomials(values: Array, counts: Array, degree: int) -> PiecewisePolynomial:
    """Over the training rows they are uncorrelated, and each one's squares sum to 1."""
    mean, scale = np.average(values, weights=counts), float(np.ptp(values))
    powers = np.vander((values - mean) / scale, degree + 1, increasing=True)
    upper = np.asarray(np.linalg.qr(powers * np.sqrt(counts)[:, None], mode="r"))
    coefficients = scipy.linalg.solve_triangular(upper, np.diag(np.sign(upper.diagonal())))
    return PiecewisePolynomial(np.array([mean]), scale, np.stack([coefficients[:, 1:]] * 2))


def clamped_b_splines(knots: Array, degree: int) -> PiecewisePolynomial:
    """Constant beyond the boundary knots."""
    return PiecewisePolynomial.of_b_splines(knots, degree, _all_but_first(len(knots), degree), 0)


def _all_but_first(n_knots: int, degree: int) -> Array:
    """B-splines sum to 1, so the first is left to the intercept."""
    return np.eye(n_knots + degree - 1)[:, 1:]


def _b_splines(knots: Array, degree: int, combinations: Array) -> tuple[Any, Array]:
    """With the knots' range mapped to [0, 1], and the knots' positions there."""
    from scipy.interpolate import BSpline

    positions = (knots - knots[0]) / (knots[-1] - knots[0])
    return BSpline(np.pad(positions, degree, "edge"), combinations, degree), positions


def _knots(values: Array, counts: Array, n_knots: int) -> Array:
    """At even quantiles, as if each value were repeated by its count."""
    order = values.argsort()
    ordered, ends = values[order], counts[order].cumsum()
    shares = np.linspace(0, 1, n_knots)
    fractions, ranks = np.modf(shares * (ends[-1] - 1))
    below, above = (ordered[ends[:-1].searchsorted(ranks + k, "right")] for k in (0, 1))
    knots = below + fractions * (above - below)
    # Where they would pile up on a common value, such as 0, they are spread over the distinct ones.
    return knots if (np.diff(knots) > 0).all() else np.quantile(np.unique(values), shares)
