"""A quicker order in which to add up a loaded LightGBM model's trees."""

from collections.abc import Callable
from functools import cached_property, partial
from types import MethodType
from typing import Any, cast

import numpy as np

from ..task import Array
from .estimators import lightgbm_booster

# Measured on three models of 145 to 1,650 trees, which such stages made 35% to 40% quicker.
MIN_STAGE_TREES = 20
COLUMNS_PER_TREE = 5  # each stage copies every cell again, so a wide matrix gets longer stages
MIN_STAGED_ROWS = 1000  # on fewer, making the stages would cost more than they save


class InStages(partial[Array]):
    """A booster's `predict` of raw scores, which takes many rows through a few trees at a time.

    LightGBM takes each row through all its trees, which together are too large for the processor's
    cache. A stage's trees stay there for all rows.
    """

    def __call__(self, matrix: Array) -> Array:
        if len(matrix) < MIN_STAGED_ROWS or not self._stages:
            return super().__call__(matrix)
        return np.asarray(sum(stage.predict(matrix, raw_score=True) for stage in self._stages))

    @cached_property
    def _stages(self) -> list[Any]:
        """A booster for each stage, since threads that ask one for different rounds disturb it."""
        booster: Any = cast(MethodType, self.func).__self__
        rounds = min(self.keywords["num_iteration"], booster.current_iteration())
        trees = max(MIN_STAGE_TREES, booster.num_feature() // COLUMNS_PER_TREE)
        step = max(trees // booster.num_model_per_iteration(), 1)
        natives = (
            booster.model_to_string(min(step, rounds - start), start)
            for start in range(0, rounds, step)
        )
        return [lightgbm_booster(native.encode()) for native in natives]


def in_stages(predict: Callable[..., Array], keywords: dict[str, Any]) -> InStages:
    return InStages(predict, **keywords)
