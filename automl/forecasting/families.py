"""The forecasting families: methods for each series alone, and learners of all series together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from automl.families import catalog
from automl.families.family import Family
from automl.forecasting import chronos, local
from automl.forecasting.model import Forecaster
from automl.runtime.task import Array
from automl.spaces.space import Params

# A few windows say little of the next one. On the tuning tables, selection alone had 0.829 of
# seasonal naive's MASE, a plain mean of these families 0.809, and half of each 0.795.
PRIOR = ("lightgbm", "mlp", "ets")
PRIOR_SHARES = {1000: 0.1, 100: 0.25, 1: 0.5}  # by the number of series from which they apply
# The interquartile mean of the members lets none of those stray. On the tuning tables it had 0.986
# of the plain mean's MASE. Beside a pretrained model it gained nothing.
TRIM = 0.25


@dataclass(frozen=True, eq=False)
class ForecastFamily(Family):
    """It has a `forecaster` that needs no fit, or a supervised `learner` of lagged rows."""

    train: Any = field(default=None, repr=False)  # see `fitting`, which trains the learner
    forecaster: Callable[[Params], Forecaster] | None = None
    learner: Family | None = None
    tasks: tuple[str, ...] = field(default=("forecasting",), kw_only=True)
    time_growth: float = 0.01  # a study's rows are windows, on which a fit's time hardly depends
    option: str = ""

    subfolder = "forecasting"

    @property
    def needs(self) -> str:
        return self.option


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


def _local(method: Callable[..., Array], kind: str, description: str) -> ForecastFamily:
    forecaster = partial(local.LocalForecaster, method)
    return ForecastFamily(method.__name__, description, kind=kind, forecaster=forecaster)


PRETRAINED = ForecastFamily(
    "chronos",
    "Chronos, a network that was pretrained on other series",
    forecaster=chronos.OutlookForecaster,
    libraries=chronos.LIBRARIES,
    prior_weight=0.45,  # 0.958 of its own MASE on the tuning tables, and 0.969 by selection alone
    option="pretrained",
)
FAMILIES = {
    family.name: family
    for family in (
        PRETRAINED,
        _local(local.seasonal_naive, "naive", "The last cycle, or an average of several"),
        _local(local.naive, "naive", "The last value, or an average of several"),
        _local(local.ets, "smoother", "Exponential smoothing with a damped trend"),
        _local(local.theta, "smoother", "The Theta method"),
        _local(local.croston, "naive", "Croston's method for intermittent demand"),
        _on_lagged_rows("linear", "A linear model"),
        _on_lagged_rows("lightgbm", "LightGBM"),
        _on_lagged_rows("xgboost", "XGBoost"),
        _on_lagged_rows("mlp", "A multilayer perceptron"),
    )
}


def with_priors(families: Mapping[str, ForecastFamily], n_series: int) -> dict[str, ForecastFamily]:
    """Give three unlike families a part of every ensemble, which is larger with fewer series."""
    share = next(share for min_series, share in PRIOR_SHARES.items() if n_series >= min_series)
    share *= 1 - sum(family.prior_weight for family in families.values())
    return {
        name: replace(family, prior_weight=share / len(PRIOR)) if name in PRIOR else family
        for name, family in families.items()
    }
