"""Decides what one study tries next: the portfolio, then TPE for the families that help."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import optuna

from automl.execution.jobs import Config, Failure, Outcome, derive_seed
from automl.tuning.budget import Budget
from automl.tuning.ensemble import Candidates, RefitBudget
from automl.tuning.proposals import PICKED, SAMPLED, Proposal, SearchSpace, history_of
from automl.tuning.trials import Objective, Origin, Trial, best_by_family, complete

# What the portfolio leaves to TPE, of a study's trials and of its seconds.
TPE_TRIALS, TPE_SECONDS = 0.2, 0.1
REFIT_SHARE = 0.65  # of a study's seconds, at most, for refitting its winner
CARRYING_WEIGHT = 0.15  # in the winner, from which a family may have the last of the time
CREDIT_ROWS = 3000
ATTEMPTS = 12


@dataclass(frozen=True)
class Options:
    seed: int
    ensemble: bool = True
    every_family_first: bool = False


class Scheduler:
    def __init__(
        self,
        objective: Objective,
        search_space: SearchSpace,
        account: Budget,
        options: Options,
        picks: Sequence[Proposal] = (),
    ) -> None:
        self.search_space = search_space
        self.account = account
        self.options = options
        self.objective = objective
        portfolio = search_space.portfolio(options.every_family_first)
        # Whoever gave a shape expects the families that use it to be tried.
        portfolio.sort(key=lambda e: (e.tier, not e.config.learner.axes, account.price(e)))
        self._opening = [*picks, *portfolio]
        self._asked: dict[Config, Proposal] = {}
        self._shares: dict[Config, float] = {}  # of the winner, were the study to end now
        self._contenders: set[str] = set()
        self._ample = 0.3 * account.terms.seconds

    @property
    def timed(self) -> bool:
        return self.account.timed

    @property
    def reserve(self) -> float:
        """The seconds set aside for refitting the present winner."""
        return sum(self.account.refit_cost(config) for config in self._shares)

    @property
    def members(self) -> list[Config]:
        return list(self._shares)

    @property
    def refit_budget(self) -> RefitBudget:
        return RefitBudget(self.account.refit_cost, max(self.account.unspent, self.reserve))

    def propose(self, optuna_study: optuna.Study, idle: bool) -> Proposal | None:
        """The next trial, or None if none fits. `idle` says that no trial is running."""
        if len(self._asked) >= self.account.terms.trials:
            return None
        # The estimate speaks for the outer studies' favourite, so the final study must try it.
        favourite = self._opening[0] if self._opening[0].tier == PICKED else None
        proposal = favourite if favourite and not self._asked else self._from_opening(sparing=True)
        # When time is short, what is running may yet leave room for a better use of it.
        if proposal is None and (idle or self.account.left - self.reserve >= self._ample):
            proposal = self._from_samplers(optuna_study)
        if proposal is None and idle:
            proposal = self._from_opening(sparing=False) or self._last_resort()
        return proposal

    def start(self, proposal: Proposal) -> float:
        """Note that the trial starts, and give the seconds that each of its fits may take."""
        self._asked[proposal.config] = proposal
        self.account.promise(proposal)
        return self.account.limit(proposal, self.reserve)

    def learn(
        self, proposal: Proposal, results: Sequence[Outcome | Failure], trials: Sequence[Trial]
    ) -> None:
        """Take in a trial that has ended, the last of `trials`."""
        self.account.settle(proposal, results)
        if not complete(trials[-1:]):
            return
        candidates = Candidates.of(complete(trials), self.objective, CREDIT_ROWS)
        configs = [trial.config for trial in candidates.trials]
        losses = candidates.loss.penalise(candidates.projections) @ candidates.weights
        if self.options.ensemble:
            most = min(self.refit_budget.seconds, REFIT_SHARE * self.account.terms.seconds)
            shares = candidates.shares(RefitBudget(self.account.refit_cost, most))
            self._shares = {configs[i]: float(shares[i]) for i in np.flatnonzero(shares)}
        else:
            best = next(iter(best_by_family(trials, self.objective.metric).values()))
            self._shares = {best.config: 1.0}
        close = (c for c, loss in zip(configs, losses, strict=True) if loss <= 1.05 * losses.min())
        self._contenders = {config.family for config in (*close, *self._shares)}

    def _from_opening(self, sparing: bool) -> Proposal | None:
        terms = self.account.terms
        for_tpe = min(max(TPE_TRIALS * terms.trials, 5), terms.trials // 4)
        opened = sum(proposal.tier < SAMPLED for proposal in self._asked.values())
        tried = {config.family for config in self._asked}
        named = (
            self.search_space.families.keys() - tried if self.options.every_family_first else set()
        )
        crowded = opened + len(named) >= terms.trials - for_tpe
        for proposal in self._opening:
            family, optional = proposal.config.family, sparing and proposal.tier > 1
            if proposal.config in self._asked:
                continue
            if sparing and crowded and family not in named and (self._shares or named):
                continue
            if proposal.tier > 2 and family in tried - self._contenders and self._shares:
                continue
            saved = TPE_SECONDS * terms.seconds if optional else 0.0
            if proposal.tier > 3:  # there to be compared, more than to win
                saved = self._ample
            if self._can_afford(proposal, saved):
                return proposal
        return None

    def _from_samplers(self, optuna_study: optuna.Study) -> Proposal | None:
        families, odds = self._family_odds()
        for attempt in range(ATTEMPTS if families else 0):
            seed = derive_seed(
                self.options.seed, self.objective.level.name, len(self._asked), attempt
            )
            family = families[np.random.default_rng(seed).choice(len(families), p=odds)]
            seen = len(history_of(family, optuna_study))
            if seen > 1 or (seen and self.account.timed):
                proposal = self.search_space.tpe(family, optuna_study, seed)
            else:
                draws = sum(config.family == family for config in self._asked)
                proposal = self.search_space.random(
                    family, derive_seed(self.options.seed, family, draws)
                )
            weight = sum(share for c, share in self._shares.items() if c.family == family)
            saved = self._ample if weight < CARRYING_WEIGHT else 0.0
            if proposal.config not in self._asked and self._can_afford(proposal, saved):
                return proposal
        return None

    def _family_odds(self) -> tuple[list[str], list[float]]:
        """A family's odds grow with its weight in the winner, and fall with its cost and with
        the trials it has had that did not make it in."""
        credit: dict[str, float] = defaultdict(float)
        seconds: dict[str, list[float]] = {}
        for config in self._asked:
            credit[config.family] += self._shares.get(config, 0)
            seconds.setdefault(config.family, []).append(
                self.account.price(Proposal(config, Origin.TPE))
            )
        terms = self.account.terms
        slot = terms.seconds / terms.trials if self.account.timed else 1.0  # trials run out too
        odds = [
            (credit[family] + 0.05 * (family in self._contenders) + 0.005)
            / np.sqrt((slot + np.mean(each)) * len(each))
            for family, each in seconds.items()
        ]
        return list(seconds), [each / sum(odds) for each in odds]

    def _can_afford(self, proposal: Proposal, saved: float = 0.0) -> bool:
        """A new member would take some weight, and so some of the reserve, from the others."""
        account, config = self.account, proposal.config
        refits = max(self.reserve, 0.6 * self.reserve + account.refit_cost(config))
        refits += sum(map(account.refit_cost, account.running)) / 2
        needed = account.price(proposal) + refits + saved
        return account.fits_limit(proposal) and needed <= account.left

    def _last_resort(self) -> Proposal | None:
        """A study with nothing to show tries its cheapest configuration, whatever it costs."""
        untried = [p for p in self._opening if p.config not in self._asked]
        return min(untried, key=self.account.price) if untried and not self._shares else None
