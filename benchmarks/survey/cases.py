"""Generated tables of many shapes, each with classes and a number to predict."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

_MOST_ROWS_PREDICTED = 7500


class Shape(NamedTuple):
    n_rows: int
    n_columns: int = 10
    n_classes: int = 2
    n_levels: int = 0  # of each of three more columns, of text
    missing: float = 0.0
    is_weighted: bool = False
    form: str = "array"


SHAPES = {
    "300": Shape(300),
    "pandas": Shape(300, n_levels=5, form="pandas"),
    "polars": Shape(300, n_levels=5, form="polars"),
    "30,000": Shape(30_000),
    "3 million": Shape(3_000_000),
    "wide": Shape(500, n_columns=2000),
    "classes": Shape(5000, n_classes=40),
    "levels": Shape(10_000, n_levels=1000, form="pandas"),
    "weights": Shape(10_000, is_weighted=True),
    "missing": Shape(10_000, missing=0.3, form="polars"),
}


class Case(NamedTuple):
    shape: Shape
    X: Any
    labels: np.ndarray
    numbers: np.ndarray
    weights: np.ndarray | None
    new: Any


def make(shape):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(shape.n_rows, shape.n_columns))
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 2
    X[rng.random(X.shape) < shape.missing] = np.nan
    if shape.form != "array":
        X = pd.DataFrame(X).add_prefix("x")
        for j in range(3 if shape.n_levels else 0):
            codes = rng.integers(shape.n_levels, size=shape.n_rows)
            signal += rng.normal(0, 0.5, shape.n_levels)[codes]
            X[f"text{j}"] = np.char.add("level ", codes.astype(str))
        X = pl.from_pandas(X) if shape.form == "polars" else X
    numbers = signal + rng.normal(0, 0.5, shape.n_rows)
    edges = np.quantile(numbers, np.arange(1, shape.n_classes) / shape.n_classes)
    weights = rng.uniform(0.5, 3, shape.n_rows) if shape.is_weighted else None
    new = X[: min(shape.n_rows // 4, _MOST_ROWS_PREDICTED)]
    return Case(shape, X, edges.searchsorted(numbers), numbers, weights, new)
