"""Records which table a run learned from, as an MLflow dataset. It holds no cell's value."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from mlflow import entities

from automl.runtime.cells import shorten
from automl.tracking.store import Store

_DIGEST_LENGTH = 32  # MLflow keeps up to 36 characters
_MAX_COLUMNS = 1_000  # with shortened names, these fit the megabyte that MLflow allows a schema


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    digest: str
    rows: int
    columns: Mapping[str, str]  # each one's type, as MLflow names it


def log_dataset(store: Store, run_id: str, dataset: DatasetRecord) -> None:
    """Safe to repeat. `mlflow.data.from_pandas` would guess the types again, from the cells."""
    columns = islice(dataset.columns.items(), _MAX_COLUMNS)
    specs = [{"name": shorten(name), "type": kind, "required": False} for name, kind in columns]
    profile = {"num_rows": dataset.rows, "num_elements": dataset.rows * len(dataset.columns)}
    entity = entities.Dataset(
        shorten(dataset.name, 250),
        dataset.digest[:_DIGEST_LENGTH],
        source_type="code",
        source=json.dumps({"tags": {}}),
        schema=json.dumps({"mlflow_colspec": specs}),
        profile=json.dumps(profile),
    )
    context = entities.InputTag("mlflow.data.context", "training")
    store.client.log_inputs(run_id, [entities.DatasetInput(entity, [context])])
