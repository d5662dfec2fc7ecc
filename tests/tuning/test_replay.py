"""A search that is given the checkpoint of an interrupted one ends as an unbroken one."""

import copy
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from automl import AutoMLError
from automl.execution.fit_cache import InlineExecutor
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.checkpoint_file import FORMAT, CheckpointFile
from automl.tuning.nested import run_nested
from automl.tuning.settings import Resources

FAMILIES = ("linear", "tree", "naive_bayes")


class Counting(InlineExecutor):
    fits = 0

    def submit(self, job):
        self.fits += 1
        super().submit(job)


@pytest.fixture
def five_trials(monkeypatch):
    monkeypatch.setattr(Resources, "max_trials", 5)


def search(plan, values):
    executor = Counting(plan.work)
    return run_nested(
        plan, executor, lambda objective, trial: None, Checkpoint(values)
    ), executor.fits


def story(nested):
    trials = [
        (trial.params, trial.state, trial.result and trial.result.scores)
        for study in nested.studies
        for trial in study.trials
    ]
    predictions = [fold_result.labelled.predictions.tolist() for fold_result in nested.fold_results]
    return trials, predictions, nested.refitted.blend, nested.comparison


def first(values, writes):
    return dict(list(copy.deepcopy(values).items())[:writes])


def test_after_any_write_a_search_by_trials_resumes_to_the_same_end(customers, planned):
    plan, _ = planned(customers(rows=120), trials=8, families=FAMILIES, outer_folds=3)
    values = {}
    unbroken, all_fits = search(plan, values)
    assert {trial.origin for trial in unbroken.final.trials} >= {"portfolio", "tpe"}

    fits = []
    for writes in (*np.sort(np.random.default_rng(0).choice(len(values), 3)), len(values)):
        resumed, count = search(plan, first(values, writes))
        assert story(resumed) == story(unbroken)
        fits.append(count)
    assert all_fits > fits[0] >= fits[1] >= fits[2] > fits[3] == 0


@pytest.mark.usefixtures("five_trials")
def test_with_no_time_left_a_timed_search_ends_on_the_trials_that_it_has(customers, planned):
    plan, _ = planned(customers(rows=120), budget=12, families=FAMILIES, outer_folds=3)
    values = {}
    unbroken, _ = search(replace(plan, seconds=600), values)
    values["outer seconds"] = 8.0

    resumed, fits = search(replace(plan, seconds=1, spent=600), values)
    assert fits == 0
    assert story(resumed) == story(unbroken)

    early = first(values, list(values).index("study fold-1 trial 3") + 1)
    short, _ = search(replace(plan, seconds=1, spent=0.5), early)
    assert len(short.studies[0].trials) >= 4
    assert story(short)[0][:4] == story(unbroken)[0][:4]


@pytest.mark.usefixtures("five_trials")
def test_a_resume_with_no_time_left_still_gives_the_final_study_its_share(customers, planned):
    plan, _ = planned(customers(rows=120), budget=12, families=FAMILIES, outer_folds=3)
    values = {}
    search(replace(plan, seconds=600), values)
    before_final = first(values, list(values).index("outer seconds"))

    # A restart that takes long: the clock has passed even the proportion that the record implies.
    resumed, _ = search(replace(plan, seconds=1, spent=900), before_final | {"outer seconds": 600})
    chosen = {
        member.config.family
        for fold_result in resumed.fold_results
        for member in fold_result.study.winner.result.members
    }
    assert len(resumed.final.trials) > 2
    assert chosen <= {trial.family for trial in resumed.final.trials}


def test_a_checkpoint_file_keeps_its_values_and_admits_one_at_a_time(tmp_path):
    path = tmp_path / "folder" / "file"
    with closing(CheckpointFile(path, timeout=0)) as file:
        file["key"] = (1, "two")
        with pytest.raises(AutoMLError, match="already running"):
            CheckpointFile(path, timeout=0)
    file = CheckpointFile(path, timeout=0)
    assert dict(file) == {"key": (1, "two")}
    file.discard()
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_one_message_and_loses_no_earlier_value(tmp_path):
    with closing(CheckpointFile(tmp_path / "file", timeout=0)) as file:
        file["small"] = 1
        file._run("PRAGMA max_page_count = 8")  # SQLite's own way to fill a disk
        with pytest.raises(AutoMLError, match="disk is full"):
            file["large"] = bytes(10**6)
    with closing(CheckpointFile(tmp_path / "file", timeout=0)) as file:
        assert dict(file) == {"small": 1}


def test_a_newer_or_damaged_checkpoint_file_is_refused_and_left_alone(tmp_path):
    newer, damaged = tmp_path / "newer", tmp_path / "damaged"
    with closing(sqlite3.connect(newer)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    damaged.write_bytes(b"not a database" * 100)
    for path, message in ((newer, "newer automl"), (damaged, "damaged")):
        before = path.read_bytes()
        with pytest.raises(AutoMLError, match=message):
            CheckpointFile(path, timeout=0)
        assert path.read_bytes() == before
