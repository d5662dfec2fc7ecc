"""Finds the interrupted search that a command resumes, and cleans up after a finished one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import automl
from automl.messages import parameter_of, sentences
from automl.recording.checkpoints import checkpoint_path, checkpoint_paths
from automl.runtime.errors import AutoMLError
from automl.spaces.tunable import Tunable
from automl.tracking.runs import close_abandoned
from automl.tracking.store import Store
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.checkpoint_file import FORMAT, CheckpointFile

HOW_TO_RESUME = "The finished fits are kept. Run the same command again to resume."
VERSION = "the version of automl"

Identity = Mapping[str, str]  # the data and the settings, by the names that users know


@dataclass(frozen=True)
class _Unfinished:
    path: Path
    token: str
    identity: Identity


def with_version(identity: Identity) -> dict[str, str]:
    return {**identity, VERSION: f"{automl.__version__}, checkpoint format {FORMAT}"}


@contextmanager
def open_checkpoint(
    store: Store,
    name: str,
    identity: Identity,
    learners: Mapping[str, Tunable],
    started: float,
    note: Callable[[str], None],
    keep: Callable[[Checkpoint, CheckpointFile], None] | None = None,
) -> Iterator[Checkpoint]:
    """The checkpoint of the interrupted search that has this identity, or else a new one.

    When the search has finished, its file is removed, unless `keep` has moved it away.
    """
    identity = with_version(identity)
    path = checkpoint_path(store, name, identity)
    with closing(CheckpointFile(path, 1.0, learners)) as file:
        checkpoint = Checkpoint(file, started)
        checkpoint.identity.set(identity)
        others = list(_unfinished(checkpoint_paths(store, name) - {path}))
        if checkpoint.spent:
            note(f"Resuming the search that stopped after {checkpoint.spent:.0f} s.")
        for other in others:
            close_abandoned(store, name, other.token)
            if not checkpoint.spent:
                note(_why_not_resumed(name, other.identity, identity))
        with _kept_if_interrupted(checkpoint, file):
            yield checkpoint
        for other in others:
            with suppress(AutoMLError):  # it has been resumed meanwhile
                CheckpointFile(other.path, timeout=0).discard()
        if keep:
            keep(checkpoint, file)
        file.discard()


@contextmanager
def _kept_if_interrupted(checkpoint: Checkpoint, file: CheckpointFile) -> Iterator[None]:
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if checkpoint.setup_seconds.get() is None:  # it was refused before its first fit
            file.discard()
        elif checkpoint.has_fits:
            error.add_note(HOW_TO_RESUME)
        raise


def _unfinished(paths: set[Path]) -> Iterator[_Unfinished]:
    """The interrupted searches among these checkpoints. A running one is locked, and skipped."""
    for path in sorted(paths):
        with suppress(AutoMLError), closing(CheckpointFile(path, timeout=0)) as file:
            if file.token:
                yield _Unfinished(path, file.token, file.identity)


def _why_not_resumed(name: str, theirs: Identity, ours: Identity) -> str:
    if theirs.get(VERSION) != ours[VERSION]:
        return (
            f"Starting again: the unfinished search for {name!r} is from another version of "
            "automl, whose fits this one cannot use. Its logged runs are closed and kept."
        )
    changed = [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]
    return (
        f"Starting a new search: the unfinished one for {name!r} "
        + differs_in(changed)
        + " That one can be resumed until this one ends."
    )


def differs_in(keys: Sequence[str]) -> str:
    """The end of a sentence that lists these keys of an identity, with options as parameters."""
    *others, last = (parameter_of(key) if key.startswith("--") else key for key in keys)
    return sentences(["differs in", *(each + "," for each in others), last + "."])
