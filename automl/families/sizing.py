"""Fits a learner that cannot keep time itself on as many rows as its time allows."""

import math
from time import perf_counter

import numpy as np
import pandas as pd

from automl.families.family import Family, Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.spaces.space import Params

PROBE_SHARE = 0.1  # of the rows, on which the learner is timed first
MIN_PROBE_ROWS = 200  # on fewer, a fit's fixed work would hide how it grows
MIN_CLASS_ROWS = 10  # so that a learner with folds of its own has each class in all of them


def train_in_time(
    family: Family, params: Params, sample: Sample, stopping: EarlyStopping
) -> Trained:
    """Train the family, on a random part of the rows if all would take longer than it has."""
    rows = len(sample.y)
    probed = int(PROBE_SHARE * rows)
    # A learner with rounds stops at the deadline by itself, and a probe would use its rounds up.
    keeps_time = family.keeps_time or family.rounds
    if keeps_time or math.isinf(stopping.seconds_left) or probed < MIN_PROBE_ROWS:
        return family.train(params, sample, stopping)
    probe = _part(sample, probed)
    if 2 * len(probe.y) > rows:  # its classes are so many that a part would save little
        return family.train(params, sample, stopping)
    probed, started = len(probe.y), perf_counter()
    try:
        # A trial also predicts its test rows, its outer fold and some training rows.
        family.train(params, probe, stopping)(0)(sample.matrix[: 3 * probed])
    except ValueError:  # as from a learner that wants more neighbours than the probe has rows
        return family.train(params, sample, stopping)
    needed = (perf_counter() - started) * family.growth(probed, rows)
    share = float(np.clip(stopping.seconds_left / needed, family.growth(rows, probed), 1))
    if share < 1:
        stopping.completeness = share
        sample = _part(sample, family.rows_used(rows, share))
    return family.train(params, sample, stopping)


def _part(sample: Sample, rows: int) -> Sample:
    """Return so many random rows, and more where a class would have too few of them."""
    order = np.random.default_rng(sample.seed).permutation(len(sample.y))
    is_kept = np.arange(len(order)) < rows
    if sample.task.n_classes:
        is_kept |= pd.Series(order).groupby(sample.y[order]).cumcount().to_numpy() < MIN_CLASS_ROWS
    return sample.take(np.sort(order[is_kept]))
