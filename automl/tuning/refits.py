"""Refits a trial or an ensemble on a larger training set than its inner folds had.

The inner folds' models are not kept: averaging them in left 0.998 of the error on sixteen tables.
"""

import math
from dataclasses import dataclass, replace

import cloudpickle
import numpy as np

from automl.execution.fit_cache import FitCache
from automl.execution.jobs import Config, EvaluationRequest, Failure, NothingSucceeded, Outcome
from automl.explain.permutation_importance import SampleSize
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import Rows
from automl.runtime.blend import Blend
from automl.runtime.task import Array
from automl.tuning.latency import row_seconds
from automl.tuning.trials import Allowance, EnsembleMember, EnsembleResult, TrialResult

MIN_WHOLE_WEIGHT = 0.7  # of members that got half as far as their trials, or users are warned
MAX_BYTES = 100_000_000  # of the pickled members, beyond which no more seeds are kept


@dataclass(frozen=True)
class Refitted:
    """The members that could be refitted, their outcomes, and the blend over them."""

    members: list[EnsembleMember]
    outcomes: list[Outcome]
    blend: Blend
    curtailed: bool  # whether time or a failure left it well short of what was chosen
    seeds: list[int]  # how many fits each outcome averages

    @property
    def predictions(self) -> Array:
        """The blend of the members' predictions for the test rows."""
        return self.blend([outcome.predictions for outcome in self.outcomes])

    def seconds_per_row(self, data: Dataset) -> float:
        """Return the time that all members take to predict one row."""
        return sum(
            count * row_seconds(member, data)
            for member, count in zip(self.members, self.seeds, strict=True)
        )


@dataclass(frozen=True)
class Refit:
    """A result's refit. Its rounds are fixed beforehand, so the test labels play no part in it."""

    result: TrialResult | EnsembleResult
    allowances: tuple[Allowance, ...]  # one for each member
    train: Rows
    test: Rows | None = None
    sample_size: SampleSize | None = None

    @property
    def requests(self) -> list[tuple[Config, EvaluationRequest]]:
        request = EvaluationRequest(self.train, self.test, sample_size=self.sample_size)
        return [
            (member.config, replace(request, rounds=member.rounds_for(len(self.train))))
            for member in self.result.members
        ]

    @property
    def seed_requests(self) -> list[tuple[int, Config, EvaluationRequest]]:
        """The fits after each member's first, with its position. All second seeds come first."""
        return [
            (i, config, replace(request, sample_size=None, seed=seed))
            for seed in range(1, max(allowance.seeds for allowance in self.allowances))
            for i, (config, request) in enumerate(self.requests)
            if seed < self.allowances[i].seeds
        ]

    def request(self, fits: FitCache) -> None:
        """Start the fits: the heaviest member, which is never given up, and then the longest."""
        heaviest, *others = zip(self.allowances, self.requests, strict=True)
        others.sort(key=lambda pair: -pair[0].seconds)
        for allowance, (config, request) in (heaviest, *others):
            fits.request(
                config,
                [request],
                allowance.seconds,
                share=self.test is not None,
                essential=config == heaviest[1][0],
                threads=allowance.threads,
            )

    def request_seeds(self, fits: FitCache) -> None:
        """Start the other seeds. The winner can do without them, so ask for them last."""
        for i, config, request in self.seed_requests:
            seconds, threads = self.allowances[i].seconds, self.allowances[i].threads
            fits.request(config, [request], seconds, share=False, threads=threads)

    def await_heaviest(self, fits: FitCache) -> None:
        """Wait for the heaviest member, past any deadline: a late answer is better than none."""
        fits.result(*self.requests[0], math.inf)

    def collect(self, fits: FitCache, deadline: float) -> Refitted:
        """Wait for the refits. A member that fails hands its weight to the others."""
        results = [fits.result(config, request, deadline) for config, request in self.requests]
        outcomes = {i: fit for i, fit in enumerate(results) if isinstance(fit, Outcome)}
        if not outcomes:
            causes = sorted({fit.cause for fit in results if isinstance(fit, Failure)})
            raise NothingSucceeded(f"The winner could not be refitted. {'; '.join(causes)}.")
        members = [self.result.members[i] for i in outcomes]
        blend = self.result.blend.of(list(outcomes))
        whole = [
            i
            for i, fit in outcomes.items()
            if 2 * fit.rounds >= (self.requests[i][1].rounds or 0)
            and 4 * fit.completeness >= self.result.members[i].completeness
        ]
        curtailed = sum(self.result.blend.weights[i] for i in whole) < MIN_WHOLE_WEIGHT
        seeded = self._collect_seeds(outcomes, fits, deadline)
        return Refitted(members, [*map(_mean, seeded)], blend, curtailed, [*map(len, seeded)])

    def _collect_seeds(
        self, firsts: dict[int, Outcome], fits: FitCache, deadline: float
    ) -> list[list[Outcome]]:
        """Wait for the seeds, and drop any that failed, fell short or would bloat the model."""
        seeded = {i: [first] for i, first in firsts.items()}
        size = sum(_bytes(first.member) for first in firsts.values()) if self.seed_requests else 0
        for i, config, request in self.seed_requests:
            result = fits.result(config, request, deadline)
            if i in firsts and isinstance(result, Outcome) and _is_as_whole(result, firsts[i]):
                size += _bytes(result.member.predictor) if result.member else 0
                if size <= MAX_BYTES:
                    seeded[i].append(result)
        return list(seeded.values())


def _is_as_whole(seed: Outcome, first: Outcome) -> bool:
    return seed.rounds >= first.rounds and 2 * seed.completeness >= first.completeness


def _bytes(value: object) -> int:
    return len(cloudpickle.dumps(value))


def _mean(seeds: list[Outcome]) -> Outcome:
    """Average a member's seeds, which share their preprocessing. Keep the first's importances."""
    first, *others = seeds
    if not others:
        return first
    if first.member:
        predictors = tuple(seed.member.predictor for seed in others if seed.member)
        return replace(first, member=replace(first.member, other_seeds=predictors))
    return replace(first, predictions=np.mean([seed.predictions for seed in seeds], axis=0))
