"""Registration is safe to repeat after a kill, and to run beside another."""

import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from automl.cli.main import main
from automl.promotion import registering
from automl.promotion.version_tags import UNOPPOSED, Gate
from automl.tracking import alias_lock, registry
from automl.tracking.writing import experiment_id

WIN = Gate(True, "Better.", None, 80, "rmse", 0.1 + 0.2, -0.25, 0.75)
LOSS = replace(WIN, passed=False, reason="Worse.", difference=-0.5)
WRITES = ("create_", "log_", "finalize_", "set_")


class Killed(BaseException):
    pass


class Mortal:
    """The real client, which calls `after` each time that it has written."""

    def __init__(self, client, after):
        self._client, self._after = client, after

    def __getattr__(self, name):
        def call(*arguments, **options):
            answer = getattr(self._client, name)(*arguments, **options)
            if name.startswith(WRITES):
                self._after(name)
            return answer

        return call


@pytest.fixture
def attempt(store, package):
    def attempt(name, run_id, gate, after=lambda write: None):
        mortal = replace(store, client=Mortal(store.client, after))
        return registering.register(
            mortal, name, package(), run_id=run_id, judge=lambda champion: gate
        )

    return attempt


def new_run(store, name):
    return store.client.create_run(experiment_id(store, name)).info.run_id


def aliases(store, name):
    return [version.aliases for version in registry.list_versions(store, name)]


@pytest.mark.parametrize("gate", [None, WIN])
def test_a_kill_after_any_write_changes_nothing(store, attempt, gate):
    if gate:
        attempt("houses", new_run(store, "houses"), None)
    for writes in itertools.count(1):
        name = "houses" if gate else f"houses{writes}"
        before, countdown = registry.list_versions(store), itertools.count(writes - 1, -1)
        champion = next(
            (version.number for version in before if "champion" in version.aliases), None
        )
        run_id = new_run(store, name)

        def die(write, countdown=countdown):
            if not next(countdown):
                raise Killed

        try:
            attempt(name, run_id, gate, die)
            break
        except Killed:
            resumed = attempt(name, run_id, gate)

        expected = replace(gate, rival=champion) if gate else UNOPPOSED
        *_, version = registry.list_versions(store, name)
        assert len(registry.list_versions(store)) == len(before) + 1
        assert (resumed.version, resumed.gate, Gate.from_tags(version.tags)) == (
            version.number,
            expected,
            expected,
        )
        assert resumed.promoted
        assert version.aliases == ("champion",)
        (output,) = store.client.get_run(run_id).outputs.model_outputs
        every = store.client.search_logged_models([experiment_id(store, name)])
        assert len(every) == version.number
        assert {logged.status for logged in every} == {"READY"}
        assert "mlflow.modelVersions" in store.client.get_logged_model(output.model_id).tags
    assert writes > 8


def test_a_repeat_does_not_undo_a_rollback(store, attempt):
    attempt("houses", new_run(store, "houses"), None)
    run_id = new_run(store, "houses")
    assert attempt("houses", run_id, WIN).promoted
    registering.promote(store, "houses", 1)
    assert not attempt("houses", run_id, WIN).promoted

    _, first, second = CliRunner().invoke(main, ["models"]).stdout.splitlines()
    assert first.endswith("promoted by hand; unopposed")
    assert second.endswith("against 1: gain in rmse +0.3000 (95% interval -0.2500 to +0.7500)")


@pytest.mark.parametrize("moment", ["create_registered_model", "create_model_version"])
def test_a_search_that_is_overtaken_faces_the_new_champion(store, attempt, moment):
    others = []

    def overtake(write):
        if write == moment and not others:
            others.append(attempt("houses", new_run(store, "houses"), WIN))

    ours = attempt("houses", new_run(store, "houses"), LOSS, overtake)
    assert ours.gate == replace(LOSS, rival=others[0].version)
    assert (ours.promoted, ours.champion_version) == (False, others[0].version)
    assert sorted(aliases(store, "houses")) == [("challenger",), ("champion",)]
    assert Gate.from_tags(registry.list_versions(store)[ours.version - 1].tags) == ours.gate


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: shutil.rmtree(file.parents[1])])
def test_a_champion_that_cannot_be_loaded_keeps_its_alias(store, attempt, damage):
    attempt("houses", new_run(store, "houses"), None)
    damage(next(Path("mlruns").rglob("model.pkl.zst")))
    second = attempt("houses", new_run(store, "houses"), WIN)
    assert not second.promoted
    assert second.gate.reason.startswith("The champion could not be scored.")
    assert aliases(store, "houses") == [("champion",), ("challenger",)]


def test_two_at_once_do_not_both_pass_against_the_old_champion(store, race):
    assert race(store) == (1, 2)
    assert aliases(store, "raced") == [(), (), ("champion",)]
    assert list(store.client.get_registered_model("raced").tags) == [registry.TARGET_TAG]


def test_the_lock_of_a_killed_process_expires(store, attempt, monkeypatch):
    attempt("houses", new_run(store, "houses"), None)
    store.client.set_registered_model_tag("houses", "automl.lock.7", "killed")
    monkeypatch.setattr(alias_lock, "ABANDONED_SECONDS", 0)
    assert attempt("houses", new_run(store, "houses"), WIN).promoted
    assert list(store.client.get_registered_model("houses").tags) == [registry.TARGET_TAG]
