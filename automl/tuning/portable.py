"""Keeps a search to the columns, families and preprocessing that can be exported to ONNX."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from automl.data.columns import Reading
from automl.data.table import Table
from automl.data.type_inference import Inferred
from automl.families.catalog import FAMILIES
from automl.families.family import Family
from automl.messages import message
from automl.onnx_export.limits import column_objection, name_objection, unreadable_content
from automl.runtime.columns import source_of
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing

_REASON = "which ONNX cannot read"


@dataclass(frozen=True)
class Portable:
    """What a search went without, so that its model can be exported."""

    columns_left_out: list[str]
    families_left_out: list[str]

    @property
    def sentences(self) -> list[str]:
        return list(self._sentences())

    def _sentences(self) -> Iterator[str]:
        yield "The search kept to what can be exported to ONNX."
        if self.columns_left_out:
            yield f"Columns of text or lists were left out: {listing(self.columns_left_out)}."
        if self.families_left_out:
            yield (
                "Families that hold training rows or cannot be exported sat out: "
                f"{', '.join(self.families_left_out)}."
            )


def readable_only(
    readings: list[Reading], found: list[Inferred]
) -> tuple[list[Reading], list[Inferred]]:
    """Drop the columns for which ONNX has no input."""
    contents = {source_of(part.column): unreadable_content(part.column) for part in found}
    kept = [part for part in found if not contents[source_of(part.column)]]
    if found and not kept:
        raise AutoMLError(
            f"Every column holds free text or lists, {_REASON}. " + message("Leave out {portable}.")
        )
    readings = [
        Reading(reading.name, "dropped", f"{content}, {_REASON}")
        if (content := contents.get(reading.name))
        else reading
        for reading in readings
    ]
    return readings, kept


def exportable_only(
    families: Sequence[Family], wanted: Container[str | Family], table: Table
) -> tuple[list[Family], Portable]:
    """Return the families that can be exported. One that holds rows must be `wanted` by name."""
    schema = table.schema
    if objection := column_objection(schema) or name_objection(schema, table.target.task):
        raise AutoMLError(message("The search cannot be {portable}: ") + f"{objection}.")
    kept, left_out = [], []
    for family in families:
        is_named = family.name in wanted or family in wanted
        can_be_exported = family.name in FAMILIES and family.portable and not family.arrange
        if is_named and not can_be_exported:
            raise AutoMLError(
                f"The family {family.name!r} cannot be exported to ONNX. "
                + message("Leave out either it or {portable}.")
            )
        if can_be_exported and (is_named or not family.keeps_rows):
            kept.append(replace(family, encoding=family.encoding_for({"portable": True})))
        else:
            left_out.append(family.name)
    columns = [str(part.name) for part in table.readings if part.detail.endswith(_REASON)]
    return kept, Portable(columns, left_out)
