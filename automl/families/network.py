"""Trains the Keras networks on JAX, with one compiled step per architecture for all of its fits.

`Model.fit` would compile anew for every model. Here weights, optimizer state, batches, dropout
masks and rates are arguments of a pure function, so only a new shape compiles.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from automl.families.keras_on_jax import jax, keras, ops
from automl.runtime.grid_networks import GridNetwork, Layer
from automl.runtime.losses import Loss
from automl.runtime.task import Array


class TrainingState(NamedTuple):
    weights: Any  # all in one vector, since Adam then compiles to one loop and not one for each
    statistics: list[Any]  # batch normalisation's moving means and variances
    moments: list[Any]  # the optimizer's variables


class Trainer:
    """Adam with decoupled weight decay, on a model that ends in a dense layer."""

    def __init__(
        self, inputs: list[Any], hidden: Any, outputs: int, loss: Loss, **adam: float
    ) -> None:
        self._regression_loss = loss
        self.model = keras.Model(inputs, self._dense(outputs)(hidden))
        variables = self.model.trainable_variables
        self._sizes = [math.prod(variable.shape) for variable in variables]
        factors = np.array([self._factors(variable.name) for variable in variables], np.float32)
        self._rate_factors, self._decay_factors = np.repeat(factors, self._sizes, axis=0).T
        self._optimizer = keras.optimizers.Adam(**adam)
        self._optimizer.build([keras.Variable(np.zeros(sum(self._sizes), np.float32))])

    def _dense(self, units: int) -> Any:
        return keras.layers.Dense(units, kernel_initializer="zeros")

    def _factors(self, name: str) -> tuple[float, float]:
        """Return the factors on the learning rate and the weight decay of such a variable."""
        return 1.0, float(name.endswith("kernel"))

    def _state(self, weights: list[Array]) -> TrainingState:
        weights[-2] *= 0.1  # the last kernel, so that the first predictions are near zero
        return TrainingState(
            np.concatenate([weight.ravel() for weight in weights], dtype=np.float32),
            [np.array(variable) for variable in self.model.non_trainable_variables],
            [np.zeros(variable.shape, variable.dtype) for variable in self._optimizer.variables],
        )

    def split(self, weights: Any) -> list[Any]:
        """Split the vector of all weights into an array for each of the model's variables."""
        shapes = (variable.shape for variable in self.model.trainable_variables)
        parts = zip(accumulate(self._sizes), self._sizes, shapes, strict=True)
        return [weights[end - size : end].reshape(shape) for end, size, shape in parts]

    def _step(
        self,
        state: TrainingState,
        batch: Sequence[Any],
        rate: Any,
        decay: Any,
        smoothing: Any = 0.0,
    ) -> TrainingState:
        """Take one step on a batch: the model's inputs, then the targets and the row weights."""
        differentiate, old = jax.grad(self._loss, has_aux=True), state.weights
        parts, statistics = differentiate(self.split(old), state.statistics, batch, smoothing)
        gradient = ops.concatenate([ops.ravel(part) for part in parts])
        moments = [
            rate if variable is self._optimizer.learning_rate else moment
            for variable, moment in zip(self._optimizer.variables, state.moments, strict=True)
        ]
        [new], moments = self._optimizer.stateless_apply(moments, [gradient], [old])
        step = new - old - rate * decay * self._decay_factors * old
        return TrainingState(old + self._rate_factors * step, statistics, moments)

    def _loss(
        self, weights: list[Any], statistics: list[Any], batch: Sequence[Any], smoothing: Any
    ) -> Any:
        *inputs, y, row_weights = batch
        output, statistics = self.model.stateless_call(weights, statistics, inputs, training=True)
        if output.shape[1] == 1 or self._regression_loss.levels:
            losses = self._regression_loss.of_margins(y, output, jax.numpy)
        else:
            classes = output.shape[1]
            labels = ops.one_hot(ops.cast(y, "int32"), classes) * (1 - smoothing)
            losses = -ops.sum((labels + smoothing / classes) * ops.log_softmax(output), axis=1)
        return ops.mean(losses * row_weights), statistics


def draw(variable: keras.Variable, rng: np.random.Generator) -> Array:
    """Return a variable's first value: random for a kernel, and otherwise as Keras made it."""
    if variable.name == "recurrent_kernel":
        units, width = variable.shape
        blocks = [np.linalg.qr(rng.normal(size=(units, units)))[0] for _ in range(width // units)]
        return np.hstack(blocks)
    if variable.name == "kernel":
        return rng.normal(0, math.prod(variable.shape[:-1]) ** -0.5, variable.shape)
    return np.array(variable)


def float32(arrays: Sequence[Array]) -> list[Array]:
    return [array.astype(np.float32, copy=False) for array in arrays]


class GridArchitecture(Protocol):
    """The layers of a `cnn` or an `lstm` that come before its output layer."""

    def __hash__(self) -> int: ...

    def build(self, grids: Any) -> Any:
        """Apply Keras layers to a batch of grids, down to one vector for each."""

    def export(self, weights: list[Array], statistics: list[Array]) -> tuple[Layer, ...]:
        """Return the same layers in NumPy, from their trainable and their other variables."""


class GridTrainer(Trainer):
    def __init__(
        self, architecture: GridArchitecture, shape: tuple[int, ...], outputs: int, loss: Loss
    ) -> None:
        """Build and compile the model for batches of grids of this `shape`."""
        self._architecture = architecture
        grids = keras.Input(batch_shape=shape)
        hidden = architecture.build(grids)
        self.mask_shape = hidden.shape
        mask = keras.Input(batch_shape=self.mask_shape)
        super().__init__(
            [grids, mask], hidden * mask, outputs, loss, beta_2=0.99, global_clipnorm=1.0
        )
        self._compiled = jax.jit(self._step)

        batch = [np.zeros(size) for size in (shape, self.mask_shape, shape[0], shape[0])]
        self.advance(self.initial_state(np.random.default_rng(0)), batch, 0.0, 0.0)

    def initial_state(self, rng: np.random.Generator) -> TrainingState:
        weights = [draw(variable, rng) for variable in self.model.trainable_variables]
        return self._state(float32(weights))

    def advance(
        self, state: TrainingState, batch: Sequence[Array], rate: float, decay: float
    ) -> TrainingState:
        """Take one step on a batch: its grids, dropout mask, targets and row weights."""
        state = self._compiled(state, float32(batch), np.float32(rate), np.float32(decay))
        jax.block_until_ready(state)  # the schedule may be reading the clock
        return state

    def network(self, state: TrainingState) -> GridNetwork:
        *weights, kernel, bias = self.split(np.array(state.weights))
        layers = self._architecture.export(weights, list(map(np.array, state.statistics)))
        return GridNetwork(layers, kernel, bias)


grid_trainer = lru_cache(maxsize=8)(GridTrainer)  # equal architectures share a compilation
