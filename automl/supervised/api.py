"""The main job: search a table, record the search, and register its winner."""

import os
from collections.abc import Callable, Hashable, Iterable

from automl.arguments import check_arguments
from automl.data.queries import source_for
from automl.data.table import Data
from automl.families.family import Family
from automl.model_selection.given_folds import CrossValidator
from automl.supervised.competitors import Estimators
from automl.supervised.report.result import SearchResult
from automl.supervised.search import SupervisedSearch
from automl.tuning.monotone import Directions
from automl.workflows.life_cycle import run_search
from automl.workflows.problem import Progress


def search(
    data: Data,
    target: Hashable | None = None,
    *,
    query: str | None = None,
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
    simplest: bool = False,
    max_latency: str | None = None,
    portable: bool = False,
    folds: Hashable | CrossValidator | None = None,
    outer_folds: int | None = None,
    inner_folds: int | None = None,
    repeats: int | None = None,
    group: Hashable | None = None,
    time: Hashable | None = None,
    weight: Hashable | None = None,
    exposure: Hashable | None = None,
    quantiles: str | float | Iterable[float] | None = None,
    test: Data | None = None,
    test_query: str | None = None,
    slices: Hashable | Iterable[Hashable] = (),
    drop: Hashable | Iterable[Hashable] = (),
    categorical: Hashable | Iterable[Hashable] = (),
    positive: object = None,
    cost: object = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    threshold: float | None = None,
    top: int | str | None = None,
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
    data : DataFrame, str, path or Source
        The table, the path of a file or a folder, a glob, an `s3://` URL, or `example:NAME`.
    target : column name, optional
        The column to predict. Only an `example:NAME` table needs none.
    query : str, optional
        The SQL that gives the rows, where `data` is a database's URL.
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
    simplest : bool, default=False
        Whether to choose the simplest model within one standard error of the best: a `glm`, or
        else a single trial, or else the ensemble.
    max_latency : str, optional
        The longest that predicting one row may take, such as "2ms". It needs a `budget`.
    portable : bool, default=False
        Whether to keep to what `automl.export` can write as ONNX. Columns of free text or lists
        are left out, and so are the families that hold training rows, unless you name them.
    folds : column name or scikit-learn splitter, optional
        Your own outer folds. Each value of the column is tested once, except an empty cell, -1
        and "train". A splitter's `groups` are those of `group`.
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
    test : DataFrame, str, path or Source, optional
        Rows that take no part in any choice, and on which the registered model is scored once.
        Those that are also in `data` are left out.
    test_query : str, optional
        The SQL that gives those rows, from the database of `test`, or else from that of `data`.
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
    top : int or str, optional
        Of two classes: how many rows can be acted on, such as "5%", or 200 of the searched rows.
        The default metric is the precision among them, and the threshold flags about that share.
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
    if test is not None or test_query is not None:
        test = source_for(data if test is None else test, test_query, "test_query")
    del test_query
    return run_search(SupervisedSearch, **locals())
