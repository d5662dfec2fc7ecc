"""`automl predict`."""

from typing import Any

import click

from automl.cli.config import config_option, without_overruled
from automl.messages import for_command
from automl.text import count_of, printable
from automl.workflows.options import (
    delimiter_option,
    encoding_option,
    output_table_option,
    query_option,
    threshold_option,
    tracking_uri_option,
)


@click.command("predict", short_help="Predict the rows of a table with a registered model.")
@click.argument("model")
@click.argument("data")
@query_option
@click.option(
    "--output",
    "-o",
    metavar="FILE|URL",
    help="Write a .csv, .tsv, .xlsx, .jsonl or .parquet file, or to a database, instead of "
    "printing CSV.",
)
@output_table_option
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
@click.option(
    "--explain-decision",
    is_flag=True,
    help="As --explain, but list only the reasons that speak for the predicted class.",
)
@threshold_option
@click.option(
    "--top",
    metavar="N|P%",
    help="Of two classes, flag exactly so many rows, the likeliest. Of tied rows, the first.",
)
@encoding_option
@delimiter_option
@config_option
@tracking_uri_option
def command(
    model: str,
    data: str,
    tracking_uri: str | None,
    **options: Any,
) -> None:
    """Predict each row of DATA with MODEL.

    MODEL is a name, which means its champion, or a URI such as models:/churn/2. DATA is as for
    `automl search`, with the columns that the model learned from, in any order.
    It may be larger than memory. The output appears once the last row is predicted, or not at all.

    \b
    Examples:
      automl predict churn customers.csv --keep customer_id --output scores.csv
      automl predict churn sqlite:///shop.db --query 'SELECT * FROM customers' \\
        --keep customer_id --output sqlite:///shop.db --output-table scores
    """
    from automl.cli.printing import print_whole
    from automl.data.destinations import destination_of
    from automl.data.queries import source_for
    from automl.serving.loading import load_registered
    from automl.workflows.predict import predict_chunks

    options = without_overruled(options)
    source = source_for(data, options.pop("query"))
    if output := destination_of(options.pop("output"), options.pop("output_table"), source):
        output.check()
    predictions = predict_chunks(
        load_registered(model, tracking_uri),
        source,
        on_note=lambda note: click.echo(printable(for_command(note)), err=True),
        **options,
    )
    written = output.write(predictions) if output else print_whole(predictions)
    if written.guarded:
        click.echo(
            f"Put an apostrophe before {count_of(written.guarded, 'cell')} that a spreadsheet "
            "could run as a formula. For exact text, end --output in .xlsx, .jsonl or .parquet.",
            err=True,
        )
    if output:
        click.echo(f"Wrote {written.rows:,} predictions to {output}.", err=True)
