"""A recurrent network in Keras, with LSTM cells or plain ones, for sequences stored as rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl.families.family import Family, Sample, Trained
from automl.families.grid_training import ROUNDS, TIME_GROWTH, train_network
from automl.families.parameters import NETWORK
from automl.families.stopping import EarlyStopping
from automl.runtime.features import Shape, sequence_positions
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
    """Gates whose memories start out lasting from one step to the whole sequence."""
    from keras.initializers import Constant

    keep = np.log(np.linspace(1, steps, units, dtype=np.float32))
    return Constant(np.concatenate([-keep, keep, np.zeros(2 * units, np.float32)]))


def arrange(params: Params, shape: Shape) -> Array:
    return sequence_positions(shape)


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    return train_network(Recurrent.of(params), params, sample, stopping)


LSTM = Family(
    name="lstm",
    description="A recurrent network in Keras, with LSTM or plain cells, for sequences",
    train=train,
    takes_loss=True,
    time_growth=TIME_GROWTH,
    parameters=NETWORK,
    rounds=ROUNDS,
    keeps_time=True,
    warm_up=5.0,
    axes=(2,),
    arrange=arrange,
)
