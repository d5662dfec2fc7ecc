"""The Keras models of `mlp` and `realmlp`, and the compiled steps that train them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from automl.families.family import Sample
from automl.families.grid_training import batch_size
from automl.families.keras_on_jax import jax, keras, ops
from automl.families.network import Trainer, TrainingState, draw, float32
from automl.runtime.dense_networks import Network, PartlyLinear, embed, mish, selu, silu
from automl.runtime.losses import SQUARED, Loss
from automl.runtime.task import Array
from automl.spaces.space import Params

STEPS_PER_CALL = 8  # since single steps are too short to repay a call of compiled code
EMBEDDED_COLUMNS = 32
FREQUENCIES = 8
EMBEDDING_WIDTH = 4

# The rest are for RealMLP.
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


@dataclass(frozen=True)
class Architecture:
    inputs: int
    embedded: int  # how many of the first inputs get an embedding
    hidden: tuple[int, ...]
    outputs: int  # 1, or the number of classes or quantiles
    batch: int
    loss: Loss = SQUARED

    @classmethod
    def of(cls, params: Params, sample: Sample) -> "Architecture":
        """Round the widths up, so that similar folds and encodings share a compilation."""
        embedded = min(_rounded_up(sample.layout.continuous, 8), EMBEDDED_COLUMNS)
        columns = sample.matrix.shape[1]
        step = max(2 ** (columns.bit_length() - 2), 16)  # 16, 32, 48, 64, 96, 128, 192, ...
        return cls(
            inputs=_rounded_up(columns, min(step, 256)),
            embedded=embedded if params.get("embedding") == "periodic" else 0,
            hidden=(params.get("width", 128),) * params.get("layers", 2),
            outputs=sample.task.n_outputs,
            batch=batch_size(params),
            loss=sample.loss,
        )


class Rates(NamedTuple):
    """The rates that stay the same through the steps of one compiled call."""

    weight_decay: float
    dropout: float
    label_smoothing: float
    averaging: float  # the newest weights' share in their moving average


def _rounded_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step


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
        self.architecture = architecture
        widths = (architecture.inputs, *architecture.hidden)
        x, *masks = inputs = [keras.Input((width,), architecture.batch) for width in widths]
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
        """Draw fresh weights. In the training `matrix`, all past `columns` is padding."""
        embedding = []
        if self.architecture.embedded:
            waves, _, mixing = (variable.shape for variable in self.model.trainable_variables[:3])
            embedding += [rng.normal(0, frequency, waves), rng.uniform(-np.pi, np.pi, waves)]
            real = np.arange(mixing[0])[:, None, None] < columns
            embedding.append(rng.normal(0, 0.5 * FREQUENCIES**-0.5, mixing) * real)
        state = self._state(embedding + self._initial_layers(rng, matrix, embedding))
        return MLPState(state, state.weights, rng)

    def advance(self, state: MLPState, batches: Sequence[Array], rates: Rates) -> MLPState:
        """Take one step on each batch: its inputs, targets, row weights and learning rate."""
        # Random bits are slow, so the steps of one call share their dropout masks.
        shapes = [(self.architecture.batch, width) for width in self.architecture.hidden]
        kept = 1 - rates.dropout
        masks = [(state.rng.random(size, np.float32) < kept) / np.float32(kept) for size in shapes]
        inputs = (float32(batches), masks, np.array(rates, np.float32))
        current, average = self._compiled(state.current, state.average, *inputs)
        return MLPState(current, average, state.rng)

    def network(self, state: MLPState) -> Network:
        """Return the network in NumPy, with the averaged weights."""
        weights = self.split(np.array(state.average))
        return self._export(weights[: self._first_dense], weights[self._first_dense :])

    def _hidden_layers(self, x: Any, masks: Sequence[Any]) -> Any:
        for width, mask in zip(self.architecture.hidden, masks, strict=True):
            x = ops.silu(self._dense(width)(x)) * mask
        return x

    def _initial_layers(
        self, rng: np.random.Generator, matrix: Array, embedding: list[Array]
    ) -> list[Array]:
        variables = self.model.trainable_variables[self._first_dense :]
        return [draw(variable, rng) for variable in variables]

    def _export(self, embedding: list[Array], layers: list[Array]) -> Network:
        return Network(embedding, layers, [silu] * len(self.architecture.hidden))

    def _steps(
        self, state: TrainingState, average: Any, batches: Any, masks: Any, rates: Any
    ) -> tuple[TrainingState, Any]:
        decay, _, smoothing, averaging = rates

        def step(current: TrainingState, batch: Any) -> tuple[TrainingState, None]:
            x, y, row_weights, rate = batch
            return self._step(current, (x, *masks, y, row_weights), rate, decay, smoothing), None

        state, _ = jax.lax.scan(step, state, batches)
        return state, average + averaging * (state.weights - average)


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
        for width, mask in zip(self.architecture.hidden, masks, strict=True):
            x = ParametricActivation(self._activation)(self._dense(width)(x)) * mask
        return x

    def _initial_layers(
        self, rng: np.random.Generator, matrix: Array, embedding: list[Array]
    ) -> list[Array]:
        """Draw the layers in turn, so that each unit's input has variance one on training rows."""
        x = embed(matrix[rng.permutation(len(matrix))[:INITIAL_ROWS]], embedding)
        weights = [np.ones(x.shape[1])]
        for units in (*self.architecture.hidden, self.architecture.outputs):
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
        """Return the network in NumPy, with the scale and the divisions folded into the kernels."""
        scale, kernels, biases, shares = layers[0], layers[1::3], layers[2::3], layers[3::3]
        kernels = [kernel * len(kernel) ** -0.5 for kernel in kernels]
        kernels[0] *= scale[:, None]
        dense = [array for layer in zip(kernels, biases, strict=True) for array in layer]
        return Network(embedding, dense, [PartlyLinear(self._activation, part) for part in shares])


# Equal architectures share a compilation.
mlp_trainer = lru_cache(maxsize=16)(MLPTrainer)
realmlp_trainer = lru_cache(maxsize=16)(RealMLPTrainer)
