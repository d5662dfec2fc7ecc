"""A small table is read once for all passes, and a large one is never held."""

from itertools import islice

import pandas as pd
import pytest

from automl.data import held_chunks
from automl.data.held_chunks import HeldChunks
from automl.data.raw_table import RawTable


@pytest.mark.parametrize(
    ("limit", "value", "expected_reads"),
    [
        ("MAX_HELD_ROWS", 5, 1),
        ("MAX_HELD_ROWS", 4, 2),
        ("MAX_HELD_ROWS", 1, 3),
        ("MAX_HELD_BYTES", 30, 2),
    ],
)
def test_every_pass_starts_from_the_top(limit, value, expected_reads, monkeypatch):
    reads = []

    def read():
        reads.append(None)
        yield from (RawTable.from_frame(pd.DataFrame({"a": [row]})) for row in range(5))

    def cells(chunks):
        return [chunk.cells(0)[0].as_py() for chunk in chunks]

    monkeypatch.setattr(held_chunks, limit, value)
    held = HeldChunks(read)
    assert cells(islice(held(), 2)) == [0, 1]
    last, middle = held(), held()  # a pass begins when it is first asked for a chunk
    assert cells(middle) == cells(last) == [0, 1, 2, 3, 4]
    assert len(reads) == expected_reads
