"""Forecasts the series that forecast_race.py has left in a folder, with one of the peers."""

import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd

LEVELS = [0.1, 0.5, 0.9]
# The medium preset, without its pretrained models.
MODELS = ("SeasonalNaive", "ETS", "Theta", "RecursiveTabular", "DirectTabular")
CHRONOS = "amazon/chronos-2"


def autogluon(past, future, folder, freq, horizon, season, budget, pretrained=False):
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    known = [name for name in future if name.startswith("x")]
    past, future = (
        TimeSeriesDataFrame.from_data_frame(rows, "id", "time") for rows in (past, future)
    )
    predictor = TimeSeriesPredictor(
        target="y",
        known_covariates_names=known,
        prediction_length=horizon,
        freq=freq,
        eval_metric="MASE",
        eval_metric_seasonal_period=season,
        quantile_levels=LEVELS,
        path=str(folder / "autogluon"),
    )
    models = {name: {} for name in MODELS} | (
        {"Chronos2": {"model_path": CHRONOS}} if pretrained else {}
    )
    predictor.fit(past, time_limit=budget, hyperparameters=models)
    rows = pd.DataFrame(predictor.predict(past, future[known] if known else None)).reset_index()
    return rows.rename(columns={"item_id": "id", "mean": "point"})


def statsforecast(past, future, folder, freq, horizon, season, budget):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoCES, AutoETS, DynamicOptimizedTheta, SeasonalNaive

    models = [kind(season_length=season) for kind in (AutoETS, AutoCES, DynamicOptimizedTheta)]
    forecaster = StatsForecast(models, freq, n_jobs=2, fallback_model=SeasonalNaive(season))
    recent = past.groupby("id").tail(2500)[["id", "time", "y"]]
    rows = forecaster.forecast(horizon, recent, id_col="id", time_col="time")
    point = rows.drop(columns=["id", "time"]).median(axis=1)
    return rows.assign(point=point, **dict.fromkeys(map(str, LEVELS), float("nan")))


def chronos(past, future, folder, freq, horizon, season, budget):
    from chronos import BaseChronosPipeline

    ahead = future.drop(columns="y") if future.shape[1] > 3 else None
    columns = {"id_column": "id", "timestamp_column": "time", "target": "y"}
    rows = BaseChronosPipeline.from_pretrained(CHRONOS).predict_df(
        past, ahead, prediction_length=horizon, quantile_levels=LEVELS, **columns
    )
    return rows.rename(columns={"predictions": "point"})


def main(name, folder, freq, *numbers):
    cells, started = pd.read_parquet(Path(folder, "cells.parquet")), time.monotonic()
    is_future = cells.pop("future")
    run = {
        "autogluon": autogluon,
        "autogluon+chronos": partial(autogluon, pretrained=True),
        "chronos": chronos,
        "statsforecast": statsforecast,
    }[name]
    rows = run(cells[~is_future], cells[is_future], Path(folder), freq, *map(int, numbers))
    rows.assign(seconds=time.monotonic() - started).to_parquet(Path(folder, "answers.parquet"))


if __name__ == "__main__":
    main(*sys.argv[1:])
