"""The life cycle of every search: open the store, resume, run, log, register and report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from automl.data.leakage import leaks_among
from automl.data.queries import query_of, source_for
from automl.data.sources import Data
from automl.execution.workers import start_workers
from automl.problems import PROBLEMS
from automl.promotion.description import with_notice
from automl.promotion.registering import register
from automl.recording.inputs import identity_of, open_log
from automl.recording.resuming import nothing_to_extend, open_extensible
from automl.recording.trials import TrialRecorder
from automl.report.command import repeat_of
from automl.report.result import Result
from automl.tracking.registry import champion_of, check_is_valid, check_name, usable_name
from automl.tracking.runs import SearchLog
from automl.tracking.store import Store, open_store, would_create
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.optuna_records import quiet_optuna
from automl.tuning.trials import Trial
from automl.workflows.problem import Findings, Progress, Search


def run_search(
    kind: type[Search],
    data: Data,
    *,
    query: str | None = None,
    progress: Progress | None = None,
    started: float | None = None,
    **options: Any,
) -> Any:
    """Search `data` as this kind of problem does, record it all, and register the winner.

    `options` become the search's `Settings`. The budget counts from `started`, a reading of
    `time.monotonic()`. The return value is the problem's own `Result`.
    """
    progress, started = progress or Progress(), started or monotonic()
    settings = kind.settings_class.of(**options)
    search = kind(source_for(data, query), settings)
    name = settings.name or usable_name(search.table.name or search.default_name)
    check_is_valid(name)
    is_new_store = would_create(settings.tracking_uri)
    if is_new_store and settings.extend:
        raise nothing_to_extend(name)
    started += search.prepare()
    if is_new_store:
        search.divide_time(Checkpoint(started=started), has_champion=False)

    with (
        quiet_optuna(),
        start_workers(search.work, search.jobs, settings.cluster) as executor,
        _opened(search, name, started, progress) as (store, checkpoint, log),
    ):
        progress.planned(search, checkpoint.started)
        recorder = TrialRecorder(log, search.describe_trial, search.progress_chart)

        def listener(objective: Any, trial: Trial[Any]) -> None:
            recorder.record(objective, trial)
            progress.trial_ended(objective, trial)

        findings = search.run(executor, checkpoint, listener)
        findings.log(log)
        shared = _register(search, findings, store, name, log.run_id)
        seconds = partial(findings.seconds, tracking=recorder.seconds + log.seconds)
        result = findings.result(**shared, seconds=seconds(monotonic() - checkpoint.started))
        _report(search, findings, result, log)
    return replace(result, seconds=seconds(monotonic() - checkpoint.started))


@contextmanager
def _opened(
    search: Search, name: str, started: float, progress: Progress
) -> Iterator[tuple[Store, Checkpoint, SearchLog]]:
    """Open the store, and the checkpoint and the run that this search starts or resumes."""
    table, families, settings = search.table, search.families, search.settings
    store = open_store(settings.tracking_uri, create=True)
    check_name(store, name, search.target)
    identity = identity_of(search.kind, table, families, search.options()) | search.identity()
    with open_extensible(
        store, name, identity, families, settings.extend, started, progress.noted
    ) as checkpoint:
        search.divide_time(checkpoint, has_champion=bool(champion_of(store, name)))
        direction = "maximize" if search.higher_is_better else "minimize"
        with open_log(
            store,
            name,
            table,
            families,
            params={**search.params(), "query": query_of(search.data)},
            tags={"automl.task": search.task, "automl.direction": direction},
            target_types=search.target_types,
            token=checkpoint.token,
        ) as log:
            yield store, checkpoint, log


def _register(
    search: Search, findings: Findings, store: Store, name: str, run_id: str
) -> dict[str, Any]:
    """Register the model, and return the fields that every result has about its run and version."""
    package, judge = findings.package(), partial(findings.judge, store=store)
    about = {"task": search.task, "metric": search.metric}
    tags = {**{f"automl.{key}": value for key, value in about.items()}, **package.tags}
    leaks = leaks_among(search.table.warnings)
    registration = register(store, name, replace(package, tags=tags), run_id, judge, leaks)
    return {**vars(registration), **about, "run_id": run_id, "tracking_uri": store.shown_uri}


def _report(search: Search, findings: Findings, result: Result, log: SearchLog) -> None:
    """Log the report, and the description that MLflow shows at the top of the search's run."""
    options = {"name": result.name, **search.repeat_options()}
    repeat = repeat_of(PROBLEMS[search.kind].command, search.data, options)
    page = findings.report(result, repeat)
    page = with_notice(page, result.version, result.champion_version, result.gate)
    log.log_files({"report.html": page, "config.yaml": repeat.config})
    log.describe(
        headline=result.headline,
        winner_run_id=log.trial_run_id(*findings.winning_trial),
        name=result.name,
        version=result.version,
        score_key=search.score_key,
        ranking_key=f"selection_{search.metric}",
        higher_is_better=search.higher_is_better,
        leaks=leaks_among(result.warnings),
    )
