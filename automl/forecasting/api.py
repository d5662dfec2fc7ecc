"""Search for a forecaster of some series, record every trial, and register the winner."""

import os
from collections.abc import Hashable, Iterable

from automl.arguments import check_arguments
from automl.data.destinations import destination_of
from automl.data.queries import source_for
from automl.data.sources import Data
from automl.forecasting.result import ForecastResult
from automl.forecasting.search import ForecastSearch
from automl.workflows.life_cycle import run_search
from automl.workflows.problem import Progress


def forecast(
    data: Data,
    target: Hashable | None = None,
    *,
    query: str | None = None,
    time: Hashable | None = None,
    horizon: int | None = None,
    series: Hashable | Iterable[Hashable] = (),
    known: Hashable | Iterable[Hashable] = (),
    freq: str | None = None,
    gaps: str = "unknown",
    holidays: str | None = None,
    pretrained: str | os.PathLike[str] | None = None,
    quantiles: str | float | Iterable[float] | None = None,
    metric: str = "mase",
    output: str | os.PathLike[str] | None = None,
    output_table: str | None = None,
    name: str | None = None,
    budget: str | float | None = None,
    trials: int | None = None,
    extend: bool = False,
    families: str | Iterable[str] = (),
    space: str | os.PathLike[str] | None = None,
    drop: Hashable | Iterable[Hashable] = (),
    categorical: Hashable | Iterable[Hashable] = (),
    missing: object = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    tracking_uri: str | None = None,
    progress: Progress | None = None,
    started: float | None = None,
) -> ForecastResult:
    """Search for a forecaster of `target`, log every trial to MLflow, and register the winner.

    Each of the latest windows is forecast by the winner of a study that never saw it, which gives
    the estimate. If a search is interrupted, the same call resumes it.

    Parameters
    ----------
    data : DataFrame, str, path or Source
        A row for each series and time, in any order. Rows after a series' last target value are
        its future.
    query : str, optional
        The SQL that gives the rows, where `data` is a database's URL.
    target, time : column name
        The numbers to forecast, and their dates or numbered periods.
    horizon : int
        How many periods ahead to forecast.
    series : column name or list of them, default=()
        The columns that tell the series apart. Without any, the table is one series.
    known : column name or list of them, default=()
        The columns whose future values are known, such as planned prices. Every other column is
        used only up to the origin.
    freq : str, optional
        The period, such as "15min", "h", "D", "B" for weekdays, "W", "M", "Q" or "Y". By default
        it is inferred.
    gaps : {"unknown", "zero"}, default="unknown"
        What the target is at a time that has no row.
    holidays : str, optional
        The country whose public holidays are features, such as "US", or "ES-MD" with a region.
    pretrained : str or path, optional
        A Chronos model to add: a folder, or a name on the Hugging Face Hub such as
        "amazon/chronos-2". It needs the extra `pretrained`.
    quantiles : float or list of float, default=[0.1, 0.5, 0.9]
        The quantiles to forecast.
    metric : {"mase", "rmsse", "wape", "rmse", "mae", "pinball"}, default="mase"
        The score to minimise.
    output : str or path, optional
        A file to write the forecast to, or a database's URL.
    output_table : str, optional
        The table to write in that database. Only one that automl wrote is replaced.
    name, budget, trials, extend, families, space, seed : optional
        What to call it, and how long and where to search, as in `automl.search`.
    drop, categorical, missing, encoding, delimiter : optional
        How to read the table, as in `automl.search`.
    jobs, cluster, tracking_uri, progress, started : optional
        Where to fit and to log, and how to follow that, as in `automl.search`.

    Returns
    -------
    ForecastResult
        The forecast, the estimate and the registered model.

    Raises
    ------
    AutoMLError
        If the data or the options allow no search, or if no trial succeeds.

    Examples
    --------
    >>> months = pd.date_range("2020-01-01", periods=48, freq="MS")
    >>> sales = pd.DataFrame({"month": months, "units": 100 + 10 * (months.month == 12)})
    >>> result = automl.forecast(sales, "units", time="month", horizon=3, metric="mae", trials=2)
    >>> result.forecast["prediction"].round().tolist()
    [100.0, 100.0, 100.0]
    """
    check_arguments(forecast, locals())
    options = dict(locals())
    source = source_for(options.pop("data"), options.pop("query"))
    options["output"] = destination_of(output, options.pop("output_table"), source)
    return run_search(ForecastSearch, source, **options)
