"""The share of a design's products that its sparse terms take part in."""

from typing import NamedTuple

from minrisk.core.compiled import simd
from minrisk.core.compiled.jit import inlined, kernel, unsigned
from minrisk.core.compiled.simd import LANES, load, load_first, multiply_add
from minrisk.core.typing import Array


class SparseRows(NamedTuple):
    """Row i's entries run from `starts[i]` to `starts[i + 1]`, in ascending order of term."""

    starts: Array
    terms: Array  # counted from the first sparse one
    values: Array


@inlined
def add_scores_of_one(rows: SparseRows, coefficients: Array, scores: Array) -> None:
    starts, terms, values = rows
    for i in range(len(starts) - 1):
        score = 0.0
        for entry in range(starts[i], starts[i + 1]):
            score += values[unsigned(entry)] * coefficients[terms[unsigned(entry)]]
        scores[i] += score


@kernel
def add_scores(rows: SparseRows, coefficients: Array, scores: Array) -> None:
    starts, terms, values = rows
    n_outputs = len(scores)
    if n_outputs == 1:
        add_scores_of_one(rows, coefficients[:, 0], scores[0])
        return
    for i in range(len(starts) - 1):
        for k in range(0, n_outputs, LANES):
            several = simd.filled(0.0)
            for entry in range(starts[i], starts[i + 1]):
                own = load_first(coefficients[terms[unsigned(entry)]], k, n_outputs - k)
                several = multiply_add(own, values[unsigned(entry)], several)
            for lane in range(min(LANES, n_outputs - k)):
                scores[unsigned(k + lane), i] += simd.lane_of(several, lane)


@kernel
def add_sums(rows: SparseRows, amounts: Array, is_squared: bool, sums: Array) -> None:
    starts, terms, values = rows
    for i in range(len(starts) - 1):
        for k in range(len(amounts)):
            amount = amounts[k, i]
            for entry in range(starts[i], starts[i + 1]):
                value = values[unsigned(entry)]
                sums[terms[unsigned(entry)], k] += amount * (value * value if is_squared else value)


@kernel
def add_lower_grams(rows: SparseRows, dense: Array, weights: Array, grams: Array) -> None:
    """Each row of `grams` has room for its dense terms as whole vectors."""
    starts, terms, values = rows
    n_dense = dense.shape[1]
    for which in range(len(grams)):
        for i in range(len(starts) - 1):
            weight = weights[which, i]
            for entry in range(starts[i], starts[i + 1] if weight else 0):
                row = grams[which, unsigned(n_dense + terms[unsigned(entry)])]
                weighted = weight * values[unsigned(entry)]
                for j in range(0, n_dense, LANES):
                    own = load_first(dense[i], j, n_dense - j)
                    simd.store(row, j, multiply_add(own, weighted, load(row, j)))
                row = row[n_dense:]
                for other in range(starts[i], entry + 1):
                    row[terms[unsigned(other)]] += weighted * values[unsigned(other)]


@kernel
def add_quadratic_forms(rows: SparseRows, dense: Array, matrices: Array, forms: Array) -> None:
    starts, terms, values = rows
    n_dense = unsigned(dense.shape[1])
    for which in range(len(matrices)):
        for i in range(len(dense)):
            for entry in range(starts[i], starts[i + 1]):
                term, value = n_dense + terms[unsigned(entry)], values[unsigned(entry)]
                row, below = matrices[which, term], 0.0
                for j in range(dense.shape[1]):
                    below += row[j] * dense[i, j]
                for other in range(starts[i], entry):
                    below += row[n_dense + terms[unsigned(other)]] * values[unsigned(other)]
                forms[which, i] += value * (2 * below + row[term] * value)
