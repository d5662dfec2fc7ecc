"""The parts of an image or a sequence that are shuffled as one, for a map of importances."""

import math
from dataclasses import dataclass

from automl.runtime.features import Shape, image_positions, is_sequence
from automl.runtime.task import Array

MAX_PATCHES = 64


@dataclass(frozen=True)
class Patches:
    """Bands along the first two axes. Each pair of bands is a patch, with all its colours."""

    shape: Shape
    down: tuple[range, ...]
    across: tuple[range, ...]

    @classmethod
    def of(cls, shape: Shape) -> "Patches":
        height, width, _ = image_positions(shape).shape
        # Neighbouring steps are alike, but neighbouring features need not be.
        most = MAX_PATCHES // 4 if is_sequence(shape) else math.isqrt(MAX_PATCHES)
        across = _bands(width, max(most, MAX_PATCHES // height))
        return cls(shape, _bands(height, MAX_PATCHES // len(across)), across)

    @property
    def axes(self) -> tuple[str, str]:
        return ("step", "feature") if is_sequence(self.shape) else ("row", "column")

    @property
    def columns(self) -> list[Array]:
        positions = image_positions(self.shape)
        return [positions[a][:, b].ravel() for a in self.down for b in self.across]

    @property
    def names(self) -> list[str]:
        first, second = self.axes
        return [f"{_span(first, a)}, {_span(second, b)}" for a in self.down for b in self.across]


def _bands(length: int, most: int) -> tuple[range, ...]:
    size = math.ceil(length / most)
    return tuple(range(length)[start : start + size] for start in range(0, length, size))


def _span(axis: str, band: range) -> str:
    return f"{axis} {band.stop}" if len(band) == 1 else f"{axis}s {band.start + 1} to {band.stop}"
