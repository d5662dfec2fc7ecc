"""Categories as a textbook regression takes them: an indicator for each level, and nothing else."""

from dataclasses import dataclass

from ..task import Array
from .categories import LEVELS_KEPT, CommonLevels, OneHotEncoder
from .transformer import Block, Training

# Levels are pooled, the rarest first, where their indicators would have more cells than this. A
# logistic regression on so many takes a second or two.
MAX_CELLS = 5_000_000


@dataclass
class LevelIndicators(OneHotEncoder):
    """An indicator for every level that repeats, as far as the matrix has room for them."""

    plain: bool = False

    reads = Block.LEVELS

    @property
    def enabled(self) -> bool:
        return self.plain

    def fit(self, X: Array, training: Training) -> None:
        room = max(MAX_CELLS // X.size, LEVELS_KEPT["one_hot"])
        self.levels_ = CommonLevels.fit(X, list(range(X.shape[1])), room)
