"""Writes one run, within MLflow's limits. Writing the same thing twice changes nothing."""

import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mlflow.entities import LifecycleStage, Metric, Param, Run, RunInfo, RunTag
from mlflow.exceptions import MlflowException

from automl.tracking.artifact_stores import reaching
from automl.tracking.mlflow_internals import (
    MAX_PARAM_VAL_LENGTH,
    MAX_TAG_VAL_LENGTH,
    LocalArtifactRepository,
    get_artifact_repository,
)
from automl.tracking.store import ARTIFACTS, Store

Files = Mapping[str, str | bytes]
Metrics = Mapping[str, float | Sequence[float]]  # several values are steps, counted from 1


@dataclass(frozen=True)
class RunWriter:
    """Times are seconds since the epoch, and a NaN metric is undefined and left out."""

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
                [Param(k, str(v)[:MAX_PARAM_VAL_LENGTH]) for k, v in (params or {}).items()],
                [RunTag(key, value) for key, value in _truncated(tags or {}).items()],
                synchronous=True,
            )
        if files:
            with reaching(self.info.artifact_uri):
                _log_files(self.store, self.info, files)

    def write_step(self, key: str, value: float, moment: float) -> None:
        """The step is the run's age in seconds, so that MLflow's charts draw it against time."""
        step = max(_millis(moment) - self.info.start_time, 0) // 1000
        point = Metric(key, value, _millis(moment), step)
        self.store.client.log_batch(self.info.run_id, [point], synchronous=True)

    def end(self, status: str, ended: float | None = None) -> None:
        self.store.client.set_terminated(self.info.run_id, status, _millis(ended or time.time()))


def find_runs(store: Store, experiment: str, condition: str) -> Iterator[Run]:
    token = None
    while True:
        page = store.client.search_runs([experiment], condition, page_token=token)
        yield from page
        if not (token := page.token):
            return


def experiment_id(store: Store, name: str) -> str:
    """The id of the experiment `name`, which is created if need be."""
    client = store.client
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage == LifecycleStage.ACTIVE:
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
        _write_files(Path(repository.artifact_dir), files)  # a tenth of the cost of log_artifacts
        return
    with tempfile.TemporaryDirectory() as folder:
        _write_files(Path(folder), files)
        store.patiently(repository.log_artifacts, folder)


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _points(metrics: Metrics, timestamp: int) -> Iterator[Metric]:
    for key, values in metrics.items():
        for step, value in enumerate(values, 1) if isinstance(values, Sequence) else [(0, values)]:
            if math.isfinite(value):
                yield Metric(key, float(value), timestamp, step)


def _truncated(tags: Mapping[str, str]) -> dict[str, str]:
    """Cut to MLflow's limit, which it would otherwise warn about."""
    return {key: str(value)[:MAX_TAG_VAL_LENGTH] for key, value in tags.items()}


def _millis(seconds: float) -> int:
    return round(seconds * 1000)
