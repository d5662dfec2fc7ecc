"""`automl search`: the main job."""

import json
import time
from typing import Any

import click

from automl.cli.options import tracking_uri_option


@click.command("search", short_help="Search for a model of a table, and register the winner.")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column to predict.")
@click.option(
    "--name", metavar="NAME", help="Of the experiment and the model.  [default: the file's stem]"
)
@click.option(
    "--task", type=click.Choice(["classification", "regression"]), help="[default: inferred]"
)
@click.option("--metric", metavar="M", help="[default: roc_auc, log_loss for multiclass, or rmse]")
@click.option(
    "--budget", metavar="TIME", help="Wall time of the whole command: 90s, 10m, 1h.  [default: 60s]"
)
@click.option(
    "--trials",
    type=int,
    metavar="N",
    help="Trials per study, in place of a budget. Repeats exactly.",
)
@click.option("--families", metavar="A,B", help="See `automl families`.  [default: all]")
@click.option(
    "--space", metavar="PATH", help="Your own search space: a YAML file, or a folder of them."
)
@click.option(
    "--ensemble/--no-ensemble", default=True, help="Whether the winner may blend several models."
)
@click.option(
    "--outer-folds", type=int, metavar="K", help="1 is a holdout.  [default: fits the budget]"
)
@click.option("--inner-folds", type=int, metavar="K", help="[default: one less, which shares fits]")
@click.option("--repeats", type=int, metavar="R", help="Times to repeat the outer folds.")
@click.option("--group", metavar="COL", help="Rows that share this value are never split apart.")
@click.option("--time", "time_column", metavar="COL", help="Models are only tested on later rows.")
@click.option("--weight", metavar="COL", help="Each row's weight in fits and scores.")
@click.option("--drop", metavar="COL", multiple=True, help="Leave a column out. Repeatable.")
@click.option(
    "--categorical", metavar="COL", multiple=True, help="Read a column as categories. Repeatable."
)
@click.option(
    "--positive", metavar="LABEL", help="[default: 1, true or yes, or else the rarer class]"
)
@click.option(
    "--missing", metavar="VALUE", multiple=True, help="A value that means missing. Repeatable."
)
@click.option(
    "--shape", metavar="AxB", help="Each row is an image (28x28, 32x32x3) or a sequence (50x4)."
)
@click.option(
    "--seed",
    type=int,
    default=0,
    metavar="S",
    show_default=True,
    help="Of the folds, samplers and fits.",
)
@click.option("--jobs", type=int, metavar="J", help="Worker processes.  [default: one per core]")
@tracking_uri_option
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(data: str, time_column: str | None, as_json: bool, **options: Any) -> None:
    """Tune models of DATA with nested cross-validation, log every trial to MLflow, and register
    the winner.

    DATA is a CSV, Excel, Parquet, JSON Lines or ARFF file, or example:NAME for a bundled table.

    \b
    Examples:
      automl search churn.csv --target churned --budget 5m
      automl search example:breast_cancer
    """
    started = time.monotonic()
    from automl.cli.progress import watching
    from automl.workflows.search import search

    with watching(started) as progress:
        result = search(data, time=time_column, progress=progress, started=started, **options)
    click.echo(json.dumps(result.to_dict()) if as_json else result)
