"""`automl export`."""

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
    from automl.runtime.names import listing
    from automl.serving.export import check_is_free, export_model
    from automl.tracking.store import open_store

    folder = folder.expanduser()
    check_is_free(folder)
    store = open_store(tracking_uri, create=False)
    export = export_model(store, model, folder, with_training_rows=with_training_rows)
    if export.rows_kept_by:
        rows = (
            f"It holds training rows, kept by {' and '.join(export.rows_kept_by)}. They are "
            "encoded but recoverable, so share it only with those who may see the data."
        )
    elif export.keeps_single_rows:
        rows = (
            "It was made by automl 0.1.0, so it may give back the target of a row with a level or "
            "a word of its own, and a forest in it holds every row's weight. Search again before "
            "you share it with those who may not see the data."
        )
    else:
        rows = (
            "It holds no training rows. It does hold column names, labels, quantiles, extremes and "
            "split points, and each level or word of two rows or more (names too, if a column has "
            "them) with what the target is like for it. A tree's leaf may rest "
            "on one row, so whoever knows a row's other columns may learn its target."
        )
    if export.rare_levels_in:
        rows += (
            " An earlier release made it, so it names even the levels of one row, in "
            f"{listing(export.rare_levels_in)}. A new search stores none of those."
        )
    lines = (
        f"Exported {export.uri} to {folder}.",
        rows,
        f"To use it, install {folder / 'requirements.txt'}, and in Python:",
        f"  mlflow.pyfunc.load_model({str(folder)!r}).predict(frame)",
        f"To serve it, build its Dockerfile, or install {folder / 'requirements-server.txt'} and:",
        f"  python {shlex.quote(str(folder))}",
    )
    click.echo("\n".join(map(printable, lines)))
