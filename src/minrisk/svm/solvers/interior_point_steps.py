"""One step of the interior-point method, eight rows at a time.

A *state* is 4 × padded rows: λ/C, μ/C, r and ξ. A row whose C is 0 is scored, but stays as it is.
"""

from typing import NamedTuple

from minrisk.core.compiled import vectors
from minrisk.core.compiled.jit import inlined, kernel
from minrisk.core.compiled.vectors import LANES, Vector, load, store, where
from minrisk.core.typing import Array
from minrisk.linear.design import dense_products, sparse_products
from minrisk.linear.design.dense_products import TILE
from minrisk.linear.design.sparse_products import SparseRows

_FRACTION_TO_BOUNDARY = 0.995


class Rows(NamedTuple):
    """All are padded to whole vectors."""

    signs: Array
    bounds: Array  # C
    scores: Array
    weights: Array  # of the next step's Gram matrix
    inverses: Array  # C/λμ, or 0 for a row that takes no part
    spare: Array
    state: Array
    change: Array  # in λ/C, r and ξ


@kernel
def start_centred(rows: Rows, product: float) -> None:
    """From the scores, the state in which λr and μξ are both this times C."""
    for i in range(0, len(rows.signs), LANES):
        half = (load(rows.signs, i) * load(rows.scores, i) - 1.0) * 0.5
        greater = vectors.root(half * half + product**2) + vectors.absolute(half)
        lesser = product**2 / greater
        excess = where(half > 0.0, greater, lesser) + product
        slack = where(half > 0.0, lesser, greater) + product
        _store_state(rows, i, product / excess, product / slack, excess, slack)


@kernel
def take_step(
    dense: Array,
    sparse: SparseRows,
    factor: Array,
    rows: Rows,
    gap: float,
    n_products: int,
    coefficients: Array,
    move: Array,
) -> tuple[float, float, float]:
    """Return its length, and after it the gap Σ λr + μξ, and Σ Cξ.

    `factor` is the upper Cholesky factor of the system. The coefficients and `move` are padded.
    """
    n_dense = dense.shape[1]
    target = length = 0.0
    for is_corrector in range(2):
        _aim(rows, target, is_corrector)
        for j in range(len(move)):
            move[j] = -coefficients[j] if j else 0.0
        for start in range(0, len(dense), TILE):
            dense_products.add_sums(dense[start : start + TILE], rows.spare[start:], move)
        sparse_products.add_sums_of_one(sparse, rows.spare, False, move[n_dense:])
        _solve(factor, move)
        for i in range(0, len(rows.spare), LANES):
            store(rows.spare, i, vectors.filled(0.0))
        dense_products.add_scores(dense, move, rows.spare)
        sparse_products.add_scores_of_one(sparse, move[n_dense:], rows.spare)
        length, curvature = _complete_change(rows)
        # Mehrotra's rule: the more that the predictor step would close the gap, the lower.
        target = max(0.0, 1 - length + length**2 * curvature / gap) ** 3 * gap / n_products
    length *= _FRACTION_TO_BOUNDARY
    for j in range(len(factor)):
        coefficients[j] += length * move[j]
    gap, loss = _advance(rows, length)
    return length, gap, loss


@inlined
def _load_state(rows: Rows, i: int) -> tuple[Vector, Vector, Vector, Vector]:
    state = rows.state
    return load(state[0], i), load(state[1], i), load(state[2], i), load(state[3], i)


@inlined
def _store_state(
    rows: Rows, i: int, share: Vector, rest: Vector, excess: Vector, slack: Vector
) -> None:
    store(rows.state[0], i, share)
    store(rows.state[1], i, rest)
    store(rows.state[2], i, excess)
    store(rows.state[3], i, slack)
    product = load(rows.bounds, i) * share * rest
    store(rows.weights, i, product / (excess * rest + slack * share))
    store(rows.inverses, i, where(product > 0.0, 1.0 / product, 0.0))


@inlined
def _aim(rows: Rows, target: float, is_corrector: int) -> None:
    """Begin the change, as if the scores stood still. `spare` gets λy after that.

    It gets the change in λ itself, and the r and ξ that would meet the target with λ as it is.
    """
    change = rows.change
    for i in range(0, len(rows.signs), LANES):
        signs, bounds, share = load(rows.signs, i), load(rows.bounds, i), load(rows.state[0], i)
        excess = slack = vectors.filled(0.0)
        if is_corrector:
            rise, inverse = bounds * load(change[0], i), load(rows.inverses, i)
            excess = (target - rise * load(change[1], i)) * load(rows.state[1], i) * inverse
            slack = (target + rise * load(change[2], i)) * share * inverse
        rise = load(rows.weights, i) * (1.0 - signs * load(rows.scores, i) + excess - slack)
        store(change[0], i, rise)
        store(change[1], i, excess)
        store(change[2], i, slack)
        store(rows.spare, i, signs * (rise + bounds * share))


@inlined
def _complete_change(rows: Rows) -> tuple[float, float]:
    """From the scores' change, which is in `spare`.

    Return the longest step, up to 1, that keeps the state positive, and the gap's quadratic term.
    """
    change, steepest, curvatures = rows.change, vectors.filled(-1.0), vectors.filled(0.0)
    for i in range(0, len(rows.signs), LANES):
        share, rest, excess, slack = _load_state(rows, i)
        inverse = load(rows.inverses, i)
        rise = load(change[0], i) - load(rows.signs, i) * load(rows.weights, i) * load(
            rows.spare, i
        )
        growth, shrinkage = rise * inverse * rest, rise * inverse * share  # of λ, and of μ
        of_excess = where(inverse > 0.0, load(change[1], i) - excess * (1.0 + growth), 0.0)
        of_slack = where(inverse > 0.0, load(change[2], i) - slack * (1.0 - shrinkage), 0.0)
        store(change[0], i, growth * share)
        store(change[1], i, of_excess)
        store(change[2], i, of_slack)
        curvatures += rise * (of_excess - of_slack)
        steepest = vectors.minimum(
            vectors.minimum(vectors.minimum(growth, 0.0 - shrinkage), steepest),
            vectors.minimum(of_excess * slack, of_slack * excess) / (excess * slack),
        )
    least = -1.0
    for lane in range(LANES):
        least = min(least, vectors.lane_of(steepest, lane))
    return -1 / least, vectors.total(curvatures)


@inlined
def _advance(rows: Rows, length: float) -> tuple[float, float]:
    gaps = losses = vectors.filled(0.0)
    for i in range(0, len(rows.signs), LANES):
        share, rest, excess, slack = _load_state(rows, i)
        share += load(rows.change[0], i) * length
        rest -= load(rows.change[0], i) * length
        excess += load(rows.change[1], i) * length
        slack += load(rows.change[2], i) * length
        _store_state(rows, i, share, rest, excess, slack)
        store(rows.scores, i, load(rows.scores, i) + load(rows.spare, i) * length)
        gaps += load(rows.bounds, i) * (share * excess + rest * slack)
        losses += load(rows.bounds, i) * slack
    return vectors.total(gaps), vectors.total(losses)


@inlined
def _solve(factor: Array, values: Array) -> None:
    size = len(factor)
    for j in range(size):
        values[j] /= factor[j, j]
        known = values[j]
        for k in range(j + 1, size, LANES):
            store(values, k, load(values, k) - vectors.load_first(factor[j], k, size - k) * known)
    for j in range(size - 1, -1, -1):
        sums = vectors.filled(0.0)
        for k in range(j + 1, size, LANES):
            sums += load(values, k) * vectors.load_first(factor[j], k, size - k)
        values[j] = (values[j] - vectors.total(sums)) / factor[j, j]
