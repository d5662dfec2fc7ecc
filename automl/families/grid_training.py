"""The training loop of `cnn` and `lstm`, whose learning rate falls to zero however short the fit.

A round is a fixed share of the schedule. A refit lays the whole schedule over the rounds it is
given, and a fit that would overrun its time limit lays it over that time, in fewer steps.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import log_softmax

from automl.families.family import Family, Sample, Trained
from automl.families.stopping import EarlyStopping, Rounds, ValidationSet
from automl.runtime.dense_networks import Network
from automl.runtime.encoding.screening import subsample
from automl.runtime.grid_networks import GridNetwork
from automl.runtime.predictors import FromMargins
from automl.runtime.task import Array
from automl.spaces.rules import NETWORK
from automl.spaces.space import Params

if TYPE_CHECKING:
    from automl.families.network import GridArchitecture

# The loss falls most as the rate does, and a recurrent network may start on a long plateau.
ROUNDS = Rounds(max_rounds=16, patience=10, growth=0.0, own_schedule=True)
EPOCHS = 30  # where the search space sets none
TIME_GROWTH = 0.65  # the steps of a fit grow with its rows to this power
VALIDATION_ROWS = 2000
# A network grows overconfident long before it stops improving, and calibration mends that later.
TEMPERATURES = np.array([0.7, 1.0, 1.4, 2.0, 2.8], dtype=np.float32)
WARMING, COOLING = 0.1, 0.7  # the shares of the schedule in which the rate rises and falls
TRAINING_SHARE = 0.95  # of a time limit; the rest is for the last round's losses

family = partial(
    Family,
    parameters=NETWORK,
    rounds=ROUNDS,
    takes_loss=True,
    keeps_time=True,
    time_growth=TIME_GROWTH,
)


def train_network(
    architecture: "GridArchitecture", params: Params, sample: Sample, stopping: EarlyStopping
) -> Trained:
    from automl.families.network import grid_trainer

    shape = (batch_size(params), *sample.matrix.shape[1:])
    trainer = grid_trainer(architecture, shape, sample.task.n_outputs, sample.loss)
    stopping.exclude_warm_up()

    rng = np.random.default_rng(sample.seed)
    state = trainer.initial_state(rng)
    batches = _batches(params, sample, trainer.mask_shape, rng)
    peak, decay = params.get("learning_rate", 0.01), params.get("weight_decay", 0.1)
    steps = math.ceil(count_steps(params, len(sample.y), EPOCHS) / ROUNDS.max_rounds)
    last_round = stopping.min_rounds or ROUNDS.max_rounds
    progresses = schedule(steps * last_round, stopping.seconds_left)
    snapshots: dict[int, GridNetwork] = {}
    taken, progress = 0, 0.0
    while not stopping.done and taken < steps * last_round and progress < 1:
        for progress in islice(progresses, steps):
            state = trainer.advance(state, next(batches), peak * rate_at(progress), decay)
            taken += 1
        reached = math.ceil(progress * last_round)
        snapshots[reached] = trainer.network(state)
        losses = validation_losses(snapshots[reached], sample, stopping)
        stopping.record(reached - stopping.round, losses)
    stopping.completeness = taken / (steps * stopping.round)
    return lambda rounds: FromMargins(
        snapshots[min(saved for saved in snapshots if saved >= rounds)], sample.task
    )


def validation_losses(
    network: Network | GridNetwork, sample: Sample, stopping: EarlyStopping
) -> list[float]:
    """Return each validation set's loss. For classes, it is log loss at the best temperature."""
    network = replace(network, precision=np.float32)

    def loss_on(validation: ValidationSet) -> float:
        rows = subsample(len(validation.y), VALIDATION_ROWS)
        output, y = network(validation.matrix[rows]), validation.y[rows]
        if output.shape[1] == 1 or sample.loss.levels:
            losses = sample.loss.of_margins(y, output)
        else:
            logs = log_softmax(output / TEMPERATURES[:, None, None], axis=2)
            losses = -logs[:, np.arange(len(y)), y]
        weights = None if validation.weights is None else validation.weights[rows]
        return float(np.min(np.average(losses, axis=-1, weights=weights)))

    return [math.inf if held.stopped else loss_on(held) for held in stopping.validation_sets]


def batch_size(params: Params) -> int:
    return int(params.get("batch_size", 64))


def count_steps(params: Params, rows: int, default_epochs: int) -> float:
    """Count a fit's steps. `epochs` is for 1,000 rows, and larger tables need fewer passes."""
    passes: float = params.get("epochs", default_epochs) * (rows / 1000) ** (TIME_GROWTH - 1)
    return passes * rows / batch_size(params)


def schedule(steps: int, seconds: float) -> Iterator[float]:
    """Yield each step's progress: the share of the steps or, if larger, of the seconds used."""
    started, allowed = perf_counter(), max(TRAINING_SHARE * seconds, 1e-3)
    for step in range(steps):
        progress = max((step + 0.5) / steps, (perf_counter() - started) / allowed)
        yield min(progress, 1.0)
        if progress >= 1:
            return


def rate_at(progress: float) -> float:
    """Return the share of the peak learning rate that applies at this point of the schedule."""
    return min(progress / WARMING, 1, (1 - progress) / COOLING)


def random_batches(rows: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yield `size` row positions at a time, from one random pass over the rows after another."""
    waiting = np.empty(0, np.intp)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(rows)])
        batch, waiting = waiting[:size], waiting[size:]
        yield batch


def _batches(
    params: Params, sample: Sample, mask_shape: tuple[int, int], rng: np.random.Generator
) -> Iterator[tuple[Array, ...]]:
    kept, weights = 1 - params.get("dropout", 0.1), sample.weights_or_ones
    for rows in random_batches(len(sample.y), batch_size(params), rng):
        grids = shifted(sample.matrix[rows], params.get("shift", 0.0), rng)
        yield grids, (rng.random(mask_shape) < kept) / kept, sample.y[rows], weights[rows]


def shifted(grids: Array, share: float, rng: np.random.Generator) -> Array:
    """Move each grid by up to `share` of its height and of its width. Its edges fill the gap."""
    rows, height, width, _ = grids.shape
    down, across = int(share * height), int(share * width)
    if not down and not across:
        return grids
    padded = np.pad(grids, [(0, 0), (down, down), (across, across), (0, 0)], mode="edge")
    windows = sliding_window_view(padded, (height, width), axis=(1, 2))
    tops, lefts = rng.integers(2 * down + 1, size=rows), rng.integers(2 * across + 1, size=rows)
    return np.asarray(windows[np.arange(rows), tops, lefts].transpose(0, 2, 3, 1))
