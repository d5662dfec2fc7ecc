"""Trains the Keras networks on JAX, with one compiled step per architecture for all of its fits.

`Model.fit` would compile anew for every model. Here weights, optimizer state, batches, dropout
masks and rates are arguments of a pure function, so only a new shape compiles.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

os.environ["KERAS_BACKEND"] = "jax"  # only workers import this module

import jax
import keras
import numpy as np
from keras import ops

from automl.runtime.grid_networks import GridNetwork, Layer
from automl.runtime.losses import SQUARED, Loss
from automl.runtime.task import Array

STEPS_PER_CALL = 8  # of the MLP, whose single steps are too short to repay a call
FREQUENCIES = 8
EMBEDDING_WIDTH = 4


class State(NamedTuple):
    weights: list[Any]
    statistics: list[Any]  # batch normalisation's moving means and variances
    moments: list[Any]  # the optimizer's variables


class Trainer:
    """Adam with decoupled weight decay, on a model that ends in a dense layer."""

    def __init__(
        self, inputs: list[Any], hidden: Any, outputs: int, loss: Loss, **adam: float
    ) -> None:
        self._regression_loss = loss
        last = keras.layers.Dense(outputs, kernel_initializer="zeros")
        self.model = keras.Model(inputs, last(hidden))
        self._optimizer = keras.optimizers.Adam(**adam)
        self._optimizer.build(self.model.trainable_variables)

    def _state(self, weights: list[Array]) -> State:
        weights[-2] *= 0.1  # the last kernel, so that the first predictions are near zero
        return State(
            [weight.astype(np.float32) for weight in weights],
            [np.array(variable) for variable in self.model.non_trainable_variables],
            [np.zeros(variable.shape, variable.dtype) for variable in self._optimizer.variables],
        )

    def _step(self, state: State, batch: Sequence[Any], rate: Any, decay: Any) -> State:
        """A batch is the model's inputs, then the targets and the row weights."""
        gradient = jax.grad(self._loss, has_aux=True)
        gradients, statistics = gradient(state.weights, state.statistics, batch)
        moments = [
            rate if variable is self._optimizer.learning_rate else moment
            for variable, moment in zip(self._optimizer.variables, state.moments, strict=True)
        ]
        weights, moments = self._optimizer.stateless_apply(moments, gradients, state.weights)
        decayed = [
            weight * (1 - rate * decay) if variable.name.endswith("kernel") else weight
            for variable, weight in zip(self.model.trainable_variables, weights, strict=True)
        ]
        return State(decayed, statistics, moments)

    def _loss(self, weights: list[Any], statistics: list[Any], batch: Sequence[Any]) -> Any:
        *inputs, y, row_weights = batch
        output, statistics = self.model.stateless_call(weights, statistics, inputs, training=True)
        if output.shape[1] == 1 or self._regression_loss.levels:
            losses = self._regression_loss.of_margins(y, output, jax.numpy)
        else:
            losses = ops.sparse_categorical_crossentropy(y, output, from_logits=True)
        return ops.mean(losses * row_weights), statistics


def _draw(variable: keras.Variable, rng: np.random.Generator) -> Array:
    """Kernels are drawn from the fit's seed. Other variables start as Keras made them."""
    if variable.name == "recurrent_kernel":
        units, width = variable.shape
        blocks = [np.linalg.qr(rng.normal(size=(units, units)))[0] for _ in range(width // units)]
        return np.hstack(blocks)
    if variable.name == "kernel":
        return rng.normal(0, math.prod(variable.shape[:-1]) ** -0.5, variable.shape)
    return np.array(variable)


def _float32(arrays: Sequence[Array]) -> list[Array]:
    return [array.astype(np.float32, copy=False) for array in arrays]


@dataclass(frozen=True)
class Architecture:
    """The shape of an MLP."""

    inputs: int
    embedded: int  # how many of the first inputs get an embedding
    hidden: tuple[int, ...]
    outputs: int  # 1, or the number of classes or quantiles
    batch: int
    loss: Loss = SQUARED


class Rates(NamedTuple):
    weight_decay: float
    dropout: float
    averaging: float  # the newest weights' share in their moving average, for each call


class MLPState(NamedTuple):
    current: State
    average: list[Any]  # the weights' moving average, which is what predicts
    key: Any  # for dropout


class PeriodicEmbedding(keras.layers.Layer):
    """Appends learned mixtures of cosines of the first columns, so the network can bend sharply."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.frequencies = self.add_weight((columns, FREQUENCIES), "zeros")
        self.phases = self.add_weight((columns, FREQUENCIES), "zeros")
        self.mixing = self.add_weight((columns, FREQUENCIES, EMBEDDING_WIDTH), "zeros")

    def call(self, x: Any) -> Any:
        waves = ops.cos(x[:, : self.phases.shape[0], None] * self.frequencies + self.phases)
        embedded = ops.einsum("bcf,cfe->bce", waves, self.mixing)
        return ops.concatenate([x, ops.reshape(embedded, (x.shape[0], -1))], axis=1)


class MLPTrainer(Trainer):
    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        widths = (architecture.inputs, *architecture.hidden)
        x, *masks = inputs = [keras.Input((each,), architecture.batch) for each in widths]
        if architecture.embedded:
            x = PeriodicEmbedding(architecture.embedded)(x)
        for width, mask in zip(architecture.hidden, masks, strict=True):
            x = keras.layers.Dense(width, "silu", kernel_initializer="zeros")(x) * mask
        super().__init__(inputs, x, architecture.outputs, architecture.loss, beta_2=0.95)
        self._first_dense = 3 if architecture.embedded else 0  # among the weights
        self._compiled = jax.jit(self._steps)

        rows = np.zeros((STEPS_PER_CALL, architecture.batch))
        matrix = np.zeros((*rows.shape, architecture.inputs))
        state = self.initial_state(np.random.default_rng(0), 1.0, 1)
        self.weights(self.advance(state, (matrix, rows, rows, rows[:, 0]), Rates(0, 0, 0)))

    def initial_state(self, rng: np.random.Generator, frequency: float, columns: int) -> MLPState:
        """Fresh weights. Inputs beyond `columns` are padding, always zero."""
        weights, variables = [], self.model.trainable_variables
        if self._architecture.embedded:
            waves, mixing = variables[0].shape, variables[2].shape
            weights += [rng.normal(0, frequency, waves), rng.uniform(-np.pi, np.pi, waves)]
            real = np.arange(mixing[0])[:, None, None] < columns
            weights.append(rng.normal(0, 0.5 * FREQUENCIES**-0.5, mixing) * real)
        state = self._state(weights + [_draw(each, rng) for each in variables[self._first_dense :]])
        return MLPState(state, state.weights, rng.integers(2**32, size=2, dtype=np.uint32))

    def advance(self, state: MLPState, batches: Sequence[Array], rates: Rates) -> MLPState:
        """One step on each batch: its inputs, targets, row weights and learning rate."""
        advanced: MLPState = self._compiled(state, _float32(batches), np.array(rates, np.float32))
        return advanced

    def weights(self, state: MLPState) -> tuple[list[Array], list[Array]]:
        """The averaged weights of the embedding and of the dense layers, for `Network`."""
        weights = [np.array(weight) for weight in state.average]
        return weights[: self._first_dense], weights[self._first_dense :]

    def _steps(self, state: MLPState, batches: Any, rates: Any) -> MLPState:
        decay, dropout, averaging = rates
        hidden, rows = self._architecture.hidden, self._architecture.batch
        key, *keys = jax.random.split(state.key, len(hidden) + 1)
        # Random bits are slow on a CPU, so the steps of one call share their dropout masks.
        masks = [
            ops.broadcast_to(
                jax.random.bernoulli(each, 1 - dropout, (rows, width)) / (1 - dropout),
                (STEPS_PER_CALL, rows, width),
            )
            for each, width in zip(keys, hidden, strict=True)
        ]

        def step(current: State, batch: Any) -> tuple[State, None]:
            x, y, row_weights, rate, masks = batch
            return self._step(current, (x, *masks, y, row_weights), rate, decay), None

        current, _ = jax.lax.scan(step, state.current, (*batches, masks))
        pairs = zip(state.average, current.weights, strict=True)
        return MLPState(current, [old + averaging * (new - old) for old, new in pairs], key)


class GridArchitecture(Protocol):
    """All of a `cnn` or an `lstm` but its output layer."""

    def __hash__(self) -> int: ...

    def build(self, grids: Any) -> Any:
        """Apply Keras layers to a batch of grids, down to one vector for each."""

    def export(self, weights: list[Array], statistics: list[Array]) -> tuple[Layer, ...]:
        """The same layers in NumPy, from their trainable and their other variables."""


class GridTrainer(Trainer):
    def __init__(
        self,
        architecture: GridArchitecture,
        shape: tuple[int, ...],
        outputs: int,
        loss: Loss = SQUARED,
    ):
        """`shape` is that of a batch of grids."""
        self._architecture = architecture
        grids = keras.Input(batch_shape=shape)
        hidden = architecture.build(grids)
        self.mask_shape = hidden.shape
        mask = keras.Input(batch_shape=self.mask_shape)
        super().__init__(
            [grids, mask], hidden * mask, outputs, loss, beta_2=0.99, global_clipnorm=1.0
        )
        self._compiled = jax.jit(self._step)

        batch = [np.zeros(each) for each in (shape, self.mask_shape, shape[0], shape[0])]
        self.advance(self.initial_state(np.random.default_rng(0)), batch, 0.0, 0.0)

    def initial_state(self, rng: np.random.Generator) -> State:
        return self._state(_float32([_draw(each, rng) for each in self.model.trainable_variables]))

    def advance(self, state: State, batch: Sequence[Array], rate: float, decay: float) -> State:
        """One step on a batch: its grids, dropout mask, targets and row weights."""
        stepped = self._compiled(state, _float32(batch), np.float32(rate), np.float32(decay))
        advanced: State = jax.block_until_ready(stepped)  # the schedule may be reading the clock
        return advanced

    def network(self, state: State) -> GridNetwork:
        *weights, kernel, bias = map(np.array, state.weights)
        layers = self._architecture.export(weights, list(map(np.array, state.statistics)))
        return GridNetwork(layers, kernel, bias)


# Equal architectures share a compilation.
mlp_trainer = lru_cache(maxsize=16)(MLPTrainer)
grid_trainer = lru_cache(maxsize=8)(GridTrainer)
