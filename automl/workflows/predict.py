"""Predict the rows of a source with a registered model, a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pandas as pd

from automl.data.format_samples import FormatSamples
from automl.data.raw_table import RawTable
from automl.data.sources import Data, as_source
from automl.data.streams import TextOptions
from automl.data.table import open_table
from automl.messages import message, parameter
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.serving.loading import LoadedModel
from automl.serving.novelty import NoveltyCounter


def predict_chunks(
    model: LoadedModel,
    data: Data,
    *,
    keep: Sequence[str] = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    on_note: Callable[[str], None] = lambda note: None,
    **params: Any,
) -> Iterator[pd.DataFrame]:
    """Yield the model's answers, after the `keep` columns. `params` are those of its `predict`.

    `on_note` is told how the data was read, and how many rows hold outliers or unknown categories.
    """
    text = TextOptions(encoding, delimiter)
    if not model.is_rowwise:
        if keep:
            raise model.lacks(message("answer for each row, to which {keep} could add a column"))
        table = open_table(data, model.columns, text)
        yield model.predict(table.to_frame(), **params)
        for note in table.notes:
            on_note(note)
        return
    novelty = NoveltyCounter(model.schema.names, model.bounds)

    def predict_chunk(chunk: RawTable, format_samples: FormatSamples) -> pd.DataFrame:
        kept = chunk.to_frame([chunk.find(name, "keep") for name in keep])
        frame = format_samples.below(chunk).to_frame()
        features, predictions = model.read_and_predict(frame, **params)
        novelty.add(features.take(slice(len(chunk))))
        if clashes := [name for name in kept.columns if name in predictions.columns]:
            raise AutoMLError(
                parameter("keep") + f" cannot copy {listing(clashes)}, because the predictions "
                "use that name too. Rename the column in the file, or leave it out."
            )
        return pd.concat([kept, predictions[: len(chunk)]], axis=1)

    source = as_source(data).with_text_options(text)
    read = partial(source.chunks, model.columns)
    # A query that finds no rows may yield no chunk, and only `read` then gives the columns.
    start = list(islice(read(), 2)) or [source.read(model.columns)]
    chunks, format_samples = iter(start), FormatSamples({})
    if len(start) > 1:
        # Report a missing column now, before the whole table is read for its formats.
        predict_chunk(start[0].sliced(slice(0)), format_samples)
        chunks, format_samples = read(), FormatSamples.of(read(), model.schema)
    for chunk in chunks:
        yield predict_chunk(chunk, format_samples)
    for note in (*chunk.notes, *novelty.notes()):
        on_note(note)
