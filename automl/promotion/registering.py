"""Gives a search's model a version, and the alias that it earns against the champion."""

import tempfile
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from automl.promotion.alias_lock import alias_lock
from automl.promotion.decision import UNOPPOSED, Gate
from automl.runtime.errors import AutoMLError
from automl.serving.saved_model import MODEL_FORMAT, LoadedModel, Package, save_checked
from automl.tracking.logged_model import link, upload
from automl.tracking.registry import (
    CHALLENGER,
    CHAMPION,
    TARGET_TAG,
    Registration,
    champion_of,
    check_name,
    load_from,
    version_uri,
)
from automl.tracking.store import Store

Judge: TypeAlias = Callable[[LoadedModel], Gate]  # of the new version, given the champion

_SETTLED_TAG = "automl.settled"  # the version has been given its alias


def register(
    store: Store, name: str, package: Package, *, run_id: str, tags: Mapping[str, str], judge: Judge
) -> Registration:
    """Give the model a version, once a saved copy has predicted as the model does, and an alias.

    A run has one version. Called again for it, this does only what is still to be done.
    """
    with store.explaining("register the model in"):
        found = store.client.search_model_versions(f"run_id = '{run_id}'")
        version = next((each for each in found if each.name == name), None)
        version = version or _add_version(store, name, package, run_id, tags, judge)
        number, gate = int(version.version), Gate.from_tags(version.tags)
        if _SETTLED_TAG not in version.tags:
            link(store, version)
            gate = _settle(store, name, number, gate, judge)
        champion = champion_of(store, name) or number
    return Registration(
        name,
        number,
        version_uri(name, number),
        champion == number,
        champion,
        gate,
        store.registry.shown_uri if store.registry else None,
        store.unused_registry_uri,
    )


def _add_version(
    store: Store, name: str, package: Package, run_id: str, tags: Mapping[str, str], judge: Judge
) -> ModelVersion:
    target = package.model.target.name
    tags = {**tags, TARGET_TAG: str(target), "automl.format": str(MODEL_FORMAT)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        save_checked(package, folder, run_id)
        with store.writing("register the model in"):
            _claim_name(store, name, target)
            logged = upload(store, folder, run_id)
    gate = _face(store, name, champion_of(store, name), judge)
    tags |= {key: text for key, text in gate.to_tags().items() if text}
    # Given models:/<id> as the source, a database store looks it up in the process's default store.
    source = logged.artifact_location
    with store.writing("register the model in"):
        return store.client.create_model_version(
            name, source, run_id, tags, await_creation_for=0, model_id=logged.model_id
        )


def _claim_name(store: Store, name: str, target: Hashable) -> None:
    try:
        store.client.create_registered_model(name, {TARGET_TAG: str(target)})
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        check_name(store, name, target)  # it may have been taken meanwhile


def _face(store: Store, name: str, champion: int | None, judge: Judge) -> Gate:
    if champion is None:
        return UNOPPOSED
    try:
        gate = judge(load_from(store, version_uri(name, champion)))
    except Exception as error:  # Old code and old pickles fail in any way. The search must not.
        cause = str(error) if isinstance(error, AutoMLError) else f"{type(error).__name__}: {error}"
        gate = Gate(False, f"The champion could not be scored. {cause}")
    return replace(gate, rival=champion)


def _settle(store: Store, name: str, number: int, gate: Gate, judge: Judge) -> Gate:
    """Give the version its alias. If the champion has changed since `gate`, face the new one."""
    version = str(number)
    while True:
        with alias_lock(store, name, version), store.writing("register the model in"):
            champion = champion_of(store, name)
            if champion in (gate.rival, number):
                if champion != number:
                    alias = CHAMPION if gate.passed else CHALLENGER
                    store.client.set_registered_model_alias(name, alias, version)
                store.client.set_model_version_tag(name, version, _SETTLED_TAG, "True")
                return gate
        tags = _face(store, name, champion, judge).to_tags()  # may be slow, so it is not locked
        gate = Gate.from_tags(tags)
        with store.writing("register the model in"):
            for key, text in tags.items():
                store.client.set_model_version_tag(name, version, key, text)
