"""How long a winner's members take to predict, and how long they may take together."""

import re

import numpy as np

from automl.messages import parameter
from automl.model_selection.dataset import Dataset
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.tuning.profile import effective_columns
from automl.tuning.trials import EnsembleMember

# On one core. They leave time to read the rows within 20 s for 100,000, and 50 ms for one.
MAX_ROW_SECONDS = 1.5e-4
MAX_CALL_SECONDS = 0.035
USUAL_COLUMNS = 100  # a wider table is allowed more time, in proportion
CELL_SECONDS = 6e-8  # to encode, in a search by trials, which reads no clock


def parse_latency(latency: object) -> float:
    """Return seconds, from text such as 2ms. A bare number could be in either unit."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(m?)s", str(latency).strip().lower())
    if not (match and float(match[1])):
        raise AutoMLError(
            parameter("max_latency", latency) + " is not a time with its unit. Write it as 2ms."
        )
    return float(match[1]) / (1000 if match[2] else 1)


def row_seconds(member: EnsembleMember, data: Dataset) -> float:
    """Return the time to predict one row of a batch, by one fit of the member on all of `data`."""
    family, rows = member.config.learner, len(data)
    kept = family.rows_used(rows) * family.keeps_rows
    if member.latency:
        more_rounds = member.rounds_for(rows) / member.rounds if member.rounds else 1
        measured = max(member.latency.row, CELL_SECONDS)  # a coarse clock may have read zero
        return measured * max(more_rounds, kept / member.rows, 1)
    columns = family.encoding_for(member.config.params).columns_kept(rows, len(data.features.kinds))
    trees = family.round_seconds * member.rounds_for(rows) * data.task.n_margins
    return CELL_SECONDS * columns + family.kept_row_seconds * kept + trees


def latency_shares(member: EnsembleMember, data: Dataset) -> Array:
    """Return the member's shares of the time allowed for a row of a batch, and for a single row."""
    call = member.latency.call if member.latency else 0.0
    shares = np.array([row_seconds(member, data) / MAX_ROW_SECONDS, call / MAX_CALL_SECONDS])
    shares /= max(effective_columns(data.features) / USUAL_COLUMNS, 1)
    if data.max_call_seconds:
        shares[1] = call / data.max_call_seconds
    return shares
