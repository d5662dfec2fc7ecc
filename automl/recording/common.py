"""What the run of a search and the run of a clustering both record."""

import json
from collections.abc import Mapping

import pandas as pd

import automl
from automl.data.table import FeatureTable
from automl.data.writing import csv_text
from automl.execution.versions import installed_versions
from automl.messages import for_command
from automl.recording.settings import spaces_json
from automl.spaces.tunable import Tunable


def search_tags(table: FeatureTable) -> dict[str, str]:
    text = "\n".join(map(for_command, table.warnings))
    warnings = {"automl.warnings": text} if text else {}
    return {"automl.data_sha256": table.digest, "automl.version": automl.__version__, **warnings}


def input_files(table: FeatureTable, families: Mapping[str, Tunable]) -> dict[str, str]:
    """How the columns were read, what was searched, and with which libraries."""
    return {
        "columns.csv": csv_text(pd.DataFrame(table.readings).astype(str)),
        "search_spaces.json": spaces_json(families),
        "versions.json": json.dumps(installed_versions(), indent=1),
    }
