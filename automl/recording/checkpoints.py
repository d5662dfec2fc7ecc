"""Says where the searches of a store keep their checkpoints."""

import hashlib
import json
from pathlib import Path

from automl.tracking.store import ARTIFACTS, Store

FOLDER = ".automl"
HISTORY_FOLDER = ".fits"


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
