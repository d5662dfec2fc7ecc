"""What a study is charged for its trials, and how long it lets their fits run."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest

from automl.execution.jobs import Config, Failure, Outcome
from automl.families.catalog import FAMILIES
from automl.tuning.budget import Budget, StudyLimits
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.constants import TRIAL_OVERHEAD, USUAL
from automl.tuning.costs import Costs, Timing
from automl.tuning.deadline import Deadline, LoadMeter
from automl.tuning.planning import with_time_left
from automl.tuning.profile import Profile
from automl.tuning.proposals import Proposal
from automl.tuning.trials import Origin

LIMITS = StudyLimits(
    trials=10, inner_rows=(100, 100), seconds=60, fit_limit=lambda family: 10, shared_rate=0.5
)
SHARED = Proposal(Config.of(FAMILIES["tree"], {}), Origin.PORTFOLIO, tier=2)
OWN = replace(SHARED, origin=Origin.TPE)


def piloted():
    """Every family's pilot took a second, on the rows of an inner fold."""
    profile = Profile(frozenset(), 100, np.zeros(5, int), np.empty(0), outputs=1)
    return Costs(profile, [Timing(Config.of(each, {}), 100, 1.0) for each in FAMILIES.values()])


def budget_of(cached=(), fit_limit=10, **limits):
    limits = replace(LIMITS, fit_limit=lambda family: fit_limit, **limits)
    return Budget(limits, piloted(), cached=cached)


def fits(*seconds):
    return [Outcome(None, 0, each) for each in seconds]


def test_a_running_trial_holds_its_predicted_cost_and_is_then_charged_its_measured_one():
    budget = budget_of()
    budget.start(OWN)
    assert (budget.unspent, budget.left) == (60, pytest.approx(58 - TRIAL_OVERHEAD))
    budget.charge(OWN, fits(3, 3))
    assert budget.unspent == budget.left == pytest.approx(54 - TRIAL_OVERHEAD)
    assert budget.fit_seconds(OWN.config) == pytest.approx(3)


@pytest.mark.parametrize(
    ("proposal", "cached", "charged"), [(OWN, (), 8), (SHARED, (), 4), (OWN, [(OWN.config, 0)], 5)]
)
def test_a_study_pays_part_of_a_shared_fit_and_none_of_a_cached_one(proposal, cached, charged):
    budget = budget_of(cached)
    budget.start(proposal)
    budget.charge(proposal, fits(3, 5))
    assert budget.unspent == pytest.approx(60 - charged - TRIAL_OVERHEAD)


@pytest.mark.parametrize(("failure", "predicted"), [(Failure.late(7), 7), (Failure.crash(7), 1)])
def test_a_time_out_tells_how_slow_a_fit_is_and_a_crash_does_not(failure, predicted):
    budget = budget_of()
    budget.start(OWN)
    budget.charge(OWN, [failure])
    assert budget.fit_seconds(OWN.config) == pytest.approx(predicted)


@pytest.mark.parametrize(("really_left", "unspent"), [(58, 58), (10, 54 - TRIAL_OVERHEAD)])
def test_the_final_study_gets_back_what_the_wall_clock_did_not_take(really_left, unspent):
    budget = Budget(LIMITS, piloted(), wall=lambda: really_left)
    budget.start(OWN)
    budget.charge(OWN, fits(3, 3))
    assert budget.unspent == pytest.approx(unspent)


def test_a_slow_booster_raises_the_predictions_for_other_boosters_alone():
    budget, slow = budget_of(), replace(OWN, config=Config.of(FAMILIES["xgboost"], {}))
    budget.start(slow)
    budget.charge(slow, fits(9, 9))
    predicted = [budget.fit_seconds(Config.of(FAMILIES[name], {})) for name in ("lightgbm", "knn")]
    assert predicted == pytest.approx([9, 1])


def test_a_study_by_trials_learns_nothing_from_the_clock():
    budget = budget_of(seconds=math.inf, fit_limit=math.inf)
    budget.start(OWN)
    budget.charge(OWN, fits(30, 30))
    assert (budget.fit_seconds(OWN.config), budget.limit(OWN, [])) == (1, math.inf)


def test_only_a_studys_own_fits_get_less_time_as_it_runs_short():
    budget = budget_of(refits=((100, 60),))
    assert budget.limit(SHARED, []) == budget.limit(SHARED, [OWN.config]) == 10
    assert 10 > budget.limit(OWN, []) > budget.limit(OWN, [OWN.config]) > 1


@pytest.mark.parametrize(("seconds", "may_start"), [(60, True), (44, False)])
def test_idle_cores_do_not_let_the_last_trial_delay_the_final_refit(seconds, may_start):
    limits = replace(LIMITS, seconds=seconds, cores=4, refits=((100, 10),))
    budget = Budget(limits, piloted(), wall=lambda: seconds)
    assert budget.leaves_time_to_refit(OWN, []) == may_start


def test_over_the_fit_limit_only_a_learner_that_can_stop_early_is_tried():
    booster = replace(SHARED, config=Config.of(FAMILIES["lightgbm"], {}))
    tight, hopeless = budget_of(fit_limit=0.6), budget_of(fit_limit=0.1)
    assert (tight.fits_limit(SHARED), tight.fits_limit(booster)) == (False, True)
    assert not hopeless.fits_limit(booster)
    assert hopeless.fits_limit(replace(booster, tier=1))


def test_a_busy_machine_leaves_more_time_for_closing(customers, planned, monkeypatch):
    plan, _ = planned(customers(), budget=60)
    plan = replace(plan, load=LoadMeter(wall=0, processor=0))
    monkeypatch.setattr(time, "monotonic", lambda: 1000.0)
    monkeypatch.setattr(time, "process_time", lambda: 2.0)

    def seconds_after(wall):
        monkeypatch.setattr(time, "perf_counter", lambda: wall)
        return with_time_left(plan, Checkpoint()).seconds

    assert [seconds_after(wall) for wall in (2, 9, 900)] == pytest.approx([58, 54, 43], abs=0.1)


def test_a_resumed_search_gives_its_final_study_a_share_past_the_deadline(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 1000.0)
    deadline = Deadline(Checkpoint(), seconds=100, spent=40)
    assert (deadline.left, deadline.start_final_study()) == (60, 60)

    checkpoint = Checkpoint()
    checkpoint.outer_seconds.set(75)
    late = Deadline(checkpoint, seconds=100, spent=130)
    late.start_final_study(tried_picks=True)
    assert (late.left, late.start_final_study()) == (-30, pytest.approx(25))
    assert late.hard_left > late.left == pytest.approx(100 * USUAL.least_final)
