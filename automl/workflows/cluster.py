"""Find the clusters in a table, record every trial, and register the winner."""

import os
from collections.abc import Hashable, Iterable
from contextlib import ExitStack
from functools import partial
from time import monotonic

import automl
from automl.arguments import check_arguments
from automl.clustering.objective import ClusterFit, run_job
from automl.clustering.planning import ClusterPlan, deadline_of, make_plan
from automl.clustering.result import find_clusters
from automl.data.table import Data, load_features
from automl.execution.workers import start_workers
from automl.promotion.registering import register_clustering
from automl.recording import clustering as records
from automl.recording.resuming import open_checkpoint
from automl.report.clustering.page import cluster_report
from automl.report.clustering.result import ClusterResult, make_result
from automl.tracking.names import check_is_valid, usable_name
from automl.tracking.registry import NO_TARGET, check_name
from automl.tracking.store import open_store
from automl.tuning.optuna_records import quiet_optuna
from automl.tuning.settings import Settings
from automl.tuning.trials import Trial


class ClusterProgress:
    """Subclass this to follow a clustering. The library itself prints nothing."""

    def planned(self, plan: ClusterPlan) -> None:
        """The table is read. Nothing has been fitted."""

    def noted(self, note: str) -> None:
        """Something that the user should know, such as that this clustering resumes another."""

    def trial_ended(self, trial: Trial[ClusterFit]) -> None:
        """A trial has ended, and is logged."""


def cluster(
    data: Data,
    *,
    name: str | None = None,
    budget: str | float | None = None,
    trials: int | None = None,
    families: str | Iterable[str] = (),
    space: str | os.PathLike[str] | None = None,
    drop: Hashable | Iterable[Hashable] = (),
    categorical: Hashable | Iterable[Hashable] = (),
    missing: object = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    tracking_uri: str | None = None,
    progress: ClusterProgress | None = None,
    started: float | None = None,
) -> ClusterResult:
    """Search for clusters of rows, log every trial to MLflow, and register the winner.

    If it is interrupted, the same call resumes it.

    Parameters
    ----------
    data : DataFrame, str or path
        The table, the path of a CSV, Excel, Parquet, JSON Lines or ARFF file, or `example:NAME`.
    name : str, optional
        Of the MLflow experiment and the registered model. By default it is the file's stem, or
        for a DataFrame "clusters".
    budget : str or float, default="60s"
        The wall time of the whole call, in seconds or as text such as "90s", "10m" or "1h".
    trials : int, optional
        How many trials to run, in place of `budget`. Such a search repeats exactly.
    families : str or list of str, default=()
        The clustering methods to try, such as "kmeans". By default, all of them.
    space : str or path, optional
        Your own search space: a YAML file, or a folder of them.
    drop : column name or list of them, default=()
        Columns to leave out.
    categorical : column name or list of them, default=()
        Columns to read as categories, even if they hold numbers.
    missing : value or list of them, default=()
        More values that mean "missing", such as -999.
    encoding, delimiter : str, optional
        Of a text file, such as "windows-1252" and ";". By default they are detected.
    seed : int, default=0
        Seeds the sample of rows, the samplers and the fits.
    jobs : int, optional
        Worker processes. By default there is one for each core, as far as memory allows.
    cluster : str, optional
        The address of a Dask scheduler, whose workers then do the fits in place of `jobs`.
    tracking_uri : str, optional
        The MLflow store. By default it is `MLFLOW_TRACKING_URI`, or else `mlflow.db`.
    progress : ClusterProgress, optional
        Is told of the plan and of each trial. The search itself prints nothing.
    started : float, optional
        The `time.monotonic()` from which the budget counts. By default, the moment of this call.

    Returns
    -------
    ClusterResult
        Each row's cluster, what sets the clusters apart, and the registered model. Where the
        table shows no clusters, `found` is false and every row is in cluster 0.

    Raises
    ------
    AutoMLError
        If the data or the options allow no search, or if no trial succeeds.

    Examples
    --------
    >>> result = automl.cluster("customers.csv", drop="customer_id", budget="30s")
    >>> customers = pd.read_csv("customers.csv").assign(cluster=result.labels)
    """
    check_arguments(automl.cluster, locals())  # `cluster` alone is the argument
    options = dict(locals())
    del options["data"], options["progress"], options["started"]
    settings, started = Settings.of(**options), started or monotonic()
    return run_clustering(data, settings, progress or ClusterProgress(), started)


def run_clustering(
    data: Data, settings: Settings, progress: ClusterProgress, started: float
) -> ClusterResult:
    table = load_features(data, settings.reading)
    name = settings.name or usable_name(table.name or "clusters")
    check_is_valid(name)
    plan = make_plan(table, settings)
    workers = start_workers(partial(run_job, plan.sample), plan.jobs, settings.cluster)

    with quiet_optuna(), workers as executor, ExitStack() as stack:
        store = open_store(settings.tracking_uri, create=True)
        check_name(store, name, NO_TARGET)
        identity = records.identity_of(plan)
        checkpoint = stack.enter_context(
            open_checkpoint(store, name, identity, plan.families, started, progress.noted)
        )
        deadline = deadline_of(plan, checkpoint)
        progress.planned(plan)
        log = stack.enter_context(records.open_log(store, name, plan, checkpoint.token))
        best = records.best_score(log)

        def record(trial: Trial[ClusterFit]) -> None:
            records.record_trial(log, table, trial, best)
            progress.trial_ended(trial)

        clustering = find_clusters(plan, executor, record, checkpoint, deadline)
        registration = register_clustering(store, name, log.run_id, clustering)
        seconds = monotonic() - checkpoint.started
        result = make_result(clustering, registration, log.run_id, store.shown_uri, seconds)
        records.log_results(log, clustering, result, cluster_report(data, clustering, result))
    return result
