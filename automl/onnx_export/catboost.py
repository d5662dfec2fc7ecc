"""Reads CatBoost's trees, and its statistics of categories, which its own converter refuses."""

import json
import tempfile
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from automl.onnx_export.graph import Untraceable
from automl.onnx_export.primitives import entries_at, level_positions
from automl.onnx_export.traced import Traced
from automl.onnx_export.trees import Tree, sum_of_trees
from automl.runtime.encoding.categories import LEVELS_KEPT
from automl.runtime.predictors import with_integer_codes
from automl.runtime.storage.trees import LEAF
from automl.runtime.task import Array

HASH_FACTOR = 0x4906BA494954CB65  # by which CatBoost combines the parts of a combination
CODES = np.arange(LEVELS_KEPT["native"] + 1)


class Split(NamedTuple):
    column: int
    border: float
    missing_go_left: bool = True


def catboost_margins(model: Any, matrix: Traced, ntree_end: int, thread_count: int) -> Any:
    saved = _as_json(model, matrix.shape[1])
    columns, splits = _Columns(saved, matrix).with_splits()
    key, read = ("trees", _nested) if "trees" in saved else ("oblivious_trees", _symmetric)
    trees = [read(tree, splits) for tree in saved[key][:ntree_end]]
    scale, bias = saved["scale_and_bias"]
    return sum_of_trees(trees, columns, trees[0].values.shape[1]) * scale + np.array(bias)


def _as_json(model: Any, width: int) -> dict[str, Any]:
    """Save the model with rows of every code, so that the file lists each code's hash."""
    import catboost

    coded = model.get_cat_feature_indices()
    cells = with_integer_codes(np.tile(CODES[:, None], width).astype(np.float32), len(coded))
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model.json")
        model.save_model(str(file), "json", pool=catboost.Pool(cells, cat_features=coded))
        return dict(json.loads(file.read_bytes()))


class _Columns:
    """Computes what the trees split on: numbers, single levels and statistics of combinations."""

    def __init__(self, saved: dict[str, Any], matrix: Traced) -> None:
        self._info, self._tables = saved["features_info"], saved.get("ctr_data", {})
        self._matrix = matrix
        self._numbers = self._info.get("float_features", [])
        self._categories = self._info.get("categorical_features", [])
        hashes = {part["value"]: part["hash"] for part in self._info.get("cat_features_hash") or ()}
        by_code = np.array([hashes.get(str(code), 0) for code in CODES]).astype(np.int32)
        codes = matrix[:, [feature["flat_feature_index"] for feature in self._categories]]
        self._hashes = entries_at(by_code.astype(int), codes.astype(int)) if codes.size else codes

    def with_splits(self) -> tuple[Any, list[Split]]:
        """Return the columns, and every possible split in the order in which CatBoost counts."""
        parts, splits = [self._matrix], []
        for feature in self._numbers:
            gaps_go_left = feature["nan_value_treatment"] != "AsTrue"
            column = feature["flat_feature_index"]
            splits += [Split(column, border, gaps_go_left) for border in feature["borders"] or ()]
        width = self._matrix.shape[1]
        for at, feature in enumerate(self._categories):
            if values := feature.get("values"):
                parts.append(self._hashes[:, [at]] == np.array(values).astype(np.int32))
                splits += [Split(width + level, 0.5) for level in range(len(values))]
                width += len(values)
        by_table: dict[str, list[dict[str, Any]]] = {}
        for statistic in self._info.get("ctrs", ()):
            by_table.setdefault(statistic["identifier"], []).append(statistic)
        for statistics in by_table.values():  # those of one table follow one another
            parts.append(self._looked_up(statistics))
            for statistic in statistics:
                splits += [Split(width, border) for border in statistic["borders"]]
                width += 1
        return np.hstack(parts, dtype=np.float32), splits

    def _looked_up(self, statistics: list[dict[str, Any]]) -> Any:
        table = self._tables[statistics[0]["identifier"]]
        rows = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
        known = np.array(list(map(int, rows[:, 0])), np.uint64)
        counts = np.pad(rows[:, 1:].astype(np.float32), [(0, 1), (0, 0)])  # zeros if unseen
        entries = [_statistic(statistic, counts, table) for statistic in statistics]
        parts = map(self._part, statistics[0]["elements"])
        keys = reduce(lambda key, part: (key + part * HASH_FACTOR) * HASH_FACTOR, parts, 0)
        return entries_at(np.column_stack(entries), level_positions(known, keys))

    def _part(self, element: dict[str, Any]) -> Any:
        if element["combination_element"] == "float_feature":
            feature = self._numbers[element["float_feature_index"]]
            values = self._matrix[:, feature["flat_feature_index"]]
            if feature["nan_value_treatment"] == "AsTrue":
                return ~(values <= element["border"])
            return values > element["border"]
        hashes = self._hashes[:, element["cat_feature_index"]]
        is_whole = element["combination_element"] == "cat_feature_value"
        return hashes if is_whole else hashes == np.array(element["value"]).astype(np.int32)


def _statistic(statistic: dict[str, Any], counts: Array, table: dict[str, Any]) -> Array:
    """Compute one statistic for each combination from its counts, in float32 as CatBoost does."""
    border, total = statistic["target_border_idx"], counts.sum(axis=1)
    match statistic["ctr_type"]:
        case "Borders":
            count = counts[:, border + 1 :].sum(axis=1)
        case "Buckets":
            count = counts[:, border]
        case "Counter":
            count, total = counts[:, 0], np.float32(table["counter_denominator"])
        case other:
            raise Untraceable(f"the statistic {other} of categories")
    share = (count + statistic["prior_numerator"]) / (total + statistic["prior_denomerator"])
    return (share + statistic["shift"]) * statistic["scale"]


def _nested(root: dict[str, Any], splits: list[Split]) -> Tree:
    nodes: list[tuple[Any, ...]] = []
    waiting, values = [root], {}
    for at, node in enumerate(waiting):
        if "value" in node:
            nodes.append((0, 0.0, LEAF, LEAF, False, 0.0))
            values[at] = np.atleast_1d(node["value"])
            continue
        column, border, gaps_go_left = splits[node["split"]["split_index"]]
        nodes.append(
            (column, np.float32(border), len(waiting), len(waiting) + 1, gaps_go_left, 0.0)
        )
        waiting += [node["left"], node["right"]]
    by_node = np.zeros((len(nodes), len(values[len(nodes) - 1])))
    by_node[list(values)] = list(values.values())
    return replace(Tree.of(nodes), values=by_node)


def _symmetric(tree: dict[str, Any], splits: list[Split]) -> Tree:
    """Write out a tree that has one split for each level. Its last split is at the root."""
    levels = [splits[split["split_index"]] for split in reversed(tree["splits"] or ())]
    leaves = 2 ** len(levels)
    by_node = np.array([*levels, Split(0, 0)]).repeat(2 ** np.arange(len(levels) + 1), axis=0)
    nodes = np.arange(len(by_node))
    left, right = np.where(nodes < leaves - 1, [2 * nodes + 1, 2 * nodes + 2], LEAF)
    values = np.pad(np.reshape(tree["leaf_values"], (leaves, -1)), [(leaves - 1, 0), (0, 0)])
    features, borders, gaps_go_left = by_node.T
    return Tree(features.astype(int), borders.astype(np.float32), left, right, gaps_go_left, values)
