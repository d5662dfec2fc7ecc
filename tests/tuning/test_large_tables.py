"""Trials on a sample of a large table, threads for its refits, and the time to predict."""

import math
from dataclasses import replace

import numpy as np
import pytest

from automl.execution.fit_cache import InlineExecutor
from automl.execution.jobs import Config, Latency
from automl.families.catalog import FAMILIES
from automl.tuning.latency import MAX_CALL_SECONDS, MAX_ROW_SECONDS, latency_shares
from automl.tuning.nested import run_nested
from automl.tuning.trials import EnsembleMember, Origin, completed_results


class Recording(InlineExecutor):
    def __init__(self, work):
        super().__init__(work)
        self.jobs = []

    def submit(self, job):
        self.jobs.append(job)
        super().submit(job)


def search(plan):
    executor = Recording(plan.work)
    return run_nested(plan, executor, lambda objective, trial: None), executor.jobs


def test_a_large_table_is_screened_on_a_sample_and_refitted_with_threads(
    customers, planned, monkeypatch
):
    monkeypatch.setattr("automl.tuning.settings.Resources.max_trials", 1)
    monkeypatch.setattr("automl.tuning.folds.CELLS_PER_SECOND", 1)
    monkeypatch.setattr("automl.tuning.folds.MIN_SCREENING_ROWS", 1000)
    frame = customers("regression", rows=5200).assign(key=np.arange(5200) // 4)
    options = {"families": ("lightgbm",), "outer_folds": 1}
    plan, _ = planned(frame, {"group": "key"}, budget=600, **options)
    assert str(plan.splits) == "nested holdout (1 outer, 1 inner, trials on 1,000 rows)"
    [inner], outer = plan.splits.outer[0].inner, plan.splits.outer[0].outer
    groups = [set(plan.data.groups[rows.index]) for rows in (inner.train, inner.test, outer.test)]
    assert len(set.union(*groups)) == sum(map(len, groups))

    nested, jobs = search(replace(plan, seconds=600, threads=2, timer=lambda fit: 1000))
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
    monkeypatch.setattr("automl.tuning.settings.Resources.max_trials", 1)
    plan, _ = planned(customers(), families=("tree",), outer_folds=3, repeats=1, **limit)
    nested, _ = search(replace(plan, seconds=limit.get("budget", math.inf)))
    [result] = completed_results(nested.final.trials)
    assert (result.member.latency is not None) == is_timed


def test_a_boosters_measured_latency_grows_with_the_rounds_of_its_refit(customers, planned):
    plan, _ = planned(customers(rows=400), trials=1)
    latency = Latency(MAX_CALL_SECONDS / 10, MAX_ROW_SECONDS / 10)
    member = EnsembleMember(Config.of(FAMILIES["lightgbm"], {}), Origin.TPE, 50, 100, latency)
    assert latency_shares(member, plan.data) == pytest.approx([0.2, 0.1])
    assert latency_shares(replace(member, latency=Latency(0, 0)), plan.data)[0] > 0
