"""Scores for each level of a column, and for two classes the gaps between the levels' rates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from automl.data.slices import SliceColumn
from automl.model_selection.intervals import Interval, Z, interval_of, wilson_ends
from automl.model_selection.metrics import AT_TOP, Metric
from automl.model_selection.predictions import LabelledPredictions
from automl.runtime.cells import shorten
from automl.runtime.task import Array
from automl.text import aligned, count_of, number

# With fewer rows, a rate's 95% interval is over 0.34 wide. With fewer groups there is too little to
# resample.
MIN_ROWS, MIN_GROUPS = 30, 5
MAX_LEVELS = 20  # that a table can show; the smaller ones are pooled
# Each is the share that the model flags, of the rows of these classes.
RATES = {"selection_rate": (0, 1), "recall": (1,), "false_positive_rate": (0,)}


@dataclass(frozen=True)
class LevelScore(Interval):
    """The metric on the rows of one level. It is NaN where undefined, or with too few rows."""

    level: str
    rows: int
    rates: dict[str, Interval]  # for two classes: those of `RATES`


@dataclass(frozen=True)
class Gap(Interval):
    """The difference between the highest and the lowest of the levels' rates."""

    highest: str
    lowest: str
    ratio: Interval  # the lowest rate over the highest, which is NaN if both are zero


@dataclass(frozen=True)
class SliceScores:
    metric: str
    levels: list[LevelScore]
    gaps: dict[str, Gap]  # for each rate that at least two levels have
    pooled: int  # how many levels were too small to judge; together they are the last of `levels`


@dataclass(frozen=True)
class ScoredRows:
    """Out-of-sample predictions. With repeats, a row has one in each."""

    labelled: LabelledPredictions
    rows: Array  # positions in the slices' columns
    repeats: Array
    groups: Array
    inflation: float = 1.0  # of the variance, for rows that are alike in ways that `groups` miss

    @classmethod
    def once(
        cls, labelled: LabelledPredictions, groups: Array, inflation: float = 1.0
    ) -> "ScoredRows":
        """Take one prediction for each row of the slices' columns, in their order."""
        return cls(labelled, np.arange(len(groups)), np.zeros(len(groups)), groups, inflation)

    def take(self, at: Array) -> "ScoredRows":
        groups = pd.factorize(self.groups[at])[0]
        return ScoredRows(
            self.labelled.take(at), self.rows[at], self.repeats[at], groups, self.inflation
        )


def score_slices(
    columns: Sequence[SliceColumn], scored: ScoredRows, metric: Metric, seed: int
) -> dict[str, SliceScores]:
    return {column.name: _score_slice(column, scored, metric, seed) for column in columns}


def _score_slice(column: SliceColumn, scored: ScoredRows, metric: Metric, seed: int) -> SliceScores:
    codes = column.codes[scored.rows]
    table = pd.DataFrame({"rows": scored.rows, "groups": scored.groups})
    sizes = table.groupby(codes).nunique()
    if (sizes["groups"] == 1).all() and len(sizes) == table["groups"].nunique():
        # The levels are the groups, so only rows can be resampled.
        scored = ScoredRows(scored.labelled, scored.rows, scored.repeats, scored.rows)
        sizes["groups"] = sizes["rows"]
    large = sizes[(sizes["rows"] >= MIN_ROWS) & (sizes["groups"] >= MIN_GROUPS)]
    kept = sorted(large["rows"].nlargest(MAX_LEVELS).index)
    parts = [(column.levels[code], scored.take(codes == code)) for code in kept]
    if pooled := len(sizes) - len(kept):
        parts.append((f"({count_of(pooled, 'small level')})", scored.take(~np.isin(codes, kept))))

    levels, shares = [], {name: dict[str, Share]() for name in RATES}
    for level, part in parts:
        rows = len(np.unique(part.rows))
        score, rates = Interval(np.nan, np.nan, np.nan), {}
        if rows >= MIN_ROWS and len(np.unique(part.groups)) >= MIN_GROUPS:
            score = _score(part, metric, seed)
            for name, share in _shares(part).items():
                rates[name], shares[name][level] = share.interval(Z), share
        levels.append(LevelScore(score.value, score.low, score.high, level, rows, rates))
    gaps = {name: _gap(by_level) for name, by_level in shares.items() if len(by_level) > 1}
    return SliceScores(metric.name, levels, gaps, pooled)


def _score(part: ScoredRows, metric: Metric, seed: int) -> Interval:
    """Score a level with each repeat's folds pooled, since it may have few rows in each."""
    repeats = [part.repeats == repeat for repeat in np.unique(part.repeats)]
    labelled = [part.labelled.take(at) for at in repeats]
    return interval_of(metric, labelled, [part.groups[at] for at in repeats], seed, part.inflation)


@dataclass(frozen=True)
class Share:
    value: float
    size: float  # the number of independent, unweighted rows that would tell as much

    @classmethod
    def of(cls, part: ScoredRows) -> "Share":
        """Find the share of the rows that are flagged. Its size is Korn and Graubard's, from the
        variance between groups and their degrees of freedom, or Kish's if there is no variance."""
        labelled = part.labelled
        flagged = labelled.task.decide(labelled.predictions, labelled.threshold)
        weights, value = labelled.weights / labelled.weights.sum(), labelled.mean(flagged)
        variance = (np.bincount(part.groups, weights * (flagged - value)) ** 2).sum()
        is_mixed = variance > 0 and 0 < flagged.sum() < len(flagged)
        kish = 1 / (np.bincount(part.groups, weights) ** 2).sum()
        size = value * (1 - value) / variance if is_mixed else kish
        rows, groups = len(np.unique(part.rows)), len(np.unique(part.groups))
        of_rows, of_groups = (stdtrit(max(count - 1, 1), 0.975) for count in (rows, groups))
        return cls(value, float(min(size, rows) * (of_rows / of_groups) ** 2 / part.inflation))

    def interval(self, z: float) -> Interval:
        """Return Wilson's interval for the normal quantile `z`."""
        return Interval(self.value, *wilson_ends(self.value, self.size, z))


def _shares(part: ScoredRows) -> dict[str, Share]:
    if not part.labelled.task.has_threshold:
        return {}
    among = {name: np.isin(part.labelled.y, classes) for name, classes in RATES.items()}
    return {name: Share.of(part.take(at)) for name, at in among.items() if at.any()}


def _gap(shares: Mapping[str, Share]) -> Gap:
    """Return the largest difference between levels, which is above zero by chance alone. So its
    interval is built from Newcombe's for all pairs at once, with Bonferroni's correction."""
    names = list(shares)
    pairs = len(names) * (len(names) - 1) / 2
    z = float(ndtri(1 - 0.025 / pairs))
    intervals = [share.interval(z) for share in shares.values()]
    values, lows, highs = np.array([*map(astuple, intervals)]).T
    differences = values[:, None] - values
    below = np.hypot((values - lows)[:, None], highs - values)
    is_pair = ~np.eye(len(names), dtype=bool)
    low, high = (differences - below)[is_pair].max(), (differences + below.T)[is_pair].max()
    order = np.argsort(values, kind="stable")
    ends = max(float(low), 0.0), min(float(high), 1.0)
    ratio = _ratio(values, lows, highs)
    return Gap(float(np.ptp(values)), *ends, names[order[-1]], names[order[0]], ratio)


def _ratio(values: Array, lows: Array, highs: Array) -> Interval:
    """Return the lowest rate over the highest. Its interval is built from Donner and Zou's for all
    pairs, which leaves out 1 just where Newcombe's for their difference leaves out 0."""
    if not values.any():
        return Interval(np.nan, np.nan, np.nan)
    products = np.outer(values, values)
    from_lows, from_highs = (ends * (2 * values - ends) for ends in (lows, highs))
    roots = np.sqrt(np.maximum(products**2 - np.outer(from_lows, from_highs), 0))
    # The lower end of each row's rate over each column's. A rate of zero has that end at zero.
    bounds = np.maximum(from_lows, 0)[:, None] / np.maximum(products + roots, 1e-300)
    bounds = bounds[~np.eye(len(values), dtype=bool)]
    value = float(values.min() / values.max())
    return Interval(value, float(bounds.min()), 1 / max(float(bounds.max()), 1.0))


def slice_lines(slices: Mapping[str, SliceScores] | None, where: str = "") -> Iterator[str]:
    """Tabulate each column's levels. `where` says which rows they are of, if that is in doubt."""
    for column, scores in (slices or {}).items():
        rates = list(RATES) if any(level.rates for level in scores.levels) else []
        header = ["", "Rows", scores.metric, "95% interval", *map(_title, rates)]
        rows = [header, *(_cells(level, rates) for level in scores.levels)]
        yield f"By {column!r} {where}".rstrip()
        yield from ("  " + line for line in aligned(rows).split("\n"))
        for rate, gap in scores.gaps.items():
            levels = f", {gap.highest!r} against {gap.lowest!r}" if gap.value else ""
            yield f"  Largest gap in {_title(rate).lower()}: {_with_interval(gap)}{levels}"
            if rate == "selection_rate" and not np.isnan(gap.ratio.value):
                yield f"  Ratio of those selection rates: {_with_interval(gap.ratio)}"
        if scores.metric == AT_TOP:
            yield "  Each level is scored on its own top rows. The rates are at one threshold."
        if scores.pooled:
            yield f"  Levels too small to judge are pooled. A score needs {MIN_ROWS} rows."


def _with_interval(share: Interval) -> str:
    return f"{share.value:.3f} (95% interval {share.low:.3f} to {share.high:.3f})"


def _title(rate: str) -> str:
    return rate.replace("_", " ").capitalize()


def _cells(level: LevelScore, rates: list[str]) -> list[str]:
    score = ["-", ""]
    if not np.isnan(level.value):
        score = [number(level.value), f"{number(level.low)} to {number(level.high)}"]
    shares = [f"{level.rates[rate].value:.3f}" if rate in level.rates else "-" for rate in rates]
    return [shorten(level.level, 40), f"{level.rows:,}", *score, *shares]
