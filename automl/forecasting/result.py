"""What a forecast returns, and its summary in plain words."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import optuna
import pandas as pd

from automl.forecasting.model import ForecastModel
from automl.model_selection.intervals import Estimate
from automl.report.result import Result, gate_lines, next_steps, trial_lines, warning_lines
from automl.text import count_of, interval_text, number


@dataclass(frozen=True)
class Member:
    family: str
    weight: float
    params: dict[str, Any]


@dataclass(frozen=True, repr=False, kw_only=True)
class ForecastResult(Result):
    """What `automl.forecast` returns. Printing it gives the summary of the command.

    Attributes
    ----------
    forecast, history : DataFrame or None
        The forecast of every series, made when it is first read, and the rows that it follows.
        None if a `known` column has no future values in the data.
    estimate : Estimate
        The score on the outer windows: its `value`, their own `folds`, and the 95% interval `low`
        to `high` for the next window's score.
    baseline : float
        The score of the seasonal naive forecast on the same windows.
    scores : dict of str to float
        Every metric on those windows.
    quantiles : list of float
        The quantiles that are forecast.
    coverage : float
        The share of the outer windows' values that lay between the lowest and the highest.
    origins : list of str
        The times from which the outer windows were forecast.
    task, metric, frequency : str
        Always "forecasting", what the scores measure, and the series' period in words.
    rows, n_series, horizon : int
        How many rows and series there are, and how many steps are forecast.
    members : list of Member
        The winner's parts, each with its `family`, `weight` and `params`.
    families : dict of str to float
        Each family's best selection score in the final study, the best first.
    advice : list of str
        What the summary says could be done better.
    output : str or None
        The file or the table that the forecast was written to.
    backtest : DataFrame
        The outer windows' forecasts beside the truth.
    plots, importances
        As in `automl.SearchResult`. The importances are those of groups of features, such as lags.
    model : ForecastModel
        The registered model, whose `predict` takes a DataFrame of history.
    trials, stopped, notes, warnings, seconds, leaderboard, studies
        As in `automl.SearchResult`.
    name, version, model_uri, promoted, champion_version, gate, run_id, tracking_uri, registry_uri
        As in `automl.SearchResult`.
    """

    n_series: int
    frequency: str
    horizon: int
    origins: list[str]
    estimate: Estimate
    baseline: float
    scores: dict[str, float]
    quantiles: list[float]
    coverage: float
    members: list[Member]
    families: dict[str, float]
    stopped: str
    advice: list[str]
    output: str | None
    history: pd.DataFrame | None = field(compare=False)
    backtest: pd.DataFrame = field(compare=False)
    leaderboard: pd.DataFrame = field(compare=False)
    model: ForecastModel = field(compare=False)
    studies: dict[str, optuna.Study] = field(compare=False)

    @cached_property
    def forecast(self) -> pd.DataFrame | None:
        return None if self.history is None else self.model.predict(self.history)

    @property
    def headline(self) -> str:
        found = self.estimate
        interval = interval_text(found.low, found.high)
        return f"{self.metric} {number(found.value)} ({interval}), by nested backtest"

    @property
    def shares(self) -> dict[str, float]:
        """Each family's weight in the winner, the heaviest first."""
        shares: dict[str, float] = defaultdict(float)
        for member in self.members:
            shares[member.family] += member.weight
        return dict(sorted(shares.items(), key=lambda share: -share[1]))

    @property
    def verdict(self) -> str:
        """How the estimate compares with the baseline, to follow "Its error is"."""
        gain = 1 - self.estimate.value / self.baseline if self.baseline else -self.estimate.value
        if abs(gain) < 0.005:
            return "about the same as"
        return f"{gain:.0%} below" if gain > 0 else f"{-gain:.0%} above"

    def _sections(self) -> Iterable[Callable[[Any], Iterator[str]]]:
        return _score_lines, _family_lines, _remark_lines, next_steps


def _score_lines(result: ForecastResult) -> Iterator[str]:
    windows = f"{count_of(len(result.origins), 'window')} of {count_of(result.horizon, 'step')}"
    yield f"Estimate   {result.headline}"
    yield f"           on {windows} that the search never saw; the interval is for the next one"
    baseline = f"{number(result.baseline)}, by seasonal naive"
    yield f"Baseline   {baseline}. The model's error is {result.verdict} that."
    if len(levels := result.quantiles) > 1:
        yield (
            f"Quantiles  {levels[0]} to {levels[-1]} held {result.coverage:.0%} of those values, "
            f"and aim at {levels[-1] - levels[0]:.0%}"
        )
    yield "Winner     " + ", ".join(f"{name} {share:.0%}" for name, share in result.shares.items())
    yield from trial_lines(result.trials, result.seconds["total"])
    if result.output:
        yield f"Forecast   {result.n_series:,} series, in {result.output}"


def _family_lines(result: ForecastResult) -> Iterator[str]:
    yield "Best of each family, by its selection score, which is optimistic"
    yield from (f"  {family:<16}{number(score)}" for family, score in result.families.items())


def _remark_lines(result: ForecastResult) -> Iterator[str]:
    yield from warning_lines(result)
    yield from gate_lines(result.gate)
    yield from result.advice
