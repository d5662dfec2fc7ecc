"""What is predicted, and the array that holds predictions."""

from enum import StrEnum
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Task(StrEnum):
    """Predictions have one column per class, or a single column for regression.

    Classes are coded 0, 1, 2 and so on. In a binary task, 1 is the positive class.
    """

    BINARY = "binary"
    MULTICLASS = "multiclass"
    REGRESSION = "regression"
