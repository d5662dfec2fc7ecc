"""Names, uploads, lists and downloads registered models, and reads their aliases."""

import difflib
import itertools
import json
import math
import re
import tempfile
import unicodedata
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.tracking.failures import NOT_FOUND, ignoring, reaching
from automl.tracking.store import Store, all_pages

CHAMPION = "champion"
CHALLENGER = "challenger"

TARGET_TAG = "automl.target"
_VERSION_URI = re.compile(r"models:/+(?P<name>[^/@]+)(?:@(?P<alias>[^/]+)|/(?P<version>[^/]+))/?")
_LOGGED_MODEL_URI = re.compile(r"models:/(m-[0-9a-f]{32})")
MAX_LENGTH = 60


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
    tags: Mapping[str, str]


def check_name(store: Store, name: str, target: Hashable) -> None:
    """Refuse a name that is invalid, or that stands for a model of something else."""
    check_is_valid(name)
    with store.explaining("read"):
        conflict = _conflict(store, name, str(target))
        if conflict:
            others = alternatives(name, str(target))
            free = next(other for other in others if not _conflict(store, other, str(target)))
            raise AutoMLError(
                conflict + message(" Choose another name, such as {name!r}.", name=free)
            )


@contextmanager
def downloaded(store: Store, model: str) -> Iterator[tuple[Path, str]]:
    """Yield a temporary copy of a model's folder, and a URI that will always mean this model."""
    asked = model if model.startswith("models:") else f"models:/{model}@{CHAMPION}"
    with tempfile.TemporaryDirectory() as scratch:
        with store.explaining(f"load {asked} from"):
            location, uri = _location(store, model)
            folder = store.download(location, scratch)
        yield folder, uri


def name_in(store: Store, uri: str) -> str:
    """Return the model's name, which is also its experiment's, for a URI from `downloaded`."""
    if match := _VERSION_URI.fullmatch(uri):
        return match["name"]
    logged = store.client.get_logged_model(uri.removeprefix("models:/"))
    return str(store.client.get_experiment(logged.experiment_id).name)


def list_versions(store: Store, name: str | None = None) -> list[Version]:
    """List the versions that searches registered, by name and then oldest first."""
    with store.explaining("read"):
        if name is not None:
            _registered(store, name)
        found = [version for version in _versions(store) if name in (None, version.name)]
        names = {version.name for version in found}
        aliases = {model: aliases_of(store, model) for model in names}
    versions = [_version(version, aliases[version.name]) for version in found]
    return sorted(versions, key=lambda version: (version.name, version.number))


def aliases_of(store: Store, name: str) -> dict[str, int]:
    return {alias: int(number) for alias, number in _registered(store, name).aliases.items()}


def champion_of(store: Store, name: str) -> int | None:
    with store.explaining("read"):
        model = _find(store, name)
    return int(model.aliases[CHAMPION]) if model and CHAMPION in model.aliases else None


def version_uri(name: str, number: int | str) -> str:
    return f"models:/{name}/{number}"


def finite(text: str) -> float | None:
    """Return the number in a tag, or None if it is absent or undefined."""
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _location(store: Store, model: str) -> tuple[str, str]:
    """Return where a model's files are, and its URI. MLflow would ask its default store."""
    if not model.startswith("models:"):
        name, number = model, _version_number(store, _registered(store, model), CHAMPION, None)
    elif match := _VERSION_URI.fullmatch(model):
        name, alias, version = match.groups()
        number = _version_number(store, _registered(store, name), alias, version)
    elif match := _LOGGED_MODEL_URI.fullmatch(model):
        return store.client.get_logged_model(match[1]).artifact_location, model
    else:
        raise AutoMLError(
            f"{model!r} names no model. Give a name, models:/NAME/VERSION or models:/NAME@ALIAS."
        )
    return store.client.get_model_version_download_uri(name, number), version_uri(name, number)


def _version_number(
    store: Store, model: RegisteredModel, alias: str | None, version: str | None
) -> str:
    if "latest" in (alias, version) and model.latest_versions:
        return str(max(int(latest.version) for latest in model.latest_versions))
    if version is not None:
        check_version(store, model.name, version)
        return version
    if alias not in model.aliases:
        raise AutoMLError(
            f"No version of {model.name!r} has the alias {alias!r}. `automl models` lists the "
            "versions, and `automl promote` makes one the champion."
        )
    return str(model.aliases[alias])


def check_version(store: Store, name: str, version: str) -> None:
    numbers = [str(registered.number) for registered in list_versions(store, name)]
    if version not in numbers:
        known = f"Use one of: {', '.join(numbers)}." if numbers else "No search registered one."
        raise AutoMLError(f"The model {name!r} has no version {version} from automl. {known}")


def _conflict(store: Store, name: str, target: str) -> str | None:
    model = _find(store, name)
    if model is None or model.tags.get(TARGET_TAG) == target:
        return None
    if TARGET_TAG not in model.tags:
        return f"The name {name!r} belongs to a registered model that automl did not make."
    return f"The model {name!r} predicts {model.tags[TARGET_TAG]!r}, not {target!r}."


def _find(store: Store, name: str) -> RegisteredModel | None:
    with ignoring(NOT_FOUND, "INVALID_PARAMETER_VALUE"):
        return store.client.get_registered_model(name)
    return None


def _registered(store: Store, name: str) -> RegisteredModel:
    if model := _find(store, name):
        return model
    names = sorted({version.name for version in _versions(store)})
    if nearest := difflib.get_close_matches(name, names, n=1):
        advice = f"Did you mean {nearest[0]!r}?"
    else:
        advice = "`automl models` lists them." if names else "`automl search` registers one."
    raise AutoMLError(f"There is no model {name!r} in {(store.registry or store).place}. {advice}")


def _versions(store: Store) -> Iterator[ModelVersion]:
    ours = f"tags.`{TARGET_TAG}` LIKE '%'"
    return all_pages(store.client.search_model_versions, ours, max_results=1000)


def _version(version: ModelVersion, aliases: Mapping[str, int]) -> Version:
    number, tags = int(version.version), version.tags
    return Version(
        name=version.name,
        number=number,
        aliases=tuple(sorted(alias for alias, held in aliases.items() if held == number)),
        target=tags[TARGET_TAG],
        metric=tags.get("automl.metric", ""),
        estimate=finite(tags.get("automl.estimate", "")),
        low=finite(tags.get("automl.low", "")),
        high=finite(tags.get("automl.high", "")),
        winner=tags.get("automl.winner", ""),
        created=datetime.fromtimestamp(version.creation_timestamp / 1000),
        tags=tags,
    )


def upload(store: Store, name: str, target: Hashable, folder: Path, run_id: str) -> LoggedModel:
    """Log a model's folder. Repeating this finishes an upload that a killed process began."""
    _claim_name(store, name, target)
    client, run = store.client, store.client.get_run(run_id)
    logged = _logged_by(store, run.info.experiment_id, run_id) or client.create_logged_model(
        run.info.experiment_id, "model", source_run_id=run_id
    )
    with reaching(logged.artifact_location):
        client.log_model_artifacts(logged.model_id, str(folder))
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return client.finalize_logged_model(logged.model_id, "READY")


def create_version(
    store: Store, name: str, logged: LoggedModel, tags: dict[str, str], description: str
) -> ModelVersion:
    # Given models:/<id> as the source, a database store looks it up in the process's default store.
    source, run_id = logged.artifact_location, logged.source_run_id
    return store.client.create_model_version(
        name,
        source,
        run_id,
        tags,
        description=description,
        await_creation_for=0,
        model_id=logged.model_id,
    )


def link(store: Store, version: ModelVersion) -> None:
    """Tell the web interface which version the logged model has become."""
    run = store.client.get_run(str(version.run_id)).info
    if logged := _logged_by(store, run.experiment_id, run.run_id):
        versions = json.dumps([{"name": version.name, "version": version.version}])
        store.client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": versions})


def _claim_name(store: Store, name: str, target: Hashable) -> None:
    with ignoring("RESOURCE_ALREADY_EXISTS"):
        store.client.create_registered_model(name, {TARGET_TAG: str(target)})
        return
    check_name(store, name, target)  # it may have been taken meanwhile


def _logged_by(store: Store, experiment_id: str, run_id: str) -> LoggedModel | None:
    found = store.client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'")
    return next(iter(found), None)


def usable_name(stem: str) -> str:
    """Return the nearest valid name to a file's stem. A valid name is returned as it is."""
    kept = "".join(character if _is_allowed(character) else "/" for character in stem)
    name = re.sub(r" */[ /]*", "_", kept.strip("/ .-"))
    return name[:MAX_LENGTH].rstrip(" .-") or "model"


def check_is_valid(name: str) -> None:
    if name != usable_name(name):
        raise AutoMLError(
            f"{name!r} cannot name a model. A name has up to {MAX_LENGTH} letters, digits and "
            "underscores, with spaces, dots or hyphens between them. "
            + message("Try {name!r}.", name=usable_name(name))
        )


def alternatives(name: str, target: str) -> Iterator[str]:
    """Yield valid names for a model of `target`, for when `name` is taken."""
    first = usable_name(f"{name[: MAX_LENGTH // 2]}-{usable_name(target)[: MAX_LENGTH // 3]}")
    yield first
    yield from (f"{first}-{number}" for number in itertools.count(2))


def _is_allowed(character: str) -> bool:
    return character in "_-. " or unicodedata.category(character)[0] in "LMN"
