"""Find the clusters in a table, record every trial, and register the winner."""

import os
from collections.abc import Hashable, Iterable

import automl
from automl.arguments import check_arguments
from automl.clustering.report.result import ClusterResult
from automl.clustering.search import ClusterSearch
from automl.data.table import Data
from automl.workflows.life_cycle import run_search
from automl.workflows.progress import Progress


def cluster(
    data: Data,
    *,
    name: str | None = None,
    budget: str | float | None = None,
    trials: int | None = None,
    extend: bool = False,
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
    progress: Progress | None = None,
    started: float | None = None,
) -> ClusterResult:
    """Search for clusters of rows, log every trial to MLflow, and register the winner.

    If it is interrupted, the same call resumes it.

    Parameters
    ----------
    data : DataFrame, str or path
        The table, the path of a CSV, Excel, Parquet, JSON Lines or ARFF file, or `example:NAME`.
    name : str, optional
        The name of the MLflow experiment and the registered model. By default it is the file's
        stem, or for a DataFrame "clusters".
    budget : str or float, default="60s"
        The wall time of the whole call, in seconds or as text such as "90s", "10m" or "1h".
    trials : int, optional
        How many trials to run, in place of `budget`. Such a search repeats exactly.
    extend : bool, default=False
        Add this time, or these trials, to the latest finished clustering of this name.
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
        How a text file is written, such as "windows-1252" and ";". By default they are detected.
    seed : int, default=0
        Seeds the sample of rows, the samplers and the fits.
    jobs : int, optional
        Worker processes. By default there is one for each core, as far as memory allows.
    cluster : str, optional
        The address of a Dask scheduler, whose workers then do the fits in place of `jobs`.
    tracking_uri : str, optional
        The MLflow store. By default it is `MLFLOW_TRACKING_URI`, or else `mlflow.db`.
    progress : Progress, optional
        A listener for the plan and for each trial. The search itself prints nothing.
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
    return run_search(ClusterSearch, **locals())
