"""Checks of an estimator's settings, with messages that say what is allowed."""

import math
from collections.abc import Collection, Set
from typing import Any

import numpy as np

from minrisk.core.errors import InputError
from minrisk.core.typing import Array

_INTEGERS, _FLOATS = int | np.integer, float | np.floating


def is_whole(value: Any, at_least: int) -> bool:
    is_integer = isinstance(value, _INTEGERS) and not isinstance(value, bool)
    return is_integer and at_least <= value < 2**31


def is_real(value: Any) -> bool:
    return (
        isinstance(value, _INTEGERS | _FLOATS)
        and not isinstance(value, bool)
        and not math.isnan(value)
    )


def is_share(value: Any) -> bool:
    """A float in (0, 1]. As in scikit-learn, 1.0 means all, and 1 means one."""
    return isinstance(value, _FLOATS) and 0 < value <= 1


def is_amount(value: Any) -> bool:
    """Finite, and at least 0."""
    return is_real(value) and 0 <= value < math.inf


def are_amounts(values: Any, count: int) -> bool:
    is_listed = np.iterable(values) and not isinstance(values, Set)
    return is_listed and len(list(values)) == count and all(map(is_amount, values))


def is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def refuse(name: str, value: object, allowed: str) -> InputError:
    return InputError(f"{name} must be {allowed}; got {value!r}.")


def whole_number(name: str, value: Any, at_least: int, at_most: int = 2**31 - 1) -> int:
    if isinstance(value, _INTEGERS) and value > at_most:
        raise refuse(name, value, f"at most {at_most:,}")
    if not is_whole(value, at_least):
        raise refuse(name, value, f"a whole number, at least {at_least}")
    return int(value)


def one_of(name: str, value: Any, words: Collection[str]) -> str:
    if not is_word(value, *words):
        raise refuse(name, value, "one of " + ", ".join(map(repr, words)))
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
    return bool(value)


def check_level(level: Any) -> float:
    if not (is_real(level) and 0 < level < 1):
        raise refuse("level", level, "between 0 and 1, such as 0.95")
    return float(level)


def generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except TypeError, ValueError:
        raise refuse("random_state", random_state, "a whole number, at least 0, or None") from None


def first_seed(random_state: Any) -> int:
    """For a method that needs no other random number."""
    return int(generator(random_state).integers(2**62))


def own_generator(random_state: Any, purpose: int) -> np.random.Generator:
    """A stream apart from the seed's own, and from those for other purposes."""
    return np.random.default_rng([int(generator(random_state).integers(2**63)), purpose])


def positive_values(name: str, value: Any) -> Array | None:
    """One value or several, or None for "cv"."""
    if is_word(value, "cv"):
        return None
    values = np.ravel(value).tolist() if isinstance(value, np.ndarray) else value
    values = values if isinstance(values, list | tuple) else [values]
    if not (values and all(is_real(each) and 1e-100 < each < 1e100 for each in values)):
        raise refuse(name, value, "a positive number, a list of them to choose from, or 'cv'")
    return np.unique(np.array(values, float))


def count_of(name: str, value: Any, total: int, what: str) -> int:
    if value is None:
        return total
    if is_share(value):
        return max(1, int(value * total + 1e-9))
    if not (is_whole(value, at_least=1) and value <= total):
        raise refuse(name, value, f"a count of the {total:,} {what}, a share of them, or None")
    return int(value)
