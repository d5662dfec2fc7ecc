"""The report's comparison of the families."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from automl.model_selection.metrics import Metric, defined_mean
from automl.report.leaderboard import ran_out_of_time
from automl.report.svg import Scale
from automl.supervised.finished import FinishedSearch
from automl.text import number
from automl.tuning.comparison import REFERENCE
from automl.tuning.nested import OuterFoldResult
from automl.tuning.trials import best_by_family

VISIBLE = 5e-4  # of a figure: a smaller difference may round to nothing in its fourth digit


@dataclass(frozen=True)
class FamilyScore:
    """One family's score on the outer folds."""

    family: str
    score: float  # as the estimate is: `mean`, or where the folds drift the latest one's score
    mean: float  # over the outer folds whose study tried the family
    folds: int
    out_of_time: bool = False  # whether it has no score because all its trials ran out of time

    @property
    def shown(self) -> str:
        if not math.isnan(self.score):
            return number(self.score)
        return "out of time" if self.out_of_time else "no score"


@dataclass(frozen=True)
class OuterScores:
    """A family's scores, or the linear reference model's, on the outer folds where it has one."""

    folds: list[float]
    wins: int  # folds on which no other scored better


@dataclass(frozen=True)
class InnerMeans:
    """A family's best trial in each outer study, averaged over the studies."""

    name: str
    training: float
    selection: float
    leads: int  # studies in which it was the best single trial
    weight: float  # in the studies' winners


@dataclass(frozen=True)
class Families:
    outer: dict[str, OuterScores]
    outer_scale: Scale
    winner: float  # like the next, a mean over all the folds
    baseline: float
    inner: list[InnerMeans]
    inner_scale: Scale
    gains: list[float]  # of the winner over the reference model, by fold; positive is better
    latest_gain: float  # the same on the latest fold, or NaN unless the folds drift
    plain_beats_baseline: bool  # on each of several folds
    refitted: bool

    @property
    def size(self) -> float:
        """The figure whose four digits the gains are rounded to."""
        return max(abs(self.winner), abs(defined_mean(self.gains)))

    @property
    def gain(self) -> float:
        """The mean gain, or 0 if there is none, or none that the report's digits would show."""
        gain = defined_mean(self.gains)
        return gain if abs(gain) > VISIBLE * self.size else 0.0

    @property
    def ahead(self) -> int:
        return sum(gain > VISIBLE * self.size for gain in self.gains)

    @property
    def behind(self) -> int:
        return sum(gain < -VISIBLE * self.size for gain in self.gains)


def family_scores(search: FinishedSearch) -> list[FamilyScore]:
    """Score and rank the families on the folds that the estimate rests on."""
    nested, estimate = search.nested, search.performance.estimate
    trials = [trial for fold_result in nested.fold_results for trial in fold_result.study.trials]
    late = {trial.family for trial in trials if ran_out_of_time(trial)}
    late -= {trial.family for trial in trials if not ran_out_of_time(trial)}
    means = nested.comparison.means
    scores = (
        FamilyScore(
            name,
            folds[estimate.latest] if estimate.drifts else means[name],
            means[name],
            sum(not math.isnan(score) for score in folds),
            name in late,
        )
        for name, folds in nested.comparison.scores.items()
    )
    return sorted(scores, key=lambda family: search.plan.metric.error(family.score))


def describe_families(search: FinishedSearch) -> Families:
    nested, performance, metric = search.nested, search.performance, search.plan.metric
    comparison, estimate = nested.comparison, performance.estimate
    outer, inner = _outer(comparison.scores, metric), _inner(nested.fold_results, metric)
    shown = [*estimate.folds, *(score for family in outer.values() for score in family.folds)]
    scale = _scale(shown, metric)
    plain = comparison.scores.get(REFERENCE, [math.nan] * len(estimate.folds))
    sign = 1 if metric.higher_is_better else -1
    gains = np.subtract(estimate.folds, plain) * sign
    plain_leads = np.subtract(plain, performance.baseline_folds) * sign
    baseline = defined_mean(performance.baseline_folds)
    return Families(
        outer,
        scale,
        defined_mean(estimate.folds),
        baseline,
        inner,
        _scale((score for row in inner for score in (row.training, row.selection)), metric),
        _defined(gains),
        float(gains[estimate.latest]) if estimate.drifts else math.nan,
        len(plain_leads) > 1 and bool((plain_leads > VISIBLE * abs(baseline)).all()),
        comparison.refitted,
    )


def _outer(scores: dict[str, list[float]], metric: Metric) -> dict[str, OuterScores]:
    bests = [min(map(metric.error, fold)) for fold in zip(*scores.values(), strict=True)]
    return {
        name: OuterScores(
            _defined(folds),
            sum(metric.error(x) == best < math.inf for x, best in zip(folds, bests, strict=True)),
        )
        for name, folds in scores.items()
    }


def _inner(fold_results: Sequence[OuterFoldResult], metric: Metric) -> list[InnerMeans]:
    scores: dict[str, list[tuple[float, float]]] = defaultdict(list)
    weights: dict[str, float] = defaultdict(float)
    leads: Counter[str] = Counter()
    for fold_result in fold_results:
        bests = best_by_family(fold_result.study.trials, metric)
        leads[next(iter(bests))] += 1
        for name, result in bests.items():
            scores[name].append((fold_result.study.objective.training_score(result), result.score))
        winner = fold_result.study.best
        for member, weight in zip(winner.members, winner.blend.support, strict=True):
            weights[member.config.family] += weight / len(fold_results)
    rows = [
        InnerMeans(
            name,
            defined_mean(training for training, _ in pairs),
            defined_mean(selection for _, selection in pairs),
            leads[name],
            round(weights[name], 6),
        )
        for name, pairs in scores.items()
    ]
    return sorted(rows, key=lambda row: metric.error(row.selection))


def _scale(scores: Iterable[float], metric: Metric) -> Scale:
    """Lay the scores out from 0 to 100, with the better ones on the right."""
    shown = _defined(scores) or [0.0]
    ends = (0, 100) if metric.higher_is_better else (100, 0)
    return Scale.around(min(shown), max(shown), *ends)


def _defined(values: Iterable[float]) -> list[float]:
    return [float(value) for value in values if math.isfinite(value)]
