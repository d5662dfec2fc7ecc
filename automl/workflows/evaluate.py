"""Compare new rows with what a registered model learned from, and say whether to retrain it."""

import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from automl.arguments import check_arguments
from automl.data.limits import explaining_memory
from automl.data.queries import query_of, source_for
from automl.data.sources import Data
from automl.data.streams import TextOptions
from automl.data.table import open_table
from automl.messages import for_command
from automl.model_selection.metrics.own import parse_function
from automl.monitoring.evaluation import Evaluation, examine
from automl.serving.loading import load_from
from automl.tracking.searches import log_evaluation
from automl.tracking.store import open_store
from automl.tuning.settings import several


@explaining_memory("evaluate the rows")
def evaluate(
    model: str,
    data: Data,
    *,
    query: str | None = None,
    metric: str | Callable[..., float] | None = None,
    slices: Hashable | Iterable[Hashable] = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    tracking_uri: str | None = None,
) -> Evaluation:
    """Compare new rows with those that a model learned from, and log the result as a run.

    Each column is checked for drift. If the rows have labels, the model's score on them is also
    compared with the estimate of its search.

    Parameters
    ----------
    model : str
        A registered name, which stands for its champion, or a `models:/` URI.
    data : DataFrame, str, path or Source
        The table, the path of a file or a folder, a glob, an `s3://` URL, or `example:NAME`.
    query : str, optional
        The SQL that gives the rows, where `data` is a database's URL.
    metric : callable or str, optional
        The function or scorer that the model was searched by, or its "module:function". A store
        holds only its name, so without it the score is by a bundled metric.
    slices : column name or list of them, default=()
        Also score each level, or band of values, of these columns. By default they are those that
        the model's search was given, in the same bands.
    encoding, delimiter : str, optional
        How a text file is written, such as "windows-1252" and ";". By default they are detected.
    tracking_uri : str, optional
        The MLflow store. By default it is `MLFLOW_TRACKING_URI`, or else `mlflow.db`.

    Returns
    -------
    Evaluation
        `retrain` says whether it is time to retrain, and `reasons` says why.

    Raises
    ------
    AutoMLError
        If the model is not in the store, or the data has no rows or lacks a column that it needs.

    Examples
    --------
    >>> evaluation = automl.evaluate("churn", "last_month.csv")
    >>> if evaluation.retrain:
    ...     print(evaluation.reasons)
    """
    check_arguments(evaluate, locals())
    source, text = source_for(data, query), TextOptions(encoding, delimiter)
    store = open_store(tracking_uri, create=False)
    loaded = load_from(store, model)
    rows = open_table(source, loaded.columns, text)
    result = examine(
        loaded, rows, several(slices), None if metric is None else parse_function(metric)
    )
    params = {"data": source.name or source.noun, "query": query_of(source), "rows": result.rows}
    run_id = log_evaluation(
        store,
        loaded.uri,
        summary=" ".join(result.reasons) or "No sign that it is time to retrain.",
        retrain=result.retrain,
        params={key: value for key, value in params.items() if value is not None},
        metrics=_metrics(result),
        files=lambda run_id: {
            "evaluation.json": json.dumps(replace(result, run_id=run_id).to_dict(), indent=2),
            "evaluation.txt": result.summary(for_command) + "\n",
        },
    )
    return replace(result, run_id=run_id)


def _metrics(result: Evaluation) -> dict[str, float]:
    """Return the run's metrics, named unlike a search's so that no chart or ranking mixes them."""
    metrics = {
        "retrain": float(result.retrain),
        "drifted_columns": sum(bool(drift.alarms) for drift in result.columns),
        "largest_shift": max((drift.shift or 0 for drift in result.columns), default=0),
    }
    if (score := result.score) and result.promise:
        key = f"evaluated_{score.metric}"
        metrics |= {key: score.value, f"{key}_low": score.low, f"{key}_high": score.high}
        metrics |= {f"promised_{score.metric}": result.promise.value, "scored_rows": score.rows}
    return metrics
