"""The main job: search a table, record the search, and register its winner."""

import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any, TypeAlias

import optuna
import pandas as pd

from automl.data.table import ReadOptions, load_table
from automl.tracking.names import check_is_valid, usable_name
from automl.tracking.registry import check_name
from automl.tracking.runs import start_search
from automl.tracking.store import open_store
from automl.tuning.nested import run_nested
from automl.tuning.workers import Workers
from automl.workflows.appraisal import appraise
from automl.workflows.briefing import make_brief, with_time_left
from automl.workflows.progress import Progress
from automl.workflows.registration import register_winner
from automl.workflows.result import SearchResult, Seconds, make_result
from automl.workflows.search_records import log_findings, log_studies, search_params, search_tags
from automl.workflows.settings import Settings, parse_budget
from automl.workflows.summary import headline
from automl.workflows.trial_records import TrialRecorder

Data: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def search(
    data: Data,
    target: Hashable | None = None,
    *,
    name: str | None = None,
    task: str | None = None,
    metric: str | None = None,
    budget: str | float | None = None,
    trials: int | None = None,
    families: str | Iterable[str] = (),
    space: str | os.PathLike[str] | None = None,
    ensemble: bool = True,
    outer_folds: int | None = None,
    inner_folds: int | None = None,
    repeats: int | None = None,
    group: Hashable | None = None,
    time: Hashable | None = None,
    weight: Hashable | None = None,
    drop: Hashable | Iterable[Hashable] = (),
    categorical: Hashable | Iterable[Hashable] = (),
    positive: object = None,
    missing: object = (),
    shape: str | tuple[int, ...] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    tracking_uri: str | None = None,
    progress: Progress | None = None,
    started: float | None = None,
) -> SearchResult:
    """Search for a model of `target`, log every trial to MLflow, and register the winner.

    `data` is a DataFrame, a file's path, or `example:NAME`. Each option means what the option of
    that name means to `automl search`; `budget` may also be a number of seconds. A DataFrame's
    model is named after its target unless `name` is given.

    `progress` is told of the plan and of each trial. `started` is the `time.monotonic()` from
    which the budget counts, by default the moment of this call.

    Raises `AutoMLError` when the data or the options allow no search, or when no trial succeeds.
    """
    started = started or monotonic()
    listed = families.split(",") if isinstance(families, str) else families or ()
    settings = Settings(
        ReadOptions(
            target=target,
            task=task,
            drop=_several(drop),
            categorical=_several(categorical),
            positive=positive,
            missing=_several(missing),
            group=group,
            time=time,
            weight=weight,
            shape=shape,
        ),
        name=name,
        metric=metric,
        budget=parse_budget(budget),
        trials=trials,
        families=tuple(family.strip().lower() for family in listed if family.strip()),
        space=None if space is None else Path(space),
        ensemble=ensemble,
        outer_folds=outer_folds,
        inner_folds=inner_folds,
        repeats=repeats,
        seed=seed,
        jobs=jobs,
        tracking_uri=tracking_uri,
    )
    return run_search(data, settings, progress or Progress(), started)


def _several(values: object) -> tuple[Any, ...]:
    if values is None:
        return ()
    return (
        tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else (values,)
    )


def run_search(data: Data, settings: Settings, progress: Progress, started: float) -> SearchResult:
    table = load_table(data, settings.reading)
    name = settings.name or usable_name(table.name or str(table.target.name))
    check_is_valid(name)
    brief = make_brief(table, settings, started)
    jobs = settings.jobs or brief.means.cores

    with _quiet_optuna(), Workers(brief.data, jobs) as workers:
        store = open_store(settings.tracking_uri, create=True)
        check_name(store, name, table.target.name)
        progress.planned(table, brief)
        params = search_params(table, brief, settings)
        with start_search(store, name, params=params, tags=search_tags(table)) as log:
            recorder = TrialRecorder(log, table, progress)
            findings = run_nested(with_time_left(brief, started), workers, recorder)
            appraisal = appraise(brief, findings)
            log_studies(log, brief, findings)
            log_findings(log, table, brief, findings, appraisal)
            registration = register_winner(
                store, name, log.run_id, table, brief, findings, appraisal
            )

            tracking = recorder.seconds + findings.diagnostic_seconds / jobs
            result = make_result(
                table,
                brief,
                findings,
                appraisal,
                registration=registration,
                run_id=log.run_id,
                tracking_uri=store.shown_uri,
                seconds=Seconds(round(monotonic() - started, 2), round(tracking, 2)),
            )
            log.describe(
                headline=headline(result),
                winner_run_id=recorder.run_ids[findings.winner],
                registration=registration,
                ranking_key=f"selection_{result.metric}",
                higher_is_better=brief.metric.higher_is_better,
            )
    return result


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
