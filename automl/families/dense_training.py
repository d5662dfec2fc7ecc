"""The training loop of `mlp` and `realmlp`. A round is a fixed share of its schedules."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from automl.families.family import Family, Sample, Trained
from automl.families.grid_training import SEED_NOISE, TIME_GROWTH, batch_size, count_steps
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.losses import SQUARED, Loss
from automl.runtime.predictors import FromMargins
from automl.runtime.task import Array
from automl.spaces.space import Params

if TYPE_CHECKING:
    from automl.families.mlp_network import MLPTrainer

STEPS_PER_CALL = 8  # since single steps are too short to repay a call of compiled code
EPOCHS = 60  # where the search space sets none
EMBEDDED_COLUMNS = 32
VALIDATION_ROWS = 4000

Schedule = Callable[[Array], Array]  # from the share of training that is done, to a factor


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
        """Rounding the widths up lets folds and encodings that differ a little share a
        compilation."""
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
    """Those that stay the same through the steps of one call."""

    weight_decay: float
    dropout: float
    label_smoothing: float
    averaging: float  # the newest weights' share in their moving average


@dataclass(frozen=True)
class Schedules:
    learning_rate: Schedule
    regularisation: Schedule  # of dropout and weight decay
    averaging: float  # how fast the weights' moving average follows them, for each round


def cosine(progress: Array) -> Array:
    """A short warm-up, then a cosine down to zero."""
    return np.asarray(np.minimum(progress / 0.05, (1 + np.cos(np.pi * progress)) / 2))


def train_dense(
    trainer: "MLPTrainer",
    schedules: Schedules,
    params: Params,
    sample: Sample,
    stopping: EarlyStopping,
) -> Trained:
    stopping.exclude_warm_up()
    rng, batch = np.random.default_rng(sample.seed), batch_size(params)
    rows, columns = sample.matrix.shape
    matrix = np.pad(sample.matrix, [(0, 0), (0, Architecture.of(params, sample).inputs - columns)])
    weights = np.ones(rows) if sample.weights is None else sample.weights
    calls = math.ceil(count_steps(params, rows, EPOCHS) / (stopping.most * STEPS_PER_CALL))
    shape = (stopping.most, calls, STEPS_PER_CALL)
    order = _epochs(rows, math.prod(shape) * batch, rng).reshape(*shape, batch)
    progress = (np.arange(math.prod(shape)).reshape(shape) + 0.5) / math.prod(shape)

    state = trainer.initial_state(rng, params.get("frequency", 1.0), matrix, columns)
    snapshots = []
    while not stopping.done:
        for some, done in zip(order[stopping.round], progress[stopping.round], strict=True):
            rate = params.get("learning_rate", 0.003) * schedules.learning_rate(done)
            strength = float(schedules.regularisation(done)[0])
            rates = Rates(
                params.get("weight_decay", 0.01) * strength,
                params.get("dropout", 0.1) * strength,
                params.get("label_smoothing", 0.0),
                schedules.averaging / calls,
            )
            batches = (matrix[some], sample.y[some], weights[some], rate)
            state = trainer.advance(state, batches, rates)
        snapshots.append(trainer.network(state))
        network = replace(snapshots[-1], precision=np.float32)
        stopping.record(
            1,
            [each.loss(network, VALIDATION_ROWS, sample.loss) for each in stopping.validation_sets],
        )
    return lambda rounds: FromMargins(snapshots[rounds - 1], sample.task)


def _rounded_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step


def _epochs(rows: int, length: int, rng: np.random.Generator) -> Array:
    return np.concatenate([rng.permutation(rows) for _ in range(length // rows + 1)])[:length]


def _relative_cost(params: Params) -> float:
    per_row = 0.6 + (params.get("width", 128) / 128) ** 1.5 * params.get("layers", 2)
    return float(params.get("epochs", EPOCHS) * per_row * batch_size(params) ** -0.4)


family = partial(
    Family,
    takes_loss=True,
    encoding=Encoding(scaling="robust"),
    relative_cost=_relative_cost,
    time_growth=TIME_GROWTH,
    seed_noise=SEED_NOISE,
    warm_up=3.5,
)
