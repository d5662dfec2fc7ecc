"""Find the clusters in a table, record every trial, and register the winner."""

import os
from collections.abc import Hashable, Iterable

import automl
from automl.arguments import check_arguments
from automl.clustering.report.result import ClusterResult
from automl.clustering.search import ClusterSearch
from automl.data.table import Data
from automl.workflows.life_cycle import run_search
from automl.workflows.problem import Progress


def cluster(
    data: Data,
    *,
    query: str | None = None,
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
    data : DataFrame, str, path or Source
        The table, the path of a file or a folder, a glob, an `s3://` URL, or `example:NAME`.
    query : str, optional
        The SQL that gives the rows, where `data` is a database's URL.
    name : str, optional
        The name of the experiment and the model. By default it is the file's stem, or "clusters".
    families : str or list of str, default=()
        The clustering methods to try, such as "kmeans". By default, all of them.
    budget, trials, extend, space, seed : optional
        How long and where to search, as in `automl.search`.
    drop, categorical, missing, encoding, delimiter : optional
        How to read the table, as in `automl.search`.
    jobs, cluster, tracking_uri, progress, started : optional
        Where to fit and to log, and how to follow that, as in `automl.search`.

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
