"""Exact nearest points, with all those that tie for the last place."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.core.running.executor import stop_flag
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import ABSOLUTES, LEAST_COLUMNS_FOR_PRODUCTS, PRODUCTS, SQUARES
from minrisk.distances.kd_tree import DOUBLE, NO_EXCLUSION, SINGLE, Exclusion, KDTree
from minrisk.distances.kd_tree_building import MOST_DEPTH
from minrisk.distances.nearest_candidates import OVERFLOWED, TIED, Neighbours
from minrisk.distances.nearest_search_loop import WAITING, CandidateRule, SearchState, search

_EPSILON = float(np.finfo(np.float32).eps)
_YOUNG_FACTOR = 2e-4  # (a + b)² ≤ (1 + t)a² + (1 + 1/t)b², for any t
_MOST_CANDIDATES = 1 << 21
_MOST_HITS = 2048
_LONGEST = 1e30  # a squared length, beyond which single precision could overflow


def capacity_for(k: int) -> int:
    return 2 * k + 24


def with_nearest(
    use: Callable[[Neighbours, Array], Array],
    tree: KDTree,
    queries: Array,
    chosen: Array,
    k: int,
    exclusion: Exclusion = NO_EXCLUSION,
) -> Array:
    """Find the chosen queries' k nearest points, and return what `use` makes of them.

    `use` takes the neighbours of some queries and their row numbers, and returns a row for each.
    A query with too many candidates is searched again, in double precision and with more room.
    """

    def attempt(chosen: Array, capacity: int, dtype: Any) -> Array:
        if len(chosen) > (size := 1 + _MOST_CANDIDATES // capacity):
            starts = range(0, len(chosen), size)
            return np.concatenate([attempt(chosen[i : i + size], capacity, dtype) for i in starts])
        found = _search(tree, queries, chosen, min(k, len(tree)), exclusion, capacity, dtype)
        answers = use(found, chosen)
        again = (found.counts == OVERFLOWED).nonzero()[0]
        del found
        if len(again):
            answers[again] = attempt(chosen[again], 8 * capacity, DOUBLE)
        return answers

    return attempt(chosen, capacity_for(min(k, len(tree))), SINGLE)


def _candidate_rule(tree: KDTree, k: int, dtype: Any) -> CandidateRule:
    """Wide enough for rounding errors in both the k-th distance and a rival's."""
    n_columns = tree.rows.shape[1]
    if dtype == DOUBLE:
        return CandidateRule(ABSOLUTES if tree.is_manhattan else SQUARES, k, 1 + 4 * TIED, 0.0)
    # Rounding moves a query, and a point near it, by half an epsilon of their length each.
    sum_error = (n_columns + 8) * _EPSILON
    if tree.is_manhattan:
        return CandidateRule(ABSOLUTES, k, 1 + sum_error, 3 * _EPSILON * math.sqrt(n_columns))
    if n_columns < LEAST_COLUMNS_FOR_PRODUCTS:
        return CandidateRule(
            SQUARES, k, 1 + _YOUNG_FACTOR + sum_error, 9 * _EPSILON**2 / _YOUNG_FACTOR
        )
    # Each errs by up to sum_error/2 of ‖x‖² + ‖z‖², which is at most 3‖x‖² + 2‖x − z‖².
    return CandidateRule(PRODUCTS, k, 1 + 3 * sum_error, 4 * sum_error)


def _search(
    tree: KDTree,
    queries: Array,
    chosen: Array,
    k: int,
    exclusion: Exclusion,
    capacity: int,
    dtype: Any,
) -> Neighbours:
    points = tree.as_points(queries, chosen, dtype)
    n_hits = min(len(tree) + 1, _MOST_HITS)
    batch, tile, least, hits = tree.workspace(dtype, WAITING + k, n_hits)
    stack = np.empty(2 * MOST_DEPTH, np.int64)
    last_visits = np.full(len(tree.nodes), -1, np.int32)
    state = SearchState(batch, tile, least, hits, np.empty(n_hits, np.int32), stack, last_visits)
    found = Neighbours.with_capacity(len(chosen), capacity)
    stop = stop_flag()
    search(
        tree.boxes(dtype), _candidate_rule(tree, k, dtype), points,
        tree.start_nodes(queries, chosen, 2 * k), tree.rows, tree.row_of_point, queries, chosen,
        exclusion.take(chosen), state, found, stop,
    )  # fmt: skip
    if stop[0]:
        raise KeyboardInterrupt
    if dtype == SINGLE:  # a distance beyond its range is never a candidate
        found.counts[(found.counts < k) | (points[:, -1] > _LONGEST)] = OVERFLOWED
    return found
