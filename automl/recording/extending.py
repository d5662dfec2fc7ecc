"""Keeps the history of each name's latest finished search, and starts an extension from it."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from automl.messages import message, option
from automl.recording.checkpoints import history_path
from automl.recording.resuming import VERSION, Identity, differs_in, open_checkpoint, with_version
from automl.runtime.errors import AutoMLError
from automl.spaces.tunable import Tunable
from automl.tracking.store import Store
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.checkpoint_file import CheckpointFile

WAIT_SECONDS = 10.0  # for another extension to finish copying the same history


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
    """A search's checkpoint, which is kept once it finishes. With `extend`, it starts from the
    one that was kept before."""
    path = history_path(store, name)
    if extend:
        if not path.exists():
            raise nothing_to_extend(name)
        with closing(CheckpointFile(path, WAIT_SECONDS)) as earlier:
            _check_is_same_search(name, earlier, identity)
            identity = {**identity, option("extend"): earlier.token}
    keep = partial(_keep, path)
    with open_checkpoint(store, name, identity, learners, started, note, keep) as checkpoint:
        if extend and not checkpoint.inherited.get():
            with closing(CheckpointFile(path, WAIT_SECONDS, learners)) as earlier:
                inherited = checkpoint.inherit(earlier)
            note(f"Extending the latest search for {name!r}, from its {inherited.trials} trials.")
        yield checkpoint


def _check_is_same_search(name: str, earlier: CheckpointFile, identity: Identity) -> None:
    """Only its length may differ. Its folds may be left unstated, or be stated as they were."""
    theirs, ours = dict(earlier.identity), with_version(identity)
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
            + differs_in(changed)
            + message(" Give the same table and options as before, or leave out {extend}.")
        )


def _keep(path: Path, checkpoint: Checkpoint, file: CheckpointFile) -> None:
    """The model is registered by now, so a full disk only means that there is nothing to extend."""
    with suppress(AutoMLError, OSError):
        path.unlink(missing_ok=True)
        checkpoint.reduce_to_history(file.size_of)
        file.shrink()
        file.close()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.move(file.path, path)
