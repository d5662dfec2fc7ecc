"""Where the searches of a store keep their checkpoints."""

import hashlib
import json
from pathlib import Path

from automl.tracking.store import Store

FOLDER = ".automl"


def checkpoint_path(store: Store, name: str, identity: object) -> Path:
    """It is beside a local store, so that they move together, or else in the current folder."""
    return _folder(store) / f"{_owner(store, name)}-{_digest(identity)}.sqlite"


def checkpoint_paths(store: Store, name: str) -> set[Path]:
    """The checkpoints that searches for this name have now."""
    return set(_folder(store).glob(f"{_owner(store, name)}-*.sqlite"))


def _folder(store: Store) -> Path:
    return (store.file.parent if store.file else Path.cwd()) / FOLDER


def _owner(store: Store, name: str) -> str:
    return _digest([name, store.file.name if store.file else store.place])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
