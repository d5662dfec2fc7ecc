"""Decision trees of any library, as one node of ONNX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl.onnx_export.graph import ML
from automl.onnx_export.traced import Traced
from automl.runtime.storage.trees import LEAF, rounded_down
from automl.runtime.task import Array

# A column is centred on its median, and boosters split there. Where the column holds a sine or a
# logarithm, a runtime's last bit would decide such a split, so this much counts as zero.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Tree:
    """Each array has an entry for each node, and the root comes first."""

    features: Array
    thresholds: Array  # a value up to this goes left
    left: Array
    right: Array
    missing_go_left: Array
    values: Array  # (nodes, outputs)
    first_output: int = 0
    levels: Mapping[int, Sequence[int]] = field(default_factory=dict)  # that go left, by node

    @classmethod
    def of(cls, nodes: Sequence[Sequence[Any]], **fields: Any) -> "Tree":
        """Make a tree from a tuple of the first six fields for each node."""
        features, thresholds, left, right, gaps, values = map(np.array, zip(*nodes, strict=True))
        return cls(features, thresholds, left, right, gaps, values[:, None], **fields)


def sum_of_trees(trees: Sequence[Tree], matrix: Traced, outputs: int) -> Traced:
    """Add up the leaves that a row of float32 reaches, as (1, outputs) of float64."""
    trees = [_with_chains(tree) for tree in trees]
    sizes = [len(tree.left) for tree in trees]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    tree_ids = np.repeat(np.arange(len(trees)), sizes)
    node_ids, is_leaf = np.concatenate(list(map(np.arange, sizes))), joined("left") == LEAF
    features = np.where(is_leaf, 0, joined("features"))
    largest = np.finfo(np.float32).max
    thresholds = rounded_down(np.where(is_leaf, 0.0, joined("thresholds")).clip(-largest, largest))
    at_zero = (np.abs(thresholds) < ROUNDING) & matrix.is_inexact[0, features] & ~is_leaf
    thresholds[at_zero] = np.where(thresholds[at_zero] < 0, -ROUNDING, ROUNDING)
    modes = np.where(is_leaf, 0, 1)
    for start, tree in zip(np.cumsum(sizes) - sizes, trees, strict=True):
        modes[[start + node for node in tree.levels]] = 2
    values = joined("values").astype(float)
    is_kept = is_leaf[:, None] & ((values != 0) | (np.arange(values.shape[1]) == 0))
    leaves, columns = np.nonzero(is_kept)
    first_outputs = np.array([tree.first_output for tree in trees])
    name = matrix.graph.node(
        "TreeEnsembleRegressor",
        matrix.astype(np.float32).tensor,
        domain=ML,
        n_targets=outputs,
        nodes_treeids=tree_ids,
        nodes_nodeids=node_ids,
        nodes_modes=np.array([b"LEAF", b"BRANCH_LEQ", b"BRANCH_EQ"], object)[modes],
        nodes_featureids=features,
        nodes_values=thresholds,
        nodes_truenodeids=np.where(is_leaf, 0, joined("left")),
        nodes_falsenodeids=np.where(is_leaf, 0, joined("right")),
        nodes_missing_value_tracks_true=joined("missing_go_left").astype(int),
        target_treeids=tree_ids[leaves],
        target_nodeids=node_ids[leaves],
        target_ids=first_outputs[tree_ids[leaves]] + columns,
        target_weights=values[leaves, columns],
    )
    return matrix.new(name, (1, outputs), np.float32, True).astype(float)


def _with_chains(tree: Tree) -> Tree:
    """Turn each split by a set of levels into a chain of nodes that each test one level."""
    if not tree.levels:
        return tree
    copied, thresholds = list(range(len(tree.left))), tree.thresholds.tolist()
    right, levels = tree.right.tolist(), {}
    for node, (first, *others) in tree.levels.items():
        thresholds[node], levels[node], last = first, [first], node
        for level in others:
            right[last] = last = len(copied)
            levels[last] = [level]
            copied.append(node)
            thresholds.append(level)
            right.append(tree.right[node])
    return replace(
        tree,
        features=tree.features[copied],
        thresholds=np.array(thresholds),
        left=tree.left[copied],
        right=np.array(right),
        missing_go_left=tree.missing_go_left[copied],
        values=tree.values[copied],
        levels=levels,
    )
