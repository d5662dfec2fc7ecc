"""`automl cluster` from end to end, with real workers and a real store."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import optuna
import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient
from mlflow.pyfunc import load_model
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.metrics import adjusted_rand_score

import automl
from automl.cli.main import main

HOSTILE = "<script>alert(1)</script> 収入"
TRIALS = 5


def invoke(*arguments):
    ended = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert ended.exit_code == 0, ended.output
    return ended.stdout


@pytest.fixture(scope="module")
def clustered(tmp_path_factory, planted):
    folder = tmp_path_factory.mktemp("clustered")
    frame, truth = planted.rings(np.random.default_rng(0), rows=500)
    frame = frame.rename(columns={"x0": HOSTILE})
    file, uri = folder / "rings.csv", f"sqlite:///{folder / 'mlflow.db'}"
    frame[:400].to_csv(file, index=False)
    store = ("--tracking-uri", uri)
    result = json.loads(invoke("cluster", file, "--trials", TRIALS, "--jobs", 1, "--json", *store))
    client = MlflowClient(uri)
    run = client.get_run(result["run_id"])
    return SimpleNamespace(**locals())


def artifacts(run):
    return Path(run.info.artifact_uri.removeprefix("file://"))


def test_the_json_tells_the_result(clustered):
    result = clustered.result
    assert (result["name"], result["version"], result["promoted"]) == ("rings", 1, True)
    assert (result["found"], result["n_clusters"], result["rows"]) == (True, 2, 400)
    assert result["winner"]["family"] == "density"
    assert sum(cluster["rows"] for cluster in result["clusters"]) == 400
    assert result["trials"] == {"complete": TRIALS, "pruned": 0, "failed": 0}


def test_every_trial_is_tracked_as_in_a_search(clustered):
    runs = clustered.client.search_runs([clustered.run.info.experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    [study] = [run for run in runs if run.data.tags["automl.role"] == "study"]
    trials = [run for run in runs if run.data.tags["automl.role"] == "trial"]
    assert study.data.tags["mlflow.parentRunId"] == clustered.result["run_id"]
    assert len(trials) == TRIALS
    for trial in trials:
        assert trial.data.tags["mlflow.parentRunId"] == study.info.run_id
        assert {"selection_separation", "selection_stability"} < set(trial.data.metrics)
        assert "scaling" in trial.data.params
        for name in ("clusters.svg", "importance.svg"):
            assert ElementTree.parse(artifacts(trial) / name).getroot().tag.endswith("svg")
    journal = JournalStorage(JournalFileBackend(str(artifacts(study) / "optuna.log")))
    record = optuna.load_study(study_name="final", storage=journal)
    scores = [trial.data.metrics["selection_cluster_score"] for trial in trials]
    assert record.best_value == max(scores) == clustered.result["winner"]["score"]


def test_the_registered_model_repeats_the_reported_clusters_and_assigns_new_rows(clustered):
    reported = pd.read_csv(artifacts(clustered.run) / "clusters.csv")
    printed = invoke("predict", "rings", clustered.file, *clustered.store).split()
    assert printed == ["prediction", *map(str, reported["cluster"])]
    folder = clustered.client.get_model_version_download_uri("rings", "1")
    new = load_model(folder).predict(clustered.frame[400:])["prediction"]
    assert adjusted_rand_score(clustered.truth[400:], new) == 1


def test_the_report_keeps_names_as_text_and_tells_no_rows_values(clustered):
    page = (artifacts(clustered.run) / "report.html").read_text()
    assert "2 clusters in" in page and "&lt;script&gt;alert(1)&lt;/script&gt; 収入" in page
    assert "<script" not in page and not re.search(r"(src|href)=\"(?!#)", page)
    values = [f"{value:.6g}" for value in clustered.frame["x1"][:400]]
    logged = "".join(
        file.read_text() for file in artifacts(clustered.run).iterdir() if file.is_file()
    )
    assert not [value for value in values if len(value) > 6 and value in logged]


def test_nothing_in_the_report_is_cut_off_on_a_phone(clustered, cut_off):
    assert cut_off((artifacts(clustered.run) / "report.html").read_text()) == []


def test_the_other_commands_know_a_clustering(clustered):
    assert automl.load("rings", clustered.uri).target.task == "clustering"
    for command in ("leaderboard", "models"):
        assert clustered.result["winner"]["family"] in invoke(command, "rings", *clustered.store)
    with pytest.raises(automl.AutoMLError, match="clustering"):
        automl.load("rings", clustered.uri).predict(clustered.frame, interval=0.9)


def test_no_clusters_is_said_plainly_and_replaces_no_champion(clustered, tmp_path):
    shutil.copytree(clustered.folder, tmp_path / "store")
    uri = f"sqlite:///{tmp_path / 'store' / 'mlflow.db'}"
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)), columns=list("abc"))
    result = automl.cluster(noise, name="rings", trials=4, jobs=1, tracking_uri=uri)
    assert (result.found, result.n_clusters, result.winner) == (False, 1, None)
    assert (result.version, result.promoted, result.champion_version) == (2, False, 1)
    assert "The data show no clusters" in repr(result)
    page = artifacts(MlflowClient(uri).get_run(result.run_id)) / "report.html"
    assert "The data show no clusters" in page.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": "svm"}, "not a clustering family"),
        ({"trials": 3, "budget": "1m"}, "not both"),
        ({"drop": "petal"}, "petal"),
        ({"name": "a/b"}, "cannot name a model"),
    ],
)
def test_a_mistake_is_refused_before_a_store_is_made(tmp_path, options, message):
    with pytest.raises(automl.AutoMLError, match=message):
        automl.cluster("example:iris", tracking_uri=f"sqlite:///{tmp_path}/mlflow.db", **options)
    assert not list(tmp_path.iterdir())
