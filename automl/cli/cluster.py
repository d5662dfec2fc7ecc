"""`automl cluster`: find groups of rows in a table without a target."""

import json
import time
from typing import Any

import click

from automl.cli import options as shared
from automl.messages import for_command


@click.command("cluster", short_help="Find the clusters in a table, and register the winner.")
@click.argument("data")
@shared.name_option
@shared.budget_option
@shared.trials_option
@click.option(
    "--families",
    metavar="A,B",
    help="Of kmeans, gaussian_mixture, hierarchical and density.  [default: all]",
)
@shared.space_option
@shared.drop_option
@shared.categorical_option
@shared.missing_option
@shared.encoding_option
@shared.delimiter_option
@shared.seed_option
@shared.jobs_option
@shared.cluster_option
@shared.tracking_uri_option
@shared.json_option
def command(data: str, as_json: bool, **options: Any) -> None:
    """Find how many clusters the rows of DATA form, if any, log every trial to MLflow, and
    register the winner, with which `automl predict` assigns rows.

    DATA is a file, or example:NAME for a bundled table without its target.

    \b
    Examples:
      automl cluster customers.csv --drop churned --name segments
      automl cluster example:wine --trials 40
    """
    started = time.monotonic()
    from automl.execution.processes import start_early

    if not options["cluster"]:
        start_early("automl.clustering.objective")
    from automl.cli.cluster_progress import ProgressPrinter
    from automl.cli.progress import ticking
    from automl.workflows.cluster import cluster

    with ticking(started) as ticker:
        result = cluster(data, progress=ProgressPrinter(ticker), started=started, **options)
    click.echo(json.dumps(result.to_dict()) if as_json else result.summary(for_command))
