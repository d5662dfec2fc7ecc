"""`automl ui`: browse the store in MLflow's web interface."""

import contextlib

import click

from automl.workflows.options import tracking_uri_option


@click.command("ui", short_help="Browse searches, trials and models in MLflow.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The port to listen on; 0 takes any free one.  [default: 5000, or any if that is busy]",
)
@tracking_uri_option
def command(port: int | None, tracking_uri: str | None) -> None:
    """Browse searches, trials, plots and models in MLflow, on this machine only.

    \b
    Example:
      automl ui --port 8080
    """
    from automl.serving import mlflow_ui
    from automl.tracking.store import open_store

    store = open_store(tracking_uri, create=False)
    page = mlflow_ui.landing_page(store)
    if address := mlflow_ui.existing_address(store):
        click.echo(f"This store has a web interface of its own. Open {address}/{page}")
        return

    def announce(address: str) -> None:
        click.echo(f"Open {address}/{page}")
        click.echo("Press Ctrl-C to stop.", err=True)

    with contextlib.suppress(KeyboardInterrupt):
        mlflow_ui.serve(store, port, on_ready=announce)
