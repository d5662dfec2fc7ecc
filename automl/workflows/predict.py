"""Predict the rows of a source with a registered model, a chunk at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from automl.data.capacity import Capacity
from automl.data.format_samples import FormatSamples
from automl.data.held_chunks import HeldChunks
from automl.data.raw_table import RawTable
from automl.data.sources import Data, as_source
from automl.data.spool import Spool
from automl.data.strays import far_mask
from automl.data.streams import TextOptions
from automl.data.table import open_table
from automl.messages import message, parameter
from automl.runtime.cells import shorten
from automl.runtime.encoding.bounds import Bounds
from automl.runtime.errors import AutoMLError
from automl.runtime.features import UNSEEN, Features, Kind
from automl.runtime.names import listing
from automl.runtime.task import Array
from automl.serving.loading import LoadedModel
from automl.serving.top_rows import TopRows, checked_capacity, probabilities_in, with_flags
from automl.text import count_of

COLUMNS_NAMED = 8  # as in any other list of columns


def predict_chunks(
    model: LoadedModel,
    data: Data,
    *,
    keep: Sequence[str] = (),
    threshold: float | None = None,
    top: int | str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    on_note: Callable[[str], None] = lambda note: None,
    **params: Any,
) -> Iterator[pd.DataFrame]:
    """Yield the model's answers, after the `keep` columns. `params` are those of its `predict`.

    With `top`, the first answers come once all rows are predicted.
    `on_note` is told how the data was read, and how many rows hold outliers or unknown categories.
    """
    text = TextOptions(encoding, delimiter)
    capacity = None if top is None else checked_capacity(model, top, threshold)
    model = model.with_threshold(threshold)
    if not model.is_rowwise:
        if keep:
            raise model.lacks(message("answer for each row, to which {keep} could add a column"))
        table = open_table(data, model.columns, text)
        yield model.predict(table.to_frame(), **params)
        for note in table.notes:
            on_note(note)
        return
    novelty = NoveltyCounter(model.schema.names, model.bounds)

    def predict_chunk(chunk: RawTable, format_samples: FormatSamples, **params: Any) -> _Predicted:
        kept = chunk.to_frame([chunk.find(name, "keep") for name in keep])
        frame = format_samples.below(chunk).to_frame()
        features, predictions = model.read_and_predict(frame, **params)
        novelty.add(features.take(slice(len(chunk))))
        if clashes := [name for name in kept.columns if name in predictions.columns]:
            raise AutoMLError(
                parameter("keep") + f" cannot copy {listing(clashes)}, because the predictions "
                "use that name too. Rename the column in the file, or leave it out."
            )
        return _Predicted(kept, predictions[: len(chunk)], frame)

    source = as_source(data).with_text_options(text)
    read = HeldChunks(partial(source.chunks, model.columns))
    # A query that finds no rows may yield no chunk, and only `read` then gives the columns.
    start = list(islice(read(), 2)) or [source.read(model.columns)]
    chunks, format_samples = iter(start), FormatSamples({})
    if len(start) > 1 or capacity:
        # Report a missing column now, before the whole table is read for its formats or its ranks.
        predict_chunk(start[0].sliced(slice(0)), format_samples, **params)
    if len(start) > 1:
        chunks, format_samples = read(), FormatSamples.of(read(), model.schema)

    def predict_all(**params: Any) -> Iterator[_Predicted]:
        for chunk in chunks:
            yield predict_chunk(chunk, format_samples, **params)
        for note in (*chunk.notes, *novelty.notes()):
            on_note(note)

    if capacity:
        predicted = _with_top_flagged(model, predict_all(), capacity, on_note, params)
    else:
        predicted = predict_all(**params)
    for kept, answers, _ in predicted:
        yield pd.concat([kept, answers], axis=1)


class _Predicted(NamedTuple):
    kept: pd.DataFrame
    answers: pd.DataFrame
    frame: pd.DataFrame  # what the model read: the chunk, and below it any samples of formats


def _with_top_flagged(
    model: Any,
    chunks: Iterable[_Predicted],
    capacity: Capacity,
    on_note: Callable[[str], None],
    params: Mapping[str, Any],
) -> Iterator[_Predicted]:
    """Flag the top rows of all the chunks, which wait on disk until the last has its answers.

    What `params` add, such as reasons, depends on each row's decision, and so is computed last.
    """
    has_params = any(params.values())
    waiting, probabilities = Spool(), Spool()
    for kept, answers, frame in chunks:
        waiting.append((kept, answers, frame if has_params else None))
        probabilities.append(probabilities_in(answers, model))
    top = TopRows.find(capacity, probabilities)
    for kept, answers, frame in waiting:
        flags = top.flag(probabilities_in(answers, model))
        if has_params:
            deciding = model.deciding(np.pad(flags, (0, len(frame) - len(flags))))
            answers = deciding.predict(frame, **params)[: len(flags)]
        yield _Predicted(kept, with_flags(answers, model, flags), frame)
    on_note(top.note)


class NoveltyCounter:
    """Counts novel rows over the chunks of a table. Without `bounds`, no value is far."""

    def __init__(self, names: Sequence[Hashable], bounds: Bounds | None) -> None:
        self._bounds = bounds
        self._far = _Count(names, "a value far outside the training range")
        self._unknown = _Count(names, "a category that training did not have")

    def add(self, features: Features) -> None:
        if self._bounds is not None:
            is_number = np.isin(features.kinds, [Kind.NUMBER, Kind.DATE])
            self._far.add(far_mask(features, self._bounds) & is_number)
        self._unknown.add((features.values <= UNSEEN) & (features.kinds == Kind.CATEGORY))

    def notes(self) -> Iterator[str]:
        return (str(count) for count in (self._far, self._unknown) if count.rows)


class _Count:
    def __init__(self, names: Sequence[Hashable], what: str) -> None:
        self._names, self._what = names, what
        self._by_column = np.zeros(len(names), dtype=int)
        self.rows = 0

    def add(self, cells: Array) -> None:
        self._by_column += cells.sum(axis=0)
        self.rows += int(cells.any(axis=1).sum())

    def __str__(self) -> str:
        order = np.argsort(-self._by_column, kind="stable")[: np.count_nonzero(self._by_column)]
        columns = ", ".join(
            f"{shorten(repr(self._names[at]))} ({self._by_column[at]:,})"
            for at in order[:COLUMNS_NAMED]
        )
        rest = len(order) - COLUMNS_NAMED
        more = f" and {count_of(rest, 'more column')}" if rest > 0 else ""
        verb = "holds" if self.rows == 1 else "hold"
        return f"{count_of(self.rows, 'row')} {verb} {self._what}, in {columns}{more}."
