"""Joins the files of one table, and names those whose columns disagree."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from automl.data import limits
from automl.data.files import OpenFile, explaining_damage
from automl.data.raw_table import Chunks, RawTable
from automl.runtime.cells import TEXT, Cells, as_text, simplify, try_cast
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing, locate
from automl.runtime.value_labels import Labels, relabelled
from automl.text import count_of

_UNNAMED = "Unnamed: "  # A file's reader drops such a column if it is empty there.


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    opened: OpenFile
    types: Mapping[Hashable, pa.DataType]
    chunks: Chunks

    @classmethod
    def held(cls, opened: OpenFile, raw: RawTable) -> "Part":
        return cls(opened, _types_of(raw), lambda: iter([raw]))

    @classmethod
    def streamed(cls, opened: OpenFile, wanted: Collection[Hashable]) -> "Part":
        chunks = opened.chunks(wanted)
        return cls(opened, _types_of(next(chunks())), chunks)

    def __str__(self) -> str:
        return str(self.opened.file.path)

    def has_values(self, name: Hashable) -> bool:
        columns = (chunk.columns[chunk.names.index(name)] for chunk in self.chunks())
        return any(cells.null_count < len(cells) for cells in columns)


class JoinedParts:
    """The rows of all parts, with the columns in the first one's order and the partitions last."""

    def __init__(
        self, parts: Sequence[Part], partitions: Mapping[str, Cells], notes: tuple[str, ...]
    ) -> None:
        self._parts, self._notes = parts, notes
        _check_names(parts)
        names = list(dict.fromkeys(name for part in parts for name in part.types))
        limits.check_size(0, len(names))
        self._types = {name: _common_type(name, parts) for name in names}
        # Some programs also write a partition column into the files, where it has its own type.
        self._partitions = {
            name: values
            for (name, values), at in zip(
                partitions.items(), locate(list(partitions), names), strict=True
            )
            if at is None
        }

    def whole(self) -> RawTable:
        return _concatenated(list(self._conformed()), self._notes)

    def chunks(self) -> Iterator[RawTable]:
        """Yield chunks of about the usual size, since many small ones are slow to predict."""
        enough = limits.chunk_rows(len(self._types) + len(self._partitions)) / 2
        waiting: list[RawTable] = []
        notes, rows, size = self._notes, 0, 0
        for chunk in self._conformed():
            if len(chunk) and (rows >= enough or size > limits.CHUNK_CHARACTERS):
                yield (joined := _concatenated(waiting, notes))
                waiting, notes, rows, size = [], joined.notes, 0, 0
            waiting.append(chunk)
            rows, size = (
                rows + len(chunk),
                size + sum(cells.get_total_buffer_size() for cells in chunk.columns),
            )
        yield _concatenated(waiting, notes)

    def _conformed(self) -> Iterator[RawTable]:
        names = (*self._types, *self._partitions)
        typed = {name: _as_integers(values) for name, values in self._partitions.items()}
        for at, part in enumerate(self._parts):
            for chunk in part.chunks():
                own = dict(zip(chunk.names, chunk.columns, strict=True))
                with explaining_damage(str(part)):
                    columns = [
                        _as_type(own.get(name, pa.nulls(len(chunk))), kind, chunk.labels.get(name))
                        for name, kind in self._types.items()
                    ]
                partitions = self._partitions if chunk.delimiter else typed
                columns += [pa.repeat(values[at], len(chunk)) for values in partitions.values()]
                yield replace(chunk, names=names, columns=tuple(columns))


def _types_of(raw: RawTable) -> dict[Hashable, pa.DataType]:
    return {name: cells.type for name, cells in zip(raw.names, raw.columns, strict=True)}


def _check_names(parts: Sequence[Part]) -> None:
    """Refuse files that have other columns than most do."""
    by_names: dict[frozenset[Hashable], list[Part]] = {}
    for part in (part for part in parts if not part.opened.format.omits_gaps):
        names = frozenset(name for name in part.types if not str(name).startswith(_UNNAMED))
        by_names.setdefault(names, []).append(part)
    if len(by_names) < 2:
        return
    (usual, *_), *others = sorted(by_names.values(), key=len, reverse=True)
    odd, *rest = (part for group in others for part in group)
    lacking = [name for name in usual.types if name not in odd.types]
    extra = [name for name in odd.types if name not in usual.types]
    faults = [f"lacks {listing(lacking)}"] * bool(lacking) + [f"adds {listing(extra)}"] * bool(
        extra
    )
    raise AutoMLError(
        f"The files' columns disagree: beside {usual}, {odd} {' and '.join(faults)}. "
        f"{_also(rest)}Give every file the same columns, or choose those that agree with a glob."
    )


def _also(parts: Sequence[Part], limit: int = 3) -> str:
    if not parts:
        return ""
    more = f" and {count_of(len(parts) - limit, 'more file')}" if len(parts) > limit else ""
    return f"See also {', '.join(map(str, parts[:limit]))}{more}. "


def _common_type(name: Hashable, parts: Sequence[Part]) -> pa.DataType:
    """Return a type that holds the column's cells in every part, as floats hold integers."""
    parts = [part for part in parts if name in part.types]
    if (kind := _promoted(part.types[name] for part in parts)) is not None:
        return kind
    # Programs give any type to a column without values.
    parts = [part for part in parts if part.has_values(name)] or parts[:1]
    if (kind := _promoted(part.types[name] for part in parts)) is not None:
        return kind
    if not parts[0].opened.format.states_types or any(
        name in next(part.chunks()).labels for part in parts[:1]
    ):
        return TEXT
    first = parts[0].types[name]
    misfits = [part for part in parts if _promoted([first, part.types[name]]) is None]
    odd, *rest = misfits or [part for part in parts if part.types[name] != first]
    raise AutoMLError(
        f"The files' columns disagree: {name!r} is {first} in {parts[0]}, and {odd.types[name]} in "
        f"{odd}. {_also(rest)}Write it with one type, or choose the files that agree with a glob."
    )


def _promoted(types: Iterable[pa.DataType]) -> pa.DataType | None:
    kinds = list(dict.fromkeys(types))
    if all(map(pa.types.is_dictionary, kinds)):
        levels = _promoted(kind.value_type for kind in kinds)
        # Together, the parts may have more levels than the indices of one can count.
        return None if levels is None else pa.dictionary(pa.int32(), levels)
    if len(kinds) == 1:
        return kinds[0]
    plain = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds)
    schemas = [pa.schema({"": kind}) for kind in plain]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def _as_type(
    cells: pa.Array | pa.ChunkedArray, kind: pa.DataType, labels: Labels | None
) -> pa.Array | pa.ChunkedArray:
    if cells.type == kind:
        return cells
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    if kind != TEXT:
        return cells.cast(kind)
    plain = simplify(cells)
    if labels:  # In this part alone, too few of the values had labels.
        return relabelled(plain, labels)
    return plain if plain.type == TEXT else as_text(plain.to_pylist())


def _as_integers(values: Cells) -> Cells:
    """Return partition values as integers if nothing is lost, as the zeros of 007 would be."""
    numbers = try_cast(values, pa.int64())
    return numbers if numbers is not None and numbers.cast(TEXT).equals(values) else values


def _concatenated(tables: Sequence[RawTable], notes: Sequence[str]) -> RawTable:
    """Put together tables of the same columns, with all that their formats say of them."""
    first = tables[0]
    limits.check_size(sum(map(len, tables)), len(first.names))
    columns = tuple(
        pa.chunked_array(
            [piece for cells in column for piece in getattr(cells, "chunks", [cells])],
            column[0].type,
        )
        for column in zip(*(table.columns for table in tables), strict=True)
    )
    orders: dict[Hashable, tuple[str, ...]] = {}
    labels: dict[Hashable, Labels] = {}
    for table in tables:
        for name, order in table.orders.items():
            longer, shorter = sorted((orders.get(name, ()), order), key=len, reverse=True)
            orders[name] = tuple(dict.fromkeys(longer + shorter))
        for name, own in table.labels.items():
            labels[name] = labels.get(name, {}) | own
    return replace(
        first,
        columns=columns,
        categorical=frozenset().union(*(table.categorical for table in tables)),
        notes=tuple(dict.fromkeys([*notes, *(note for table in tables for note in table.notes)])),
        orders=orders,
        percentages=frozenset().union(*(table.percentages for table in tables)),
        labels=labels,
    )
