"""The families of methods that share kernels, and small fits that make Numba compile them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from minrisk.assess.method_registry import METHODS, make_model
from minrisk.boosting.growing.grower import grow_rounds
from minrisk.distances.kernel_sum_loop import add_kernel_sums
from minrisk.distances.nearest_search_loop import search
from minrisk.exact.tree_search.depth_two import search_depth_two
from minrisk.linear.design.dense_products import add_lower_grams
from minrisk.svm.solvers.smo import optimise
from minrisk.trees.growing.grower import grow_trees


class Family(NamedTuple):
    main_kernel: Any  # until this is in the cache, the family counts as not compiled
    methods: tuple[str, ...]


#: The slowest to compile come first.
FAMILIES = {
    "trees": Family(grow_trees, ("forest", "tree", "bagging", "kerf", "inference-forest")),
    "boosting": Family(grow_rounds, ("shallow-boosting", "additive", "boosting", "deep-boosting")),
    "kernels": Family(add_kernel_sums, ("kernel", "naive-bayes", "cosine")),
    "linear": Family(
        add_lower_grams,
        ("logistic", "linear", "poisson", "ordinal", "ridge", "spline-logistic", "spline-linear"),
    ),
    "neighbours": Family(search, ("knn",)),
    "svm": Family(optimise, ("svm", "linear-svm")),
    "exact": Family(search_depth_two, ("optimal-tree",)),
}


def example(n_classes: int, n_rows: int = 120) -> tuple[pl.DataFrame, Any]:
    """A table with each kind of column that has kernels of its own. 0 classes means counts."""
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(4, n_rows))
    columns = {
        "number": normal[0],
        "gaps": np.where(normal[1] > 1, np.nan, normal[1]),
        "long tail": np.exp(3 * normal[2]),
        "mostly zero": (normal[3] > 1.5) * 1.0,
        "category": rng.choice(list("abcdefghijkl"), n_rows),
    }
    counts = rng.poisson(np.exp(1 + normal[0] / 2))
    return pl.DataFrame(columns), np.minimum(counts // 2, n_classes - 1) if n_classes else counts


def fit_examples(methods: Iterable[str], n_classes: int) -> None:
    """With those of the methods that suit the task."""
    X, y = example(n_classes)
    for name in methods:
        if METHODS[name].for_classes if n_classes else METHODS[name].for_numbers:
            make_model(name, n_classes > 0).fit(X, y).predict(X)
