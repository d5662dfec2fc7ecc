"""Does the estimate's interval cover the next window's score? The panels are simulated.

Their number of series, trend, noise and shared shocks all vary. Each search has a few trials of the
local methods, runs in this process, and logs nothing.
"""

import click
import numpy as np
import pandas as pd

from automl.execution.fit_cache import InlineExecutor
from automl.forecasting.metrics import coverage
from automl.forecasting.search import ForecastSearch
from automl.forecasting.settings import ForecastSettings
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.optuna_records import quiet_optuna

HORIZON = 6


def simulated(rng):
    series, length = rng.choice([1, 5, 30, 150]), rng.choice([60, 100, 160]) + HORIZON
    steps, each = np.arange(length), (series, 1)
    season = rng.uniform(0, 0.3, each) * np.sin(steps * np.pi / 6 + rng.uniform(0, 7, each))
    walks = rng.uniform(0, 0.04) * rng.normal(size=(series, length)).cumsum(axis=1)
    shared = rng.choice([0, 0.03]) * rng.normal(size=length).cumsum()
    noise = rng.uniform(0.02, 0.15) * rng.standard_t(5, (series, length))
    trend = rng.choice([0, 0.004]) * steps
    y = np.exp(rng.normal(4, 1, each) + season + walks + shared + noise + trend)
    months = pd.date_range("2000-01-01", periods=length, freq="MS")
    return pd.DataFrame(y, columns=months).stack().rename_axis(["id", "t"]).reset_index(name="y")


def run(seed):
    frame = simulated(np.random.default_rng(seed))
    options = {"target": "y", "time": "t", "series": "id", "horizon": HORIZON, "trials": 3}
    past = frame[frame["t"] < frame["t"].unique()[-HORIZON]]
    search = ForecastSearch(
        past, ForecastSettings.of(**options, families="seasonal_naive,ets,theta")
    )
    findings = search.run(InlineExecutor(search.work), Checkpoint(), lambda *_: None)
    model, found = findings.model, findings.estimate
    [window] = model.backtest(model.layout.panel(frame), [model.trained_until])
    score, (inside, scored) = search.backtest.metric.score(window), coverage([window]).sum(axis=1)
    return {
        "series": len(window.truth),
        "covered": found.low <= score <= found.high,
        "high over low": found.high / found.low,
        "score over estimate": score / found.value,
        "inside the quantiles": inside / scored,
    }


@click.command(help=__doc__)
@click.option("--panels", default=100)
@click.option("--first-seed", default=0)
def main(panels, first_seed):
    with quiet_optuna():
        found = pd.DataFrame(map(run, range(first_seed, first_seed + panels)))
    click.echo(found.groupby("series").mean().round(3).to_string())
    click.echo(found.drop(columns="series").mean().round(3).to_string())


if __name__ == "__main__":
    main()
