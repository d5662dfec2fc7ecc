"""What a search for a forecaster has found, as it is logged, packaged, judged and reported."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd

from automl.data.rare_levels import without_rare_levels
from automl.data.training_profile import PROFILE_FILE, ReferenceScore, TrainingProfile
from automl.data.writing import csv_text
from automl.explain.permutation_importance import PermutationImportance
from automl.forecasting import plots
from automl.forecasting.backtest import Backtest, fit_spread
from automl.forecasting.chronos import Chronos
from automl.forecasting.families import PRETRAINED
from automl.forecasting.judging import judge
from automl.forecasting.lags import feature_groups
from automl.forecasting.metrics import all_scores, coverage, estimate
from automl.forecasting.model import Forecaster, ForecastModel, Window
from automl.forecasting.pretrained import SUGGESTION
from automl.forecasting.reading import SeriesTable
from automl.forecasting.report import forecast_report
from automl.forecasting.result import ForecastResult, Member
from automl.forecasting.settings import ForecastSettings
from automl.forecasting.spread import Spread
from automl.messages import message
from automl.model_selection.intervals import Estimate
from automl.promotion.version_tags import Gate
from automl.recording.trials import TrialDetails, close_study
from automl.report.command import Repeat
from automl.report.leaderboard import leaderboard_of
from automl.report.plots import importance_svg
from automl.report.result import by_importance, count_states, plots_among
from automl.runtime.cells import shorten
from automl.runtime.columns import source_of
from automl.runtime.errors import AutoMLError
from automl.runtime.schema import input_names
from automl.serving.loading import LoadedModel
from automl.serving.saving import Package
from automl.text import count_of
from automl.tracking.runs import SearchLog
from automl.tracking.store import Store
from automl.tuning.nested import NestedResult
from automl.tuning.trials import StudyResult, best_by_family
from automl.workflows.problem import Findings

NO_FUTURE = "There is no forecast yet, since a known column lacks its values after the history."
CURTAILED = message(
    "Part of the winner could not be refitted in the time left, so the registered model may be "
    "worse than the estimate. Search again with a longer {budget}."
)


@dataclass(frozen=True)
class ForecastFindings(Findings):
    table: SeriesTable
    settings: ForecastSettings
    backtest: Backtest
    nested: NestedResult
    pretrained: Chronos | None

    @cached_property
    def windows(self) -> list[Window]:
        """Each outer study's forecasts and quantiles, for the window that it never saw."""
        return [
            self.backtest.as_window(
                fold.rows.index, fold.labelled.predictions, self._spread(fold.study)
            )
            for fold in self.nested.fold_results
        ]

    @cached_property
    def naive(self) -> dict[int, Window]:
        return self.backtest.naive_windows()

    @cached_property
    def baseline(self) -> list[Window]:
        """The seasonal naive forecast of the outer windows, with quantiles made in the same way."""
        return [
            (window := self.naive[ours.origin]).with_forecasts(
                window.forecasts + 0 * ours.forecasts,  # on the same cells
                self._fit_spread(
                    [
                        self.naive[self.backtest.origin_of(inner.test.index)]
                        for inner in fold.study.objective.split.inner
                    ]
                ),
            )
            for ours, fold in zip(self.windows, self.nested.fold_results, strict=True)
        ]

    @cached_property
    def estimate(self) -> Estimate:
        metric, sampled = self.backtest.metric, self.backtest.n_sampled / self.backtest.n_current
        return estimate(metric, self.windows, list(map(metric.score, self.naive.values())), sampled)

    @cached_property
    def model(self) -> ForecastModel:
        refitted, layout, panel = self.nested.refitted, self.table.layout, self.table.panel
        negative = frozenset(compress(panel.names, panel.floors < 0))
        return ForecastModel(
            replace(layout, schema=without_rare_levels(self.table).schema, negative=negative),
            self.backtest.horizon,
            tuple(cast(Forecaster, outcome.member) for outcome in refitted.outcomes),
            refitted.blend,
            self._spread(self.nested.final),
            int(self.table.panel.origins.max()),
            self.pretrained,
        )

    @cached_property
    def has_future(self) -> bool:
        """Whether the known columns have the values that a forecast of the table needs."""
        try:
            self.table.layout.check_future(self.table.panel, self.backtest.horizon)
        except AutoMLError:
            return False
        return True

    @cached_property
    def details(self) -> TrialDetails:
        importances = [fold.importance for fold in self.nested.fold_results]
        about = (self.windows, importances, "Winners on their outer windows", "outer")
        return describe_windows(self.backtest, self.settings.holidays, *about)

    @property
    def winning_trial(self) -> tuple[str, int]:
        return self.nested.final.name, self.nested.final.winner.number

    def log(self, log: SearchLog) -> None:
        name, found = self.backtest.metric.name, self.estimate
        for study, score in zip(self.nested.studies, [*found.folds, None], strict=True):
            scores = {f"selection_{name}": study.best.score}
            scores |= {} if score is None else {f"outer_{name}": score}
            close_study(log, study.optuna_study, study.winner.title, scores)
        inside, scored = coverage(self.windows).sum(axis=1)
        log.log_results(
            metrics={
                **self.details.metrics,
                f"outer_{name}_low": found.low,
                f"outer_{name}_high": found.high,
                f"baseline_{name}": self.backtest.metric.mean_score(self.baseline),
                "outer_coverage": inside / scored,
            },
            fold_metrics={f"outer_{name}": found.folds},
            tags={"automl.winner": self.nested.final.winner.family},
            files={**self.details.files, "backtest.csv": csv_text(self._backtest_rows)},
        )

    def package(self) -> Package:
        table, found, families = self.table, self.estimate, self.nested.refitted.members
        target, panel = shorten(str(table.schema.names[1])), table.panel
        figures = {"estimate": found.value, "low": found.low, "high": found.high}
        tags = {f"automl.{key}": str(value) for key, value in figures.items()}
        reference = ReferenceScore(self.backtest.metric.name, found.value, found.low, found.high)
        libraries = {name for member in families for name in member.config.learner.libraries}
        if pretrained := self.pretrained:
            libraries.update(PRETRAINED.libraries)
            tags["automl.pretrained"] = pretrained.name
            tags["automl.pretrained_revision"] = pretrained.revision
        return Package(
            self.model,
            self._sample(),
            "forecasting",
            f"{table.schema.names[1]} (forecast)",
            f"It forecasts {target!r} for {count_of(self.backtest.horizon, 'step')}, in "
            f"{panel.frequency}, from each series' history.",
            tags | {"automl.winner": self.nested.final.winner.family},
            files={PROFILE_FILE: TrainingProfile.of(table.features, None, reference).to_bytes()},
            libraries=sorted(libraries | ({"holidays"} if self.settings.holidays else set())),
        )

    def judge(self, champion: LoadedModel, store: Store) -> Gate:
        about = (self.backtest.metric, self.windows, self.baseline, self.settings.seconds)
        return judge(champion, self.table, *about).with_override()

    def result(self, **shared: Any) -> ForecastResult:
        nested, panel, metric = self.nested, self.table.panel, self.backtest.metric
        refitted, (inside, scored) = nested.refitted, coverage(self.windows).sum(axis=1)
        if self.settings.output:
            self.settings.output.write([self.model.predict(self.table.frame)])
        best = best_by_family(nested.final.trials, nested.final.objective.metric)
        weights = np.divide(refitted.blend.weights, sum(refitted.blend.weights)).round(4).tolist()
        return ForecastResult(
            **shared,
            rows=len(self.table.features),
            trials=count_states(trial.state for study in nested.studies for trial in study.trials),
            notes=list(self.table.notes),
            advice=list(self._advice()),
            warnings=[*self.table.warnings, *[CURTAILED] * refitted.curtailed],
            n_series=len(panel),
            frequency=str(panel.frequency),
            horizon=self.backtest.horizon,
            origins=[panel.frequency.shown(window.origin) for window in self.windows],
            estimate=self.estimate,
            baseline=metric.mean_score(self.baseline),
            scores=all_scores(self.windows),
            quantiles=list(self.settings.levels),
            coverage=float(inside / scored),
            members=[
                Member(member.config.family, weight, member.config.params)
                for member, weight in zip(refitted.members, weights, strict=True)
            ],
            families={family: result.score for family, result in best.items()},
            stopped=nested.stopped.value,
            output=str(self.settings.output) if self.settings.output else None,
            history=self.table.frame.copy(deep=False) if self.has_future else None,
            backtest=self._backtest_rows,
            plots=plots_among(self.details.files),
            importances=by_importance(
                feature_groups(panel, self.settings.holidays),
                _rises(self.backtest, [fold.importance for fold in nested.fold_results]),
            ),
            leaderboard=leaderboard_of(nested.final).drop(columns=f"training_{metric.name}"),
            model=self.model,
            studies={study.name: study.optuna_study for study in nested.studies},
        )

    def report(self, result: ForecastResult, repeat: Repeat) -> str:
        about = (
            self.backtest,
            self.windows,
            self.baseline,
            self.details.files.get("importance.svg"),
        )
        return forecast_report(self.table, *about, result, repeat, bool(self.settings.seconds))

    def _advice(self) -> Iterator[str]:
        if not self.has_future:
            yield NO_FUTURE
        if not self.pretrained:
            yield SUGGESTION
        elif (sampled := self.backtest.n_sampled) < (count := self.backtest.n_current):
            yield (
                f"To leave the pretrained model time, the backtest scored {sampled:,} of the "
                f"{count:,} series, drawn at random. " + message("A longer {budget} scores more.")
            )

    def _spread(self, study: StudyResult) -> Spread:
        return self._fit_spread(
            self.backtest.inner_windows(study.objective.split, study.best.predictions)
        )

    def _fit_spread(self, windows: Sequence[Window]) -> Spread:
        return fit_spread(windows, self.settings.levels, is_median=self.backtest.metric.power == 1)

    @cached_property
    def _backtest_rows(self) -> pd.DataFrame:
        """A row for each scored cell of the outer windows, from which the estimate recomputes."""
        table, frames = self.table, []
        for number, window in enumerate(self.windows, start=1):
            columns = {"truth": window.truth, "prediction": window.forecasts}
            for level, values in zip(
                window.levels, np.moveaxis(window.quantiles, 2, 0), strict=True
            ):
                columns[f"quantile_{level}"] = values
            columns["scale"] = self.backtest.metric.units(window)[:, None] + 0 * window.truth
            origins = np.full(len(table.panel), window.origin)
            rows = table.layout.rows(table.frame, table.panel, origins, columns)
            frames.append(rows.dropna(subset=["truth", "prediction"]).assign(fold=number))
        return pd.concat(frames, ignore_index=True)

    def _sample(self) -> pd.DataFrame:
        """Return history on which to check a saved copy. With known columns it needs a future, so
        it is then one made-up series, whose rows all have each column's first value."""
        table, layout = self.table, self.table.layout
        if not layout.known:
            return table.sample
        time, target, *_ = names = input_names(table.schema.columns)
        columns = zip(
            table.schema.columns, np.isnan(table.features.values).argmin(axis=0), strict=True
        )
        cells = {
            source_of(column): table.frame[source_of(column)].iloc[row] for column, row in columns
        }
        periods = self.model.trained_until + np.arange(self.backtest.horizon + 1)
        sample = pd.DataFrame([cells] * len(periods), columns=list(names), dtype=object)
        sample.loc[1:, target] = None
        sample[time] = layout.written(periods)
        return sample


def _rises(backtest: Backtest, importances: Sequence[PermutationImportance]) -> Any:
    return np.mean([importance.importances(backtest.data) for importance in importances], axis=0)


def describe_windows(
    backtest: Backtest,
    holidays: str | None,
    windows: Sequence[Window],
    importances: Sequence[PermutationImportance],
    title: str,
    prefix: str,
) -> TrialDetails:
    """Return every metric under this prefix, the plot of the forecasts, and any importances."""
    files = {"forecast.svg": plots.totals_svg(backtest.panel, windows, title)}
    if (rises := _rises(backtest, importances)).any():
        files["importance.svg"] = importance_svg(
            feature_groups(backtest.panel, holidays),
            rises,
            title=f"Importances: {title}",
            axis="Rise in the mean absolute error, as the metric scales it, when shuffled",
        )
    return TrialDetails({f"{prefix}_{name}": x for name, x in all_scores(windows).items()}, files)
