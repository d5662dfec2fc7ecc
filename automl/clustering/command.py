"""The options of `automl cluster`."""

from typing import Any

import click

from automl.workflows import options as shared


@click.command("cluster", short_help="Find the clusters in a table, and register the winner.")
@click.argument("data")
@shared.effort_options
@shared.reading_options
@shared.running_options
def command(**options: Any) -> Any:
    """Find how many clusters the rows of DATA form, if any, log every trial to MLflow, and
    register the winner, with which `automl predict` assigns rows.

    DATA is as for `automl search`. A bundled example:NAME comes without its target.

    \b
    Examples:
      automl cluster customers.csv --drop churned --name segments
      automl cluster example:wine --trials 40
    """
    from automl.clustering.api import cluster

    return cluster(**options)
