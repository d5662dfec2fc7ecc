"""The way back from class codes and probabilities to the user's own labels."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .task import Array, Task


@dataclass(frozen=True)
class Target:
    name: Hashable
    task: Task
    classes: tuple[Any, ...] = ()  # in code order, so a binary task's positive class comes last

    def labels(self, y: Array) -> Array:
        """The original value of each code. Regression values stay as they are."""
        if self.task is Task.REGRESSION:
            return y
        classes: Array = pd.Series(self.classes).to_numpy()
        return classes[np.asarray(y, dtype=np.intp)]

    def answers(self, predictions: Array, threshold: float) -> pd.DataFrame:
        """A column `prediction`, then `probability_<label>` for each label in sorted order."""
        if self.task is Task.REGRESSION:
            return pd.DataFrame({"prediction": predictions[:, 0]})
        if self.task is Task.BINARY:
            codes = predictions[:, 1] >= threshold
        else:
            codes = predictions.argmax(axis=1)
        probabilities = {
            f"probability_{self.classes[code]}": predictions[:, code]
            for code in self._sorted_codes()
        }
        return pd.DataFrame({"prediction": self.labels(codes), **probabilities})

    def _sorted_codes(self) -> list[int]:
        codes = range(len(self.classes))
        try:
            return sorted(codes, key=lambda code: self.classes[code])
        except TypeError:  # Labels of mixed types have no order of their own.
            return sorted(codes, key=lambda code: str(self.classes[code]))
