"""Where an ordinal model finds the order of its classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.core.errors import InputError, listing, require
from minrisk.core.typing import Array
from minrisk.tables.dataset import Dataset
from minrisk.tables.frame_columns import level_name
from minrisk.tables.schema import match_spellings
from minrisk.tables.targets import Target


def has_ordered_classes(data: Dataset) -> bool:
    """Whether a comparison should try it: on three or more that are numbers, or declared so."""
    classes = data.target.classes
    assert classes is not None
    return len(classes) > 2 and (data.target.is_ordered or classes.dtype.kind in "iuf")


def class_order(target: Target, stated: Sequence[Any] | str | None) -> Array:
    """The indices of the target's classes, from lowest to highest. Text splits at its commas."""
    assert target.classes is not None
    labels = [level_name(label) for label in target.classes.tolist()]
    if stated is None:
        if target.order is not None:
            return target.order
        # With two classes the order sets only the coefficients' signs, and the summary gives it.
        if len(labels) <= 2 or not isinstance(target.classes.tolist()[0], str):
            return np.arange(len(labels))
        raise InputError(
            f"The classes {listing(labels)} have no order. State it, from lowest to highest, with "
            "order=[...] or --order, or give the target as an Enum or an ordered Categorical."
        )
    require(np.iterable(stated), f"order must list the classes; got {stated!r}.")
    names = list(map(level_name, stated.split(",") if isinstance(stated, str) else stated))
    places = [place for place in match_spellings(names, labels) if place is not None]
    lacking = [label for place, label in enumerate(labels) if place not in places]
    require(not lacking, f"order must name every class, but lacks {listing(lacking)}.")
    require(len(places) == len(labels), "order names a class twice.")
    return np.array(places, np.intp)
