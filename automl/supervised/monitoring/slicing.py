"""A model's record of its search's slice columns, by which new rows are cut in the same bands."""

from collections.abc import Hashable, Sequence

from automl.data.notation import Notation
from automl.data.raw_table import RawTable
from automl.data.slices import Edges, SliceColumn, find_slices, read_slice
from automl.data.training_profile import pack
from automl.runtime.names import locate
from automl.runtime.task import Array
from automl.supervised.loaded import LoadedPredictor
from automl.supervised.monitoring.training_record import reference_of, saved_facts

SLICES_FILE = "slices.npz"


def slice_files(columns: Sequence[SliceColumn]) -> dict[str, bytes]:
    edges = {column.name: column.edges for column in columns}
    return {SLICES_FILE: pack({}, {"edges": edges})} if columns else {}


def slices_of(
    model: LoadedPredictor, raw: RawTable, rows: Array, names: Sequence[Hashable], notes: list[str]
) -> list[SliceColumn]:
    """Read the named slice columns of `rows`, or with no names those of the model's search."""
    searched: dict[int, Edges | None] = {}
    for name, edges in saved_facts(model, SLICES_FILE).get("edges", {}).items():
        if (position := locate([name], raw.names)[0]) is not None:
            searched[position] = edges
        elif not names:
            notes.append(f"The search gave scores by {name!r}, which these rows lack.")
    if not (positions := find_slices(raw, names, None) or list(searched)):
        return []
    notation = Notation.of(raw, frozenset(reference_of(model).missing))
    as_levels = {at for at, edges in searched.items() if edges is None}
    return [
        read_slice(raw, at, rows, notation, as_levels=at in as_levels, edges=searched.get(at))
        for at in positions
    ]
