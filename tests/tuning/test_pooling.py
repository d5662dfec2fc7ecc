"""With several classes, an ensemble may multiply its members' probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

from automl.runtime.blend import Blend, Calibration, log_probabilities
from automl.tuning.pooling import fit_pool

PRIOR = np.array([1.0, 0, 0, 0])


def trials(seed, rows=4000):
    """A strong trial, a weak one that makes more of the same error, and two of noise."""
    rng = np.random.default_rng(seed)
    truth, error, *noise = rng.normal(size=(4, rows, 4))
    y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    return log_softmax(np.array([truth + 0.5 * error, 0.2 * truth + error, *noise]), axis=2), y


@pytest.mark.parametrize("seed", range(3))
def test_a_negative_exponent_cancels_a_shared_error_and_noise_is_left_out(seed):
    logs, y = trials(seed)
    exponents = fit_pool(logs, y, np.ones(len(y)), PRIOR, loads=np.full((1, 4), 0.5))
    assert exponents == pytest.approx([1 / 0.9, -0.5 / 0.9, 0, 0], abs=0.1)
    assert not exponents[2:].any()


def test_a_trial_that_costs_too_much_is_left_out_however_much_it_helps():
    logs, y = trials(0)
    exponents = fit_pool(logs, y, np.ones(len(y)), PRIOR, np.array([[0.5, 5, 0.1, 0.1]]))
    assert exponents[1] == 0 < exponents[0]


def test_a_weight_of_two_counts_as_the_row_twice():
    (logs, y), loads = trials(0, rows=300), np.zeros((1, 4))
    weights = np.arange(300) % 2 + 1
    repeated = np.repeat(np.arange(300), weights)
    twice = fit_pool(logs[:, repeated], y[repeated], np.ones(450), PRIOR, loads)
    assert fit_pool(logs, y, weights, PRIOR, loads) == pytest.approx(twice, abs=1e-3)


def test_a_pool_that_loses_a_member_keeps_its_sum_or_without_the_first_becomes_a_mean():
    second, third = softmax(np.random.default_rng(0).normal(size=(2, 5, 4)), axis=2)
    pool = Blend((0.5, 0.25, 0.25), (Calibration(),) * 3, exponents=(1.0, 0.5, -0.5))
    assert pool.of([0, 1, 2]) == pool
    assert pool.of([1, 2])([second, third]) == pytest.approx(second, abs=1e-4)
    assert pool.of([0, 1]).exponents == pytest.approx((2 / 3, 1 / 3))
    assert pool.of([0, 2]).exponents == pytest.approx((1.5, -0.5))


def test_the_model_is_the_pool_that_its_members_describe(finished):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 12))
    # A tree finds the step and a linear model the slopes, and their odds multiply.
    logits = 0.4 * x[:, 1:] @ rng.normal(size=(11, 3)) + np.outer(abs(x[:, 0]) > 0.7, [2, 0, -2])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=np.array(list("abc"))[y])
    search = finished(frame, families=("linear", "tree"), trials=2, outer_folds=3)

    assert search.winner.is_pool
    model, features = search.model, search.plan.data.features
    logs = sum(
        member.exponent * log_probabilities(calibrate(member.predict(features)))
        for member, calibrate in zip(model.members, model.blend.calibrations, strict=True)
    )
    predicted = model.predict(frame)[[f"probability_{c}" for c in model.target.classes]].to_numpy()
    assert predicted == pytest.approx(model.blend.calibration(softmax(logs, axis=1)))
    assert sum(member.weight for member in model.members) == pytest.approx(1)
