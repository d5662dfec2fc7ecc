"""Records a search as MLflow runs: one for the search, with its studies and their trials nested."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from mlflow.entities import Run

from automl.text import number
from automl.tracking import pages
from automl.tracking.journal import write_ahead_log
from automl.tracking.mlflow_internals import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE
from automl.tracking.store import Store
from automl.tracking.writing import DatasetRecord, Files, RunWriter, experiment_id, find_runs

RECORD_FORMAT = "1"
SERVER_WRITERS = 8  # trials in flight to a server. SQLite takes one writer at a time.
MAX_PENDING = 64  # trials that wait to be written: a second or two of work at the search's end

_TOKEN = "automl.token"
_FINGERPRINT = "automl.fingerprint"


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
    fingerprint: str = ""  # differs if a resumed search has another trial or result at this place
    score: float = math.nan  # by which a complete trial is ranked


class SearchLog:
    """The runs of one search. `start_search` makes it, and closes whatever it leaves open.

    Trials are written in the background, so a store holds up no fit until it is far behind.
    `earlier` are the runs of an interrupted attempt, which are completed and never made again. But
    a failed fit that now succeeds changes its trial, and may change later ones: their earlier runs
    are deleted.
    """

    def __init__(self, store: Store, run: RunWriter, earlier: Sequence[Run] = ()) -> None:
        self._store = store
        self._run = run
        self._children = {_place(child): RunWriter(store, child.info) for child in earlier}
        # The earlier trials that this attempt has not come to yet.
        self._earlier = {_place(child): child for child in earlier if _place(child)[1] is not None}
        self._writers = ThreadPoolExecutor(1 if store.file else SERVER_WRITERS, "automl-log")
        self._pending: deque[Future[float]] = deque()
        self._study_lock = threading.Lock()
        self._progress: dict[str, float] = {}  # the latest value of each key
        self.seconds = 0.0  # that writing trials has taken from the search

    @property
    def run_id(self) -> str:
        return self._run.info.run_id

    @property
    def experiment_id(self) -> str:
        return self._run.info.experiment_id

    def has_trial(self, study: str, number: int, fingerprint: str = "") -> bool:
        """Tell whether an interrupted attempt has recorded this trial whole. Ask only once."""
        if (run := self._earlier.pop((study, str(number)), None)) is None:
            return False
        if run.data.tags.get(_FINGERPRINT, "") != fingerprint:
            self._delete(run)
            return False
        return bool(run.info.status == "FINISHED")

    def log_trial(self, entry: TrialEntry) -> None:
        """Record a trial under its study. A failure to do so is raised by a later call."""
        self._earlier.pop((entry.study, str(entry.number)), None)
        while self._pending and (self._pending[0].done() or len(self._pending) >= MAX_PENDING):
            self.seconds += self._pending.popleft().result()
        self._pending.append(self._writers.submit(self._write_trial, entry))

    def log_progress(self, key: str, value: float, *, is_replayed: bool) -> None:
        """Add a point to a metric of the search's run, unless an earlier attempt has done so."""
        self._progress[key] = value
        if not is_replayed:
            self._pending.append(self._writers.submit(self._write_step, key, value, time.time()))

    def trial_run_id(self, study: str, number: int) -> str:
        self._wait_for_writes()
        return self._children[study, str(number)].info.run_id

    def add_to_trial(self, study: str, number: int, files: Files) -> None:
        self._wait_for_writes()
        with self._store.writing():
            self._children[study, str(number)].write(files=files)

    def close_study(
        self,
        study: str,
        *,
        metrics: Mapping[str, float],
        params: Mapping[str, object],
        files: Files,
    ) -> None:
        self._wait_for_writes()
        for place in [place for place in self._earlier if place[0] == study]:
            self._delete(self._earlier.pop(place))
        with self._store.writing():
            run = self._study(study, time.time())
            run.write(metrics=metrics, params=params, files=files)
            self._mark_winner(study, str(params.get("winner")))
            run.end("FINISHED")

    def log_results(
        self,
        *,
        metrics: Mapping[str, float],
        fold_metrics: Mapping[str, Sequence[float]],
        tags: Mapping[str, str],
        files: Files,
    ) -> None:
        """Add to the search's own run. The score of outer fold i, counted from 1, is step i."""
        # A key's last step is what MLflow shows for it, so the mean must not share its key.
        folds = {
            f"fold_{key}" if key in metrics else key: list(scores)
            for key, scores in fold_metrics.items()
        }
        with self._store.writing():
            self._run.write(metrics={**metrics, **folds}, tags=tags, files=files)

    def log_files(self, files: Files) -> None:
        with self._store.writing():
            self._run.write(files=files)

    def describe(
        self,
        *,
        headline: str,
        winner_run_id: str,
        name: str,
        version: int,
        score_key: str,
        ranking_key: str,
        higher_is_better: bool,
        leaks: Sequence[str] = (),
    ) -> None:
        """Put the headline and the links that a reader wants first on the search's page."""
        metric = ranking_key.removeprefix("selection_")
        ranking, trials = pages.trial_views(
            self.run_id, version, metric, higher_is_better=higher_is_better
        )
        links = {
            "Report": pages.artifact_page(self.experiment_id, self.run_id, "report.html"),
            "Winning trial": pages.run_page(self.experiment_id, winner_run_id),
            f"Model version {version}": pages.version_page(name, version),
            "Ranking of the final study": pages.view_page(self.experiment_id, ranking.key),
            "All trials": pages.view_page(self.experiment_id, trials.key),
        }
        note = pages.search_note(links, headline, leaks)
        with self._store.writing():
            for view in (pages.searches_view(score_key), ranking, trials):
                tag = view.experiment_tag(created=self._run.info.start_time)
                self._store.client.set_experiment_tag(self.experiment_id, *tag)
            self._run.write(tags={MLFLOW_RUN_NOTE: note})

    def close(self, status: str) -> None:
        if status == "FINISHED":
            for key, value in self._progress.items():  # so that each line runs to the end
                self.log_progress(key, value, is_replayed=False)
            self._wait_for_writes()
        self._writers.shutdown(cancel_futures=not self._store.file)  # a server may be far behind
        # The store is asked, since a trial's run stays open too if writing it failed halfway.
        with self._store.writing():
            for run in self._find("attributes.status = 'RUNNING'"):
                RunWriter(self._store, run.info).end(status)
            self._run.end(status)

    def _mark_winner(self, study: str, winner: str) -> None:
        """Tag the trial that is titled `winner`, and untag one that an earlier attempt chose."""
        client, tag = self._store.client, pages.RESULT_TAG
        marked = f"tags.`automl.study` = '{study}' and tags.`{tag}` = 'winner'"
        for place, trial in self._children.items():
            if place[0] == study and f" {winner} in " in f" {trial.info.run_name}":
                for run in self._find(marked):
                    client.delete_tag(run.info.run_id, tag)
                client.set_tag(trial.info.run_id, tag, "winner", synchronous=True)

    def _find(self, condition: str) -> list[Run]:
        own = f"tags.`automl.search` = '{self.run_id}'"
        return find_runs(self._store, self.experiment_id, f"{own} and {condition}")

    def _delete(self, run: Run) -> None:
        """Mark a trial's run as deleted. MLflow can still show it."""
        self._wait_for_writes()
        writer = self._children.pop(_place(run))
        with self._store.writing():
            if run.info.status == "RUNNING":
                writer.end("KILLED")
            self._store.client.delete_run(run.info.run_id)

    def _wait_for_writes(self) -> None:
        started = time.perf_counter()
        done = sum(future.result() for future in self._pending if future.done())
        while self._pending:
            self._pending.popleft().result()
        self.seconds += done + time.perf_counter() - started

    def _write_step(self, key: str, value: float, moment: float) -> float:
        started = time.thread_time()
        with self._store.writing():
            self._run.write_step(key, value, moment)
        return time.thread_time() - started

    def _write_trial(self, entry: TrialEntry) -> float:
        """Write a trial's run, and return its processor time, since waiting costs nothing."""
        started = time.thread_time()
        tags = {
            "automl.role": "trial",
            "automl.study": entry.study,
            "automl.number": str(entry.number),
            "automl.family": entry.family,
            "automl.origin": entry.origin,
            "automl.state": entry.state,
        }
        if entry.fingerprint:
            tags[_FINGERPRINT] = entry.fingerprint
        if entry.error:
            tags["automl.error"] = entry.error
            tags[MLFLOW_RUN_NOTE] = pages.plain(f"Failed: {entry.error}")
        state = "" if entry.state == "complete" else f" ({entry.state})"
        name = f"{entry.family} #{entry.number} in {entry.study}{state}"
        if math.isfinite(entry.score):  # first, since the name is the one column that always shows
            name = f"{number(entry.score)} {name}"
        with self._store.writing():
            study = self._study(entry.study, entry.started)
            run = self._child(name, study, tags, entry.started)
            run.write(metrics=entry.metrics, params=entry.params, files=entry.files)
            run.end("FAILED" if entry.state == "failed" else "FINISHED", entry.ended)
        return time.thread_time() - started

    def _study(self, study: str, started: float) -> RunWriter:
        with self._study_lock:
            tags = {"automl.role": "study", "automl.study": study}
            return self._child(f"study {study}", self._run, tags, started)

    def _child(
        self, name: str, parent: RunWriter, tags: Mapping[str, str], started: float
    ) -> RunWriter:
        place = tags["automl.study"], tags.get("automl.number")
        if place not in self._children:
            tags = {**tags, MLFLOW_PARENT_RUN_ID: parent.info.run_id, "automl.search": self.run_id}
            self._children[place] = RunWriter.start(
                self._store, self.experiment_id, name, tags, started
            )
        return self._children[place]


def _place(run: Run) -> tuple[str, str | None]:
    return run.data.tags["automl.study"], run.data.tags.get("automl.number")


@contextmanager
def start_search(
    store: Store,
    name: str,
    *,
    params: Mapping[str, object],
    tags: Mapping[str, str],
    token: str | None = None,
    dataset: DatasetRecord | None = None,
    files: Files | None = None,
) -> Iterator[SearchLog]:
    """Open a search's run in the experiment `name`, or reopen the one that was started with this
    `token`. However the block ends, no run stays open.

    The `files` are written at once, so an artifact store that cannot be used costs no fit.
    """
    tags = {**tags, "automl.role": "search", "automl.format": RECORD_FORMAT}
    with store.held_in_place(), write_ahead_log(store):
        log = None
        try:
            with store.writing():
                run, known = _open(store, experiment_id(store, name), tags, token)
                children = f"tags.`automl.search` = '{run.info.run_id}'"
                earlier = find_runs(store, run.info.experiment_id, children) if known else []
                log = SearchLog(store, run, earlier)
                _write_params(run, params, known)
                run.write(files=files)
                if dataset:
                    run.write_dataset(dataset)
            yield log
            log.close("FINISHED")
        except BaseException as error:
            if log:
                with suppress(Exception):  # the first error is the one to report
                    log.close("FAILED" if isinstance(error, Exception) else "KILLED")
            raise


def close_abandoned(store: Store, name: str, token: str) -> None:
    """End the runs that a killed search has left open."""
    with store.writing():
        run = _started_with(store, experiment_id(store, name), token)
        if run and run.info.status == "RUNNING":
            SearchLog(store, RunWriter(store, run.info)).close("KILLED")


def _open(
    store: Store, experiment: str, tags: Mapping[str, str], token: str | None
) -> tuple[RunWriter, Mapping[str, str]]:
    """Open the search's run, and return it with the parameters that it has already."""
    if token and (run := _started_with(store, experiment, token)):
        store.client.update_run(run.info.run_id, status="RUNNING")
        return RunWriter(store, run.info), run.data.params
    name, mark = f"search {time.strftime('%Y-%m-%d %H:%M:%S')}", {_TOKEN: token} if token else {}
    return RunWriter.start(store, experiment, name, {**tags, **mark}, time.time()), {}


def _write_params(run: RunWriter, params: Mapping[str, object], known: Mapping[str, str]) -> None:
    """Write new parameters. MLflow never changes one, so a resume's changes go into a tag."""
    changed = [
        f"{key}={new}" for key, new in params.items() if known.get(key, str(new)) != str(new)
    ]
    run.write(
        params={key: value for key, value in params.items() if key not in known},
        tags={"automl.resumed": ", ".join(changed) or "with the same settings"} if known else {},
    )


def _started_with(store: Store, experiment: str, token: str) -> Run | None:
    return next(iter(find_runs(store, experiment, f"tags.`{_TOKEN}` = '{token}'")), None)
