"""`automl export`: write a registered model to a folder or an ONNX file that stands alone."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from automl.text import printable
from automl.workflows.options import tracking_uri_option


@click.command("export", short_help="Write a registered model to a folder, or to an ONNX file.")
@click.argument("model")
@click.argument("path", metavar="DIR|FILE.onnx", type=click.Path(path_type=Path))
@click.option(
    "--with-training-rows",
    is_flag=True,
    help="Export the model even if it holds training rows, as neighbour and kernel models do.",
)
@tracking_uri_option
def command(model: str, path: Path, with_training_rows: bool, tracking_uri: str | None) -> None:
    """Write MODEL to a new folder or file that needs no automl and no store.

    A folder gets an MLflow model and its server. A file that ends in .onnx is for ONNX Runtime in
    any language, and a search with --portable gives a model that can be written so.

    MODEL is a name, which means its champion, or a URI such as models:/churn/2. A model that
    holds training rows is refused, unless you pass --with-training-rows.

    \b
    Examples:
      automl export churn churn-model
      automl export churn churn.onnx
    """
    from automl.onnx_export.writing import is_onnx
    from automl.serving.export import describe_held_rows, export

    path = path.expanduser()
    exported = export(model, path, with_training_rows=with_training_rows, tracking_uri=tracking_uri)
    lines = (
        f"Exported {exported.uri} to {path}.",
        describe_held_rows(exported),
        *(_using_onnx() if is_onnx(path) else _using_folder(path)),
    )
    click.echo("\n".join(map(printable, lines)))


def _using_onnx() -> Iterator[str]:
    yield "It agreed with the model on made-up rows with gaps and unknown levels."
    yield "Give ONNX Runtime a vector for each column: strings for a category, or else float64."
    yield "A date is days since 1970, and a missing cell is NaN or an empty string."


def _using_folder(folder: Path) -> Iterator[str]:
    yield f"To use it, install {folder / 'requirements.txt'}, and in Python:"
    yield f"  mlflow.pyfunc.load_model({str(folder)!r}).predict(frame)"
    yield f"To serve it, build its Dockerfile, or install {folder / 'requirements-server.txt'} and:"
    yield f"  python {shlex.quote(str(folder))}"
