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


def _last_step(model: Any) -> tuple[Any, str]:
    """With the prefix of its keywords."""
    prefix = ""
    while isinstance(model, Pipeline):
        model, prefix = model[-1], f"{prefix}{model.steps[-1][0]}__"
    return model, prefix


def takes(model: Any, keyword: str) -> bool:
    """scikit-learn's searches take weights and groups among other keywords, and pass them on."""
    last, _ = _last_step(model)
    if not hasattr(last, "refit") or not hasattr(last, "estimator"):
        return has_fit_parameter(last, keyword)
    return keyword == "groups" or has_fit_parameter(last.estimator, keyword)


def fit_foreign(model: Any, X: Any, y: Any, weights: Array, groups: Array | None) -> Any:
    """A fitted clone. Weights and groups go to it or, in a pipeline, to its last step."""
    last, prefix = _last_step(model)
    extras = {}
    if (weights != 1).any():
        require(
            takes(model, "sample_weight"), f"{type(last).__name__} does not take sample_weight."
        )
        extras[f"{prefix}sample_weight"] = weights
    if groups is not None and takes(model, "groups"):
        extras[f"{prefix}groups"] = groups
    return clone(model).fit(X, y, **extras)
