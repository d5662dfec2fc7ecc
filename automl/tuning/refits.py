"""Refits a trial or an ensemble on a larger training set than its inner folds had."""

import math
from dataclasses import dataclass, replace

import cloudpickle
import numpy as np

from automl.execution.fit_cache import FitCache
from automl.execution.jobs import Config, EvaluationRequest, Failure, NothingSucceeded, Outcome
from automl.explain.permutation_importance import SampleSize
from automl.model_selection.dataset import Dataset
from automl.model_selection.splits import Rows
from automl.runtime.blend import Blend
from automl.tuning.constants import REFIT_SLACK
from automl.tuning.costs import ENCODING_SECONDS_PER_CELL, Costs
from automl.tuning.trials import EnsembleMember, EnsembleResult, TrialResult

FIT_TO_PREDICTION = 20  # how many rows most learners predict in the time that they fit one
LEAST_WHOLE_WEIGHT = 0.7  # of members that got at least half their rounds, or users are warned
MOST_BYTES = 40_000_000  # of the pickled members, beyond which no more seeds are kept


@dataclass(frozen=True)
class Refitted:
    """The members that could be refitted, their outcomes, and the blend over them."""

    members: list[EnsembleMember]
    outcomes: list[Outcome]
    blend: Blend
    curtailed: bool  # whether time or a failure left it well short of what was chosen
    seeds: list[int]  # how many fits each outcome averages

    def seconds_per_row(self, data: Dataset, costs: Costs) -> float:
        """A guess, which reads no clock, at the time that all members take to predict one row."""
        return sum(
            count * row_seconds(member, data, costs)
            for member, count in zip(self.members, self.seeds, strict=True)
        )


@dataclass(frozen=True)
class Refit:
    """Its rounds are fixed beforehand, so the test rows' labels play no part in the fit."""

    result: TrialResult | EnsembleResult
    train: Rows
    test: Rows | None = None
    sample_size: SampleSize | None = None
    seeds: tuple[int, ...] = ()  # for each member; by default, one

    @property
    def requests(self) -> list[tuple[Config, EvaluationRequest]]:
        request = EvaluationRequest(self.train, self.test, sample_size=self.sample_size)
        return [
            (each.config, replace(request, rounds=each.rounds_for(len(self.train))))
            for each in self.result.members
        ]

    @property
    def seed_requests(self) -> list[tuple[int, Config, EvaluationRequest]]:
        """The fits after each member's first, with its position. All second seeds come first."""
        return [
            (i, config, replace(request, sample_size=None, seed=seed))
            for seed in range(1, max(self.seeds, default=1))
            for i, (config, request) in enumerate(self.requests)
            if seed < self.seeds[i]
        ]

    def seconds(self, costs: Costs) -> list[float]:
        return [costs.predict(config, len(self.train)) for config, _ in self.requests]

    def request(self, fits: FitCache, costs: Costs, most: float) -> None:
        """Start the fits: the heaviest member, then the longest. Each should end within `most`
        seconds, but is given half its predicted time however late that is."""
        heaviest, *others = zip(self.seconds(costs), self.requests, strict=True)
        for seconds, (config, request) in (heaviest, *sorted(others, key=lambda each: -each[0])):
            limit = max(min(most, REFIT_SLACK * seconds + 1), seconds / 2)
            limit = math.inf if math.isinf(most) else limit
            essential = config == heaviest[1][0]
            fits.request(config, [request], limit, share=self.test is not None, essential=essential)

    def request_seeds(self, fits: FitCache, costs: Costs) -> None:
        """Start the other seeds. The winner can do without them, so ask for them last."""
        seconds = self.seconds(costs)
        for i, config, request in self.seed_requests:
            fits.request(config, [request], REFIT_SLACK * seconds[i] + 1, share=False)

    def await_heaviest(self, fits: FitCache) -> None:
        """Wait for the heaviest member, past any deadline: a late answer is better than none."""
        fits.result(*self.requests[0], math.inf)

    def collect(self, fits: FitCache, deadline: float) -> Refitted:
        """A member that fails here hands its weight to the others."""
        results = [fits.result(config, request, deadline) for config, request in self.requests]
        outcomes = {i: each for i, each in enumerate(results) if isinstance(each, Outcome)}
        if not outcomes:
            causes = {each.cause for each in results if isinstance(each, Failure)}
            raise NothingSucceeded(
                f"The winner could not be refitted. {'; '.join(sorted(causes))}."
            )
        members = [self.result.members[i] for i in outcomes]
        blend = self.result.blend.of(list(outcomes))
        whole = [
            i
            for i, each in outcomes.items()
            if 2 * each.rounds >= (self.requests[i][1].rounds or 0)
        ]
        curtailed = sum(self.result.blend.weights[i] for i in whole) < LEAST_WHOLE_WEIGHT
        seeded = self._collect_seeds(outcomes, fits, deadline)
        averaged = [_mean(each) for each in seeded]
        return Refitted(members, averaged, blend, curtailed, [len(each) for each in seeded])

    def _collect_seeds(
        self, firsts: dict[int, Outcome], fits: FitCache, deadline: float
    ) -> list[list[Outcome]]:
        """A seed that failed, was cut short or would make the model too large is left out."""
        seeded = {i: [first] for i, first in firsts.items()}
        size = sum(_bytes(first.member) for first in firsts.values()) if self.seed_requests else 0
        for i, config, request in self.seed_requests:
            result = fits.result(config, request, deadline)
            if i in firsts and isinstance(result, Outcome) and result.rounds >= firsts[i].rounds:
                size += _bytes(result.member.predictor) if result.member else 0
                if size <= MOST_BYTES:
                    seeded[i].append(result)
        return list(seeded.values())


def _bytes(value: object) -> int:
    return len(cloudpickle.dumps(value))


def _mean(seeds: list[Outcome]) -> Outcome:
    """The seeds share their preprocessing. The importances are the first one's."""
    first, *others = seeds
    if first.member:
        predictors = tuple(each.member.predictor for each in others if each.member)
        return replace(first, member=replace(first.member, other_seeds=predictors))
    return replace(first, predictions=np.mean([each.predictions for each in seeds], axis=0))


def row_seconds(member: EnsembleMember, data: Dataset, costs: Costs) -> float:
    """A guess at the time that one fit of the member takes to predict one row of a batch."""
    family, rows = member.config.learner, len(data)
    kept = family.encoding_for(member.config.params).columns_kept(rows, len(data.features.kinds))
    encoding = ENCODING_SECONDS_PER_CELL * kept
    if family.row_seconds is not None:
        return encoding + family.row_seconds
    if family.round_seconds:
        outputs = data.task.n_margins
        return encoding + family.round_seconds * member.rounds_for(rows) * outputs
    # A family that limits its rows compares each new row with those that it keeps.
    speed = 1 if family.most_rows else FIT_TO_PREDICTION
    return encoding + costs.guess(member.config, rows) / rows / speed
