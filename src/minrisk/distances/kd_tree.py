"""A k-d tree of the distinct rows, or *points*, which a batch of queries descends together.

A batch skips any node whose bounding box is out of reach of all its queries. With few columns that
is nearly every node. With many it is none, and the search becomes brute force at little extra cost.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, kernel, vector_kernel, writable
from minrisk.core.compiled.simd import LANES, LINE_BYTES, lanes_of, load_line
from minrisk.core.running.executor import even_share, run_tasks
from minrisk.core.typing import Array
from minrisk.distances.distance_tile import POINTS_AT_ONCE, fill_point, fill_points
from minrisk.distances.distinct_rows import number_distinct
from minrisk.distances.kd_tree_building import descend, partition

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_MOST_LANES = LINE_BYTES // SINGLE.itemsize
_MOST_QUERIES_A_TASK = 2048
_MOST_VALUES_A_TASK = 1 << 18
_WORK_A_TASK = 1.5e6
_ROWS_SAMPLED = 16


class BoundingBoxes(NamedTuple):
    """The nodes' boxes and the points, in single or double precision."""

    nodes: Array
    lows: Array
    highs: Array
    points: Array  # padded


class Exclusion(NamedTuple):
    """For leave-one-out: each point's and query's row or group. Empty if none is left out."""

    of_points: Array
    of_queries: Array

    def take(self, chosen: Array) -> Exclusion:
        """For some of the queries, padded to whole batches."""
        if len(self.of_points) == 0:
            return self
        padded = np.concatenate([chosen, chosen[-1:].repeat(_MOST_LANES)])
        return Exclusion(self.of_points, self.of_queries[padded])


NO_EXCLUSION = Exclusion(np.empty(0), np.empty(0))


@inlined
def exclude_own_unit(
    exclusion: Exclusion, first: int, start: int, n_points: int, tile: Array
) -> None:
    """Put a query's own points infinitely far away, in the tile at (`first`, `start`)."""
    for i in range(n_points if len(exclusion.of_points) else 0):
        distances = load_line(tile, i * lanes_of(tile))
        units = simd.load_like(exclusion.of_queries, first, distances)
        is_own = units == exclusion.of_points[start + i]
        simd.store(tile, i * lanes_of(tile), simd.where(is_own, np.inf, distances))


class KDTree:
    def __init__(self, rows: Array, is_manhattan: bool = False, tags: Array | None = None) -> None:
        """Equal rows are one point, unless their tags differ."""
        self.rows = writable(rows, float)
        self.is_manhattan = is_manhattan
        self.leaf_size = min(max(int(20 * math.sqrt(rows.shape[1])), 24), 288)
        numbers, firsts = number_distinct(self.rows, tags)
        self.nodes, self.row_of_point = partition(self.rows, firsts, self.leaf_size)
        places = np.empty(len(firsts), np.int64)
        places[numbers.take(self.row_of_point)] = np.arange(len(firsts))
        self.point_of_row = places.take(numbers)
        self._boxes: dict[Any, BoundingBoxes] = {}

    def __len__(self) -> int:
        return len(self.row_of_point)

    @functools.cached_property
    def _single_origin_and_scale(self) -> tuple[Array, float]:
        sample = np.sort(self.rows[:: 1 + len(self.rows) // _ROWS_SAMPLED], axis=0)
        return sample[len(sample) // 2], 2.0 ** -max(
            math.frexp((sample[-1] - sample[0]).max())[1], -1000
        )

    def origin_and_scale(self, dtype: Any) -> tuple[Array, float]:
        """A point is (row − origin) × scale, which in single precision keeps the most digits."""
        return (
            self._single_origin_and_scale
            if dtype == SINGLE
            else (np.zeros(self.rows.shape[1]), 1.0)
        )

    def as_points(self, queries: Array, chosen: Array, dtype: Any) -> Array:
        points = np.empty((len(chosen), queries.shape[1] + 1), dtype)
        fill_points(queries, chosen, *self.origin_and_scale(dtype), points)
        return points

    def boxes(self, dtype: Any, n_jobs: int | None = 1) -> BoundingBoxes:
        """Built on first use, and then kept."""
        if dtype not in self._boxes:
            nodes = self.nodes
            n_columns = self.rows.shape[1]
            origin, scale = self.origin_and_scale(dtype)
            lows, highs = np.empty((2, len(nodes), n_columns), dtype)
            boxes = BoundingBoxes(
                nodes, lows, highs, np.empty((len(self) + POINTS_AT_ONCE, n_columns + 1), dtype)
            )
            boxes.points[len(self) :] = 0
            work = len(self) * (3 + n_columns / 4)
            size = even_share(len(nodes), len(nodes), n_jobs, work)
            run_tasks(
                lambda start: _fill_leaves(
                    self.rows, self.row_of_point, origin, scale, start, size, boxes
                ),
                range(0, len(nodes), size),
                n_jobs=n_jobs,
                work=work,
                label="Measuring distances",
            )
            _join_boxes(nodes, lows, highs)
            self._boxes[dtype] = boxes
        return self._boxes[dtype]

    def workspace(self, dtype: Any, *more_vectors: int) -> list[Array]:
        """Room for a batch, a leaf's tile and more, with no vector across two cache lines."""
        counts = self.rows.shape[1] + 1, self.leaf_size + POINTS_AT_ONCE, *more_vectors
        ends = [LINE_BYTES // dtype.itemsize * end for end in itertools.accumulate(counts)]
        memory = simd.aligned_zeros((ends[-1],), dtype)
        return [memory[start:end] for start, end in itertools.pairwise([0, *ends])]

    def start_nodes(self, queries: Array, chosen: Array, least_size: int) -> Array:
        """For each, the smallest node on its way down that holds at least so many points."""
        start_nodes = np.zeros(len(chosen), np.int64)
        descend(self.nodes, queries, chosen, least_size, start_nodes)
        return start_nodes

    def for_queries(
        self, answer: Callable[[Array], Array], queries: Array, width: int, n_jobs: int | None
    ) -> Array:
        """Call `answer` on groups of nearby queries, in threads, and join its results in order.

        It takes the queries' row numbers, and needs about `width` values of memory for each.
        """
        everyone = np.arange(len(queries))
        work = len(queries) * (100 + self.rows.size / 200)
        if work < _WORK_A_TASK / 10 and len(queries) * width < _MOST_VALUES_A_TASK:
            return answer(everyone)
        starts = self.nodes["start"].take(self.start_nodes(queries, everyone, 0))
        # NumPy sorts small integers by their digits, which is far faster.
        order = (
            (starts >> max(0, len(self).bit_length() - 16)).astype(np.uint16).argsort(kind="stable")
        )
        most = min(
            _MOST_QUERIES_A_TASK,
            _MOST_VALUES_A_TASK // width,
            128 + int(len(queries) * _WORK_A_TASK / work),
        )
        size = _MOST_LANES * -(-even_share(len(queries), most, n_jobs, work) // _MOST_LANES)
        tasks = [order[start : start + size] for start in range(0, len(order), size)]
        parts = run_tasks(answer, tasks, n_jobs=n_jobs, work=work, label="Measuring distances")
        out = np.empty((len(queries), *parts[0].shape[1:]), parts[0].dtype)
        for task, part in zip(tasks, parts, strict=True):
            out[task] = part
        return out


@kernel
def _fill_leaves(
    rows: Array,
    row_of_point: Array,
    origin: Array,
    scale: float,
    start: int,
    count: int,
    boxes: BoundingBoxes,
) -> None:
    """The points and boxes of the leaves among so many nodes."""
    for at in range(start, min(start + count, len(boxes.nodes))):
        node, low, high = boxes.nodes[at], boxes.lows[at], boxes.highs[at]
        if node.left:
            continue
        for i in range(node.start, node.end):
            fill_point(rows[row_of_point[i]], origin, scale, boxes.points[i])
        _enclose(boxes.points[node.start : node.end], low, high)


@inlined
def _enclose(points: Array, low: Array, high: Array) -> None:
    if len(low) < LANES:
        for j in range(len(low)):
            least = greatest = points[0, j]
            for point in points:
                least, greatest = min(least, point[j]), max(greatest, point[j])
            low[j], high[j] = least, greatest
        return
    for start in range(0, len(low), LANES):
        j = min(start, len(low) - LANES)
        lows = highs = simd.load(points[0], j)
        for point in points:
            lows = simd.minimum(lows, simd.load(point, j))
            highs = simd.maximum(highs, simd.load(point, j))
        simd.store(low, j, lows)
        simd.store(high, j, highs)


@vector_kernel
def _join_boxes(nodes: Array, lows: Array, highs: Array) -> None:
    for at in range(len(nodes) - 1, -1, -1):
        left = nodes[at].left
        for j in range(lows.shape[1] if left else 0):
            lows[at, j] = min(lows[left, j], lows[left + 1, j])
            highs[at, j] = max(highs[left, j], highs[left + 1, j])
