"""`automl export`: write a registered model to a folder that stands alone."""

import shlex
from pathlib import Path

import click

from automl.text import printable
from automl.workflows.options import tracking_uri_option


@click.command("export", short_help="Write a registered model to a folder that stands alone.")
@click.argument("model")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--with-training-rows",
    is_flag=True,
    help="Export the model even if it holds training rows, as neighbour and kernel models do.",
)
@tracking_uri_option
def command(model: str, folder: Path, with_training_rows: bool, tracking_uri: str | None) -> None:
    """Write MODEL to the new folder DIR, as an MLflow model that needs no automl and no store.

    MODEL is a name, which means its champion, or a URI such as models:/churn/2. A model that
    holds training rows is refused, unless you pass --with-training-rows.

    \b
    Example:
      automl export churn churn-model
    """
    from automl.serving.export import check_is_free, describe_held_rows, export_model
    from automl.tracking.store import open_store

    folder = folder.expanduser()
    check_is_free(folder)
    store = open_store(tracking_uri, create=False)
    exported = export_model(store, model, folder, with_training_rows=with_training_rows)
    lines = (
        f"Exported {exported.uri} to {folder}.",
        describe_held_rows(exported),
        f"To use it, install {folder / 'requirements.txt'}, and in Python:",
        f"  mlflow.pyfunc.load_model({str(folder)!r}).predict(frame)",
        f"To serve it, build its Dockerfile, or install {folder / 'requirements-server.txt'} and:",
        f"  python {shlex.quote(str(folder))}",
    )
    click.echo("\n".join(map(printable, lines)))
