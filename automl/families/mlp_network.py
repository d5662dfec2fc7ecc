"""The Keras model of `mlp`, and the compiled steps that train it and `realmlp`."""

from collections.abc import Sequence
from functools import lru_cache
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from automl.families.dense_training import STEPS_PER_CALL, Architecture, Rates
from automl.families.keras_on_jax import jax, keras, ops
from automl.families.network import Trainer, TrainingState, draw, float32
from automl.runtime.dense_networks import Network, silu
from automl.runtime.task import Array

FREQUENCIES = 8
EMBEDDING_WIDTH = 4


class MLPState(NamedTuple):
    current: TrainingState
    average: Any  # the weights' moving average, which is what predicts
    rng: np.random.Generator  # for dropout


class PeriodicEmbedding(keras.layers.Layer):
    """Appends learned mixtures of cosines of the first columns, so the network can bend sharply."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        waves = (columns, FREQUENCIES)
        self.frequencies = self.add_weight(waves, "zeros", name="frequencies")
        self.phases = self.add_weight(waves, "zeros", name="phases")
        self.mixing = self.add_weight((*waves, EMBEDDING_WIDTH), "zeros", name="mixing")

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
        hidden = self._hidden_layers(x, masks)
        super().__init__(inputs, hidden, architecture.outputs, architecture.loss, beta_2=0.95)
        self._first_dense = 3 if architecture.embedded else 0  # among the weights
        self._compiled = jax.jit(self._steps)

        rows = np.zeros((STEPS_PER_CALL, architecture.batch))
        matrix = np.zeros((*rows.shape, architecture.inputs))
        state = self.initial_state(np.random.default_rng(0), 1.0, matrix[0], 1)
        for _ in range(2):  # the first call compiles
            started = perf_counter()
            self.network(self.advance(state, (matrix, rows, rows, rows[:, 0]), Rates(0, 0, 0, 0)))
        self.call_seconds = perf_counter() - started

    def initial_state(
        self, rng: np.random.Generator, frequency: float, matrix: Array, columns: int
    ) -> MLPState:
        """Fresh weights. Those of the training `matrix`'s columns beyond `columns` are padding."""
        embedding = []
        if self._architecture.embedded:
            waves, _, mixing = (each.shape for each in self.model.trainable_variables[:3])
            embedding += [rng.normal(0, frequency, waves), rng.uniform(-np.pi, np.pi, waves)]
            real = np.arange(mixing[0])[:, None, None] < columns
            embedding.append(rng.normal(0, 0.5 * FREQUENCIES**-0.5, mixing) * real)
        state = self._state(embedding + self._initial_layers(rng, matrix, embedding))
        return MLPState(state, state.weights, rng)

    def advance(self, state: MLPState, batches: Sequence[Array], rates: Rates) -> MLPState:
        """One step on each batch: its inputs, targets, row weights and learning rate."""
        # Random bits are slow, so the steps of one call share their dropout masks.
        shapes = [(self._architecture.batch, width) for width in self._architecture.hidden]
        kept = 1 - rates.dropout
        masks = [(state.rng.random(each, np.float32) < kept) / np.float32(kept) for each in shapes]
        inputs = (float32(batches), masks, np.array(rates, np.float32))
        current, average = self._compiled(state.current, state.average, *inputs)
        return MLPState(current, average, state.rng)

    def network(self, state: MLPState) -> Network:
        """With the averaged weights."""
        weights = self.split(np.array(state.average))
        return self._export(weights[: self._first_dense], weights[self._first_dense :])

    def _hidden_layers(self, x: Any, masks: Sequence[Any]) -> Any:
        for width, mask in zip(self._architecture.hidden, masks, strict=True):
            x = ops.silu(self._dense(width)(x)) * mask
        return x

    def _initial_layers(
        self, rng: np.random.Generator, matrix: Array, embedding: list[Array]
    ) -> list[Array]:
        return [draw(each, rng) for each in self.model.trainable_variables[self._first_dense :]]

    def _export(self, embedding: list[Array], layers: list[Array]) -> Network:
        return Network(embedding, layers, [silu] * len(self._architecture.hidden))

    def _steps(
        self, state: TrainingState, average: Any, batches: Any, masks: Any, rates: Any
    ) -> tuple[TrainingState, Any]:
        decay, _, smoothing, averaging = rates

        def step(current: TrainingState, batch: Any) -> tuple[TrainingState, None]:
            x, y, row_weights, rate = batch
            return self._step(current, (x, *masks, y, row_weights), rate, decay, smoothing), None

        state, _ = jax.lax.scan(step, state, batches)
        return state, average + averaging * (state.weights - average)


mlp_trainer = lru_cache(maxsize=16)(MLPTrainer)  # equal architectures share a compilation
