"""The training loop of `mlp` and `realmlp`. A round is a fixed share of its schedules."""

import math
from collections.abc import Callable
from time import perf_counter

import numpy as np

from automl.families.family import Sample, Trained
from automl.families.grid_training import count_steps, random_batches, validation_losses
from automl.families.mlp_network import STEPS_PER_CALL, MLPTrainer, Rates
from automl.families.stopping import EarlyStopping
from automl.runtime.predictors import FromMargins
from automl.runtime.task import Array
from automl.spaces.space import Params

EPOCHS = 60  # where the search space sets none

Schedule = Callable[[Array], Array]  # from the share of training that is done, to a factor


def train_dense(
    trainer: MLPTrainer,
    params: Params,
    sample: Sample,
    stopping: EarlyStopping,
    learning_rate: Schedule,
    regularisation: Schedule,
    averaging: float,
) -> Trained:
    """Train a perceptron under schedules for its learning rate, and its dropout and weight decay.

    `averaging` is how fast the weights' moving average follows them, for each round.
    """
    stopping.exclude_warm_up()
    rng, batch = np.random.default_rng(sample.seed), trainer.architecture.batch
    rows, columns = sample.matrix.shape
    matrix = np.pad(sample.matrix, [(0, 0), (0, trainer.architecture.inputs - columns)])
    weights = sample.weights_or_ones
    wanted = math.ceil(count_steps(params, rows, EPOCHS) / (stopping.max_rounds * STEPS_PER_CALL))
    batches = random_batches(rows, STEPS_PER_CALL * batch, rng)
    last_round = stopping.max_rounds if stopping.validation_sets else stopping.min_rounds

    state = trainer.initial_state(rng, params.get("frequency", 1.0), matrix, columns)
    snapshots, all_calls, call_seconds, other_seconds = [], 0, trainer.call_seconds, 0.0
    while not stopping.done:
        # Short of time, a round has fewer steps, so that the schedules still run to their end.
        seconds = stopping.seconds_left / (last_round - stopping.round) - other_seconds
        calls, started = int(np.clip(seconds / call_seconds, 1, wanted)), perf_counter()
        steps = (np.arange(calls * STEPS_PER_CALL) + 0.5) / (calls * STEPS_PER_CALL)
        for progress in ((stopping.round + steps) / stopping.max_rounds).reshape(calls, -1):
            rate = params.get("learning_rate", 0.003) * learning_rate(progress)
            strength = float(regularisation(progress)[0])
            rates = Rates(
                params.get("weight_decay", 0.01) * strength,
                params.get("dropout", 0.1) * strength,
                params.get("label_smoothing", 0.0),
                averaging / calls,
            )
            drawn = next(batches).reshape(STEPS_PER_CALL, batch)
            inputs = matrix[drawn], sample.y[drawn], weights[drawn], rate
            state = trainer.advance(state, inputs, rates)
        snapshots.append(trainer.network(state))
        trained = perf_counter()
        stopping.record(1, validation_losses(snapshots[-1], sample, stopping))
        call_seconds, other_seconds = (trained - started) / calls, perf_counter() - trained
        all_calls += calls
    stopping.completeness = all_calls / (wanted * stopping.round)
    return lambda rounds: FromMargins(snapshots[rounds - 1], sample.task)
