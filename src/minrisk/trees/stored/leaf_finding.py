"""Sends rows down packed trees.

A descent takes one row down one tree. Eight descents step together, and none waits for another or
branches on the data, so the processor overlaps their reads. One that has reached a leaf steps in
place, and every few steps those are set aside. Only a split on a wide category, whose list of
levels is searched, is a branch.
"""

from minrisk.core.compiled import simd
from minrisk.core.compiled.bits import float_of, prefetch
from minrisk.core.compiled.jit import inlined, kernel, signed, unsigned
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array
from minrisk.trees.stored.node_format import pack_pair, unpack_link, unpack_pair
from minrisk.trees.stored.row_layout import RowLayout, encode_row

#: What `predict_block` does with the leaves that it finds.
SUM_MEANS, SUM_SHARES, LIST_LEAVES = range(3)

#: The hardest kind of split that the trees can have.
_NUMBERS, _CATEGORIES, _WIDE_CATEGORIES = range(3)
_DESCENTS_AT_ONCE = 128
_INTERLEAVED = 8
_STEPS = 8  # between checks for leaves
_NODES_PER_CACHE_LINE = 5
#: The shape of the working space that `predict_block` needs.
WORKSPACE_SHAPE = (4, _DESCENTS_AT_ONCE + _INTERLEAVED)


@kernel
def predict_block(
    nodes: Array,
    roots: Array,
    shares: Array,
    levels: Array,
    slots: Array,
    slot_bits: int,
    first_wide: int,
    has_categories: bool,
    matrix: Array,
    skipped: Array,
    action: int,
    encoded: Array,
    workspace: Array,
    out: Array,
) -> None:
    """Take a block of rows through every tree, in the trees' order whatever the block's size.

    `skipped` is empty, or has for each tree a bit for each row that the tree is not to predict.
    `out` is flat, with the same number of entries for each row. The trees take those in turn.
    """
    layout = RowLayout(slots, slot_bits, first_wide, has_categories)
    n_rows = len(matrix)
    row_words, width = len(encoded) // n_rows, len(out) // n_rows
    for row in range(n_rows):
        encode_row(layout, matrix[row], encoded[row * row_words :])
    current, tags, targets, leaves = workspace[0], workspace[1], workspace[2], workspace[3]
    tree, first_row = 0, 0
    while tree < len(roots):
        n_descents = 0
        while n_descents < _DESCENTS_AT_ONCE and tree < len(roots):
            root = roots[tree]
            last_row = min(n_rows, first_row + _DESCENTS_AT_ONCE - n_descents)
            if first_row == 0:
                _prefetch_tree(
                    nodes[root : roots[tree + 1] if tree + 1 < len(roots) else len(nodes)], n_rows
                )
            column = 0 if action == SUM_SHARES else tree % width
            for row in range(first_row, last_row):
                i = unsigned(n_descents)
                current[i] = root
                tags[i] = pack_pair(n_descents, row * row_words)  # its number, and its row's start
                targets[i] = row * width + column
                n_descents += len(skipped) == 0 or not (skipped[tree, row >> 3] >> (row & 7)) & 1
            tree, first_row = (tree + 1, 0) if last_row == n_rows else (tree, last_row)
        # Each call is compiled to a loop of its own, with no test that it does not need.
        if not has_categories:
            _descend(nodes, levels, layout, signed(_NUMBERS), encoded, workspace, n_descents)
        elif first_wide == len(slots):
            _descend(nodes, levels, layout, signed(_CATEGORIES), encoded, workspace, n_descents)
        else:
            _descend(
                nodes, levels, layout, signed(_WIDE_CATEGORIES), encoded, workspace, n_descents
            )
        _collect(action, nodes, shares, leaves[:n_descents], targets, out)


@inlined
def _prefetch_tree(tree: Array, n_rows: int) -> None:
    """If these rows will touch much of a tree, fetching it in order is cheaper than on demand."""
    if len(tree) < 32 * n_rows:
        for node in range(0, len(tree), _NODES_PER_CACHE_LINE):
            prefetch(tree, node)


@inlined
def _descend(
    nodes: Array,
    levels: Array,
    layout: RowLayout,
    splits: int,
    encoded: Array,
    workspace: Array,
    n_active: int,
) -> None:
    current, tags, leaves = workspace[0], workspace[1], workspace[3]
    trees = (nodes, levels, layout.slot_bits, layout.first_wide, splits)
    while n_active:
        for spare in range(_INTERLEAVED):
            current[unsigned(n_active + spare)] = current[0]
            tags[unsigned(n_active + spare)] = tags[0]
        for first in range(0, n_active, _INTERLEAVED):
            here, tag = current[unsigned(first) :], tags[unsigned(first) :]
            # Named one by one, so that they stay in registers.
            a, b, c, d = here[0], here[1], here[2], here[3]
            e, f, g, h = here[4], here[5], here[6], here[7]
            for _ in range(_STEPS):
                a, b = _step(trees, encoded, a, tag[0]), _step(trees, encoded, b, tag[1])
                c, d = _step(trees, encoded, c, tag[2]), _step(trees, encoded, d, tag[3])
                e, f = _step(trees, encoded, e, tag[4]), _step(trees, encoded, f, tag[5])
                g, h = _step(trees, encoded, g, tag[6]), _step(trees, encoded, h, tag[7])
            here[0], here[1], here[2], here[3] = a, b, c, d
            here[4], here[5], here[6], here[7] = e, f, g, h
        n_still_active = 0
        for i in range(n_active):
            node, tag, kept = current[i], tags[i], unsigned(n_still_active)
            number, _ = unpack_pair(tag)
            leaves[unsigned(number)], current[kept], tags[kept] = node, node, tag
            n_still_active += nodes[unsigned(node)].link != 0
        n_active = n_still_active


@inlined
def _step(trees: tuple[Array, Array, int, int, int], encoded: Array, node: int, tag: int) -> int:
    nodes, levels, slot_bits, first_wide, splits = trees
    child_offset, slot = unpack_link(signed(nodes[unsigned(node)].link), slot_bits)
    payload = nodes[unsigned(node)].payload
    _, start = unpack_pair(tag)
    if splits == _NUMBERS:
        goes_right = unsigned(payload) > unsigned(encoded[unsigned(start + slot)])
    else:
        key = encoded[unsigned(start + 2 * slot)]
        mask = encoded[unsigned(start + 2 * slot + 1)]
        goes_right = unsigned(payload & mask) > unsigned(key)
        if splits == _WIDE_CATEGORIES and slot >= first_wide:
            goes_right = _is_listed(key, levels, payload)
    return node + child_offset + goes_right


@inlined
def _is_listed(level: int, levels: Array, payload: int) -> bool:
    """A binary search with no branch on the data, down to one vector of levels."""
    first, length = unpack_pair(payload)
    while length > LANES:
        half = length >> 1
        first += half & ((levels[unsigned(first + half)] - level - 1) >> 63)
        length -= half
    matches = simd.as_bits(simd.load_first(levels, first, length) == level)
    return matches & ((1 << length) - 1) != 0


@inlined
def _collect(
    action: int, nodes: Array, shares: Array, leaves: Array, targets: Array, out: Array
) -> None:
    for i in range(len(leaves)):
        payload, target = nodes[unsigned(leaves[i])].payload, targets[i]
        if action == SUM_MEANS:
            out[unsigned(target)] += float_of(payload)
        elif action == LIST_LEAVES:
            out[unsigned(target)] = leaves[i]
        else:
            first, count = unpack_pair(payload)
            for entry in range(first, first + count):
                part = shares[unsigned(entry)]
                out[unsigned(target + part.label)] += part.share
