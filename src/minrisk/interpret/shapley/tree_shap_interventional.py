"""A tree's Shapley values, where an absent column takes its value from a background row.

For one background row, a leaf is reached just when some a players take the explained row's values
and some other b take the background row's. Each of the a gains v (a − 1)! b! / (a + b)!, and each
of the b loses v a! (b − 1)! / (a + b)! (Lundberg and others, 2020). The search below follows 64
background rows at once, and divides them only where they part.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled.bits import count_ones
from minrisk.core.compiled.jit import inlined, kernel, signed
from minrisk.core.typing import Array
from minrisk.interpret.shapley.row_bitmasks import BLOCK, Blocks, Splits, rows_going_right
from minrisk.trees.growing.record_types import record_of

#: Whose value a player takes.
_EITHER, _OWN, _BACKGROUND = range(3)
#: A node yet to be visited by these background `rows`. It keeps so many of the choices made above
#: it, and may add one, that `player` takes the value of `side`.
_VISIT = record_of(int64="node rows n_kept player side")
#: `weight` is a! b! / (a + b)! so far. `gain` and `loss` are summed over the leaves below.
_CHOICE = record_of(int64="player n_own", float64="weight gain loss")


class SearchBuffers(NamedTuple):
    to_visit: Array
    choices: Array  # the first stands for none
    sides: Array  # by player
    going_right: Array  # 2 × a tree's nodes: masks of the rows explained, and of the background's

    @classmethod
    def of(cls, max_depth: int, n_players: int, splits: Splits) -> SearchBuffers:
        choices = np.zeros(max_depth + 1, _CHOICE)
        choices["weight"] = 1
        going_right = np.zeros((2, np.diff(splits.starts).max()), np.int64)
        return cls(
            np.zeros(2 * max_depth + 3, _VISIT), choices, np.zeros(n_players, np.int64), going_right
        )


@kernel
def add_by_background(
    splits: Splits,
    background: Blocks,
    blocks: Blocks,
    search: SearchBuffers,
    stop: Array,
    out: Array,
) -> None:
    """The sum over background rows. `out` is blocks × scores × players × `BLOCK`."""
    for tree in range(len(splits.starts) - 1):
        root = splits.starts[tree]
        for block in range(len(blocks.sizes)):
            _list_masks(splits, tree, blocks, block, search.going_right[0])
            for other in range(len(background.sizes) * (stop[0] == 0)):
                _list_masks(splits, tree, background, other, search.going_right[1])
                rows = signed(~np.uint64(0) >> np.uint64(BLOCK - background.sizes[other]))
                for output in range(len(splits.values)):
                    own = out[block, splits.first_scores[tree] + output]
                    for row in range(blocks.sizes[block]):
                        _search(splits, root, output, row, rows, search, own)


@inlined
def _list_masks(splits: Splits, tree: int, blocks: Blocks, block: int, out: Array) -> None:
    for node in range(splits.starts[tree], splits.starts[tree + 1]):
        if splits.left[node] != node:
            out[node - splits.starts[tree]] = rows_going_right(splits, node, blocks, block)


@inlined
def _search(
    splits: Splits, root: int, output: int, row: int, rows: int, search: SearchBuffers, out: Array
) -> None:
    to_visit, choices, sides, going_right = search
    none, either = signed(0), signed(_EITHER)
    n_chosen, n_to_visit = none, _push(to_visit, none, root, rows, none, none, either)
    while n_to_visit:
        n_to_visit -= 1
        visit = to_visit[n_to_visit]
        node, rows = visit.node, visit.rows
        n_chosen = _undo_choices(search, n_chosen, visit.n_kept, row, out)
        if visit.side != _EITHER:
            n_chosen = _choose(search, n_chosen, visit.player, visit.side)
        while rows and splits.left[node] != node and splits.has_values[output, node]:
            player, goes_right = signed(splits.player[node]), going_right[0, node - root] >> row & 1
            parting = rows & (going_right[1, node - root] ^ -goes_right)
            node, other = splits.left[node] + goes_right, splits.left[node] + 1 - goes_right
            if parting and sides[player] != _OWN:
                rows &= ~parting
                side = _BACKGROUND * (sides[player] == _EITHER)
                n_to_visit = _push(to_visit, n_to_visit, other, parting, n_chosen, player, side)
                if side != _EITHER:
                    side = signed(_OWN)
                    n_to_visit = _push(to_visit, n_to_visit, node, parting, n_chosen, player, side)
        last = choices[n_chosen]
        amount = splits.values[output, node] * count_ones(rows) * last.weight
        last.gain += amount / max(1, last.n_own)
        last.loss += amount / max(1, n_chosen - last.n_own)
    _undo_choices(search, n_chosen, none, row, out)


@inlined
def _push(
    to_visit: Array, place: int, node: int, rows: int, n_kept: int, player: int, side: int
) -> int:
    visit = to_visit[place]
    visit.node, visit.rows, visit.n_kept = node, rows, n_kept
    visit.player, visit.side = player, side
    return place + 1


@inlined
def _choose(search: SearchBuffers, n_chosen: int, player: int, side: int) -> int:
    last, choice = search.choices[n_chosen], search.choices[n_chosen + 1]
    search.sides[player], choice.player, choice.n_own = side, player, last.n_own + (side == _OWN)
    n_alike = choice.n_own if side == _OWN else n_chosen + 1 - choice.n_own
    choice.weight, choice.gain, choice.loss = last.weight * n_alike / (n_chosen + 1), 0.0, 0.0
    return n_chosen + 1


@inlined
def _undo_choices(search: SearchBuffers, n_chosen: int, n_kept: int, row: int, out: Array) -> int:
    """Each one's player is credited as it goes."""
    for place in range(n_chosen, n_kept, -1):
        choice, before = search.choices[place], search.choices[place - 1]
        is_own = search.sides[choice.player] == _OWN
        out[choice.player, row] += choice.gain if is_own else -choice.loss
        search.sides[choice.player] = _EITHER
        before.gain += choice.gain
        before.loss += choice.loss
    return n_kept
