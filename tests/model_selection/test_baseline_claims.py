"""A claim about a baseline of fixed score agrees with the estimate's own interval."""

import numpy as np
from scipy.special import expit

from automl.model_selection.intervals import OuterPredictions, compare_with_baseline, estimate, gain
from automl.model_selection.metrics import METRICS
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.classification import Binary

Y = (np.arange(100) < 2).astype(int)


def normalise(scores):
    probabilities = np.column_stack([expit(-scores), expit(scores)])
    return LabelledPredictions(Binary(), Y, probabilities, np.ones(len(Y)))


def test_no_claim_is_made_while_the_interval_holds_an_auc_of_one_half():
    metric, groups = METRICS["roc_auc"], np.split(np.arange(300), 3)
    noise, guesses = np.random.default_rng(0).normal(size=(3, 100)), [normalise(0.0 * Y)] * 3
    claims, withheld = set(), 0
    for signal in np.linspace(-4, 4, 9):
        outer = OuterPredictions([normalise(each + signal * Y) for each in noise], groups, 3)
        found, lead = estimate(metric, outer, 0), gain(metric, outer, guesses, 0)
        claim = compare_with_baseline(metric, outer, guesses, found, 0)
        claims.add(claim)
        if found.low <= 0.5 <= found.high:
            assert claim == 0
            withheld += not lead.low <= 0 <= lead.high
    assert claims == {-1, 0, 1}
    assert withheld  # the paired difference alone would have made a claim
