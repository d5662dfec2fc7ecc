"""Records a search as MLflow runs: one for the search, a child a study, a grandchild a trial."""

import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import LifecycleStage, Metric, Param, RunInfo, RunTag
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH, MAX_TAG_VAL_LENGTH

from automl.tracking import pages
from automl.tracking.environment import environment
from automl.tracking.journal import write_ahead_log
from automl.tracking.registry import Registration
from automl.tracking.store import ARTIFACTS, Store

RECORD_FORMAT = "1"

Files = Mapping[str, str | bytes]


@dataclass(frozen=True)
class TrialEntry:
    """A finished trial. Times are seconds since the epoch, and a NaN metric is undefined."""

    study: str
    number: int
    family: str
    origin: str
    state: str  # complete, pruned or failed
    params: Mapping[str, object]
    metrics: Mapping[str, float]
    files: Mapping[str, str]  # the artifact's name, and its text
    error: str | None
    started: float
    ended: float


class SearchLog:
    """The runs of one search. `start_search` makes it, and closes whatever it leaves open."""

    def __init__(self, store: Store, run: RunInfo) -> None:
        self._store = store
        self._run = run
        self._studies: dict[str, RunInfo] = {}

    @property
    def run_id(self) -> str:
        return self._run.run_id

    @property
    def experiment_id(self) -> str:
        return self._run.experiment_id

    def log_trial(self, entry: TrialEntry) -> str:
        """Record a trial under its study, and return its run id."""
        tags = {
            "automl.role": "trial",
            "automl.study": entry.study,
            "automl.family": entry.family,
            "automl.origin": entry.origin,
            "automl.state": entry.state,
        }
        if entry.error:
            tags["automl.error"] = entry.error
            tags[MLFLOW_RUN_NOTE] = pages.plain(f"Failed: {entry.error}")
        state = "" if entry.state == "complete" else f" ({entry.state})"
        name = f"{entry.family} #{entry.number} in {entry.study}{state}"
        with self._store.writing():
            run = self._start(name, self._study(entry.study, entry.started), tags, entry.started)
            self._write(run, _points(entry.metrics), entry.params, {}, entry.files)
            self._end(run.run_id, "FAILED" if entry.state == "failed" else "FINISHED", entry.ended)
        return run.run_id

    def close_study(
        self,
        study: str,
        *,
        metrics: Mapping[str, float],
        params: Mapping[str, object],
        files: Files,
    ) -> None:
        with self._store.writing():
            run = self._study(study, time.time())
            self._write(run, _points(metrics), params, {}, files)
            self._end(run.run_id, "FINISHED", time.time())

    def log_results(
        self,
        *,
        metrics: Mapping[str, float],
        fold_metrics: Mapping[str, Sequence[float]],
        tags: Mapping[str, str],
        files: Files,
    ) -> None:
        """Add to the search's own run. The score of outer fold i, counted from 1, is step i."""
        points = _points(metrics)
        for key, scores in fold_metrics.items():
            # A key's last step is what MLflow shows for it, so the mean must not share its key.
            fold_key = f"fold_{key}" if key in metrics else key
            for step, score in enumerate(scores, start=1):
                points += _points({fold_key: score}, step)
        with self._store.writing():
            self._write(self._run, points, {}, tags, files)

    def describe(
        self,
        *,
        headline: str,
        winner_run_id: str,
        registration: Registration,
        ranking_key: str,
        higher_is_better: bool,
    ) -> None:
        """Put the headline and the links that a reader wants first on the search's page."""
        metric = ranking_key.removeprefix("selection_")
        ranking, trials = pages.trial_views(
            self.run_id, registration.version, metric, higher_is_better=higher_is_better
        )
        links = {
            "Winning trial": pages.run_page(self.experiment_id, winner_run_id),
            f"Model version {registration.version}": pages.version_page(
                registration.name, registration.version
            ),
            "Ranking of the final study": pages.view_page(self.experiment_id, ranking.key),
            "All trials": pages.view_page(self.experiment_id, trials.key),
        }
        menu = " · ".join(f"[{label}]({page})" for label, page in links.items())
        note = f"{menu}\n\n{pages.plain(headline)}"
        with self._store.writing():
            for view in (pages.searches_view(metric), ranking, trials):
                tag = view.experiment_tag(created=self._run.start_time)
                self._store.client.set_experiment_tag(self.experiment_id, *tag)
            self._write(self._run, [], {}, {MLFLOW_RUN_NOTE: note}, {})

    def close(self, status: str) -> None:
        # The store is asked, since a trial's run stays open too if writing it failed halfway.
        still_open = f"tags.`automl.search` = '{self.run_id}' and attributes.status = 'RUNNING'"
        with self._store.writing():
            runs = self._store.client.search_runs([self.experiment_id], still_open)
            for run_id in (*(run.info.run_id for run in runs), self.run_id):
                self._end(run_id, status, time.time())

    def _study(self, study: str, started: float) -> RunInfo:
        if study not in self._studies:
            tags = {"automl.role": "study", "automl.study": study}
            self._studies[study] = self._start(f"study {study}", self._run, tags, started)
        return self._studies[study]

    def _start(
        self, name: str, parent: RunInfo, tags: Mapping[str, str], started: float
    ) -> RunInfo:
        # Tags are cheapest when they come with the run: a later batch is one more transaction.
        tags = {**tags, MLFLOW_PARENT_RUN_ID: parent.run_id, "automl.search": self.run_id}
        client = self._store.client
        return client.create_run(self.experiment_id, _millis(started), _fitted(tags), name).info

    def _write(
        self,
        run: RunInfo,
        metrics: Sequence[Metric],
        params: Mapping[str, object],
        tags: Mapping[str, str],
        files: Files,
    ) -> None:
        self._store.client.log_batch(
            run.run_id,
            metrics,
            _params(params),
            [RunTag(key, value) for key, value in _fitted(tags).items()],
            synchronous=True,
        )
        if files:
            _log_files(self._store, run, files)

    def _end(self, run_id: str, status: str, ended: float) -> None:
        with environment(MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true"):
            self._store.client.set_terminated(run_id, status, _millis(ended))


@contextmanager
def start_search(
    store: Store, name: str, *, params: Mapping[str, object], tags: Mapping[str, str]
) -> Iterator[SearchLog]:
    """Open a search's run in the experiment `name`. However the block ends, no run stays open."""
    tags = {**tags, "automl.role": "search", "automl.format": RECORD_FORMAT}
    run_name = f"search {time.strftime('%Y-%m-%d %H:%M:%S')}"
    with write_ahead_log(store):
        log = None
        try:
            with store.writing():
                run = store.client.create_run(
                    _experiment(store, name), None, _fitted(tags), run_name
                )
                log = SearchLog(store, run.info)
                store.client.log_batch(log.run_id, params=_params(params), synchronous=True)
            yield log
        except BaseException as error:
            if log:
                with suppress(Exception):  # the first error is the one to report
                    log.close("FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        log.close("FINISHED")


def _experiment(store: Store, name: str) -> str:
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
        repository.log_artifacts(folder)


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _points(metrics: Mapping[str, float], step: int = 0) -> list[Metric]:
    now = _millis(time.time())
    return [
        Metric(key, float(value), now, step)
        for key, value in metrics.items()
        if math.isfinite(value)
    ]


def _params(params: Mapping[str, object]) -> list[Param]:
    return [Param(key, str(value)[:MAX_PARAM_VAL_LENGTH]) for key, value in params.items()]


def _fitted(tags: Mapping[str, str]) -> dict[str, str]:
    """Cut to MLflow's limit, which it would otherwise warn about."""
    return {key: str(value)[:MAX_TAG_VAL_LENGTH] for key, value in tags.items()}


def _millis(seconds: float) -> int:
    return round(seconds * 1000)
