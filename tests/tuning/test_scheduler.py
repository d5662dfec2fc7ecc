"""Which trials a study's scheduler chooses, when every fit takes a stated time."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import automl
from automl.execution.fit_cache import FitCache, InlineExecutor
from automl.tuning.budget import Budget, StudyLimits
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.deadline import Deadline
from automl.tuning.ensemble_study import EnsembleStudy
from automl.tuning.proposals import PICKED, Proposal, SearchSpace
from automl.tuning.scheduler import Scheduler, StudyOptions
from automl.tuning.study import run_studies
from automl.tuning.trials import Objective, Origin


@pytest.fixture(scope="module")
def plan(customers, planned):
    families = ("linear", "tree", "naive_bayes")
    return planned(customers(rows=90), trials=1, families=families, outer_folds=3)[0]


def schedule(plan, trials=50, seconds=math.inf, picks=(), named=True):
    """Runs a study of three inner folds, in which each fit counts as a second."""
    objective = Objective(plan.data, plan.splits.final, plan.metric)
    limits = StudyLimits(trials, (60, 60, 60), seconds, refits=((60, 1.0),))
    budget = Budget(limits, timer=lambda fit: 1.0)
    space, options = (
        SearchSpace(plan.families, frozenset()),
        StudyOptions(0, every_family_first=named),
    )
    scheduler, checkpoint = Scheduler(objective, space, budget, options, picks), Checkpoint()
    fits = FitCache(InlineExecutor(plan.work), checkpoint, seed=0)
    study = EnsembleStudy(scheduler, fits, checkpoint, listener=lambda *_: None)
    run_studies([study], fits, Deadline(checkpoint))
    return study


def test_each_named_family_comes_first_and_the_samplers_get_the_last_trials(plan):
    study = schedule(plan, trials=8)
    trials = study.trials
    assert study.scheduler.stopped == "trials"
    assert len({(trial.family, str(trial.params)) for trial in trials}) == len(trials) == 8
    assert {trial.family for trial in trials[:3]} == set(plan.families)
    assert Origin.PORTFOLIO not in {trial.origin for trial in trials[-2:]}


def test_a_timed_study_spends_its_seconds_but_keeps_enough_to_refit_the_winner(plan):
    scheduler = schedule(plan, seconds=30).scheduler
    assert 1 <= scheduler.reserve <= scheduler.budget.unspent < scheduler.reserve + 5
    assert scheduler.stopped == "budget"


def test_with_time_to_spare_a_study_ends_once_its_winner_has_stopped_improving(plan):
    study = schedule(plan, trials=math.inf, seconds=1e6)
    assert study.scheduler.stopped == "converged"
    assert {trial.family for trial in study.trials} == set(plan.families)
    sampled = Counter(t.family for t in study.trials if t.origin is not Origin.PORTFOLIO)
    assert max(sampled.values()) >= 30  # the laggards' trials have not used up its patience


def test_the_sampled_trials_go_to_the_family_that_fits_the_table(plan):
    trials = schedule(plan, trials=20).trials
    sampled = Counter(trial.family for trial in trials if trial.origin is not Origin.PORTFOLIO)
    assert sampled["linear"] > sampled["tree"]  # the target is linear in its columns


def test_a_study_that_can_afford_nothing_still_looks_at_each_family(plan):
    trials = schedule(plan, seconds=0.1).trials
    assert sorted(trial.family for trial in trials) == sorted(plan.families)
    assert all(np.isfinite(trial.result.score) for trial in trials)


def test_each_kind_is_looked_at_before_any_gets_a_second_trial(planned):
    x = np.random.default_rng(0).normal(size=(150, 2))
    frame = pd.DataFrame(x).assign(y=np.hypot(*x.T) > 1.2)  # a circle, which no line can draw
    families = ("linear", "lda", "lightgbm", "xgboost", "extra_trees", "tree", "svm", "knn")
    plan = planned(frame, trials=1, families=families, outer_folds=3)[0]
    kinds = [plan.families[t.family].kind for t in schedule(plan, trials=14, named=False).trials]
    assert kinds[:4] == ["linear", "booster", "forest", "kernel"]
    assert len(kinds) == 14
    assert kinds.count("linear") == 1


def test_the_final_study_tries_the_outer_studies_favourite_whatever_it_costs(plan):
    config = SearchSpace(plan.families, frozenset()).nearest("tree", {"min_samples_leaf": 7})
    [trial] = schedule(plan, seconds=0.1, picks=[Proposal(config, Origin.TPE, PICKED)]).trials
    assert (trial.family, trial.params, trial.origin) == ("tree", config.params, Origin.TPE)


def test_a_kind_whose_look_fails_is_looked_at_through_its_next_family(customers, planned):
    def fail(params, sample, stopping):
        raise RuntimeError

    plan = planned(customers(rows=90), trials=1, families=("linear", "svm", "knn"))[0]
    looked_at = schedule(plan, trials=2, named=False).trials[1].family
    broken = replace(plan.families[looked_at], train=fail)
    plan = replace(plan, families={**plan.families, looked_at: broken})
    trials = schedule(plan, trials=5, named=False).trials
    assert {trial.family for trial in trials if trial.result} == plan.families.keys() - {looked_at}


def test_with_time_to_spare_the_best_trial_is_followed_up_with_twice_the_effort(customers, planned):
    space = {"n_neighbors": {"type": "int", "low": 1, "high": 40, "default": 2}}
    family = automl.make_family("votes", KNeighborsClassifier(), space)
    family = replace(family, effort=("n_neighbors", 2))
    plan = planned(customers(rows=90), trials=1, families=(family,), outer_folds=3)[0]
    trials = schedule(plan, trials=6, seconds=1000).trials
    doubled = {min(2 * trial.params["n_neighbors"], 40) for trial in trials}
    followed = {t.params["n_neighbors"] for t in trials if t.origin is Origin.FOLLOW_UP}
    assert followed and followed <= doubled
    for limits in ({"seconds": 12}, {"trials": 6}):
        assert Origin.FOLLOW_UP not in {trial.origin for trial in schedule(plan, **limits).trials}


def test_a_small_grid_is_tried_whole_before_it_counts_as_used_up(customers, planned):
    family = automl.make_family("votes", KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9, 15]})
    plan = planned(customers(rows=90), trials=1, families=(family,), outer_folds=3)[0]
    assert len(schedule(plan, trials=20).trials) == 5
