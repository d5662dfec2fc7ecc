"""`automl predict`."""

from pathlib import Path
from typing import Any

import click

from automl.messages import for_command
from automl.text import count_of, printable
from automl.workflows.options import (
    delimiter_option,
    encoding_option,
    threshold_option,
    tracking_uri_option,
)


@click.command("predict", short_help="Predict the rows of a file with a registered model.")
@click.argument("model")
@click.argument("data")
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write a .csv, .tsv, .xlsx, .jsonl or .parquet file instead of printing CSV.",
)
@click.option(
    "--keep",
    multiple=True,
    metavar="COL",
    help="Copy this column, such as an id, to the output. May be repeated.",
)
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="LEVEL",
    help="For regression, add a prediction interval that covers this share of rows, such as 0.9.",
)
@click.option(
    "--explain",
    is_flag=True,
    help="Add each row's main reasons: the column, its value, and its effect on the prediction.",
)
@threshold_option
@click.option(
    "--top",
    metavar="N|P%",
    help="Of two classes, flag exactly so many rows, the likeliest. Of tied rows, the first.",
)
@encoding_option
@delimiter_option
@tracking_uri_option
def command(
    model: str,
    data: str,
    output: Path | None,
    tracking_uri: str | None,
    **options: Any,
) -> None:
    """Predict each row of DATA with MODEL.

    MODEL is a name, which means its champion, or a URI such as models:/churn/2. DATA is a file
    with the columns that the model learned from, in any order, or example:NAME. It may be
    larger than memory. The output appears once the last row is predicted, or not at all.

    \b
    Example:
      automl predict churn customers.csv --keep customer_id --output scores.csv
    """
    from automl.cli.printing import print_whole
    from automl.data.writing import check_destination, write_file
    from automl.serving.loading import load_registered
    from automl.workflows.predict import predict_chunks

    if output:
        output = output.expanduser()
        check_destination(output, data)
    predictions = predict_chunks(
        load_registered(model, tracking_uri),
        data,
        on_note=lambda note: click.echo(printable(for_command(note)), err=True),
        **options,
    )
    written = write_file(predictions, output) if output else print_whole(predictions)
    if written.guarded:
        click.echo(
            f"Put an apostrophe before {count_of(written.guarded, 'cell')} that a spreadsheet "
            "could run as a formula. For exact text, end --output in .xlsx, .jsonl or .parquet.",
            err=True,
        )
    if output:
        click.echo(f"Wrote {written.rows:,} predictions to {output}.", err=True)
