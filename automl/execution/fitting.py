"""One fit: a pure function from a dataset and a job to an outcome for each request."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from time import perf_counter

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automl.execution.jobs import (
    Diagnostics,
    EvaluationRequest,
    Failure,
    Job,
    Latency,
    Outcome,
    attempt,
    derive_seed,
)
from automl.execution.step_cache import StepCache
from automl.execution.targets import LearnerTarget
from automl.explain.permutation_importance import (
    THOROUGH,
    SampleSize,
    shuffle_columns,
    shuffle_patches,
)
from automl.families.family import Family, Sample, Trained, learner_params
from automl.families.stopping import EarlyStopping, ValidationSet
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import Rows
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.grids import GridEncoder
from automl.runtime.encoding.monotone import MonotoneEncoder
from automl.runtime.encoding.screening import rank_columns, subsample
from automl.runtime.encoding.transformer import Training
from automl.runtime.member import ClassCoding, Member
from automl.runtime.predictors import only_class_probability
from automl.runtime.task import Array
from automl.spaces.space import Params

# Of a fit's time limit, for more rows of thorough importances. A search by trials has no limit,
# so it reads no clock.
IMPORTANCE_SHARE = 0.08
VALIDATION_ROWS = 50_000
TIMED_ROWS, MAX_TIMED_CELLS = 400, 200_000  # of the batch that measures latency

AnyEncoder = Encoder | GridEncoder
PROBE_SHARE = 0.1  # of the rows, on which the learner is timed first
MIN_PROBE_ROWS = 200  # on fewer, a fit's fixed work would hide how it grows
MIN_CLASS_ROWS = 10  # so that a learner with folds of its own has each class in all of them


@dataclass(frozen=True)
class Fitted:
    member_at: Callable[[int], Member]  # gives the member as it was after so many rounds
    stopping: EarlyStopping
    validation_sets: dict[Rows, ValidationSet]
    seconds: float
    cores: float  # that were busy meanwhile, on average


def run_job(data: Dataset, job: Job) -> list[Outcome] | Failure:
    """Fit the job's configuration once, and answer each of its requests."""
    return attempt(partial(_outcomes, data, job))


def _outcomes(data: Dataset, job: Job) -> list[Outcome]:
    # Boosters predict on as many threads as OpenMP allows.
    with threadpool_limits(job.threads, "openmp") if job.threads > 1 else nullcontext():
        fitted = _fit(data.as_rates(), job)
        predict = cache(partial(_predict, data, fitted))
        diagnose = cache(partial(_diagnose, data, fitted, job))
        return [_answer(data, fitted, request, predict, diagnose, job) for request in job.requests]


def targets_of(data: Dataset, rows: Array) -> Array:
    """Return the target as numeric columns, for target encoding and feature selection."""
    return data.task.as_columns(data.task.fit_coding(data.y[rows]).encode(data.y[rows]))


def _fit(data: Dataset, job: Job) -> Fitted:
    family, params, train = job.config.learner, job.config.params, job.requests[0].train
    for library in family.libraries:
        import_module(library)
    started, worked = time.perf_counter(), time.process_time()
    seed = derive_seed(job.seed, job.config, train.key)
    rows = train.index
    if family.max_rows and len(rows) > family.max_rows:
        rows = np.sort(np.random.default_rng(seed).choice(rows, family.max_rows, replace=False))

    encoder = _encoder(family, params, data)
    half_life = data.times is not None and params.get("half_life")
    weighted = data.favouring_recent(rows, half_life) if half_life else data
    target = LearnerTarget.fit(weighted, rows, family, params)
    coding, y = target.coding, target.encode(data, rows)
    # Not seeded by the configuration, so that all fits on these rows can share their steps.
    cross_fits = data.splitter.cross_fits(data, rows, derive_seed(job.seed, train.key))
    inputs = data.task.as_columns(target.standardised(y)), weighted.weights_of(rows), cross_fits
    step_cache = StepCache(data.features, rows, *inputs)
    training = Training(data.features.take(rows), *inputs, step_cache, data.splitter.forward)
    matrix = encoder.fit_transform(training)
    del training, inputs, cross_fits  # they hold a copy of the rows
    learner_seed = derive_seed(job.seed + job.requests[0].seed, job.config, train.key)
    weights = None if weighted.weights is None else weighted.weights_of(rows)
    sample = Sample(matrix, y, weights, target.task, encoder.layout_, learner_seed, target.loss)

    tests = [request.test for request in job.requests if request.rounds is None and family.rounds]
    validation_sets = {
        test: _validation_set(data, test, target, encoder, sample) for test in tests if test
    }
    at_least = max(request.rounds or 0 for request in job.requests)
    # A trial's learner gets its time however long preprocessing took. A refit must end in time.
    is_refit, now = job.requests[0].rounds is not None, time.perf_counter()
    deadline = max(started + job.limit, now + (job.limit / 4 if is_refit else job.limit))
    stopping = EarlyStopping(family.rounds, list(validation_sets.values()), at_least, deadline)
    one_class = isinstance(coding, ClassCoding) and len(coding.present) == 1
    train_with = _train_on_one_class if one_class else partial(train_in_time, family)
    trained = train_with(learner_params(params), replace(sample, threads=job.threads), stopping)
    # Refits are planned from this time, and on their new rows they will find nothing cached.
    seconds = time.perf_counter() - started - stopping.warm_up_seconds + step_cache.saved_seconds
    cores = (time.process_time() - worked) / (time.perf_counter() - started)
    # Only a fit that needs its training matrix again keeps it.
    to_balance = sample if family.rounds and target.loss.power > 1 else None

    @cache
    def member_at(rounds: int) -> Member:
        predictor = trained(rounds)
        decoding = target.balanced(predictor, to_balance) if to_balance else coding
        return Member(encoder, predictor, decoding, target.trend)

    return Fitted(member_at, stopping, validation_sets, seconds, max(min(cores, job.threads), 1))


def _encoder(family: Family, params: Params, data: Dataset) -> AnyEncoder:
    if family.arrange:
        return GridEncoder(family.arrange(params, data.features.shape))
    if family.encoder:
        return family.encoder(family.encoding_for(params), data.monotone)
    if data.monotone:
        return MonotoneEncoder(family.encoding_for(params), data.monotone)
    return Encoder(family.encoding_for(params))


def _train_on_one_class(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    """Learn nothing, where all other classes are so rare that these rows hold none of them."""
    return lambda rounds: only_class_probability


def _validation_set(
    data: Dataset, test: Rows, target: LearnerTarget, encoder: AnyEncoder, sample: Sample
) -> ValidationSet:
    rows = test.index[subsample(len(test), VALIDATION_ROWS)]
    rows = rows[target.coding.knows(data.y[rows])]
    if not len(rows):  # these rows hold only classes that training lacks
        return ValidationSet(sample.matrix, sample.y, sample.weights)
    weights = None if data.weights is None else data.weights_of(rows)
    return ValidationSet(
        encoder.transform(data.features.take(rows)), target.encode(data, rows), weights
    )


def _predict(data: Dataset, fitted: Fitted, rows: Rows, rounds: int) -> Array:
    predictions = fitted.member_at(rounds).predict(data.features.take(rows.index))
    if not np.isfinite(predictions).all():
        raise FloatingPointError("the model predicts values that are not finite")
    return predictions


def _answer(
    data: Dataset,
    fitted: Fitted,
    request: EvaluationRequest,
    predict: Callable[[Rows, int], Array],
    diagnose: Callable[[Rows, int, SampleSize], Diagnostics],
    job: Job,
) -> Outcome:
    started, stopping = time.perf_counter(), fitted.stopping
    rounds = needed = min(request.rounds or 0, stopping.round)
    if request.rounds is None and request.test in fitted.validation_sets:
        validation = fitted.validation_sets[request.test]
        rounds, needed = validation.best_round, stopping.last_round(validation)
    seconds = fitted.cores * (fitted.seconds - stopping.seconds_after(needed))
    member = fitted.member_at(rounds)
    if request.test is None:
        nothing = np.empty((0, data.task.n_outputs))
        return Outcome(nothing, rounds, seconds, member=member, completeness=stopping.completeness)

    predictions = predict(request.test, rounds)
    outer = predict(request.outer, rounds) if request.outer else None
    seen = predict(request.seen, rounds) if request.seen else None
    seconds += time.perf_counter() - started
    size = request.sample_size
    diagnostics = diagnose(request.test, rounds, size) if size else None
    is_timed = diagnostics and math.isfinite(job.limit)
    latency = _latency(data, member, request.test, job.threads) if is_timed else None
    return Outcome(
        predictions,
        rounds,
        seconds,
        outer,
        diagnostics,
        training_predictions=seen,
        latency=latency,
        completeness=stopping.completeness,
    )


def _latency(data: Dataset, member: Member, test: Rows, threads: int) -> Latency:
    def seconds(rows: int) -> float:
        features, started = data.features.take(np.resize(test.index, rows)), time.thread_time()
        member.predict(features)
        return time.thread_time() - started

    rows = max(min(TIMED_ROWS, MAX_TIMED_CELLS // len(data.features.kinds)), 10)
    batch, single = seconds(1 + rows), min(seconds(1), seconds(1))
    return Latency(single, threads * max(batch - single, 0.0) / rows)


def _diagnose(
    data: Dataset, fitted: Fitted, job: Job, rows: Rows, rounds: int, asked: SampleSize
) -> Diagnostics:
    started, member = time.perf_counter(), fitted.member_at(rounds)
    train, test = job.requests[0].train.index, rows.index
    sample_size = asked.for_trees(rounds * max(data.task.n_outputs - 1, 1))
    seconds = IMPORTANCE_SHARE * job.limit if asked == THOROUGH else 0.0
    if data.features.shape:
        shuffles = shuffle_patches(member.predict, data, test, sample_size, seconds)
    else:
        ranked = _ranked(data, train, sample_size)
        shuffles = shuffle_columns(member.predict, data, test, ranked, sample_size, seconds)
    return Diagnostics(shuffles, time.perf_counter() - started)


def _ranked(data: Dataset, train: Array, sample_size: SampleSize) -> Array:
    """Rank the columns by promise, where there are too many to shuffle one by one."""
    if len(data.features.kinds) <= sample_size.columns:
        return np.arange(len(data.features.kinds))
    sample = train[subsample(len(train), 2000)]
    return rank_columns(data.features.take(sample), targets_of(data, sample))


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
