"""Refits a trial or an ensemble on a larger training set than its inner folds had."""

import math
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Refitted:
    """The members that could be refitted, their outcomes, and the blend over them."""

    members: list[EnsembleMember]
    outcomes: list[Outcome]
    blend: Blend
    curtailed: bool  # whether time or a failure left it well short of what was chosen

    def seconds_per_row(self, data: Dataset, costs: Costs) -> float:
        """A guess, which reads no clock, at the time that all members take to predict one row."""
        return sum(_seconds_per_row(member, data, costs) for member in self.members)


@dataclass(frozen=True)
class Refit:
    """Its rounds are fixed beforehand, so the test rows' labels play no part in the fit."""

    result: TrialResult | EnsembleResult
    train: Rows
    test: Rows | None = None
    sample_size: SampleSize | None = None

    @property
    def requests(self) -> list[tuple[Config, EvaluationRequest]]:
        request = EvaluationRequest(self.train, self.test, sample_size=self.sample_size)
        return [
            (each.config, replace(request, rounds=each.rounds_for(len(self.train))))
            for each in self.result.members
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
        return Refitted(members, list(outcomes.values()), blend, curtailed)


def _seconds_per_row(member: EnsembleMember, data: Dataset, costs: Costs) -> float:
    family, rows = member.config.learner, len(data)
    kept = family.encoding_for(member.config.params).columns_kept(rows, len(data.features.kinds))
    encoding = ENCODING_SECONDS_PER_CELL * kept
    if family.round_seconds:
        outputs = data.task.n_margins
        return encoding + family.round_seconds * member.rounds_for(rows) * outputs
    # A family that limits its rows compares each new row with those that it keeps.
    speed = 1 if family.most_rows else FIT_TO_PREDICTION
    return encoding + costs.guess(member.config, rows) / rows / speed
