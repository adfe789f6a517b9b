"""Fitting another library's model as a part of one of ours."""

import contextlib
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from minrisk.core.errors import InputError, require
from minrisk.core.typing import Array


def is_model(value: Any, method: str = "get_params") -> bool:
    return hasattr(value, method) and hasattr(value, "get_params") and not isinstance(value, type)


def require_model(name: str, value: Any, method: str, example: str) -> None:
    if not is_model(value, method):  # a model's repr is slow
        raise InputError(f"{name} must be {example}; got {value!r}.")


def _last_step(model: Any) -> tuple[Any, str]:
    """With the prefix of its keywords."""
    prefix = ""
    while isinstance(model, Pipeline):
        model, prefix = model[-1], f"{prefix}{model.steps[-1][0]}__"
    return model, prefix


def _is_search(model: Any) -> bool:
    return hasattr(model, "refit") and hasattr(model, "estimator")


def _is_routing() -> bool:
    return get_config()["enable_metadata_routing"]


def _declines(model: Any, keyword: str) -> bool:
    """Whether the learner at its heart has `set_fit_request(keyword=False)`."""
    last, _ = _last_step(model)
    if _is_search(last):
        return keyword != "groups" and _declines(last.estimator, keyword)
    if not _is_routing() or not hasattr(last, "set_fit_request"):
        return False
    fit = getattr(get_routing_for_object(last), "fit", None)
    return fit is not None and fit.requests.get(keyword) is False


def takes(model: Any, keyword: str) -> bool:
    """scikit-learn's searches take weights and groups among other keywords, and pass them on."""
    last, _ = _last_step(model)
    if _declines(model, keyword):
        return False
    if _is_search(last):
        return keyword == "groups" or has_fit_parameter(last.estimator, keyword)
    return has_fit_parameter(last, keyword)


def fit_foreign(model: Any, X: Any, y: Any, weights: Array, groups: Array | None) -> Any:
    """A fitted clone. Weights and groups go to it or, in a pipeline, to its last step.

    Under metadata routing they go where they are requested, if the requests leave nothing open.
    """
    given = {"sample_weight": weights} if (weights != 1).any() else {}
    given |= {} if groups is None else {"groups": groups}
    taken = {name for name in given if takes(model, name)}
    needed = {name for name in given.keys() - {"groups"} if not _declines(model, name)}
    if given and _is_routing():
        requested = get_routing_for_object(model).consumes("fit", list(given))
        if requested >= taken | needed:
            with contextlib.suppress(UnsetMetadataPassedError):
                return clone(model).fit(X, y, **{name: given[name] for name in requested})
    last, prefix = _last_step(model)
    require(needed <= taken, f"{type(last).__name__} does not take sample_weight.")
    with config_context(enable_metadata_routing=False) if taken else contextlib.nullcontext():
        return clone(model).fit(X, y, **{prefix + name: given[name] for name in taken})
