"""The Keras side of the MLP: one compiled training step per architecture, shared by all its fits.

`Model.fit` would compile anew for every model. Here weights, optimizer state, batches and every
continuous hyperparameter are arguments of a pure function, so only a new shape compiles.
"""

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

os.environ["KERAS_BACKEND"] = "jax"  # only workers import this module

import jax
import keras
import numpy as np
from keras import ops

from automl.runtime.task import Array

STEPS_PER_CALL = 8
FREQUENCIES = 8
EMBEDDING_WIDTH = 4

# The weights, their moving average, the optimizer's variables, and a random key.
State: TypeAlias = tuple[list[Any], list[Any], list[Any], Any]


@dataclass(frozen=True)
class Architecture:
    inputs: int
    embedded: int  # how many of the first inputs get an embedding
    hidden: tuple[int, ...]
    outputs: int  # 1 for regression, else the number of classes
    batch: int


class Rates(NamedTuple):
    weight_decay: float
    dropout: float
    forgetting: float  # of the weights' moving average, for each call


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


class Trainer:
    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        self._model = _build(architecture)
        self._optimizer = keras.optimizers.Adam(beta_2=0.95)
        self._optimizer.build(self._model.trainable_variables)
        self._steps = jax.jit(self._take_steps)

        rows = np.zeros((STEPS_PER_CALL, architecture.batch))
        matrix = np.zeros((*rows.shape, architecture.inputs))
        state = self.initial_state(np.random.default_rng(0), 1.0, 1)
        self.weights(self.advance(state, (matrix, rows, rows, rows[:, 0]), Rates(0, 0, 0)))

    def initial_state(self, rng: np.random.Generator, frequency: float, columns: int) -> State:
        """Fresh weights. Inputs beyond `columns` are padding, always zero."""
        weights = []
        shapes = [variable.shape for variable in self._model.trainable_variables]
        if self._architecture.embedded:
            (waves, _, mixing), shapes = shapes[:3], shapes[3:]
            weights += [rng.normal(0, frequency, waves), rng.uniform(-np.pi, np.pi, waves)]
            real = np.arange(mixing[0])[:, None, None] < columns
            weights.append(rng.normal(0, 0.5 * FREQUENCIES**-0.5, mixing) * real)
        for kernel, bias in zip(shapes[::2], shapes[1::2], strict=True):
            weights += [rng.normal(0, kernel[0] ** -0.5, kernel), np.zeros(bias)]
        weights[-2] *= 0.1
        weights = [weight.astype(np.float32) for weight in weights]
        return (
            weights,
            weights,
            [np.zeros(variable.shape, variable.dtype) for variable in self._optimizer.variables],
            rng.integers(2**32, size=2, dtype=np.uint32),
        )

    def advance(self, state: State, batches: tuple[Array, ...], rates: Rates) -> State:
        """One step on each batch: its inputs, targets, row weights and learning rate."""
        arrays = tuple(array.astype(np.float32, copy=False) for array in batches)
        advanced: State = self._steps(state, arrays, np.array(rates, dtype=np.float32))
        return advanced

    def weights(self, state: State) -> tuple[list[Array], list[Array]]:
        """The averaged weights of the embedding and of the dense layers, for `Network`."""
        weights = [np.array(weight) for weight in state[1]]
        split = 3 if self._architecture.embedded else 0
        return weights[:split], weights[split:]

    def _take_steps(self, state: State, batches: Any, rates: Any) -> Any:
        decay, dropout, forgetting = rates
        rate_at = [v is self._optimizer.learning_rate for v in self._optimizer.variables].index(
            True
        )
        hidden, rows = self._architecture.hidden, self._architecture.batch

        def step(carried: Any, batch: Any) -> tuple[Any, None]:
            weights, moments = carried
            x, y, row_weights, rate, masks = batch
            gradients = jax.grad(self._loss)(weights, [x, *masks], y, row_weights)
            moments = [rate if i == rate_at else moment for i, moment in enumerate(moments)]
            weights, moments = self._optimizer.stateless_apply(moments, gradients, weights)
            kernels_from = 3 if self._architecture.embedded else 0
            shrunk = [w * (1 - rate * decay) if w.ndim == 2 else w for w in weights[kernels_from:]]
            return ([*weights[:kernels_from], *shrunk], moments), None

        weights, average, moments, key = state
        key, *keys = jax.random.split(key, len(hidden) + 1)
        # Random bits are dear on a CPU, so the steps of one call share their dropout masks.
        masks = [
            ops.broadcast_to(
                jax.random.bernoulli(each, 1 - dropout, (rows, width)) / (1 - dropout),
                (STEPS_PER_CALL, rows, width),
            )
            for each, width in zip(keys, hidden, strict=True)
        ]
        (weights, moments), _ = jax.lax.scan(step, (weights, moments), (*batches, masks))
        average = [
            old + forgetting * (new - old) for old, new in zip(average, weights, strict=True)
        ]
        return weights, average, moments, key

    def _loss(self, weights: list[Any], inputs: list[Any], y: Any, row_weights: Any) -> Any:
        output, _ = self._model.stateless_call(weights, [], inputs)
        if self._architecture.outputs == 1:
            losses = ops.square(output[:, 0] - y)
        else:
            losses = ops.sparse_categorical_crossentropy(y, output, from_logits=True)
        return ops.mean(losses * row_weights)


def _build(architecture: Architecture) -> keras.Model:
    """Dropout masks are inputs, so that the rate can change without a new compilation."""
    inputs = [
        keras.Input((width,), batch_size=architecture.batch)
        for width in (architecture.inputs, *architecture.hidden)
    ]
    x, *masks = inputs
    if architecture.embedded:
        x = PeriodicEmbedding(architecture.embedded)(x)
    for width, mask in zip(architecture.hidden, masks, strict=True):
        x = keras.layers.Dense(width, "silu", kernel_initializer="zeros")(x) * mask
    return keras.Model(
        inputs, keras.layers.Dense(architecture.outputs, kernel_initializer="zeros")(x)
    )


@lru_cache(maxsize=16)
def compiled(architecture: Architecture) -> Trainer:
    return Trainer(architecture)
