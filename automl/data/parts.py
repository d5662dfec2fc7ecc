"""The columns to which the user's options give a part, by position."""

from collections.abc import Hashable
from dataclasses import dataclass

from automl.data.options import ReadOptions
from automl.data.raw_table import RawTable
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing


@dataclass(frozen=True)
class Parts:
    target: int
    group: int | None
    time: int | None
    weight: int | None
    dropped: frozenset[int]
    categorical: frozenset[int]


def find_parts(sheet: RawTable, options: ReadOptions) -> Parts:
    def find(name: Hashable | None, given_as: str) -> int | None:
        return None if name is None else sheet.find(name, given_as)

    if options.target is None:
        raise AutoMLError(
            message("Name the column to predict with {target}. ")
            + f"The columns are {listing(sheet.names, 20)}."
        )
    categorical = {sheet.find(name, "categorical") for name in options.categorical}
    parts = Parts(
        target=sheet.find(options.target, "target"),
        group=find(options.group, "group"),
        time=find(options.time, "time"),
        weight=find(options.weight, "weight"),
        dropped=frozenset(sheet.find(name, "drop") for name in options.drop),
        categorical=frozenset(categorical),
    )
    for given_as, positions in (
        ("group", [parts.group]),
        ("time", [parts.time]),
        ("weight", [parts.weight]),
        ("drop", list(parts.dropped)),
    ):
        if parts.target in positions:
            raise AutoMLError(
                f"{sheet.names[parts.target]!r} is the target, so it cannot also go to "
                + parameter(given_as)
                + ". Name another column."
            )
    return parts
