"""Predictions with their true targets, and the curves and counts that metrics are read from.

A search scores thousands of small folds, where scikit-learn's input checks would cost more than
the fits. The tests hold every metric here equal to scikit-learn's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from automl.runtime.task import Array, Task


@dataclass(frozen=True)
class Ranking:
    """The weight of true and false positives at or above each distinct score, highest first."""

    scores: Array
    true_positives: Array
    false_positives: Array

    @classmethod
    def of(cls, is_class: Array, scores: Array, weights: Array) -> "Ranking":
        order = np.argsort(-scores)
        ordered = scores[order]
        ends = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(order) - 1)
        true_positives = np.cumsum((weights * is_class)[order])[ends]
        return cls(ordered[ends], true_positives, np.cumsum((weights * ~is_class)[order])[ends])

    @property
    def defined(self) -> bool:
        return bool(self.true_positives[-1] > 0 and self.false_positives[-1] > 0)

    @property
    def confusions(self) -> Array:
        """The confusion matrix with no row flagged, and then at each of the `scores`."""
        tp, fp = np.append(0, self.true_positives), np.append(0, self.false_positives)
        return np.stack([fp[-1] - fp, fp, tp[-1] - tp, tp], axis=1).reshape(-1, 2, 2)

    def found_in_top(self, shares: Array | float) -> Array:
        """Return the true positives in each top share of the weight, as a share of all weight.

        Rows that tie at the cut each count in part, which gives the mean over all their orders.
        """
        tp, fp = np.append(0, self.true_positives), np.append(0, self.false_positives)
        total = tp[-1] + fp[-1]
        return np.asarray(np.interp(shares, (tp + fp) / total, tp / total))

    @property
    def roc(self) -> tuple[Array, Array]:
        fp, tp = self.false_positives, self.true_positives
        return np.append(0, fp / fp[-1]), np.append(0, tp / tp[-1])

    @property
    def auc(self) -> float:
        return float(np.trapezoid(*self.roc[::-1])) if self.defined else np.nan

    @property
    def average_precision(self) -> float:
        if not self.defined:
            return np.nan
        fp, tp = self.false_positives, self.true_positives
        return float(np.diff(tp, prepend=0) @ (tp / np.maximum(tp + fp, 1e-300)) / tp[-1])


@dataclass(frozen=True)
class LabelledPredictions:
    """Predictions for some rows, with their true targets and weights."""

    task: Task
    y: Array
    predictions: Array
    weights: Array
    threshold: Any = 0.5  # a number, or an array with one for each row

    @classmethod
    def pooled(cls, parts: Sequence["LabelledPredictions"]) -> "LabelledPredictions":
        """Join several sets of predictions into one, in which each row keeps its threshold."""
        thresholds = np.concatenate([np.full(len(part.y), part.threshold) for part in parts])
        return cls(
            parts[0].task,
            np.concatenate([part.y for part in parts]),
            np.concatenate([part.predictions for part in parts]),
            np.concatenate([part.weights for part in parts]),
            thresholds[0] if (thresholds == thresholds[0]).all() else thresholds,
        )

    def take(self, rows: Array) -> "LabelledPredictions":
        return replace(
            self,
            y=self.y[rows],
            predictions=self.predictions[rows],
            weights=self.weights[rows],
            threshold=self.threshold[rows] if np.ndim(self.threshold) else self.threshold,
        )

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [
            Ranking.of(self.y == label, self.predictions[:, label], self.weights)
            for label in self.task.scored_classes
        ]

    @cached_property
    def confusion(self) -> Array:
        """The weighted confusion matrix, with the true classes in its rows."""
        count, decided = self.task.n_classes, self.task.decide(self.predictions, self.threshold)
        return np.bincount(self.y * count + decided, self.weights, count**2).reshape(count, count)

    def mean(self, per_row: Array) -> float:
        return float(per_row @ self.weights / self.weights.sum())
