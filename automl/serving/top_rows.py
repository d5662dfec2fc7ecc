"""Finds the rows of highest probability in a table that may come in chunks, and flags those.

Where rows of equal probability do not all fit, the earlier ones are flagged.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl.data.capacity import Capacity
from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Array
from automl.text import count_of

_DIGIT_BITS = 16  # so a float has four digits, and the counts of one take half a megabyte


@dataclass
class TopRows:
    """The probability at which a table's top rows end. `flag` then takes its chunks in order."""

    rows: int
    flagged: int
    cut: float = np.inf
    tied: int = 0  # rows whose probability is the `cut`
    places: int = 0  # for so many of those
    _passed: int = 0  # of the `tied` rows

    @classmethod
    def find(cls, capacity: Capacity, chunks: Iterable[Array]) -> "TopRows":
        """Select the cut by radix, in memory that does not grow with the rows.

        `chunks` holds the probabilities, and is read several times. Floats that are not negative
        sort as their bits do, so each pass settles one more digit of the cut.
        """
        rows = sum(map(len, chunks))
        if not (flagged := capacity.rows_of(rows)):
            return cls(rows, 0)
        cut, places, base = 0, flagged, 1 << _DIGIT_BITS
        for shift in reversed(range(0, 64, _DIGIT_BITS)):
            counts = np.zeros(base, dtype=np.int64)
            for chunk in chunks:
                leading = np.abs(chunk, dtype=np.float64).view(np.int64) >> shift
                counts += np.bincount(leading[leading // base == cut] % base, minlength=base)
            digit = base - 1 - int(np.searchsorted(np.cumsum(counts[::-1]), places))
            cut, places = cut * base + digit, places - int(counts[digit + 1 :].sum())
        return cls(rows, flagged, float(np.int64(cut).view(np.float64)), int(counts[digit]), places)

    def flag(self, probabilities: Array) -> Array:
        """Tell for each row of the next chunk whether it is among the top rows."""
        is_tied = probabilities == self.cut
        has_place = self._passed + np.cumsum(is_tied) <= self.places
        self._passed += int(is_tied.sum())
        return np.asarray((probabilities > self.cut) | (is_tied & has_place))

    @property
    def note(self) -> str:
        flagged = f"Flagged {self.flagged:,} of {count_of(self.rows, 'row')}"
        if not self.flagged:
            return f"{flagged}." + " A share is rounded down to whole rows." * bool(self.rows)
        flagged += f", down to a probability of {self.cut:.3g}."
        if self.places == self.tied:
            return flagged
        return f"{flagged} Of {self.tied:,} rows that tie there, it took the first {self.places:,}."


def checked_capacity(model: Any, top: object, threshold: float | None) -> Capacity:
    """Return the capacity for a loaded model, or refuse one that it cannot use."""
    if threshold is not None:
        raise AutoMLError(message("Give {top} or {threshold}, not both: each sets the decision."))
    if (classes := len(model.target.classes)) != 2:
        found = f"has {classes}" if classes else "predicts none"
        raise AutoMLError(message("{top} is for two classes, ") + f"and {model.uri} {found}.")
    return Capacity.parse(top)


def probabilities_in(answers: pd.DataFrame, model: Any) -> Array:
    """Return the probabilities of the positive class, by which rows are ranked."""
    return answers[model.task.output_names[1]].to_numpy(float)


def with_flags(answers: pd.DataFrame, model: Any, flags: Array) -> pd.DataFrame:
    """Return the answers with the positive class as the prediction at `flags`, and only there."""
    return answers.assign(prediction=model.task.labels(flags))


def predict_top(model: Any, frame: pd.DataFrame, top: object, **params: Any) -> pd.DataFrame:
    """Predict as a loaded model does with these `params`, and flag the `top` rows of the frame."""
    capacity = checked_capacity(model, top, params.pop("threshold", None))
    answers = model.predict(frame)
    probabilities = probabilities_in(answers, model)
    flags = TopRows.find(capacity, [probabilities]).flag(probabilities)
    if any(params.values()):  # such as reasons, which are for each row's decision
        return model.deciding(flags).predict(frame, **params)
    return with_flags(answers, model, flags)
