"""The forecasting families: methods for each series alone, and learners of all series together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from automl.families import catalog
from automl.families.family import Family
from automl.forecasting import local
from automl.runtime.task import Array

# A few windows say little of the next one. On the tuning tables, selection alone had 0.829 of
# seasonal naive's MASE, a plain mean of these families 0.809, and half of each 0.795.
PRIOR = ("lightgbm", "mlp", "ets")
PRIOR_SHARES = {1000: 0.1, 100: 0.25, 1: 0.5}  # by the number of series from which they apply


@dataclass(frozen=True, eq=False)
class ForecastFamily(Family):
    """It has either a `method`, or a supervised `learner` that is given lagged rows."""

    train: Any = field(default=None, repr=False)  # see `fitting`, which trains the learner
    method: Callable[..., Array] | None = None
    learner: Family | None = None
    tasks: tuple[str, ...] = field(default=("forecasting",), kw_only=True)
    time_growth: float = (
        0.01  # a study's rows are its windows, on which a fit's time hardly depends
    )

    subfolder = "forecasting"


def _on_lagged_rows(name: str, description: str) -> ForecastFamily:
    learner = catalog.FAMILIES[name]
    return ForecastFamily(
        name,
        f"{description}, on the lags of all series",
        kind=learner.kind,
        learner=learner,
        libraries=learner.libraries,
        warm_up=learner.warm_up,
        effort=("rows", 2),
    )


FAMILIES = {
    family.name: family
    for family in (
        ForecastFamily(
            "seasonal_naive",
            "The last cycle, or an average of several",
            kind="naive",
            method=local.seasonal_naive,
        ),
        ForecastFamily(
            "naive", "The last value, or an average of several", kind="naive", method=local.naive
        ),
        ForecastFamily(
            "ets", "Exponential smoothing with a damped trend", kind="smoother", method=local.ets
        ),
        ForecastFamily("theta", "The Theta method", kind="smoother", method=local.theta),
        ForecastFamily(
            "croston",
            "Croston's method for intermittent demand",
            kind="naive",
            method=local.croston,
        ),
        _on_lagged_rows("linear", "A linear model"),
        _on_lagged_rows("lightgbm", "LightGBM"),
        _on_lagged_rows("xgboost", "XGBoost"),
        _on_lagged_rows("mlp", "A multilayer perceptron"),
    )
}


def with_priors(families: Mapping[str, ForecastFamily], n_series: int) -> dict[str, ForecastFamily]:
    """Give three unlike families a part of every ensemble, which is larger with fewer series."""
    share = next(share for min_series, share in PRIOR_SHARES.items() if n_series >= min_series)
    return {
        name: replace(family, prior_weight=share / len(PRIOR)) if name in PRIOR else family
        for name, family in families.items()
    }
