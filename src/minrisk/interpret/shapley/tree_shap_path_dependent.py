"""A tree's Shapley values, where an absent column sends a row both ways, as training's rows went.

Take a leaf of value v. For each player j on its path, let s_j be 1 if the row meets all of j's
conditions and otherwise 0, and r_j the product of the shares of j's branches. A subset S is worth
v ∏_{j in S} s_j ∏_{j not in S} r_j (Lundberg and others, 2020), and its Shapley values are

    φ_j = v ∫₀¹ (s_j − r_j) ∏_{k ≠ j} f_k(t) dt,  with  f_k(t) = t s_k + (1 − t) r_k   (Owen, 1972).

With d players on the path the integrand has degree d − 1, so ⌈d/2⌉ Gauss–Legendre points are exact.
At each point, the products v ∏ f_k are built on the way down and summed over leaves on the way up.
A branch then credits its player with the sum below it, times the change that it makes in
(s_j − r_j) / f_j (after Yu and others, 2022). That is a few operations a node and point, with no
test on the data, and so is done for a vector of rows at once.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, kernel
from minrisk.core.compiled.simd import LANES, Vector, load, multiply_add, store, where
from minrisk.core.typing import Array
from minrisk.interpret.shapley.row_bitmasks import BLOCK, Blocks, Splits, rows_going_right
from minrisk.trees.growing.record_types import record_of

#: `earlier` is the last node above whose branch has the same player, or else the root. `cover` is
#: r_j so far, `share` the branch's own part in it, and `reach` its share of the tree's weight.
BRANCH = record_of(int32="parent earlier depth n_players", float64="share cover reach")

# A branch's terms at each point: for rows that meet all of its player's conditions, and for those
# that first fail one here. Rows that failed earlier take the branch's share, and give no credit.
_FACTOR_IF_MET, _FACTOR_IF_FAILED, _CREDIT_IF_MET, _CREDIT_IF_FAILED = range(4)


@kernel
def trace_paths(splits: Splits, left_shares: Array, branches: Array) -> None:
    """Describe the branch that leads to each node, and complete `splits.has_values`."""
    for tree in range(len(splits.starts) - 1):
        root = splits.starts[tree]
        top = branches[root]
        top.depth, top.n_players, top.cover, top.reach = 0, 0, 1.0, 1.0
        for node in range(root, splits.starts[tree + 1]):
            left, above = splits.left[node], branches[node]
            if left == node:
                continue
            earlier = node
            while (
                earlier != root and splits.player[branches[earlier].parent] != splits.player[node]
            ):
                earlier = branches[earlier].parent
            left_share = np.float64(left_shares[(left - tree - 1) // 2])
            for side in range(2):
                branch = branches[left + side]
                branch.parent, branch.earlier, branch.depth = node, earlier, above.depth + 1
                branch.n_players = above.n_players + (earlier == root)
                branch.share = 1 - left_share if side else left_share
                branch.cover = branch.share * branches[earlier].cover
                branch.reach = branch.share * above.reach
        for has_values in splits.has_values:
            for node in range(splits.starts[tree + 1] - 1, root, -1):
                has_values[branches[node].parent] |= has_values[node]


class Quadrature(NamedTuple):
    n_points: Array  # by tree
    points: Array  # by their number, on (0, 1), padded to whole vectors
    weights: Array

    @classmethod
    def of(cls, branches: Array, roots: Array) -> Quadrature:
        n_points = (np.maximum.reduceat(branches["n_players"], roots).astype(np.int64) + 1) // 2
        most = int(n_points.max())
        points, weights = np.full((2, most + 1, most + LANES), 0.5)
        for count in np.unique(n_points[n_points > 0]).tolist():
            own_points, own_weights = np.polynomial.legendre.leggauss(count)
            points[count, :count], weights[count, :count] = (own_points + 1) / 2, own_weights / 2
        return cls(n_points, points, weights)


class PathBuffers(NamedTuple):
    """Each is by depth along the path being walked."""

    products: Array  # vectors of rows × points × `LANES`, flat
    sums: Array  # likewise
    terms: Array  # 4 × points
    going_right: Array  # masks of rows
    meeting: Array  # masks of the rows that meet all the conditions of the branch's player

    @classmethod
    def of(cls, max_depth: int, quadrature: Quadrature) -> PathBuffers:
        n_levels, width = max_depth + 1, quadrature.points.shape[1]
        products, sums = simd.aligned_zeros((2, n_levels, width * BLOCK), float)
        going_right, meeting = np.full((2, n_levels), -1, np.int64)
        return cls(products, sums, np.zeros((n_levels, 4, width)), going_right, meeting)


@kernel
def add_by_training_shares(
    splits: Splits,
    branches: Array,
    quadrature: Quadrature,
    blocks: Blocks,
    path: PathBuffers,
    stop: Array,
    out: Array,
) -> None:
    """`out` is blocks × scores × players × `BLOCK`."""
    for tree in range(len(splits.starts) - 1):
        root, n_points = splits.starts[tree], quadrature.n_points[tree]
        if stop[0] or splits.left[root] == root:
            continue
        for place in range(n_points * BLOCK // LANES):
            weight = quadrature.weights[n_points, place % n_points]
            store(path.products[0], place * LANES, simd.filled(weight))
        points = quadrature.points[n_points, :n_points]
        for block in range(len(blocks.sizes)):
            for output in range(len(splits.values)):
                own = out[block, splits.first_scores[tree] + output]
                _walk(splits, branches, root, output, points, blocks, block, path, own)


@inlined
def _walk(
    splits: Splits,
    branches: Array,
    root: int,
    output: int,
    points: Array,
    blocks: Blocks,
    block: int,
    path: PathBuffers,
    out: Array,
) -> None:
    """Depth first, past any subtree whose values are all 0."""
    n_rows, n_points, node = blocks.sizes[block], len(points), splits.left[root]
    path.going_right[0] = rows_going_right(splits, root, blocks, block)
    while node != root:
        branch = branches[node]
        depth, earlier = branch.depth, branches[branch.earlier]
        if splits.has_values[output, node]:
            going_right, was_met = path.going_right[depth - 1], path.meeting[earlier.depth]
            is_left = node == splits.left[branch.parent]
            path.meeting[depth] = was_met & (~going_right if is_left else going_right)
            _set_terms(points, branch.cover, earlier.cover, path.terms[depth])
            if splits.left[node] != node:
                _go_down(path, depth, was_met, branch.share, n_rows, n_points)
                path.going_right[depth] = rows_going_right(splits, node, blocks, block)
                node = splits.left[node]
                continue
            value, own = splits.values[output, node], out[splits.player[branch.parent]]
            _credit_leaf(path, depth, was_met, branch.share, value, n_rows, n_points, own)
        while node != root and node != splits.left[branches[node].parent]:
            node = branches[node].parent
            if node != root:
                branch = branches[node]
                was_met = path.meeting[branches[branch.earlier].depth]
                own = out[splits.player[branch.parent]]
                _go_up(path, branch.depth, was_met, n_rows, n_points, own)
        node += node != root


@inlined
def _set_terms(points: Array, cover: float, earlier_cover: float, terms: Array) -> None:
    for first in range(0, len(points), LANES):
        present = load(points, first)
        absent = 1.0 - present
        factor = present + absent * cover
        inverse = 1.0 / (factor * absent * (present + absent * earlier_cover))  # the one division
        undoing = inverse * factor * absent
        store(terms[_FACTOR_IF_MET], first, factor * undoing)
        store(terms[_FACTOR_IF_FAILED], first, absent * cover * undoing)
        store(terms[_CREDIT_IF_MET], first, (earlier_cover - cover) * inverse * absent)
        store(terms[_CREDIT_IF_FAILED], first, -1.0 * inverse * factor)


@inlined
def _lanes(mask: int, first: int) -> Vector:
    bits = simd.filled(1) << simd.widen(simd.lane_numbers(), np.int64)
    return (bits & (mask >> first)) != 0


@inlined
def _factor(terms: Array, point: int, is_met: Vector, was_met: Vector, share: float) -> Vector:
    otherwise = where(was_met, simd.filled(terms[_FACTOR_IF_FAILED, point]), share)
    return where(is_met, terms[_FACTOR_IF_MET, point], otherwise)


@inlined
def _credit(terms: Array, point: int, is_met: Vector) -> Vector:
    if_met = simd.filled(terms[_CREDIT_IF_MET, point])
    return where(is_met, if_met, terms[_CREDIT_IF_FAILED, point])


@inlined
def _go_down(
    path: PathBuffers, depth: int, earlier_mask: int, share: float, n_rows: int, n_points: int
) -> None:
    above, products, sums = path.products[depth - 1], path.products[depth], path.sums[depth]
    terms, mask = path.terms[depth], path.meeting[depth]
    for first in range(0, n_rows, LANES):
        is_met, was_met = _lanes(mask, first), _lanes(earlier_mask, first)
        for point in range(n_points):
            at = first * n_points + point * LANES
            store(products, at, load(above, at) * _factor(terms, point, is_met, was_met, share))
            store(sums, at, simd.filled(0.0))


@inlined
def _credit_leaf(
    path: PathBuffers,
    depth: int,
    earlier_mask: int,
    share: float,
    value: float,
    n_rows: int,
    n_points: int,
    out: Array,
) -> None:
    """Both of the other steps, with nothing stored between them."""
    above, sums_above = path.products[depth - 1], path.sums[depth - 1]
    terms, mask = path.terms[depth], path.meeting[depth]
    for first in range(0, n_rows, LANES):
        is_met, was_met = _lanes(mask, first), _lanes(earlier_mask, first)
        credit = simd.filled(0.0)
        for point in range(n_points):
            at = first * n_points + point * LANES
            product = load(above, at) * _factor(terms, point, is_met, was_met, share)
            store(sums_above, at, multiply_add(product, value, load(sums_above, at)))
            credit = multiply_add(product, _credit(terms, point, is_met), credit)
        store(out, first, load(out, first) + where(was_met, credit * value, 0.0))


@inlined
def _go_up(
    path: PathBuffers, depth: int, earlier_mask: int, n_rows: int, n_points: int, out: Array
) -> None:
    sums, sums_above = path.sums[depth], path.sums[depth - 1]
    terms, mask = path.terms[depth], path.meeting[depth]
    for first in range(0, n_rows, LANES):
        is_met, credit = _lanes(mask, first), simd.filled(0.0)
        for point in range(n_points):
            at = first * n_points + point * LANES
            below = load(sums, at)
            store(sums_above, at, load(sums_above, at) + below)
            credit = multiply_add(below, _credit(terms, point, is_met), credit)
        store(out, first, load(out, first) + where(_lanes(earlier_mask, first), credit, 0.0))
