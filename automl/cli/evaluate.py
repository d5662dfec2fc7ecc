"""`automl evaluate`: tell whether new rows still suit a model."""

import json
from typing import Any

import click

from automl.cli.config import config_option, without_overruled
from automl.messages import for_command
from automl.workflows import options as shared

RETRAIN = 3


@click.command("evaluate", short_help="Check new rows for drift, and say whether to retrain.")
@click.argument("model")
@click.argument("data")
@shared.query_option
@click.option("--metric", metavar="MODULE:NAME", help="Your own metric, if the search had one.")
@shared.slice_option
@shared.encoding_option
@shared.delimiter_option
@config_option
@shared.json_option
@shared.tracking_uri_option
def command(model: str, data: str, as_json: bool, **options: Any) -> None:
    """Compare the rows of DATA with those that MODEL learned from, and log the result.

    Each column is checked for shifted values, missing values and unseen categories. If DATA has
    the target column, the score is set beside the interval that the search promised, and broken
    down by the columns of --slice, or else by those that the search was given.

    MODEL is a name, which means its champion, or a URI such as models:/churn/2. The exit code
    is 3 when it is time to retrain, and 0 when it is not.

    \b
    Example:
      automl evaluate churn march.csv
    """
    from automl.workflows.evaluate import evaluate

    result = evaluate(model, data, **without_overruled(options))
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else result.summary(for_command))
    if result.retrain:
        raise click.exceptions.Exit(RETRAIN)
