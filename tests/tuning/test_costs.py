"""A study predicts a fit's time from those that it has timed, starting with its pilot fits."""

import math
from dataclasses import replace

import numpy as np
import pytest

from automl.execution.fit_cache import InlineExecutor
from automl.execution.jobs import Config, Latency
from automl.families.catalog import FAMILIES
from automl.tuning.costs import Costs, Timing
from automl.tuning.latency import latency_shares
from automl.tuning.nested import run_nested
from automl.tuning.pilots import Pilots
from automl.tuning.profile import Profile
from automl.tuning.trials import EnsembleMember, Origin, completed_results

PROFILE = Profile(frozenset(), 1000, np.zeros(5, int), np.empty(0), outputs=1)


def config(family, **params):
    return Config.of(FAMILIES[family], params)


@pytest.mark.parametrize("family", ["linear", "svm", "lightgbm", "mlp", "random_forest"])
def test_every_prediction_follows_the_speed_of_the_machine(family):
    def predicted(slowness):
        pilots = [Timing(config(name), 500, slowness) for name in ("linear", "svm", "lightgbm")]
        return Costs(PROFILE, pilots).predict(config(family), 8000)

    assert predicted(3) == pytest.approx(9 * predicted(1 / 3))
    assert predicted(1) > 2


def test_a_familys_own_fits_replace_its_pilot_and_carry_over_to_its_other_configurations():
    small, large = (config("random_forest", n_estimators=trees) for trees in (100, 300))
    costs = Costs(PROFILE, [Timing(small, 200, 50.0)])
    costs.observe(small, 4000, 2.0)
    assert [costs.predict(each, 4000) for each in (small, large)] == pytest.approx([2, 6])
    assert Costs.pooled(PROFILE, [costs]).predict(large, 4000) == pytest.approx(6)


@pytest.mark.parametrize("reading", [{}, {"time": "key"}, {"group": "key"}])
def test_no_pilot_fit_sees_its_studys_outer_fold(customers, planned, reading):
    frame = customers(rows=9000).assign(key=np.arange(9000) // 3)
    plan, _ = planned(frame, reading, budget=600, outer_folds=3)
    requests = set()
    for split in plan.splits.outer:
        pilots = Pilots.of(plan, split)
        used = np.concatenate([pilots.request.train.index, pilots.request.test.index])
        assert np.isin(used, split.outer.train.index).all()
        assert {"linear", "lightgbm"} <= {each.family for each in pilots.configs}
        requests.add(pilots.request)
    assert len(requests) == 2


def test_a_pilot_fit_has_rows_of_a_rare_class(customers, planned):
    frame = customers(rows=9000).assign(y=np.where(np.arange(9000) < 9, "yes", "no"))
    plan, _ = planned(frame, budget=600, outer_folds=3)
    for split in plan.splits.outer:
        assert set(plan.data.y[Pilots.of(plan, split).request.train.index]) == {0, 1}


class Recording(InlineExecutor):
    def __init__(self, data):
        super().__init__(data)
        self.jobs = []

    def submit(self, job):
        self.jobs.append(job)
        super().submit(job)


def search(plan):
    executor = Recording(plan.data)
    return run_nested(plan, executor, lambda objective, trial: None), executor.jobs


def test_a_family_whose_pilot_is_too_slow_is_never_fitted_in_full(customers, planned, monkeypatch):
    monkeypatch.setattr("automl.tuning.budget.Resources.most_trials", 3)
    plan, _ = planned(customers(rows=4800), families=("linear", "tree"), budget=600, outer_folds=3)
    seconds = iter([0.01, 500] * 3)  # for the pilots of the three studies
    _, jobs = search(replace(plan, seconds=600, timer=lambda fit: next(seconds, 0.01)))
    assert max(len(job.requests[0].train) for job in jobs if job.config.family == "tree") < 210


def test_a_large_table_is_screened_on_a_sample_and_refitted_with_threads(
    customers, planned, monkeypatch
):
    monkeypatch.setattr("automl.tuning.budget.Resources.most_trials", 1)
    monkeypatch.setattr("automl.tuning.folds.SCREENING_CELLS", 1)
    monkeypatch.setattr("automl.tuning.folds.FEWEST_SCREENING_ROWS", 1000)
    monkeypatch.setattr("automl.tuning.refits.LEAST_THREADED_SECONDS", 0)
    frame = customers("regression", rows=5200).assign(key=np.arange(5200) // 4)
    options = {"families": ("lightgbm",), "outer_folds": 1}
    plan, _ = planned(frame, {"group": "key"}, budget=600, **options)
    assert str(plan.splits) == "nested holdout (1 outer, 1 inner, trials on 1,000 rows)"
    [inner], outer = plan.splits.outer[0].inner, plan.splits.outer[0].outer
    groups = [set(plan.data.groups[rows.index]) for rows in (inner.train, inner.test, outer.test)]
    assert len(set.union(*groups)) == sum(map(len, groups))

    nested, jobs = search(replace(plan, seconds=600, threads=2))
    boosters = [job for job in jobs if job.config.learner.rounds]
    fitted = [(len(job.requests[0].train), job.threads) for job in boosters]
    assert fitted[0] == (1000, 1)
    assert [each for each in fitted if each[1] > 1] == [(len(outer.train), 2), (5200, 2)]
    assert not nested.refitted.curtailed
    unshared = planned(frame, budget=600, inner_folds=3, **options)[0].splits.final
    assert {len(fold.train) for fold in unshared.inner} == {1000}
    assert planned(frame, trials=1, **options)[0].splits.screening_rows is None


@pytest.mark.parametrize(("limit", "is_timed"), [({"budget": 600}, True), ({"trials": 1}, False)])
def test_only_a_timed_search_measures_predictions(customers, planned, monkeypatch, limit, is_timed):
    monkeypatch.setattr("automl.tuning.budget.Resources.most_trials", 1)
    plan, _ = planned(customers(), families=("tree",), outer_folds=3, repeats=1, **limit)
    nested, _ = search(replace(plan, seconds=limit.get("budget", math.inf)))
    [result] = completed_results(nested.final.trials)
    assert (result.member.latency is not None) == is_timed


def test_a_boosters_measured_latency_grows_with_the_rounds_of_its_refit(customers, planned):
    plan, _ = planned(customers(rows=400), trials=1)
    member = EnsembleMember(config("lightgbm"), Origin.TPE, 50, 100, Latency(0.0035, 7e-6))
    assert latency_shares(member, plan.data) == pytest.approx([0.2, 0.1])
    assert latency_shares(replace(member, latency=Latency(0, 0)), plan.data)[0] > 0
