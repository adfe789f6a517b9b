"""The errors and warnings that minrisk raises."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """A mistake in the data or the settings. The message says where, and what to do."""


class ModelFileError(InputError):
    """A model file that is cut off, altered, foreign or from a later release."""


class UnseenLevelWarning(UserWarning):
    """Rows to be scored hold levels that training did not. They count as missing."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def listing(items: Sequence[object], most: int = 8) -> str:
    """Quote the first few items, for a message."""
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"There are {listing(list(by_lower_case.values()), most=20)}."
