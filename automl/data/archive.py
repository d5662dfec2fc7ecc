"""Named arrays and plain facts in one versioned file, which is read without unpickling."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array

FORMAT = 2  # format 1 lacks some facts, which have defaults


def pack(arrays: Mapping[str, Array], facts: Mapping[str, Any]) -> bytes:
    file = io.BytesIO()
    header = np.array(json.dumps({"format": FORMAT, **facts}))
    np.savez_compressed(file, allow_pickle=False, facts=header, **arrays)
    return file.getvalue()


def unpack(content: bytes) -> dict[str, Any]:
    """The arrays and the facts, by name."""
    arrays = dict(np.load(io.BytesIO(content)))
    facts = json.loads(arrays.pop("facts").item())
    if (found := facts.pop("format")) > FORMAT:
        raise AutoMLError(
            f"The model describes its training rows in format {found}, and this version of automl "
            f"reads formats up to {FORMAT}. Upgrade it."
        )
    return {**arrays, **facts}
