"""Each operation on vectors against NumPy, for each type of element."""

import numba
import numpy as np
import pytest

from minrisk.core.compiled import simd

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float32, np.float64]
LANE_BITS = 2 ** np.arange(8)


def operands(kind):
    """Of both signs, or with the top bit set, and with one tie."""
    a, b = np.random.default_rng(0).integers(-100, 100, (2, 80)).astype(kind)
    b[b == 0] = 1
    b[3] = a[3]
    return (a / 8, b / 8) if kind in FLOATS else (a, b)


def test_integers_narrow_to_their_low_bits_and_become_floats():
    @numba.njit
    def converted(wide, out):
        low = simd.narrow(simd.load(wide, 0), np.int32)
        simd.store(out, 0, simd.as_floats(low, np.float32))

    wide, out = np.arange(-4, 4) * (2**32 + 3), np.empty(8, np.float32)
    converted(wide, out)
    assert out.tolist() == list(range(-12, 12, 3))


@numba.njit
def shared(a, b, out, line):
    x, y = simd.load(a, 0), simd.load(b, 0)
    results = (
        x + y, x - y, x * y, 3 - x, simd.minimum(x, y), simd.maximum(x, y),
        simd.where(x < y, x, 7), simd.zeros_like(x), simd.filled(a[2]),
        simd.with_lane(x, simd.lane_of(y, 5), 1), simd.load_first(a, 1, 3),
    )  # fmt: skip
    for i in range(len(results)):
        simd.store(out, 8 * i, results[i])
    whole = simd.load_line(a, 1)
    simd.store(line, 0, whole + simd.load_like(b, 0, whole))
    bits = simd.as_bits
    tests = bits(x < y), bits(x <= y), bits(x == y), bits(x != y), bits(x >= y), bits(x > y)
    return simd.lanes_of(a), tests


@pytest.mark.parametrize("kind", INTEGERS + FLOATS)
def test_what_every_type_does(kind):
    a, b = operands(kind)
    x, y, out, line = a[:8], b[:8], np.ones((11, 8), kind), np.zeros(80, kind)
    n_lanes, tests = shared(a, b, out.ravel(), line)
    expected = [
        x + y, x - y, x * y, 3 - x, np.minimum(x, y), np.maximum(x, y),
        np.where(x < y, x, 7), 0 * x, np.full(8, a[2]),
        np.where(np.arange(8) == 1, y[5], x), np.where(np.arange(8) < 3, a[1:9], 0),
    ]  # fmt: skip
    assert np.array_equal(out, expected)
    assert n_lanes * a.itemsize == simd.LINE_BYTES
    assert np.array_equal(line, np.where(np.arange(80) < n_lanes, np.roll(a, -1) + b, 0))
    assert list(tests) == list([x < y, x <= y, x == y, x != y, x >= y, x > y] @ LANE_BITS)


@numba.njit
def on_integers(a, b, out, wide):
    x, y = simd.load(a, 0), simd.load(b, 0)
    results = x & y, x | y, x << 2, x >> 1
    for i in range(len(results)):
        simd.store(out, 8 * i, results[i])
    simd.store(wide, 0, simd.widen(x, np.uint64))
    return simd.least(x), simd.greatest(x), simd.union(x)


@pytest.mark.parametrize("kind", INTEGERS)
def test_integers_respect_their_sign_but_shift_and_widen_with_zeros(kind):
    x, y = (each[:8] for each in operands(kind))
    out, wide, unsigned = np.empty((4, 8), kind), np.empty(8, np.uint64), x.view(f"u{x.itemsize}")
    assert on_integers(x, y, out.ravel(), wide) == (x.min(), x.max(), np.bitwise_or.reduce(x))
    assert np.array_equal(out, [x & y, x | y, x << 2, (unsigned >> 1).view(kind)])
    assert np.array_equal(wide, unsigned)


@numba.njit
def float_extremes(a):
    return simd.least(simd.load(a, 0)), simd.greatest(simd.load(a, 0))


@pytest.mark.parametrize("kind", FLOATS)
def test_the_extremes_of_floats_pass_over_nan(kind):
    assert float_extremes(np.array([np.nan, 2, -3, 0, 7, np.nan, -1, 1], kind)) == (-3, 7)


@numba.njit
def on_floats(a, b, out, doubles):
    x, y = simd.load(a, 0), simd.load(b, 0)
    size = simd.absolute(x)
    results = (
        x / y, size, simd.root(size), simd.log(size),
        simd.multiply_add(x, y, 0.5), simd.lesser(x, y),
    )  # fmt: skip
    for i in range(len(results)):
        simd.store(out, 8 * i, results[i])
    simd.store(doubles, 0, simd.extend(x, np.float64))
    simd.store_rounded(out, 8 * len(results), simd.load(doubles, 0) / 3)
    return simd.total(x), simd.as_bits((x < np.nan) | (x >= np.nan) | (x != np.nan))


@pytest.mark.parametrize("kind", FLOATS)
def test_floats(kind):
    x, y = (each[:8] for each in operands(kind))
    out, doubles = np.empty((7, 8), kind), np.empty(8)
    assert on_floats(x, y, out.ravel(), doubles) == (x.sum(), 0)
    expected = [x / y, abs(x), abs(x) ** 0.5, np.log(abs(x)), x * y + 0.5, np.minimum(x, y), x / 3]
    np.testing.assert_allclose(out, expected, rtol=4 * np.finfo(kind).eps)
    assert np.array_equal(doubles, x)


def test_reinterpreting_keeps_the_bits():
    @numba.njit
    def lane_numbers_as_floats(out):
        simd.store(out, 0, simd.reinterpret(simd.lane_numbers() << 27, np.float32))

    out = np.empty(8, np.float32)
    lane_numbers_as_floats(out)
    assert np.array_equal(out.view(np.int32), np.arange(8) << 27)


@pytest.mark.parametrize("kind", [np.float32, np.int64])
def test_aligned_zeros_start_on_a_cache_line(kind):
    arrays = [simd.aligned_zeros((3, width), kind) for width in range(1, 20)]
    assert all(each.ctypes.data % simd.LINE_BYTES == 0 and not each.any() for each in arrays)
    assert (arrays[4].shape, arrays[4].dtype) == ((3, 5), kind)
