"""Fitting another library's model as a part of one of ours."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from minrisk.core.errors import require
from minrisk.core.typing import Array


def require_model(name: str, value: Any, method: str, example: str) -> None:
    require(
        hasattr(value, method) and hasattr(value, "get_params") and not isinstance(value, type),
        f"{name} must be {example}; got {value!r}.",
    )


def fit_foreign(model: Any, X: Any, y: Any, weights: Array, groups: Array | None) -> Any:
    """A fitted clone. Weights and groups go to it or, in a pipeline, to its last step."""
    last, prefix, extras = model, "", {}
    while isinstance(last, Pipeline):
        last, prefix = last[-1], f"{prefix}{last.steps[-1][0]}__"
    # scikit-learn's searches take both among other keywords.
    is_search = hasattr(last, "refit")
    if (weights != 1).any():
        is_taken = is_search or has_fit_parameter(last, "sample_weight")
        require(is_taken, f"{type(last).__name__} does not take sample_weight.")
        extras[f"{prefix}sample_weight"] = weights
    if groups is not None and (is_search or has_fit_parameter(last, "groups")):
        extras[f"{prefix}groups"] = groups
    return clone(model).fit(X, y, **extras)
