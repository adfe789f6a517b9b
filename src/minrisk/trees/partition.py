"""Divides a node's rows between its children.

Each row is written to both ends of the free space, and only one end advances, so no branch depends
on the data. Both children come out ascending or descending, which keeps later reads in cache.
"""

from minrisk.core.jit import inlined, signed, unsigned
from minrisk.core.typing import Array
from minrisk.trees.binning import ONE, read_rank
from minrisk.trees.node import LOW_HALF


@inlined
def partition_by_rank(
    reader: tuple[Array, int, int], cut: int, missing_right: bool, rows: Array, out: Array
) -> tuple[int, int]:
    """Send ranks above `cut` right. Return the left count, and the two rows nearest the cut."""
    # Taking one from every rank wraps the missing ones round to the top.
    lowering = signed(missing_right)
    first_right = unsigned((cut + 1 - lowering) * ONE)
    left, right = 0, len(rows) - 1
    nearest_left, nearest_right = unsigned(0), unsigned(-1)
    for row in rows:
        key = unsigned((read_rank(reader, row) - lowering) * ONE + row)
        out[unsigned(left)] = out[unsigned(right)] = row
        left += key < first_right
        right -= key >= first_right
        beyond = key - first_right  # wraps round for rows on the left
        nearest_left, nearest_right = max(nearest_left, beyond), min(nearest_right, beyond)
    return left, (signed(nearest_left) & LOW_HALF) << 32 | signed(nearest_right) & LOW_HALF


@inlined
def partition_by_level(
    reader: tuple[Array, int, int], going_right: Array, marks: Array, rows: Array, out: Array
) -> int:
    """Send the listed levels right. Return the left count."""
    for level in going_right:
        marks[level] = 1
    left, right = 0, len(rows) - 1
    for row in rows:
        goes_right = signed(marks[unsigned(read_rank(reader, row))])
        out[unsigned(left)] = out[unsigned(right)] = row
        left += 1 - goes_right
        right -= goes_right
    for level in going_right:
        marks[level] = 0
    return left
