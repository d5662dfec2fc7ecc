"""Searches on a real `dask scheduler`, whose `dask worker`s share no folder with the search."""

import json
import math
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster, get_worker
from distributed.core import Status

import automl
from automl.cli.main import main
from automl.execution import dask_cluster as dask_workers
from automl.execution.jobs import Config, Job
from automl.families.catalog import FAMILIES
from automl.workflows.problem import Progress

OUR_VARIABLES = ("MLFLOW_", "JAX_", "KERAS_", "PJRT_", "LOKY_", "VECLIB_", "OMP_")


@pytest.fixture
def dask(tmp_path):
    """Starts Dask's commands, each in a folder of its own, and kills them afterwards."""
    with ExitStack() as stack:

        def start(*arguments):
            folder = tmp_path / f"machine-{time.monotonic_ns()}"
            folder.mkdir()
            command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            theirs = {k: v for k, v in os.environ.items() if not k.startswith(OUR_VARIABLES)}
            theirs["OMP_NUM_THREADS"] = "2"
            process = subprocess.Popen(command, cwd=folder, env=theirs, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        yield start


def start_scheduler(dask, folder):
    file = folder / "scheduler.json"
    process = dask("scheduler", "--port=0", f"--scheduler-file={file}")
    while not (file.exists() and file.read_text().endswith("}")):
        assert process.poll() is None
        time.sleep(0.1)
    return process, json.loads(file.read_text())["address"]


class Killing(Progress):
    def __init__(self, process, after):
        self.process, self.left = process, after

    def trial_ended(self, objective, trial):
        self.left -= 1
        if not self.left:
            self.process.kill()


def test_a_cluster_that_loses_a_worker_finds_what_local_workers_find(searched, dask, tmp_path):
    scheduler, address = start_scheduler(dask, tmp_path)
    workers = [dask("worker", address, "--nthreads=1", "--no-nanny") for _ in range(2)]
    options = {
        "trials": 7,
        "families": "linear,lightgbm,knn,extra_trees",
        "outer_folds": 3,
        "cluster": address.replace("://", "://me:hunter2@"),
        "tracking_uri": f"sqlite:///{tmp_path / 'mlflow.db'}",
    }
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        result = automl.search(searched.file, "y", progress=Killing(workers[0], 5), **options)
        assert len(client.nthreads()) == 1
        clustering = ["cluster", str(searched.file), "--name=parts", "--trials=3", "--json"]
        clustering += ["--tracking-uri", options["tracking_uri"]]
        remote, local = (
            json.loads(CliRunner().invoke(main, [*clustering, *workers]).stdout)
            for workers in (["--cluster", address], ["--jobs=1"])
        )
        assert (remote["families"], remote["trials"]["complete"]) == (local["families"], 3)
        time.sleep(0.5)  # for the scheduler to notice that the search has left
        kept = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
        [left] = client.run(lambda: dict(os.environ)).values()
    assert {k: v for k, v in left.items() if k.startswith(OUR_VARIABLES)} == {
        "OMP_NUM_THREADS": "2"
    }
    assert not [name for name in kept if name.startswith("automl")]
    for part in ("estimate", "winner", "trials", "families"):
        assert getattr(result, part) == getattr(searched.result, part)

    with pytest.raises(automl.AutoMLError, match="Cannot reach the Dask scheduler") as caught:
        automl.search(searched.file, "y", progress=Killing(scheduler, 2), **options)
    assert "resume" in caught.value.__notes__[0]


def pausing(job):
    """A fit that takes its worker near the memory limit, where Dask pauses it."""
    worker = get_worker()
    time.sleep(0.3)  # for the next job to be queued here
    worker.loop.add_callback(setattr, worker, "status", Status.paused)
    time.sleep(0.1)
    return [worker.address]


def test_a_paused_workers_jobs_move_and_with_all_paused_the_search_says_so(monkeypatch):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 2)
    jobs = [Job(Config.of(FAMILIES["tree"], {}), (), seed, math.inf) for seed in range(3)]
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "scheduler_port": 0}
    bare = {"threads_per_worker": 1, "memory_limit": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **local, **bare) as cluster:
        with dask_workers.open_cluster(cluster.scheduler_address, pausing) as workers:
            workers.submit(jobs[0])
            workers.submit(jobs[1])
            [(_, first)] = workers.collect(math.inf)
            cluster.scale(2)
            [(job, second)] = workers.collect(time.monotonic() + 60)
            assert job is jobs[1]
            assert isinstance(second, list) and second != first

            monkeypatch.setattr(dask_workers, "NO_WORKER_SECONDS", 0.5)
            workers.submit(jobs[2])
            with pytest.raises(automl.AutoMLError, match=r"is paused.*--memory-limit"):
                workers.collect(time.monotonic() + 60)
        with pytest.raises(automl.AutoMLError, match="is paused"):
            dask_workers.count_workers(cluster.scheduler_address)


def test_a_fit_that_is_far_past_its_limit_is_given_up_without_a_deadline(monkeypatch):
    monkeypatch.setattr(Job, "patience", 0.1)
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "scheduler_port": 0}
    with (
        LocalCluster(n_workers=1, dashboard_address="127.0.0.1:0", **local) as cluster,
        dask_workers.open_cluster(cluster.scheduler_address, lambda _: time.sleep(4)) as workers,
    ):
        workers.submit(Job(Config.of(FAMILIES["tree"], {}), (), seed=0, limit=0.1))
        [(_, result)] = workers.collect(math.inf)
    assert result.out_of_time


def test_an_address_where_no_scheduler_answers_is_one_message(searched, monkeypatch, tmp_path):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 0.3)
    monkeypatch.chdir(tmp_path)
    with socket.socket() as ours, pytest.raises(automl.AutoMLError) as caught:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://me:hunter2@127.0.0.1:{ours.getsockname()[1]}"
        automl.search(searched.file, "y", trials=1, cluster=address)
    assert "Cannot reach the Dask scheduler" in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert not list(tmp_path.iterdir())
