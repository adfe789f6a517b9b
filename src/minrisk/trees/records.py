"""The records and buffers that the grower's kernels share, defined once."""

from typing import NamedTuple

import numpy as np

from minrisk.core.jit import inlined
from minrisk.core.typing import Array

GINI, ENTROPY, MISCLASSIFICATION, VARIANCE = range(4)

#: Bins are scanned in blocks of one machine word, a bit for each. Bin 0 holds missing values.
BLOCK = 64
#: A category with more levels than this has no room in a word, and is called wide.
NARROW_LEVELS = BLOCK - 1
#: A column with at most this many distinct values has its exact ranks in one byte.
BYTE_VALUES = 255
#: The score of a split that is not allowed.
NO_SCORE = -1

#: A node of a finished tree. `packed.py` says what its two fields hold.
NODE = np.dtype([("link", "<u4"), ("payload", "<i8")])
#: The share of one class in one leaf.
SHARE = np.dtype([("label", "<i4"), ("share", "<f8")])


def _record(integers: str = "", reals: str = "", flags: str = "") -> np.dtype[np.void]:
    kinds = {np.int64: integers, np.float64: reals, np.bool_: flags}
    fields = [(name, kind) for kind, names in kinds.items() for name in names.split()]
    return np.dtype(fields, align=True)


COLUMN = _record(
    integers="n_values rank_bytes decimals cell", reals="mean", flags="is_category has_missing"
)

#: The tree being grown, the node being split, and that node's best split so far.
STATE = _record(
    integers=(
        "random n_nodes n_shares n_levels "
        "weight total weight_bits n_present n_lanes stride min_size "
        "score column cut n_right_levels"
    ),
    reals="units_per_weight size mean sum_scale sum_of_squares gain_unit",
    flags="is_rounded is_packed has_size_lane missing_right missing_seen",
)

#: A node whose rows are already divided, and which waits for its children to be made.
SPLIT = np.dtype(
    [(name, np.int32) for name in ("start", "middle", "end", "depth", "column", "cell")]
    + [("payload", np.int64), ("gain", np.float64)],
    align=True,
)


class Ranks(NamedTuple):
    """The training table as ranks: 0 for missing, 1 for a column's least value, and so on."""

    columns: Array  # COLUMN records
    coarse: Array  # columns × rows, one byte: the rank, or where it falls among BYTE_VALUES steps
    fine: Array  # columns × bytes: the whole rank, for columns of more than BYTE_VALUES values


class Rule(NamedTuple):
    """How trees are grown."""

    criterion: int
    n_classes: int  # 0 for regression
    is_exact: bool  # try every threshold, not only the edges of bins
    max_depth: int
    max_leaves: int  # 0 for no limit
    min_split_size: float
    min_leaf_size: float
    columns_per_tree: int
    columns_per_split: int
    trusted_levels: int  # a category with more levels must beat chance
    weights_are_copies: bool  # a weight of 3 is as much evidence as three rows
    hard_vote: bool


class Rows(NamedTuple):
    response: Array  # a number, or a class code as a float
    weights: Array
    are_whole: bool  # every weight is a whole number


class Sample(NamedTuple):
    """One tree's rows."""

    counts: Array  # by row of the table: copies in the sample
    tokens: Array  # by row of the table: see `node.py`
    rows: Array  # 2 × rows: a node's rows are a range of the line that its depth's parity picks


class Tally(NamedTuple):
    """One node's rows, ready to be summed into bins."""

    amounts: Array  # by position in the node
    lanes: Array
    sizes: Array
    next_in_bin: Array
    histogram: Array  # all zero between uses
    totals: Array  # by lane
    left: Array
    class_weights: Array  # by class; all zero between uses
    lane_of_class: Array
    class_of_lane: Array


class Bins(NamedTuple):
    """One node's rows in one column."""

    ranks: Array  # by position in the node
    bins: Array
    present: Array  # a bit for each rank; all zero between uses
    present_words: Array  # a bit for each word of `present`
    ranks_before: Array  # by word of `present`


class Levels(NamedTuple):
    """One node's levels in one category."""

    bins: Array
    weights: Array
    deviations: Array  # levels × lanes, flat
    keys: Array
    order: Array
    place: Array
    sums: Array
    axis: Array  # 2 × lanes
    level_of_bin: Array
    going_right: Array  # the levels that the best split sends right, ascending
    goes_right: Array  # by level; all zero between uses


class Search(NamedTuple):
    """Everything that the search for one split writes to."""

    column_order: Array
    constant_over: Array  # columns × 2: the last range of rows in which each was constant
    tally: Tally
    bins: Bins
    levels: Levels


class Frontier(NamedTuple):
    splits: Array  # SPLIT records, by node
    priorities: Array
    queue: Array


class Harvest(NamedTuple):
    """Where a batch of trees is written."""

    nodes: Array
    shares: Array
    levels: Array
    ends: Array  # by tree: one past its last node
    gains: Array  # trees × columns


@inlined
def is_wide(n_levels: int) -> bool:
    return n_levels > NARROW_LEVELS
