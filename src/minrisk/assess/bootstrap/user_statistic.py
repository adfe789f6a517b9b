"""Passes rows to the user's statistic, and reads the numbers that it returns."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from minrisk.core.errors import InputError, require
from minrisk.core.typing import Array


def _as_table(given: Any) -> Any:
    if scipy.sparse.issparse(given):
        return scipy.sparse.csr_array(given)
    return given if hasattr(given, "shape") or hasattr(given, "take") else np.asarray(given)


def as_tables(data: tuple[Any, ...]) -> tuple[list[Any], int]:
    """Each in a form that rows can be taken from, and their common number of rows."""
    tables = list(map(_as_table, data))
    shapes = [each.shape if hasattr(each, "shape") else (len(each),) for each in tables]
    require(tables and all(shapes), "bootstrap needs arrays or frames after the statistic.")
    lengths = [shape[0] for shape in shapes]
    require(
        len({*lengths}) == 1,
        f"Rows are drawn together, so the data must be equally long; got {lengths}. "
        "For separate samples, stack them and pass strata.",
    )
    require(lengths[0], "The data has no rows.")
    return tables, lengths[0]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return []


def keywords_of(function: Callable[..., Any], n_given: int) -> set[str]:
    """Those of `sample_weight` and `groups` that it takes, beyond the data."""
    parameters = _parameters(function)
    free = [
        each for i, each in enumerate(parameters) if i >= n_given or each.kind == each.KEYWORD_ONLY
    ]
    defaults = {
        each.name: each.default for each in free if each.name in ("sample_weight", "groups")
    }
    for name, default in defaults.items():
        require(
            default is None or default is inspect.Parameter.empty,
            f"Pass {name} to bootstrap, not to the statistic, so that it is drawn with its rows.",
        )
    require(
        "groups" not in defaults or "sample_weight" in defaults,
        "A statistic that takes groups must take sample_weight too, for how often each is drawn.",
    )
    return set(defaults)


def as_numbers(value: Any) -> tuple[Array, list[str]]:
    """With their names, if they have any. Named arrays are laid end to end."""
    try:
        if not hasattr(value, "items") or getattr(value, "ndim", 1) != 1:  # a dict or a Series
            return np.array(value, float), []
        parts = [(str(name), np.array(each, float)) for name, each in value.items()]
        names = [
            name + (str(list(place)) if place else "")
            for name, each in parts
            for place in np.ndindex(each.shape)
        ]
        return np.concatenate([each.ravel() for _, each in parts]), names
    except TypeError, ValueError:
        raise InputError(
            f"The statistic must return numbers; got {type(value).__name__}."
        ) from None


def plain_names(estimate: Array) -> list[str]:
    return [", ".join(map(str, place)) or "statistic" for place in np.ndindex(estimate.shape)]
