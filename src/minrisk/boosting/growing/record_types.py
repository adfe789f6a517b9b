"""The records and buffers that boosting's kernels share, defined once."""

from typing import NamedTuple

import numpy as np

from minrisk.core.compiled.jit import inlined
from minrisk.core.compiled.simd import LANES
from minrisk.core.typing import Array
from minrisk.trees.growing.record_types import record_of

#: Objectives.
SQUARED, QUANTILE, POISSON, LOGISTIC, SOFTMAX = range(5)
#: The sums of gradients are taken over blocks of so many rows, whatever the thread count.
ROWS_A_BLOCK = 512
#: A tree is fitted to some rows. The others only follow its splits, to have their scores updated.
FITTED, OTHERS, SCRATCH = range(3)


#: A binned column. `column` is the table's column that it comes from.
FEATURE = record_of(int64="column code_row n_bins commonest_bin")

#: A split sends left the rows whose bin in `feature` is from `low` to `high`. A leaf has no `left`.
NODE = record_of(
    int64="parent left depth histogram sums feature low high",
    float64="gain value lower upper weight",
)

#: The best split that a shard has found for a node, and the sum of its rows.
CANDIDATE = record_of(int64="feature low high sums", float64="gain")

SETTINGS = record_of(
    int64="objective max_leaves max_depth min_size n_drawn most_interacting is_monotone "
    "are_counts is_weighted gradient_bits hessian_bits n_rows",
    float64="learning_rate l2 sample_share quantile largest_step",
)

#: What the threads are working on. Only the leading thread writes to it.
STATE = record_of(
    int64="step tree output first_node n_nodes node smaller random",
    float64="gradient_scale hessian_scale sure_hessian",
)


class BinnedTable(NamedTuple):
    """Features come in groups of `LANES`, whose histograms are interleaved to be scanned at once.

    Dense features come first. Of the others, only rows outside the commonest bin are listed.
    """

    features: Array  # FEATURE records, padded to whole groups
    by_feature: Array  # code rows × rows, of bins; bin 0 is for missing numbers
    by_row: Array  # rows × dense groups, flat: a word holds a group's bins
    n_dense: int
    sparse_starts: Array  # by row
    sparse_slots: Array  # places in a histogram, padded to a multiple of four a row
    group_starts: Array  # places in a histogram
    has_missing: Array  # by group
    is_cumulative: Array  # by feature: 1, or 0 if a split takes one bin against the rest


class Rows(NamedTuple):
    """Each is padded to whole blocks. Rows that are held out have no weight."""

    targets: Array  # these two are singles, to save memory
    weights: Array
    scores: Array  # outputs × rows
    means: Array  # the scores as probabilities or means
    block_sums: Array  # outputs × blocks × (Σ |gradient|, Σ Hessian, greatest Hessian)
    amounts: Array  # what each row adds to a histogram: see `packed_sums.py`
    rounding: Array  # offsets in [-½, ½], added to gradients before they are rounded
    residuals: Array  # 2 × rows of scratch space, for a quantile loss


class Constraints(NamedTuple):
    directions: Array  # by feature: 1 for rising, -1 for falling, or 0
    interactions: Array  # sets × columns of booleans: those that may share a branch
    threshold_rates: Array  # by feature: how often a threshold is tried, in units of `ALWAYS`


class Workspace(NamedTuple):
    """Each thread has a shard of the rows and a share of the groups, and may take others' too."""

    state: Array  # one STATE record
    signals: Array  # see `thread_signals.py`
    shard_starts: Array
    group_shares: Array
    order: Array  # (FITTED, OTHERS, SCRATCH) × rows: a node's rows are ranges of these
    ranges: Array  # shards × nodes × (FITTED, OTHERS) × (start, end)
    histograms: Array  # one for each leaf, then one for each shard but the first
    batch_amounts: Array  # by shard: scratch space
    rates: Array  # 2 children × features: `threshold_rates`, or 0 if the feature is not tried
    phases: Array  # likewise: where each feature's tried thresholds start
    candidates: Array  # shards × 2 children, of CANDIDATE records
    column_order: Array
    is_allowed: Array  # 2 × columns


ALWAYS = 1 << 16


@inlined
def slot_of(table: BinnedTable, feature: int, bin_number: int) -> int:
    """The place of a feature's bin in a histogram."""
    return table.group_starts[feature // LANES] + bin_number * LANES + feature % LANES


@inlined
def mixed(number: int) -> int:
    """A hash, with the finaliser of SplitMix64. It is never negative."""
    bits = np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(1))  # type: ignore[return-value]
