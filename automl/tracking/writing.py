"""Writes one run, within MLflow's limits. Writing the same thing twice changes nothing."""

import json
import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from mlflow import entities
from mlflow.entities import Metric, Param, Run, RunInfo, RunTag
from mlflow.exceptions import MlflowException

from automl.runtime.cells import shorten
from automl.tracking.failures import reaching
from automl.tracking.mlflow_internals import (
    MAX_PARAM_VAL_LENGTH,
    MAX_TAG_VAL_LENGTH,
    LocalArtifactRepository,
    get_artifact_repository,
)
from automl.tracking.store import ARTIFACTS, Store, all_pages

Files = Mapping[str, str | bytes]
Metrics = Mapping[str, float | Sequence[float]]  # several values are steps, counted from 1

_DIGEST_LENGTH = 32  # MLflow keeps up to 36 characters
_MAX_COLUMNS = 1_000  # with shortened names, these fit the megabyte that MLflow allows a schema


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    digest: str
    rows: int
    columns: Mapping[str, str]  # each one's type, as MLflow names it


@dataclass(frozen=True)
class RunWriter:
    """Writes one run. Times are seconds since the epoch, and a NaN metric is left out."""

    store: Store
    info: RunInfo

    @classmethod
    def start(
        cls, store: Store, experiment: str, name: str, tags: Mapping[str, str], started: float
    ) -> Self:
        # Tags are cheapest when they come with the run: a later batch is one more transaction.
        run = store.client.create_run(experiment, _millis(started), _truncated(tags), name)
        return cls(store, run.info)

    def write(
        self,
        *,
        metrics: Metrics | None = None,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, str] | None = None,
        files: Files | None = None,
    ) -> None:
        if metrics or params or tags:
            self.store.client.log_batch(
                self.info.run_id,
                list(_points(metrics or {}, self.info.start_time)),
                [Param(*item) for item in _truncated(params, MAX_PARAM_VAL_LENGTH).items()],
                [RunTag(*item) for item in _truncated(tags).items()],
                synchronous=True,
            )
        if files:
            with reaching(self.info.artifact_uri):
                _log_files(self.store, self.info, files)

    def write_step(self, key: str, value: float, moment: float) -> None:
        """Log a point whose step is the run's age in seconds, so that charts show time."""
        step = max(_millis(moment) - self.info.start_time, 0) // 1000
        point = Metric(key, value, _millis(moment), step)
        self.store.client.log_batch(self.info.run_id, [point], synchronous=True)

    def write_dataset(self, dataset: DatasetRecord) -> None:
        """Record the table that the run learned from, without any cell's value.

        `mlflow.data.from_pandas` would guess the types again, from the cells.
        """
        columns = islice(dataset.columns.items(), _MAX_COLUMNS)
        specs = [{"name": shorten(name), "type": kind, "required": False} for name, kind in columns]
        profile = {"num_rows": dataset.rows, "num_elements": dataset.rows * len(dataset.columns)}
        entity = entities.Dataset(
            shorten(dataset.name, 250),
            dataset.digest[:_DIGEST_LENGTH],
            source_type="code",
            source=json.dumps({"tags": {}}),
            schema=json.dumps({"mlflow_colspec": specs}),
            profile=json.dumps(profile),
        )
        context = entities.InputTag("mlflow.data.context", "training")
        self.store.client.log_inputs(self.info.run_id, [entities.DatasetInput(entity, [context])])

    def end(self, status: str, ended: float | None = None) -> None:
        self.store.client.set_terminated(self.info.run_id, status, _millis(ended or time.time()))


def find_runs(store: Store, experiment: str, condition: str) -> list[Run]:
    return list(all_pages(store.client.search_runs, [experiment], condition))


def experiment_id(store: Store, name: str) -> str:
    """Return the id of the experiment `name`, which is created if need be."""
    client = store.client
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage == entities.LifecycleStage.ACTIVE:
        return found.experiment_id
    if found:
        # A deleted experiment still holds its name, and only an active one can be renamed.
        client.restore_experiment(found.experiment_id)
        client.rename_experiment(found.experiment_id, f"{name} (deleted {found.experiment_id})")
        client.delete_experiment(found.experiment_id)
    # MLflow would put a local store's artifacts under the current folder, wherever the store is.
    location = (store.file.parent / ARTIFACTS / name).as_uri() if store.file else None
    kind = {"mlflow.experimentKind": "custom_model_development"}
    try:
        return client.create_experiment(name, location, kind)
    except MlflowException:
        if created := client.get_experiment_by_name(name):  # by a search beside this one
            return created.experiment_id
        raise


def _log_files(store: Store, run: RunInfo, files: Files) -> None:
    repository = get_artifact_repository(run.artifact_uri, tracking_uri=store.uri)
    if isinstance(repository, LocalArtifactRepository):
        write_files(Path(repository.artifact_dir), files)  # a tenth of the cost of log_artifacts
        return
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), files)
        store.patiently(repository.log_artifacts, folder)


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _points(metrics: Metrics, timestamp: int) -> Iterator[Metric]:
    for key, values in metrics.items():
        for step, value in enumerate(values, 1) if isinstance(values, Sequence) else [(0, values)]:
            if math.isfinite(value):
                yield Metric(key, float(value), timestamp, step)


def _truncated(
    values: Mapping[str, object] | None, limit: int = MAX_TAG_VAL_LENGTH
) -> dict[str, str]:
    """Cut each value to MLflow's limit, which it would otherwise warn about."""
    return {key: str(value)[:limit] for key, value in (values or {}).items()}


def _millis(seconds: float) -> int:
    return round(seconds * 1000)
