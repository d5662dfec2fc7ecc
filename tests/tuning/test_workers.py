import math
import operator
import os
import subprocess
import sys
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

import cloudpickle
import numpy as np
import psutil
import pytest

from automl.execution import processes
from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Failure, Job
from automl.execution.workers import Workers
from automl.families.catalog import FAMILIES
from automl.model_selection.splitters import Rows

PROBE = EvaluationRequest(Rows.of(np.arange(200)), Rows.of(np.arange(200, 240)))
QUICK = Job(Config.of(FAMILIES["tree"], {}), (PROBE,), seed=0, limit=math.inf)


def endless(limit):
    return Job(
        Config.of(replace(FAMILIES["tree"], train=lambda *_: time.sleep(600)), {}),
        (PROBE,),
        seed=0,
        limit=limit,
    )


@pytest.fixture(autouse=True)
def workers_get_this_file():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_worker(process):
    with suppress(psutil.NoSuchProcess):
        return "popen_loky" in " ".join(process.cmdline())
    return False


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
class Interval:
    """A job that gives the times at which it began and ended."""

    threads: int
    patience = math.inf
    warms = None

    def __call__(self):
        began = time.time()
        time.sleep(0.1)
        return began, time.time()


def test_a_job_with_a_thread_for_each_core_runs_alone():
    ended = []
    with Workers(operator.call, 2) as workers:
        for threads in (1, 2, 1):
            workers.submit(Interval(threads))
        while len(ended) < 3:
            ended += workers.collect(math.inf)
    assert [job.threads for job, _ in ended] == [1, 2, 1]
    times = [each for _, interval in ended for each in interval]
    assert times == sorted(times)


@dataclass(frozen=True)
class Fragile:
    """A job that counts its attempts in a file, and goes wrong in the first few."""

    attempts: Path
    failures: int
    how: str
    patience = math.inf
    warms = None
    threads = 1

    def __call__(self):
        with self.attempts.open("a") as file:
            file.write("x")
        if self.attempts.stat().st_size > self.failures:
            return "done"
        return os._exit(9) if self.how == "crash" else np.empty(2**60, np.uint8)


@pytest.mark.parametrize("how", ["crash", "memory"])
def test_a_dead_worker_costs_one_retry_and_then_one_fit(tmp_path, how, monkeypatch):
    monkeypatch.setattr(processes, "IDLE_SECONDS", 0)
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
    wait_until(lambda: not any(map(is_worker, left)))


def test_a_worker_that_is_still_starting_dies_with_its_parent():
    script = (
        "import operator, os, signal; from automl.execution.workers import Workers;"
        "workers = Workers(operator.call, 1); os.kill(os.getpid(), signal.SIGKILL)"
    )
    # The pipes stay open, and this call waits, for as long as the worker lives.
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert killed.returncode == -9


def in_a_worker(work):
    with Workers(lambda job: work(), 1) as workers:
        workers.submit(QUICK)
        [(_, result)] = workers.collect(math.inf)
    return result


def test_an_idle_worker_lets_go_of_its_table_and_serves_the_next_search(tmp_path, monkeypatch):
    table = np.zeros(3)

    def watch_the_table():
        weakref.finalize(table, (tmp_path / "freed").touch)
        return os.getpid()

    first = in_a_worker(watch_the_table)
    wait_until((tmp_path / "freed").exists)
    monkeypatch.chdir(tmp_path)
    assert in_a_worker(lambda: (os.getpid(), Path.cwd())) == (first, tmp_path)


def test_an_idle_worker_that_has_died_or_holds_edited_code_is_replaced(tmp_path, monkeypatch):
    def answer():
        return import_module("own_family").ANSWER

    monkeypatch.syspath_prepend(tmp_path)
    for value in (1, 22):
        (tmp_path / "own_family.py").write_text(f"ANSWER = {value}")
        assert in_a_worker(answer) == value
    psutil.Process(in_a_worker(os.getpid)).kill()
    assert in_a_worker(answer) == 22


def test_a_worker_that_was_started_early_has_done_its_import(monkeypatch):
    monkeypatch.setattr(processes, "_idle", {})
    for _ in range(2):  # as commands in one process would, which must not pile them up
        processes.start_early("tabnanny")
    [early] = processes._idle.values()
    executor = processes.acquire(lambda job: "tabnanny" in sys.modules)
    assert executor is early
    assert executor.submit(processes.run, QUICK).result()
    processes.stop(executor)


def test_idle_workers_keep_no_process_from_ending():
    script = """
import math, multiprocessing, os, types
from automl.execution.workers import Workers

def search():
    with Workers(lambda job: os.getpid(), 1) as workers:
        workers.submit(types.SimpleNamespace(patience=math.inf, warms=None, threads=1))
        print(workers.collect(math.inf)[0][1], flush=True)

import automl.execution.processes
automl.execution.processes.IDLE_SECONDS = 3600
search()
child = multiprocessing.get_context("fork").Process(target=search)
child.start()
child.join()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert len(set(done.stdout.split())) == 2, done.stderr
