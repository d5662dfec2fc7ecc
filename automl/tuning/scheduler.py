"""Decides what one study tries next: the portfolio, then TPE for the families that help."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import optuna

from automl.execution.jobs import Config, Failure, Outcome, derive_seed
from automl.tuning import constants
from automl.tuning.budget import Budget
from automl.tuning.convergence import Convergence, Stopped
from automl.tuning.ensemble import Candidates, RefitBudget
from automl.tuning.latency import latency_shares
from automl.tuning.proposals import LAST_TIER, PICKED, SAMPLED, Proposal, SearchSpace, history_of
from automl.tuning.seeds import choose_seeds
from automl.tuning.trials import (
    EnsembleMember,
    Objective,
    Origin,
    Trial,
    TrialResult,
    completed_results,
)


@dataclass(frozen=True)
class Options:
    seed: int
    ensemble: bool = True
    every_family_first: bool = False
    may_converge: bool = True  # otherwise a timed study goes on while it has time


class Scheduler:
    def __init__(
        self,
        objective: Objective,
        search_space: SearchSpace,
        budget: Budget,
        options: Options,
        picks: Sequence[Proposal] = (),
        laggards: Collection[Config] = (),
    ) -> None:
        """The final study is told the outer studies' `picks`, which it tries first, and the
        configurations that they found far behind, which wait for spare time unless they are cheap.
        """
        self.search_space = search_space
        self.budget = budget
        self.options = options
        self.objective = objective
        portfolio = search_space.portfolio(options.every_family_first)
        cheap = constants.CHEAP_SHARE * budget.limits.seconds
        portfolio = [
            replace(e, tier=LAST_TIER)
            if e.config in laggards and budget.trial_cost(e) > cheap
            else e
            for e in portfolio
        ]
        # Whoever gave a shape expects the families that use it to be tried.
        portfolio.sort(key=lambda e: (e.tier, not e.config.learner.axes, budget.trial_cost(e)))
        self._portfolio = [*picks, *portfolio]
        self._asked: dict[Config, Proposal] = {}
        self._trial_seconds: dict[Config, float] = {}  # of those asked, had no study shared them
        self._losses: dict[Config, float] = {}  # of the complete trials
        self._weights: dict[Config, float] = {}  # in the winner, were the study to end now
        self._loss = math.inf  # of that winner
        self._seed_seconds = 0.0  # that the other seeds of its members would take
        self._contenders: set[str] = set()  # the families in the winner, or close to the best
        self._spare_seconds = constants.SPARE_SHARE * budget.limits.seconds
        self._convergence = Convergence(len(search_space.families))
        self._exhausted = False  # whether the samplers last drew nothing but repeats

    @property
    def timed(self) -> bool:
        return self.budget.timed

    @property
    def reserve(self) -> float:
        """The seconds set aside for refitting the present winner."""
        return sum(self.budget.refit_cost(config) for config in self._weights)

    @property
    def seed_reserve(self) -> float:
        """The seconds set aside for more seeds of its members, if the trials leave them."""
        return min(self._seed_seconds, max(self.budget.left - self.reserve, 0.0))

    @property
    def members(self) -> list[Config]:
        return list(self._weights)

    @property
    def laggards(self) -> set[Config]:
        """The complete trials that are neither in the winner nor close to the best."""
        most = constants.CONTENDER_LOSS * min(self._losses.values(), default=math.inf)
        return {config for config, loss in self._losses.items() if loss > most} - {*self._weights}

    @property
    def refit_budget(self) -> RefitBudget:
        least = constants.LEAST_REFIT_SHARE * self.budget.limits.seconds
        return RefitBudget(self.budget.refit_cost, max(self.budget.unspent, self.reserve, least))

    @property
    def stopped(self) -> Stopped:
        """Why the study has ended."""
        if len(self._asked) >= self.budget.limits.trials:
            return Stopped.TRIALS
        if not self.timed or self._converged or (self._exhausted and not self._untried):
            return Stopped.CONVERGED
        return Stopped.BUDGET

    @property
    def _untried(self) -> set[str]:
        return self.search_space.families.keys() - {config.family for config in self._asked}

    @property
    def _converged(self) -> bool:
        may = self.timed and self.options.may_converge
        return may and self._convergence.reached and not self._untried

    def seeds(
        self, members: Sequence[EnsembleMember], weights: Sequence[float], seconds: float
    ) -> tuple[int, ...]:
        """How often to refit each member, given `seconds` for more seeds. By trials, once."""
        if not self.timed:
            return (1,) * len(members)
        seconds = min(seconds, constants.SEED_SHARE * self.budget.limits.seconds)
        latency = [latency_shares(each, self.objective.data).max() for each in members]
        return choose_seeds(members, weights, latency, RefitBudget(self.budget.refit_cost, seconds))

    def propose(self, optuna_study: optuna.Study, idle: bool) -> Proposal | None:
        """The next trial, or None if none fits. `idle` says that no trial is running."""
        if len(self._asked) >= self.budget.limits.trials:
            return None
        # The estimate describes the outer studies' first pick, so the final study must try it.
        if self._portfolio[0].tier == PICKED and self._portfolio[0].config not in self._asked:
            return self._portfolio[0]
        proposal = self._from_portfolio(leave_for_tpe=True)
        # When time is short, what is running may yet leave room for a better use of it.
        if proposal is None and (idle or not self._short_of_time()):
            proposal = self._from_samplers(optuna_study, self._spare_seconds)
        if proposal is None and idle:
            proposal = self._from_portfolio(leave_for_tpe=False) or self._last_resort()
        # What an outer study leaves goes to the final one. What that one leaves is lost.
        if proposal is None and self.timed and self.objective.split.outer is None and idle:
            proposal = self._from_samplers(optuna_study, spare=0.0)
        return proposal

    def start(self, proposal: Proposal) -> float:
        """Note that the trial starts, and give the seconds that each of its fits may take."""
        self._asked[proposal.config] = proposal
        self._note_cost(proposal.config)
        self.budget.start(proposal)
        return self.budget.limit(proposal, self.members)

    def learn(
        self, proposal: Proposal, results: Sequence[Outcome | Failure], trials: Sequence[Trial]
    ) -> None:
        """Note that the trial has ended. It is the last of `trials`."""
        self.budget.charge(proposal, results)
        self._note_cost(proposal.config)
        if completed_results(trials[-1:]):
            self._weigh(completed_results(trials))
        # Whoever extends a search wants more trials, even if it had converged.
        is_new = len(trials) > self.budget.limits.inherited
        self._convergence.record(self._loss, sampled=is_new and proposal.tier == SAMPLED)

    def _note_cost(self, config: Config) -> None:
        self._trial_seconds[config] = self.budget.trial_cost(Proposal(config, Origin.TPE))

    def _weigh(self, results: list[TrialResult]) -> None:
        """Find the winner and the contenders, now that the last of `results` has joined."""
        if len(results) > constants.WEIGHED_TRIALS:
            best = min(results, key=lambda each: self.objective.metric.error(each.score))
            kept = {*self._weights, best.config, results[-1].config}
            results = [each for each in results if each.config in kept]
        candidates = Candidates.of(results, self.objective, constants.WEIGHING_ROWS)
        configs, penalise = [each.config for each in candidates.trials], candidates.loss.penalise
        if self.options.ensemble:
            limits = self.budget.limits
            most = min(self.refit_budget.seconds, limits.shares.refits * limits.seconds)
            shares = candidates.shares(RefitBudget(self.budget.refit_cost, most))
        else:
            shares = np.eye(len(configs))[0]  # the best trial comes first
        self._weights = {configs[i]: float(shares[i]) for i in np.flatnonzero(shares)}
        members = [candidates.trials[i].member for i in np.flatnonzero(shares)]
        seeds = self.seeds(members, list(self._weights.values()), math.inf)
        self._seed_seconds = sum(
            (count - 1) * self.budget.refit_cost(config)
            for config, count in zip(self._weights, seeds, strict=True)
        )
        self._loss = float(
            penalise(np.tensordot(shares, candidates.projections, 1)) @ candidates.weights
        )
        losses = penalise(candidates.projections) @ candidates.weights
        self._losses |= zip(configs, losses, strict=True)
        self._contenders = {config.family for config in self._losses.keys() - self.laggards}

    def _short_of_time(self) -> bool:
        """Never with many cores, whose time would be lost while one trial runs."""
        if self.budget.limits.cores > constants.FEW_CORES:
            return False
        dearest = max((self._trial_seconds[config] for config in self._weights), default=math.inf)
        enough = min(self._spare_seconds, constants.SPARE_TRIALS * dearest)
        return self.budget.left - self.reserve - self._seed_seconds < enough

    def _from_portfolio(self, leave_for_tpe: bool) -> Proposal | None:
        """The first untried entry that is affordable and still promising."""
        limits = self.budget.limits
        for_tpe = min(
            max(constants.TPE_TRIALS * limits.trials, constants.LEAST_TPE_TRIALS),
            np.floor(constants.MOST_TPE_TRIALS * limits.trials),
        )
        from_portfolio = sum(proposal.tier < SAMPLED for proposal in self._asked.values())
        tried = {config.family for config in self._asked}
        untried_named = self._untried if self.options.every_family_first else set()
        crowded = math.isfinite(limits.trials) and (
            from_portfolio + len(untried_named) >= limits.trials - for_tpe
        )
        yields_to_tpe = leave_for_tpe and crowded and (self._weights or untried_named)
        for proposal in self._portfolio:
            family, optional = proposal.config.family, leave_for_tpe and proposal.tier > 1
            if proposal.config in self._asked:
                continue
            if yields_to_tpe and family not in untried_named:
                continue
            if proposal.tier > 2 and family in tried - self._contenders and self._weights:
                continue
            keep = constants.TPE_SECONDS * limits.seconds if optional else 0.0
            if (
                proposal.tier >= LAST_TIER
            ):  # these are slow, or seldom win and are there for the comparison
                keep = self._spare_seconds
            if self._can_afford(proposal, keep):
                return proposal
        return None

    def _from_samplers(self, optuna_study: optuna.Study, spare: float) -> Proposal | None:
        """A family with little weight in the winner must leave `spare` seconds, and every
        family the seconds for more seeds."""
        if self._converged:
            return None
        weights: dict[str, float] = defaultdict(float)
        for config, share in self._weights.items():
            weights[config.family] += share
        keep = {
            family: max(
                spare if weights[family] < constants.MAJOR_WEIGHT else 0.0, self._seed_seconds
            )
            for family in self.search_space.families
        }
        families, odds = self._family_odds(weights, keep)
        self._exhausted = bool(families)
        busy = self.timed and self.budget.running
        most = constants.BUSY_DRAWS if busy else constants.SAMPLER_DRAWS
        refused: set[str] = set()  # a busy study draws only once for a family that it cannot afford
        for attempt in range(most if families else 0):
            seed = derive_seed(self.options.seed, self.objective.name, len(self._asked), attempt)
            family = families[np.random.default_rng(seed).choice(len(families), p=odds)]
            if busy and family in refused:
                continue
            seen = len(history_of(family, optuna_study))
            if seen > 1 or (seen and self.budget.timed):
                proposal = self.search_space.tpe(family, optuna_study, seed)
            else:
                draws = sum(config.family == family for config in self._asked)
                proposal = self.search_space.random(
                    family, derive_seed(self.options.seed, family, draws)
                )
            if proposal.config in self._asked:
                continue
            self._exhausted = False
            if self._can_afford(proposal, keep[family]):
                return proposal
            refused.add(family)
        return None

    def _family_odds(
        self, weights: Mapping[str, float], keep: Mapping[str, float]
    ) -> tuple[list[str], list[float]]:
        """A family's odds grow with its weight in the winner, and fall with its cost and with
        the trials it has had. It has none if the time left would not pay for its cheapest trial."""
        seconds: dict[str, list[float]] = defaultdict(list)
        for config, each in self._trial_seconds.items():
            seconds[config.family].append(each)
        slot = constants.CHEAP_SHARE * self.budget.limits.seconds if self.timed else 1.0
        left = self.budget.left - self.reserve
        odds = {
            family: (
                weights[family]
                + constants.CONTENDER_ODDS * (family in self._contenders)
                + constants.BASE_ODDS
            )
            / np.sqrt((slot + np.mean(each)) * len(each))
            for family, each in seconds.items()
            if min(each) + keep[family] <= left
        }
        return list(odds), [each / sum(odds.values()) for each in odds.values()]

    def _can_afford(self, proposal: Proposal, keep: float = 0.0) -> bool:
        """Whether the trial and the refits leave `keep` seconds. Should it join the ensemble, it
        would take some weight, and so some of the refit cost, from the others."""
        budget, config, shares = self.budget, proposal.config, self.budget.limits.shares
        refits = max(self.reserve, shares.kept * self.reserve + budget.refit_cost(config))
        refits += shares.joining * sum(map(budget.refit_cost, budget.running))
        needed = budget.trial_cost(proposal) + refits + keep
        in_time = budget.leaves_time_to_refit(proposal, self._weights)
        return budget.fits_limit(proposal) and needed <= budget.left and in_time

    def _last_resort(self) -> Proposal | None:
        """A study with no complete trial tries its cheapest configuration, whatever it costs."""
        untried = [p for p in self._portfolio if p.config not in self._asked]
        return min(untried, key=self.budget.trial_cost) if untried and not self._weights else None
