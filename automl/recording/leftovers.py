"""Finds and removes what searches leave behind: checkpoints, and the open runs of killed ones."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path

from automl.recording.resuming import checkpoint_paths, history_path
from automl.runtime.errors import AutoMLError
from automl.tracking.runs import close_abandoned
from automl.tracking.searches import SearchRun, experiment_names, last_activity, search_runs
from automl.tracking.store import Store
from automl.tuning.checkpoint_file import CheckpointFile, CheckpointInUse

# A search on another machine shows that it lives only by logging trials. No fit takes this long.
MAX_SILENCE = timedelta(days=1)


class SearchState(StrEnum):
    RUNNING = "running"
    UNKNOWN = "running elsewhere, or killed"  # its run is open, and its checkpoint is not here
    ABANDONED = "stopped"  # as above, but silent for too long
    RESUMABLE = "stopped, can be resumed"
    FINISHED = "finished, can be extended"


@dataclass(frozen=True)
class Leftover:
    """A search that has an open run, a checkpoint, or both."""

    name: str
    state: SearchState
    started: datetime
    token: str
    is_open: bool  # MLflow shows its run as RUNNING
    checkpoint: Path | None = None
    size: int = 0  # of the checkpoint, in bytes

    @property
    def may_be_running(self) -> bool:
        return self.state in (SearchState.RUNNING, SearchState.UNKNOWN)


def find_leftovers(store: Store, name: str | None = None) -> list[Leftover]:
    """List the leftovers of one name or of all, by name and then oldest first."""
    with store.explaining("read"):
        experiments = experiment_names(store)
        names = {key: model for key, model in experiments.items() if name in (None, model)}
        open_in = {run.experiment_id for run in search_runs(store, list(names), only_open=True)}
        found = [
            leftover
            for experiment, model in names.items()
            if (paths := _files(store, model)) or experiment in open_in
            for leftover in _leftovers(store, model, experiment, paths)
        ]
    return sorted(found, key=lambda leftover: (leftover.name, leftover.started))


def remove(store: Store, leftover: Leftover) -> bool:
    """End a search's runs and delete its checkpoint, unless it has been resumed meanwhile."""
    if leftover.checkpoint is None:
        close_abandoned(store, leftover.name, leftover.token)
        return True
    if not leftover.checkpoint.exists():
        return False
    with suppress(CheckpointInUse), closing(CheckpointFile(leftover.checkpoint, timeout=0)) as file:
        if file.token != leftover.token:  # a later search has put its own here
            return False
        if leftover.is_open:
            close_abandoned(store, leftover.name, leftover.token)
        file.discard()
        return True
    return False


def _files(store: Store, name: str) -> set[Path]:
    history = history_path(store, name)
    return checkpoint_paths(store, name) | ({history} if history.exists() else set())


def _leftovers(store: Store, name: str, experiment: str, paths: set[Path]) -> Iterator[Leftover]:
    idle: dict[Path, str] = {}  # the token of each checkpoint that no process holds
    any_in_use = False
    for path in paths:
        try:
            with closing(CheckpointFile(path, timeout=0)) as file:
                idle[path] = file.token
        except CheckpointInUse:
            any_in_use = True
        except AutoMLError:
            continue  # another user's, damaged, or from a newer automl

    runs = {run.token: run for run in search_runs(store, [experiment], only_open=not idle)}
    for path, token in idle.items():
        run, stat = runs.pop(token, None), path.stat()
        is_history = path == history_path(store, name)
        if is_history and any_in_use:  # a running extension could not be resumed without it
            continue
        state = SearchState.FINISHED if is_history else SearchState.RESUMABLE
        started = run.started if run else datetime.fromtimestamp(stat.st_mtime)
        yield Leftover(name, state, started, token, bool(run and run.is_open), path, stat.st_size)
    for run in runs.values():
        if run.is_open:
            state = SearchState.RUNNING if any_in_use else _state_without_checkpoint(store, run)
            yield Leftover(name, state, run.started, run.token, is_open=True)


def _state_without_checkpoint(store: Store, run: SearchRun) -> SearchState:
    is_silent = datetime.now() - last_activity(store, run) > MAX_SILENCE
    return SearchState.ABANDONED if is_silent else SearchState.UNKNOWN
