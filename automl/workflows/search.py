"""The main job: search a table, record the search, and register its winner."""

import os
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic
from typing import Any

from automl.arguments import check_arguments
from automl.data.embeddings import with_embeddings
from automl.data.table import Data, Table, load_table
from automl.families.family import Family
from automl.monitoring.held_out import read_held_out, score_held_out, with_time_to_score
from automl.promotion.registering import register_winner
from automl.recording.extending import nothing_to_extend, open_extensible
from automl.recording.search import (
    TrialRecorder,
    identity_of,
    log_held_out,
    log_report,
    log_results,
    open_log,
)
from automl.report.command import repeat_of
from automl.report.search.result import SearchResult, Seconds, make_result
from automl.runtime.frames import as_pandas
from automl.tracking.names import check_is_valid, usable_name
from automl.tracking.registry import champion_of, check_name
from automl.tracking.store import open_store, would_create
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.competitors import Competition, Estimators
from automl.tuning.finished import FinishedSearch
from automl.tuning.limits import with_time_left
from automl.tuning.monotone import Directions
from automl.tuning.nested import run_nested
from automl.tuning.optuna_records import quiet_optuna
from automl.tuning.planning import SearchPlan, make_plan, start_executor
from automl.tuning.progress import Progress
from automl.tuning.settings import Settings


def search(
    data: Data,
    target: Hashable | None = None,
    *,
    name: str | None = None,
    task: str | None = None,
    metric: str | Callable[..., float] | None = None,
    budget: str | float | None = None,
    trials: int | None = None,
    extend: bool = False,
    families: str | Family | Iterable[str | Family] = (),
    monotone: Directions = (),
    competitors: Estimators = (),
    space: str | os.PathLike[str] | None = None,
    ensemble: bool = True,
    outer_folds: int | None = None,
    inner_folds: int | None = None,
    repeats: int | None = None,
    group: Hashable | None = None,
    time: Hashable | None = None,
    weight: Hashable | None = None,
    exposure: Hashable | None = None,
    quantiles: str | float | Iterable[float] | None = None,
    test: Data | None = None,
    slices: Hashable | Iterable[Hashable] = (),
    drop: Hashable | Iterable[Hashable] = (),
    categorical: Hashable | Iterable[Hashable] = (),
    positive: object = None,
    cost: object = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    threshold: float | None = None,
    missing: object = (),
    shape: str | tuple[int, ...] | None = None,
    embeddings: str | os.PathLike[str] | None = None,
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

    Each outer fold is predicted by the winner of a study that never saw it, which gives the
    estimate. A final study on all rows chooses the model that is registered. If a search is
    interrupted, the same call resumes it.

    Parameters
    ----------
    data : DataFrame, str or path
        The table, the path of a CSV, Excel, Parquet, JSON Lines or ARFF file, or `example:NAME`.
    target : column name, optional
        The column to predict. Only an `example:NAME` table needs none.
    name : str, optional
        Of the MLflow experiment and the registered model. By default it is the file's stem, or
        for a DataFrame the target's name.
    task : {"classification", "regression"}, optional
        By default it follows from `metric`, or from the target's values.
    metric : str or callable, optional
        What ranks the trials. By default it is "roc_auc" for two classes, "log_loss" for more,
        and "rmse" for regression. Your own is a function of `(y_true, y_pred)`, a scikit-learn
        scorer, or "module:function".
    budget : str or float, default="60s"
        The wall time of the whole call, in seconds or as text such as "90s", "10m" or "1h".
    trials : int, optional
        Trials in each study, in place of `budget`. Such a search repeats exactly.
    extend : bool, default=False
        Whether to add `budget` or `trials` to the latest finished search of this `name`, whose
        table and other options must be the same. The result is a new version.
    families : str, Family or list of them, default=()
        The kinds of model to try, such as "linear,lightgbm". By default, all that suit the task.
        `make_family` makes one of your own, and ["all", yours] adds it to the bundled ones.
    monotone : dict, optional
        Such as {"age": "+", "price": "-"}: on any row, the prediction never falls as age rises,
        nor rises with price. Of two classes, that is the positive one's probability.
    competitors : dict of str to estimator, optional
        Your own scikit-learn estimators, each fitted to the raw columns and scored on the same
        outer folds. They are never registered, and their time is no part of the budget.
    space : str or path, optional
        Your own search space: a YAML file, or a folder of them.
    ensemble : bool, default=True
        Whether the winner may be a blend of several trials.
    outer_folds : int, optional
        1 holds out a fifth of the rows. By default the number suits the table and the budget.
    inner_folds : int, optional
        By default one less than `outer_folds`, which lets the studies share their fits.
    repeats : int, optional
        How many times the outer folds are drawn. By default only small tables get repeats.
    group : column name, optional
        Rows that share a value of this column are never split apart.
    time : column name, optional
        Models are tested only on rows that are later in this column than their training rows.
    weight : column name, optional
        Each row's weight in fits and scores.
    exposure : column name, optional
        Each row's size or time at risk. The prediction is in proportion to it, as with an offset,
        so new rows need the column too. The metric is then "poisson" by default.
    quantiles : float or list of float, optional
        Predict these quantiles, such as [0.1, 0.5, 0.9], in columns such as `quantile_0.9`. The
        metric is then "pinball". `prediction` is the median, or a single quantile itself.
    test : DataFrame, str or path, optional
        Rows that take no part in any choice, and on which the registered model is scored once.
        Those that are also in `data` are left out.
    slices : column name or list of them, default=()
        Also score each level, or band of values, of these columns. They may be dropped ones.
    drop : column name or list of them, default=()
        Columns to leave out.
    categorical : column name or list of them, default=()
        Columns to read as categories, even if they hold numbers.
    positive : label, optional
        Of two classes, the positive one. By default it is 1, true or yes, or else the rarer.
    cost : dict, DataFrame or array-like, optional
        What each mistake costs, such as `{"fn": 20, "fp": 1}`. For any number of classes it may be
        a matrix, as `{truth: {prediction: cost}}` or as rows in the order of the sorted labels.
        Each row is given its cheapest class, and the default metric is the cost per row.
    min_precision, min_recall : float, optional
        Of two classes: choose the threshold to keep the positive one's precision, or its recall,
        at least this high.
    threshold : float, optional
        Of two classes, the probability from which the positive one is predicted.
    missing : value or list of them, default=()
        More values that mean "missing", such as -999.
    shape : str or tuple of int, optional
        Each row is an image, such as "28x28" or "32x32x3", or a sequence, such as "50x4".
    embeddings : str or path, optional
        A sentence-embedding model for free text: a folder, or a name on the Hugging Face Hub such
        as "Xenova/all-MiniLM-L6-v2", which is then downloaded. The fitted model carries it.
    encoding, delimiter : str, optional
        Of a text file, such as "windows-1252" and ";". By default they are detected.
    seed : int, default=0
        Seeds the folds, the samplers and the fits.
    jobs : int, optional
        Worker processes. By default there is one for each core, as far as memory allows.
    cluster : str, optional
        The address of a Dask scheduler, whose workers are used in place of `jobs`.
    tracking_uri : str, optional
        The MLflow store. By default it is `MLFLOW_TRACKING_URI`, or else `mlflow.db`.
    progress : Progress, optional
        Is told of the plan and of each trial. The search itself prints nothing.
    started : float, optional
        The `time.monotonic()` from which the budget counts. By default, the moment of this call.

    Returns
    -------
    SearchResult
        The estimate, the registered model and the trials.

    Raises
    ------
    AutoMLError
        If the data or the options allow no search, or if no trial succeeds.

    Examples
    --------
    >>> result = automl.search("example:breast_cancer", trials=5, families="linear,tree")
    >>> result.metric
    'roc_auc'
    >>> result.estimate.low < result.estimate.value < result.estimate.high
    True
    """
    check_arguments(search, locals())
    options = dict(locals())
    del options["data"], options["progress"], options["started"]
    return run_search(data, Settings.of(**options), progress or Progress(), started or monotonic())


def run_search(data: Data, settings: Settings, progress: Progress, started: float) -> SearchResult:
    data = as_pandas(data)  # a stream can be read only once
    table, plan, competition = _prepare(data, settings)
    name = settings.name or usable_name(table.name or str(table.target.name))
    check_is_valid(name)
    test = None if settings.test is None else read_held_out(table, plan, settings)
    is_new_store = would_create(settings.tracking_uri)
    if is_new_store and settings.extend:
        raise nothing_to_extend(name)
    started += competition.fit(plan.splits)
    if is_new_store:
        with_time_left(plan, Checkpoint(started=started))  # may refuse, before any writing

    with quiet_optuna(), start_executor(plan, settings) as executor, ExitStack() as stack:
        store = open_store(settings.tracking_uri, create=True)
        check_name(store, name, table.target.name)
        identity = identity_of(table, plan, settings)
        checkpoint = stack.enter_context(
            open_extensible(
                store, name, identity, plan.families, settings.extend, started, progress.noted
            )
        )
        plan = with_time_left(plan, checkpoint, bool(champion_of(store, name)))
        plan = with_time_to_score(plan, table, test)
        log = stack.enter_context(open_log(store, name, table, plan, settings, checkpoint.token))
        progress.planned(table, plan)

        recorder = TrialRecorder(log, table, plan, progress)
        nested = run_nested(plan, executor, recorder, checkpoint)
        finished = FinishedSearch.of(table, plan, nested, competition)
        log_results(log, finished)
        tested = score_held_out(test, finished) if test else None
        log_held_out(log, tested)
        registration = register_winner(store, name, log.run_id, finished)

        seconds = Seconds.since(checkpoint.started, recorder.tracking_seconds(finished))
        result = make_result(finished, registration, log.run_id, store.shown_uri, seconds, tested)
        log_report(log, finished, result, repeat_of(data, name, table, plan, settings))
    return replace(result, seconds=Seconds.since(checkpoint.started, seconds.tracking))


def search_without_store(data: Data, target: Hashable, **options: Any) -> FinishedSearch:
    """The same search, with nothing logged, registered or written to disk."""
    started, settings = monotonic(), Settings.of(target=target, **options)
    table, plan, competition = _prepare(data, settings)
    started += competition.fit(plan.splits)
    with quiet_optuna(), start_executor(plan, settings) as executor:
        plan = with_time_left(plan, Checkpoint(started=started))
        nested = run_nested(plan, executor, Progress().trial_ended)
    return FinishedSearch.of(table, plan, nested, competition)


def _prepare(data: Data, settings: Settings) -> tuple[Table, SearchPlan, Competition]:
    """Read the table, plan its search, and check that the competitors suit it."""
    table = load_table(data, settings.reading, settings.metric_task)
    table = with_embeddings(table, settings.embeddings, settings.jobs, settings.seconds)
    plan = make_plan(table, settings)
    competition = Competition.of(
        settings.competitors, data, settings.reading, table, plan.data, settings.seed
    )
    return table, plan, competition
