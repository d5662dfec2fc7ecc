"""An interrupted clustering goes on where it stopped."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient

import automl
from automl.cli.main import main
from automl.clustering.criterion import score_clustering
from automl.workflows.problem import Progress


class Interrupting(Progress):
    def __init__(self, at=None):
        self.at, self.notes = at, []

    def noted(self, note):
        self.notes.append(note)

    def trial_ended(self, objective, trial):
        if trial.number == self.at:
            raise KeyboardInterrupt


class Counting:
    """Fits in this process, and keeps count."""

    def __init__(self, work):
        self.work, self.jobs, self.fits = work, [], 0

    def submit(self, job):
        self.jobs.append(job)

    def collect(self, deadline):
        job, self.fits = self.jobs.pop(0), self.fits + 1
        return [(job, self.work(job))]


@pytest.fixture
def cluster(planted, tmp_path, monkeypatch):
    def start_workers(work, *_):
        run.executor = Counting(work)
        return nullcontext(run.executor)

    def run(progress, **options):
        options = {"families": "kmeans", "tracking_uri": run.uri} | options
        return automl.cluster(run.frame, progress=progress, **options)

    run.frame, _ = planted.blobs(np.random.default_rng(0), 3, rows=120)
    run.uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    monkeypatch.setattr("automl.execution.workers.Workers", start_workers)
    return run


def test_it_ends_as_an_unbroken_one_in_the_same_runs(cluster, find, tmp_path):
    with pytest.raises(KeyboardInterrupt) as caught:
        cluster(Interrupting(at=3), trials=7)
    assert "resume" in caught.value.__notes__[0]
    result = cluster(progress := Interrupting(), trials=7)
    assert "Resuming" in progress.notes[0]
    assert cluster.executor.fits == 3

    unbroken = find(cluster.frame, trials=7, families=["kmeans"])
    assert result.leaderboard["params"].tolist() == [trial.params for trial, _ in unbroken.ranking]
    np.testing.assert_array_equal(result.labels, unbroken.labels)
    client = MlflowClient(cluster.uri)
    runs = client.search_runs([client.get_run(result.run_id).info.experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * (7 + 2)  # the study and the search
    assert not (tmp_path / ".automl").exists()


def test_an_extension_fits_only_its_new_trials(cluster):
    cluster(Interrupting(), trials=5)
    result = cluster(Interrupting(), trials=3, extend=True)
    assert (result.trials["complete"], cluster.executor.fits, result.version) == (8, 3, 2)


def test_a_trial_that_fails_in_any_way_leaves_the_others(cluster, monkeypatch):
    def score(sample, labels, refits):
        if labels.max() == 1:
            raise ZeroDivisionError("no room")
        return score_clustering(sample, labels, refits)

    monkeypatch.setattr("automl.clustering.objective.score_clustering", score)
    result = cluster(Interrupting(), trials=12)
    assert result.trials["failed"] > 0
    assert result.n_clusters == 3


def test_its_logged_config_repeats_it(cluster, tmp_path):
    cluster.frame.to_csv(file := tmp_path / "rows.csv", index=False)
    first = automl.cluster(file, trials=3, seed=4, families="kmeans", tracking_uri=cluster.uri)
    config = MlflowClient(cluster.uri).download_artifacts(first.run_id, "config.yaml", tmp_path)
    arguments = ["cluster", "--config", config, "--tracking-uri", cluster.uri, "--json"]
    second = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert (second["version"], second["winner"]) == (2, first.to_dict()["winner"])


def test_with_its_budget_used_up_it_ends_on_the_trials_that_it_has(cluster):
    with pytest.raises(KeyboardInterrupt):
        cluster(Interrupting(at=2), budget="1h")
    result = cluster(Interrupting(), budget="1s")
    assert (result.trials["complete"], cluster.executor.fits, result.version) == (3, 0, 1)


@pytest.mark.parametrize("method", ["gaussian_mixture", "hierarchical", "density"])
def test_the_fit_of_every_method_is_kept(cluster, method):
    with pytest.raises(KeyboardInterrupt):
        cluster(Interrupting(at=0), trials=1, families=method)
    result = cluster(Interrupting(), trials=1, families=method)
    assert (cluster.executor.fits, result.version) == (0, 1)
