"""The forward passes of the networks for images and sequences, so predicting needs NumPy alone."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .task import Array

CELLS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Convolution:
    """A padded convolution and its ReLU, with batch normalisation folded into the weights."""

    kernel: Array  # (height, width, channels, filters)
    bias: Array
    strides: tuple[int, int]

    def __call__(self, grids: Array) -> Array:
        height, width, _, filters = self.kernel.shape
        padded = np.pad(grids, [(0, 0), (height // 2,) * 2, (width // 2,) * 2, (0, 0)])
        windows = sliding_window_view(padded, (height, width), axis=(1, 2))
        windows = windows[:, :: self.strides[0], :: self.strides[1]].transpose(0, 1, 2, 4, 5, 3)
        kernel = self.kernel.reshape(-1, filters)
        output = windows.reshape(-1, len(kernel)) @ kernel + self.bias
        return np.asarray(np.maximum(output, 0, out=output).reshape(*windows.shape[:3], filters))


@dataclass(frozen=True)
class Summary:
    """A dense layer and its ReLU, on all of the grid or on each channel's largest value."""

    kernel: Array
    bias: Array
    pooled: bool

    def __call__(self, grids: Array) -> Array:
        flat = grids.max(axis=(1, 2)) if self.pooled else grids.reshape(len(grids), -1)
        return np.asarray(np.maximum(flat @ self.kernel + self.bias, 0))


@dataclass(frozen=True)
class Recurrence:
    """Gives every state of Keras's `LSTM` or `SimpleRNN`, which differ in their number of gates."""

    kernel: Array
    recurrent_kernel: Array
    bias: Array

    def __call__(self, sequences: Array) -> Array:
        rows, steps = sequences.shape[:2]
        units = len(self.recurrent_kernel)
        inputs = sequences.reshape(rows * steps, -1) @ self.kernel + self.bias
        states = np.empty((rows, steps, units), inputs.dtype)
        state = memory = np.zeros((rows, units), inputs.dtype)
        for step, given in enumerate(inputs.reshape(rows, steps, -1).swapaxes(0, 1)):
            total = given + state @ self.recurrent_kernel
            if len(self.bias) == units:
                state = np.tanh(total)
            else:
                gates = total.reshape(rows, 4, units).swapaxes(0, 1)
                input_gate, forget_gate, candidate, output_gate = gates
                memory = _sigmoid(forget_gate) * memory + _sigmoid(input_gate) * np.tanh(candidate)
                state = _sigmoid(output_gate) * np.tanh(memory)
            states[:, step] = state
        return states


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))  # several times faster than SciPy's `expit`


@dataclass(frozen=True)
class Readout:
    """Gives a sequence's last state, beside each unit's largest value over all steps."""

    def __call__(self, states: Array) -> Array:
        return np.hstack([states[:, -1], states.max(axis=1)])


Layer = Convolution | Summary | Recurrence | Readout


@dataclass(frozen=True)
class GridNetwork:
    layers: tuple[Layer, ...]
    kernel: Array
    bias: Array
    precision: type = np.float64  # in float32, a row alone would round otherwise than in a batch

    def __call__(self, grids: Array) -> Array:
        step = max(CELLS_AT_ONCE // max(grids[0].size, 200), 1)
        chunks = np.split(grids, range(step, len(grids), step))
        return np.vstack([self._forward(chunk) for chunk in chunks])

    def _forward(self, grids: Array) -> Array:
        x: Array = grids.astype(self.precision, copy=False)
        for layer in self.layers:
            x = layer(x)
        return np.asarray(x @ self.kernel + self.bias)
