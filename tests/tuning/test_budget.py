"""What a study is charged for its trials, and how its refits share the time that is left."""

import math
import time
from dataclasses import replace

import pytest
from hypothesis import given, strategies as st

from automl.execution.jobs import Config, Failure, Outcome
from automl.families.catalog import FAMILIES
from automl.tuning.allowances import allot
from automl.tuning.budget import TRIAL_SECONDS, Budget, StudyLimits, Timing
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import FINAL_SHARE, Deadline
from automl.tuning.proposals import Proposal
from automl.tuning.trials import Origin

LIMITS = StudyLimits(10, inner_rows=(100, 100), seconds=60, shared_rate=0.5, refits=((100, 1.0),))
BOOSTER, NETWORK, LINEAR = (Config.of(FAMILIES[name], {}) for name in ("lightgbm", "mlp", "linear"))
SHARED = Proposal(LINEAR, Origin.PORTFOLIO, tier=2)
OWN = replace(SHARED, origin=Origin.TPE)


def fits(*seconds, completeness=1.0):
    return [Outcome(None, 0, value, completeness=completeness) for value in seconds]


def test_a_running_trial_holds_its_limit_and_is_then_charged_its_measured_cost():
    budget = Budget(LIMITS)
    budget.start(OWN, limit=5)
    assert (budget.unspent, budget.left) == (60, pytest.approx(50 - TRIAL_SECONDS))
    budget.charge(OWN, fits(3, 3))
    assert budget.unspent == budget.left == pytest.approx(54 - TRIAL_SECONDS)


@pytest.mark.parametrize(
    ("proposal", "cached", "charged"), [(OWN, (), 8), (SHARED, (), 4), (OWN, [(LINEAR, 0)], 5)]
)
def test_a_study_pays_part_of_a_shared_fit_and_none_of_a_cached_one(proposal, cached, charged):
    budget = Budget(LIMITS, cached=cached)
    budget.start(proposal, limit=9)
    budget.charge(proposal, fits(3, 5))
    assert budget.unspent == pytest.approx(60 - charged - TRIAL_SECONDS)


@pytest.mark.parametrize(
    ("ended", "predicted"),
    [([Failure.late(7)], 7), ([Failure.crash(7)], 9), (fits(2, 2, completeness=0.5), 4)],
)
def test_a_familys_next_trial_is_predicted_from_what_a_whole_fit_would_take(ended, predicted):
    budget, other = Budget(LIMITS), replace(OWN, config=Config.of(LINEAR.learner, {"alpha": 3}))
    budget.start(OWN, limit=9)
    budget.charge(OWN, ended)
    assert budget.trial_cost(other, limit=9) == pytest.approx(2 * predicted + TRIAL_SECONDS)


def test_a_study_by_trials_learns_nothing_from_the_clock():
    budget = Budget(replace(LIMITS, seconds=math.inf))
    budget.start(OWN, limit=math.inf)
    budget.charge(OWN, fits(30, 30))
    assert (budget.timings, budget.spent_on(LINEAR)) == ({}, 1)


def allowances(timings, weights, seconds, latency=0.0):
    budget = Budget(LIMITS, timings={config: Timing(100, *t) for config, t in timings.items()})
    weights = dict(zip(timings, weights, strict=True))
    return allot(weights, dict.fromkeys(timings, latency), budget, seconds, threads=1)


def test_members_that_were_cut_short_share_the_spare_time_by_weight():
    timings = {NETWORK: (2, 0.01), BOOSTER: (2, 0.01), LINEAR: (1, 1.0)}
    network, booster, _ = allowances(timings, [0.6, 0.2, 0.2], seconds=25)
    assert (network.seconds, booster.seconds) == pytest.approx((2 + 15, 2 + 5), rel=0.01)
    assert network.seeds == booster.seeds == 1


@pytest.mark.parametrize(
    ("seconds", "latency", "seeds"),
    [(3, 0, (1, 1, 1)), (4, 0, (2, 1, 1)), (99, 0, (3, 2, 1)), (99, 0.24, (2, 1, 1))],
)
def test_heavy_members_get_more_seeds_as_far_as_time_and_latency_allow(seconds, latency, seeds):
    timings = dict.fromkeys((NETWORK, BOOSTER, LINEAR), (1, 1.0))
    given = allowances(timings, [0.45, 0.3, 0.25], seconds, latency)
    assert tuple(allowance.seeds for allowance in given) == seeds


@given(st.lists(st.floats(0.1, 50), min_size=3, max_size=3), st.floats(0.01, 0.3))
def test_members_that_all_want_more_use_the_time_and_no_more(seconds, completeness):
    timings = {
        c: (s, completeness) for c, s in zip((NETWORK, BOOSTER, LINEAR), seconds, strict=True)
    }
    total = 0.9 * min(seconds) / completeness
    given = allowances(timings, [0.5, 0.3, 0.2], total)
    assert sum(allowance.seconds for allowance in given) == pytest.approx(total)


def test_a_resumed_search_gives_its_final_study_a_share_past_the_deadline(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 1000.0)
    deadline = Deadline(Checkpoint(), seconds=100, spent=40)
    assert (deadline.left, deadline.start_final_study()) == (60, 60)

    checkpoint = Checkpoint()
    checkpoint.outer_seconds.set(75)
    late = Deadline(checkpoint, seconds=100, spent=130)
    late.start_final_study(tried_picks=True)
    assert (late.left, late.start_final_study()) == (-30, 25)
    assert late.hard > late.end
    assert late.left == pytest.approx(FINAL_SHARE * late.seconds)
