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
    bounds: Array
    scores: Array
    weights: Array  # of the next step's Gram matrix
    aims: Array  # the change in λ that a step would make if the scores stood still
    spare: Array
    state: Array
    change: Array


@kernel
def start_on_path(rows: Rows, product: float) -> None:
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
    dense: Array, sparse: SparseRows, factor: Array, rows: Rows, coefficients: Array, move: Array
) -> tuple[float, float, float]:
    """Return its length, and after it Σ λr + μξ and Σ Cξ.

    `factor` is the upper Cholesky factor of the system. The coefficients and `move` are padded.
    """
    n_dense = dense.shape[1]
    target = length = 0.0
    for is_corrector in range(2):
        _write_aims(rows, target, is_corrector)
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
        length = _complete_change(rows)
        if not is_corrector:
            target = _centring_target(rows, length)
    length *= _FRACTION_TO_BOUNDARY
    for j in range(len(factor)):
        coefficients[j] += length * move[j]
    gap, loss = _advance(rows, length)
    return length, gap, loss


@inlined
def _four(parts: Array, i: int) -> tuple[Vector, Vector, Vector, Vector]:
    return load(parts[0], i), load(parts[1], i), load(parts[2], i), load(parts[3], i)


@inlined
def _store_state(
    rows: Rows, i: int, share: Vector, rest: Vector, excess: Vector, slack: Vector
) -> None:
    store(rows.state[0], i, share)
    store(rows.state[1], i, rest)
    store(rows.state[2], i, excess)
    store(rows.state[3], i, slack)
    store(rows.weights, i, load(rows.bounds, i) * share * rest / (excess * rest + slack * share))


@inlined
def _write_aims(rows: Rows, target: float, is_corrector: int) -> None:
    """`spare` gets λy after them, and `change` the r and ξ that would meet the target as λ is."""
    for i in range(0, len(rows.signs), LANES):
        bounds = load(rows.bounds, i)
        excess = slack = vectors.filled(0.0)
        if is_corrector:
            rise, fall, of_excess, of_slack = _four(rows.change, i)
            own = where(bounds > 0.0, target / bounds, 0.0)
            excess = (own - rise * of_excess) / load(rows.state[0], i)
            slack = (own - fall * of_slack) / load(rows.state[1], i)
        store(rows.change[2], i, excess)
        store(rows.change[3], i, slack)
        signs = load(rows.signs, i)
        aims = load(rows.weights, i) * (1.0 - signs * load(rows.scores, i) + excess - slack)
        store(rows.aims, i, aims)
        store(rows.spare, i, signs * (aims + bounds * load(rows.state[0], i)))


@inlined
def _complete_change(rows: Rows) -> float:
    """From the change in the scores. Return the longest step, up to 1, that keeps all positive."""
    steepest = vectors.filled(-1.0)
    for i in range(0, len(rows.signs), LANES):
        share, rest, excess, slack = _four(rows.state, i)
        bounds = load(rows.bounds, i)
        takes_part = bounds > 0.0
        pushed = load(rows.signs, i) * load(rows.weights, i) * load(rows.spare, i)
        rise = where(takes_part, (load(rows.aims, i) - pushed) / (bounds * share * rest), 0.0)
        of_share, of_rest = rise * rest, 0.0 - rise * share  # as parts of themselves
        of_excess = where(takes_part, load(rows.change[2], i) - excess * (1.0 + of_share), 0.0)
        of_slack = where(takes_part, load(rows.change[3], i) - slack * (1.0 + of_rest), 0.0)
        store(rows.change[0], i, of_share * share)
        store(rows.change[1], i, of_rest * rest)
        store(rows.change[2], i, of_excess)
        store(rows.change[3], i, of_slack)
        steepest = vectors.minimum(
            vectors.minimum(vectors.minimum(of_share, of_rest), steepest),
            vectors.minimum(of_excess / excess, of_slack / slack),
        )
    least = -1.0
    for lane in range(LANES):
        least = min(least, vectors.lane_of(steepest, lane))
    return -1 / least


@inlined
def _after(rows: Rows, i: int, length: float) -> tuple[Vector, Vector, Vector, Vector]:
    now, by = _four(rows.state, i), _four(rows.change, i)
    return (
        now[0] + by[0] * length,
        now[1] + by[1] * length,
        now[2] + by[2] * length,
        now[3] + by[3] * length,
    )


@inlined
def _centring_target(rows: Rows, length: float) -> float:
    """Mehrotra's rule: the more that the predictor step would close the gap, the lower."""
    before = after = counts = vectors.filled(0.0)
    for i in range(0, len(rows.signs), LANES):
        bounds, now, then = load(rows.bounds, i), _four(rows.state, i), _after(rows, i, length)
        counts += where(bounds > 0.0, vectors.filled(2.0), 0.0)
        before += bounds * (now[0] * now[2] + now[1] * now[3])
        after += bounds * (then[0] * then[2] + then[1] * then[3])
    gap = vectors.total(before)
    return (vectors.total(after) / gap) ** 3 * gap / vectors.total(counts)


@inlined
def _advance(rows: Rows, length: float) -> tuple[float, float]:
    gaps = losses = vectors.filled(0.0)
    for i in range(0, len(rows.signs), LANES):
        share, rest, excess, slack = _after(rows, i, length)
        _store_state(rows, i, share, rest, excess, slack)
        store(rows.scores, i, load(rows.scores, i) + load(rows.spare, i) * length)
        bounds = load(rows.bounds, i)
        gaps += bounds * (share * excess + rest * slack)
        losses += bounds * slack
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
