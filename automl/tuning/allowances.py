"""Sets time aside for a winner's refits, and divides it among the members."""

import math
from collections.abc import Mapping

import numpy as np

from automl.execution.jobs import Config
from automl.tuning.budget import MARGIN, Budget
from automl.tuning.ensemble import RefitBudget
from automl.tuning.trials import Allowance

# These are judgements, which the race in docs/benchmarks.md checks.
REFIT_SHARE = 0.6  # of a study's time for its refits, and of that for the best trial's, if wanted
MAX_SEEDS = 5  # of a member with all the weight; on sixteen tables, three left 0.991 of the error


def wanted_seeds(config: Config, weight: float) -> int:
    """Count the seeds that a member deserves by its weight. Only learners that keep time vary."""
    return math.ceil(round(MAX_SEEDS * weight, 6)) if config.learner.keeps_time else 1


def reserve(weights: Mapping[Config, float], budget: Budget) -> float:
    """Return the seconds that a study's trials must leave to refit a winner of these weights."""
    whole = {config: budget.refit_cost(config, complete=True) for config in weights}
    seeded = sum(whole[config] * wanted_seeds(config, weights[config]) for config in weights)
    # However many cores are idle, the study waits for its longest refit.
    wanted = max(seeded, budget.limits.cores * max(whole.values(), default=0.0))
    minimum = sum(map(budget.refit_cost, weights))
    return min(wanted, max(REFIT_SHARE * budget.limits.seconds, minimum))


def refit_budget(best: Config | None, budget: Budget, seconds: float) -> RefitBudget:
    """Price an ensemble's members. Minor ones may not take what the best trial could use."""

    def cost(config: Config) -> float:
        wanted = min(budget.refit_cost(config, complete=True), REFIT_SHARE * seconds)
        return max(budget.refit_cost(config), wanted if config == best else 0.0)

    return RefitBudget(cost, seconds)


def allot(
    weights: Mapping[Config, float],
    latencies: Mapping[Config, float],
    budget: Budget,
    seconds: float,
    threads: float,
) -> tuple[Allowance, ...]:
    """Share out the core `seconds` for a study's own refit, of which one fit may use `threads`.

    Each member first gets the time to go as far as its trial did. Those that were cut short share
    the rest by weight, and what they cannot use goes to more seeds, as far as `latencies` allow:
    each fit's share of the time that predicting may take.
    """
    if not budget.timed:
        return (Allowance(),) * len(weights)
    configs, rows = list(weights), budget.limits.refits[0][0]
    wall = seconds / max(budget.limits.cores, 1)
    complete = np.array([budget.fit_seconds(config, rows, complete=True) for config in configs])
    cores = np.where([config.learner.threaded for config in configs], max(threads, 1), 1)
    ceilings = np.minimum(complete, wall * cores)
    given = np.minimum([budget.fit_seconds(config, rows) for config in configs], ceilings)
    given *= seconds / max(given.sum(), seconds)
    for _ in configs:  # each pass fills a member up, or else uses all that is left
        shares = np.array(list(weights.values())) * (given < ceilings)
        if shares.any():
            given = np.minimum(given + (seconds - given.sum()) * shares / shares.sum(), ceilings)

    spare, latency, allowances = seconds - given.sum(), sum(latencies.values()), []
    for config, share, needed in zip(configs, given.tolist(), complete, strict=True):
        seeds = 1
        while (
            seeds < wanted_seeds(config, weights[config])
            and share <= spare
            and latency + latencies[config] <= 1
        ):
            seeds, spare, latency = seeds + 1, spare - share, latency + latencies[config]
        # A learner that cannot keep time would lose rows to a limit that was guessed too low.
        ample = MARGIN * share + 1 if config.learner.keeps_time else wall
        limit = ample if share >= needed else share
        allowances.append(Allowance(min(limit, wall), max(round(share / wall), 1), seeds))
    return tuple(allowances)
