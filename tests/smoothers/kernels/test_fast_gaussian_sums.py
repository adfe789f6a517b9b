import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from minrisk.smoothers.kernels.fast_gaussian_sums import log_sums


@pytest.mark.parametrize("spread", [0.01, 3, 1e4])
@pytest.mark.parametrize("leaves_out", [False, True])
def test_sums_equal_direct_ones(spread, leaves_out):
    rng = np.random.default_rng(0)
    points, weights = spread * rng.standard_cauchy(300).round(2), rng.lognormal(0, 3, 300)
    own = rng.permutation(300)[:200]
    queries = points[own] + rng.normal(size=200) * rng.choice([0, 1, 30], 200)
    counted = weights * ~(leaves_out & (own[:, None] == np.arange(300)))
    expected = logsumexp(norm.logpdf(queries[:, None], points), axis=1, b=counted)
    found = log_sums(
        points, weights, queries, (np.arange(len(points)), own) if leaves_out else None
    )
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-5)
