import html
import json
import math
import os
import re
import signal
import threading
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

import mlflow
import pytest

from automl.tracking import pages
from automl.tracking.runs import TrialEntry, start_search

TRIAL = TrialEntry(
    study="final",
    number=3,
    family="svm",
    origin="tpe",
    state="complete",
    params={"C": 0.5, "kernel": "rbf"},
    metrics={"selection_rmse": 2.0, "selection_r2": math.nan},
    files={"residuals.svg": "<svg>é</svg>"},
    error=None,
    started=1_700_000_000.0,
    ended=1_700_000_001.5,
)


def search(store):
    return start_search(store, "houses", params={"seed": 0}, tags={"automl.task": "regression"})


def statuses(store, log):
    return {
        run.data.tags["automl.role"]: run.info.status
        for run in store.client.search_runs([log.experiment_id])
    }


def listed_at(page, store, log):
    """The runs that the web interface asks for at the address of a saved view."""
    (key,) = parse_qs(page.partition("?")[2])["viewStateShareKey"]
    saved = store.client.get_experiment(log.experiment_id).tags[f"mlflow.sharedViewState.{key}"]
    view = json.loads(json.loads(saved)["state"])
    order = f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"
    runs = store.client.search_runs([log.experiment_id], view["searchFilter"], order_by=[order])
    return [run.info.run_id for run in runs]


def logged(log, entry):
    log.log_trial(entry)
    return log.trial_run_id(entry.study, entry.number)


def test_a_trial_is_a_grandchild_with_all_it_was_given(store):
    with search(store) as log:
        trial = store.client.get_run(logged(log, TRIAL))
        log.log_trial(replace(TRIAL, number=4))
        log.close_study("final", metrics={"outer_rmse": 3}, params={"n": 2}, files={"a/b": b"\0"})

    study = store.client.get_run(trial.data.tags["mlflow.parentRunId"])
    assert study.data.tags["mlflow.parentRunId"] == log.run_id
    assert (study.data.metrics, study.data.params) == ({"outer_rmse": 3}, {"n": "2"})
    assert len(store.client.search_runs([log.experiment_id])) == 4
    assert set(statuses(store, log).values()) == {"FINISHED"}

    assert trial.info.run_name == "svm #3 in final"
    assert trial.info.end_time - trial.info.start_time == 1500
    assert trial.data.params == {"C": "0.5", "kernel": "rbf"}
    assert trial.data.metrics == {"selection_rmse": 2.0}
    tags = [trial.data.tags[f"automl.{key}"] for key in ("study", "family", "origin", "state")]
    assert tags == ["final", "svm", "tpe", "complete"]
    plot = store.client.download_artifacts(trial.info.run_id, "residuals.svg")
    assert Path(plot).read_text(encoding="utf-8") == "<svg>é</svg>"
    assert Path(store.client.download_artifacts(study.info.run_id, "a/b")).read_bytes() == b"\0"


def test_a_failed_trial_shows_its_cause(store):
    with search(store) as log:
        failed = replace(TRIAL, state="failed", error="MemoryError: " + "x" * 10_000, files={})
        run = store.client.get_run(logged(log, failed))
    assert (run.info.status, run.info.run_name) == ("FAILED", "svm #3 in final (failed)")
    assert run.data.tags["automl.error"].startswith("MemoryError: xxx")
    assert "MemoryError" in run.data.tags["mlflow.note.content"]


@pytest.mark.parametrize(("error", "status"), [(KeyError, "FAILED"), (KeyboardInterrupt, "KILLED")])
def test_no_run_stays_open(store, error, status):
    with pytest.raises(error), search(store) as log:
        log.log_trial(TRIAL)
        raise error
    assert statuses(store, log) == {"search": status, "study": status, "trial": "FINISHED"}


@pytest.mark.parametrize(("presses", "status"), [(1, "FINISHED"), (2, "KILLED")])
def test_one_ctrl_c_lets_a_run_be_written_whole(store, ctrl_c_works, presses, status):
    class PressesCtrlC:
        def __str__(self):
            for _ in range(presses):
                signal.raise_signal(signal.SIGINT)
            return "pressed"

    with pytest.raises(KeyboardInterrupt), search(store) as log:
        log.close_study("final", metrics={}, params={"key": PressesCtrlC()}, files={})
    assert statuses(store, log) == {"search": "KILLED", "study": status}


def test_a_write_that_hangs_does_not_hold_up_the_search(store):
    gone_on = threading.Event()

    class Hangs:
        def __str__(self):
            return "released" if gone_on.wait(timeout=20) else "the search waited"

    with search(store) as log:
        log.log_trial(replace(TRIAL, params={"key": Hangs()}))
        log.log_trial(replace(TRIAL, number=4))
        gone_on.set()
        run = store.client.get_run(log.trial_run_id(TRIAL.study, TRIAL.number))
    assert run.data.params == {"key": "released"}


def test_the_store_has_a_write_ahead_log_only_during_a_search(store, register, tmp_path):
    register(store)
    with search(store) as log:
        log.log_trial(TRIAL)
        assert (tmp_path / "mlflow.db-wal").stat().st_size > 0
    assert statuses(store, log)["trial"] == "FINISHED"
    assert {path.name for path in tmp_path.iterdir()} == {"mlflow.db", "mlruns"}


def test_fold_scores_never_replace_their_mean(store):
    with search(store) as log:
        folds = {"outer_rmse": [1.0, math.nan, 3.0]}
        log.log_results(metrics={"outer_rmse": 2.0}, fold_metrics=folds, tags={}, files={})
    assert store.client.get_run(log.run_id).data.metrics["outer_rmse"] == 2.0
    history = store.client.get_metric_history(log.run_id, "fold_outer_rmse")
    assert [(point.step, point.value) for point in history] == [(1, 1.0), (3, 3.0)]


def test_a_users_own_run_is_undisturbed(store, register, monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    with mlflow.start_run() as own:
        variables = dict(os.environ)
        with search(store) as log:
            log.log_trial(TRIAL)
        register(store)
        assert mlflow.active_run().info.run_id == own.info.run_id
        assert dict(os.environ) == variables
    assert "mlflow.parentRunId" not in store.client.get_run(log.run_id).data.tags
    assert store.client.get_run(own.info.run_id).data.metrics == {}
    assert capfd.readouterr() == ("", "")


def test_a_deleted_experiment_gives_up_its_name_and_stays_deleted(store):
    with search(store) as first:
        pass
    store.client.delete_experiment(first.experiment_id)
    with search(store) as second:
        pass
    assert store.client.get_experiment_by_name("houses").experiment_id == second.experiment_id
    assert store.client.get_run(first.run_id).info.lifecycle_stage == "deleted"


def test_the_description_links_to_the_winner_the_version_and_this_searchs_ranking(store):
    with search(store) as earlier:
        earlier.log_trial(TRIAL)
    with search(store) as log:
        ranked = [
            logged(log, replace(TRIAL, number=10 + rmse, metrics={"selection_rmse": rmse}))
            for rmse in (2, 1, 3)
        ]
        log.log_trial(replace(TRIAL, study="fold-1"))
        log.log_trial(replace(TRIAL, state="pruned"))
        log.describe(
            headline="[x](y)",
            winner_run_id=ranked[1],
            name="my houses",
            version=2,
            score_key="outer_rmse",
            ranking_key="selection_rmse",
            higher_is_better=False,
        )
    note = store.client.get_run(log.run_id).data.tags["mlflow.note.content"]
    report, winner, version, ranking, trials = re.findall(r"\]\((\S+)\)", note)
    assert f"/runs/{log.run_id}/artifacts/report.html" in report
    assert winner.startswith(f"#/experiments/{log.experiment_id}/runs/{ranked[1]}?")
    assert version.startswith("#/models/my%20houses/versions/2?")
    assert listed_at(ranking, store, log) == [ranked[1], ranked[0], ranked[2]]
    assert len(listed_at(trials, store, log)) == 5


@pytest.mark.parametrize(
    "text", ["<img src=x>", "![a](http://b)", "*a* _b_ `c` &amp;", "# a", "- a", "www.a.b @c"]
)
def test_users_text_is_not_markdown(text):
    escaped = pages.plain(text)
    assert html.unescape(escaped) == text
    assert not re.search(r"[<\[*_`#@&]|^-|://|www\.", re.sub(r"&#\d+;", "?", escaped))
