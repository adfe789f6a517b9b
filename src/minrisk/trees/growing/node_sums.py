"""Packs each row's weight and response into one integer, so a histogram needs one addition a row.

Weights are counted in whole units and responses in fixed point. Integer sums are exact in any
order, so equal splits tie exactly. A bin holds several sums, its fields, in one or more 64-bit
words. With over two classes, each node gives fields only to the classes in it, each as narrow as
its weight allows. Once those fit in one word, above the weight, they replace the rows' statistics
and serve all the node's descendants. Its `class_starts` then has a bit where each field starts,
and one where the last ends.
"""

import numpy as np

from minrisk.core.compiled.bits import bit_length, prefetch, trailing_zeros
from minrisk.core.compiled.jit import inlined, signed, subroutine, unsigned
from minrisk.core.typing import Array, Record
from minrisk.trees.growing.record_types import (
    TALLIES,
    GrowthSettings,
    NodeSums,
    TrainingRows,
    TreeSample,
)
from minrisk.trees.stored.node_format import pack_pair, unpack_pair

_MOST_UNITS = 2.0**30
_NEAR_LEAVES = 24  # rows
_ENOUGH_STEPS = 4096.0  # of the fixed point, between a node's responses


# With two classes, a row's weight is in the half of the word that belongs to its class, so a sum
# of rows holds both classes' weights. Otherwise it is in the low half, with the class above it.
@inlined
def pack_class_weight(units: int, label: int, n_classes: int) -> int:
    return units << (32 * label) if n_classes == 2 else pack_pair(label, units)


@inlined
def second_class_weight(total: int) -> int:
    return unpack_pair(total)[0]


# With numbers, a row's weight is in the low `field_bits`, and weight × response above them.
@inlined
def pack_response(units: int, weighted_response: int, field_bits: int) -> int:
    return weighted_response << field_bits | units


@inlined
def unpack_response(stats: int, field_bits: int) -> tuple[int, int]:
    return stats & ((1 << field_bits) - 1), stats >> field_bits


@inlined
def units_in(stats: int, settings: GrowthSettings, field_bits: int) -> int:
    """The weight of a row, or of a sum of rows."""
    units, _ = unpack_response(stats, field_bits)
    return units + (second_class_weight(stats) if settings.n_classes == 2 else 0)


# A field's position in a bin is its shift in the low six bits, and its word above them.
@inlined
def _pack_position(word: int, shift: int) -> int:
    return word << 6 | shift


@inlined
def _unpack_position(position: int) -> tuple[int, int]:
    return position >> 6, position & 63


@subroutine
def load_sample(
    data: TrainingRows, settings: GrowthSettings, sample: TreeSample, state: Record, root: Record
) -> None:
    """List the rows that were drawn, each with its packed statistics, as the root."""
    counts, rows, row_stats = sample.counts, sample.rows[0], sample.row_stats[0]
    n_rows, total_weight = 0, 0.0
    if data.is_unweighted:
        for row in range(len(counts)):
            rows[unsigned(n_rows)] = row
            n_rows += counts[row] > 0
    else:
        for row in range(len(counts)):
            weight = max(counts[row], 0) * data.weights[row]
            rows[unsigned(n_rows)] = row
            n_rows += weight > 0
            total_weight += weight
    state.is_rounded = not data.are_whole or total_weight > _MOST_UNITS
    state.has_sizes = state.is_rounded and settings.min_leaf_size > 1
    units_per_weight = _MOST_UNITS / total_weight if state.is_rounded else 1.0
    total = 0
    for i in range(n_rows):
        row = rows[i]
        units = signed(counts[row])
        if not data.is_unweighted:
            units *= max(1, signed(data.weights[row] * units_per_weight + 0.5))
        label = signed(data.response[row]) if settings.n_classes else 0
        row_stats[i] = pack_class_weight(units, label, settings.n_classes)
        total += row_stats[i]
    state.units_per_weight = units_per_weight
    root.index, root.depth, root.start, root.end = 0, 0, 0, n_rows
    root.total, root.field_bits, root.class_starts = total, 32, 0


@inlined
def range_of(node: Record) -> int:
    return pack_pair(signed(node.start), node.end - node.start)


@inlined
def lies_in(start: int, earlier: int) -> bool:
    """Whether an earlier node's range is an ancestor's, of the node whose rows start here."""
    earlier_start, length = unpack_pair(earlier)
    return unsigned(start - earlier_start) < unsigned(length)


@inlined
def load_node(
    data: TrainingRows,
    settings: GrowthSettings,
    counts: Array,
    sums: NodeSums,
    state: Record,
    node: Record,
    rows: Array,
    row_stats: Array,
) -> bool:
    """Lay out a node's fields, and return whether it is mixed enough and large enough to split."""
    weight = units_in(node.total, settings, node.field_bits)
    state.weight, state.n_effective = weight, 0.0
    state.size = _size_of(data, counts, rows) if state.is_rounded else weight
    is_large_enough = state.size >= settings.min_split_size
    state.has_amounts = False
    if settings.n_classes > 2:
        if not node.class_starts and _count_classes(settings, sums, state, row_stats) > 1:
            _pack_classes(sums, state, node, row_stats, weight)
        if node.class_starts:
            _set_class_fields(sums, state, node)
        if not ((state.n_fields > 1) & is_large_enough):
            return False
    elif settings.n_classes == 2:
        second = second_class_weight(node.total)
        if not (is_large_enough & (second > 0) & (second < weight)):
            return False
        _set_two_fields(sums, state, node)
    else:
        if not is_large_enough:
            return False
        if len(rows) <= _NEAR_LEAVES:  # they will read these responses, long since out of cache
            for row in rows:
                prefetch(data.response, row)
        # A node inherits its parent's fixed point, unless that has grown too coarse for it.
        is_usable = not settings.is_exact and _spans_enough_steps(row_stats, node.field_bits)
        if not (is_usable or _rescale_responses(data.response, node, rows, row_stats)):
            return False
        _set_two_fields(sums, state, node)
    state.field_bits = node.field_bits
    scale = node.scale if settings.n_classes == 0 else 1.0
    state.gain_unit = 1 / (weight * scale * state.units_per_weight) / scale
    state.min_size = settings.min_leaf_size
    state.max_size = weight - settings.min_leaf_size
    if state.has_sizes:
        _load_sizes(data, settings, counts, sums, state, rows)
    return True


@inlined
def _set_two_fields(sums: NodeSums, state: Record, node: Record) -> None:
    state.n_words, state.n_fields = 1, 2
    low, high = sums.fields[0], sums.fields[1]
    low.word = low.shift = high.word = 0
    high.shift = node.field_bits
    low.mask = (1 << node.field_bits) - 1
    high.mask = -1
    low.total, high.total = unpack_response(node.total, node.field_bits)


@inlined
def _spans_enough_steps(row_stats: Array, field_bits: int) -> bool:
    first_units, first_sum = unpack_response(row_stats[0], field_bits)
    for stats in row_stats[1:]:
        units, weighted = unpack_response(stats, field_bits)
        difference = float(weighted) * first_units - float(first_sum) * units
        if abs(difference) > _ENOUGH_STEPS * first_units * units:
            return True
    return False


@subroutine
def _rescale_responses(response: Array, node: Record, rows: Array, row_stats: Array) -> bool:
    """Spread the node's own range of responses over the bits free. Return False if it has none."""
    old_bits, origin = node.field_bits, response[rows[0]]
    lowest, above_origin = origin, 0.0
    for i in range(len(rows)):
        value = response[rows[i]]
        lowest = value if value < lowest else lowest
        units, _ = unpack_response(row_stats[i], old_bits)
        above_origin += units * (value - origin)
    weight, _ = unpack_response(node.total, old_bits)
    above_lowest = above_origin + weight * (origin - lowest)
    if above_lowest <= 0:
        return False
    field_bits = bit_length(weight)
    scale = (1 << min(51, 62 - field_bits)) / max(above_lowest, 1e-280)
    total = 0
    for i in range(len(rows)):
        units, _ = unpack_response(row_stats[i], old_bits)
        weighted = signed(units * (response[rows[i]] - lowest) * scale + 0.5)
        row_stats[i] = pack_response(units, weighted, field_bits)
        total += row_stats[i]
    node.total, node.field_bits, node.scale = total, field_bits, scale
    return True


@inlined
def _count_classes(
    settings: GrowthSettings, sums: NodeSums, state: Record, row_stats: Array
) -> int:
    """Give a field to each class in the node, and return how many there are."""
    tallies, n_present, seen = sums.class_weights, 0, 0
    for i in range(len(row_stats)):
        own_label, units = unpack_pair(row_stats[i])
        tallies[unsigned(own_label * TALLIES + i % TALLIES)] += units
        seen |= 1 << (own_label & 63)  # classes 64 apart share a bit
    for first in range(0, settings.n_classes, 64):
        pending = seen
        while pending:
            label = first + trailing_zeros(pending)
            pending &= pending - 1
            weight = 0
            for turn in range(TALLIES):
                weight += tallies[unsigned(label * TALLIES + turn)]
                tallies[unsigned(label * TALLIES + turn)] = 0
            field = sums.fields[unsigned(n_present)]
            field.label, field.total = label, weight
            n_present += weight > 0
    state.n_fields = n_present
    return n_present


@inlined
def _pack_classes(
    sums: NodeSums, state: Record, node: Record, row_stats: Array, weight: int
) -> None:
    """Place the classes' fields in a bin's words, and shift each row's weight to its own."""
    word = shift = starts = 0
    for i in range(state.n_fields):
        field = sums.fields[i]
        width = bit_length(signed(field.total))
        is_full = shift + width > 64
        word = word + is_full
        shift = 0 if is_full else shift
        field.word, field.shift, field.mask = word, shift, (1 << width) - 1
        sums.field_of_class[unsigned(field.label)] = _pack_position(word, shift)
        starts |= 1 << shift
        shift += width
    state.n_words, weight_bits = word + 1, bit_length(weight)
    state.has_amounts = word > 0 or weight_bits + shift > 63
    if state.has_amounts:
        for i in range(len(row_stats)):
            label, units = unpack_pair(row_stats[i])
            word, shift = _unpack_position(sums.field_of_class[unsigned(label)])
            sums.amounts[i], sums.words[i] = units << shift, word
        return
    total = 0
    for i in range(len(row_stats)):
        label, units = unpack_pair(row_stats[i])
        stats = pack_response(units, units << sums.field_of_class[unsigned(label)], weight_bits)
        row_stats[i] = stats
        total += stats
    node.total, node.field_bits = total, weight_bits
    node.class_starts = (starts | 1 << shift) << weight_bits


@inlined
def _set_class_fields(sums: NodeSums, state: Record, node: Record) -> None:
    """For the classes that are left, of those in `class_starts`."""
    starts, n_present = node.class_starts, 0
    shift = trailing_zeros(starts)
    while starts := starts & (starts - 1):
        end, field = trailing_zeros(starts), sums.fields[unsigned(n_present)]
        mask = (1 << end - shift) - 1
        weight = (node.total >> shift) & mask
        field.word, field.shift, field.mask, field.total = 0, shift, mask, weight
        n_present += weight > 0
        shift = end
    state.n_words, state.n_fields = 1, n_present


@subroutine
def _size_of(data: TrainingRows, counts: Array, rows: Array) -> float:
    """Toward a size, a row counts for its weight, but never for less than one."""
    total = 0.0
    for row in rows:
        total += counts[row] * max(1.0, data.weights[row])
    return total


@subroutine
def _load_sizes(
    data: TrainingRows,
    settings: GrowthSettings,
    counts: Array,
    sums: NodeSums,
    state: Record,
    rows: Array,
) -> None:
    """Where units of weight do not measure size, sizes take one more word a bin.

    They are fractions of the least size of a leaf, in fixed point. No row need count for over 1.
    """
    steps_per_leaf = float(1 << (51 - bit_length(len(rows))))
    total = 0.0
    for i in range(len(rows)):
        size = counts[rows[i]] * max(1.0, data.weights[rows[i]])
        sums.sizes[i] = np.ceil(min(size / settings.min_leaf_size, 1.0) * steps_per_leaf)
        total += sums.sizes[i]
        if not state.has_amounts:
            sums.words[i] = 0
    state.n_words += 1
    state.min_size, state.max_size = steps_per_leaf, total - steps_per_leaf
