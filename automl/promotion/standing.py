"""Says whether each version is the champion, and why, where MLflow's pages show it first:
at the top of its description, and in the name and a tag of its search's run."""

import re
from collections.abc import Mapping

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from automl.promotion.version_tags import BY_HAND_TAG, SETTLED_TAG, Gate
from automl.text import number
from automl.tracking.pages import STANDING_TAG, plain
from automl.tracking.registry import champion_of, finite
from automl.tracking.store import Store

CHAMPION, FORMER, REFUSED = "Champion", "Former champion", "Not in use"

_LONGEST = 1_400  # of the 5,000 characters that MLflow keeps of a description
# What was written here before. Whatever a user has written or renamed is left as it is.
_OWN_PARAGRAPH = re.compile(rf"\A({CHAMPION}|{FORMER}|{REFUSED}): .*(\n\n|\Z)")
_OWN_NAME = re.compile(
    rf"search [\d-]+ [\d:]+|(\S+ )?({CHAMPION}|{FORMER}|{REFUSED}), v\d+( \(.*\))?", re.IGNORECASE
)


def update_standings(store: Store, name: str, settling: int | None = None) -> None:
    """Call this under the alias lock. `settling` is the version that has just got its alias."""
    champion = champion_of(store, name)
    for version in store.client.search_model_versions(f"name = '{name}'"):
        if SETTLED_TAG not in version.tags and int(version.version) not in (settling, champion):
            continue
        status, reason = _standing(version.tags, int(version.version) == champion)
        sentence, old = f"{status}: {reason}", version.description or ""
        new = f"{plain(sentence)[:_LONGEST]}\n\n{_OWN_PARAGRAPH.sub('', old)}"[:5_000].strip()
        if new != old.strip():
            _label_run(store, version, status, sentence)
            store.client.update_model_version(name, version.version, new)


def _standing(tags: Mapping[str, str], is_champion: bool) -> tuple[str, str]:
    """The list of versions shows only some 30 characters, so the reason comes in short first."""
    gate, by_hand = Gate.from_tags(tags), BY_HAND_TAG in tags
    rival = f"version {gate.rival}"
    why = gate.reason + (f" It has a {gate.margin()}." if gate.metric else "")
    if is_champion and (by_hand or not gate.passed):
        return CHAMPION, "promoted by hand." + ("" if gate.passed else f" The gate said: {why}")
    if is_champion and gate.rival is None:
        return CHAMPION, "the first version."
    if is_champion:
        return CHAMPION, f"{'beat' if (gate.difference or 0) > 0 else 'replaced'} {rival}. {why}"
    if gate.passed or by_hand:
        return FORMER, "since replaced."
    return REFUSED, f"lost to {rival}. {why}" if gate.metric else f"not compared. {why}"


def _label_run(store: Store, version: ModelVersion, status: str, sentence: str) -> None:
    try:
        run = store.client.get_run(str(version.run_id)).info
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":  # a registry may serve several stores
            return
        raise
    if run.lifecycle_stage != "active":
        return
    store.client.set_tag(run.run_id, STANDING_TAG, sentence, synchronous=True)
    if _OWN_NAME.fullmatch(run.run_name or ""):
        name = f"{status.lower()}, v{version.version}"
        if (score := finite(version.tags.get("automl.estimate", ""))) is not None:
            name = f"{number(score)} {name} ({version.tags['automl.metric']})"
        store.client.update_run(run.run_id, name=name)
