"""A recurrent network in Keras, with LSTM cells or plain ones, for sequences stored as rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl.families import grid_training
from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.features import sequence_positions
from automl.runtime.grid_networks import Layer, Readout, Recurrence
from automl.runtime.task import Array
from automl.spaces.space import Params

GATES = {"lstm": 4, "plain": 1}


@dataclass(frozen=True)
class Recurrent:
    gates: int
    units: int
    layers: int

    @classmethod
    def of(cls, params: Params) -> "Recurrent":
        gates = GATES[params.get("cell", "lstm")]
        return cls(gates, params.get("units", 32), params.get("layers", 1))

    def build(self, grids: Any) -> Any:
        from keras import layers, ops

        common = {
            "return_sequences": True,
            "kernel_initializer": "zeros",
            "recurrent_initializer": "zeros",
        }
        x = grids[:, :, 0]
        for _ in range(self.layers):
            if self.gates == 1:
                x = layers.SimpleRNN(self.units, **common)(x)
            else:
                bias = _remembering_bias(self.units, steps=x.shape[1])
                x = layers.LSTM(
                    self.units, unit_forget_bias=False, bias_initializer=bias, **common
                )(x)
        return ops.concatenate([x[:, -1], ops.max(x, axis=1)], axis=1)

    def export(self, weights: list[Array], statistics: list[Array]) -> tuple[Layer, ...]:
        return (*map(Recurrence, weights[::3], weights[1::3], weights[2::3]), Readout())


def _remembering_bias(units: int, steps: int) -> Any:
    """Return gate biases under which memories start out lasting from one step to all steps."""
    from keras.initializers import Constant

    keep = np.log(np.linspace(1, steps, units, dtype=np.float32))
    return Constant(np.concatenate([-keep, keep, np.zeros(2 * units, np.float32)]))


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    return grid_training.train_network(Recurrent.of(params), params, sample, stopping)


LSTM = grid_training.family(
    name="lstm",
    description="A recurrent network in Keras, with LSTM or plain cells, for sequences",
    train=train,
    warm_up=5.0,
    axes=(2,),
    arrange=lambda params, shape: sequence_positions(shape),
)
