"""Records what went into a search: its data, its settings, its spaces and its libraries."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict

import pandas as pd

import automl
from automl.data.table import FeatureTable
from automl.data.writing import csv_text
from automl.execution.versions import installed_versions, learner_versions
from automl.messages import for_command, option
from automl.serving.saving import inputs_of
from automl.spaces.tunable import Tunable
from automl.tracking.runs import SearchLog, start_search
from automl.tracking.store import Store
from automl.tracking.writing import DatasetRecord


def identity_of(
    kind: str, table: FeatureTable, families: Mapping[str, Tunable], options: Mapping[str, object]
) -> dict[str, str]:
    """Return all that must be the same for one search to resume another, as users name it."""
    options = {key: value for key, value in options.items() if value not in (None, [])}
    if "space" in options:  # what the file says, and not where it lies
        options["space"] = _spaces_json(families)
    if embedder := table.schema.embedder:  # likewise
        options["embeddings"] = embedder.digest
    return {
        "the kind of problem": kind,
        "the data": table.digest,
        **{option(key): str(value) for key, value in options.items()},
        # Other versions would neither load the fits nor repeat them.
        **{f"the version of {name}": version for name, version in learner_versions().items()},
    }


def open_log(
    store: Store,
    name: str,
    table: FeatureTable,
    families: Mapping[str, Tunable],
    *,
    params: Mapping[str, object],
    tags: Mapping[str, str],
    target_types: Mapping[str, str],
    token: str,
) -> AbstractContextManager[SearchLog]:
    """Open the search's run. Params that are None are left out."""
    tags = {**tags, "automl.data_sha256": table.digest, "automl.version": automl.__version__}
    if table.warnings:
        tags["automl.warnings"] = "\n".join(map(for_command, table.warnings))
    types = {column.name: column.mlflow_type for column in inputs_of(table.schema.columns)}
    columns = {**target_types, **types}
    return start_search(
        store,
        name,
        params={key: value for key, value in params.items() if value is not None},
        tags=tags,
        token=token,
        dataset=DatasetRecord(table.name or name, table.digest, len(table.features), columns),
        files={
            "columns.csv": csv_text(pd.DataFrame(table.readings).astype(str)),
            "search_spaces.json": _spaces_json(families),
            "versions.json": json.dumps(installed_versions(), indent=1),
        },
    )


def _spaces_json(families: Mapping[str, Tunable]) -> str:
    spaces = {name: asdict(family.space) for name, family in families.items()}
    return json.dumps(spaces, indent=1, default=sorted)
