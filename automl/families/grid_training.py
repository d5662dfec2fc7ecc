"""The training loop of `cnn` and `lstm`, whose learning rate falls to zero however short the fit.

A round is a fixed share of the schedule. A refit lays the whole schedule over the rounds it is
given, and a fit that would overrun its time limit lays it over that time, in fewer steps.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from automl.families.family import Sample, Trained
from automl.families.stopping import EarlyStopping, Rounds
from automl.runtime.grid_networks import GridNetwork
from automl.runtime.predictors import FromMargins
from automl.runtime.task import Array
from automl.spaces.space import Params

if TYPE_CHECKING:
    from automl.families.network import GridArchitecture

# The loss falls most as the rate does, and a recurrent network may start on a long plateau.
ROUNDS = Rounds(most=16, patience=10, growth=0.0, own_schedule=True)
TIME_GROWTH = 0.65  # the steps of a fit grow with its rows to this power
VALIDATION_ROWS = 2000
WARMING, COOLING = 0.1, 0.7  # the shares of the schedule in which the rate rises and falls
TRAINING_SHARE = 0.95  # of a time limit; the rest is for the last round's losses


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
    steps = steps_per_round(params, len(sample.y))
    last_round = stopping.at_least or ROUNDS.most
    progresses = schedule(steps * last_round, stopping.seconds_left)
    snapshots: dict[int, GridNetwork] = {}
    taken, progress = 0, 0.0
    while not stopping.done and taken < steps * last_round and progress < 1:
        for progress in islice(progresses, steps):
            state = trainer.advance(state, next(batches), peak * rate_at(progress), decay)
            taken += 1
        reached = math.ceil(progress * last_round)
        snapshots[reached] = trainer.network(state)
        network = replace(snapshots[reached], precision=np.float32)
        stopping.record(
            reached - stopping.round,
            [each.loss(network, VALIDATION_ROWS, sample.loss) for each in stopping.validation_sets],
        )
    stopping.completeness = taken / (steps * stopping.round)
    return lambda rounds: FromMargins(
        snapshots[min(each for each in snapshots if each >= rounds)], sample.task
    )


def batch_size(params: Params) -> int:
    return int(params.get("batch_size", 64))


def count_steps(params: Params, rows: int, default_epochs: int) -> float:
    """`epochs` is meant for 1,000 rows. A larger table needs fewer passes, a smaller one more."""
    passes: float = params.get("epochs", default_epochs) * (rows / 1000) ** (TIME_GROWTH - 1)
    return passes * rows / batch_size(params)


def steps_per_round(params: Params, rows: int) -> int:
    return math.ceil(count_steps(params, rows, default_epochs=30) / ROUNDS.most)


def schedule(steps: int, seconds: float) -> Iterator[float]:
    """At each step, the share that is used up of the steps or, if larger, of the seconds."""
    started, allowed = perf_counter(), max(TRAINING_SHARE * seconds, 1e-3)
    for step in range(steps):
        progress = max((step + 0.5) / steps, (perf_counter() - started) / allowed)
        yield min(progress, 1.0)
        if progress >= 1:
            return


def rate_at(progress: float) -> float:
    """The share of the peak learning rate."""
    return min(progress / WARMING, 1, (1 - progress) / COOLING)


def _batches(
    params: Params, sample: Sample, mask_shape: tuple[int, int], rng: np.random.Generator
) -> Iterator[tuple[Array, ...]]:
    size, kept = batch_size(params), 1 - params.get("dropout", 0.1)
    weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
    waiting = np.empty(0, np.intp)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(len(sample.y))])
        rows, waiting = waiting[:size], waiting[size:]
        grids = shifted(sample.matrix[rows], params.get("shift", 0.0), rng)
        yield grids, (rng.random(mask_shape) < kept) / kept, sample.y[rows], weights[rows]


def shifted(grids: Array, share: float, rng: np.random.Generator) -> Array:
    """Each grid moved by up to `share` of its height and of its width. Its edges fill the gap."""
    rows, height, width, _ = grids.shape
    down, across = int(share * height), int(share * width)
    if not down and not across:
        return grids
    padded = np.pad(grids, [(0, 0), (down, down), (across, across), (0, 0)], mode="edge")
    windows = sliding_window_view(padded, (height, width), axis=(1, 2))
    tops, lefts = rng.integers(2 * down + 1, size=rows), rng.integers(2 * across + 1, size=rows)
    return np.asarray(windows[np.arange(rows), tops, lefts].transpose(0, 2, 3, 1))
