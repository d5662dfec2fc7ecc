"""Registered models: their versions, and the aliases champion and challenger."""

import difflib
import json
import math
import re
import tempfile
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from automl.runtime.errors import AutoMLError
from automl.tracking.environment import environment
from automl.tracking.names import alternatives, check_is_valid
from automl.tracking.saved_model import MODEL_FORMAT, LoadedModel, load_saved, save_checked
from automl.tracking.store import Store, open_store

if TYPE_CHECKING:
    from automl.runtime.model import Model

CHAMPION = "champion"
CHALLENGER = "challenger"

_TARGET_TAG = "automl.target"
_VERSION_URI = re.compile(r"models:/+(?P<name>[^/@]+)(?:@(?P<alias>[^/]+)|/(?P<version>[^/]+))/?")
_LOGGED_MODEL_URI = re.compile(r"models:/(m-[0-9a-f]{32})")


@dataclass(frozen=True)
class Gate:
    """Whether a new version takes the alias champion, and why."""

    passed: bool
    reason: str  # whole sentences
    rival: int | None = None  # the version that was champion; None for the first
    rows: int = 0  # on which the two were compared
    metric: str | None = None
    difference: float | None = None  # positive where the new version is better, whatever the metric
    low: float | None = None  # the difference's 95% interval
    high: float | None = None


UNOPPOSED = Gate(True, "There was no champion to compare it with.")


@dataclass(frozen=True)
class Registration:
    name: str
    version: int
    model_uri: str
    promoted: bool  # whether this version is now the champion
    champion_version: int
    gate: Gate = UNOPPOSED


@dataclass(frozen=True)
class Version:
    """A registered version, as `automl models` lists it. None is an undefined number."""

    name: str
    number: int
    aliases: tuple[str, ...]
    target: str
    metric: str
    estimate: float | None
    low: float | None
    high: float | None
    winner: str
    created: datetime


def check_name(store: Store, name: str, target: Hashable) -> None:
    """Refuse a name that is invalid, or that stands for a model of something else."""
    check_is_valid(name)
    with store.explaining("read"):
        conflict = _conflict(store, name, str(target))
        if conflict:
            others = alternatives(name, str(target))
            free = next(other for other in others if not _conflict(store, other, str(target)))
            raise AutoMLError(f"{conflict} Choose another name, such as --name {free!r}.")


def register(
    store: Store,
    name: str,
    model: "Model",
    *,
    run_id: str,
    libraries: Sequence[str],
    sample: pd.DataFrame,
    tags: Mapping[str, str],
) -> Registration:
    """Give the model a version, once a saved copy has predicted `sample` as the model does.

    `libraries` are the import names of what the model needs beside scikit-learn.
    """
    target_tag = {_TARGET_TAG: str(model.target.name)}
    tags = {**tags, **target_tag, "automl.format": str(MODEL_FORMAT)}
    with store.writing("register the model in"), tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        save_checked(model, folder, run_id=run_id, libraries=libraries, sample=sample)
        try:
            store.client.create_registered_model(name, target_tag)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            check_name(store, name, model.target.name)  # it may have been taken meanwhile
        version = _add_version(store, name, _upload(store, folder, run_id), tags)
        champion = int(_registered(store, name).aliases.get(CHAMPION, version))
        alias = CHAMPION if champion == version else CHALLENGER
        store.client.set_registered_model_alias(name, alias, str(version))
    return Registration(name, version, f"models:/{name}/{version}", champion == version, champion)


def load_model(model: str, tracking_uri: str | None = None) -> LoadedModel:
    """Load the champion of a name, or the model at a `models:/` URI."""
    store = open_store(tracking_uri, create=False)
    uri = model if model.startswith("models:") else f"models:/{model}@{CHAMPION}"
    quiet = environment(MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false")
    with store.explaining(f"load {uri} from"), quiet, tempfile.TemporaryDirectory() as scratch:
        location = _location(store, model)
        folder = download_artifacts(location, dst_path=scratch, tracking_uri=store.uri)
        return load_saved(Path(folder), uri)


def list_versions(store: Store, name: str | None = None) -> list[Version]:
    """The versions that searches registered, by name and then oldest first."""
    with store.explaining("read"):
        if name is not None:
            _registered(store, name)
        found = [version for version in _versions(store) if name in (None, version.name)]
        aliases = {each: _registered(store, each).aliases for each in {v.name for v in found}}
    versions = [_version(version, aliases[version.name]) for version in found]
    return sorted(versions, key=lambda version: (version.name, version.number))


def promote(store: Store, name: str, version: int) -> int | None:
    """Make `version` the champion, and return the version that was."""
    with store.writing():
        aliases = {alias: int(held) for alias, held in _registered(store, name).aliases.items()}
        _check_version(store, name, str(version))
        store.client.set_registered_model_alias(name, CHAMPION, str(version))
        if aliases.get(CHALLENGER) == version:
            store.client.delete_registered_model_alias(name, CHALLENGER)
    return aliases.get(CHAMPION)


def _upload(store: Store, folder: Path, run_id: str) -> LoggedModel:
    client = store.client
    experiment_id = client.get_run(run_id).info.experiment_id
    logged = client.create_logged_model(experiment_id, "model", source_run_id=run_id)
    client.log_model_artifacts(logged.model_id, str(folder))
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return client.finalize_logged_model(logged.model_id, "READY")


def _add_version(store: Store, name: str, logged: LoggedModel, tags: Mapping[str, str]) -> int:
    # Given models:/<id> as the source, a database store looks it up in the process's default store.
    source, run_id = logged.artifact_location, logged.source_run_id
    created = store.client.create_model_version(
        name, source, run_id, dict(tags), await_creation_for=0, model_id=logged.model_id
    )
    link = json.dumps([{"name": name, "version": created.version}])  # read by the web interface
    store.client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": link})
    return int(created.version)


def _location(store: Store, model: str) -> str:
    """Where a model's files are. MLflow's own answer would come from its default store."""
    if not model.startswith("models:"):
        name, number = model, _version_number(store, _registered(store, model), CHAMPION, None)
    elif match := _VERSION_URI.fullmatch(model):
        name, alias, version = match.groups()
        number = _version_number(store, _registered(store, name), alias, version)
    elif match := _LOGGED_MODEL_URI.fullmatch(model):
        return store.client.get_logged_model(match[1]).artifact_location
    else:
        raise AutoMLError(
            f"{model!r} names no model. Give a name, models:/NAME/VERSION or models:/NAME@ALIAS."
        )
    return store.client.get_model_version_download_uri(name, number)


def _version_number(
    store: Store, model: RegisteredModel, alias: str | None, version: str | None
) -> str:
    if "latest" in (alias, version) and model.latest_versions:
        return str(max(int(latest.version) for latest in model.latest_versions))
    if version is not None:
        _check_version(store, model.name, version)
        return version
    if alias not in model.aliases:
        raise AutoMLError(
            f"No version of {model.name!r} has the alias {alias!r}. `automl models` lists the "
            "versions, and `automl promote` makes one the champion."
        )
    return str(model.aliases[alias])


def _check_version(store: Store, name: str, version: str) -> None:
    numbers = [str(each.number) for each in list_versions(store, name)]
    if version not in numbers:
        known = f"Use one of: {', '.join(numbers)}." if numbers else "No search registered one."
        raise AutoMLError(f"The model {name!r} has no version {version} from automl. {known}")


def _conflict(store: Store, name: str, target: str) -> str | None:
    model = _find(store, name)
    if model is None or model.tags.get(_TARGET_TAG) == target:
        return None
    if _TARGET_TAG not in model.tags:
        return f"The name {name!r} belongs to a registered model that automl did not make."
    return f"The model {name!r} predicts {model.tags[_TARGET_TAG]!r}, not {target!r}."


def _find(store: Store, name: str) -> RegisteredModel | None:
    try:
        return store.client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise


def _registered(store: Store, name: str) -> RegisteredModel:
    if model := _find(store, name):
        return model
    names = sorted({version.name for version in _versions(store)})
    if nearest := difflib.get_close_matches(name, names, n=1):
        advice = f"Did you mean {nearest[0]!r}?"
    else:
        advice = "`automl models` lists them." if names else "`automl search` registers one."
    raise AutoMLError(f"There is no model {name!r} in {store.place}. {advice}")


def _versions(store: Store) -> Iterator[ModelVersion]:
    token = None
    while True:
        page = store.client.search_model_versions(
            f"tags.`{_TARGET_TAG}` LIKE '%'", max_results=1000, page_token=token
        )
        yield from page
        if not (token := page.token):
            return


def _version(version: ModelVersion, aliases: Mapping[str, str]) -> Version:
    number, tags = int(version.version), version.tags
    return Version(
        name=version.name,
        number=number,
        aliases=tuple(sorted(alias for alias, held in aliases.items() if int(held) == number)),
        target=tags[_TARGET_TAG],
        metric=tags.get("automl.metric", ""),
        estimate=_number(tags.get("automl.estimate", "")),
        low=_number(tags.get("automl.low", "")),
        high=_number(tags.get("automl.high", "")),
        winner=tags.get("automl.winner", ""),
        created=datetime.fromtimestamp(version.creation_timestamp / 1000),
    )


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
