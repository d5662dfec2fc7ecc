"""The main job: search a table, record the search, and register its winner."""

import os
from collections.abc import Hashable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic
from typing import Any

from automl.data.table import Data, load_table
from automl.promotion.candidate import register_winner
from automl.recording.resuming import open_checkpoint
from automl.recording.search import log_report, log_results, open_log
from automl.recording.settings import identity_of
from automl.recording.trials import TrialRecorder
from automl.report.command import repeat_of
from automl.report.search.result import SearchResult, Seconds, make_result
from automl.tracking.names import check_is_valid, usable_name
from automl.tracking.registry import champion_of, check_name
from automl.tracking.store import open_store, would_create
from automl.tuning.finished import FinishedSearch
from automl.tuning.nested import run_nested
from automl.tuning.optuna_records import quiet_optuna
from automl.tuning.planning import make_plan, on_the_clock, start_executor
from automl.tuning.progress import Progress
from automl.tuning.settings import Settings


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
    encoding: str | None = None,
    delimiter: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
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

    If a search is interrupted, the same call resumes it.

    Raises `AutoMLError` when the data or the options allow no search, or when no trial succeeds.
    """
    options = dict(locals())
    del options["data"], options["progress"], options["started"]
    return run_search(data, Settings.of(**options), progress or Progress(), started or monotonic())


def run_search(data: Data, settings: Settings, progress: Progress, started: float) -> SearchResult:
    table = load_table(data, settings.reading, settings.metric_task)
    name = settings.name or usable_name(table.name or str(table.target.name))
    check_is_valid(name)
    plan = make_plan(table, settings)
    if would_create(settings.tracking_uri):
        on_the_clock(plan, {}, started)  # to refuse too short a budget before anything is written

    with quiet_optuna(), start_executor(plan, settings) as executor, ExitStack() as stack:
        store = open_store(settings.tracking_uri, create=True)
        check_name(store, name, table.target.name)
        identity = identity_of(table, plan, settings)
        memory = stack.enter_context(open_checkpoint(store, name, identity, started, progress))
        plan = on_the_clock(plan, memory, memory.started, bool(champion_of(store, name)))
        log = stack.enter_context(open_log(store, name, table, plan, settings, memory.token))
        progress.planned(table, plan)

        recorder = TrialRecorder(log, table, progress)
        nested = run_nested(plan, executor, recorder, memory)
        finished = FinishedSearch.of(table, plan, nested)
        log_results(log, finished)
        registration = register_winner(store, name, log.run_id, finished)

        seconds = Seconds.since(memory.started, recorder.tracking_seconds(finished))
        result = make_result(finished, registration, log.run_id, store.shown_uri, seconds)
        log_report(log, finished, result, repeat_of(data, name, table, plan, settings))
    return replace(result, seconds=Seconds.since(memory.started, seconds.tracking))


def search_without_store(data: Data, target: Hashable, **options: Any) -> FinishedSearch:
    """The same search, with nothing logged, registered or written to disk."""
    started, settings = monotonic(), Settings.of(target=target, **options)
    table = load_table(data, settings.reading, settings.metric_task)
    plan = make_plan(table, settings)
    with quiet_optuna(), start_executor(plan, settings) as executor:
        plan = on_the_clock(plan, {}, started)
        nested = run_nested(plan, executor, Progress().trial_ended)
    return FinishedSearch.of(table, plan, nested)
