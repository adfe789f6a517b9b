"""Works out what a leaf predicts, as the payload that `node_format.py` describes."""

from minrisk.core.compiled.bits import bits_of
from minrisk.core.compiled.jit import inlined, signed, subroutine
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.node_sums import second_class_weight, unpack_response
from minrisk.trees.growing.record_types import GrowthSettings, TrainingRows
from minrisk.trees.stored.node_format import pack_pair


@inlined
def leaf_payload(
    data: TrainingRows,
    settings: GrowthSettings,
    counts: Array,
    class_weights: Array,
    shares: Array,
    state: Record,
    node: Record,
    rows: Array,
    row_stats: Array,
) -> int:
    if settings.n_classes > 2:
        if state.n_fields == 1:
            return pack_pair(signed(data.response[rows[0]]), 1)
        return _mixed_leaf(data, settings, counts, rows, class_weights, shares, state)
    if settings.n_classes == 2 and not state.is_rounded:
        mean = second_class_weight(node.total) / state.weight
    else:
        # Deviations from one of the leaf's own values keep the digits that an offset would take.
        origin = data.response[rows[0]]
        deviation, total = 0.0, 0.0
        for i in range(len(rows)):
            row = rows[i]
            units, _ = unpack_response(row_stats[i], node.field_bits)
            weight = counts[row] * data.weights[row] if state.is_rounded else units
            deviation += weight * (data.response[row] - origin)
            total += weight
        mean = origin + deviation / total
    return bits_of(1.0 * (mean > 0.5) if settings.hard_vote else mean)


@subroutine
def _mixed_leaf(
    data: TrainingRows,
    settings: GrowthSettings,
    counts: Array,
    rows: Array,
    class_weights: Array,
    shares: Array,
    state: Record,
) -> int:
    total = 0.0
    for row in rows:
        class_weights[signed(data.response[row])] += counts[row] * data.weights[row]
        total += counts[row] * data.weights[row]
    first = state.n_shares
    winner, most = 0, 0.0
    for row in rows:
        label = signed(data.response[row])
        weight, class_weights[label] = class_weights[label], 0.0
        winner = label if (weight, -label) > (most, -winner) else winner
        most = max(most, weight)
        if weight and not settings.hard_vote:
            shares[state.n_shares].label = label
            shares[state.n_shares].share = weight / total
            state.n_shares += 1
    return pack_pair(winner, 1) if settings.hard_vote else pack_pair(first, state.n_shares - first)
