"""Decides what one study tries next: a look at each kind of model, then successive halving.

Successive halving gives each place in a ranking of arms a fixed share of what the place above it
gets. Here the arms are kinds of model, and they are ranked anew after every trial, so that one
which started badly can come back.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain

import numpy as np
import optuna

from automl.execution.jobs import Config, Failure, Outcome, derive_seed
from automl.families.family import KINDS
from automl.tuning.allowances import REFIT_SHARE, refit_budget, reserve
from automl.tuning.budget import MARGIN, TRIAL_SECONDS, Budget
from automl.tuning.proposals import LAST_TIER, SAMPLED, Proposal, SearchSpace, history_of
from automl.tuning.standings import REDUCTION_FACTOR, Standings
from automl.tuning.study import LAST_UNPRUNED_TIER
from automl.tuning.trials import Objective, Origin, Stopped, Trial, completed_results

# These are judgements, which the race in docs/benchmarks.md checks.
LOOK_SHARE = 0.25  # of a study's time, for all its looks together
SAMPLED_SHARE = 0.25  # of a number of trials: the last, which TPE gets whatever the portfolio
MAX_DRAWS = 20  # that may be repeats before an arm's search spaces count as used up


@dataclass(frozen=True)
class StudyOptions:
    seed: int
    _: KW_ONLY
    ensemble: bool = True
    trim: float = 0.0  # see `Blend`
    every_family_first: bool = False  # whether each family is an arm of its own
    simplest: bool = False  # whether the winner is chosen by the one-standard-error rule
    may_converge: bool = True  # otherwise a timed study goes on while it has time
    window: int = 2  # how many trials run at once, after the looks


class Scheduler:
    """The `StudyScheduler` of a nested search, which also sets the time limit of each fit.

    The final study is also told the outer studies' `picks`, which it tries first, and the
    `look_seconds` with which its fits get as far as theirs did.
    """

    def __init__(
        self,
        objective: Objective,
        search_space: SearchSpace,
        budget: Budget,
        options: StudyOptions,
        picks: Sequence[Proposal] = (),
        look_seconds: float = 0.0,
    ) -> None:
        self.objective = objective
        self.search_space = search_space
        self.budget = budget
        self.timed = budget.timed
        self.options = options
        self.standings = Standings(objective, options.ensemble)
        self._picks = picks
        self._asked: dict[Config, Proposal] = {}
        self._sampled = 0  # trials of the leading arm, since this search began or was extended
        self._second_looks: list[Proposal] = []  # at another family, where a look has failed
        self._used_up: set[str] = set()  # the arms whose samplers last drew nothing but repeats

        self._portfolios: dict[str, list[Proposal]] = defaultdict(list)
        for entry in search_space.portfolio(options.every_family_first):
            self._portfolios[self._arm(entry.config)].append(entry)
        firsts = (entries[0] for entries in self._portfolios.values())
        order = {kind: place for place, kind in enumerate(KINDS)}
        self._looks = sorted(firsts, key=lambda look: order.get(look.config.learner.kind, -1))
        for entries in self._portfolios.values():  # what the outer studies passed over comes last
            tried = [entry for entry in entries if entry.config in budget.timings]
            entries[:] = [entry for entry in entries if entry.config not in budget.timings]
            entries += [replace(entry, tier=LAST_TIER) for entry in tried]

        # Fits are shared between the outer studies, so their limits must be the same in all.
        limits = budget.limits
        fits = len(self._looks) * len(limits.inner_rows) * limits.shared_rate
        # However many cores there are, a look and a longer trial must end before the refits.
        longest = (1 - REFIT_SHARE) * limits.wall_seconds / (1 + REDUCTION_FACTOR)
        longest = max(longest, look_seconds)
        self.look_seconds = min(max(LOOK_SHARE * limits.seconds / fits, look_seconds), longest)
        self._fit_seconds = min(REDUCTION_FACTOR * self.look_seconds, longest)

    @property
    def reserve(self) -> float:
        """The seconds set aside for refitting the present winner."""
        return reserve(self.standings.weights, self.budget)

    @property
    def stopped(self) -> Stopped:
        """Why the study has ended."""
        if len(self._asked) >= self.budget.limits.trials:
            return Stopped.TRIALS
        has_nothing_new = self._converged or self._used_up >= self._portfolios.keys()
        untried = self._of_untried_families(chain(*self._portfolios.values()))
        is_done = not self.timed or (has_nothing_new and not untried)
        return Stopped.CONVERGED if is_done else Stopped.BUDGET

    def propose(self, optuna_study: optuna.Study, idle: bool) -> Proposal | None:
        if len(self._asked) >= self.budget.limits.trials:
            return None
        if opening := next(self._openings(), None):
            return opening
        # Time is invested only once the looks have been seen, unless many cores would stand idle.
        running, window = self.budget.running, self.options.window
        is_looking = len(self._asked) - running < len(self._picks or self._looks) - window // 2
        if not idle and (is_looking or running >= window):
            return None
        proposals = (next(self._proposals(arm, optuna_study), None) for arm in self._arms_due())
        return next(filter(None, proposals), None)

    def start(self, proposal: Proposal) -> float:
        self._asked[proposal.config] = proposal
        limit = self._fit_limit(proposal)
        self.budget.start(proposal, limit)
        return limit

    def learn(
        self, proposal: Proposal, fits: Sequence[Outcome | Failure], trials: Sequence[Trial]
    ) -> None:
        self.budget.charge(proposal, fits)
        arm, is_own = self._arm(proposal.config), len(trials) > self.budget.limits.inherited
        leader = next(iter(self.standings.handicaps(self._portfolios, self._arm)))
        self._sampled += proposal.tier == SAMPLED and arm == leader and is_own
        if completed_results(trials[-1:]):
            seconds = REFIT_SHARE * self.budget.limits.seconds
            refits = refit_budget(self.standings.best, self.budget, seconds)
            self.standings.update(completed_results(trials), refits, self._sampled)
        elif proposal in self._looks:
            self._second_looks += self._of_untried_families(self._portfolios[arm])[:1]

    @property
    def _converged(self) -> bool:
        may_converge = self.timed and self.options.may_converge
        return may_converge and self.standings.has_converged(self._sampled)

    def _of_untried_families(self, entries: Iterable[Proposal]) -> list[Proposal]:
        tried = {config.family for config in self._asked}
        return [entry for entry in entries if entry.config.family not in tried]

    def _arm(self, config: Config) -> str:
        is_alone = self.options.every_family_first or not config.learner.kind
        is_alone |= self.options.simplest and config.learner.textbook
        return config.family if is_alone else str(config.learner.kind)

    def _fit_limit(self, proposal: Proposal) -> float:
        """Return each fit's seconds. A pick gets at least as long as its outer refit had."""
        if proposal in self._looks:
            return self.look_seconds
        rows = max(self.budget.limits.inner_rows)
        return max(self._fit_seconds, self.budget.fit_seconds(proposal.config, rows))

    def _cost(self, proposal: Proposal) -> float:
        return self.budget.trial_cost(proposal, self._fit_limit(proposal)) if self.timed else 0.0

    def _can_afford(self, proposal: Proposal, refits: float = 0.0) -> bool:
        """Tell whether the trial would leave time for `refits`, by default the present winner's."""
        if not self.timed:
            return True
        limits, family = self.budget.limits, proposal.config.learner
        is_new = all(config.learner != family for config in self.budget.timings)
        seconds = MARGIN * self._cost(proposal) + is_new * family.warm_up * limits.shared_rate
        idling = max(limits.cores / len(limits.inner_rows), 1)  # the refits wait for all cores
        return seconds * idling <= self.budget.left - (refits or self.reserve)

    def _openings(self) -> Iterator[Proposal]:
        """Yield the picks, and then the looks, that are still to come.

        The estimate describes the first pick, so that is tried whatever it costs. The final study
        repeats a look only if that is cheap, since the outer studies have taken it.
        """
        refits = 0.0
        for pick in self._picks:
            refit, is_free = self.budget.refit_cost(pick.config), self._cost(pick) <= TRIAL_SECONDS
            if pick.config in self._asked:
                refits += refit
            elif not refits or is_free or self._can_afford(pick, refits + refit):
                yield pick
        refits = max(self.reserve, refits)
        for look in self._looks + self._second_looks:
            is_cheap = self._cost(look) <= self.look_seconds and self._can_afford(look, refits)
            if look.config not in self._asked and (not self._picks or is_cheap):
                yield look

    def _arms_due(self) -> list[str]:
        """List the arms, starting with the one that is furthest short of its share of the time.

        What the first two and the leader cannot use is left to the refits and the final study,
        which have better uses for it than a laggard's cheap trials.
        """
        spent = dict.fromkeys(self._portfolios, TRIAL_SECONDS)
        for config in self._asked:
            spent[self._arm(config)] += self.budget.spent_on(config)
        handicaps = self.standings.handicaps(self._portfolios, self._arm)
        due = sorted(handicaps, key=lambda arm: spent[arm] * handicaps[arm])
        if not self.timed or not self.standings.weights or self._converged:
            return due
        first_two = [arm for arm in due if arm not in self._used_up][:2]
        return list(dict.fromkeys([*first_two, next(iter(handicaps))]))

    def _proposals(self, arm: str, optuna_study: optuna.Study) -> Iterator[Proposal]:
        """Yield the arm's affordable trials. After its portfolio's first tiers, TPE takes turns
        with the rest. A study that has converged only gives each untried family a trial."""
        entries = [entry for entry in self._portfolios[arm] if entry.config not in self._asked]
        if self.standings.weights or self.budget.running:  # or else it needs a result at any cost
            entries = list(filter(self._can_afford, entries))
        if self._converged:
            yield from self._of_untried_families(entries)
            return
        asked = [proposal for config, proposal in self._asked.items() if self._arm(config) == arm]
        if asked and (not entries or self._is_samplers_turn(asked[-1], entries[0])):
            yield from self._promotions(arm)
            yield from self._samples(arm, [proposal.config for proposal in asked], optuna_study)
        yield from entries

    def _is_samplers_turn(self, last: Proposal, entry: Proposal) -> bool:
        is_late = len(self._asked) >= (1 - SAMPLED_SHARE) * self.budget.limits.trials
        return is_late or (entry.tier > LAST_UNPRUNED_TIER and last.tier < SAMPLED)

    def _promotions(self, arm: str) -> Iterator[Proposal]:
        """Yield the arm's heaviest member with twice the effort, if a fit has the time for that."""
        weights, rows = self.standings.weights, max(self.budget.limits.inner_rows)
        members = [config for config in weights if self._arm(config) == arm]
        if self.timed and (heaviest := max(members, key=weights.__getitem__, default=None)):
            longer = self.search_space.longer(heaviest)
            has_time = 2 * self.budget.fit_seconds(heaviest, rows, True) <= self._fit_seconds
            if longer.config not in self._asked and has_time and self._can_afford(longer):
                yield longer

    def _samples(
        self, arm: str, tried: Sequence[Config], optuna_study: optuna.Study
    ) -> Iterator[Proposal]:
        """Draw from the families that the arm has tried, as often as their handicaps allow."""
        names = [config.family for config in tried]
        handicaps = self.standings.handicaps(sorted(set(names)), lambda config: config.family)
        families, odds = list(handicaps), 1 / np.array(list(handicaps.values()))
        self._used_up.discard(arm)
        for draw in range(MAX_DRAWS):
            seed = derive_seed(self.options.seed, self.objective.name, len(self._asked), draw)
            family = families[np.random.default_rng(seed).choice(len(odds), p=odds / odds.sum())]
            # TPE takes time too, so the cost of a new configuration is asked before one is drawn.
            unknown = Config.of(self.search_space.families[family], {})
            if not self._can_afford(Proposal(unknown, Origin.TPE)):
                return
            if not draw and len(history_of(family, optuna_study)) > 1:
                proposal = self.search_space.tpe(family, optuna_study, seed)
            else:  # all studies share this draw, which also finds what TPE has passed over
                seed = derive_seed(self.options.seed, family, names.count(family) + draw)
                proposal = self.search_space.random(family, seed)
            if proposal.config not in self._asked:
                yield proposal
        self._used_up.add(arm)
