"""The training loop of `mlp` and `realmlp`. A round is a fixed share of its schedules."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from automl.families.family import Family, Sample, Trained
from automl.families.grid_training import TIME_GROWTH, batch_size, count_steps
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
VALIDATION_ROWS = 2000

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
    wanted = math.ceil(count_steps(params, rows, EPOCHS) / (stopping.most * STEPS_PER_CALL))
    orders = _orders(rows, (STEPS_PER_CALL, batch), rng)
    last_round = stopping.most if stopping.validation_sets else stopping.at_least

    state = trainer.initial_state(rng, params.get("frequency", 1.0), matrix, columns)
    snapshots, all_calls, call_seconds, other_seconds = [], 0, trainer.call_seconds, 0.0
    while not stopping.done:
        # Short of time, a round has fewer steps, so that the schedules still run to their end.
        seconds = stopping.seconds_left / (last_round - stopping.round) - other_seconds
        calls, started = int(np.clip(seconds / call_seconds, 1, wanted)), perf_counter()
        steps = (np.arange(calls * STEPS_PER_CALL) + 0.5) / (calls * STEPS_PER_CALL)
        for progress in ((stopping.round + steps) / stopping.most).reshape(calls, -1):
            rate = params.get("learning_rate", 0.003) * schedules.learning_rate(progress)
            strength = float(schedules.regularisation(progress)[0])
            rates = Rates(
                params.get("weight_decay", 0.01) * strength,
                params.get("dropout", 0.1) * strength,
                params.get("label_smoothing", 0.0),
                schedules.averaging / calls,
            )
            some = next(orders)
            state = trainer.advance(
                state, (matrix[some], sample.y[some], weights[some], rate), rates
            )
        snapshots.append(trainer.network(state))
        trained = perf_counter()
        network = replace(snapshots[-1], precision=np.float32)
        stopping.record(
            1,
            [each.loss(network, VALIDATION_ROWS, sample.loss) for each in stopping.validation_sets],
        )
        call_seconds, other_seconds = (trained - started) / calls, perf_counter() - trained
        all_calls += calls
    stopping.completeness = all_calls / (wanted * stopping.round)
    return lambda rounds: FromMargins(snapshots[rounds - 1], sample.task)


def _rounded_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step


def _orders(rows: int, shape: tuple[int, int], rng: np.random.Generator) -> Iterator[Array]:
    """The rows of each call's batches, from one random pass over them after another."""
    waiting, size = np.empty(0, np.intp), math.prod(shape)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(rows)])
        order, waiting = waiting[:size], waiting[size:]
        yield order.reshape(shape)


family = partial(
    Family,
    kind="network",
    keeps_time=True,
    takes_loss=True,
    effort=("epochs", 2),
    encoding=Encoding(scaling="robust"),
    time_growth=TIME_GROWTH,
    warm_up=3.5,
)
