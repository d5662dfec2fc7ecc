"""What a search returns."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

import optuna
import pandas as pd

from automl.data.table import Table
from automl.messages import message
from automl.model_selection.decisions import recall_and_precision, threshold_basis
from automl.model_selection.intervals import Estimate
from automl.report.page import render
from automl.report.result import Result
from automl.report.search.leaderboard import leaderboard_of, ran_out_of_time
from automl.report.search.summary import summarise
from automl.runtime.model import Model
from automl.text import number
from automl.tracking.registry import Registration
from automl.tuning.nested import NestedResult, SearchPlan
from automl.tuning.performance import PerformanceEstimate, assemble_model, outer_predictions
from automl.tuning.trials import State

CURTAILED = message(
    "Part of the winner could not be refitted on all rows in the time left, so the registered "
    "model may be worse than the estimate. Search again with a longer {budget}."
)


@dataclass(frozen=True)
class Member:
    family: str
    weight: float
    params: dict[str, Any]


@dataclass(frozen=True)
class Winner:
    family: str  # "ensemble" where there are several members
    members: list[Member]

    @property
    def shares(self) -> dict[str, float]:
        """Each family's weight, the heaviest first."""
        shares: dict[str, float] = defaultdict(float)
        for member in self.members:
            shares[member.family] += member.weight
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


@dataclass(frozen=True)
class FamilyScore:
    family: str
    score: float  # the mean over the outer folds whose study tried the family
    folds: int
    out_of_time: bool = False  # whether it has no score because all its trials ran out of time

    @property
    def shown(self) -> str:
        if self.folds:
            return number(self.score)
        return "out of time" if self.out_of_time else "no score"


@dataclass(frozen=True)
class Seconds:
    total: float
    tracking: float

    @classmethod
    def since(cls, started: float, tracking: float) -> Self:
        return cls(round(time.monotonic() - started, 2), round(tracking, 2))


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchResult(Result):
    """Printing it gives the summary of `automl search`, and `to_dict` gives its JSON.

    That leaves out four attributes for further work:

    - `leaderboard`: the final study's trials, ranked by their selection scores.
    - `predictions`: each row's prediction by the outer study that never saw it.
    - `model`: the registered model, whose `predict` takes a DataFrame.
    - `studies`: the Optuna studies by name, `fold-1` and so on, and `final`.
    """

    positive: Any
    threshold: float | None
    threshold_basis: str | None  # what it was tuned for, if it was
    recall: float | None  # of the positive class, over the outer folds
    precision: float | None
    validation: str
    group: str | None
    rows: int
    estimate: Estimate
    baseline: float
    baseline_guess: str
    beats_baseline: bool
    worse_than_baseline: bool
    winner: Winner
    families: list[FamilyScore]
    families_basis: str
    untried: list[str]
    trials: dict[str, int]
    out_of_time: int  # of the failed trials
    warnings: list[str]
    seconds: Seconds
    leaderboard: pd.DataFrame = field(compare=False)
    predictions: pd.DataFrame = field(compare=False)
    model: Model = field(compare=False)
    studies: dict[str, optuna.Study] = field(compare=False)

    @property
    def outcomes(self) -> dict[str, int]:
        """`trials`, with those that only ran out of time set apart from the failed."""
        failed = self.trials["failed"] - self.out_of_time
        return self.trials | {"failed": failed, "out of time": self.out_of_time}

    @property
    def detection(self) -> str | None:
        """`recall` and `precision` in words."""
        if self.recall is None or self.precision is None:
            return None
        recall, precision = number(self.recall), number(self.precision)
        return f"recall {recall} and precision {precision} on the outer folds"

    def __repr__(self) -> str:
        return summarise(self)

    def _repr_html_(self) -> str:
        return render("notebook.html", result=self)


def winner_of(nested: NestedResult) -> Winner:
    refitted = nested.refitted
    members = [
        Member(
            each.config.family, round(weight / sum(refitted.blend.weights), 4), each.config.params
        )
        for each, weight in zip(refitted.members, refitted.blend.weights, strict=True)
    ]
    return Winner(members[0].family if len(members) == 1 else nested.final.winner.family, members)


def _family_scores(nested: NestedResult) -> list[FamilyScore]:
    comparison = nested.comparison
    trials = [trial for fold_result in nested.fold_results for trial in fold_result.study.trials]
    late = {trial.family for trial in trials if ran_out_of_time(trial)}
    late -= {trial.family for trial in trials if not ran_out_of_time(trial)}
    return [
        FamilyScore(
            name, comparison.means[name], sum(not math.isnan(x) for x in folds), name in late
        )
        for name, folds in comparison.scores.items()
    ]


def warnings_of(table: Table, nested: NestedResult, performance: PerformanceEstimate) -> list[str]:
    return [*table.warnings, *performance.warnings, *[CURTAILED] * nested.refitted.curtailed]


def make_result(
    table: Table,
    plan: SearchPlan,
    nested: NestedResult,
    performance: PerformanceEstimate,
    registration: Registration,
    run_id: str,
    tracking_uri: str | None,
    seconds: Seconds,
) -> SearchResult:
    trials = [trial for study in nested.studies for trial in study.trials]
    states, binary = Counter(trial.state for trial in trials), plan.data.classes == 2
    threshold, folds = nested.refitted.blend.threshold, [v.answers for v in nested.fold_results]
    recall, precision = recall_and_precision(folds) if binary else (None, None)
    return SearchResult(
        **vars(registration),
        run_id=run_id,
        tracking_uri=tracking_uri,
        task=table.target.task.value,
        metric=plan.metric.name,
        positive=table.target.classes[1] if binary else None,
        threshold=threshold if binary else None,
        threshold_basis=threshold_basis(threshold, plan.metric) if binary else None,
        recall=recall,
        precision=precision,
        validation=plan.splits.label,
        group=next((str(each.name) for each in table.readings if each.role == "group"), None),
        rows=len(plan.data),
        estimate=performance.estimate,
        baseline=performance.baseline,
        baseline_guess=performance.baseline_guess,
        beats_baseline=performance.beats_baseline,
        worse_than_baseline=performance.worse_than_baseline,
        winner=winner_of(nested),
        families=_family_scores(nested),
        families_basis=nested.comparison.basis,
        untried=[name for name in plan.families if all(trial.family != name for trial in trials)],
        trials={state.value: states[state] for state in State},
        out_of_time=sum(map(ran_out_of_time, trials)),
        warnings=warnings_of(table, nested, performance),
        seconds=seconds,
        leaderboard=leaderboard_of(nested.final),
        predictions=outer_predictions(table, nested),
        model=assemble_model(table, nested, performance),
        studies={study.objective.level.name: study.optuna_study for study in nested.studies},
    )
