"""Reads searches back from the store, and logs an evaluation as one run beside them."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from mlflow.entities import Run

from automl.runtime.errors import AutoMLError
from automl.tracking import pages
from automl.tracking.failures import reaching
from automl.tracking.mlflow_internals import MLFLOW_RUN_NOTE
from automl.tracking.registry import list_versions, name_in
from automl.tracking.store import Store, all_pages
from automl.tracking.writing import Files, Metrics, RunWriter, experiment_id, find_runs

_EXPERIMENTS_AT_ONCE = 100  # well within what a database takes as the parameters of one query
RECORD_FORMAT = "1"


@dataclass(frozen=True)
class LoggedSearch:
    """A finished search, and the version that it registered."""

    name: str
    version: int
    created: datetime
    run: Run
    tags: Mapping[str, str]  # of the version

    @property
    def metric(self) -> str:
        return str(self.run.data.params["metric"])

    def __str__(self) -> str:
        return f"{self.name!r}, version {self.version} ({self.created:%Y-%m-%d %H:%M})"


@dataclass(frozen=True)
class LeaderboardRow:
    """A trial, as a leaderboard shows it. A score that it does not have is NaN."""

    number: int
    family: str
    origin: str
    state: str
    is_winner: bool
    selection: float
    training: float
    fit_seconds: float
    params: Mapping[str, object]
    error: str | None


def find_search(store: Store, name: str | None, version: int | None) -> LoggedSearch:
    """Find the search that registered `version`, or else the latest of `name` or of all."""
    versions = sorted(list_versions(store, name), key=attrgetter("created"), reverse=True)
    if not versions:
        raise AutoMLError(f"No search has finished in {store.place}. Run `automl search` first.")
    if version is not None:
        name = versions[0].name
        numbers = sorted(entry.number for entry in versions if entry.name == name)
        versions = [entry for entry in versions if (entry.name, entry.number) == (name, version)]
        if not versions:
            raise AutoMLError(
                f"The model {name!r} has no version {version}. "
                f"Use one of: {', '.join(map(str, numbers))}."
            )
    with store.explaining("read"):
        for entry in versions:
            run_id = store.client.get_model_version(entry.name, str(entry.number)).run_id
            run = store.client.get_run(str(run_id))
            if run.info.status == "FINISHED" and run.info.lifecycle_stage == "active":
                return LoggedSearch(entry.name, entry.number, entry.created, run, entry.tags)
    raise AutoMLError(
        f"The search that made version {versions[0].number} of {versions[0].name!r} has not "
        "finished, or its run was deleted. Run it again, or restore the run in MLflow."
    )


def read_artifact(store: Store, search: LoggedSearch, name: str) -> bytes:
    with (
        store.explaining(f"read {name} of {search} from"),
        reaching(search.run.info.artifact_uri),
        tempfile.TemporaryDirectory() as folder,
    ):
        logged = store.client.list_artifacts(search.run.info.run_id)
        if all(artifact.path != name for artifact in logged):
            raise AutoMLError(
                f"The run of {search} has no {name} among its artifacts. "
                "`automl ui` shows those that it has."
            )
        return store.download(f"{search.run.info.artifact_uri}/{name}", folder).read_bytes()


def read_leaderboard(store: Store, search: LoggedSearch, study: str) -> list[LeaderboardRow]:
    """Return the trials of one of the search's studies, in no order."""
    info = search.run.info

    def find(role: str, condition: str = "") -> list[Run]:
        own = f"tags.`automl.search` = '{info.run_id}' and tags.`automl.role` = '{role}'"
        with store.explaining("read"):
            return find_runs(store, info.experiment_id, own + condition)

    studies = {run.data.tags["automl.study"]: run for run in find("study")}
    if study not in studies:  # which also keeps the user's text out of the query below
        known = ", ".join(sorted(studies, key=lambda name: (len(name), name)))
        raise AutoMLError(f"The search of {search} has no study {study!r}. Use one of: {known}.")
    winner = studies[study].data.params.get("winner")
    trials = find("trial", f" and tags.`automl.study` = '{study}'")
    return [_row(run, search.metric, winner) for run in trials]


def _row(run: Run, metric: str, winner: str | None) -> LeaderboardRow:
    tags, metrics = run.data.tags, run.data.metrics
    number, family = int(tags["automl.number"]), tags["automl.family"]
    return LeaderboardRow(
        number=number,
        family=family,
        origin=tags["automl.origin"],
        state=tags["automl.state"],
        is_winner=winner == f"{family} #{number}",
        selection=metrics.get(f"selection_{metric}", math.nan),
        training=metrics.get(f"training_{metric}", math.nan),
        fit_seconds=metrics.get("fit_seconds", math.nan),
        params={name: _typed(text) for name, text in sorted(run.data.params.items())},
        error=tags.get("automl.error"),
    )


def _typed(text: str) -> str | float:
    """Read a fraction as a number, so that it can be rounded. MLflow keeps parameters as text."""
    try:
        return text if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return text


@dataclass(frozen=True)
class SearchRun:
    experiment_id: str
    run_id: str
    token: str  # which its checkpoint holds too
    started: datetime
    is_open: bool


def experiment_names(store: Store) -> dict[str, str]:
    """Return each experiment's name by its id. A search's experiment is named as its model is."""
    experiments = all_pages(store.client.search_experiments)
    return {experiment.experiment_id: experiment.name for experiment in experiments}


def search_runs(store: Store, experiments: list[str], *, only_open: bool) -> Iterator[SearchRun]:
    condition = "tags.`automl.token` LIKE '%'" + " and attributes.status = 'RUNNING'" * only_open
    for at in range(0, len(experiments), _EXPERIMENTS_AT_ONCE):
        batch = experiments[at : at + _EXPERIMENTS_AT_ONCE]
        for run in all_pages(store.client.search_runs, batch, condition):
            yield SearchRun(
                run.info.experiment_id,
                run.info.run_id,
                run.data.tags["automl.token"],
                datetime.fromtimestamp(run.info.start_time / 1000),
                is_open=run.info.status == "RUNNING",
            )


def last_activity(store: Store, search: SearchRun) -> datetime:
    """Return when a search's latest trial started, or else when the search itself did."""
    own = f"tags.`automl.search` = '{search.run_id}'"
    for run in store.client.search_runs([search.experiment_id], own, max_results=1):  # newest first
        return datetime.fromtimestamp(run.info.start_time / 1000)
    return search.started


def log_evaluation(
    store: Store,
    model_uri: str,
    *,
    summary: str,
    retrain: bool,
    params: Mapping[str, object],
    metrics: Metrics,
    files: Callable[[str], Files],
) -> str:
    """Log an evaluation, and return the id of its run. `files` is called with that id."""
    tags = {
        "automl.role": "evaluation",
        "automl.format": RECORD_FORMAT,
        "automl.model_uri": model_uri,
        "automl.retrain": str(retrain).lower(),
        MLFLOW_RUN_NOTE: pages.plain(summary),
    }
    name = f"evaluation {time.strftime('%Y-%m-%d %H:%M:%S')}{' (retrain)' * retrain}"
    with store.writing():
        experiment = experiment_id(store, name_in(store, model_uri))
        run = RunWriter.start(store, experiment, name, tags, time.time())
        try:
            run.write(metrics=metrics, params=params, files=files(run.info.run_id))
        except Exception:
            with suppress(Exception):  # the first error is the one to report
                run.end("FAILED")
            raise
        run.end("FINISHED")
    return str(run.info.run_id)
