"""Searches that are killed, interrupted or started twice, as real processes."""

import json
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType

import automl
from automl.messages import for_command
from automl.workflows.problem import Progress

# The options of the `searched` fixture, which is the unbroken search.
OPTIONS = {"trials": 7, "families": "linear,lightgbm,knn,extra_trees", "outer_folds": 3}


def start(searched, folder, *extra):
    options = [f"--{key.replace('_', '-')}={value}" for key, value in OPTIONS.items()]
    command = [sys.executable, "-m", "automl", "search", searched.file, "--target=y", "--json"]
    return subprocess.Popen(
        [*command, *options, *extra],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_trials(process, folder, count):
    while len(list(folder.glob("mlruns/**/roc.svg"))) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def runs_in(folder):
    client = MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
    experiment = client.get_experiment_by_name("customers").experiment_id
    runs = client.search_runs([experiment], run_view_type=ViewType.ALL)
    return [run for run in runs if run.data.tags["automl.role"] in ("search", "study", "trial")]


def record(folder):
    """Every run but the search's own, with all that does not come from a clock."""
    return sorted(
        (
            run.info.run_name,
            run.info.status,
            sorted(run.data.params.items()),
            sorted((k, v) for k, v in run.data.metrics.items() if k != "fit_seconds"),
        )
        for run in runs_in(folder)
        if run.data.tags["automl.role"] != "search"
    )


def alive(processes):
    psutil.wait_procs(processes, timeout=5)
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return found


def test_after_a_kill_and_a_ctrl_c_the_search_ends_as_an_unbroken_one(
    searched, tmp_path, ctrl_c_works
):
    killed = start(searched, tmp_path, "--jobs=1")
    wait_for_trials(killed, tmp_path, 4)
    workers = psutil.Process(killed.pid).children()
    killed.kill()
    killed.communicate()
    assert not alive(workers)
    assert "RUNNING" in {run.info.status for run in runs_in(tmp_path)}

    stopped = start(searched, tmp_path, "--jobs=1")
    wait_for_trials(stopped, tmp_path, 14)
    workers = psutil.Process(stopped.pid).children()
    stopped.send_signal(signal.SIGINT)
    _, said = stopped.communicate()
    assert stopped.returncode == 130
    assert "Resuming" in said
    assert "Run the same command again to resume" in said
    assert "Traceback" not in said
    assert not alive(workers)
    assert "RUNNING" not in {run.info.status for run in runs_in(tmp_path)}

    moved = tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-moved"))
    result = json.loads(start(searched, moved, "--jobs=2").communicate()[0])
    unbroken = searched.result.to_dict()
    for key in ("estimate", "winner", "trials", "families", "version", "promoted"):
        assert result[key] == unbroken[key]
    assert record(moved) == record(searched.folder)
    assert Counter(run.data.tags["automl.role"] for run in runs_in(moved))["search"] == 1
    assert not (moved / ".automl").exists()


class Script(Progress):
    """Keeps the notes, and acts once the second trial has ended."""

    def __init__(self, act=lambda: None):
        self.act, self.notes, self.trials = act, [], 0

    def noted(self, note):
        self.notes.append(note)

    def trial_ended(self, objective, trial):
        self.trials += 1
        if self.trials == 2:
            self.act()


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture
def search(customers, tmp_path):
    def run_search(progress, frame=None, **options):
        frame = customers(rows=90) if frame is None else frame
        options = {
            "families": "naive_bayes",
            "outer_folds": 3,
            "repeats": 1,
            "jobs": 1,
            "trials": 1,
            **options,
        }
        uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
        return automl.search(
            frame, "y", name="customers", tracking_uri=uri, progress=progress, **options
        )

    return run_search


def test_other_data_or_settings_start_a_new_search_and_say_so(search, customers, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        search(Script(press_ctrl_c))
    other = Script()
    search(other, customers(rows=91), seed=1)
    [note] = other.notes
    assert "new search" in note
    assert "the data, `seed`." in note
    assert "the data, --seed." in for_command(note)
    searches = [run for run in runs_in(tmp_path) if run.data.tags["automl.role"] == "search"]
    assert [run.info.status for run in searches] == ["FINISHED", "KILLED"]
    assert not (tmp_path / ".automl").exists()


def test_the_same_search_is_refused_while_another_one_may_run_beside_it(search):
    versions = []

    def meanwhile():
        with pytest.raises(automl.AutoMLError, match="already running"):
            search(Script())
        versions.append(search(Script(), seed=1).version)

    versions.append(search(Script(meanwhile)).version)
    assert versions == [1, 2]


def test_a_budget_too_short_to_start_a_search_finishes_an_interrupted_one(search, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        search(Script(press_ctrl_c), trials=None, budget="1h")
    resumed = Script()
    result = search(resumed, trials=None, budget="1s")
    assert "Resuming" in resumed.notes[0]
    assert result.beats_baseline
    [run] = [run for run in runs_in(tmp_path) if run.data.tags["automl.role"] == "search"]
    assert run.data.tags["automl.resumed"] == "budget=1s"


def test_a_store_that_cannot_be_written_to_keeps_the_fits_for_a_resume(search, tmp_path):
    artifacts = tmp_path / "mlruns"

    def block():
        while not artifacts.is_file():  # a trial's plots may be on their way there
            with suppress(OSError):
                artifacts.rename(tmp_path / f"away-{time.monotonic_ns()}")
            with suppress(OSError):
                artifacts.touch(exist_ok=False)

    with pytest.raises(automl.AutoMLError, match="Cannot write to the MLflow store") as caught:
        search(Script(block))
    assert "same command again" in caught.value.__notes__[0]
    artifacts.unlink()
    resumed = Script()
    assert search(resumed).version == 1
    assert "Resuming" in resumed.notes[0]
    assert {run.info.status for run in runs_in(tmp_path)} == {"FINISHED"}
