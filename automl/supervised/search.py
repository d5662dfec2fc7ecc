"""A search for a classifier or a regressor: its plan, and its nested cross-validation."""

from collections.abc import Hashable
from dataclasses import replace
from time import monotonic
from typing import Any

import pandas as pd
from loky import cpu_count

from automl import pickling
from automl.data.embeddings import with_embeddings
from automl.data.queries import query_of
from automl.data.sources import as_source
from automl.data.table import Data, Table, load_table
from automl.execution.fit_cache import Executor
from automl.execution.workers import count_workers, start_workers
from automl.families.catalog import ALL, FAMILIES, choose_families, with_user_spaces
from automl.families.own import check_take_weights
from automl.model_selection.dataset import Dataset
from automl.model_selection.given_folds import GivenFolds, with_given_folds
from automl.model_selection.metrics import metric_for_table
from automl.model_selection.metrics.metric import check_targets
from automl.model_selection.metrics.own import OwnMetric
from automl.model_selection.splitters import Splitter
from automl.recording.trials import TrialDetails
from automl.report.command import Options, path_of
from automl.supervised.competitors import Competition
from automl.supervised.findings import SupervisedFindings
from automl.supervised.finished import FinishedSearch
from automl.supervised.monitoring.held_out import check_is_apart, read_held_out, with_time_to_score
from automl.supervised.recording import describe_trial
from automl.supervised.settings import SearchSettings
from automl.supervised.wishes import seconds_for_members
from automl.text import count_of
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.folds import choose_splits
from automl.tuning.monotone import constrain, signs_by_position
from automl.tuning.nested import run_nested
from automl.tuning.optuna_records import quiet_optuna
from automl.tuning.planning import SearchPlan, with_time_left
from automl.tuning.portable import exportable_only, readable_only
from automl.tuning.scheduler import StudyOptions
from automl.tuning.settings import Resources
from automl.tuning.trials import Objective, Trial
from automl.workflows.problem import Listener, Search


class SupervisedSearch(Search):
    kind = "supervised"
    settings_class = SearchSettings
    settings: SearchSettings
    table: Table

    def __init__(self, data: Data, settings: SearchSettings) -> None:
        super().__init__(data, settings)
        check_is_apart(data, settings.test)
        screen = readable_only if settings.portable else None
        table = load_table(data, settings.reading, settings.metric_task, screen)
        self.table = with_embeddings(table, settings.embeddings, settings.jobs, settings.seconds)
        self.plan = plan = make_plan(self.table, settings, frame=as_source(data).frame)
        self.competition = Competition.of(
            settings.competitors, data, settings.reading, self.table, plan.data, settings.seed
        )
        self.test = None if settings.test is None else read_held_out(self.table, plan, settings)
        self.families = plan.families
        self.metric, self.higher_is_better = plan.metric.name, plan.metric.higher_is_better
        self.work, self.jobs = plan.work, settings.jobs or plan.resources.cores

    @property
    def task(self) -> str:
        return self.table.target.task.name

    @property
    def target(self) -> str:
        return str(self.table.target.name)

    @property
    def default_name(self) -> str:
        return self.target

    @property
    def target_types(self) -> dict[str, str]:
        return {self.target: "string" if self.table.target.classes else "double"}

    @property
    def score_key(self) -> str:
        return f"outer_{self.metric}"

    @property
    def _max_latency(self) -> str | None:
        return f"{1000 * limit:g}ms" if (limit := self.settings.max_latency) else None

    def options(self) -> Options:
        settings, plan, options = self.settings, self.plan, super().options()
        if ALL in settings.families:  # named families each get an early trial, so it is no list
            own = (name for name in plan.families if name not in FAMILIES)
            named = (name for name in settings.families if settings.portable and name in FAMILIES)
            options["families"] = ",".join([ALL, *map(str, named), *own])
        metric = (
            plan.metric.function.reference if isinstance(plan.metric, OwnMetric) else self.metric
        )
        options["slice"] = options.pop("slices", None)
        return options | {
            "target": self.target,
            "shape": "x".join(map(str, self.table.features.shape)) or None,
            "embeddings": settings.embeddings,
            "metric": metric,
            "monotone": plan.monotone and plan.monotone.arguments,
            "competitor": [rival.reference for rival in settings.competitors if rival.reference],
            "no-ensemble": not settings.ensemble or None,
            "simplest": settings.simplest or None,
            "portable": settings.portable or None,
            "max-latency": self._max_latency,
            "folds": options.get("folds") if settings.validator is None else "FOLDS",
            "outer-folds": settings.outer_folds and int(settings.outer_folds),
            "inner-folds": settings.inner_folds and int(settings.inner_folds),
            "repeats": settings.repeats and int(settings.repeats),
            "test": None if settings.test is None else path_of(settings.test, "TEST"),
            "test-query": query_of(settings.test),
        }

    def repeat_options(self) -> Options:
        """A timed search states its folds, since another machine could afford others."""
        options, splits = super().repeat_options(), self.plan.splits
        if self.settings.seconds and self.plan.data.splitter.repeatable:
            options |= {"outer-folds": splits.folds, "repeats": splits.repeats}
        return options

    def identity(self) -> dict[str, str]:
        identity = {}
        if isinstance(splitter := self.plan.data.splitter, GivenFolds):
            identity["the rows of the folds"] = splitter.digest
        if isinstance(self.plan.metric, OwnMetric):
            identity["the metric's code"] = self.plan.metric.function.digest
        for name, family in self.plan.families.items():
            if name not in FAMILIES:
                parts = (family.train, family.encoding, family.space)
                identity[f"the family {name}"] = pickling.fingerprint(parts)
        return identity

    def params(self) -> dict[str, object]:
        plan, splits = self.plan, self.plan.splits
        return super().params() | {
            "target": self.table.target.name,
            "positive": self.table.target.task.positive,
            "embeddings": self.settings.embeddings,
            "monotone": plan.monotone and ", ".join(plan.monotone.arguments),
            "ensemble": plan.options.ensemble,
            "simplest": self.settings.simplest or None,
            "portable": self.settings.portable or None,
            "max_latency": self._max_latency,
            **({"folds": repr(self.settings.validator)} if self.settings.validator else {}),
            "validation": splits.label,
            "outer_folds": splits.folds,
            "inner_folds": max(len(split.inner) for split in splits.outer),
            "repeats": splits.repeats,
        }

    def prepare(self) -> float:
        return self.competition.fit(self.plan.splits)

    def divide_time(self, checkpoint: Checkpoint, has_champion: bool) -> None:
        plan = with_time_left(self.plan, checkpoint, has_champion)
        self.plan = with_time_to_score(plan, self.table, self.test)

    def describe_plan(self) -> list[str]:
        target, trials, seconds = self.table.target, self.settings.trials, self.settings.seconds
        positive = "" if (label := target.task.positive) is None else f", positive class {label!r}"
        limit = f"{count_of(trials, 'trial')} a study" if trials else f"{seconds:g} s"
        return [
            f"Task   {self.task} on {target.name!r}{positive}, {len(self.plan.data):,} rows",
            f"Metric {self.metric}",
            f"Plan   {self.plan.splits}, then a final study; {limit}",
        ]

    def run(
        self, executor: Executor, checkpoint: Checkpoint, listener: Listener
    ) -> SupervisedFindings:
        nested = run_nested(self.plan, executor, listener, checkpoint)
        finished = FinishedSearch.of(
            self.table, self.plan, nested, self.competition, self.settings.max_latency
        )
        return SupervisedFindings(finished, self.test)

    def describe_trial(self, objective: Objective, trial: Trial) -> TrialDetails:
        return describe_trial(self.table, objective, trial)

    def progress_chart(self, objective: Any) -> tuple[str, int]:
        return self.plan.progress_chart(objective.split)


def search_without_store(data: Data, target: Hashable, **options: Any) -> FinishedSearch:
    """Run the same search, with nothing logged, registered or written to disk."""
    started, settings = monotonic(), SearchSettings.of(target=target, **options)
    search = SupervisedSearch(data, settings)
    started += search.prepare()
    with quiet_optuna(), start_workers(search.work, search.jobs, settings.cluster) as executor:
        search.divide_time(Checkpoint(started=started), has_champion=False)
        return search.run(executor, Checkpoint(), lambda objective, trial: None).search


def make_plan(
    table: Table,
    settings: SearchSettings,
    splitter: Splitter | None = None,
    frame: pd.DataFrame | None = None,
) -> SearchPlan:
    task = table.target.task
    metric = metric_for_table(settings.metric, table)
    check_targets(metric, table.target.name, table.y, table.source_rows)
    suited = choose_families(settings.families, task, table.features.shape)
    portable = None
    if settings.portable:
        suited, portable = exportable_only(suited, settings.families, table)
    signs = signs_by_position(settings.monotone, table)
    suited, monotone = constrain(suited, signs, table)
    families = with_user_spaces(suited, settings.space, task)
    are_named = bool(settings.families) and ALL not in settings.families
    options = StudyOptions(
        settings.seed,
        ensemble=settings.ensemble,
        every_family_first=are_named,
        simplest=settings.simplest,
    )
    workers = count_workers(table.features, settings.jobs, settings.cluster)
    cores = workers if settings.cluster else min(workers, cpu_count())
    resources = Resources(cores, settings.seconds, settings.trials)

    data = replace(Dataset.of(table, metric.loss, splitter), monotone=signs)
    data = with_given_folds(data, table, settings.validator, frame)
    if settings.max_latency:
        data = replace(data, max_call_seconds=seconds_for_members(table, settings.max_latency))
    if data.as_rates().weights is not None:
        check_take_weights(suited)
    given = len(data.splitter.folds) if isinstance(data.splitter, GivenFolds) else None
    wanted = given or settings.outer_folds, settings.inner_folds, settings.repeats
    splits = choose_splits(data, resources, settings.seed, *wanted)
    threads = 1 if settings.cluster or settings.trials else cores
    return SearchPlan(
        data,
        splits,
        metric,
        families,
        resources,
        options,
        threads,
        monotone=monotone,
        portable=portable,
    )
