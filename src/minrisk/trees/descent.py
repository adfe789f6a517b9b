"""Sends rows down packed trees.

Many (row, tree) pairs, called *walkers*, take one step each in turn. No step waits for another or
branches on the data, so the processor overlaps their reads from memory.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.bits import float_of
from minrisk.core.jit import inlined, kernel, signed, subroutine, unsigned
from minrisk.core.resamples import Resampling, draw_counts
from minrisk.core.typing import Array
from minrisk.trees.cells import Cells, fill_row
from minrisk.trees.records import LOW_HALF

WALKERS = 256
_STEPS_BETWEEN_CHECKS = 4
#: What `predict_block` does with the leaves that it finds.
SUM_MEANS, SUM_SHARES, LIST_LEAVES = range(3)


class Grove(NamedTuple):
    """The arrays of `PackedTrees`, as kernels take them."""

    nodes: Array
    roots: Array
    shares: Array
    levels: Array


@kernel
def predict_block(
    nodes: Array,
    roots: Array,
    shares: Array,
    levels: Array,
    cells: Array,
    cell_bits: int,
    first_wide: int,
    has_categories: bool,
    matrix: Array,
    skipped: Array,
    action: int,
    words: Array,
    walkers: Array,
    out: Array,
) -> None:
    """Take a block of rows through every tree, in the trees' order whatever the block's size.

    `skipped` is empty, or has for each tree a bit for each row that the tree is not to predict.
    """
    layout = Cells(cells, cell_bits, first_wide, has_categories)
    n_rows = len(matrix)
    row_words = len(words) // n_rows
    for row in range(n_rows):
        fill_row(layout, matrix[row], words[row * row_words :])
    at, start, name, rows, trees, leaves = (
        walkers[0], walkers[1], walkers[2], walkers[3], walkers[4], walkers[5]
    )
    tree, row = 0, 0
    while tree < len(roots):
        n_walkers = 0
        while n_walkers < WALKERS and tree < len(roots):
            root, last = roots[tree], min(n_rows, row + WALKERS - n_walkers)
            for r in range(row, last):
                i = unsigned(n_walkers)
                at[i], start[i], name[i], rows[i], trees[i] = root, r * row_words, i, r, tree
                n_walkers += len(skipped) == 0 or not (skipped[tree, r >> 3] >> (r & 7)) & 1
            tree, row = (tree + 1, 0) if last == n_rows else (tree, last)
        _walk(nodes, levels, layout, words, at, start, name, n_walkers, leaves)
        for i in range(n_walkers):
            payload = nodes[leaves[i]].payload
            if action == SUM_MEANS:
                out[rows[i], 0] += float_of(payload)
            elif action == LIST_LEAVES:
                out[rows[i], trees[i]] = leaves[i] - roots[trees[i]]
            else:
                for entry in range(payload >> 32, (payload >> 32) + (payload & LOW_HALF)):
                    part = shares[unsigned(entry)]
                    out[rows[i], unsigned(part.label)] += part.share


@inlined
def _walk(
    nodes: Array,
    levels: Array,
    layout: Cells,
    words: Array,
    at: Array,
    start: Array,
    name: Array,
    n_walking: int,
    leaves: Array,
) -> None:
    while n_walking:
        for _ in range(_STEPS_BETWEEN_CHECKS):
            for i in range(n_walking):
                at[i] = _step(nodes, levels, layout, words, at[i], start[i])
        n_left = 0
        for i in range(n_walking):
            node, walker, kept = at[i], name[i], unsigned(n_left)
            leaves[walker] = node
            at[kept], start[kept], name[kept] = node, start[i], walker
            n_left += nodes[node].link != 0
        n_walking = n_left


@inlined
def _step(nodes: Array, levels: Array, layout: Cells, words: Array, at: int, start: int) -> int:
    link, payload = signed(nodes[at].link), nodes[at].payload
    cell = link & ((1 << layout.cell_bits) - 1)
    if not layout.has_categories:
        goes_right = unsigned(payload) > unsigned(words[unsigned(start + cell)])
    elif cell < layout.first_wide:
        key, mask = words[unsigned(start + 2 * cell)], words[unsigned(start + 2 * cell + 1)]
        goes_right = unsigned(payload & mask) > unsigned(key)
    else:
        goes_right = _is_listed(words[unsigned(start + 2 * cell)], levels, payload)
    return at + (link >> layout.cell_bits) + goes_right


@inlined
def _is_listed(level: int, levels: Array, payload: int) -> bool:
    first, length = payload >> 32, payload & LOW_HALF
    while length > 1:
        half = length >> 1
        first += half & -signed(levels[unsigned(first + half)] <= level)
        length -= half
    return levels[unsigned(first)] == level
