"""Fits a study's choice on more rows than the study tried it on."""

from dataclasses import dataclass

from automl.evaluation.importance import Effort
from automl.evaluation.splits import Rows
from automl.runtime.blend import Blend
from automl.runtime.errors import AutoMLError
from automl.tuning.costs import Costs
from automl.tuning.fits import Fits
from automl.tuning.jobs import Config, Failure, Outcome, Probe
from automl.tuning.trials import Evidence, Ingredient


@dataclass(frozen=True)
class Refitted:
    """The members that could be refitted, their outcomes, and the blend over them."""

    members: list[Ingredient]
    outcomes: list[Outcome]
    blend: Blend


@dataclass(frozen=True)
class Refit:
    """Its rounds are fixed beforehand, so the test rows' labels play no part in the fit."""

    evidence: Evidence
    train: Rows
    test: Rows | None = None
    effort: Effort | None = None

    @property
    def questions(self) -> list[tuple[Config, Probe]]:
        return [
            (
                each.config,
                Probe(self.train, self.test, each.rounds_for(len(self.train)), effort=self.effort),
            )
            for each in self.evidence.ingredients
        ]

    def seconds(self, costs: Costs) -> list[float]:
        return [costs.predict(config, len(self.train)) for config, _ in self.questions]

    def request(self, fits: Fits, costs: Costs, most: float) -> None:
        """Start the fits, the longest first. None may take over `most` seconds."""
        priced = sorted(zip(self.seconds(costs), self.questions, strict=True), key=lambda p: -p[0])
        for seconds, (config, probe) in priced:
            limit = most if most == float("inf") else min(most, 2 * seconds + 1)
            fits.request(config, [probe], limit, share=self.test is not None)

    def collect(self, fits: Fits, deadline: float) -> Refitted:
        """A member that fails here hands its weight to the others."""
        results = [fits.result(config, probe, deadline) for config, probe in self.questions]
        outcomes = {i: each for i, each in enumerate(results) if isinstance(each, Outcome)}
        if not outcomes:
            causes = {each.cause for each in results if isinstance(each, Failure)}
            raise AutoMLError(f"The winner could not be refitted. {'; '.join(sorted(causes))}.")
        members = [self.evidence.ingredients[i] for i in outcomes]
        return Refitted(members, list(outcomes.values()), self.evidence.blend.of(list(outcomes)))
