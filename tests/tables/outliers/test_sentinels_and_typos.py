import numpy as np
import polars as pl
import pytest

import minrisk as mr
from minrisk.tables.outliers.sentinels_and_typos import find_wild_values

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("plain", "sentinels", "slips"),
    [
        (RNG.normal(20, 5, 90), [-999] * 6, []),
        (RNG.normal(1000, 200, 300), [-200] * 9, []),
        (RNG.normal(10, 12, 300), [-200] * 9, []),
        (RNG.integers(0, 20, 200), [96, 98, 98], []),
        (RNG.integers(1, 6, 200), [99] * 30 + [-9] * 4, []),
        (-RNG.integers(0, 9000, 500), [365243] * 90, []),
        (RNG.integers(20, 70, 80), [], [19840312]),
        (RNG.normal(70, 12, 500), [-999] * 3, [8840, 7210]),
        (RNG.lognormal(4, 1, 500), [], [-1234567]),
    ],
)
def test_sentinels_and_slips_are_found(plain, sentinels, slips):
    found = find_wild_values(np.r_[plain, sentinels, slips, np.nan])
    assert ({*found.sentinels}, {*found.slips}) == ({*sentinels}, {*slips})


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=300),
        lambda rng: rng.lognormal(0, 2, 300),
        lambda rng: rng.standard_t(2, 300),
        lambda rng: rng.negative_binomial(0.3, 0.02, 300),
        lambda rng: rng.lognormal(size=300) * (rng.random(300) < 0.1),
        lambda rng: rng.integers(1950, 2020, 300) * (rng.random(300) < 0.8),
        lambda rng: rng.integers(-2, 100, 300),
        lambda rng: rng.choice([5, 9, 15, 99], 300),
        lambda rng: rng.choice([0, 9.99, 19.99, 99.99], 300),
        lambda rng: np.r_[rng.normal(0, 10, 300), -100, -100],
    ],
)
def test_long_tails_and_zeros_are_true_values(draw):
    found = [find_wild_values(1.0 * draw(np.random.default_rng(seed))) for seed in range(200)]
    assert sum(each is not None for each in found) <= 2


@pytest.mark.parametrize(
    "text", ["x,w\n-999.0,Refused\n2.5,no\n", "x;w\n-999,00; refused\n2,5;no\n"]
)
def test_marks_for_missing_match_however_they_are_written(text, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    pl.DataFrame({"x": [-999.0, 2.5], "w": ["refused", "no"]}).write_parquet(tmp_path / "t.parquet")
    for name in "t.csv", "t.parquet":
        table = mr.read_table(tmp_path / name, missing=[-999, "refused"])
        assert table.rows() == [(None, None), (2.5, "no")]
