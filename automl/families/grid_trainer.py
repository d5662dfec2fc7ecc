"""The Keras side of `cnn` and `lstm`: one compiled training step for each architecture.

As for the MLP, weights, batches and rates are arguments of a pure function, so that folds and
trials with the same architecture share a compilation.
"""

import math
import os
from functools import lru_cache
from typing import Any, NamedTuple

os.environ["KERAS_BACKEND"] = "jax"  # only workers import this module

import jax
import keras
import numpy as np
from keras import ops

from automl.families.grid_training import Architecture, Batch, Problem
from automl.runtime.grid_networks import GridNetwork
from automl.runtime.task import Array


class State(NamedTuple):
    weights: list[Any]
    statistics: list[Any]  # batch normalisation's moving means and variances
    moments: list[Any]  # the optimizer's variables


class Trainer:
    def __init__(self, architecture: Architecture, problem: Problem) -> None:
        self._architecture = architecture
        grids = keras.Input(problem.grid, batch_size=problem.batch)
        summary = architecture.build(grids)
        # The dropout mask is an input, so that the rate can change without a new compilation.
        self.mask_shape = summary.shape
        mask = keras.Input(batch_shape=self.mask_shape)
        last = keras.layers.Dense(problem.outputs, kernel_initializer="zeros")
        self.model = keras.Model([grids, mask], last(summary * mask))
        self._optimizer = keras.optimizers.Adam(beta_2=0.99, global_clipnorm=1.0)
        self._optimizer.build(self.model.trainable_variables)
        self._step = jax.jit(self._take_step)

        rows = np.zeros(problem.batch)
        batch = Batch(np.zeros(grids.shape), np.zeros(self.mask_shape), rows, rows)
        self.advance(self.initial_state(np.random.default_rng(0)), batch, 0.0, 0.0)

    def initial_state(self, rng: np.random.Generator) -> State:
        """Kernels are drawn here, from the fit's seed. The rest start as Keras made them."""
        weights = [_initial(variable, rng) for variable in self.model.trainable_variables]
        weights[-2] *= 0.1
        return State(
            weights,
            [np.array(variable) for variable in self.model.non_trainable_variables],
            [np.zeros(variable.shape, variable.dtype) for variable in self._optimizer.variables],
        )

    def advance(self, state: State, batch: Batch, rate: float, decay: float) -> State:
        arrays = Batch(*(array.astype(np.float32, copy=False) for array in batch))
        stepped = self._step(state, arrays, np.float32(rate), np.float32(decay))
        advanced: State = jax.block_until_ready(stepped)  # the schedule may be reading the clock
        return advanced

    def network(self, state: State) -> GridNetwork:
        *weights, kernel, bias = map(np.array, state.weights)
        layers = self._architecture.export(weights, list(map(np.array, state.statistics)))
        return GridNetwork(layers, kernel, bias)

    def _take_step(self, state: State, batch: Batch, rate: Any, decay: Any) -> State:
        gradients, statistics = jax.grad(self._loss, has_aux=True)(
            state.weights, state.statistics, batch
        )
        moments = [
            rate if variable is self._optimizer.learning_rate else moment
            for variable, moment in zip(self._optimizer.variables, state.moments, strict=True)
        ]
        weights, moments = self._optimizer.stateless_apply(moments, gradients, state.weights)
        shrunk = [each * (1 - rate * decay) if each.ndim > 1 else each for each in weights]
        return State(shrunk, statistics, moments)

    def _loss(self, weights: list[Any], statistics: list[Any], batch: Batch) -> tuple[Any, Any]:
        output, statistics = self.model.stateless_call(
            weights, statistics, [batch.grids, batch.mask], training=True
        )
        if output.shape[1] == 1:
            losses = ops.square(output[:, 0] - batch.y)
        else:
            losses = ops.sparse_categorical_crossentropy(batch.y, output, from_logits=True)
        return ops.mean(losses * batch.weights), statistics


def _initial(variable: keras.Variable, rng: np.random.Generator) -> Array:
    if variable.name == "recurrent_kernel":
        units, width = variable.shape
        blocks = [np.linalg.qr(rng.normal(size=(units, units)))[0] for _ in range(width // units)]
        return np.hstack(blocks).astype(np.float32)
    if variable.name == "kernel":
        inputs = math.prod(variable.shape[:-1])
        return rng.normal(0, inputs**-0.5, variable.shape).astype(np.float32)
    return np.array(variable)


@lru_cache(maxsize=8)
def compiled(architecture: Architecture, problem: Problem) -> Trainer:
    return Trainer(architecture, problem)
