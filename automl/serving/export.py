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
_EXPORTED = {
    *("MLmodel", "code", "data", "conda.yaml", "python_env.yaml", "requirements.txt"),
    *("input_example.json", "serving_input_example.json"),
}

# The one that MLflow generates has libgomp1 only for models of its own LightGBM flavor.
_DOCKERFILE = """\
FROM python:{python}-slim
# OpenMP, without which LightGBM does not load.
RUN apt-get update \\
    && apt-get install --yes --no-install-recommends libgomp1 \\
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /model/
RUN pip install --no-cache-dir --requirement /model/requirements.txt
COPY . /model
RUN chmod --recursive a+rX /model && useradd --create-home model
USER model
WORKDIR /home/model
ENV MLFLOW_DISABLE_TELEMETRY=true
EXPOSE 8080
CMD ["mlflow", "models", "serve", "--model-uri", "/model", "--env-manager", "local", \\
     "--host", "0.0.0.0", "--port", "8080"]
"""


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
        saved = MlflowModel.load(source)
        metadata = saved.metadata or {}
        python = ".".join(saved.flavors["python_function"]["python_version"].split(".")[:2])
        try:
            _publish(source, folder.resolve(), _DOCKERFILE.format(python=python))
        except OSError as error:
            raise AutoMLError(f"Cannot export to {folder}: {error.strerror or error}.") from None
    is_unpooled = "fewest_rows_per_level" not in metadata and metadata["target"] != NO_TARGET
    return Export(uri, tuple(metadata["rows_kept_by"]), is_unpooled)


def _publish(source: Path, folder: Path, dockerfile: str) -> None:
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
        (partial / "Dockerfile").write_text(dockerfile)
        partial.rename(folder)  # fails if something has been put there meanwhile
    finally:
        shutil.rmtree(partial, ignore_errors=True)
