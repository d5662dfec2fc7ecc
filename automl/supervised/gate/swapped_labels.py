"""Finds a champion that is clearly worse than chance, which is the mark of swapped labels."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtr
from scipy.stats import rankdata

from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.supervised.gate.paired_predictions import PairedPredictions

SIGNIFICANCE = 0.005  # for all pairs of classes together, on each of two sets of rows
MAX_PAIRS = 10  # of classes that are tested, the most suspect first


def swapped_labels(
    paired: PairedPredictions, classes: Sequence[object], groups: Array, fresh_rows: Array
) -> str | None:
    """Why the labels look swapped, if they do.

    The rows that are new to the champion are also tested alone, since in a table that grows the
    older ones would hide them.
    """
    if not paired.rows:
        return None
    rows, y = np.concatenate(paired.rows), np.concatenate([fold.y for fold in paired.champion])
    # A fold's mean prediction falls as its mean target rises, which is no sign of a swap.
    predictions = np.concatenate(
        [fold.predictions - fold.predictions.mean(axis=0) for fold in paired.champion]
    )
    for part in (np.full(len(rows), True), np.isin(rows, fresh_rows)):
        found = (y[part], predictions[part], groups[rows[part]])
        if classes and (pair := next(_reversed_classes(*found), None)):
            return (
                f"The champion tells the classes {listing([classes[code] for code in pair])} apart "
                "clearly worse than chance, so their labels may have been swapped."
            )
        if not classes and _p_value(found[0], found[1].mean(axis=1), found[2]) < SIGNIFICANCE:
            return (
                "The champion is clearly worse than chance: the target falls as its predictions "
                "rise, so the target's sign or scale may have been swapped."
            )
    return None


def _reversed_classes(y: Array, predictions: Array, groups: Array) -> Iterator[tuple[int, int]]:
    """The pairs of classes in which each one's rows are taken for the other's."""
    count = predictions.shape[1]
    means = np.zeros((count, count))
    np.add.at(means, y, predictions)
    sizes = np.bincount(y, minlength=count)
    means /= np.maximum(sizes, 1)[:, None]
    leads = means.diagonal()[:, None] - means
    first, second = np.triu_indices(count, 1)
    suspicion = (leads + leads.T)[first, second] * np.minimum(sizes[first], sizes[second]) ** 0.5
    for at in np.argsort(suspicion)[:MAX_PAIRS]:
        one, other = int(first[at]), int(second[at])
        rows = np.flatnonzero((y == one) | (y == other))
        scores = predictions[rows, one] - predictions[rows, other]
        if _p_value(y[rows] == one, scores, groups[rows]) < SIGNIFICANCE / len(first):
            yield one, other


def _p_value(truth: Array, scores: Array, groups: Array) -> float:
    """The one-sided p-value of a negative rank correlation."""
    middle = (len(truth) + 1) / 2
    products = (rankdata(truth) - middle) * (rankdata(scores.round(9)) - middle)
    return p_value_of_sum(-products, groups)


def p_value_of_sum(terms: Array, groups: Array) -> float:
    """Return the one-sided p-value of a positive sum of terms, where each group counts once."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], terms)
    if len(sums) < 2 or not sums.std() > 0:
        return 1.0
    return float(stdtr(len(sums) - 1, -sums.mean() / sums.std(ddof=1) * len(sums) ** 0.5))
