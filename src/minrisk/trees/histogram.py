"""Sums a node's rows into bins.

Each tally returns a word whose bit b is set if any bin b, b + 64, b + 128, … is occupied. Small
nodes are most of the work, and with it their scans visit no empty bin.
"""

from typing import TypeAlias

from minrisk.core.jit import inlined, signed, unsigned
from minrisk.core.typing import Array, Record
from minrisk.trees.binning import Grid, bin_of
from minrisk.trees.records import BLOCK, Tally

#: Words per bin, and the lane of sizes or 0 for none.
Layout: TypeAlias = tuple[int, int]

#: The stride of a histogram too large to hold. Each bin then heads a linked list of its rows.
LISTED = 0


@inlined
def layout_for(n_bins: int, tally: Tally, state: Record) -> Layout:
    fits = (n_bins + BLOCK) * state.stride <= len(tally.histogram)
    return state.stride if fits else LISTED, state.n_lanes if state.has_size_lane else 0


@inlined
def tally_bytes(codes: Array, rows: Array, tally: Tally, layout: Layout) -> int:
    occupied = 0
    for i in range(len(rows)):
        occupied |= _add_row(i, signed(codes[rows[i]]), tally, layout)
    return occupied


@inlined
def tally_on_grid(ranks: Array, grid: Grid, tally: Tally, layout: Layout) -> int:
    occupied = 0
    for i in range(len(ranks)):
        occupied |= _add_row(i, bin_of(signed(ranks[i]), grid), tally, layout)
    return occupied


@inlined
def _add_row(i: int, slot: int, tally: Tally, layout: Layout) -> int:
    stride, size_lane = layout
    histogram = tally.histogram
    if stride == 1:
        histogram[unsigned(slot)] += tally.amounts[i]
    elif stride == LISTED:
        tally.next_in_bin[i] = histogram[unsigned(slot)]
        histogram[unsigned(slot)] = i + 1
    else:
        histogram[unsigned(slot * stride + tally.lanes[i])] += tally.amounts[i]
        if size_lane:
            histogram[unsigned(slot * stride + size_lane)] += tally.sizes[i]
    return 1 << (slot & 63)


@inlined
def has_missing(tally: Tally, layout: Layout) -> bool:
    in_first_bin = tally.histogram[0]
    for lane in range(1, layout[0]):
        in_first_bin |= tally.histogram[lane]
    return in_first_bin != 0


@inlined
def clear_bins(start: int, stop: int, tally: Tally, layout: Layout) -> None:
    stride = max(1, layout[0])
    for word in range(start * stride, stop * stride):
        tally.histogram[unsigned(word)] = 0
