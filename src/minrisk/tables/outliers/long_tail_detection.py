"""Finds the columns that have wild values or a long tail, and the `Tail` that each needs.

A column is looked at only if its kurtosis is high. Its *fences* are three interdecile ranges beyond
its outer deciles, which for normal values is nine standard deviations from their mean. It is left
alone unless the values beyond them inflate its standard deviation or its range, or a quarter of
its values are crowded into a sliver. It is bent if it is so crowded, or if even the values within
the fences have a high kurtosis.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.compiled.jit import inlined, kernel
from minrisk.core.typing import Array
from minrisk.tables.moments import kurtoses_of, transposed
from minrisk.tables.outliers.informative_tails import heeding
from minrisk.tables.outliers.tail_compression import Curb, Plan, Tail, bent
from minrisk.tables.targets import Target

#: A normal's kurtosis is 3. It is 8 if a tenth of the values are far from the others.
_SUSPECT, _LONG_TAILED = 7.0, 6.0
_FENCE = 3.0
_INFLATED_DEVIATION, _INFLATED_RANGE = 1.25, 2.5
#: The interdecile range over the densest quarter's: 4 if normal, 8 if exponential, 50 for exp(2x).
_CROWDED = 20
_TAIL = 2  # the range over the interdecile range
_N_PARTS = 20  # quantiles are at twentieths
_DECILES, _QUARTER = [_N_PARTS // 10, -1 - _N_PARTS // 10], _N_PARTS // 4
_MOST_BESIDE_THE_REST = 0.25
_CELLS_AT_ONCE = 1 << 20
_HAIR = 1e-6  # keeps round values off a threshold, where a change of units could tip them over


class Finding(NamedTuple):
    column: int
    tail: Tail
    mean: float  # these two are of the tame values, once bent
    deviation: float


class _Tally(NamedTuple):
    """A column's distinct values, ascending."""

    values: Array
    weights: Array
    #: The weights, but with the commonest value's capped. A column that is mostly 0 is so judged
    #: by its other values.
    capped: Array
    quantiles: Array  # by the capped weights


def find_tails(
    matrix: Any,
    columns: Array,
    weights: Array,
    moments: tuple[Array, Array],
    curb: Curb,
    target: Target | None = None,
    n_jobs: int | None = 1,
) -> list[Finding]:
    """Among these ascending columns, given their means and standard deviations."""
    suspects = columns[kurtoses_of(matrix, columns, weights, *moments, n_jobs) > _SUSPECT]
    findings = []
    for j, tally in _tallies_worth_a_look(matrix, suspects, weights):
        if (plan := _plan_for(tally, curb)) is None:
            continue
        finding = _carried_out(plan, j, tally)
        if finding and target is not None:
            [values] = transposed(matrix, np.array([j]))
            if (heeded := heeding(target, values, weights, plan, finding.tail)) != plan:
                finding = _carried_out(heeded, j, tally)
        if finding and _shape_of(tally.values, tally.weights)[1] >= curb.bears * finding.deviation:
            findings.append(finding)
    return findings


def _plan_for(tally: _Tally, curb: Curb) -> Plan | None:
    """What is wild is judged after the bend, even for a method that takes none."""
    is_inside = _is_within_fences(tally.values, tally.quantiles[_DECILES])
    inside = tally.values[is_inside]
    origin, radius = _densest_quarter(inside, tally.quantiles)
    is_crowded = np.ptp(tally.quantiles[_DECILES]) / (_CROWDED + _HAIR) > radius
    if not (is_crowded or _is_inflated(tally, is_inside)):
        return None
    if not is_crowded and _shape_of(inside, tally.capped[is_inside])[2] < _LONG_TAILED:
        origin, radius = 0.0, np.inf
    deciles = bent(tally.quantiles[_DECILES], origin, radius)
    tame = tally.values[_is_within_fences(bent(tally.values, origin, radius), deciles)]
    return Plan(origin, radius if curb.bends else np.inf, tame[0], tame[-1], curb.reach)


def _carried_out(plan: Plan, column: int, tally: _Tally) -> Finding | None:
    """None if it would change nothing."""
    is_tame = (tally.values >= plan.least) & (tally.values <= plan.greatest)
    if plan.radius == np.inf and is_tame.all():
        return None
    tame = bent(tally.values[is_tame], plan.origin, plan.radius)
    mean, deviation, _ = _shape_of(tame, tally.weights[is_tame])
    tail = Tail(plan.origin, plan.radius, tame[0], tame[-1], plan.reach * deviation)
    return Finding(column, tail, mean, deviation)


def _tallies_worth_a_look(
    matrix: Any, columns: Array, weights: Array
) -> Iterator[tuple[int, _Tally]]:
    """Of those columns that have a value beyond their fences, or a tail and perhaps a crowd."""
    size = 1 + _CELLS_AT_ONCE // len(weights)
    for start in range(0, len(columns), size):
        lines = transposed(matrix, chosen := columns[start : start + size])
        if weights.min() == weights.max():
            lines.sort(axis=1)
            totals = np.ones_like(lines)
        else:
            order = lines.argsort(axis=1)
            lines, totals = np.take_along_axis(lines, order, axis=1), weights[order]
        capped, counts = np.empty_like(lines), np.empty(len(lines), np.int64)
        quantiles = np.empty((len(lines), _N_PARTS + 1))
        _tally(lines, totals, capped, counts, quantiles)
        lows, highs = _fences(*quantiles[:, _DECILES].T)
        is_beyond = (quantiles[:, 0] < lows) | (quantiles[:, -1] > highs)
        halves = quantiles / 2
        narrowest = (halves[:, _QUARTER:] - halves[:, :-_QUARTER]).min(axis=1)
        spans = np.ptp(halves[:, _DECILES], axis=1)
        may_be_crowded = spans / _CROWDED > narrowest
        has_tail = np.ptp(halves, axis=1) / (_TAIL + _HAIR) > spans
        for k in np.flatnonzero(
            (is_beyond | may_be_crowded & has_tail) & (lows < highs) & (counts > 2)
        ):
            own = k, slice(counts[k])
            yield int(chosen[k]), _Tally(lines[own], totals[own], capped[own], quantiles[k])


def _fences(low: Any, high: Any) -> tuple[Any, Any]:
    with np.errstate(over="ignore"):
        margin = (_FENCE + _HAIR) * (high - low)
        return low - margin, high + margin


def _is_within_fences(values: Array, deciles: Array) -> Array:
    low, high = _fences(*deciles)
    return (values >= low) & (values <= high)


def _shape_of(values: Array, weights: Array) -> tuple[float, float, float]:
    """The mean, standard deviation and kurtosis of ascending values, in any units."""
    half = values[-1] / 2 - values[0] / 2
    places, shares = (values / 2 - values[0] / 2) / half, weights / weights.sum()
    mean = (shares * places).sum()
    squares = (places - mean) ** 2
    variance = (shares * squares).sum()
    kurtosis = (shares * (squares / variance) ** 2).sum()
    return values[0] + half * mean + half * mean, half * (2 * np.sqrt(variance)), kurtosis


def _is_inflated(tally: _Tally, is_inside: Array) -> bool:
    values, weights = tally.values, tally.weights
    inside = values[is_inside]
    return bool(
        np.ptp(values / 2) / (_INFLATED_RANGE + _HAIR) > np.ptp(inside / 2)
        or _shape_of(values, weights)[1] / _INFLATED_DEVIATION
        > _shape_of(inside, weights[is_inside])[1]
    )


def _densest_quarter(inside: Array, quantiles: Array) -> tuple[float, float]:
    """The middle and width of the narrowest range that holds a quarter of the values.

    Several may tie, so it is a mean which all but ignores the wider ones.
    """
    quantiles = quantiles.clip(inside[0], inside[-1])
    lows, highs = quantiles[:-_QUARTER], quantiles[_QUARTER:]
    widths = np.maximum(highs - lows, np.median(np.diff(inside)))
    shares = (widths.min() / widths) ** 4
    shares /= shares.sum()
    return lows[0] + shares @ (lows - lows[0] + (highs - lows) / 2), shares @ widths


@kernel
def _tally(lines: Array, weights: Array, capped: Array, counts: Array, quantiles: Array) -> None:
    """Each sorted line, with its weights, is written over by its `counts` of distinct values."""
    for j in range(len(lines)):
        counts[j] = count = _merge_ties(lines[j], weights[j])
        total = _cap_commonest(weights[j, :count], capped[j])
        _write_quantiles(lines[j, :count], capped[j], total, quantiles[j])


@inlined
def _merge_ties(line: Array, weights: Array) -> int:
    last, value, weight = 0, line[0], weights[0]
    for i in range(1, len(line)):
        if line[i] == value:
            weight += weights[i]
        elif line[i] > value:  # and so is not missing
            line[last], weights[last] = value, weight
            last, value, weight = last + 1, line[i], weights[i]
    line[last], weights[last] = value, weight
    return last + 1


@inlined
def _cap_commonest(weights: Array, capped: Array) -> float:
    """It keeps as much as the runner-up, so that a tie decides nothing. Return the total."""
    commonest, runner_up, rest = 0, 0.0, 0.0
    capped[0] = weights[0]
    for i in range(1, len(weights)):
        capped[i], lesser = weights[i], min(weights[i], weights[commonest])
        runner_up, rest = max(runner_up, lesser), rest + lesser
        commonest = i if weights[i] > weights[commonest] else commonest
    capped[commonest] = min(capped[commonest], max(runner_up, _MOST_BESIDE_THE_REST * rest))
    return rest + capped[commonest]


@inlined
def _write_quantiles(line: Array, capped: Array, total: float, out: Array) -> None:
    """One that falls between two values takes the inner, since the outer may be wild."""
    i, below = 0, capped[0]
    for part in range(_N_PARTS):
        while i < len(line) - 1 and below < total * (part / _N_PARTS - 1e-9):
            i += 1
            below += capped[i]
        is_between = part > 0 and i < len(line) - 1 and below < total * (part / _N_PARTS + 1e-9)
        lower, upper = line[i], line[i + is_between]
        middle = lower / 2 + upper / 2
        out[part] = upper if 2 * part < _N_PARTS else lower if 2 * part > _N_PARTS else middle
    out[_N_PARTS] = line[-1]
