"""No failure discards a search's fits, and a resume tries the failed ones again."""

import json
import os
import pickle
import sqlite3
from contextlib import closing, nullcontext

import pytest
from click.testing import CliRunner
from mlflow import MlflowClient

import automl
from automl.cli.main import main
from automl.execution.fit_cache import InlineExecutor
from automl.execution.jobs import Failure
from automl.workflows.problem import Progress


class Faulty(InlineExecutor):
    """Gives `failure` for the jobs that `fails` picks, and lists the jobs that it has fitted."""

    def __init__(self, work, fails, failure, fitted):
        super().__init__(work)
        self.fails, self.failure, self.fitted = fails, failure, fitted

    def collect(self, deadline):
        if self.fails(self._jobs[0]):
            return [(self._jobs.popleft(), self.failure)]
        self.fitted.append(self._jobs[0])
        return super().collect(deadline)


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def noted(self, note):
        self.notes.append(note)


def is_last_refit(job):
    return job.requests[0].test is None


@pytest.fixture
def search(customers, tmp_path, monkeypatch):
    def run(fails=lambda job: False, failure=None, folder="store", **options):
        run.fitted, run.progress = [], Notes()
        monkeypatch.setattr(
            "automl.execution.workers.Workers",
            lambda work, _: nullcontext(
                Faulty(work, fails, failure or Failure.crash(), run.fitted)
            ),
        )
        (tmp_path / folder).mkdir(exist_ok=True)
        return automl.search(
            customers(rows=90),
            "y",
            tracking_uri=f"sqlite:///{tmp_path / folder / 'mlflow.db'}",
            progress=run.progress,
            **{"families": "lda", "trials": 1, "outer_folds": 2, "repeats": 1, "jobs": 1} | options,
        )

    return run


def runs(folder):
    client = MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
    return client.search_runs([client.get_experiment_by_name("y").experiment_id])


def trials(folder):
    return sorted(
        (run.info.run_name, run.info.status, sorted(run.data.params.items()))
        for run in runs(folder)
        if run.data.tags.get("automl.role") in ("study", "trial")
    )


def test_after_a_crash_in_the_last_refit_only_that_is_fitted_again(search):
    with pytest.raises(automl.AutoMLError, match="out of memory") as caught:
        search(is_last_refit)
    assert "same command again" in caught.value.__notes__[0]
    assert search().version == 1
    assert [is_last_refit(job) for job in search.fitted] == [True]


def test_once_its_crashed_trials_succeed_a_search_ends_as_an_unbroken_one(search, tmp_path):
    options = {"families": "lda,tree", "trials": 4}
    with pytest.raises(automl.AutoMLError, match="could not be refitted"):
        search(lambda job: job.config.family == "lda" or is_last_refit(job), **options)
    assert "FAILED" in {status for _, status, _ in trials(tmp_path / "store")}
    resumed, fits = search(**options), len(search.fitted)
    unbroken = search(folder="other", **options)

    assert fits < len(search.fitted)
    for part in ("estimate", "winner", "trials"):
        assert getattr(resumed, part) == getattr(unbroken, part)
    assert trials(tmp_path / "store") == trials(tmp_path / "other")


def test_fits_that_ran_out_of_time_are_tried_again(search, tmp_path):
    (tmp_path / "lda.yaml").write_text("shrinkage: 0.1")  # so that a study has just one trial
    timed = {"trials": None, "budget": 600, "space": tmp_path / "lda.yaml"}
    with pytest.raises(automl.AutoMLError, match="No trial"):
        search(lambda job: job.config.family == "lda", Failure.late(), **timed)
    result = search(**timed | {"budget": 1})
    assert "Resuming" in search.progress.notes[0]
    assert result.beats_baseline


def test_a_checkpoint_of_another_version_is_never_loaded_and_its_runs_are_closed(search, tmp_path):
    store = tmp_path / "store"
    with pytest.raises(automl.AutoMLError):
        search(is_last_refit)
    killed = {run.info.run_id for run in runs(store)}
    for run_id in killed:
        MlflowClient(f"sqlite:///{store / 'mlflow.db'}").update_run(run_id, status="RUNNING")
    [file] = (store / ".automl").glob("*.sqlite")
    with closing(sqlite3.connect(file, isolation_level=None)) as db:  # as version 0.1.0 wrote it
        db.execute("PRAGMA user_version = 1")
        db.execute("UPDATE shelf SET value = ? WHERE key != 'token'", [b"cgone\nOutcome\n."])
        db.execute("REPLACE INTO shelf VALUES ('identity', ?)", [pickle.dumps({"--seed": "0"})])
        [(token,)] = db.execute("SELECT value FROM shelf WHERE key = 'token'")
        db.execute("REPLACE INTO shelf VALUES ('token', ?)", [pickle.dumps(json.loads(token))])
    file.rename(file.with_stem(file.stem[:-4] + "0old"))

    assert search().version == 1
    assert "another version of automl" in search.progress.notes[0]
    assert [run.info.status for run in runs(store) if run.info.run_id in killed] == [
        "KILLED"
    ] * len(killed)
    assert not (store / ".automl").exists()


class Trap:
    """Whoever unpickles it makes a folder."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_no_command_runs_code_from_a_checkpoint(search, tmp_path):
    store, sprung = tmp_path / "store", tmp_path / "sprung"
    search()
    with pytest.raises(automl.AutoMLError):
        search(is_last_refit)
    files = [*store.glob(".automl/*.sqlite"), *store.glob("mlruns/.fits/*.sqlite")]
    assert len(files) == 2
    foreign = json.dumps(["record", "subprocess", "Popen", ["dict"]]).encode()
    for content in (foreign, pickle.dumps(Trap(sprung))):
        for file in files:
            with closing(sqlite3.connect(file, isolation_level=None)) as db:
                db.execute("UPDATE shelf SET value = ?", [content])
        for extend in (False, True):
            with pytest.raises(automl.AutoMLError, match="is damaged"):
                search(extend=extend)

    for command in ("models", "clean --yes"):
        arguments = [*command.split(), "--tracking-uri", f"sqlite:///{store / 'mlflow.db'}"]
        assert "stopped" in CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
    assert not sprung.exists()
    assert not any(file.exists() for file in files)


def test_fits_too_large_to_keep_are_done_again_by_an_extension(search, tmp_path, monkeypatch):
    search(folder="whole")
    whole, new_fits = search(folder="whole", extend=True), len(search.fitted)
    monkeypatch.setattr("automl.tuning.checkpoint.MAX_BYTES_PER_SECOND", 0)
    monkeypatch.setattr("automl.tuning.checkpoint.MAX_QUICK_BYTES", 0)
    search()
    assert search(extend=True).predictions.equals(whole.predictions)
    assert len(search.fitted) > new_fits
    [reduced], [full] = (tmp_path.glob(f"{name}/mlruns/.fits/*") for name in ("store", "whole"))
    assert reduced.stat().st_size < full.stat().st_size / 2
