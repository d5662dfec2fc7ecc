"""The parts of an image or a sequence that are shuffled as one, for a map of importances."""

import math
from dataclasses import dataclass
from itertools import product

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
        max_across = MAX_PATCHES // 4 if is_sequence(shape) else math.isqrt(MAX_PATCHES)
        across = _bands(width, max(max_across, MAX_PATCHES // height))
        return cls(shape, _bands(height, MAX_PATCHES // len(across)), across)

    @property
    def axes(self) -> tuple[str, str]:
        return ("step", "feature") if is_sequence(self.shape) else ("row", "column")

    @property
    def columns(self) -> list[Array]:
        positions = image_positions(self.shape)
        return [positions[down][:, across].ravel() for down in self.down for across in self.across]

    @property
    def names(self) -> list[str]:
        first, second = self.axes
        pairs = product(self.down, self.across)
        return [f"{_span(first, down)}, {_span(second, across)}" for down, across in pairs]


def _bands(length: int, max_bands: int) -> tuple[range, ...]:
    size = math.ceil(length / max_bands)
    return tuple(range(length)[start : start + size] for start in range(0, length, size))


def _span(axis: str, band: range) -> str:
    return f"{axis} {band.stop}" if len(band) == 1 else f"{axis}s {band.start + 1} to {band.stop}"
