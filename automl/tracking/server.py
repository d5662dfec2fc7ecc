"""Serves MLflow's web interface from this process, so that stopping it leaves nothing behind.

`mlflow ui` does the same with sixteen processes and five times the memory.
"""

import logging
import socket
import warnings
from collections.abc import Callable

from automl.runtime.errors import AutoMLError
from automl.tracking import pages
from automl.tracking.environment import environment
from automl.tracking.store import ARTIFACTS, Store, without_password

LOOPBACK = "127.0.0.1"
USUAL_PORT = 5000


def landing_page(store: Store) -> str:
    """The runs of the experiment that was searched last."""
    with store.explaining("read"):
        experiments = [found.experiment_id for found in store.client.search_experiments()]
        latest = store.client.search_runs(
            experiments, "tags.`automl.role` = 'search'", max_results=1
        )
    return pages.runs_page(latest[0].info.experiment_id if latest else "0")


def existing_address(store: Store) -> str | None:
    """Where the web interface is, if the store is itself a server."""
    is_server = store.uri.startswith(("http://", "https://"))
    return without_password(store.uri).rstrip("/") if is_server else None


def serve(store: Store, port: int | None, *, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` gets the address once a browser can open it."""
    import uvicorn
    from mlflow.server import constants

    artifacts = (store.file.parent / ARTIFACTS).as_uri() if store.file else ARTIFACTS
    settings = {
        constants.BACKEND_STORE_URI_ENV_VAR: store.uri,
        constants.REGISTRY_STORE_URI_ENV_VAR: store.uri,
        constants.ARTIFACT_ROOT_ENV_VAR: artifacts,
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with _listen(port) as listener, environment(**settings):
        logging.getLogger("mlflow.server").setLevel(logging.WARNING)
        with warnings.catch_warnings(action="ignore"):  # of deprecations within MLflow
            from mlflow.server.fastapi_app import app

        # The app's start-up tasks look after MLflow's assistant and its containers, not runs.
        config = uvicorn.Config(
            app, lifespan="off", log_level="warning", timeout_graceful_shutdown=2
        )
        on_ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run(sockets=[listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        reason = str(error.strerror).partition(" (")[0]
        raise AutoMLError(
            f"Cannot listen on port {port}: {reason}. Choose another with --port."
        ) from None
