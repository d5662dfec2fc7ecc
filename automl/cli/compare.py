"""`automl compare`: tell which of two versions is better."""

import json

import click

from automl.cli.config import config_option, without_overruled
from automl.messages import for_command
from automl.workflows.options import (
    delimiter_option,
    encoding_option,
    json_option,
    query_option,
    tracking_uri_option,
)


@click.command("compare", short_help="Score two versions on the same rows.")
@click.argument("first")
@click.argument("second")
@click.argument("data", required=False)
@query_option
@click.option("--metric", metavar="M", help="[default: that of SECOND]")
@encoding_option
@delimiter_option
@config_option
@json_option
@tracking_uri_option
def command(
    first: str, second: str, data: str | None, as_json: bool, **options: str | None
) -> None:
    """Say how much better SECOND scores than FIRST, on rows that neither learned from.

    This is the gate's comparison, and it promotes neither. Each version is a name, which means its
    champion, or a URI such as models:/churn/2. DATA holds labelled rows, new or old. Without it,
    the two searches' outer folds are used.

    \b
    Examples:
      automl compare models:/churn/1 models:/churn/3
      automl compare churn models:/churn@challenger march.csv
    """
    from automl.supervised.gate.compare import compare

    result = compare(first, second, data, **without_overruled(options))
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else result.summary(for_command))
