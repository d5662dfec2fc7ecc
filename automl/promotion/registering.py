"""Registers a winner as a version, and moves the alias champion: by the gate, or by hand."""

import tempfile
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from automl.clustering.planning import METRIC
from automl.clustering.result import Clustering
from automl.data.leakage import leaks_among
from automl.data.rare_levels import without_rare_levels
from automl.data.training_profile import PROFILE_FILE, ReferenceScore, TrainingProfile
from automl.monitoring.fingerprints import FINGERPRINTS_FILE, RowFingerprints
from automl.monitoring.own_metric import own_metric_files
from automl.monitoring.slicing import slice_files
from automl.promotion.comparison import outer_folds
from automl.promotion.decision import judge
from automl.promotion.description import describe_version
from automl.promotion.old_records import warned_in_run
from automl.promotion.standing import update_standings
from automl.promotion.version_tags import BY_HAND_TAG, SETTLED_TAG, UNOPPOSED, Gate, Registration
from automl.runtime.errors import AutoMLError
from automl.serving.loading import MODEL_FORMAT, LoadedModel, load_from
from automl.serving.saving import Package, save_checked
from automl.tracking.alias_lock import alias_lock
from automl.tracking.registry import (
    CHALLENGER,
    CHAMPION,
    TARGET_TAG,
    aliases_of,
    champion_of,
    check_version,
    create_version,
    link,
    upload,
    version_uri,
)
from automl.tracking.store import Store
from automl.tuning.finished import FinishedSearch

RENUMBERED = (
    "A new clustering numbers its clusters anew, so it never replaces the champion by itself."
)
Judge: TypeAlias = Callable[[LoadedModel], Gate]  # of the new version, given the champion


def register_winner(store: Store, name: str, run_id: str, search: FinishedSearch) -> Registration:
    """Register the model and apply the gate. Safe to repeat after an interruption."""
    table, plan, winner = search.table, search.plan, search.winner
    estimate = search.performance.estimate
    tags = {
        "automl.metric": plan.metric.name,
        "automl.estimate": str(estimate.value),
        "automl.low": str(estimate.low),
        "automl.high": str(estimate.high),
        "automl.winner": winner.family,
        **({"automl.monotone": ", ".join(plan.monotone.arguments)} if plan.monotone else {}),
    }
    families = {member.family: plan.families[member.family] for member in winner.members}
    package = Package(
        search.model,
        table.sample,
        libraries=sorted({each for family in families.values() for each in family.libraries}),
        rows_kept_by=sorted(key for key, family in families.items() if family.keeps_rows),
        files=describe_training(search),
    )

    def gate(champion: LoadedModel) -> Gate:
        return judge(champion, search, partial(warned_in_run, store, name, champion))

    leaks = leaks_among(table.warnings)
    return register(store, name, package, run_id=run_id, tags=tags, judge=gate, leaks=leaks)


def register_clustering(
    store: Store, name: str, run_id: str, clustering: Clustering
) -> Registration:
    table, found = clustering.plan.table, clustering.found
    tags = {
        "automl.task": "clustering",
        "automl.metric": METRIC,
        "automl.estimate": str(clustering.outcome.quality.score if found else 0.0),
        "automl.winner": clustering.best.family if found else "no clusters",
    }
    files = {PROFILE_FILE: TrainingProfile.of(table.features).to_bytes()}
    package = Package(
        clustering.model, table.sample, rows_kept_by=clustering.rows_kept_by, files=files
    )
    gate = Gate(False, RENUMBERED).with_override()
    return register(store, name, package, run_id=run_id, tags=tags, judge=lambda champion: gate)


def describe_training(search: FinishedSearch) -> dict[str, bytes]:
    """The files with which new rows, and later versions, are compared with this model."""
    table, plan = search.table, search.plan
    (metric, estimate), excerpt, groups = (
        search.performance.bundled,
        table.excerpt,
        plan.data.groups,
    )
    group, weight = (
        None if each is None else str(each) for each in (excerpt.group, excerpt.weight)
    )
    figures = (estimate.value, estimate.low, estimate.high)
    time = None if (at := plan.data.time_column) is None else str(table.schema.names[at])
    reference = ReferenceScore(metric.name, *figures, group, weight, sorted(excerpt.missing), time)
    profile = TrainingProfile.of(table.features, groups, reference, table.target_column)
    fingerprints = RowFingerprints.of(without_rare_levels(table), plan.data, outer_folds(search))
    return {
        PROFILE_FILE: profile.to_bytes(),
        FINGERPRINTS_FILE: fingerprints.to_bytes(),
        **slice_files(table.slices),
        **own_metric_files(plan.metric, search.performance.estimate),
    }


def register(
    store: Store,
    name: str,
    package: Package,
    *,
    run_id: str,
    tags: Mapping[str, str],
    judge: Judge,
    leaks: Sequence[str] = (),
) -> Registration:
    """Give the model a version, once a saved copy has predicted as the model does, and an alias.

    A run has one version. Called again for it, this does only what is still to be done.
    """
    with store.explaining("register the model in"):
        found = store.client.search_model_versions(f"run_id = '{run_id}'")
        if version := next((each for each in found if each.name == name), None):
            gate = Gate.from_tags(version.tags)
        else:
            version, gate = _add_version(store, name, package, run_id, tags, judge, leaks)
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
    with alias_lock(store, name, uuid.uuid4().hex), store.writing():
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
    store: Store,
    name: str,
    package: Package,
    run_id: str,
    tags: Mapping[str, str],
    judge: Judge,
    leaks: Sequence[str],
) -> tuple[Any, Gate]:
    target = package.target
    tags = {**tags, TARGET_TAG: target, "automl.format": str(MODEL_FORMAT)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        save_checked(package, folder, run_id)
        with store.writing("register the model in"):
            logged = upload(store, name, target, folder, run_id)
    gate = _compare_with(store, name, champion_of(store, name), judge)
    tags |= {key: text for key, text in gate.to_tags().items() if text}
    with store.writing("register the model in"):
        description = describe_version(package, tags, leaks)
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
