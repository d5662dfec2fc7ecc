"""Copies a registered model out of the store, as a folder that needs only MLflow to load."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from mlflow.models import Model as MlflowModel

from automl.runtime.errors import AutoMLError
from automl.serving.loading import load_saved
from automl.tracking.registry import NO_TARGET, downloaded
from automl.tracking.store import Store

# What predicting needs. The records of the training rows that lie beside these stay in the store.
_EXPORTED = ("MLmodel", "code", "data", "conda.yaml", "python_env.yaml", "requirements.txt")


@dataclass(frozen=True)
class Export:
    uri: str
    rows_kept_by: tuple[str, ...]  # the parts of the model that hold training rows
    keeps_single_rows: bool  # release 0.1.0 kept their targets and weights in any predictor


def check_is_free(folder: Path) -> None:
    try:
        is_taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        is_current = folder.exists() and folder.samefile(Path.cwd())
    except OSError as error:
        raise AutoMLError(f"Cannot export to {folder}: {error.strerror}.") from None
    if is_taken or is_current:
        what = "already exists" if is_taken else "is the current folder"
        raise AutoMLError(f"{folder} {what}. Name a new folder for the model.")


def export_model(store: Store, model: str, folder: Path) -> Export:
    """Write the model to `folder`, which must be new or empty. It appears whole or not at all."""
    with downloaded(store, model) as (source, uri):
        load_saved(source, uri)  # refuses a model that is damaged, or not made by automl
        metadata = MlflowModel.load(source).metadata or {}
        try:
            _publish(source, folder.resolve())
        except OSError as error:
            raise AutoMLError(f"Cannot export to {folder}: {error.strerror or error}.") from None
    is_unpooled = "fewest_rows_per_level" not in metadata and metadata["target"] != NO_TARGET
    return Export(uri, tuple(metadata["rows_kept_by"]), is_unpooled)


def _publish(source: Path, folder: Path) -> None:
    partial = folder.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.mkdir(parents=True)
        if folder.exists():
            shutil.copymode(folder, partial)
        for file in source.rglob("*"):
            name = file.relative_to(source)
            if file.is_file() and name.parts[0] in _EXPORTED:
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, partial / name)
        partial.rename(folder)  # fails if something has been put there meanwhile
    finally:
        shutil.rmtree(partial, ignore_errors=True)
