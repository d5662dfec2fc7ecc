"""The Keras model of `realmlp`: its layers, their initial values, and their learning rates."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from automl.families.dense_training import Architecture
from automl.families.keras_on_jax import jax, keras
from automl.families.mlp_network import MLPTrainer
from automl.runtime.dense_networks import Network, PartlyLinear, embed, mish, selu
from automl.runtime.task import Array

ACTIVATIONS = {"mish": mish, "selu": selu}
# By a variable's name, the factor on its learning rate. The frequencies here include the 2 pi.
RATE_FACTORS = {
    "frequencies": 0.2 * np.pi,
    "phases": 0.1,
    "mixing": 0.1,
    "scale": 6.0,
    "kernel": 1.0,
    "bias": 0.1,
    "shares": 0.1,
}
INITIAL_ROWS = 1000  # on which the initial weights are scaled
BIAS_ROWS = 5  # each unit starts with its bend among this many random rows


class InputScaling(keras.layers.Layer):
    """A learned factor for each input, by which the network soon mutes the useless ones."""

    def build(self, shape: tuple[int, int]) -> None:
        self.scale = self.add_weight(shape[1:], "zeros", name="scale")

    def call(self, x: Any) -> Any:
        return x * self.scale


class NormalisedDense(keras.layers.Dense):
    """Divides by the root of its number of inputs, so that one learning rate suits any width."""

    def call(self, x: Any) -> Any:
        return super().call(x * x.shape[1] ** -0.5)


class ParametricActivation(keras.layers.Layer):
    """Each unit learns how much of the activation to apply."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function

    def build(self, shape: tuple[int, int]) -> None:
        self.shares = self.add_weight(shape[1:], "zeros", name="shares")

    def call(self, x: Any) -> Any:
        return x + self.shares * (self._function(x, jax.numpy) - x)


class RealMLPTrainer(MLPTrainer):
    def __init__(self, architecture: Architecture, activation: str) -> None:
        self._activation = ACTIVATIONS[activation]
        super().__init__(architecture)

    def _dense(self, units: int) -> Any:
        return NormalisedDense(units, kernel_initializer="zeros")

    def _hidden_layers(self, x: Any, masks: Sequence[Any]) -> Any:
        x = InputScaling()(x)
        for width, mask in zip(self._architecture.hidden, masks, strict=True):
            x = ParametricActivation(self._activation)(self._dense(width)(x)) * mask
        return x

    def _initial_layers(
        self, rng: np.random.Generator, matrix: Array, embedding: list[Array]
    ) -> list[Array]:
        """Layer by layer, so that each unit's input has a variance of one on the training rows."""
        x = embed(matrix[rng.permutation(len(matrix))[:INITIAL_ROWS]], embedding)
        weights = [np.ones(x.shape[1])]
        for units in (*self._architecture.hidden, self._architecture.outputs):
            kernel = rng.normal(size=(x.shape[1], units))
            sums = x @ kernel / np.sqrt(len(kernel))
            spread = np.where(sums.std(axis=0) > 1e-6, sums.std(axis=0), 1)
            kernel, sums = kernel / spread, sums / spread
            drawn = np.take_along_axis(sums, rng.integers(len(x), size=(BIAS_ROWS, units)), axis=0)
            bias = -(drawn * rng.dirichlet(np.ones(BIAS_ROWS), units).T).sum(axis=0)
            weights += [kernel, bias, np.ones(units)]
            x = self._activation(sums + bias)
        return [*weights[:-2], 0.1 * bias]  # the last layer has no activation, and starts small

    def _factors(self, name: str) -> tuple[float, float]:
        return RATE_FACTORS[name], float(name != "bias")

    def _export(self, embedding: list[Array], layers: list[Array]) -> Network:
        """The scale and the divisions are folded into the kernels."""
        scale, kernels, biases, shares = layers[0], layers[1::3], layers[2::3], layers[3::3]
        kernels = [kernel * len(kernel) ** -0.5 for kernel in kernels]
        kernels[0] *= scale[:, None]
        dense = [each for layer in zip(kernels, biases, strict=True) for each in layer]
        return Network(embedding, dense, [PartlyLinear(self._activation, each) for each in shares])


realmlp_trainer = lru_cache(maxsize=16)(RealMLPTrainer)  # equal architectures share a compilation
