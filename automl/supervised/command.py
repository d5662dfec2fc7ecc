"""The options of `automl search`."""

from typing import Any

import click

from automl.workflows import options as shared


@click.command("search", short_help="Search for a model of a table, and register the winner.")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column to predict.")
@click.option(
    "--task", type=click.Choice(["classification", "regression"]), help="[default: inferred]"
)
@click.option(
    "--metric",
    metavar="M",
    help="A name, or module:function.  [default: roc_auc, log_loss for multiclass, or rmse]",
)
@shared.effort_options
@click.option(
    "--monotone",
    metavar="COL:+",
    multiple=True,
    help="Predictions never fall as COL rises, or with COL:- never rise. Repeatable.",
)
@click.option(
    "--competitor",
    metavar="MODULE:OBJECT",
    multiple=True,
    help="Score your own scikit-learn estimator on the same folds. Repeatable.",
)
@click.option(
    "--ensemble/--no-ensemble", default=True, help="Whether the winner may blend several models."
)
@click.option(
    "--simplest", is_flag=True, help="Take the simplest model within a standard error of the best."
)
@click.option(
    "--max-latency", metavar="2ms", help="The longest that one row's prediction may take."
)
@click.option("--portable", is_flag=True, help="Keep to what can be exported to ONNX.")
@click.option("--folds", metavar="COL", help="Each value of this column is an outer fold.")
@click.option(
    "--outer-folds", type=int, metavar="K", help="1 is a holdout.  [default: fits the budget]"
)
@click.option("--inner-folds", type=int, metavar="K", help="[default: one less, which shares fits]")
@click.option("--repeats", type=int, metavar="R", help="Times to repeat the outer folds.")
@click.option("--group", metavar="COL", help="Rows that share this value are never split apart.")
@click.option("--time", metavar="COL", help="Models are only tested on later rows.")
@click.option("--weight", metavar="COL", help="Each row's weight in fits and scores.")
@click.option(
    "--exposure", metavar="COL", help="Predict in proportion to this, such as years insured."
)
@click.option("--quantiles", metavar="0.1,0.9", help="Predict these quantiles, by pinball loss.")
@click.option(
    "--test", metavar="FILE", help="Rows to score once, which take no part in any choice."
)
@click.option(
    "--test-query", metavar="SQL", help="Those rows, from the database of --test or else of DATA."
)
@shared.slice_option
@click.option(
    "--positive", metavar="LABEL", help="[default: 1, true or yes, or else the rarer class]"
)
@click.option(
    "--cost", metavar="fn=A,fp=B", help="Decide by what each mistake costs, and minimise that."
)
@click.option("--min-precision", type=float, metavar="P", help="Find most, at this precision.")
@click.option("--min-recall", type=float, metavar="R", help="Flag fewest, at this recall.")
@click.option(
    "--threshold", type=float, metavar="T", help="Flag from this probability.  [default: chosen]"
)
@click.option("--top", metavar="N|P%", help="Flag so many of these rows, with the best precision.")
@click.option(
    "--shape", metavar="AxB", help="Each row is an image (28x28, 32x32x3) or a sequence (50x4)."
)
@click.option(
    "--embeddings",
    metavar="MODEL",
    help="Read free text with this sentence model: a folder, or a Hugging Face name to download.",
)
@shared.reading_options
@shared.running_options
def command(competitor: tuple[str, ...], **options: Any) -> Any:
    """Tune models of DATA with nested cross-validation, log every trial to MLflow, and register
    the winner.

    DATA is a file such as CSV, Excel or Parquet, a folder, a quoted glob, an s3:// URL, or
    example:NAME for a bundled table.
    If a search is interrupted, the same command resumes it.

    \b
    Examples:
      automl search churn.csv --target churned --budget 5m
      automl search example:breast_cancer
      automl search --config churn.yaml
    """
    from automl.supervised.api import search

    return search(competitors=competitor, **options)
