"""Finds and deletes the registered versions that nothing refers to any more."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from mlflow.entities.model_registry import ModelVersion

from automl.tracking.alias_lock import alias_lock
from automl.tracking.failures import NOT_FOUND, ignoring
from automl.tracking.mlflow_internals import get_artifact_repository
from automl.tracking.registry import Version, aliases_of, list_versions
from automl.tracking.store import Store, all_pages

_NO_STAGE = (None, "", "None", "Archived")
_ID = re.compile(r"(?:m-)?[0-9a-f]{32}")  # of a logged model, or of a run


@dataclass(frozen=True)
class OldVersion:
    name: str
    number: int
    location: str  # of its files
    model_id: str  # of the logged model that they belong to
    size: int  # of its files, in bytes


def find_old_versions(store: Store, name: str | None, keep: int) -> list[OldVersion]:
    """List the versions that are neither among the newest `keep` of their model nor in use.

    A version is in use if it has an alias or a stage, if its search is still running, or if any
    other version of any model refers to its files or to its run.
    """
    by_name = defaultdict[str, list[Version]](list)
    for version in list_versions(store, name):
        by_name[version.name].append(version)
    older = [old for versions in by_name.values() for old in versions[::-1][keep:][::-1]]
    if not older:
        return []
    found = []
    with store.explaining("read"):
        registered = list(all_pages(store.client.search_model_versions))
        references = Counter(key for other in registered for key in _referred_ids(store, other))
        unstaged = {
            (other.name, int(other.version)): other
            for other in registered
            if other.current_stage in _NO_STAGE
        }
        for version in older:
            entry = unstaged.get((version.name, version.number))
            if not entry or version.aliases or not (logged := _logged_model(store, entry)):
                continue
            if references[logged] == references[entry.run_id] == 1:
                size = _size(store, entry.source)
                found.append(OldVersion(version.name, version.number, entry.source, logged, size))
    return found


def delete_version(store: Store, version: OldVersion) -> bool:
    """Delete a version and its files, unless it has been given an alias since it was found."""
    with alias_lock(store, version.name), store.writing():
        if version.number in aliases_of(store, version.name).values():
            return False
        store.client.delete_model_version(version.name, str(version.number))
        store.client.delete_logged_model(version.model_id)
        files = get_artifact_repository(version.location, tracking_uri=store.uri)
        store.patiently(files.delete_artifacts)
    return True


def _referred_ids(store: Store, version: ModelVersion) -> set[str]:
    """Return the ids of the runs and logged models that a version depends on.

    One folder can be named by a path, a URL, `runs:/ID` or `models:/ID`, but each holds its id.
    Only a source such as `models:/churn/1` does not, and the registry knows where that leads.
    """
    places = [version.run_id, version.model_id, version.source]
    if str(version.source).startswith("models:"):
        places.append(store.client.get_model_version_download_uri(version.name, version.version))
    return {key for place in places for key in _ID.findall(place or "")}


def _logged_model(store: Store, version: ModelVersion) -> str | None:
    """Return the id of the model that holds a version's files, if an ended search here made it."""
    with ignoring(NOT_FOUND):
        run = store.client.get_run(version.run_id) if version.run_id else None
        if run and run.outputs and run.info.status != "RUNNING":
            for output in run.outputs.model_outputs:
                model = store.client.get_logged_model(output.model_id)
                # A store from elsewhere could name any folder on this machine as a model's.
                is_own_folder = model.artifact_location.endswith(f"/{model.model_id}/artifacts")
                if is_own_folder and model.artifact_location == version.source:
                    return model.model_id
    return None


def _size(store: Store, location: str, folder: str | None = None) -> int:
    repository = get_artifact_repository(location, tracking_uri=store.uri)
    return sum(
        _size(store, location, file.path) if file.is_dir else file.file_size or 0
        for file in store.patiently(repository.list_artifacts, folder)
    )
