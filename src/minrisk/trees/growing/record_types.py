"""The records and buffers that the grower's kernels share, defined once.

Kernels are compiled with these constants, and the cache of `minrisk.core.compiled.jit` watches only
the files that name that module, as this one does.
"""

from typing import NamedTuple

import numpy as np

from minrisk.core.typing import Array

GINI, ENTROPY, MISCLASSIFICATION, VARIANCE, CENTRED = range(5)

#: Bins are visited in blocks of 64, so that one integer has a bit for each. Bin 0 is for missing.
BLOCK = 64
#: How many columns `histogram.py` sums in one pass over a node's rows.
COLUMNS_A_PASS = 4
#: The coarse histogram is words × columns × bins. A gap between columns spreads them in the cache.
COARSE_COLUMN_STRIDE = BLOCK + 8
COARSE_WORD_STRIDE = COLUMNS_A_PASS * COARSE_COLUMN_STRIDE
#: How many cuts are gathered before they are scored.
CUTS_AT_ONCE = 256
#: Rows take turns among so many sums of each class, so that none waits for the row before.
TALLIES = 4
#: The score of a split that is not allowed.
NO_SCORE = -1


def record_of(**names_by_type: str) -> np.dtype[np.void]:
    fields = [(name, kind) for kind, names in names_by_type.items() for name in names.split()]
    return np.dtype(fields, align=True)


#: A training column: its count of distinct values, the bytes that a rank takes, how its values were
#: written (see `thresholds.py`), and its first slot in an encoded row.
COLUMN = record_of(
    int64="n_values rank_bytes decimals slot",
    float64="mean",
    bool="is_category has_missing has_coarse is_single",
)

#: A node of the tree being grown. Its rows are `start` to `end` of the sample, and their statistics
#: sum to `total`. Its split, once found, sends those before `middle` left. The low `field_bits` of
#: a row's statistics are its weight. For `class_starts`, see `node_sums.py`.
NODE_IN_GROWTH = record_of(
    int64="total left_total payload class_starts",
    float64="scale gain",
    int32="index start middle end depth field_bits column slot",
)

#: The grower's variables. The three lines of integers are for the batch, the node and its search.
STATE = record_of(
    int64=(
        "random n_nodes n_shares n_levels "
        "field_bits n_fields n_words "
        "n_cuts score cut n_entries n_right_levels"
    ),
    float64="units_per_weight weight size min_size max_size gain_unit impurity n_effective",
    bool="is_rounded has_sizes has_amounts",
)

#: One of the sums that a bin holds: where in the bin's words it lies, its class, and its total.
FIELD = record_of(int64="word shift mask label", float64="total")


class Ranks(NamedTuple):
    """The training table as ranks: 0 for missing, 1 for a column's least value, and so on."""

    columns: Array  # COLUMN records
    fine: Array  # columns × bytes, each column's ranks in as few bytes as they need
    coarse: Array  # columns × rows: the ranks in 63 bins, which for few values are the ranks
    last_ranks: Array  # columns × coarse bins: the highest rank in each
    edge_rows: Array  # columns × coarse bins × 2: rows with the bin's least and greatest values


class GrowthSettings(NamedTuple):
    """How trees are grown."""

    criterion: int
    n_classes: int  # 0 for regression
    is_exact: bool  # try every threshold, and take a weight of 3 as three rows in every way
    max_depth: int
    max_leaves: int  # 0 for no limit
    min_split_size: float
    min_leaf_size: float
    columns_per_tree: int
    columns_per_split: int
    trusted_levels: int  # a category with more levels must beat chance
    hard_vote: bool  # a leaf gives all its weight to its most probable class


class TrainingRows(NamedTuple):
    response: Array  # a number, or a class code as a float
    weights: Array
    are_whole: bool  # every weight is a whole number
    is_unweighted: bool  # every weight is 1


class TreeSample(NamedTuple):
    """One tree's rows. A split moves a node's range of them between two buffers."""

    counts: Array  # by row of the table: copies in the sample
    rows: Array  # 2 × rows; a node at depth d is in buffer d % 2
    row_stats: Array  # likewise; see `node_sums.py`


class NodeSums(NamedTuple):
    """One node's rows, ready to be summed into bins."""

    amounts: Array  # by position in the node: what the row adds to its bin, if `has_amounts`
    words: Array  # which of its bin's words a row adds to
    sizes: Array  # what it counts for toward a leaf's least size
    fields: Array  # FIELD records
    class_weights: Array  # classes × `TALLIES`, flat; all zero between uses
    leaf_weights: Array  # by class; likewise
    field_of_class: Array  # packed positions
    coarse_histogram: Array  # all zero between uses
    histogram: Array  # all zero between uses, but for the overflow at its end
    row_bins: Array  # by position in the node: the row's place in `histogram`


class RankBuffers(NamedTuple):
    """One node's ranks in one column, and what `close_gaps` needs to renumber them."""

    ranks: Array  # by position in the node
    rank_of_bin: Array
    present: Array  # a bit for each rank; all zero between uses
    present_words: Array  # a bit for each word of `present`
    ranks_before: Array  # by word of `present`
    words_used: Array


class CandidateCuts(NamedTuple):
    """Candidate splits that wait to be scored."""

    codes: Array  # from `pack_cut`
    left: Array  # words × cuts: the sums on each one's left
    running: Array  # by word: the sums so far in this column
    missing: Array  # by word: the sums of this column's missing rows


class LevelBuffers(NamedTuple):
    """One node's levels in one category. Each has an entry of its own, unless it is pooled."""

    bins: Array  # by level
    entry: Array
    weights: Array  # by entry
    sums: Array  # entries × words, flat
    deviations: Array  # entries × fields, flat
    axis: Array  # 2 × fields, for the power iteration
    keys: Array  # by entry: what they are sorted by
    order: Array  # with `keys`, a heap
    place: Array  # by entry: its place once sorted
    going_right: Array  # the levels that the best split sends right, ascending
    goes_right: Array  # by level; all zero between uses


class ColumnDraws(NamedTuple):
    """The columns drawn for a node, and what its ancestors learnt of each."""

    order: Array
    drawn: Array
    drawn_coarse: Array
    constant_over: Array  # by column: the last range of rows in which it was constant
    fine_over: Array  # likewise, in which its coarse bins were too few


class SearchBuffers(NamedTuple):
    """Everything that the search for one split writes to.

    Steps take only the parts that they need, as each array passed takes time to compile.
    """

    draws: ColumnDraws
    sums: NodeSums
    bins: RankBuffers
    cuts: CandidateCuts
    levels: LevelBuffers


class Frontier(NamedTuple):
    """The nodes that are neither leaves nor split yet."""

    nodes: Array  # NODE_IN_GROWTH records, each reused by its node's right child
    to_visit: Array  # a stack
    priorities: Array  # with `waiting`, a heap for best-first growth
    waiting: Array


class TreeBuffers(NamedTuple):
    """Where a batch of trees is written."""

    nodes: Array
    shares: Array
    levels: Array
    roots: Array
    left_shares: Array
    gains: Array  # trees × columns
