"""A search for a forecaster: a nested backtest, run by the studies that tune any predictor."""

from dataclasses import replace
from time import monotonic
from typing import Any

from loky import cpu_count

from automl.data.sources import Data
from automl.execution.fit_cache import Executor
from automl.execution.workers import count_workers
from automl.forecasting.backtest import Backtest
from automl.forecasting.chronos import Chronos
from automl.forecasting.families import FAMILIES, PRETRAINED, TRIM, ForecastFamily, with_priors
from automl.forecasting.findings import ForecastFindings, describe_windows
from automl.forecasting.fitting import Fitter
from automl.forecasting.metrics import METRICS
from automl.forecasting.panel import Panel
from automl.forecasting.pretrained import EXAMPLE, find_weights, forecast_seconds, load_chronos
from automl.forecasting.reading import SeriesTable, load_series
from automl.forecasting.settings import ForecastSettings
from automl.messages import message, option
from automl.recording.trials import TrialDetails
from automl.report.command import Options
from automl.runtime.errors import AutoMLError
from automl.text import count_of
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.nested import run_nested
from automl.tuning.planning import SearchPlan, with_time_left
from automl.tuning.scheduler import StudyOptions
from automl.tuning.settings import Resources
from automl.tuning.trials import Objective, Trial
from automl.workflows.problem import Listener, Search, choose_families

# That closing takes for each cell of the history, and for each one forecast, measured on two cores.
CELL_SECONDS, FORECAST_SECONDS = 2e-6, 4e-5
BYTE_SECONDS = 1.2e-8  # likewise, to save, check and register a pretrained model


class ForecastSearch(Search):
    kind = "forecasting"
    settings_class = ForecastSettings
    settings: ForecastSettings
    table: SeriesTable
    families: dict[str, ForecastFamily]
    pretrained: Chronos | None
    higher_is_better = False
    _download_seconds = 0.0

    def __init__(self, data: Data, settings: ForecastSettings) -> None:
        super().__init__(data, settings)
        families, self.metric = _families(self.kind, settings), settings.metric
        if settings.output:
            settings.output.check()
        self.table = table = load_series(data, settings)
        if settings.output:
            table.layout.check_future(table.panel, settings.steps)
        metric, self.pretrained = METRICS[self.metric], None
        if settings.pretrained:
            started, weights = monotonic(), find_weights(settings.pretrained)
            self._download_seconds = monotonic() - started
            self.pretrained = load_chronos(
                settings.pretrained, weights, settings.levels, metric.power == 1
            )
            _check_time_to_forecast(self.pretrained, table.panel, settings)
        self.families = with_priors(families, len(table.panel))
        self.backtest = backtest = Backtest.of(
            table.panel, settings.steps, metric, self.pretrained, settings.seconds
        )
        self.work = Fitter(backtest, settings.holidays)
        workers = count_workers(table.features, settings.jobs, settings.cluster)
        cores = workers if settings.cluster else min(workers, cpu_count())
        self.jobs = settings.jobs or cores
        trim = TRIM if metric.power == 1 and not self.pretrained else 0.0
        self.plan = SearchPlan(
            backtest.data,
            backtest.splits(),
            backtest.metric.for_studies,
            self.families,
            Resources(cores, settings.seconds, settings.trials),
            StudyOptions(settings.seed, trim=trim, every_family_first=bool(settings.families)),
            compares_families=False,
        )

    @property
    def target(self) -> str:
        return f"{self.default_name} (forecast)"

    @property
    def default_name(self) -> str:
        return str(self.table.schema.names[1])

    @property
    def score_key(self) -> str:
        return f"outer_{self.metric}"

    def options(self) -> Options:
        return super().options() | self._own_options()

    def identity(self) -> dict[str, str]:
        if self.pretrained is None:
            return {}
        return {
            option("pretrained"): self.pretrained.revision,  # and not where the weights lie
            "the sample of series, which follows the budget and the cores": str(
                self.backtest.n_sampled
            ),
        }

    def params(self) -> dict[str, object]:
        splits, panel = self.plan.splits, self.table.panel
        return super().params() | {
            **{name: value or None for name, value in self._own_options().items()},
            "frequency": str(panel.frequency),
            "n_series": len(panel),
            "validation": splits.label,
            "outer_folds": splits.folds,
            "inner_folds": max(len(split.inner) for split in splits.outer),
        }

    def prepare(self) -> float:
        return self._download_seconds

    def divide_time(self, checkpoint: Checkpoint, has_champion: bool) -> None:
        plan, panel = with_time_left(self.plan, checkpoint, has_champion), self.table.panel
        forecasts = len(panel) * self.settings.steps * (1 + has_champion * plan.splits.folds)
        closing = CELL_SECONDS * len(panel.y) + FORECAST_SECONDS * forecasts
        if self.pretrained:
            closing += self._pretrained_seconds(self.pretrained, has_champion)
        self.plan = replace(plan, seconds=max(plan.seconds - closing, plan.seconds / 2))

    def describe_plan(self) -> list[str]:
        settings, panel = self.settings, self.table.panel
        trials, end = settings.trials, panel.frequency.shown(panel.origins.max())
        limit = f"{count_of(trials, 'trial')} a study" if trials else f"{settings.seconds:g} s"
        return [
            f"Task   forecasting {self.default_name!r} in {len(panel):,} series, "
            f"{count_of(settings.steps, 'step')} after {end}",
            f"Metric {self.metric}",
            f"Plan   {self.plan.splits}, then a final study; {limit}",
        ]

    def run(
        self, executor: Executor, checkpoint: Checkpoint, listener: Listener
    ) -> ForecastFindings:
        nested = run_nested(self.plan, executor, listener, checkpoint)
        return ForecastFindings(self.table, self.settings, self.backtest, nested, self.pretrained)

    def describe_trial(self, objective: Objective, trial: Trial[Any]) -> TrialDetails:
        assert trial.result is not None
        windows = self.backtest.inner_windows(objective.split, trial.result.predictions)
        title, importances = f"{trial.title} in {objective.name}", [trial.result.importance]
        metrics, files = describe_windows(
            self.backtest, self.settings.holidays, windows, importances, title, "selection"
        )
        return TrialDetails(metrics | {"fit_seconds": trial.result.fit_seconds}, files)

    def progress_chart(self, objective: Any) -> tuple[str, int]:
        return self.plan.progress_chart(objective.split)

    def _pretrained_seconds(self, pretrained: Chronos, has_champion: bool) -> float:
        """Return the time to save its weights, and to forecast for the output and the gate."""
        panel, folds = self.table.panel, self.plan.splits.folds
        passes: float = bool(self.settings.output)
        passes += has_champion * folds * self.backtest.n_sampled / len(panel)
        seconds = forecast_seconds(pretrained, panel, self.settings.steps).sum()
        size = sum(map(len, pretrained.files.values()))
        return float(passes * seconds + BYTE_SECONDS * size * (1 + has_champion / 2))

    def _own_options(self) -> Options:
        settings = self.settings
        return {
            "horizon": settings.steps,
            "series": list(map(str, settings.series)),
            "known": list(map(str, settings.known)),
            "freq": settings.freq,
            "gaps": None if settings.gaps == "unknown" else settings.gaps,
            "holidays": settings.holidays,
            "pretrained": settings.pretrained,
            "metric": self.metric,
        }


def _check_time_to_forecast(pretrained: Chronos, panel: Panel, settings: ForecastSettings) -> None:
    seconds = forecast_seconds(pretrained, panel, settings.steps).sum()
    if settings.output and settings.seconds and seconds > settings.seconds / 2:
        raise AutoMLError(
            f"The pretrained model takes about {seconds:.0f} s to forecast these series, which "
            "leaves too little time to search. "
            + message(
                "Pass {budget}, or leave out {output} and forecast with the registered model.",
                budget=f"{seconds // 20 + 1:.0f}m",
            )
        )


def _families(kind: str, settings: ForecastSettings) -> dict[str, ForecastFamily]:
    """Return the chosen families. The pretrained one joins them exactly when its model is named."""
    families = choose_families(FAMILIES, kind, settings)
    if settings.pretrained:
        return {PRETRAINED.name: PRETRAINED} | families
    if settings.families and PRETRAINED.name in families:
        needs = message("needs a model, as in {pretrained}.", pretrained=EXAMPLE)
        raise AutoMLError(f"The family {PRETRAINED.name} " + needs)
    return {name: family for name, family in families.items() if not family.needs}
