"""Turns the words of `--cost` and `--set` into values."""

import ast
import contextlib
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from minrisk.base.estimators import Model
from minrisk.core.errors import InputError, listing, require, suggestion
from minrisk.core.typing import Array, Costs
from minrisk.linear.class_order import class_order
from minrisk.tables.frame_columns import level_name
from minrisk.tables.schema import match_spellings
from minrisk.tables.targets import read_labels


def parse_costs(words: Sequence[str], classes: Array | None) -> Costs:
    """From `actual:predicted=cost`, where labels may themselves hold colons and equals signs."""
    labels = [] if classes is None else classes.tolist()
    names = [level_name(label) for label in labels]
    costs = {}
    for word in words:
        pair, _, number = word.rpartition("=")
        try:
            cost = float(number)
        except ValueError:
            pair = ""
        require(":" in pair, f"--cost takes ACTUAL:PREDICTED=COST, such as no:yes=5; got {word!r}.")
        cuts = [(pair[:i], pair[i + 1 :]) for i, char in enumerate(pair) if char == ":"]
        for actual, predicted in (
            match_spellings([_as_label(text, names) for text in cut], names) for cut in cuts
        ):
            if actual is not None and predicted is not None:
                costs[labels[actual], labels[predicted]] = cost
                break
        else:
            raise InputError(
                f"--cost {word} does not name two classes of {listing(names, most=20)}."
            )
    return costs


def parse_label(word: str | None, classes: Array | None) -> Any:
    """The class that it names. Any other word is left for the library to refuse."""
    labels = [] if classes is None else classes.tolist()
    names = [level_name(label) for label in labels]
    [place] = [None] if word is None else match_spellings([_as_label(word, names)], names)
    return word if place is None else labels[place]


def in_order(y: pl.Series, order: str) -> pl.Series:
    """A target of text, with the order of its classes declared."""
    require(not y.dtype.is_numeric(), "--order is for classes that are text. Numbers have theirs.")
    target = read_labels(y.drop_nulls().cast(pl.String))
    assert target.classes is not None
    return y.cast(pl.String).cast(pl.Enum(target.classes[class_order(target, order)].tolist()))


def _as_label(text: str, names: Sequence[str]) -> str:
    """So that +1 and 1.0 both name the class 1."""
    with contextlib.suppress(ValueError):
        return text if text in names else level_name(float(text))
    return text


def parse_settings(words: Sequence[str], model: Model) -> dict[str, Any]:
    """From `name=value`, where a value is a word or a Python literal. True may be true."""
    settings, known = {}, model.get_params()
    for word in words:
        name, has_value, text = word.partition("=")
        require(has_value, f"--set takes NAME=VALUE, such as n_estimators=500; got {word!r}.")
        require(
            name in known,
            f"{type(model).__name__} has no setting {name!r}. {suggestion(name, known)}",
        )
        try:
            settings[name] = ast.literal_eval(text.capitalize() if text.isalpha() else text)
        except ValueError, SyntaxError, TypeError:
            settings[name] = math.inf if text.lower() == "inf" else text
    return settings
