"""Writes a tree as one rule a leaf, in the user's own column and level names."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from minrisk.core.display import figure, printable
from minrisk.core.typing import Array
from minrisk.tables.frame_columns import date_text
from minrisk.tables.schema import BOOLEAN, CATEGORY, DATE, Schema
from minrisk.trees.fitted_tree import Tree
from minrisk.trees.growing.thresholds import LARGEST
from minrisk.trees.stored.decoded import DecodedTrees
from minrisk.trees.stored.packed import PackedTrees

_MISSING = 0  # as a level


@dataclasses.dataclass(frozen=True)
class _Interval:
    """low < x ≤ high. Missing values are mentioned only for columns that had some in training."""

    low: float = -np.inf
    high: float = LARGEST
    takes_missing: bool = True

    def halves(self, threshold: float, missing: float) -> tuple[_Interval, _Interval]:
        left = _Interval(
            self.low, min(self.high, threshold), self.takes_missing and missing == -np.inf
        )
        return left, _Interval(
            max(self.low, threshold), self.high, self.takes_missing and missing == np.inf
        )

    def text(self, name: str, kind: str, show: Callable[[float], str]) -> str:
        if self.low >= self.high:
            return f"{name} is missing"
        show = date_text if kind == DATE else show
        has_low, has_high = self.low > -np.inf, self.high < LARGEST
        if not (has_low or has_high):
            return f"{name} is not missing"
        if kind == BOOLEAN:
            test = f"{name} is {'true' if has_low else 'false'}"
        elif not has_high:
            test = f"{name} > {show(self.low)}"
        else:
            test = f"{f'{show(self.low)} < ' if has_low else ''}{name} <= {show(self.high)}"
        return f"({test} or missing)" if self.takes_missing else test


@dataclasses.dataclass(frozen=True)
class _Levels:
    """Just these levels or, with `is_inverted`, all but these."""

    listed: frozenset[int] = frozenset()
    is_inverted: bool = True

    def halves(self, going_right: frozenset[int]) -> tuple[_Levels, _Levels]:
        if self.is_inverted:
            return _Levels(self.listed | going_right), _Levels(going_right - self.listed, False)
        return _Levels(self.listed - going_right, False), _Levels(self.listed & going_right, False)

    def text(self, name: str, levels: tuple[str, ...]) -> str:
        allowed = self.listed - {_MISSING}
        takes_missing = (_MISSING in self.listed) != self.is_inverted
        if self.is_inverted:
            if 2 * len(allowed) < len(levels):  # naming the others is shorter
                tests = [f"{name} not in {_set_text(allowed, levels)}"] if allowed else []
                return " and ".join(tests + ([] if takes_missing else [f"{name} is not missing"]))
            allowed = frozenset(range(1, len(levels) + 1)) - allowed
        if not allowed:
            return f"{name} is missing"
        test = f"{name} in {_set_text(allowed, levels)}"
        return f"({test} or missing)" if takes_missing else test


def _set_text(codes: frozenset[int], levels: tuple[str, ...]) -> str:
    return "{" + ", ".join(repr(levels[code - 1]) for code in sorted(codes)) + "}"


def _level_up_to(levels: tuple[str, ...], threshold: float) -> str:
    """The last level of an ordered category that a threshold on its codes leaves to the left."""
    return repr(levels[int(np.clip(threshold, 0, len(levels) - 1))])


def _exactly(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


class Step(NamedTuple):
    node: int
    depth: int
    test: str  # on the column that its parent splits
    conditions: list[str]  # on every column above it
    is_leaf: bool


def write_rules(tree: Tree, schema: Schema, predictions: Array, classes: Array | None) -> list[str]:
    lines = []
    outcome_of = outcomes_of(tree, predictions, classes)
    for step in walk(tree.packed, schema):
        if step.is_leaf:
            outcome, support = outcome_of(step.node)
            test = f"if {' and '.join(step.conditions)} then" if step.conditions else "always"
            lines.append(printable(f"{test} {outcome}  ({support})"))
    return lines


def outcomes_of(
    tree: Tree,
    predictions: Array,
    classes: Array | None,
    show: Callable[[float], str] | None = None,
) -> Callable[[int], tuple[str, str]]:
    """A function from a node to what it predicts, and what that rests on."""
    digits = _digits_for(tree.estimates[:, 0])

    def outcome_of(node: int) -> tuple[str, str]:
        prediction = predictions[node]
        support = f"n = {figure(tree.weights[node])}"
        if classes is None:
            return show(prediction) if show else f"{prediction:.{digits}g}", support
        outcome = str(classes[prediction])
        return outcome, f"{support}, {tree.estimates[node, prediction]:.0%} {outcome}"

    return outcome_of


def _digits_for(means: Array) -> int:
    """Six, and more where an offset would hide the differences between leaves."""
    largest = np.abs(means).max()
    spread = np.ptp(means)
    return min(17, 6 + int(np.log10(max(1, largest / spread)))) if spread else 15


def walk(
    packed: PackedTrees,
    schema: Schema,
    max_depth: float = np.inf,
    show: Callable[[float], str] = _exactly,
) -> Iterator[Step]:
    """Depth first. The splits on one column above a node merge into one condition."""
    tree = DecodedTrees.of(packed)
    stack: list[tuple[int, int, str, dict[int, tuple[_Interval | _Levels, str]]]] = [(0, 0, "", {})]
    while stack:
        node, depth, test, path = stack.pop()
        is_leaf = bool(tree.left[node] == node)
        yield Step(node, depth, test, [text for _, text in path.values()], is_leaf)
        if is_leaf or depth == max_depth:
            continue
        j = int(tree.column[node])
        name = schema.name(j)
        kind = schema.kinds[j]
        so_far = path[j][0] if j in path else None
        sides: list[tuple[_Interval | _Levels, str]]
        if kind == CATEGORY and j not in schema.ordered:
            levels = so_far if isinstance(so_far, _Levels) else _Levels()
            going_right = _levels_going_right(tree, node)
            sides = [
                (half, half.text(name, schema.levels[j])) for half in levels.halves(going_right)
            ]
        else:
            interval = so_far if isinstance(so_far, _Interval) else _Interval()
            write = functools.partial(_level_up_to, schema.levels[j]) if kind == CATEGORY else show
            sides = [
                (half, half.text(name, kind, write))
                for half in interval.halves(tree.threshold[node], tree.fill[node])
            ]
        for side in 1, 0:
            stack.append(
                (tree.left[node] + side, depth + 1, sides[side][1], path | {j: sides[side]})
            )


def _levels_going_right(tree: DecodedTrees, node: int) -> frozenset[int]:
    levels = frozenset((tree.codes_right(node) + 1).tolist())
    return levels | {_MISSING} if tree.missing_goes_right[node] else levels
