"""Where configurations come from: the portfolio, shared random draws, and Optuna's TPE."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from automl.execution.jobs import Config, derive_seed
from automl.spaces.space import Choice, Parameter, Params
from automl.spaces.tunable import Tunable
from automl.tuning.trials import Origin

PICKED = 0  # by an outer study, for the final one
LAST_TIER = 4  # the portfolio's tiers count from 1
SAMPLED = 5

RARE_CHANCE = 0.25  # that a draw keeps a rare value
KEEPING_CHANCE = 0.8  # that a draw keeps an optional parameter of the family's best trial


@dataclass(frozen=True)
class Proposal:
    config: Config[Any]
    origin: Origin
    tier: int = SAMPLED

    @property
    def shared(self) -> bool:
        """Whether every study is likely to ask for the same configuration."""
        return self.origin is not Origin.TPE


@dataclass(frozen=True)
class SearchSpace:
    """The families that one study searches, with their spaces narrowed to its table's traits."""

    families: Mapping[str, Tunable]
    traits: frozenset[str]

    def nearest(self, family: str, params: Mapping[str, object]) -> Config[Any]:
        learner = self.families[family]
        return Config.of(learner, learner.space.nearest(dict(params), self.traits))

    def longer(self, config: Config) -> Proposal:
        """Propose the configuration with twice the effort, as far as its family and space allow."""
        params, (name, factor) = config.params, config.learner.effort or ("", 1)
        if name in params:
            config = self.nearest(config.family, params | {name: factor * params[name]})
        return Proposal(config, Origin.FOLLOW_UP)

    def portfolio(self, every_family_first: bool) -> list[Proposal]:
        """List the families' entries, moved inside their spaces. In a tier, families take turns."""
        proposals = []
        for family, learner in self.families.items():
            space = learner.space
            entries = [entry for entry in space.portfolio if entry.scope.covers(self.traits)]
            entries = sorted(entries or space.portfolio[:1], key=lambda entry: entry.tier)
            tiers = [entry.tier for entry in entries]
            if every_family_first:
                tiers[0] = 1
            for number, (entry, tier) in enumerate(zip(entries, tiers, strict=True)):
                proposal = Proposal(self.nearest(family, entry.params), Origin.PORTFOLIO, tier)
                proposals.append((tiers[:number].count(tier), proposal))
        proposals.sort(key=lambda pair: (pair[1].tier, pair[0]))
        return [proposal for _, proposal in proposals]

    def ask(self, study: optuna.Study, proposal: Proposal) -> optuna.Trial:
        """Start the proposal as the next trial of `study`."""
        attributes = {"origin": str(proposal.origin)}
        study.enqueue_trial(optuna_params(proposal.config), user_attrs=attributes)
        return study.ask(self.distributions(proposal.config))

    def distributions(self, config: Config) -> dict[str, BaseDistribution]:
        """Return the parameters' distributions by Optuna's names, such as `svm.degree`."""
        active = (param for param in config.learner.space.parameters if param.name in config.params)
        own = {f"{config.family}.{param.name}": _distribution(param) for param in active}
        return {"family": CategoricalDistribution(list(self.families)), **own}

    def random(self, family: str, seed: int) -> Proposal:
        scratch = optuna.create_study(sampler=RandomSampler(seed))
        return Proposal(self._draw(family, scratch, seed), Origin.RANDOM)

    def tpe(self, family: str, study: optuna.Study, seed: int) -> Proposal:
        """Let TPE propose from the family's own trials. It draws in a scratch study, because the
        scheduler may turn the proposal down, and then it must leave no trace."""
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            sampler = TPESampler(n_startup_trials=1, group=True, seed=seed)
        scratch = optuna.create_study(sampler=sampler, direction=study.direction)
        scratch.add_trials(history_of(family, study))
        return Proposal(self._draw(family, scratch, seed), Origin.TPE)

    def _draw(self, family: str, study: optuna.Study, seed: int) -> Config[Any]:
        """Draw a configuration. TPE favours what it has not seen, and a family gets few trials. So
        what seldom helps is drawn seldom, until the family's best trial shows that it helps
        here."""
        space, best = self.families[family].space, _best_params(family, study)
        # The scheduler picks the family with `seed` itself, so these draws need their own.
        trial, rng = study.ask(), np.random.default_rng(derive_seed(seed, family))

        def choose(parameter: Parameter) -> object:
            value = _suggest(trial, f"{family}.{parameter.name}", parameter)
            dropped = value in parameter.rare and rng.random() >= RARE_CHANCE
            return best.get(parameter.name, parameter.default) if dropped else value

        optional = {
            parameter.name
            for parameter in space.parameters
            if rng.random() < max(parameter.chance, KEEPING_CHANCE * (parameter.name in best))
        }
        return Config.of(self.families[family], space.draw(choose, self.traits, optional))


def _best_params(family: str, study: optuna.Study) -> Params:
    if not study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE]):
        return {}
    return {name.removeprefix(f"{family}."): value for name, value in study.best_params.items()}


def history_of(family: str, study: optuna.Study) -> Sequence[FrozenTrial]:
    states = (optuna.trial.TrialState.COMPLETE, optuna.trial.TrialState.PRUNED)
    trials = study.get_trials(deepcopy=False, states=states)
    return [trial for trial in trials if trial.params.get("family") == family]


def optuna_params(config: Config) -> dict[str, object]:
    own = {f"{config.family}.{name}": value for name, value in config.items}
    return {"family": config.family} | own


def _distribution(parameter: Parameter) -> BaseDistribution:
    domain = parameter.domain
    if isinstance(domain, Choice):
        return CategoricalDistribution(domain.values)
    if domain.whole:
        return IntDistribution(int(domain.low), int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def _suggest(trial: optuna.Trial, name: str, parameter: Parameter) -> object:
    domain = parameter.domain
    if isinstance(domain, Choice):
        return trial.suggest_categorical(name, domain.values)
    if domain.whole:
        return trial.suggest_int(name, int(domain.low), int(domain.high), log=domain.log)
    return trial.suggest_float(name, domain.low, domain.high, log=domain.log)
