"""A convolutional network in Keras, for images or sequences stored as rows.

Strided convolutions shrink the grid, because pooling would throw away most of what a CPU had just
computed. The depth follows from the grid's size.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl.families import grid_training
from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.features import Shape, image_positions, sequence_positions
from automl.runtime.grid_networks import Convolution, Layer, Summary
from automl.runtime.task import Array
from automl.spaces.space import Params

MIN_SIDE = 4  # an axis is halved until its length is at most this
LONG_SIDE = 16  # from which the first convolution may already halve an axis
DENSE_WIDTH = 128
EPSILON = 1e-3  # of batch normalisation


@dataclass(frozen=True)
class Stage:
    """One convolution, and the height and width that it leaves."""

    filters: int
    window: tuple[int, int]
    strides: tuple[int, int]
    sides: tuple[int, int]

    @classmethod
    def on(cls, sides: tuple[int, int], filters: int, window: int, halved_over: float) -> "Stage":
        height, width = sides
        down, across = 1 + (height > halved_over), 1 + (width > halved_over)
        return cls(
            filters,
            (min(window, 2 * height - 1), min(window, 2 * width - 1)),
            (down, across),
            (math.ceil(height / down), math.ceil(width / across)),
        )


@dataclass(frozen=True)
class Convolutional:
    stages: tuple[Stage, ...]
    pooled: bool

    @classmethod
    def of(cls, params: Params, height: int, width: int) -> "Convolutional":
        filters = params.get("filters", 16)
        window = 5 if max(height, width) >= LONG_SIDE else 3
        stages = [Stage.on((height, width), filters, window, LONG_SIDE - 1)]
        while max(stages[-1].sides) > MIN_SIDE:
            wider = min(2 * stages[-1].filters, 4 * filters)
            stages.append(Stage.on(stages[-1].sides, wider, 3, MIN_SIDE))
            if max(stages[-1].sides) > MIN_SIDE:
                same_size = Stage.on(stages[-1].sides, wider, 3, math.inf)
                stages += [same_size] * (params.get("depth", 2) - 1)
        return cls(tuple(stages), params.get("pooling") == "max")

    def build(self, grids: Any) -> Any:
        from keras import layers

        def activated(x: Any) -> Any:
            return layers.ReLU()(layers.BatchNormalization(momentum=0.9, epsilon=EPSILON)(x))

        bare = {"use_bias": False, "kernel_initializer": "zeros"}
        x = grids
        for stage in self.stages:
            x = layers.ZeroPadding2D([side // 2 for side in stage.window])(x)
            x = activated(layers.Conv2D(stage.filters, stage.window, stage.strides, **bare)(x))
        x = layers.GlobalMaxPooling2D()(x) if self.pooled else layers.Flatten()(x)
        return activated(layers.Dense(DENSE_WIDTH, **bare)(x))

    def export(self, weights: list[Array], statistics: list[Array]) -> tuple[Layer, ...]:
        variables = (weights[::3], weights[1::3], weights[2::3], statistics[::2], statistics[1::2])
        *convolutions, dense = (_folded(*layer) for layer in zip(*variables, strict=True))
        pairs = zip(convolutions, self.stages, strict=True)
        layers = [Convolution(kernel, bias, stage.strides) for (kernel, bias), stage in pairs]
        return (*layers, Summary(*dense, self.pooled))


def _folded(
    kernel: Array, scale: Array, offset: Array, mean: Array, variance: Array
) -> tuple[Array, Array]:
    """Return the kernel and bias that do what a layer and its batch normalisation do together."""
    factor = scale / np.sqrt(variance + EPSILON)
    return kernel * factor, offset - mean * factor


def arrange(params: Params, shape: Shape) -> Array:
    return sequence_positions(shape) if params.get("view") == "sequence" else image_positions(shape)


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    architecture = Convolutional.of(params, *sample.matrix.shape[1:3])
    return grid_training.train_network(architecture, params, sample, stopping)


CNN = grid_training.family(
    name="cnn",
    description="A convolutional network in Keras, for images and sequences",
    train=train,
    warm_up=7.0,
    axes=(2, 3),
    arrange=arrange,
)
