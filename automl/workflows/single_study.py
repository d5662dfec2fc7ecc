"""The parts of a problem that needs one study, in which each trial is one fit on all the rows."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Generic

from automl.data.rare_levels import without_rare_levels
from automl.data.table import Data, FeatureTable, load_features
from automl.data.training_profile import PROFILE_FILE, TrainingProfile
from automl.execution.fit_cache import Executor, FitCache
from automl.execution.jobs import Config, Failure, Job, attempt, derive_seed
from automl.execution.workers import count_workers
from automl.messages import message
from automl.problems import PROBLEMS, resolve
from automl.recording.trials import TrialDetails, close_study
from automl.report.command import Repeat
from automl.report.page import render
from automl.report.result import BestTrialResult, Result, count_states, plots_among
from automl.runtime.saved_model import SavedModel
from automl.serving.saving import Package
from automl.tracking.runs import SearchLog
from automl.tuning.checkpoint import Checkpoint, History
from automl.tuning.deadline import CLOSING_SECONDS, Deadline, end_setup
from automl.tuning.plain_study import PlainScheduler, R, WholeTableObjective
from automl.tuning.proposals import SearchSpace
from automl.tuning.settings import Settings
from automl.tuning.study import Study, run_studies
from automl.tuning.trials import Trial
from automl.workflows.problem import Findings, Listener, Search, choose_families

MIN_WINDOW = 4  # trials that run at once; a study by trials always has this many
MAX_TRIALS = 200  # a budget is not spent beyond these
MIN_STUDY_SECONDS = 1.0


class SingleStudySearch(Search, Generic[R]):
    """A search of a table without a target, among the families that its problem registers.

    A subclass names its `kind` and `metric`, and writes `fitter` and `conclude`. A trial's result
    is a dataclass with a `score` and the `seconds` that it took. List the module of each class in
    it in the families' `record_modules`, or else a resumed search fits again.
    """

    scheduler_class: ClassVar[type[PlainScheduler]] = PlainScheduler

    def __init__(self, data: Data, settings: Settings) -> None:
        super().__init__(data, settings)
        self.families = choose_families(resolve(PROBLEMS[self.kind].families), self.kind, settings)
        self.table = load_features(data, settings.reading)
        self.work = partial(_run_job, self.fitter())
        workers = count_workers(self.table.features, settings.jobs, settings.cluster)
        self.jobs = min(workers, MIN_WINDOW) if settings.trials else workers

    @cached_property
    def stored(self) -> FeatureTable:
        """The table with the `schema` that a model may keep, which names no level of one row."""
        return without_rare_levels(self.table)

    @abstractmethod
    def fitter(self) -> Callable[[Config[Any], int], R]:
        """Return the picklable function by which a worker scores a configuration, given a seed."""

    @abstractmethod
    def conclude(self, study: Study[R]) -> "StudyFindings[R]":
        """Make the model from the finished study, in which at least one trial succeeded."""

    def closing_seconds(self) -> float:
        """Estimate how long `conclude` takes, so that the study leaves time for it."""
        return 0.0

    def describe_fit(self, fit: R, title: str) -> TrialDetails:
        """Return the metrics and the plots of one result. `title` names its trial."""
        return TrialDetails({self.score_key: fit.score, "fit_seconds": fit.seconds}, {})

    def describe_trial(self, objective: Any, trial: Trial[Any]) -> TrialDetails:
        assert trial.result is not None
        return self.describe_fit(trial.result, trial.title)

    def describe_plan(self) -> list[str]:
        trials, seconds = self.settings.trials, self.settings.seconds
        amount = f"{trials} trials" if trials else f"up to {MAX_TRIALS} trials within {seconds:g} s"
        return [
            f"Task   {self.task} of {len(self.table.features):,} rows",
            f"Plan   {', '.join(self.families)}; {amount}",
        ]

    def divide_time(self, checkpoint: Checkpoint, has_champion: bool) -> None:
        budget, closing = self.settings.seconds, CLOSING_SECONDS + self.closing_seconds()
        work = "search it, and register the result"
        setup, spent = end_setup(checkpoint, budget, MIN_STUDY_SECONDS + closing, work)
        self.deadline = Deadline(checkpoint, (budget or math.inf) - setup - closing, spent)

    def run(self, executor: Executor[R], checkpoint: Checkpoint, listener: Listener) -> Findings:
        settings, deadline = self.settings, self.deadline
        objective = WholeTableObjective[R]("maximize" if self.higher_is_better else "minimize")
        trials = checkpoint.inherited_by(objective.name).trials + (settings.trials or MAX_TRIALS)
        space = SearchSpace(self.families, frozenset())
        scheduler = self.scheduler_class(space, settings.seed, trials, deadline)
        fits, told = FitCache(executor, checkpoint, settings.seed), partial(listener, objective)
        window = MIN_WINDOW if settings.trials else max(MIN_WINDOW, 2 * self.jobs)
        study = Study(objective, scheduler, fits, checkpoint, window=window, listener=told)
        run_studies([study], fits, deadline)
        advice = message(" Give it a longer {budget}.") if scheduler.timed else ""
        study.close("No trial succeeded." + advice)
        checkpoint.history.set(History({study.name: study.history}, refit_seconds=0.0))
        checkpoint.finished.set(True)
        return self.conclude(study)


@dataclass(frozen=True)
class StudyFindings(Findings, Generic[R]):
    """A finished study, its `winner`, and the `model` that was made of that trial.

    `purpose` tells the registry what the model does, such as "It scores each row as an outlier."
    """

    search: SingleStudySearch[R]
    study: Study[R]
    winner: Trial[R]
    model: SavedModel
    purpose: str

    @property
    def winning_trial(self) -> tuple[str, int]:
        return self.study.name, self.winner.number

    @property
    def winner_names(self) -> tuple[str, str]:
        """What the records call the winning family and the winning trial."""
        return self.winner.family, self.winner.title

    @property
    def details(self) -> TrialDetails:
        """The metrics and the files of the search's own run."""
        return self.search.describe_trial(self.study.objective, self.winner)

    @property
    def rows_kept_by(self) -> list[str]:
        """The parts of the model that hold training rows."""
        return [self.winner.family] * self.search.families[self.winner.family].keeps_rows

    def log(self, log: SearchLog) -> None:
        (metrics, files), (family, title) = self.details, self.winner_names
        key = self.search.score_key
        close_study(log, self.study.optuna_study, title, {key: metrics[key]})
        log.log_results(
            metrics=metrics, fold_metrics={}, tags={"automl.winner": family}, files=files
        )

    def package(self) -> Package:
        search, score = self.search, self.details.metrics[self.search.score_key]
        return Package(
            self.model,
            search.table.sample,
            search.task,
            search.target,
            self.purpose,
            tags={"automl.estimate": str(score), "automl.winner": self.winner_names[0]},
            files={PROFILE_FILE: TrainingProfile.of(search.table.features).to_bytes()},
            rows_kept_by=self.rows_kept_by,
        )

    def result(self, **shared: Any) -> Result:
        score = self.details.metrics[self.search.score_key]
        shared |= self.table_fields() | {"family": self.winner.family, "params": self.winner.params}
        shared["plots"] = plots_among(self.details.files)
        return BestTrialResult(**shared, score=score, model=self.model)

    def table_fields(self) -> dict[str, Any]:
        """Return the fields of `Result` that describe the table and count the trials."""
        table = self.search.table
        return {
            "rows": len(table.features),
            "trials": count_states(trial.state for trial in self.study.trials),
            "notes": list(table.notes),
            "warnings": list(table.warnings),
        }

    def report(self, result: Any, repeat: Repeat) -> str:
        plots = [plot for name, plot in self.details.files.items() if name.endswith(".svg")]
        context = {"search": self.search, "trials": self.study.ranking, "plots": plots}
        return render("automl.report", "study.html", result=result, repeat=repeat, **context)


def _run_job(fit: Callable[[Config[Any], int], R], job: Job) -> list[R] | Failure:
    return attempt(lambda: [fit(job.config, derive_seed(job.seed, job.config))])
