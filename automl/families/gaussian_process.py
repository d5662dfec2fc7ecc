"""A Gaussian process in a learned space, with its noise and smoothness learned too.

All three lower the leave-one-out error (Rasmussen and Williams, 2006, section 5.4.2), which did
better than the marginal likelihood on public tables. Classes are fitted as indicators.
"""

import math
from time import perf_counter

import numpy as np
from scipy.linalg.lapack import spotrf, spotri, spotrs
from scipy.special import expit

from automl.families import metric_learning
from automl.families.family import Sample, Trained
from automl.families.metric_learning import (
    Adam,
    learn_space,
    schedule,
    targets_of,
    through_distances,
)
from automl.families.stopping import EarlyStopping
from automl.runtime.learned_spaces import KernelSum, PosteriorMean, distances_to, kernel, local_rate
from automl.runtime.task import Array
from automl.spaces.space import Params

BATCH = 400
USUAL_DISTANCE = 0.5
MIN_NOISE = 1e-4  # of the kernel's variance: about what float32 can still factorise


class LeaveOneOut:
    """The logarithm of a batch's weighted squared errors, each row predicted from the others."""

    def __init__(self, targets: Array, weights: Array) -> None:
        self._targets, self._weights = targets, weights
        self._log_noise = Adam(np.array([-3.0]), 0.15)
        self._logit_smoothness = Adam(np.zeros(1), 0.2)
        self.step_seconds = math.inf

    @property
    def noise(self) -> float:
        return math.exp(self._log_noise.value[0]) + MIN_NOISE

    @property
    def smoothness(self) -> float:
        return float(expit(self._logit_smoothness.value[0]))

    def step(self, rows: Array, points: Array) -> Array:
        """Move the noise and the smoothness, and return the gradient of the points."""
        started, weights, smoothness = perf_counter(), self._weights[rows], self.smoothness
        inverse = spotri(self.factorise(rows, points), lower=True)[0]
        inverse += np.tril(inverse, -1).T
        coefficients, precisions = inverse @ self._targets[rows], inverse.diagonal()[:, None]
        errors = coefficients / precisions
        shares = weights[:, None] * errors / (weights @ np.square(errors).sum(axis=1) + 1e-12)
        of_kernel = (inverse * (shares * errors / precisions).sum(axis=1)) @ inverse
        of_kernel -= inverse @ (shares / precisions) @ coefficients.T

        distances = _distances(points, slice(0, len(points)))
        rates = local_rate(distances)
        decayed = of_kernel * kernel(distances) * rates
        self._log_noise.step(np.array([self.noise * of_kernel.diagonal() @ (1 / weights)]))
        of_smoothness = (decayed * distances).sum() * smoothness * (1 - smoothness)
        self._logit_smoothness.step(np.array([of_smoothness]))
        slopes = decayed * (smoothness * rates * (1 - distances) - 1)
        self.step_seconds = min(self.step_seconds, perf_counter() - started)
        return through_distances(slopes, distances, points)

    def factorise(self, rows: Array, points: Array) -> Array:
        """Return the covariance's Cholesky factor. Raise the noise until rounding allows one."""
        covariance = np.empty((len(rows), len(rows)), np.float32)
        while True:
            for start in range(0, len(rows), BATCH):  # in blocks, to hold only one such matrix
                block = slice(start, start + BATCH)
                covariance[block] = kernel(_distances(points, block), self.smoothness)
            covariance.flat[:: len(rows) + 1] += self.noise / self._weights[rows]
            factor, failed = spotrf(covariance.T, lower=True, overwrite_a=True)
            if not failed:
                return np.asarray(factor)
            self._log_noise.value[:] = math.log(3 * self.noise)


def _distances(points: Array, block: slice) -> Array:
    distances = distances_to(points)(points[block])
    np.fill_diagonal(distances[:, block], 0)
    return np.asarray(distances)


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    targets, weights = targets_of(sample)
    prior = np.average(targets, axis=0, weights=weights)
    objective = LeaveOneOut(targets - prior, weights)
    factors = schedule(params, len(targets), stopping, share=0.5)
    space = learn_space(params, sample, objective.step, factors, BATCH, USUAL_DISTANCE)

    # At these sizes, solving takes about as long for each pair of rows as a step does.
    affordable = BATCH * math.sqrt(max(stopping.seconds_left / objective.step_seconds, 1))
    rows = np.random.default_rng(sample.seed).permutation(len(targets))
    rows = np.sort(rows[: int(min(affordable, len(rows)))])
    stopping.completeness = (stopping.completeness + (len(rows) / len(targets)) ** 2) / 2
    points = space(sample.matrix[rows])
    coefficients = spotrs(objective.factorise(rows, points), targets[rows] - prior, lower=True)[0]
    sums = KernelSum(space, points, coefficients.astype(float), objective.smoothness)
    return lambda rounds: PosteriorMean(sums, prior)


GAUSSIAN_PROCESS = metric_learning.family(
    name="gaussian_process",
    description="A Gaussian process with a Matérn kernel, in a learned space",
    train=train,
    time_growth=1.3,
    max_rows=10_000,
)
