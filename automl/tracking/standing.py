"""Writes whether a version is the champion, and why, where MLflow's pages show it first: at the
top of its description, and in the name and a tag of its search's run. A study's winning trial is
tagged as such.
"""

import re
from collections.abc import Iterable
from enum import StrEnum

from mlflow.entities import RunInfo
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from automl.text import number
from automl.tracking.mlflow_internals import MLFLOW_PARENT_RUN_ID
from automl.tracking.pages import RESULT_TAG, STANDING_TAG, WARNING, plain
from automl.tracking.registry import finite
from automl.tracking.store import Store
from automl.tracking.writing import find_runs


class Status(StrEnum):
    CHAMPION = "Champion"
    FORMER = "Former champion"
    REFUSED = "Not in use"


_MAX_DESCRIPTION_LENGTH, _MAX_STANDING_LENGTH = 5_000, 1_400  # the first is MLflow's limit
# What was written here before. Whatever a user has written or renamed is left as it is.
_STATUS = "|".join(Status)
_OPENING = re.compile(
    rf"\A(?P<warnings>(?:{re.escape(WARNING)}.*\n\n)*)(?:(?:{_STATUS}): .*(?:\n\n|\Z))?"
)
_OWN_NAME = re.compile(rf"search [\d-]+ [\d:]+|(\S+ )?({_STATUS.lower()}), v\d+( \(.*\))?")


def show_standing(store: Store, version: ModelVersion, status: Status, reason: str) -> bool:
    """Write the standing below any warnings, and return whether it has changed."""
    sentence, old = f"{status}: {reason}", version.description or ""
    paragraph = plain(sentence)[:_MAX_STANDING_LENGTH]
    new = _OPENING.sub(lambda opening: f"{opening['warnings']}{paragraph}\n\n", old).strip()
    if new == old.strip():
        return False
    _label_run(store, version, status, sentence)
    if len(new) <= max(_MAX_DESCRIPTION_LENGTH, len(old)):  # or a user's long text would be cut
        store.client.update_model_version(version.name, version.version, new)
    return True


def mark_winner(store: Store, trials: Iterable[RunInfo], winner: str) -> None:
    """Tag the trial that is titled `winner`, and untag one that an interrupted attempt chose."""
    for trial in trials:
        if f" {winner} in " in f" {trial.run_name}":
            study = store.client.get_run(trial.run_id).data.tags[MLFLOW_PARENT_RUN_ID]
            marked = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{study}' and tags.`{RESULT_TAG}` = 'winner'"
            for run in list(find_runs(store, trial.experiment_id, marked)):
                store.client.delete_tag(run.info.run_id, RESULT_TAG)
            store.client.set_tag(trial.run_id, RESULT_TAG, "winner", synchronous=True)


def _label_run(store: Store, version: ModelVersion, status: Status, sentence: str) -> None:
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
