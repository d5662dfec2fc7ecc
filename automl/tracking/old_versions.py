"""Finds and deletes the registered versions that nothing refers to any more."""

import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from automl.tracking.alias_lock import alias_lock
from automl.tracking.mlflow_internals import get_artifact_repository
from automl.tracking.registry import Version, aliases_of, list_versions
from automl.tracking.search_runs import all_pages
from automl.tracking.store import Store

_NO_STAGE = (None, "", "None", "Archived")


@dataclass(frozen=True)
class OldVersion:
    name: str
    number: int
    location: str  # of its files
    model_id: str  # of the logged model that they belong to
    size: int  # of its files, in bytes


def find_old_versions(store: Store, name: str | None, keep: int) -> list[OldVersion]:
    """All but the newest `keep` of each model, and but those that are in use.

    A version is in use if it has an alias or a stage, if its search is still running, or if it
    has been copied to another registered model, since the copy shares its files.
    """
    by_name = defaultdict[str, list[Version]](list)
    for version in list_versions(store, name):
        by_name[version.name].append(version)
    older = [each for versions in by_name.values() for each in versions[::-1][keep:][::-1]]
    if not older:
        return []
    found = []
    with store.explaining("read"):
        registered = list(all_pages(store.client.search_model_versions))
        sharing = Counter(key for each in registered for key in (each.run_id, each.source))
        unused = {
            (each.name, int(each.version)): each
            for each in registered
            if each.current_stage in _NO_STAGE and sharing[each.run_id] == sharing[each.source] == 1
        }
        for version in older:
            each = unused.get((version.name, version.number))
            if each and not version.aliases and (logged := _logged_model(store, each)):
                size = _size(store, each.source)
                found.append(OldVersion(version.name, version.number, each.source, logged, size))
    return found


def delete_version(store: Store, version: OldVersion) -> bool:
    """Delete it and its files, unless it has been given an alias since it was found."""
    with alias_lock(store, version.name, uuid.uuid4().hex), store.writing():
        if version.number in aliases_of(store, version.name).values():
            return False
        store.client.delete_model_version(version.name, str(version.number))
        store.client.delete_logged_model(version.model_id)
        files = get_artifact_repository(version.location, tracking_uri=store.uri)
        store.patiently(files.delete_artifacts)
    return True


def _logged_model(store: Store, version: ModelVersion) -> str | None:
    """The id of the model that holds its files, if a search in this store made it and has ended."""
    try:
        run = store.client.get_run(str(version.run_id))
        outputs = run.outputs.model_outputs if run.outputs else []
        logged = [store.client.get_logged_model(output.model_id) for output in outputs]
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise
    own = (each.model_id for each in logged if each.artifact_location == version.source)
    return None if run.info.status == "RUNNING" else next(own, None)


def _size(store: Store, location: str, folder: str | None = None) -> int:
    files = get_artifact_repository(location, tracking_uri=store.uri)
    return sum(
        _size(store, location, each.path) if each.is_dir else each.file_size or 0
        for each in store.patiently(files.list_artifacts, folder)
    )
