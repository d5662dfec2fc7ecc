"""The forward pass of a trained multilayer perceptron, so that predicting needs NumPy alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .task import Array

SELU_SCALE, SELU_ALPHA = 1.0507, 1.6733


def silu(x: Array) -> Array:
    return x * (1 + np.tanh(x / 2)) / 2


def selu(x: Any, xp: Any = np) -> Any:
    """Apply the scaled exponential linear unit. `xp` is `numpy` or `jax.numpy`."""
    return SELU_SCALE * (xp.maximum(x, 0) + SELU_ALPHA * (xp.exp(xp.minimum(x, 0)) - 1))


def mish(x: Any, xp: Any = np) -> Any:
    """Compute x * tanh(softplus(x)) with a single exponential, which is three times as fast."""
    power = xp.exp(xp.minimum(x, 20))
    square = power * (power + 2)
    return x * square / (square + 2)


@dataclass(frozen=True)
class PartlyLinear:
    """An activation in which each unit mixes `function` with the identity, by its own share."""

    function: Callable[[Array], Array]
    shares: Array

    def __call__(self, x: Array) -> Array:
        return x + self.shares * (self.function(x) - x)


def embed(x: Array, embedding: Sequence[Array]) -> Array:
    """Append mixtures of cosines of the first columns. `embedding` is as in `Network`."""
    if not embedding:
        return x
    frequencies, phases, mixing = embedding
    angles = x.T[: len(phases), :, None] * frequencies[:, None] + phases[:, None]
    embedded = np.cos(angles.astype(np.float32)) @ mixing.astype(x.dtype)
    return np.hstack([x, embedded.transpose(1, 0, 2).reshape(len(x), -1)])


@dataclass(frozen=True)
class Network:
    embedding: list[Array]  # frequencies, phases and mixing weights; empty for none
    dense: list[Array]  # a kernel and a bias for each layer
    activations: list[Callable[[Array], Array]]  # of each hidden layer
    precision: type = np.float64

    def __call__(self, matrix: Array) -> Array:
        matrix = matrix.astype(self.precision, copy=False)
        return np.vstack([self._forward(x) for x in np.array_split(matrix, len(matrix) // 256 + 1)])

    def _forward(self, x: Array) -> Array:
        x = np.pad(x, [(0, 0), (0, len(self.dense[0]) - self._embedded_width - x.shape[1])])
        x = embed(x, self.embedding)
        hidden = zip(self.dense[:-2:2], self.dense[1:-2:2], self.activations, strict=True)
        for kernel, bias, activation in hidden:
            x = activation(x @ kernel + bias)
        return x @ self.dense[-2] + self.dense[-1]

    @property
    def _embedded_width(self) -> int:
        return self.embedding[2].shape[0] * self.embedding[2].shape[2] if self.embedding else 0
