"""The options of `automl forecast`."""

from typing import Any

import click

from automl.workflows import options as shared


@click.command("forecast", short_help="Forecast one series or many, and register the winner.")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column to forecast.")
@click.option("--time", metavar="COL", help="The column of dates, or of numbered periods.")
@click.option("--horizon", type=int, metavar="H", help="How many periods ahead to forecast.")
@click.option(
    "--series", metavar="COL", multiple=True, help="A column that tells series apart. Repeatable."
)
@click.option(
    "--known", metavar="COL", multiple=True, help="A column that is known ahead. Repeatable."
)
@click.option("--freq", metavar="F", help="15min, h, D, B, W, M, Q or Y.  [default: inferred]")
@click.option(
    "--gaps",
    type=click.Choice(["unknown", "zero"]),
    help="What a missing row means.  [default: unknown]",
)
@click.option("--holidays", metavar="COUNTRY", help="Add this country's calendar, such as US.")
@click.option("--pretrained", metavar="MODEL", help="Add Chronos: a folder, or amazon/chronos-2.")
@click.option("--quantiles", metavar="0.1,0.9", help="To forecast.  [default: 0.1,0.5,0.9]")
@click.option(
    "--metric", metavar="M", help="mase, rmsse, wape, rmse, mae or pinball.  [default: mase]"
)
@click.option("--output", metavar="FILE|URL", help="Write the forecast that follows DATA here.")
@shared.output_table_option
@shared.effort_options
@shared.reading_options
@shared.running_options
def command(**options: Any) -> Any:
    """Tune forecasters of DATA with a nested backtest, log every trial to MLflow, and register the
    winner, with which `automl predict` forecasts from newer history.

    DATA has a row for each series and time. Rows after a series' last target are its future, and
    carry the --known columns.

    \b
    Example:
      automl forecast sales.csv --target units --time week --series store --horizon 8
    """
    from automl.forecasting.api import forecast

    return forecast(**options)
