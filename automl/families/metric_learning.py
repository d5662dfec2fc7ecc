"""Learns a space in which each training row is well predicted from the others.

The map is linear in the columns and in a piecewise-linear basis of each. It starts from the
principal axes, and Adam lowers a leave-one-out loss on random batches. The gradients are written
out, since compiling them would take longer than a fit.

Rows are left out singly, whatever their group or time. That may weaken a model, but flatters none.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np

from automl.families.family import Family, Sample
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.encoding.screening import subsample
from automl.runtime.learned_spaces import LearnedSpace, Ramps, distances_to
from automl.runtime.task import Array
from automl.spaces import rules
from automl.spaces.space import Params

MIN_DIMENSIONS, MAX_DIMENSIONS = 16, 32
MAX_RAMPED_COLUMNS = 40
INITIAL_ROWS = 500  # from which the principal axes and the usual distance are taken
RAMP_SCALE = 0.5  # of a ramp's effect, against that of a scaled column
MIN_DISTANCE = 1e-2  # below which float32 cannot tell a direction

# From some training rows and their points, to the loss's gradient with respect to those points.
Gradient = Callable[[Array, Array], Array]


@dataclass
class Adam:
    """Adam, except that small gradients take smaller steps, so that idle weights do not drift."""

    value: Array
    rate: float
    own_share: float = 0.9  # of a weight's own gradient in its scale; the rest is the mean one

    def __post_init__(self) -> None:
        self._steps = 0
        self._first = self._second = np.zeros_like(self.value)

    def step(self, gradient: Array, factor: float = 1.0) -> None:
        squares = np.square(gradient)
        squares = self.own_share * squares + (1 - self.own_share) * squares.mean()
        self._steps += 1
        self._first = 0.8 * self._first + 0.2 * gradient
        self._second = 0.95 * self._second + 0.05 * squares
        first, second = self._first / (1 - 0.8**self._steps), self._second / (1 - 0.95**self._steps)
        step = factor * self.rate * first / (np.sqrt(second) + 1e-12)
        self.value = (self.value - step).astype(np.float32)


def targets_of(sample: Sample) -> tuple[Array, Array]:
    """Return the target as one column, or one for each class, and weights whose mean is one."""
    y, classes = sample.y, sample.task.n_classes
    weights = np.ones(len(y)) if sample.weights is None else sample.weights / sample.weights.mean()
    targets = np.eye(classes)[y] if classes else y[:, None]
    return targets.astype(np.float32), np.maximum(weights, 1e-6).astype(np.float32)


def through_distances(slopes: Array, distances: Array, points: Array) -> Array:
    """Return the points' gradient, given that of the distances from the first points to all."""
    pulls, first = slopes / np.maximum(distances, MIN_DISTANCE), points[: len(slopes)]
    gradient = pulls.sum(axis=0)[:, None] * points - pulls.T @ first
    gradient[: len(first)] += pulls.sum(axis=1)[:, None] * first - pulls @ points
    return np.asarray(gradient)


def schedule(params: Params, rows: int, stopping: EarlyStopping, share: float) -> Iterator[float]:
    """Yield each step's factor on the learning rate, which is level and then falls to zero.

    Where a `share` of the time that is left is too short for all steps, the clock sets the pace.
    """
    wanted = math.ceil(params.get("steps", 60) * math.sqrt(max(rows / 1000, 1)))
    started, seconds = perf_counter(), max(share * stopping.seconds_left, 1e-3)
    steps, progress = 0, 0.0
    while progress < 1:
        yield min(2 * (1 - progress), 1.0)
        steps += 1
        progress = max(steps / wanted, (perf_counter() - started) / seconds)
    stopping.completeness = steps / wanted


def learn_space(
    params: Params,
    sample: Sample,
    gradient: Gradient,
    factors: Iterator[float],
    batch: int,
    usual_distance: float,
) -> LearnedSpace:
    """Start with rows at a median of `usual_distance`, and take a step for each of `factors`."""
    rng, columns = np.random.default_rng(sample.seed), sample.matrix.shape[1]
    ramps = _ramps(sample, params.get("ramps", 8))
    inputs = ramps(sample.matrix)
    centre = inputs.mean(axis=0)
    inputs -= centre
    start, unit = _principal_axes(inputs[subsample(len(inputs), INITIAL_ROWS)], columns, rng)
    rate, dropout = params.get("learning_rate", 0.1), params.get("dropout", 0.0)

    # A column's relevance scales it and its ramps together, so that a useless one soon fades.
    owners = np.concatenate([np.arange(columns), ramps.columns])
    heights = np.where(np.arange(len(owners)) < columns, 1, RAMP_SCALE) * usual_distance * unit
    mixing = Adam(start, rate / math.sqrt(start.shape[1]), own_share=0.0)
    scales, relevances = Adam(np.log(heights), 0.04), Adam(np.zeros(columns), 0.08)

    def gains() -> Array:
        return np.asarray(np.exp(scales.value + relevances.value[owners])[:, None], np.float32)

    # Random bits are slow, and each step puts other rows under this mask anyway.
    mask = (rng.random(inputs[:batch].shape) >= dropout) / np.float32(1 - dropout)
    for factor in factors:
        rows = rng.choice(len(inputs), len(mask), replace=False)
        some = inputs[rows] * mask
        of_mixing = some.T @ gradient(rows, some @ (mixing.value * gains())) * gains()
        of_scales = (of_mixing * mixing.value).sum(axis=1)
        mixing.value *= 1 - factor * params.get("weight_decay", 0.0)
        mixing.step(of_mixing, factor)
        scales.step(of_scales, factor)
        relevances.step(np.bincount(owners, of_scales), factor)
    return LearnedSpace(ramps, centre, mixing.value * gains())


def _ramps(sample: Sample, count: int) -> Ramps:
    """Lay ramps between the quantiles of the first numeric columns with more than two values."""
    numbers = sample.matrix[subsample(len(sample.y)), : sample.layout.continuous]
    ramps = []
    for column, values in enumerate(numbers.T[:MAX_RAMPED_COLUMNS]):
        distinct = np.unique(values)
        # Quantiles of the distinct values, so that a mass of zeros takes only one knot.
        knots = np.unique(np.quantile(distinct, np.linspace(0, 1, count + 1), method="nearest"))
        if len(knots) > 2:
            ramps += [(column, *ramp) for ramp in zip(knots, np.diff(knots), strict=False)]
    columns, starts, widths = np.array(ramps, np.float32).reshape(-1, 3).T
    return Ramps(columns.astype(int), starts, widths)


def _principal_axes(inputs: Array, columns: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Return a map onto the first `columns`' axes, and the factor for a median distance of one.

    A little noise lets the dimensions beyond those axes start to learn.
    """
    dimensions = int(np.clip(2 * columns, MIN_DIMENSIONS, MAX_DIMENSIONS))
    axes = np.linalg.svd(inputs[:, :columns], full_matrices=False)[2][:dimensions]
    start = rng.normal(0, 0.01 / math.sqrt(dimensions), (inputs.shape[1], dimensions))
    start[:columns, : len(axes)] += axes.T
    points = inputs @ start
    distances = distances_to(points)(points)
    apart = distances[distances > 1e-4]
    return start.astype(np.float32), 1 / float(np.median(apart)) if len(apart) else 1.0


family = partial(
    Family,
    kind="kernel",
    keeps_time=True,
    keeps_rows=True,
    effort=("steps", 2),
    kept_row_seconds=6e-9,
    encoding=Encoding(scaling="robust", screen_rare=True),
    parameters={
        "steps": rules.COUNT,
        "ramps": rules.WHOLE,
        "learning_rate": rules.NUMBER,
        "dropout": rules.numbers(0, 0.99),
        "weight_decay": rules.SHARE,
    },
)
