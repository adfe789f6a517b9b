import numba
import numpy as np
import pytest

from minrisk.core.compiled import exp_log, simd


@pytest.mark.parametrize(
    ("name", "values"),
    [("exp", np.linspace(-708, 709, 8000)), ("log", 1 + np.geomspace(1e-15, 1e300, 8000))],
)
def test_against_numpy(name, values):
    function, out = getattr(exp_log, name), np.empty(len(values))

    @numba.njit
    def apply(values, out):
        for i in range(0, len(values), simd.LANES):
            simd.store(out, i, function(simd.load(values, i)))

    apply(values, out)
    assert out == pytest.approx(getattr(np, name)(values), rel=1e-15, abs=0)


def test_halving_in_single_precision():
    values = np.linspace(0, 125, 8000, dtype=np.float32)
    out = np.empty_like(values)

    @numba.njit
    def apply(values, out):
        for i in range(0, len(values), simd.LANES):
            simd.store(out, i, exp_log.halved(simd.load(values, i)))

    apply(values, out)
    assert out == pytest.approx(np.exp2(-values.astype(float)), rel=3e-7, abs=0)
