"""How often the intervals of `--slice` hold the truth, on simulated decisions.

python benchmarks/slice_gaps.py
"""

import numpy as np

from automl.data.slices import SliceColumn
from automl.model_selection.metrics import METRICS
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.slices import ScoredRows, score_slices
from automl.runtime.classification import Binary

RUNS = 200
# Each level's true selection rate, the rows of a level, and the rows of a group.
CASES = [
    ((0.3, 0.3), 100, 1),
    ((0.3,) * 5, 60, 1),
    ((0.1, 0.3, 0.3), 100, 1),
    ((0.2, 0.4), 200, 10),
]


def covered(rates: tuple[float, ...], rows: int, group_size: int, seed: int) -> list[float]:
    """Whether the gap's interval holds the truth, and the share of the rates' intervals that do."""
    rng, codes = np.random.default_rng(seed), np.repeat(np.arange(len(rates)), rows)
    positions = np.arange(len(codes))
    groups = positions // group_size
    # Half of the rows share their group's draw, so that the rows of a group are alike.
    shares = rng.random(len(codes)) < 0.5
    draws = np.where(shares, rng.random(len(codes))[groups], rng.random(len(codes)))
    flagged = (draws < np.array(rates)[codes]).astype(float)
    y, predictions = rng.integers(2, size=len(codes)), np.column_stack([1 - flagged, flagged])
    labelled = LabelledPredictions(Binary(), y, predictions, np.ones(len(y)))
    column = SliceColumn("x", tuple(map(str, range(len(rates)))), codes, None)
    scored = ScoredRows(labelled, positions, np.zeros(len(y)), groups)
    [found] = score_slices([column], scored, METRICS["brier"], seed).values()
    gap, own = found.gaps["selection_rate"], [each.rates["selection_rate"] for each in found.levels]
    holds = [each.low <= rate <= each.high for each, rate in zip(own, rates, strict=True)]
    ratio_holds = gap.ratio.low <= min(rates) / max(rates) <= gap.ratio.high
    return [gap.low <= np.ptp(rates) <= gap.high, float(np.mean(holds)), ratio_holds]


if __name__ == "__main__":
    for case in CASES:
        gap, rate, ratio = np.mean([covered(*case, seed) for seed in range(RUNS)], axis=0)
        print(f"{case}: the gap's interval holds in {gap:.1%}, and a rate's in {rate:.1%}")
        print(f"  The ratio's holds in {ratio:.1%}")
