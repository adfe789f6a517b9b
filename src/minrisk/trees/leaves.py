"""Works out what a leaf predicts, as the payload that `packed.py` describes."""

from minrisk.core.bits import bits_of
from minrisk.core.jit import inlined, signed, subroutine
from minrisk.core.typing import Array, Record
from minrisk.trees.records import Rows, Rule, Search


@inlined
def leaf_payload(
    data: Rows, rule: Rule, counts: Array, search: Search, state: Record, rows: Array, shares: Array
) -> int:
    if rule.n_classes > 2:
        labels = search.tally.class_of_lane[: state.n_present]
        if len(labels) == 1:
            return signed(labels[0]) << 32 | 1
        return _mixed_leaf(data, rule, counts, rows, labels, search.levels.axis[0], state, shares)
    mean = _exact_mean(data, counts, rows) if state.is_rounded else state.mean
    return bits_of(1.0 * (mean > 0.5) if rule.hard_vote else mean)


@subroutine
def _exact_mean(data: Rows, counts: Array, rows: Array) -> float:
    origin, deviation, total = data.response[rows[0]], 0.0, 0.0
    for row in rows:
        deviation += counts[row] * data.weights[row] * (data.response[row] - origin)
        total += counts[row] * data.weights[row]
    return origin + deviation / total


@subroutine
def _mixed_leaf(
    data: Rows,
    rule: Rule,
    counts: Array,
    rows: Array,
    labels: Array,
    class_weights: Array,
    state: Record,
    shares: Array,
) -> int:
    for label in labels:
        class_weights[label] = 0.0
    total = 0.0
    for row in rows:
        class_weights[signed(data.response[row])] += counts[row] * data.weights[row]
        total += counts[row] * data.weights[row]
    if rule.hard_vote:
        winner = labels[0]
        for label in labels:
            winner = label if class_weights[label] > class_weights[winner] else winner
        return signed(winner) << 32 | 1
    first = state.n_shares
    for label in labels:
        shares[state.n_shares].label = label
        shares[state.n_shares].share = class_weights[label] / total
        state.n_shares += 1
    return first << 32 | len(labels)
