"""Distinct rows, or *points*, in a k-d tree that panels of queries descend together.

A panel passes over any node whose box is out of reach of all its queries. With few columns that is
nearly every node. With many it is none, and the search is plain tiles. So no choice is needed.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minrisk.core.executor import even_share, run_tasks
from minrisk.core.jit import vector_kernel
from minrisk.core.typing import Array
from minrisk.core.vectors import LINE_BYTES
from minrisk.distances.distinct import number_distinct
from minrisk.distances.partition import find_boxes, find_places, partition
from minrisk.distances.tile import ABREAST

_MOST_LANES = LINE_BYTES // 4
_MOST_QUERIES_A_TASK, _MOST_CELLS_A_TASK, _WORK_A_TASK = 2048, 1 << 18, 4e6


class Boxes(NamedTuple):
    """The tree in one precision."""

    nodes: Array
    lows: Array
    highs: Array
    points: Array  # padded


class Index:
    def __init__(self, rows: Array, is_manhattan: bool = False, tags: Array | None = None) -> None:
        """Equal rows are one point, unless their tags differ."""
        self.rows, self.is_manhattan = np.require(rows, float, ["C", "W"]), is_manhattan
        self.leaf_size = int(np.clip(14 * np.sqrt(rows.shape[1]), 20, 288))
        numbers, firsts = number_distinct(self.rows, tags)
        self.nodes, self.row_of_point = partition(self.rows, firsts, self.leaf_size)
        places = np.empty(len(firsts), np.int64)
        places[numbers[self.row_of_point]] = np.arange(len(firsts))
        self.point_of_row = places[numbers]

    def __len__(self) -> int:
        return len(self.row_of_point)

    @functools.cached_property
    def frame(self) -> tuple[Array, float]:
        """The origin and the unit that single precision is measured in, so as to waste no bits."""
        sample = np.sort(self.rows[:: 1 + len(self.rows) // 32], axis=0)
        return sample[len(sample) // 2], 2.0 ** np.frexp((sample[-1] - sample[0]).max())[1]

    def in_single(self, rows: Array, chosen: Array | None = None, padding: int = 0) -> Array:
        (origin, unit), chosen = (
            self.frame,
            np.arange(len(rows), dtype=np.uint32) if chosen is None else chosen,
        )
        out = np.zeros((len(chosen) + padding, rows.shape[1]), np.float32)
        _gather(rows, chosen, origin, 1 / unit, out)
        return out

    @functools.cached_property
    def single(self) -> Boxes:
        return self._boxes(self.in_single(self.rows, self.row_of_point, ABREAST))

    @functools.cached_property
    def double(self) -> Boxes:
        return self._boxes(self.rows[np.append(self.row_of_point, [0] * ABREAST)])

    def _boxes(self, points: Array) -> Boxes:
        lows = np.full((len(self.nodes), points.shape[1]), np.inf, points.dtype)
        find_boxes(self.nodes, points, lows, highs := -lows)
        return Boxes(self.nodes, lows, highs, points)

    def space(self, kind: "np.dtype[np.generic]") -> tuple[Array, Array]:
        """Room for a panel, and for a leaf's tile."""
        lanes = LINE_BYTES // kind.itemsize
        return _aligned(lanes * self.rows.shape[1], kind), _aligned(
            lanes * (self.leaf_size + ABREAST), kind
        )

    def for_queries(
        self, answer: Callable[[Array], Array], queries: Array, width: int, n_jobs: int | None
    ) -> Array:
        """`answer` takes the numbers of some queries that lie together, and has a row for each.

        It needs about `width` numbers of working space a query.
        """
        if len(queries) <= _MOST_LANES and self.rows.size < 10**8:
            return answer(np.arange(len(queries)))
        places = np.empty(len(queries), np.int32)
        find_places(self.nodes, queries, places)
        order, work = places.argsort(), len(queries) * (150 + self.rows.size / 100)
        most = min(
            _MOST_QUERIES_A_TASK,
            _MOST_CELLS_A_TASK // width,
            128 + int(len(queries) * _WORK_A_TASK / max(work, 1)),
        )
        size = _MOST_LANES * -(-even_share(len(queries), most, n_jobs, work) // _MOST_LANES)
        tasks = [order[start : start + size] for start in range(0, max(1, len(order)), size)]
        parts = run_tasks(answer, tasks, n_jobs=n_jobs, work=work, label="Measuring distances")
        out = np.empty((len(queries), *parts[0].shape[1:]), parts[0].dtype)
        for task, part in zip(tasks, parts, strict=True):
            out[task] = part
        return out


def _aligned(length: int, kind: "np.dtype[np.generic]") -> Array:
    """So that no vector straddles two lines of the cache."""
    room = np.zeros(length + LINE_BYTES, kind)
    return room[-room.__array_interface__["data"][0] % LINE_BYTES // kind.itemsize :][:length]


@vector_kernel
def _gather(rows: Array, chosen: Array, origin: Array, shrinking: float, out: Array) -> None:
    for i in range(len(chosen)):
        row = rows[chosen[i]]
        for j in range(len(row)):  # the bounds keep differences finite
            out[i, j] = min(max((row[j] - origin[j]) * shrinking, -1e37), 1e37)
