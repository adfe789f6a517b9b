"""The smoothing kernels, as functions of u² = (distance / bandwidth)²."""

import math

from minrisk.core.compiled import simd
from minrisk.core.compiled.exp_log import halved
from minrisk.core.compiled.jit import inlined
from minrisk.core.compiled.simd import Vector

GAUSSIAN, EPANECHNIKOV, TRICUBE, UNIFORM = range(4)
PROFILES = {
    "gaussian": GAUSSIAN,
    "epanechnikov": EPANECHNIKOV,
    "tricube": TRICUBE,
    "uniform": UNIFORM,
}
#: Each kernel of bounded reach, as {power of u: coefficient}.
_POLYNOMIALS = {EPANECHNIKOV: {0: 1, 2: -1}, TRICUBE: {0: 1, 3: -3, 6: 3, 9: -1}, UNIFORM: {0: 1}}


@inlined
def heights(profile: int, squares: Vector) -> Vector:
    """Within the kernel's reach, and with 1 at the centre."""
    if profile == GAUSSIAN:
        return halved(squares * (0.5 / math.log(2)))
    if profile == UNIFORM:
        return simd.zeros_like(squares) + 1
    if profile == EPANECHNIKOV:
        return 1 - squares
    rest = 1 - squares * simd.root(squares)
    return rest * rest * rest


def _moment(profile: int, power: int) -> float:
    """The integral of u^(power − 1) times the kernel, from 0 to 1."""
    return sum(factor / (power + more) for more, factor in _POLYNOMIALS[profile].items())


def log_volume(profile: int, n_columns: int) -> float:
    """The log of the kernel's integral, at a bandwidth of 1."""
    if profile == GAUSSIAN:
        return n_columns / 2 * math.log(2 * math.pi)
    log_sphere = math.log(2) + n_columns / 2 * math.log(math.pi) - math.lgamma(n_columns / 2)
    return log_sphere + math.log(_moment(profile, n_columns))


def spread(profile: int, n_columns: int) -> float:
    """The kernel's standard deviation along one column, at a bandwidth of 1."""
    if profile == GAUSSIAN:
        return 1.0
    return math.sqrt(_moment(profile, n_columns + 2) / _moment(profile, n_columns) / n_columns)
