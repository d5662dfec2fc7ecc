"""`automl clean`, and the unfinished searches in `automl models`."""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from click.testing import CliRunner

import automl
from automl.cli.main import main
from automl.recording.resuming import checkpoint_path, history_path
from automl.tracking.writing import RunWriter, experiment_id
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.checkpoint_file import CheckpointFile


def run(command, answer=None):
    return CliRunner().invoke(main, command.split(), input=answer, catch_exceptions=False)


@pytest.fixture
def start(store):
    """Starts a search's checkpoint and two runs. Closing the file leaves them as a kill does."""
    with ExitStack() as files:

        def start(name, started=None):
            started, experiment = started or time.time(), experiment_id(store, name)
            file = CheckpointFile(checkpoint_path(store, name, started), timeout=0)
            files.enter_context(closing(file))["fits"] = bytes(2_000_000)
            tags = {"automl.role": "search", "automl.token": Checkpoint(file).token}
            search = RunWriter.start(store, experiment, "search", tags, started).info.run_id
            tags = {"automl.role": "study", "automl.search": search}
            study = RunWriter.start(store, experiment, "study", tags, started).info.run_id
            return file, lambda: {store.client.get_run(id).info.status for id in (search, study)}

        yield start


def test_a_killed_search_is_listed_and_removed_and_a_running_one_is_left(start):
    killed, killed_runs = start("churn")
    running, running_runs = start("churn")
    killed.close()

    _, first, second = run("models churn").stdout.splitlines()
    assert first.endswith("stopped, can be resumed  2.0 MB")
    assert second.endswith("running")

    declined = run("clean", "n\n")
    assert "and free 2.0 MB?" in declined.stdout
    assert "Pass --yes" in run("clean", "").stderr
    assert killed.path.exists()
    assert killed_runs() == {"RUNNING"}

    assert run("clean churn --keep 1", "y\n").stdout.endswith("Freed 2.0 MB.\n")
    assert not killed.path.exists()
    assert killed_runs() == {"KILLED"}
    assert running_runs() == {"RUNNING"}
    assert len(running["fits"]) == 2_000_000
    assert running.path.exists()
    assert "stopped" not in run("models").stdout


def test_what_is_kept_to_extend_a_search_goes_unless_one_is_running(store, start):
    finished, running, history = start("churn")[0], start("churn")[0], history_path(store, "churn")
    for logged in store.client.search_runs([experiment_id(store, "churn")])[-2:]:
        store.client.set_terminated(logged.info.run_id)
    finished.close()
    history.parent.mkdir(parents=True)
    finished.path.rename(history)
    assert "nothing to remove" in run("clean --yes").stdout
    running.close()
    listed = run("models").stdout
    assert "State" in listed.split() and "finished" not in listed.replace("Unfinished", "")
    assert "(finished, can be extended)" in run("clean --yes").stdout
    assert not history.exists()


def test_only_the_named_model_is_cleaned(start):
    churn, cars = start("churn")[0], start("cars")[0]
    churn.close()
    cars.close()
    run("clean cars --yes")
    assert list(Path(".automl").iterdir()) == [churn.path.relative_to(Path.cwd())]
    assert "There is no model 'boats'" in run("clean boats --yes").stderr


def test_a_search_whose_checkpoint_is_elsewhere_is_ended_after_a_silent_day(start):
    recent, recent_runs = start("churn", time.time() - 3600)
    old, old_runs = start("churn", time.time() - 2 * 86400)
    recent.discard()
    old.discard()
    assert "running elsewhere, or killed" in run("clean --yes").stderr
    assert (recent_runs(), old_runs()) == ({"RUNNING"}, {"KILLED"})


def test_keep_deletes_old_versions_but_none_that_is_in_use(store, register):
    for _ in range(6):
        register(store)  # the first is the champion, and the last the challenger
    store.client.set_registered_model_alias("houses", "audited", "2")
    store.client.create_registered_model("production")
    copy = store.client.get_model_version("houses", "3")
    store.client.create_model_version("production", copy.source, copy.run_id)

    def kept():
        versions = store.client.search_model_versions("name = 'houses'")
        assert len(list(Path("mlruns").rglob("model.pkl.zst"))) == len(versions)
        return sorted(int(version.version) for version in versions)

    assert "nothing to remove" in run("clean --yes").stdout
    run("clean --keep 2 --yes")
    assert kept() == [1, 2, 3, 5, 6]
    run("clean houses --keep 0 --yes")
    assert kept() == [1, 2, 3, 6]
    assert automl.load("houses").predict(pd.DataFrame({"x": [4]}))["prediction"].tolist() == [4]
    assert register(store).version == 7


def test_keep_spares_files_that_another_version_names_in_any_way(store, register):
    for _ in range(8):
        register(store)
    client = store.client
    made = {number: client.get_model_version("houses", str(number)) for number in range(1, 9)}
    client.create_registered_model("production")
    for source in (
        "models:/houses/2",
        "models:/houses/3",
        "models:/production/2",  # a copy of a copy, which outlives the first
        f"runs:/{made[4].run_id}/model",
        made[5].source.removeprefix("file://") + "/",
    ):
        client.create_model_version("production", source)
    client.delete_model_version("production", "2")

    def copy_while_asking(question):
        return bool(client.create_model_version("production", "models:/houses/6"))

    with patch("click.confirm", copy_while_asking):
        run("clean --keep 1")
    left = client.search_model_versions("name = 'houses'")
    assert sorted(int(version.version) for version in left) == [1, 2, 3, 4, 5, 6, 8]
    for number in (1, 3, 5, 6):
        location = client.get_model_version_download_uri("production", str(number))
        assert Path(location.removeprefix("file://"), "MLmodel").exists()
