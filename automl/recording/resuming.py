"""Opens a search's checkpoint, which may resume an interrupted search or extend a finished one."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import automl
from automl.messages import message, option, parameter_of, sentences
from automl.runtime.errors import AutoMLError
from automl.spaces.tunable import Tunable
from automl.tracking.runs import close_abandoned
from automl.tracking.store import ARTIFACTS, Store
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.checkpoint_file import FORMAT, CheckpointFile

WAIT_SECONDS = 10.0  # for another extension to finish copying the same history

HOW_TO_RESUME = "The finished fits are kept. Run the same command again to resume."
VERSION = "the version of automl"

Identity = Mapping[str, str]  # the data and the settings, by the names that users know
FOLDER = ".automl"
HISTORY_FOLDER = ".fits"


def nothing_to_extend(name: str) -> AutoMLError:
    return AutoMLError(
        f"There is no finished search for {name!r} whose fits are kept here. "
        + message("Check {name} and {tracking_uri}, or leave out {extend}.")
    )


@contextmanager
def open_extensible(
    store: Store,
    name: str,
    identity: Identity,
    learners: Mapping[str, Tunable],
    extend: bool,
    started: float,
    note: Callable[[str], None],
) -> Iterator[Checkpoint]:
    """Open the checkpoint of the interrupted search that has this identity, or else a new one.

    When the search has finished, its checkpoint is kept as the history of `name`. With `extend`,
    a new checkpoint starts from that history.
    """
    identity = {**identity, VERSION: f"{automl.__version__}, checkpoint format {FORMAT}"}
    history = history_path(store, name)
    if extend:
        if not history.exists():
            raise nothing_to_extend(name)
        with closing(CheckpointFile(history, WAIT_SECONDS)) as earlier:
            _check_is_same_search(name, earlier, identity)
            identity = {**identity, option("extend"): earlier.token}
    path = checkpoint_path(store, name, identity)
    with closing(CheckpointFile(path, 1.0, learners)) as file:
        checkpoint = Checkpoint(file, started)
        checkpoint.identity.set(identity)
        others = list(_interrupted(checkpoint_paths(store, name) - {path}))
        if checkpoint.spent:
            note(f"Resuming the search that stopped after {checkpoint.spent:.0f} s.")
        for _, token, theirs in others:
            close_abandoned(store, name, token)
            if not checkpoint.spent:
                note(_why_not_resumed(name, theirs, identity))
        with _kept_if_interrupted(checkpoint, file):
            if extend and not checkpoint.inherited.get():
                with closing(CheckpointFile(history, WAIT_SECONDS, learners)) as earlier:
                    trials = checkpoint.inherit(earlier).trials
                note(f"Extending the latest search for {name!r}, from its {trials} trials.")
            yield checkpoint
        for other, *_ in others:
            with suppress(AutoMLError):  # it has been resumed meanwhile
                CheckpointFile(other, timeout=0).discard()
        _keep(history, checkpoint, file)
        file.discard()


def _interrupted(paths: set[Path]) -> Iterator[tuple[Path, str, Identity]]:
    """Yield each checkpoint's path, token and identity, unless a running search has it locked."""
    for path in sorted(paths):
        with suppress(AutoMLError), closing(CheckpointFile(path, timeout=0)) as file:
            if file.token:
                yield path, file.token, file.identity


def _check_is_same_search(name: str, earlier: CheckpointFile, identity: Identity) -> None:
    """Refuse a search that differs in more than its length. Folds may be left unstated."""
    theirs, ours = dict(earlier.identity), dict(identity)
    changed = [VERSION]
    if theirs.get(VERSION) == ours[VERSION]:  # otherwise its folds may not load
        if splits := earlier.get("splits"):
            folds = {
                option("outer-folds"): str(splits.folds),
                option("repeats"): str(splits.repeats),
            }
            theirs, ours = theirs | folds, folds | ours
        keys = [key for key in ours | theirs if key not in (option("trials"), option("extend"))]
        changed = [key for key in keys if ours.get(key) != theirs.get(key)]
    if changed:
        raise AutoMLError(
            f"The latest search for {name!r} cannot be extended by this one, which "
            + _differs_in(changed)
            + message(" Give the same table and options as before, or leave out {extend}.")
        )


def _keep(path: Path, checkpoint: Checkpoint, file: CheckpointFile) -> None:
    """Move a checkpoint to `path`. If the disk is full, only extending is lost, not the model."""
    with suppress(AutoMLError, OSError):
        path.unlink(missing_ok=True)
        checkpoint.reduce_to_history(file.size_of)
        file.shrink()
        file.close()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.move(file.path, path)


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


def _why_not_resumed(name: str, theirs: Identity, ours: Identity) -> str:
    if theirs.get(VERSION) != ours[VERSION]:
        return (
            f"Starting again: the unfinished search for {name!r} is from another version of "
            "automl, whose fits this one cannot use. Its logged runs are closed and kept."
        )
    changed = [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]
    return (
        f"Starting a new search: the unfinished one for {name!r} "
        + _differs_in(changed)
        + " That one can be resumed until this one ends."
    )


def _differs_in(keys: Sequence[str]) -> str:
    """Return the end of a sentence that lists keys of an identity, with options as parameters."""
    *others, last = (parameter_of(key) if key.startswith("--") else key for key in keys)
    return sentences(["differs in", *(name + "," for name in others), last + "."])


def checkpoint_path(store: Store, name: str, identity: object) -> Path:
    """Return the path of the checkpoint of the search that has this name and identity."""
    return _folder(store) / f"{_owner(store, name)}-{_digest(identity)}.sqlite"


def checkpoint_paths(store: Store, name: str) -> set[Path]:
    """Return the checkpoints that searches for this name have now."""
    return set(_folder(store).glob(f"{_owner(store, name)}-*.sqlite"))


def history_path(store: Store, name: str) -> Path:
    """Return where this name's latest finished search is kept: with any local artifacts."""
    folder = store.file.parent / ARTIFACTS / HISTORY_FOLDER if store.file else _folder(store)
    return folder / f"{_owner(store, name)}.sqlite"


def _folder(store: Store) -> Path:
    """Return a folder beside a local store, so that both move together, or in the current one."""
    return (store.file.parent if store.file else Path.cwd()) / FOLDER


def _owner(store: Store, name: str) -> str:
    return _digest([name, store.file.name if store.file else store.place])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
