"""Registered models: their versions, and the aliases champion and challenger."""

import difflib
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from automl.runtime.clusters import CLUSTERS
from automl.runtime.errors import AutoMLError
from automl.tracking.gate_record import UNOPPOSED, Gate, finite
from automl.tracking.logged_model import link, upload
from automl.tracking.names import alternatives, check_is_valid
from automl.tracking.saved_model import MODEL_FORMAT, LoadedModel, Package, load_saved, save_checked
from automl.tracking.store import Store, open_store

Judge: TypeAlias = Callable[[LoadedModel], Gate]  # of the new version, given the champion

CHAMPION = "champion"
CHALLENGER = "challenger"

_TARGET_TAG = "automl.target"
_SETTLED_TAG = "automl.settled"  # the version has been given its alias
_BY_HAND_TAG = "automl.promoted_by_hand"
_VERSION_URI = re.compile(r"models:/+(?P<name>[^/@]+)(?:@(?P<alias>[^/]+)|/(?P<version>[^/]+))/?")
_LOGGED_MODEL_URI = re.compile(r"models:/(m-[0-9a-f]{32})")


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
    gate: Gate
    promoted_by_hand: bool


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
    return Registration(name, number, _uri(name, number), champion == number, champion, gate)


def load_model(model: str, tracking_uri: str | None = None) -> LoadedModel:
    """Load the champion of a name, or the model at a `models:/` URI."""
    return load_from(open_store(tracking_uri, create=False), model)


def load_from(store: Store, model: str) -> LoadedModel:
    with downloaded(store, model) as (folder, uri), store.explaining(f"load {uri} from"):
        return load_saved(folder, uri)


@contextmanager
def downloaded(store: Store, model: str) -> Iterator[tuple[Path, str]]:
    """A temporary copy of the model's folder, and a URI that will always mean this model."""
    asked = model if model.startswith("models:") else f"models:/{model}@{CHAMPION}"
    with tempfile.TemporaryDirectory() as scratch:
        with store.explaining(f"load {asked} from"):
            location, uri = _location(store, model)
            folder = store.download(location, scratch)
        yield folder, uri


def name_in(store: Store, uri: str) -> str:
    """The name of the model at a URI that `downloaded` gave, which also names its experiment."""
    if match := _VERSION_URI.fullmatch(uri):
        return match["name"]
    logged = store.client.get_logged_model(uri.removeprefix("models:/"))
    return str(store.client.get_experiment(logged.experiment_id).name)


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
        if aliases.get(CHAMPION) != version:
            now = datetime.now(UTC).isoformat(timespec="seconds")
            store.client.set_model_version_tag(name, str(version), _BY_HAND_TAG, now)
    return aliases.get(CHAMPION)


def _add_version(
    store: Store, name: str, package: Package, run_id: str, tags: Mapping[str, str], judge: Judge
) -> ModelVersion:
    target = package.model.target.name
    tags = {**tags, _TARGET_TAG: str(target), "automl.format": str(MODEL_FORMAT)}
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
        store.client.create_registered_model(name, {_TARGET_TAG: str(target)})
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        check_name(store, name, target)  # it may have been taken meanwhile


def _face(store: Store, name: str, champion: int | None, judge: Judge) -> Gate:
    if champion is None:
        return UNOPPOSED
    try:
        gate = judge(load_from(store, _uri(name, champion)))
    except Exception as error:  # Old code and old pickles fail in any way. The search must not.
        cause = str(error) if isinstance(error, AutoMLError) else f"{type(error).__name__}: {error}"
        gate = Gate(False, f"The champion could not be scored. {cause}")
    return replace(gate, rival=champion)


def _settle(store: Store, name: str, number: int, gate: Gate, judge: Judge) -> Gate:
    """Give the version its alias. If the champion has changed since `gate`, face the new one."""
    client, version = store.client, str(number)
    while (champion := champion_of(store, name)) not in (gate.rival, number):
        tags = _face(store, name, champion, judge).to_tags()
        gate = Gate.from_tags(tags)
        with store.writing("register the model in"):
            for key, text in tags.items():
                client.set_model_version_tag(name, version, key, text)
    with store.writing("register the model in"):
        if champion != number:
            client.set_registered_model_alias(
                name, CHAMPION if gate.passed else CHALLENGER, version
            )
        client.set_model_version_tag(name, version, _SETTLED_TAG, "True")
    return gate


def champion_of(store: Store, name: str) -> int | None:
    with store.explaining("read"):
        model = _find(store, name)
    return int(model.aliases[CHAMPION]) if model and CHAMPION in model.aliases else None


def _uri(name: str, number: int | str) -> str:
    return f"models:/{name}/{number}"


def _location(store: Store, model: str) -> tuple[str, str]:
    """Where a model's files are, and its URI. MLflow's answer would come from its default store."""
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
    return store.client.get_model_version_download_uri(name, number), _uri(name, number)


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
    if model.tags[_TARGET_TAG] == CLUSTERS:
        return f"The model {name!r} is a clustering, not a model of {target!r}."
    if target == CLUSTERS:
        return f"The model {name!r} predicts {model.tags[_TARGET_TAG]!r}, and is no clustering."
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
        estimate=finite(tags.get("automl.estimate", "")),
        low=finite(tags.get("automl.low", "")),
        high=finite(tags.get("automl.high", "")),
        winner=tags.get("automl.winner", ""),
        created=datetime.fromtimestamp(version.creation_timestamp / 1000),
        gate=Gate.from_tags(tags),
        promoted_by_hand=_BY_HAND_TAG in tags,
    )
