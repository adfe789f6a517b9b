"""Packed trees as ONNX's TreeEnsemble operator, which compares and adds in double precision."""

import numpy as np
from scipy import sparse

from minrisk.core.typing import Array
from minrisk.exporting.graph_builder import Value, total
from minrisk.exporting.input_columns import Columns
from minrisk.trees.stored.decoded import DecodedTrees
from minrisk.trees.stored.packed import PackedTrees

_BRANCH_GT, _BRANCH_MEMBER = 3, 6
#: Sets list a missing value as 1 and codes from 2, as ONNX Runtime has a bit for each of 1 to 32.
_NO_LEVEL, _MISSING, _FIRST_LEVEL = range(3)
_LEAST_BYTES_A_NODE = 16
#: The trees go in batches, which bounds the memory for writing and loading them, and for a row.
_NODES_AT_ONCE, _SHARES_AT_ONCE = 1 << 18, 256


def sum_in_turn(trees: PackedTrees, columns: Columns, width: int = 1) -> Value:
    """Rows × `width` of sums of leaves, where each tree adds to the next column in turn."""
    features, sums = _features(columns), []
    for batch in _batches(trees, features, len(trees.roots), width):
        decoded = DecodedTrees.of(batch)
        sums.append(_descend(decoded, features, decoded.values[:, 0], width))
    return total(sums)


def sum_leaves(trees: PackedTrees, columns: Columns) -> Value:
    """As `PackedTrees.sum_leaves`. ONNX's leaves hold one number, so shares are looked up by it."""
    if trees.n_classes <= 2:
        return sum_in_turn(trees, columns)
    features, sums = _features(columns), []
    for batch in _batches(trees, features, max(1, _SHARES_AT_ONCE // trees.n_classes)):
        decoded = DecodedTrees.of(batch)
        sums.append(_leaf_rows(decoded, features, decoded.values).sum())
    return total(sums)


def leaf_estimates(tree: PackedTrees, columns: Columns, estimates: Array) -> Value:
    """For one tree, and nodes × outputs of estimates."""
    return _leaf_rows(DecodedTrees.of(tree), _features(columns), estimates).flattened()


def _batches(trees: PackedTrees, features: Value, most: int, width: int = 1) -> list[PackedTrees]:
    """Each of whole turns of `width` trees."""
    features.graph.require_room(_LEAST_BYTES_A_NODE * len(trees.nodes))
    size = min(most, _NODES_AT_ONCE * len(trees.roots) // len(trees.nodes))
    return trees.batches(width * max(1, size // width))


def _features(columns: Columns) -> Value:
    is_nominal = columns.schema.is_nominal
    if not is_nominal.any():
        return columns.matrix
    shifted = columns.matrix + _FIRST_LEVEL * is_nominal
    return shifted.filled(np.where(is_nominal, _MISSING, np.nan))


def _leaf_rows(trees: DecodedTrees, features: Value, by_node: Array) -> Value:
    """Rows × trees × outputs. Leaves that are alike, as most pure ones are, share a row."""
    rows = np.ascontiguousarray(by_node[trees.is_leaf])
    as_bytes = rows.view(f"V{rows.strides[0]}")[:, 0]  # which sort far faster than rows do
    _, firsts, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    numbers = np.zeros(len(by_node))
    numbers[trees.is_leaf] = places
    return _descend(trees, features, numbers, len(trees.roots)).as_index().look_up(rows[firsts])


def _descend(trees: DecodedTrees, features: Value, values: Array, width: int) -> Value:
    """ONNX numbers the splits and the leaves apart. Its true branch is our right one."""
    is_leaf = trees.is_leaf
    is_split = ~is_leaf
    is_split[trees.roots] = True  # a lone leaf needs a split, with itself on both sides
    splits, split_numbers = np.flatnonzero(is_split), is_split.cumsum() - 1
    children = trees.left[splits, None] + np.outer(~is_leaf[splits], [0, 1])
    numbers = np.where(is_leaf, is_leaf.cumsum() - 1, split_numbers)[children]
    # ONNX Runtime can misread a root whose children have one number, so a leaf of those is copied.
    alike = np.flatnonzero(numbers[:, 0] == numbers[:, 1])
    copied = alike, is_leaf[children[alike]].argmax(axis=1)
    numbers[copied] = is_leaf.sum() + np.arange(len(alike))
    leaves = np.r_[np.flatnonzero(is_leaf), children[copied]]
    is_category = trees.is_category[splits]
    sets = {"membership_values": _sets(trees)} if is_category.any() else {}
    return features.apply(
        "TreeEnsemble",
        n_targets=width,
        tree_roots=split_numbers[trees.roots],
        nodes_featureids=np.maximum(trees.column[splits], 0).astype(np.int64),
        nodes_modes=np.where(is_category, _BRANCH_MEMBER, _BRANCH_GT).astype(np.uint8),
        nodes_splits=np.where(is_category | is_leaf[splits], 0.0, trees.threshold[splits]),
        nodes_missing_value_tracks_true=trees.missing_goes_right[splits] & ~is_category,
        nodes_falseleafs=is_leaf[children[:, 0]],
        nodes_falsenodeids=numbers[:, 0],
        nodes_trueleafs=is_leaf[children[:, 1]],
        nodes_truenodeids=numbers[:, 1],
        leaf_targetids=trees.tree[leaves] % width,
        leaf_weights=values[leaves],
        **sets,
    )


def _sets(trees: DecodedTrees) -> Array:
    """What each split on a category sends right, and then NaN. No set may be empty."""
    splits = np.flatnonzero(trees.is_category)
    codes, has_missing = trees.codes_going_right[splits], trees.missing_goes_right[splits]
    is_empty = (np.diff(codes.indptr) == 0) & ~has_missing
    others = sparse.csr_array(np.c_[is_empty, has_missing])  # at _NO_LEVEL and _MISSING
    members = sparse.hstack([others, codes], format="csr")
    return np.insert(members.indices.astype(float), members.indptr[1:], np.nan)
