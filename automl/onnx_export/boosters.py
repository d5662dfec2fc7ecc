"""Reads the trees of LightGBM and XGBoost, with their splits by category.

Each function takes the keywords with which the model calls its booster, and returns raw scores.
"""

import json
from typing import Any

import numpy as np

from automl.onnx_export.traced import Traced
from automl.onnx_export.trees import Tree, sum_of_trees
from automl.runtime.storage.trees import LEAF


def lightgbm_margins(booster: Any, matrix: Traced, raw_score: bool, num_iteration: int) -> Any:
    model = booster.dump_model(num_iteration=num_iteration)
    outputs = model["num_tree_per_iteration"]
    trees = [
        _lightgbm_tree(tree["tree_structure"], tree["tree_index"] % outputs)
        for tree in model["tree_info"]
    ]
    return sum_of_trees(trees, matrix, outputs)


def _lightgbm_tree(root: dict[str, Any], output: int) -> Tree:
    waiting, nodes, levels = [root], [], {}
    for at, node in enumerate(waiting):
        if "leaf_value" in node:
            nodes.append((0, 0.0, LEAF, LEAF, False, node["leaf_value"]))
            continue
        threshold, gaps_go_left = node["threshold"], node["default_left"]
        if node["decision_type"] == "==":
            levels[at], threshold = list(map(int, str(threshold).split("||"))), 0.0
        elif node["missing_type"] == "None":  # a gap then counts as zero
            gaps_go_left = threshold >= 0
        children = len(waiting), len(waiting) + 1
        nodes.append((node["split_feature"], threshold, *children, gaps_go_left, 0.0))
        waiting += [node["left_child"], node["right_child"]]
    return Tree.of(nodes, first_output=output, levels=levels)


def xgboost_margins(
    booster: Any, matrix: Traced, predict_type: str, iteration_range: tuple[int, int]
) -> Any:
    booster = booster[slice(*iteration_range)]
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = list(map(_xgboost_tree, model["trees"], model["tree_info"]))
    # The intercept is stored before the link, in a way that differs by objective and by version.
    row, options = np.zeros(matrix.shape, np.float32), {"iteration_range": (0, 1)}
    margins = booster.inplace_predict(row, predict_type=predict_type, **options)
    zeros = np.zeros_like(margins)
    leaves = booster.inplace_predict(row, predict_type=predict_type, base_margin=zeros, **options)
    return sum_of_trees(trees, matrix, margins.size) + (margins - leaves).ravel()


def _xgboost_tree(tree: dict[str, Any], output: int) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], np.float32)  # which in a leaf is its value
    sets = (tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    levels = {
        node: tree["categories"][start : start + size]
        for node, start, size in zip(*sets, strict=True)
        if left[node] != LEAF
    }
    by_level = list(levels)  # XGBoost sends those levels to the right
    left[by_level], right[by_level] = right[by_level], left[by_level]
    below = np.nextafter(conditions, np.float32(-np.inf))  # and a value at the threshold too
    features, gaps_go_left = np.array(tree["split_indices"]), np.array(tree["default_left"])
    return Tree(features, below, left, right, gaps_go_left, conditions[:, None], output, levels)
