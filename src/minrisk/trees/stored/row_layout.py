"""How a row is encoded for prediction, so that every split is one integer comparison.

The row becomes a list of slots, each with a key and a mask. A split reads one slot, and goes right
if `payload & mask > key`, as unsigned integers.

| Slot | key | mask |
|---|---|---|
| slot 0, which a leaf reads so that it never goes right | all ones | |
| a number | falls as the value rises | all ones |
| a category | 0 | the level's bit |
| a wide category, whose split searches a list instead | the level | 0 |

A number column that had missing values in training has two slots. In the first a missing value is
−∞ and in the second +∞, so a split sends them either way at no cost. In any other number column a
missing value is the training mean. Level 0 of a category is missing, and the rest count from 1.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled.jit import inlined, signed
from minrisk.core.typing import Array
from minrisk.trees.stored.node_format import NARROW_LEVELS, key_of

#: The `n_levels` of a slot that holds a number.
NUMBER = -1
#: `missing` is the number that stands for a missing value. The names are part of the file format.
SLOT = np.dtype([("column", "<i4"), ("n_levels", "<i4"), ("missing", "<f8")])


class RowLayout(NamedTuple):
    """The slots, with the sizes that the predictor derives from them."""

    slots: Array  # SLOT records, with wide categories last
    slot_bits: int  # enough to number them
    first_wide: int  # the first wide category's slot
    has_categories: bool  # without any, rows hold keys alone

    @classmethod
    def describe(cls, slots: Array) -> RowLayout:
        n_levels = slots["n_levels"]
        return cls(
            slots,
            (len(slots) - 1).bit_length(),
            int(np.count_nonzero(n_levels <= NARROW_LEVELS)),
            bool(np.count_nonzero(n_levels != NUMBER)),
        )

    @property
    def words_per_row(self) -> int:
        return len(self.slots) * (2 if self.has_categories else 1)


def assign_slots(columns: Array) -> RowLayout:
    """Give slots to these COLUMN records, and note in each record its first slot."""
    n_levels = np.where(columns["is_category"], columns["n_values"], NUMBER)
    is_doubled = columns["has_missing"] & ~columns["is_category"]
    order = np.argsort(n_levels > NARROW_LEVELS, kind="stable")
    counts = 1 + is_doubled[order]
    columns["slot"][order] = 1 + counts.cumsum() - counts
    read = order.repeat(counts)
    slots = np.zeros(1 + len(read), SLOT)
    slots["n_levels"][0] = NUMBER
    slots["n_levels"][1:] = n_levels[read]
    slots["column"][1:] = read
    slots["missing"][1:] = np.where(is_doubled, np.inf, columns["mean"])[read]
    slots["missing"][columns["slot"][is_doubled]] = -np.inf
    return RowLayout.describe(slots)


@inlined
def encode_row(layout: RowLayout, values: Array, encoded: Array) -> None:
    """Write one row's keys or, with categories, its pairs of key and mask."""
    slots = layout.slots
    encoded[0] = -1
    for i in range(1, len(slots)):
        value = np.float64(values[np.uint32(slots[i].column)])
        n_levels = slots[i].n_levels
        key = key_of(slots[i].missing if np.isnan(value) else value)
        mask = -1
        if not layout.has_categories:
            encoded[i] = key
            continue
        if n_levels != NUMBER:
            level = signed(value) + 1 if 0 <= value < n_levels else 0
            key, mask = (level, 0) if n_levels > NARROW_LEVELS else (0, 1 << level)
        encoded[2 * i], encoded[2 * i + 1] = key, mask
