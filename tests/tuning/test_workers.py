import math
import time

import numpy as np
import psutil
import pytest

from automl.evaluation.splits import Rows
from automl.tuning.jobs import Config, Failure, Job, Probe
from automl.tuning.workers import Workers

PROBE = Probe(Rows.of(np.arange(200)), Rows.of(np.arange(200, 240)))
QUICK = Job(Config.of("tree", {}), (PROBE,), seed=0, limit=math.inf)


def endless(limit):
    return Job(Config.of("random_forest", {"n_estimators": 150_000}), (PROBE,), seed=0, limit=limit)


@pytest.fixture
def data(customers, briefed):
    return briefed(customers(), trials=1)[0].data


def test_a_fit_that_overruns_is_stopped_and_the_next_one_runs(data):
    with Workers(data, 1) as workers:
        workers.submit(endless(limit=0.1))
        workers.submit(QUICK)
        [(_, stopped)] = workers.collect(math.inf)
        [(job, outcomes)] = workers.collect(math.inf)
    assert stopped.out_of_time
    assert job == QUICK
    assert outcomes[0].predictions.shape == (40, 2)


def test_an_essential_fit_may_overrun(data):
    slow = Job(Config.of("random_forest", {"n_estimators": 2000}), (PROBE,), 0, 0.0, essential=True)
    with Workers(data, 1) as workers:
        for job in (QUICK, slow):
            workers.submit(job)
            [(_, outcomes)] = workers.collect(math.inf)
    assert isinstance(outcomes, list)


def test_a_worker_keeps_its_table_after_growing_by_a_neural_network(data):
    network = Job(Config.of("mlp", {"epochs": 10}), (PROBE,), seed=0, limit=math.inf)
    with Workers(data, 1) as workers:
        for job in (network, network, QUICK):
            workers.submit(job)
            [(_, outcomes)] = workers.collect(math.inf)
            assert isinstance(outcomes, list)


def test_at_the_deadline_every_job_ends(data):
    with Workers(data, 1) as workers:
        workers.submit(endless(limit=math.inf))
        workers.submit(QUICK)
        ended = workers.collect(time.monotonic())
    assert [result.out_of_time for _, result in ended] == [True, True]


def test_a_dead_worker_costs_one_fit_and_none_outlives_the_search(data):
    def ours():
        return {
            p for p in psutil.Process().children() if "popen_loky" in " ".join(p.cmdline())
        } - before

    before = set(psutil.Process().children())
    with Workers(data, 1) as workers:
        workers.submit(QUICK)
        workers.collect(math.inf)
        workers.submit(endless(limit=math.inf))
        [worker] = ours()
        worker.kill()
        [(_, died)] = workers.collect(math.inf)
        workers.submit(QUICK)
        [(_, outcomes)] = workers.collect(math.inf)
    assert isinstance(died, Failure)
    assert "died" in died.cause
    assert isinstance(outcomes, list)
    assert not ours()
