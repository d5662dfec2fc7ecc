"""What the run of a search and the run of a clustering both record."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Protocol, TypeVar

import optuna
import pandas as pd

import automl
from automl.data.table import FeatureTable
from automl.data.writing import csv_text
from automl.execution.jobs import derive_seed
from automl.execution.versions import installed_versions, learner_versions
from automl.messages import for_command, option
from automl.recording.progress import BestScore
from automl.serving.inputs import inputs_of
from automl.spaces.tunable import Tunable
from automl.tracking.datasets import Dataset
from automl.tracking.runs import SearchLog, TrialEntry
from automl.tuning.optuna_records import as_journal
from automl.tuning.trials import State, Trial

Description = tuple[dict[str, float], dict[str, str]]  # a trial's metrics, and its files


class _Scored(Protocol):
    @property
    def score(self) -> float: ...


R = TypeVar("R", bound=_Scored)


def identity_from(
    table: FeatureTable, options: Mapping[str, object], families: Mapping[str, Tunable]
) -> dict[str, str]:
    """All that must be the same for one search to resume another."""
    if "space" in options:  # what the file says, and not where it lies
        options = {**options, "space": _spaces_json(families)}
    if embedder := table.schema.embedder:  # likewise
        options = {**options, "embeddings": embedder.digest}
    return {
        "the data": table.digest,
        **{option(key): str(value) for key, value in options.items()},
        # Other versions would neither load the fits nor repeat them.
        **{f"the version of {name}": each for name, each in learner_versions().items()},
    }


def search_tags(table: FeatureTable) -> dict[str, str]:
    text = "\n".join(map(for_command, table.warnings))
    warnings = {"automl.warnings": text} if text else {}
    return {"automl.data_sha256": table.digest, "automl.version": automl.__version__, **warnings}


def dataset_of(table: FeatureTable, name: str, target: Mapping[str, str]) -> Dataset:
    """`name` stands in for that of a file. `target` has its column and type, if there is one."""
    types = {each.name: each.mlflow_type for each in inputs_of(table.schema.columns)}
    return Dataset(table.name or name, table.digest, len(table.features), {**target, **types})


def log_trial(
    log: SearchLog,
    study: str,
    trial: Trial[R],
    scores: object,
    describe: Callable[[R], Description],
    best: BestScore,
) -> None:
    """Log a trial, unless an interrupted attempt has already logged it with these `scores`."""
    seed = derive_seed(trial.family, trial.params, trial.state.value, scores, trial.error)
    is_replayed = log.has_trial(study, trial.number, fingerprint := f"{seed:08x}")
    score = trial.result.score if trial.result and trial.state is State.COMPLETE else math.nan
    best.update(study, score, is_replayed=is_replayed)
    if is_replayed:
        return
    metrics, files = describe(trial.result) if trial.result else ({}, {})
    entry = TrialEntry(
        study=study,
        number=trial.number,
        family=trial.family,
        origin=trial.origin.value,
        state=trial.state.value,
        params=trial.params,
        metrics=metrics,
        files=files,
        error=trial.error,
        started=trial.started,
        ended=trial.ended,
        fingerprint=fingerprint,
        score=score,
    )
    log.log_trial(entry)


def close_study(
    log: SearchLog, study: optuna.Study, winner: str, metrics: Mapping[str, float]
) -> None:
    params = {"winner": winner, "trials": len(study.get_trials(deepcopy=False))}
    files = {"optuna.log": as_journal(study)}
    log.close_study(study.study_name, metrics=metrics, params=params, files=files)


def input_files(table: FeatureTable, families: Mapping[str, Tunable]) -> dict[str, str]:
    """How the columns were read, what was searched, and with which libraries."""
    return {
        "columns.csv": csv_text(pd.DataFrame(table.readings).astype(str)),
        "search_spaces.json": _spaces_json(families),
        "versions.json": json.dumps(installed_versions(), indent=1),
    }


def _spaces_json(families: Mapping[str, Tunable]) -> str:
    plain = {family: asdict(each.space) for family, each in families.items()}
    return json.dumps(plain, indent=1, default=sorted)
