import math
import operator
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import psutil
import pytest

from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Failure, Job
from automl.execution.local import Workers
from automl.families.catalog import FAMILIES
from automl.model_selection.splits import Rows

PROBE = EvaluationRequest(Rows.of(np.arange(200)), Rows.of(np.arange(200, 240)))
QUICK = Job(Config.of(FAMILIES["tree"], {}), (PROBE,), seed=0, limit=math.inf)


def endless(limit):
    return Job(
        Config.of(FAMILIES["random_forest"], {"n_estimators": 150_000}),
        (PROBE,),
        seed=0,
        limit=limit,
    )


@pytest.fixture
def data(customers, planned):
    return planned(customers(), trials=1)[0].data


def test_a_fit_that_overruns_is_stopped_and_the_next_one_runs(data):
    with Workers(partial(run_job, data), 1) as workers:
        workers.submit(endless(limit=0.1))
        workers.submit(QUICK)
        [(_, stopped)] = workers.collect(math.inf)
        [(job, outcomes)] = workers.collect(math.inf)
    assert stopped.out_of_time
    assert job == QUICK
    assert outcomes[0].predictions.shape == (40, 2)


def test_an_essential_fit_may_overrun(data):
    slow = Job(
        Config.of(FAMILIES["random_forest"], {"n_estimators": 2000}),
        (PROBE,),
        0,
        0.0,
        essential=True,
    )
    with Workers(partial(run_job, data), 1) as workers:
        for job in (QUICK, slow):
            workers.submit(job)
            [(_, outcomes)] = workers.collect(math.inf)
    assert isinstance(outcomes, list)


def test_a_worker_keeps_its_table_after_growing_by_a_neural_network(data):
    network = Job(Config.of(FAMILIES["mlp"], {"epochs": 10}), (PROBE,), seed=0, limit=math.inf)
    with Workers(partial(run_job, data), 1) as workers:
        for job in (network, network, QUICK):
            workers.submit(job)
            [(_, outcomes)] = workers.collect(math.inf)
            assert isinstance(outcomes, list)


def test_at_the_deadline_every_job_ends(data):
    with Workers(partial(run_job, data), 1) as workers:
        workers.submit(endless(limit=math.inf))
        workers.submit(QUICK)
        ended = workers.collect(time.monotonic())
    assert [result.out_of_time for _, result in ended] == [True, True]


@dataclass(frozen=True)
class Fragile:
    """A job that counts its attempts in a file, and goes wrong in the first few."""

    attempts: Path
    failures: int
    how: str
    patience = math.inf
    warms = None

    def __call__(self):
        with self.attempts.open("a") as file:
            file.write("x")
        if self.attempts.stat().st_size > self.failures:
            return "done"
        return os._exit(9) if self.how == "crash" else np.empty(2**60, np.uint8)


@pytest.mark.parametrize("how", ["crash", "memory"])
def test_a_dead_worker_costs_one_retry_and_then_one_fit(tmp_path, how):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    once, always = Fragile(tmp_path / "a", 1, how), Fragile(tmp_path / "b", 99, how)
    before = set(psutil.Process().children())
    with Workers(operator.call, 1) as workers:
        results = []
        for job in (always, once):
            workers.submit(job)
            results += [result for _, result in workers.collect(math.inf)]
    assert isinstance(results[0], Failure)
    assert "died" in results[0].cause
    assert results[1] == "done"
    assert (always.attempts.read_text(), once.attempts.read_text()) == ("xx", "xx")
    left = set(psutil.Process().children()) - before
    assert not [each for each in left if "popen_loky" in " ".join(each.cmdline())]


def test_a_worker_that_is_still_starting_dies_with_its_parent():
    script = (
        "import operator, os, signal; from automl.execution.local import Workers;"
        "workers = Workers(operator.call, 1); os.kill(os.getpid(), signal.SIGKILL)"
    )
    # The pipes stay open, and this call waits, for as long as the worker lives.
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert killed.returncode == -9
