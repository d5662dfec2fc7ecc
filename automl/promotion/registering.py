"""Registers a winner as a version, and moves the alias champion: by the gate, or by hand."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias

from automl.promotion.description import describe_version, update_standings
from automl.promotion.version_tags import BY_HAND_TAG, SETTLED_TAG, UNOPPOSED, Gate, Registration
from automl.runtime.errors import AutoMLError
from automl.serving.loading import MODEL_FORMAT, LoadedModel, load_from
from automl.serving.saving import Package, save_checked
from automl.tracking.alias_lock import alias_lock
from automl.tracking.registry import (
    CHALLENGER,
    CHAMPION,
    TARGET_TAG,
    ModelVersion,
    aliases_of,
    champion_of,
    check_version,
    create_version,
    link,
    upload,
    version_uri,
)
from automl.tracking.store import Store

Judge: TypeAlias = Callable[[LoadedModel], Gate]  # of the new version, given the champion


def register(
    store: Store, name: str, package: Package, run_id: str, judge: Judge, leaks: Sequence[str] = ()
) -> Registration:
    """Give the model a version, once a saved copy has predicted as the model does, and an alias.

    A run has one version. Called again for it, this does only what is still to be done.
    """
    with store.explaining("register the model in"):
        found = store.client.search_model_versions(f"run_id = '{run_id}'")
        if version := next((entry for entry in found if entry.name == name), None):
            gate = Gate.from_tags(version.tags)
        else:
            version, gate = _add_version(store, name, package, run_id, judge, leaks)
        number = int(version.version)
        if SETTLED_TAG not in version.tags:
            link(store, version)
            gate = _assign_alias(store, name, number, gate, judge)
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


def promote(store: Store, name: str, version: int) -> int | None:
    """Make `version` the champion whatever the gate said, and return the version that was."""
    with store.explaining("read"):
        check_version(store, name, str(version))
    with alias_lock(store, name), store.writing():
        aliases = aliases_of(store, name)
        store.client.set_registered_model_alias(name, CHAMPION, str(version))
        if aliases.get(CHALLENGER) == version:
            store.client.delete_registered_model_alias(name, CHALLENGER)
        if aliases.get(CHAMPION) != version:
            now = datetime.now(UTC).isoformat(timespec="seconds")
            store.client.set_model_version_tag(name, str(version), BY_HAND_TAG, now)
        update_standings(store, name)
    return aliases.get(CHAMPION)


def _add_version(
    store: Store, name: str, package: Package, run_id: str, judge: Judge, leaks: Sequence[str]
) -> tuple[ModelVersion, Gate]:
    target = package.target
    tags = {**package.tags, TARGET_TAG: target, "automl.format": str(MODEL_FORMAT)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        save_checked(package, folder, run_id)
        with store.writing("register the model in"):
            logged = upload(store, name, target, folder, run_id)
    gate = _compare_with(store, name, champion_of(store, name), judge)
    tags |= {key: text for key, text in gate.to_tags().items() if text}
    with store.writing("register the model in"):
        description = describe_version(package, leaks)
        return create_version(store, name, logged, tags, description), gate


def _compare_with(store: Store, name: str, champion: int | None, judge: Judge) -> Gate:
    if champion is None:
        return UNOPPOSED
    try:
        gate = judge(load_from(store, version_uri(name, champion)))
    except Exception as error:  # Old code and old pickles fail in any way. The search must not.
        cause = str(error) if isinstance(error, AutoMLError) else f"{type(error).__name__}: {error}"
        gate = Gate(False, f"The champion could not be scored. {cause}").with_override()
    return replace(gate, rival=champion).as_stored()


def _assign_alias(store: Store, name: str, number: int, gate: Gate, judge: Judge) -> Gate:
    """Give the version its alias. If the champion has changed since `gate`, compare anew."""
    version = str(number)
    while True:
        with alias_lock(store, name, version), store.writing("register the model in"):
            champion = champion_of(store, name)
            if champion in (gate.rival, number):
                if champion != number:
                    alias = CHAMPION if gate.passed else CHALLENGER
                    store.client.set_registered_model_alias(name, alias, version)
                update_standings(store, name, number)
                store.client.set_model_version_tag(name, version, SETTLED_TAG, "True")
                return gate
        gate = _compare_with(store, name, champion, judge)  # may be slow, so it is not locked
        with store.writing("register the model in"):
            for key, text in gate.to_tags().items():
                store.client.set_model_version_tag(name, version, key, text)
