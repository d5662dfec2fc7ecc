"""Serves MLflow's web interface from this process, so that stopping it leaves nothing behind.

`mlflow ui` does the same with sixteen processes and five times the memory.
"""

import socket
from collections.abc import Callable
from pathlib import Path

from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from automl.runtime.errors import AutoMLError
from automl.serving import listening
from automl.text import without_password
from automl.tracking import pages
from automl.tracking.environment import environment
from automl.tracking.mlflow_internals import import_server, server_app, server_variables
from automl.tracking.store import ARTIFACTS, Store

USUAL_PORT = 5000

# Preferences that the page keeps in the browser. A user's own choice is left as it is.
_FIRST_VISIT = """<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""

# MLflow adds a saved view's filter to the address, and then ignores the view at that address. After
# Back or a reload it takes the columns that the browser has stored, so those are made the view's.
_KEEP_COLUMNS = """<script>
const storedItem = Storage.prototype.getItem;
Storage.prototype.getItem = function (key) {
  const stored = storedItem.call(this, key);
  const experiment = key.match(/-ExperimentPage-\\["(\\d+)"\\]-/)?.[1];
  const view = location.hash.match(/[?&]viewStateShareKey=([\\w-]+)/)?.[1];
  if (!experiment || !view) return stored;
  try {
    const request = new XMLHttpRequest();
    request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${experiment}`, false);
    request.send();
    const tags = JSON.parse(request.responseText).experiment.tags;
    const saved = tags.find((tag) => tag.key === `mlflow.sharedViewState.${view}`).value;
    const { selectedColumns, columnOrder, columnWidths } = JSON.parse(JSON.parse(saved).state);
    return JSON.stringify({ ...JSON.parse(stored), selectedColumns, columnOrder, columnWidths });
  } catch {
    return stored;  // a view that is gone, or that MLflow saved in its own compressed form
  }
};
</script>"""


def landing_page(store: Store) -> str:
    """Return the address of the runs of the experiment that was searched last."""
    with store.explaining("read"):
        tags = {found.experiment_id: found.tags for found in store.client.search_experiments()}
        latest = store.client.search_runs([*tags], "tags.`automl.role` = 'search'", max_results=1)
    experiment_id = latest[0].info.experiment_id if latest else "0"
    return pages.searches_page(experiment_id, tags.get(experiment_id, {}))


def existing_address(store: Store) -> str | None:
    """Return the address of the store's own web interface, if the store is a server."""
    is_server = store.uri.startswith(("http://", "https://"))
    return without_password(store.uri).rstrip("/") if is_server else None


def serve(store: Store, port: int | None, *, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` gets the address once a browser can open it."""
    index = import_server()
    artifacts = (store.file.parent / ARTIFACTS).as_uri() if store.file else ARTIFACTS
    registry_uri = (store.registry or store).uri
    settings = {
        **server_variables(store.uri, registry_uri, artifacts),
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_REGISTRY_URI": registry_uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with _listen(port) as listener, environment(**settings):
        # Without the app's start-up tasks, which look after MLflow's assistant and not runs.
        listening.run(_for_runs(server_app(), index), listener, on_ready)


def _for_runs(app: ASGIApp, index: Path) -> ASGIApp:
    """Wrap MLflow's app, so that it opens on model training and without its assistant.

    The assistant would look for language models to call as soon as a page opens.
    """
    head = f"{_FIRST_VISIT}{_KEEP_COLUMNS}</head>"
    page = index.read_text(encoding="utf-8").replace("</head>", head, 1)

    async def adapted(scope: Scope, receive: Receive, send: Send) -> None:
        handler = app
        if scope["path"] == "/":
            handler = HTMLResponse(page)
        elif "/mlflow/assistant/" in scope["path"]:
            handler = Response(status_code=404)
        await handler(scope, receive, send)

    return adapted


def _listen(port: int | None) -> socket.socket:
    if port is not None:
        return listening.listen(listening.LOOPBACK, port)
    try:
        return _listen(USUAL_PORT)
    except AutoMLError:
        return _listen(0)
