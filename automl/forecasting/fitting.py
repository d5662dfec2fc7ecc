"""What a worker does for one job: fit a forecaster at an origin, and forecast from it."""

import time
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from automl.execution.fitting import run_job
from automl.execution.jobs import (
    Config,
    Diagnostics,
    EvaluationRequest,
    Failure,
    Job,
    Outcome,
    attempt,
    derive_seed,
)
from automl.explain.permutation_importance import PermutationImportance
from automl.forecasting.backtest import Backtest
from automl.forecasting.families import ForecastFamily
from automl.forecasting.lags import GlobalForecaster, History, Lags, feature_groups
from automl.forecasting.model import Forecaster, floored
from automl.forecasting.panel import Panel
from automl.model_selection.dataset import Dataset
from automl.model_selection.splitters import RandomSplitter, Rows
from automl.runtime.regression import Regression
from automl.runtime.task import Array

LAG_PARAMETERS = frozenset(field.name for field in fields(Lags))
IMPORTANCE_ROWS = 300
MAX_TARGET = 20.0  # in a row's units; a series that wakes from zero would give any number
TAIL = 0.002  # of the scaled targets and of the weights, which is clipped at each end


@dataclass(frozen=True)
class Fitter:
    backtest: Backtest
    holidays: str | None

    def __call__(self, job: Job) -> list[Outcome] | Failure:
        return attempt(partial(self._outcomes, job))

    @cached_property
    def groups(self) -> list[str]:
        """What the features are made of. Importances are those of these groups."""
        return feature_groups(self.backtest.panel, self.holidays)

    def _outcomes(self, job: Job) -> list[Outcome]:
        """The requests of a job have the same training rows, and so the same origin."""
        backtest, test, started = self.backtest, job.requests[0].test, time.perf_counter()
        past = backtest.history_of(test.index) if test else backtest.panel
        forecaster, completeness, idle = self._fit(past, job)
        forecasts = floored(forecaster, past, backtest.horizon) if test else np.empty(0)
        outcome = Outcome(
            forecasts, 0, time.perf_counter() - started - idle, completeness=completeness
        )
        if not test:
            return [replace(outcome, member=forecaster)]  # type: ignore[arg-type]
        predictions = backtest.as_rows(test.index, forecasts)
        if not np.isfinite(predictions).all():
            raise FloatingPointError("the forecasts are not all finite")
        outcome = replace(outcome, predictions=predictions)
        is_asked = any(request.sample_size for request in job.requests)
        diagnostics = (
            self._diagnose(forecaster, past, test.index, predictions) if is_asked else None
        )
        return [
            replace(outcome, diagnostics=diagnostics if request.sample_size else None)
            for request in job.requests
        ]

    def _fit(self, past: Panel, job: Job) -> tuple[Forecaster, float, float]:
        """Return the forecaster, the share of its work that it had time for, and the seconds that
        went on importing and compiling."""
        family: ForecastFamily = job.config.learner
        params, started = job.config.params, time.perf_counter()
        if family.forecaster:
            return family.forecaster(params), 1.0, 0.0
        assert family.learner is not None
        chosen = {name: params.pop(name) for name in LAG_PARAMETERS & params.keys()}
        lags = Lags(**chosen, holidays=self.holidays)
        seed = derive_seed(job.seed, job.config, job.requests[0].train.key)
        data = self._lagged_rows(
            History(past, lags), params.pop("rows"), params.pop("memory"), seed
        )
        rule = family.learner.rounds
        rounds = params.pop("trees", rule.max_rounds if rule else 0)
        request = EvaluationRequest(Rows.of(np.arange(len(data))), None, rounds)
        limit = max(job.limit - (before := time.perf_counter()) + started, job.limit / 2)
        config = Config.of(family.learner, params)
        outcomes = run_job(data, replace(job, config=config, requests=(request,), limit=limit))
        if isinstance(outcomes, Failure):
            raise RuntimeError(outcomes.cause)
        [outcome] = outcomes
        assert outcome.member is not None
        limits = float(data.y.min()), float(data.y.max())
        idle = max(time.perf_counter() - before - outcome.seconds, 0.0)
        return GlobalForecaster(lags, outcome.member, limits), outcome.completeness, idle

    def _lagged_rows(self, history: History, max_rows: int, memory: float, seed: int) -> Dataset:
        """Draw targets and steps. A target's chance halves over `memory` of the history's span."""
        panel, horizon, metric = history.panel, self.backtest.horizon, self.backtest.metric
        rng, age = np.random.default_rng(seed), panel.periods - panel.first[panel.series]
        cells = np.flatnonzero(~np.isnan(panel.y) & (age > 0))
        if not len(cells):
            raise ValueError("no series has two values to learn from")
        before = panel.periods[cells].max() - panel.periods[cells]
        chances = np.minimum(age[cells], horizon) * 0.5 ** (before / (memory * before.max() + 1))
        cells = rng.choice(
            cells, min(max_rows, 2 * horizon * len(cells)), p=chances / chances.sum()
        )
        series, steps = panel.series[cells], rng.integers(0, np.minimum(age[cells], horizon)) + 1
        rows = history.rows(series, panel.periods[cells] - steps, steps)
        y = (history.encode(panel.y[cells], series) - rows.base) / rows.unit
        # What one unit of a row's scaled target costs by the metric.
        costs = history.decode(rows.base + 0.01 * rows.unit, series) - history.decode(
            rows.base, series
        )
        if metric.is_scaled:
            scales = panel.naive_errors(metric.power)
            costs /= np.where(scales > 0, scales, np.inf)[series]
        is_usable = np.isfinite(y) & (costs > 0)
        if not is_usable.any():
            raise ValueError("no series has changed, so there is nothing to learn from")
        y, costs = y.clip(-MAX_TARGET, MAX_TARGET), costs**metric.power
        y, costs = _clipped(y[is_usable]), _clipped(costs[is_usable])
        features, loss = rows.features.take(is_usable), self.backtest.data.loss
        groups = np.arange(len(y))
        return Dataset(
            features, y, Regression(), groups, costs, loss=loss, splitter=RandomSplitter()
        )

    def _diagnose(
        self, forecaster: Any, past: Panel, test: Array, predictions: Array
    ) -> Diagnostics:
        """Shuffle each group of features among some cells. A method without any is unmoved."""
        backtest, started = self.backtest, time.perf_counter()
        places = np.random.default_rng(0).permutation(len(test))[:IMPORTANCE_ROWS]
        layers = np.tile(predictions[places], (1 + len(self.groups), 1, 1))
        if isinstance(forecaster, GlobalForecaster):
            series, history = backtest.data.groups[test[places]], History(past, forecaster.lags)
            rows = history.rows(series, past.origins[series], backtest.steps[test[places]] + 1)
            for layer, group in zip(layers[1:], self.groups, strict=True):
                values, columns = rows.features.values.copy(), rows.groups.get(group, [])
                values[:, columns] = np.roll(values[:, columns], 1, axis=0)
                shuffled = forecaster.of_rows(
                    history, series, rows, replace(rows.features, values=values)
                )
                layer[:, 0] = (
                    np.maximum(shuffled, past.floors[series]) / backtest.units[test[places]]
                )
        groups = list(np.arange(len(self.groups))[:, None])
        importance = PermutationImportance(test[places], groups, layers)
        return Diagnostics(importance, time.perf_counter() - started)


def _clipped(values: Array) -> Array:
    return np.asarray(values.clip(*np.quantile(values, [TAIL, 1 - TAIL])))
