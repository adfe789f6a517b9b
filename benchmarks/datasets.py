"""The tables to measure on: Parquet files whose response is `target`, and generated ones."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1

GENERATED = ("friedman_30k", "clusters_30k")
#: With this many held-out rows in all, two methods' errors differ by an SE of about 0.002.
_TEST_ROWS_WANTED, _MOST_SPLITS = 8_000, 100


def load(source: str) -> pd.DataFrame:
    if source.endswith(".parquet"):
        return pd.read_parquet(source)
    kind, thousands = source.removesuffix("k").split("_")
    n_rows = 1000 * int(thousands)
    if kind == "friedman":
        X, y = make_friedman1(n_rows, n_features=12, noise=1.0, random_state=0)
    else:
        X, y = make_classification(n_rows, 24, n_informative=10, n_classes=4, random_state=0)
    return pd.DataFrame(X).add_prefix("x").assign(target=y)


def name_of(source: str) -> str:
    return Path(source).stem


def is_regression(table: pd.DataFrame) -> bool:
    return table["target"].dtype.kind == "f"


def response(table: pd.DataFrame) -> np.ndarray:
    y = table["target"]
    return y.to_numpy() if is_regression(table) else pd.factorize(y, sort=True)[0]


def as_numbers(
    frame: pd.DataFrame, fills: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Levels as their codes, and missing values as the mean: a form that every peer takes."""
    categories = frame.select_dtypes("category")
    X = frame.assign(**{name: column.cat.codes for name, column in categories.items()}).to_numpy(
        float
    )
    fills = np.nanmean(X, axis=0) if fills is None else fills
    return np.ascontiguousarray(np.where(np.isnan(X), fills, X)), fills


def splits(n_rows: int, repeated: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Seeded 80/20 splits: one, or as many as a fair comparison of errors needs."""
    n_train = int(0.8 * n_rows)
    count = min(_MOST_SPLITS, -(-_TEST_ROWS_WANTED // (n_rows - n_train))) if repeated else 1
    orders = (np.random.default_rng(seed).permutation(n_rows) for seed in range(count))
    return [(order[:n_train], order[n_train:]) for order in orders]


def losses(y: np.ndarray, predicted: np.ndarray, variance: float | None) -> np.ndarray:
    """Errors, or squared errors over the response's variance, whose mean is 1 − R²."""
    return (y != predicted).astype(float) if variance is None else (y - predicted) ** 2 / variance
