"""Copies a registered model out of the store, as a folder that needs only MLflow to load."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from mlflow.models import Model as MlflowModel

from automl.messages import message
from automl.problems import problem_of, resolve
from automl.runtime.errors import AutoMLError
from automl.serving.held_rows import IMPUTER, rows_kept_by
from automl.serving.loading import LoadedModel, load_saved
from automl.serving.server_copy import server_files
from automl.spaces.tunable import Tunable
from automl.tracking.registry import downloaded
from automl.tracking.store import Store
from automl.tracking.writing import Files, write_files

# What predicting needs. The records of the training rows that lie beside these stay in the store.
_EXPORTED = {
    *("MLmodel", "code", "data", "conda.yaml", "python_env.yaml", "requirements.txt"),
    *("input_example.json", "serving_input_example.json"),
}


def check_is_free(folder: Path) -> None:
    try:
        is_taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        is_current = folder.exists() and folder.samefile(Path.cwd())
    except OSError as error:
        raise AutoMLError(f"Cannot export to {folder}: {error.strerror}.") from None
    if is_taken or is_current:
        what = "already exists" if is_taken else "is the current folder"
        raise AutoMLError(f"{folder} {what}. Name a new folder for the model.")


def export_model(
    store: Store, model: str, folder: Path, *, with_training_rows: bool = False
) -> LoadedModel:
    """Write a model to `folder`, which must be new or empty, and return the model."""
    with downloaded(store, model) as (source, uri):
        loaded = load_saved(source, uri)  # refuses a model that is damaged, or not made by automl
        if not with_training_rows and (keepers := rows_kept_by(loaded)):
            raise _refusal(loaded, keepers)
        added = _server_and_repairs(loaded, MlflowModel.load(source))
        try:
            _publish(source, folder.resolve(), added)
        except OSError as error:
            raise AutoMLError(f"Cannot export to {folder}: {error.strerror or error}.") from None
    return loaded


def _server_and_repairs(model: LoadedModel, saved: MlflowModel) -> Files:
    """Return the files that the export adds or replaces, by path."""
    flavor = saved.flavors["python_function"]
    texts = server_files(".".join(flavor["python_version"].split(".")[:2]), model.kind)
    if "\\" in flavor["data"]:  # an earlier release saved it on Windows
        flavor["data"] = PureWindowsPath(flavor["data"]).as_posix()
        texts["MLmodel"] = saved.to_yaml()
    return {**texts, **model.missing_files()}


def _refusal(model: LoadedModel, keepers: Sequence[str]) -> AutoMLError:
    problem, task = problem_of(model.kind), model.target.task
    families: Mapping[str, Tunable] = resolve(problem.families) if problem.families else {}
    without = ",".join(
        name
        for name, family in families.items()
        if ("classification" if model.target.classes else task) in family.tasks
        and not (family.keeps_rows or family.needs)
    )
    return AutoMLError(
        f"{model.uri} holds training rows, kept by {' and '.join(keepers)}, so nothing was "
        f"exported. For a model that has none, {problem.command} again with "
        + message("{families}", families=without or None)
        + (", on a table whose numbers have no gaps" if IMPUTER in keepers else "")
        + message(". To export this one, pass {with_training_rows}.", with_training_rows=True)
    )


def _publish(source: Path, folder: Path, added: Files) -> None:
    """Fill a hidden folder and rename it, so that the export appears whole or not at all."""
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
        write_files(partial, added)
        partial.rename(folder)  # fails if something has been put there meanwhile
    finally:
        shutil.rmtree(partial, ignore_errors=True)
