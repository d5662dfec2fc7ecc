"""Finds labels that are swapped, or of which a part belongs to other rows, as after a bad join.

The rows that are new to the champion are also tested alone, since in a table that grows the older
ones would hide them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtr
from scipy.stats import rankdata

from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.supervised.gate.paired_predictions import PairedPredictions

SWAP_SIGNIFICANCE = 0.005  # for all pairs of classes together, on each of two sets of rows
MAX_PAIRS = 10  # of classes that are tested, the most suspect first
MIN_SLOPE = 0.8  # of the labels on the champion's predictions, as a share of the usual slope
LOSS_SIGNIFICANCE, GAIN_SIGNIFICANCE = 0.005, 0.05


def swapped_labels(
    paired: PairedPredictions, classes: Sequence[object], groups: Array, fresh_rows: Array
) -> str | None:
    """Say why the labels look swapped, if the champion is clearly worse than chance on them."""
    if not paired.rows:
        return None
    rows, y = np.concatenate(paired.rows), np.concatenate([fold.y for fold in paired.champion])
    predictions = _centred_by_fold(paired.champion)
    for part in (np.full(len(rows), True), np.isin(rows, fresh_rows)):
        found = (y[part], predictions[part], groups[rows[part]])
        if classes and (pair := next(_reversed_classes(*found), None)):
            return (
                f"The champion tells the classes {listing([classes[code] for code in pair])} apart "
                "clearly worse than chance, so their labels may have been swapped."
            )
        if not classes and _p_value(found[0], found[1].mean(axis=1), found[2]) < SWAP_SIGNIFICANCE:
            return (
                "The champion is clearly worse than chance: the target falls as its predictions "
                "rise, so the target's sign or scale may have been swapped."
            )
    return None


def _reversed_classes(y: Array, predictions: Array, groups: Array) -> Iterator[tuple[int, int]]:
    """Yield the pairs of classes in which each one's rows are taken for the other's."""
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
        if _p_value(y[rows] == one, scores, groups[rows]) < SWAP_SIGNIFICANCE / len(first):
            yield one, other


def _p_value(truth: Array, scores: Array, groups: Array) -> float:
    """Return the one-sided p-value of a negative rank correlation."""
    middle = (len(truth) + 1) / 2
    products = (rankdata(truth) - middle) * (rankdata(scores.round(9)) - middle)
    return _p_value_of_sum(-products, groups)


def _p_value_of_sum(terms: Array, groups: Array) -> float:
    """Return the one-sided p-value of a positive sum of terms, where each group counts once."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], terms)
    if len(sums) < 2 or not sums.std() > 0:
        return 1.0
    return float(stdtr(len(sums) - 1, -sums.mean() / sums.std(ddof=1) * len(sums) ** 0.5))


def misjoined_labels(paired: PairedPredictions, groups: Array, fresh_rows: Array) -> str | None:
    """Say why some labels look random, if they do.

    A version that learned from them only hedges, which a loss such as the RMSE rewards on those
    labels. Real drift looks different: the new version then follows the labels more closely than
    the champion.
    """
    if not paired.rows:
        return None
    rows = np.concatenate(paired.rows)
    weights = np.concatenate([fold.weights for fold in paired.champion])[:, None]
    truth, promised = paired.truth, np.concatenate([fold.predictions for fold in paired.champion])
    theirs, ours = _centred_by_fold(paired.champion), _centred_by_fold(paired.challenger)
    with np.errstate(all="ignore"):
        y, new = (_centred(values, weights) for values in (truth, ours))
        # Shuffling a share of the labels lowers a calibrated model's slope of 1 by that share.
        usual = min((y * new).sum() / np.square(new).sum(), 1)
        for part in (np.full(len(rows), True), np.isin(rows, fresh_rows)):
            y, old, new = (
                _centred(values[part], weights[part]) for values in (truth, theirs, ours)
            )
            slope = usual * _level(truth[part], promised[part], weights[part])
            shortfall = old * (MIN_SLOPE * slope * old - y)
            lead = y * (new / np.linalg.norm(new) - old / np.linalg.norm(old))
            owners = groups[rows[part]]
            loss, gain = (_p_value_of_sum(terms.sum(axis=1), owners) for terms in (shortfall, lead))
            if loss < LOSS_SIGNIFICANCE and gain > GAIN_SIGNIFICANCE:
                return (
                    "The labels follow the champion's predictions much less than they should, and "
                    "this version's no better, so some may belong to other rows. Check the join."
                )
    return None


def _level(truth: Array, predictions: Array, weights: Array) -> float:
    """Return the share to which an amount or a class has fallen, which lowers the slope too."""
    if (truth < 0).any():
        return 1.0
    return float(
        np.min((truth * weights).sum(axis=0) / (predictions * weights).sum(axis=0), initial=1)
    )


def _centred(values: Array, weights: Array) -> Array:
    """Centre and scale the rows, so that sums of their products are weighted covariances."""
    return np.asarray((values - (values * weights).sum(axis=0) / weights.sum()) * np.sqrt(weights))


def _centred_by_fold(folds: Sequence[LabelledPredictions]) -> Array:
    """Centre each fold, whose mean prediction falls as its mean target rises, with any labels."""
    return np.concatenate([fold.predictions - fold.predictions.mean(axis=0) for fold in folds])
