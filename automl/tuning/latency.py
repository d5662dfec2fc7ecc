"""How long a winner's members take to predict, and how long they may take together."""

import numpy as np

from automl.model_selection.dataset import Dataset
from automl.runtime.task import Array
from automl.tuning.profile import effective_columns
from automl.tuning.trials import EnsembleMember

# On one core. They leave time to read the rows within 20 s for 100,000, and 50 ms for one.
MAX_ROW_SECONDS = 1.5e-4
MAX_CALL_SECONDS = 0.035
USUAL_COLUMNS = 100  # a wider table is allowed more time, in proportion

# A search by trials reads no clock, so it goes by these and each family's `round_seconds`.
CELL_SECONDS = 6e-8  # to encode
KEPT_ROW_SECONDS = 3e-9  # to compare a new row with one that the learner has kept
LEARNER_SECONDS = 3e-6


def row_seconds(member: EnsembleMember, data: Dataset) -> float:
    """To predict one row of a batch, by one fit of the member on all of `data`."""
    family, rows = member.config.learner, len(data)
    kept = min(rows, family.most_rows or rows) if family.keeps_rows else 0
    if member.latency:
        more_rounds = member.rounds_for(rows) / member.rounds if member.rounds else 1
        measured = max(member.latency.row, CELL_SECONDS)  # a coarse clock may have read zero
        return measured * max(more_rounds, kept / member.rows, 1)
    columns = family.encoding_for(member.config.params).columns_kept(rows, len(data.features.kinds))
    trees = family.round_seconds * member.rounds_for(rows) * data.task.n_margins
    return CELL_SECONDS * columns + KEPT_ROW_SECONDS * kept + (trees or LEARNER_SECONDS)


def latency_shares(member: EnsembleMember, data: Dataset) -> Array:
    """Its parts of the time allowed for a row of a batch, and for a single row."""
    call = member.latency.call if member.latency else 0.0
    shares = np.array([row_seconds(member, data) / MAX_ROW_SECONDS, call / MAX_CALL_SECONDS])
    return shares / max(effective_columns(data.features) / USUAL_COLUMNS, 1)
