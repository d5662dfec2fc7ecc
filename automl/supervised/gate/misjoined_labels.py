"""Finds labels of which a part belongs to other rows, as after a bad join.

A version that learned from them only hedges, which a loss such as the RMSE rewards on those labels.
Real drift looks different: the new version then follows the labels more closely than the champion.
"""

import numpy as np

from automl.runtime.task import Array
from automl.supervised.gate.paired_predictions import PairedPredictions
from automl.supervised.gate.swapped_labels import p_value_of_sum

MIN_SLOPE = 0.8  # of the labels on the champion's predictions, as a share of the usual slope
LOSS_SIGNIFICANCE, GAIN_SIGNIFICANCE = 0.005, 0.05


def misjoined_labels(paired: PairedPredictions, groups: Array, fresh_rows: Array) -> str | None:
    """Say why some labels look random, if they do, on all rows or on those new to the champion."""
    if not paired.rows:
        return None
    rows = np.concatenate(paired.rows)
    weights = np.concatenate([fold.weights for fold in paired.champion])[:, None]
    truth, promised = paired.truth, np.concatenate([fold.predictions for fold in paired.champion])
    # A fold's mean prediction falls as its mean target rises, so each fold is centred.
    theirs, ours = (
        np.concatenate([fold.predictions - fold.predictions.mean(axis=0) for fold in folds])
        for folds in (paired.champion, paired.challenger)
    )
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
            loss, gain = (p_value_of_sum(terms.sum(axis=1), owners) for terms in (shortfall, lead))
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
