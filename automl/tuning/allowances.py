"""Divides a winner's time for refitting, and its time for predicting, among its members."""

import math
from collections.abc import Mapping

import numpy as np

from automl.execution.jobs import Config
from automl.model_selection.dataset import Dataset
from automl.runtime.task import Array
from automl.tuning.budget import MARGIN, Budget
from automl.tuning.ensemble import RefitBudget
from automl.tuning.profile import effective_columns
from automl.tuning.trials import Allowance, EnsembleMember

# These are judgements, which the race in docs/benchmarks.md checks.
REFIT_SHARE = 0.6  # of a study's time for its refits, and of that for the best trial's, if wanted
MAX_SEEDS = 5  # of a member with all the weight; on sixteen tables, three left 0.991 of the error
# On one core. They leave time to read the rows within 20 s for 100,000, and 50 ms for one.
MAX_ROW_SECONDS = 1.5e-4
MAX_CALL_SECONDS = 0.035
USUAL_COLUMNS = 100  # a wider table is allowed more time, in proportion
CELL_SECONDS = 6e-8  # to encode, in a search by trials, which reads no clock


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


def row_seconds(member: EnsembleMember, data: Dataset) -> float:
    """Return the time to predict one row of a batch, by one fit of the member on all of `data`."""
    family, rows = member.config.learner, len(data)
    kept = family.rows_used(rows) * family.keeps_rows
    if member.latency:
        more_rounds = member.rounds_for(rows) / member.rounds if member.rounds else 1
        measured = max(member.latency.row, CELL_SECONDS)  # a coarse clock may have read zero
        return measured * max(more_rounds, kept / member.rows, 1)
    columns = family.encoding_for(member.config.params).columns_kept(rows, len(data.features.kinds))
    trees = family.round_seconds * member.rounds_for(rows) * data.task.n_margins
    return CELL_SECONDS * columns + family.kept_row_seconds * kept + trees


def latency_shares(member: EnsembleMember, data: Dataset) -> Array:
    """Return the member's shares of the time allowed for a row of a batch, and for a single row."""
    call = member.latency.call if member.latency else 0.0
    shares = np.array([row_seconds(member, data) / MAX_ROW_SECONDS, call / MAX_CALL_SECONDS])
    return shares / max(effective_columns(data.features) / USUAL_COLUMNS, 1)
