"""The records of a cross-validation: a set of rows, and a fold."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from automl.runtime.task import Array


@dataclass(frozen=True)
class Rows:
    """A set of rows that compares and hashes by content, so that equal sets share their fits."""

    key: str
    index: Array = field(compare=False, repr=False)

    @classmethod
    def of(cls, index: Array) -> "Rows":
        ordered = np.sort(index).astype("<i4")
        return cls(hashlib.sha256(ordered.tobytes()).hexdigest()[:24], ordered)

    def __len__(self) -> int:
        return len(self.index)


@dataclass(frozen=True)
class Fold:
    train: Rows
    test: Rows

    @classmethod
    def of(cls, train: Array, test: Array) -> "Fold":
        return cls(Rows.of(train), Rows.of(test))
