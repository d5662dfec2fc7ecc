"""The record of a finished search, from which it is reported, logged and registered."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from automl.data.rare_levels import without_rare_levels
from automl.data.table import Table
from automl.families.readable.terms import Response, feature_names
from automl.messages import message
from automl.model_selection.predictions import LabelledPredictions
from automl.model_selection.slices import ScoredRows, SliceScores, score_slices
from automl.runtime.encoding.encoder import Encoder
from automl.runtime.encoding.screening import subsample
from automl.runtime.features import Kind
from automl.runtime.fitted_member import FittedMember
from automl.runtime.member import Member
from automl.supervised.competitors import Competition, CompetitorScore
from automl.supervised.conformal import fit_residuals
from automl.supervised.model import Model
from automl.supervised.performance import PerformanceEstimate, estimate_performance
from automl.supervised.wishes import RowLatency, one_row_seconds
from automl.tuning.nested import NestedResult
from automl.tuning.planning import SearchPlan
from automl.tuning.refits import Refitted

NAMING_ROWS = 5_000  # enough to tell a column of two values, and quick on the widest table
CURTAILED = message(
    "Part of the winner could not be refitted on all rows in the time left, so the registered "
    "model may be worse than the estimate. Search again with a longer {budget}."
)


@dataclass(frozen=True)
class WeightedMember:
    """One of the registered model's learners. The members' weights add up to 1."""

    family: str
    weight: float
    params: dict[str, Any]
    seeds: int = 1  # how many fits of it are averaged
    exponent: float | None = None  # of its probabilities, if the ensemble is a log-linear pool


@dataclass(frozen=True)
class Winner:
    """The members that the registered model is made of."""

    family: str  # "ensemble" where there are several members
    members: list[WeightedMember]

    @property
    def is_pool(self) -> bool:
        return self.members[0].exponent is not None

    @property
    def exponents(self) -> dict[str, float]:
        """In a pool, the sum of each family's exponents, the largest first."""
        return self._by_family(lambda member: member.exponent or 0.0)

    @property
    def shares(self) -> dict[str, float]:
        """Each family's weight, the heaviest first."""
        return self._by_family(lambda member: member.weight)

    def _by_family(self, amount: Callable[[WeightedMember], float]) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(float)
        for member in self.members:
            sums[member.family] += amount(member)
        return dict(sorted(sums.items(), key=lambda item: -item[1]))


@dataclass(frozen=True)
class FinishedSearch:
    """What was searched, what was found, and how well it can be expected to predict."""

    table: Table
    plan: SearchPlan
    nested: NestedResult
    performance: PerformanceEstimate
    winner: Winner
    model: Model  # the winner refitted on all rows: raw columns in, original labels out
    predictions: pd.DataFrame  # each row's, by the outer study that never saw it
    warnings: list[str]
    slices: dict[str, SliceScores]  # by column
    competitors: list[CompetitorScore]
    latency: RowLatency | None

    @classmethod
    def of(
        cls,
        table: Table,
        plan: SearchPlan,
        nested: NestedResult,
        competition: Competition | None = None,
        max_latency: float | None = None,
    ) -> Self:
        performance, refitted = estimate_performance(table, plan, nested), nested.refitted
        stored = without_rare_levels(table)
        members = _fitted_members(stored, refitted)
        residuals = None
        if not table.target.classes:
            drifts, seed = performance.estimate.drifts, plan.options.seed
            residuals = fit_residuals(plan.data, nested.fold_results, drifts, seed)
        competitors = []
        if competition is not None:
            winners = [fold.labelled for fold in nested.fold_results]
            competitors = competition.scores(
                plan.splits, plan.metric, winners, performance.estimate
            )
        model = Model(stored.schema, table.target, members, refitted.blend, residuals)
        warnings = [*table.warnings, *performance.warnings, *[CURTAILED] * refitted.curtailed]
        latency = None
        if max_latency:
            latency = RowLatency(one_row_seconds(model.predict, table), max_latency)
            warnings += latency.warnings
        return cls(
            table,
            plan,
            nested,
            performance,
            winner=_winner(nested),
            model=model,
            predictions=_outer_predictions(table, nested),
            warnings=warnings,
            slices=_slices(table, plan, performance) if table.slices else {},
            competitors=competitors,
            latency=latency,
        )

    @property
    def outer_folds(self) -> list[LabelledPredictions]:
        """Each outer study's predictions for its outer fold, beside the truth."""
        return [fold.labelled for fold in self.nested.fold_results]


def _winner(nested: NestedResult) -> Winner:
    refitted, blend = nested.refitted, nested.refitted.blend
    members = [
        WeightedMember(
            member.config.family,
            round(blend.weights[i] / sum(blend.weights), 4),
            member.config.params,
            refitted.seeds[i],
            round(blend.exponents[i], 4) if blend.exponents else None,
        )
        for i, member in enumerate(refitted.members)
    ]
    return Winner(members[0].family if len(members) == 1 else nested.final.winner.family, members)


def _fitted_members(table: Table, refitted: Refitted) -> tuple[FittedMember, ...]:
    """Give the refitted winner's members their families, weights and column names."""
    blend, sample = refitted.blend, _sample_with_every_level(table)
    return tuple(
        FittedMember(
            **vars(outcome.member),
            family=trial.config.family,
            weight=float(blend.weights[i] / sum(blend.weights)),
            exponent=blend.exponents[i] if blend.exponents else None,
            params=dict(trial.config.params),
            feature_names=_names(outcome.member, sample),
            schema=table.schema,
        )
        for i, (trial, outcome) in enumerate(zip(refitted.members, refitted.outcomes, strict=True))
        if outcome.member
    )


def _names(member: Member, table: Table) -> tuple[str, ...]:
    if not isinstance(member.encoder, Encoder):  # an image or a sequence keeps its cells
        return tuple(map(str, table.schema.names))
    return tuple(term.name for term in feature_names(member.encoder, table, Response([""], [])))


def _sample_with_every_level(table: Table) -> Table:
    """Sample rows that hold every level, since levels are named by finding them in a column."""
    features = table.features
    categories = (features.values[:, at] for at in np.flatnonzero(features.kinds == Kind.CATEGORY))
    firsts = [np.unique(codes, return_index=True)[1] for codes in categories]
    rows = np.arange(len(features))[subsample(len(features), NAMING_ROWS)]
    return replace(table, features=features.take(np.unique(np.concatenate([rows, *firsts]))))


def _slices(
    table: Table, plan: SearchPlan, performance: PerformanceEstimate
) -> dict[str, SliceScores]:
    folds = performance.fold_results
    rows = np.concatenate([fold.rows.index for fold in folds])
    repeats = np.concatenate([np.full(len(fold.rows), fold.repeat) for fold in folds])
    labelled = LabelledPredictions.pooled([fold.labelled for fold in folds])
    scored = ScoredRows(labelled, rows, repeats, plan.data.units_of(rows))
    return score_slices(table.slices, scored, plan.metric, plan.options.seed)


def _outer_predictions(table: Table, nested: NestedResult) -> pd.DataFrame:
    """Tabulate the outer predictions with all that is needed to recompute the estimate."""
    frames, task = [], table.target.task
    for fold in nested.fold_results:
        labelled = fold.labelled
        known = {
            "row": table.source_rows[fold.rows.index],
            "repeat": fold.repeat,
            "fold": fold.study.objective.split.fold,
            "truth": task.labels(labelled.y),
        }
        weight = {} if table.weights is None else {"weight": labelled.weights}
        predicted = pd.DataFrame(task.columns(labelled.predictions, labelled.threshold))
        frames.append(pd.concat([pd.DataFrame(known), predicted], axis=1).assign(**weight))
    return pd.concat(frames).sort_values(["repeat", "row"], ignore_index=True)
