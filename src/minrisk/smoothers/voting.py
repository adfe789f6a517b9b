"""The vote of a query's neighbours, for any number of values of k in one pass."""

from typing import NamedTuple

import numpy as np

from minrisk.core.jit import inlined, kernel, unsigned
from minrisk.core.typing import Array
from minrisk.distances.distinct import mix
from minrisk.distances.masses import Masses
from minrisk.distances.search import TIED, Found

_JITTER = 4e-13 / 2**20


class LeftOut(NamedTuple):
    """By query, the training row that it is, to take from its point. Empty if there is none."""

    points: Array
    sizes: Array
    first_slots: Array
    amounts: Array


@kernel
def vote(
    found: Found,
    masses: Masses,
    sizes: Array,
    left_out: LeftOut,
    ks: Array,
    power: float,
    keys: Array,
    space: Array,
    winners: Array,
    votes: Array,
) -> None:
    """Write each query's `winners` and, unless that is empty, its `votes`, for ascending ks.

    A vote is a point's mass over its distance to this power. Points at one distance share the
    places that are left. `keys` decide tied votes.
    """
    settled, tied, favours = space[0], space[1], space[2]
    for query in range(len(found.counts)):
        digest = 0
        for key in keys[query]:
            digest = mix(digest, key)
        for slot in range(masses.n_slots):
            settled[slot] = tied[slot] = 0.0
            favours[slot] = 1 + _JITTER * (mix(mix(digest, slot), 1) >> 32 & 0xFFFFF)
        n_taken, n_settled, n_tied, factor, nearest = 0, 0.0, 0.0, 0.0, -1.0
        for place in range(len(ks)):
            while n_settled + n_tied < ks[place] and n_taken < found.counts[query]:
                for slot in range(masses.n_slots):
                    settled[slot], tied[slot] = settled[slot] + factor * tied[slot], 0.0
                n_settled, distance = n_settled + n_tied, found.distances[query, n_taken]
                n_taken, n_tied = _take_tied(found, masses, sizes, left_out, query, n_taken, tied)
                nearest = distance if n_settled == 0 else nearest
                factor = 0.0 if n_tied == 0 else _nearness(distance, nearest, power)
            share = factor * min(1.0, (ks[place] - n_settled) / n_tied) if n_tied else 0.0
            winner, most = 0, -1.0
            for slot in range(masses.n_slots):
                total = (settled[slot] + share * tied[slot]) * favours[slot]
                winner, most = (slot, total) if total > most else (winner, most)
            for slot in range(masses.n_slots if len(votes) else 0):
                votes[query, place, slot] = settled[slot] + share * tied[slot]
            winners[query, place] = winner


@inlined
def _nearness(distance: float, nearest: float, power: float) -> float:
    """Relative to the nearest's, so that rows at no distance take the whole vote."""
    if power == 0 or distance == nearest:
        return 1.0
    return nearest / distance if power == 1 else np.sqrt(nearest / distance)


@inlined
def _take_tied(
    found: Found,
    masses: Masses,
    sizes: Array,
    left_out: LeftOut,
    query: int,
    start: int,
    tied: Array,
) -> tuple[int, float]:
    """Sum the points at the next distance. Return how many are then taken, and their size."""
    end, size, furthest = start, 0.0, found.distances[query, start] * (1 + 2 * TIED)
    while end < found.counts[query] and found.distances[query, unsigned(end)] <= furthest:
        point, end = unsigned(found.points[query, unsigned(end)]), end + 1
        is_own = len(left_out.points) > 0 and left_out.points[query] == point
        if is_own and sizes[point] - left_out.sizes[query] < 0.5:
            continue
        size += sizes[point]
        for entry in range(masses.starts[point], masses.starts[point + unsigned(1)]):
            tied[masses.slots[unsigned(entry)]] += masses.amounts[unsigned(entry)]
        if is_own:
            size -= left_out.sizes[query]
            for i in range(left_out.amounts.shape[1]):
                tied[left_out.first_slots[query] + i] -= left_out.amounts[query, i]
    return end, size


@kernel
def list_rows(found: Found, members: Array, starts: Array, skipped: Array, out: Array) -> None:
    """Write each query's nearest rows, with their distances, passing over its `skipped` row."""
    for query in range(len(out)):
        n_listed = 0
        for i in range(found.counts[query]):
            point = found.points[query, i]
            for row in members[starts[point] : starts[point + 1]]:
                if n_listed == out.shape[2]:
                    break
                out[query, 0, n_listed], out[query, 1, n_listed] = found.distances[query, i], row
                n_listed += row != skipped[query]
