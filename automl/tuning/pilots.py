"""Pilot fits: a study starts by timing each family once, on a subsample of its own rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from automl.execution.fit_cache import FitCache
from automl.execution.jobs import Config, EvaluationRequest, Outcome
from automl.families.family import Family
from automl.model_selection.nesting import StudySplit
from automl.model_selection.splits import Rows
from automl.tuning.budget import Timer
from automl.tuning.costs import Timing
from automl.tuning.planning import SearchPlan
from automl.tuning.profile import Profile
from automl.tuning.proposals import SearchSpace

SHARE = 1 / 16  # of an inner fit's rows
FEWEST_ROWS, MOST_ROWS = 200, 1500  # an inner fit of no more rows needs no pilot
LIMIT_SHARE = 0.3  # of an inner fit's time limit


@dataclass(frozen=True)
class Pilots:
    """Those of one outer study."""

    split: StudySplit
    profile: Profile  # of the study's rows
    configs: list[Config]
    request: EvaluationRequest

    @classmethod
    def of(cls, plan: SearchPlan, split: StudySplit) -> "Pilots":
        """A network's pilot may need a compilation of its own, which takes longer than a fit. So
        it has one only if it is for shaped rows, or if no booster's can stand for it."""
        assert split.outer is not None
        profile = Profile.of(plan.data, split.outer.train.index, plan.metric)
        firsts: dict[Family, Config] = {}
        for proposal in SearchSpace(plan.families, profile.traits).portfolio(False):
            firsts.setdefault(proposal.config.learner, proposal.config)
        has_booster = any(each.rounds and not each.warm_up for each in firsts)
        configs = [c for f, c in firsts.items() if f.axes or not f.warm_up or not has_booster]

        rows = max(len(fold.train) for fold in plan.splits.outer[0].inner)
        needed = plan.resources.budget and (rows > MOST_ROWS or any(each.axes for each in firsts))
        request = _request(plan, split, int(np.clip(SHARE * rows, FEWEST_ROWS, MOST_ROWS)))
        return cls(split, profile, configs if needed else [], request)

    def start(self, fits: FitCache, fit_limit: Callable[[Family], float]) -> None:
        for config in sorted(self.configs, key=lambda each: -each.learner.warm_up):
            limit = LIMIT_SHARE * fit_limit(config.learner)
            fits.request(config, [self.request], limit, share=False)

    def timings(self, fits: FitCache, timer: Timer, deadline: float) -> list[Timing]:
        """A fit that ran out of time tells how slow it is. One that raised an error does not."""
        results = {each: fits.result(each, self.request, deadline) for each in self.configs}
        return [
            Timing(config, len(self.request.train), timer(result))
            for config, result in results.items()
            if isinstance(result, Outcome) or (result.out_of_time and result.seconds)
        ]


def _request(plan: SearchPlan, split: StudySplit, rows: int) -> EvaluationRequest:
    """All the studies that may learn from the first outer fold share their pilots, on its rows."""
    first = plan.splits.outer[0].outer
    assert first is not None and split.outer is not None
    may_share = np.isin(first.test.index, split.outer.train.index).all()
    source = first.test if may_share else split.inner[0].test
    shuffled = np.random.default_rng(0).permutation(source.index)
    test = shuffled[: max(min(rows // 4, len(shuffled) // 5), 1)]
    train = shuffled[len(test) :][:rows]
    if plan.data.task.is_classification:  # without its rare classes, a fit would be too quick
        train = np.union1d(train, shuffled[np.unique(plan.data.y[shuffled], return_index=True)[1]])
    return EvaluationRequest(Rows.of(train), Rows.of(test))
