"""Records an evaluation as one run, beside the searches of its model."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from automl.tracking import pages
from automl.tracking.mlflow_internals import MLFLOW_RUN_NOTE
from automl.tracking.registry import name_in
from automl.tracking.store import Store
from automl.tracking.writing import Files, Metrics, RunWriter, experiment_id

RECORD_FORMAT = "1"


def log_evaluation(
    store: Store,
    model_uri: str,
    *,
    summary: str,
    retrain: bool,
    params: Mapping[str, object],
    metrics: Metrics,
    files: Callable[[str], Files],
) -> str:
    """Log an evaluation, and return the id of its run. `files` is called with that id."""
    tags = {
        "automl.role": "evaluation",
        "automl.format": RECORD_FORMAT,
        "automl.model_uri": model_uri,
        "automl.retrain": str(retrain).lower(),
        MLFLOW_RUN_NOTE: pages.plain(summary),
    }
    name = f"evaluation {time.strftime('%Y-%m-%d %H:%M:%S')}{' (retrain)' * retrain}"
    with store.writing():
        experiment = experiment_id(store, name_in(store, model_uri))
        run = RunWriter.start(store, experiment, name, tags, time.time())
        try:
            run.write(metrics=metrics, params=params, files=files(run.info.run_id))
        except Exception:
            with suppress(Exception):  # the first error is the one to report
                run.end("FAILED")
            raise
        run.end("FINISHED")
    return str(run.info.run_id)
