"""A timed search on simulated workers: how busy it keeps them, and whether it keeps its budget.

    python benchmarks/simulated_workers.py --workers 32 --fit-seconds 1
    python benchmarks/simulated_workers.py --workers 2 --slowness 3 --interrupt-at 0.9

The main process does all its real work: sampling, scoring, plots, the checkpoint and MLflow. The
fits are made up, and take simulated time. The clock is the processor time of the main process plus
the time that it would have waited, so other programs on the machine hardly change the result.
"""

import argparse
import gc
import heapq
import itertools
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import automl
from automl.execution.jobs import EvaluationRequest, Failure, Job, Outcome, derive_seed
from automl.execution.pool import Pool
from automl.supervised import search as workflow
from automl.tuning.comparison import PLAIN
from automl.workflows.problem import Progress

USUAL_SECONDS = 0.2  # of a fit on 1,000 rows
# Standard deviations of the logarithm of a fit's time, which the search can only learn by timing.
FAMILY_SPREAD, CONFIG_SPREAD = 1.0, 0.6


class Clock:
    """`slowness` stretches the processor time, as a slower machine would."""

    def __init__(self, slowness: float) -> None:
        self.slowness = slowness
        self.waited = 0.0
        self._left_out = time.process_time()

    @property
    def worked(self) -> float:
        return self.slowness * (time.process_time() - self._left_out)

    def __call__(self) -> float:
        return 1 + self.worked + self.waited

    @contextmanager
    def stopped(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        self._left_out += time.thread_time() - started


class SimulatedWorkers(Pool[list[Outcome]]):
    """Every fit is a plain linear model's, with noise that depends on its configuration."""

    def __init__(
        self, work: Callable, cores: int, clock: Clock, seconds: Callable[[Job], float]
    ) -> None:
        super().__init__()
        self.busy_seconds = 0.0
        self._work, self._cores, self._clock, self._seconds = work, cores, clock, seconds
        self._running: list[tuple[float, int, float, Job]] = []  # a heap, by the time they end
        self._order = itertools.count()
        self._plain = cache(self._fit_plain)

    def _busy(self) -> bool:
        return bool(self._running)

    def _dispatch(self) -> None:
        while self._waiting and len(self._running) < self._cores:
            job, now = self._waiting.popleft(), self._clock()
            end = now + min(self._seconds(job), job.limit)
            heapq.heappush(self._running, (end, next(self._order), now, job))

    def _poll(self, deadline: float) -> Iterator[tuple[Job, list[Outcome] | Failure]]:
        time.sleep(0.002)  # which lets the logging thread run, as a real wait would
        self._clock.waited += max(min(self._running[0][0], deadline) - self._clock(), 0)
        now = self._clock()
        while self._running and (self._running[0][0] <= now or now >= deadline):
            end, _, start, job = heapq.heappop(self._running)
            seconds = min(end, now) - start
            self.busy_seconds += seconds
            with self._clock.stopped():
                outcomes = [self._outcome(job, each, seconds) for each in job.requests]
            yield job, Failure.late(seconds) if end > now else outcomes

    def _fit_plain(self, request: EvaluationRequest) -> Outcome:
        outcomes = self._work(Job(PLAIN, (request,), 0, 0.0))
        assert not isinstance(outcomes, Failure), outcomes
        return outcomes[0]

    def _outcome(self, job: Job, request: EvaluationRequest, seconds: float) -> Outcome:
        plain = self._plain(replace(request, rounds=None))
        rng = np.random.default_rng(derive_seed(job.config, request.train.key))
        noisy = plain.predictions * np.exp(0.5 * rng.normal(size=plain.predictions.shape))
        predictions = noisy / noisy.sum(axis=1, keepdims=True)
        rounds = request.rounds or (20 if job.config.learner.rounds else 0)
        return replace(
            plain,
            predictions=predictions,
            rounds=rounds,
            seconds=seconds,
            completeness=min(job.limit / self._seconds(job), 1),
        )


class Interrupting(Progress):
    def __init__(self, clock: Clock, at: float) -> None:
        self._clock, self._at = clock, at

    def trial_ended(self, *_: object) -> None:
        if self._clock() > self._at:
            raise KeyboardInterrupt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--slowness", type=float, default=1, help="of the simulated machine")
    parser.add_argument("--fit-seconds", type=float, help="by default, they vary with the rows")
    parser.add_argument("--interrupt-at", type=float, default=math.inf, help="share of the budget")
    gc.set_threshold(50_000)  # as in the command
    print(simulate(**vars(parser.parse_args())))


def simulate(
    workers: int,
    budget: float,
    rows: int,
    slowness: float,
    fit_seconds: float | None,
    interrupt_at: float,
) -> str:
    X, y = make_classification(rows, 20, n_informative=8, random_state=0)
    clock, pools = Clock(slowness), []

    def start(work: Callable, cores: int) -> nullcontext[SimulatedWorkers]:
        def seconds(job: Job) -> float:
            family, trained = job.config.learner, len(job.requests[0].train)
            usual = USUAL_SECONDS * (trained / 1000) ** family.time_growth
            factors = (
                np.random.default_rng(derive_seed(part)).lognormal(0, spread)
                for part, spread in ((family.name, FAMILY_SPREAD), (job.config, CONFIG_SPREAD))
            )
            return fit_seconds or slowness * usual * math.prod(factors)

        pools.append(SimulatedWorkers(work, cores, clock, seconds))
        return nullcontext(pools[-1])

    def timed_studies(*arguments: object) -> object:
        before = clock(), clock.worked
        result = run_nested(*arguments)
        studies.extend([clock() - before[0], clock.worked - before[1]])
        return replace(result, readable={})  # made-up fits cannot be written out

    run_nested, studies = workflow.run_nested, []
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("time.monotonic", clock),
        patch.object(workflow, "cpu_count", lambda: workers),
        patch("automl.execution.workers.Workers", start),
        patch.object(workflow, "run_nested", timed_studies),
    ):
        options = {"budget": budget, "jobs": workers, "tracking_uri": f"sqlite:///{folder}/m.db"}
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
        try:
            progress = Interrupting(clock, clock() + interrupt_at * budget)
            result = automl.search(frame, "y", started=clock(), progress=progress, **options)
        except KeyboardInterrupt:
            result = automl.search(frame, "y", started=clock(), **options)
    trials, (wall, worked) = sum(result.trials.values()), studies
    return (
        f"{trials} trials, {1000 * worked / trials:.0f} ms each in the main process. "
        f"Workers {pools[-1].busy_seconds / workers / wall:.0%} busy during the studies. "
        f"Took {result.seconds.total / budget:.2f} of the budget, in {len(pools)} attempts. "
        f"Stopped: {result.stopped}."
    )


if __name__ == "__main__":
    main()
