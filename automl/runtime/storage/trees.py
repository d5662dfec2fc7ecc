"""Decision trees and forests as arrays, which do not depend on scikit-learn's layout of a node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeRegressor

from ..task import Array
from .estimators import Recipe

LEAF = -1  # in place of a child

Nodes: TypeAlias = Mapping[str, Array]  # of one tree, by scikit-learn's names for a node's fields


@dataclass(frozen=True)
class Forest:
    """The mean of one or more trees. Each array has an entry for each node, a tree at a time."""

    ends: Array  # of each tree's nodes
    children: Array  # (2, nodes): how far ahead the left and the right child lie, or 0 in a leaf
    features: Array
    thresholds: Array  # a value up to this goes left
    missing_go_left: Array
    row_counts: Array
    values: Array  # (nodes, classes), or one column for a number
    n_features: int
    recipe: Recipe  # of the estimator that it was, without its trees

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Take the arrays out of a fitted tree or forest of scikit-learn."""
        trees = [part.tree_ for part in getattr(estimator, "estimators_", [estimator])]

        def joined(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        children = np.stack([joined("children_left"), joined("children_right")])
        positions = np.concatenate([np.arange(tree.node_count) for tree in trees])
        return cls(
            np.cumsum([tree.node_count for tree in trees]),
            _narrowed(np.where(children == LEAF, 0, children - positions)),
            _narrowed(joined("feature")),
            rounded_down(joined("threshold")),
            joined("missing_go_to_left").astype(bool),
            _narrowed(joined("n_node_samples")),
            joined("value")[:, 0],
            estimator.n_features_in_,
            Recipe.of(estimator, without=("tree_", "estimator_", "estimators_")),
        )

    def predict_proba(self, matrix: Array) -> Array:
        matrix = np.asarray(matrix, np.float32)
        total = np.zeros((len(matrix), self.values.shape[1]))
        for index, span in enumerate(self._spans):
            if self._compiled:
                leaves = self._compiled[index].apply(matrix)
            else:
                leaves = _walk(self._nodes(span), matrix)
            total += self.values[span].take(leaves, axis=0)
        return total / len(self.ends)

    def predict(self, matrix: Array) -> Array:
        """Predict the values of a regression."""
        return self.predict_proba(matrix)[:, 0]

    @cached_property
    def estimator(self) -> Any:
        """The same trees as an estimator of the installed scikit-learn, for people to inspect."""
        estimator = self.recipe.build()
        fresh = stump(estimator, self.n_features)
        parts = [estimator]
        if hasattr(fresh, "estimators_"):
            params = {name: getattr(estimator, name) for name in estimator.estimator_params}
            part = clone(fresh.estimators_[0]).set_params(**params)
            parts = estimator.estimators_ = [clone(part) for _ in self.ends]
            for part in parts:
                if is_classifier(part):
                    part.n_classes_ = estimator.n_classes_
                    part.classes_ = np.arange(part.n_classes_, dtype=float)
                fill_gaps(part, fresh.estimators_[0])
        for part, tree in zip(parts, self._trees(self.values), strict=True):
            part.tree_ = tree
        fill_gaps(estimator, fresh)
        return estimator

    @cached_property
    def _compiled(self) -> list[Any]:
        """The trees in scikit-learn's private class, which is several times as fast as NumPy."""
        try:
            return list(self._trees(np.zeros((len(self.values), 1))))
        except (AttributeError, LookupError, TypeError, ValueError):  # that class has changed
            return []

    @property
    def _spans(self) -> list[slice]:
        return [slice(*limits) for limits in pairwise([0, *self.ends])]

    def _trees(self, values: Array) -> Iterator[Any]:
        template = stump(DecisionTreeRegressor(), self.n_features).tree_
        for span in self._spans:
            yield tree_like(template, self._nodes(span), values[span, None])

    def _nodes(self, span: slice) -> Nodes:
        steps = self.children[:, span]
        left, right = np.where(steps > 0, steps + np.arange(steps.shape[1]), LEAF)
        return {
            "left_child": left,
            "right_child": right,
            "feature": self.features[span],
            "threshold": self.thresholds[span],
            "missing_go_to_left": self.missing_go_left[span],
            "n_node_samples": self.row_counts[span],
            "weighted_n_node_samples": np.zeros(len(left)),
            "impurity": np.zeros(len(left)),
        }


def stump(estimator: Any, n_features: int) -> Any:
    """Fit a tree or forest of the same class to two rows, to show what this version stores."""
    fresh = type(estimator)(random_state=0)
    if hasattr(fresh, "n_estimators"):
        fresh.set_params(n_estimators=1)
    return fresh.fit(np.repeat([[0.0], [1.0]], n_features, axis=1), [0, 1])


def fill_gaps(estimator: Any, fresh: Any) -> None:
    """Give `estimator` the attributes that it lacks and `fresh` has."""
    vars(estimator).update(vars(fresh) | vars(estimator))


def tree_like(template: Any, nodes: Nodes, values: Array) -> Any:
    """Build a `tree_` of the installed scikit-learn. `values` is (nodes, outputs, classes).

    `template` is that of a `stump`. Its root and its leaf supply the fields that `nodes` lacks.
    """
    kind, (n_features, _, _, *others), state = template.__reduce__()
    filled = state["nodes"][(nodes["left_child"] == LEAF).astype(np.intp)]
    for name in nodes.keys() & set(filled.dtype.names):
        filled[name] = nodes[name]
    _, outputs, classes = values.shape
    tree = kind(n_features, np.full(outputs, classes, np.intp), outputs, *others)
    sizes = {"node_count": len(filled), "max_depth": _depth(nodes)}
    tree.__setstate__(state | sizes | {"nodes": filled, "values": np.ascontiguousarray(values)})
    return tree


def _depth(nodes: Nodes) -> int:
    left, right = nodes["left_child"], nodes["right_child"]
    depth, level = 0, np.array([0])
    while len(splits := level[left[level] != LEAF]):
        depth, level = depth + 1, np.concatenate([left[splits], right[splits]])
    return depth


def _walk(nodes: Nodes, matrix: Array) -> Array:
    """Find each row's leaf with NumPy alone."""
    reached, rows = np.zeros(len(matrix), np.intp), np.arange(len(matrix))
    while len(rows := rows[nodes["left_child"][reached[rows]] != LEAF]):
        at = reached[rows]
        cells = matrix[rows, nodes["feature"][at]]
        goes_left = np.where(
            np.isnan(cells), nodes["missing_go_to_left"][at], cells <= nodes["threshold"][at]
        )
        reached[rows] = np.where(goes_left, nodes["left_child"][at], nodes["right_child"][at])
    return reached


def _narrowed(integers: Array) -> Array:
    return integers.astype(np.min_scalar_type(-1 - np.abs(integers).max()))


def rounded_down(thresholds: Array) -> Array:
    """Round down to float32. Trees compare values in float32, so no row changes its side."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
