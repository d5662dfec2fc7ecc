"""How many times each member of a winner is refitted, with other seeds, and then averaged."""

from collections.abc import Sequence

from automl.tuning.ensemble import RefitBudget
from automl.tuning.trials import EnsembleMember

MOST_SEEDS = 5  # which remove four fifths of what any number would
LEAST_SEED_GAIN = 1e-4  # of the winner's error: a seed that saves less is not worth predicting with


def choose_seeds(
    members: Sequence[EnsembleMember],
    weights: Sequence[float],
    latencies: Sequence[float],
    budget: RefitBudget,
) -> tuple[int, ...]:
    """The number of fits of each member. `budget` is for those after the first, and `latencies`
    are each fit's share of the time that predicting may take.

    A member's noise enters the winner by the square of its weight, over its number of seeds. So
    the next seed goes where it removes the most: at equal weights, to a network.
    """
    noise = [w**2 * m.config.learner.seed_noise for m, w in zip(members, weights, strict=True)]
    gains = [
        (each / (n * (n + 1)), i) for i, each in enumerate(noise) for n in range(1, MOST_SEEDS)
    ]
    seeds, seconds = [1] * len(members), budget.seconds
    latency = sum(latencies)
    for gain, i in sorted(gains, reverse=True):
        if gain < LEAST_SEED_GAIN:
            break
        cost = budget.cost(members[i].config)
        if cost <= seconds and latency + latencies[i] <= 1:
            seeds[i] += 1
            seconds -= cost
            latency += latencies[i]
    return tuple(seeds)
