"""What a kind of problem supplies to the life cycle, and the `Progress` that follows it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, ClassVar, TypeAlias, TypeVar

from automl.data.table import Data, FeatureTable
from automl.execution.fit_cache import Executor
from automl.execution.jobs import Job
from automl.promotion.version_tags import Gate
from automl.recording.trials import TrialDetails
from automl.report.command import Options, Repeat
from automl.report.result import Result
from automl.runtime.errors import AutoMLError
from automl.serving.loading import LoadedModel
from automl.serving.saving import Package
from automl.spaces.loading import space_files
from automl.spaces.rules import load_checked, rule_like
from automl.spaces.tunable import Tunable
from automl.tracking.runs import SearchLog
from automl.tracking.store import Store
from automl.tuning.checkpoint import Checkpoint
from automl.tuning.settings import Settings
from automl.tuning.study import StudyObjective
from automl.tuning.trials import Trial

F = TypeVar("F", bound=Tunable)
Listener: TypeAlias = Callable[[Any, Trial[Any]], None]  # takes a study's objective and a trial


class Search(ABC):
    """One search of one table, as its kind of problem plans and runs it.

    `run_search` makes it from the user's data and settings, before any store is opened. So
    `__init__` reads the table, sets the attributes below, and raises an `AutoMLError` for whatever
    it refuses. The life cycle then calls, in this order:

    1. `prepare`, for work that the budget does not pay for;
    2. `divide_time`, once it is known how much of the budget is left;
    3. `run`, with a listener that calls `describe_trial` for each trial that ends.

    What `run` returns is logged, registered and reported. A search that is resumed or extended is
    run again with the earlier checkpoint, in which its studies find their fits done.

    Attributes
    ----------
    kind : str
        The key of its problem in `automl.problems.PROBLEMS`.
    settings_class : type
        The `Settings` that check its options. A problem with options of its own has a subclass.
    table : FeatureTable
        The table as it was read.
    families : mapping of str to Tunable
        The families that its trials may use.
    metric : str
        The name of the score that its studies optimise.
    higher_is_better : bool
        The direction of that score.
    work : callable
        What a worker does with a `Job`. It is pickled once for each worker, and returns one result
        for each of the job's requests, or a `Failure`.
    jobs : int
        How many workers to start.
    """

    kind: ClassVar[str]
    settings_class: ClassVar[type[Settings]] = Settings
    table: FeatureTable
    families: Mapping[str, Tunable]
    metric: str
    higher_is_better: bool = True
    work: Callable[[Job], Any]
    jobs: int

    def __init__(self, data: Data, settings: Settings) -> None:
        self.data = data
        self.settings = settings

    @property
    def task(self) -> str:
        """What its runs, its result and its model call the task."""
        return self.kind

    @property
    def target(self) -> str:
        """What the registry says that its model predicts. A name is kept for one target."""
        return f"({self.kind})"

    @property
    def default_name(self) -> str:
        """The name of the experiment and the model, where the data has none."""
        return self.kind

    @property
    def target_types(self) -> dict[str, str]:
        """The MLflow type of each column that is no feature, for the run's dataset."""
        return {}

    @property
    def score_key(self) -> str:
        """The run's metric that is the score to quote."""
        return f"selection_{self.metric}"

    def options(self) -> Options:
        """Return the options that decide the result. A search resumes one with the same."""
        settings = self.settings
        reading = {
            key: [str(item) for item in value] if isinstance(value, tuple) else str(value)
            for key, value in self._reading().items()
        }
        return reading | {
            "trials": settings.trials and int(settings.trials),
            "extend": bool(settings.extend) or None,
            "families": ",".join(self.families) if settings.families else None,
            "space": settings.space and str(settings.space),
            "seed": int(settings.seed),
        }

    def repeat_options(self) -> Options:
        """Return the options of the command that repeats it on another machine."""
        seconds = self.settings.seconds
        return self.options() | {"budget": seconds and f"{seconds:g}s"}

    def identity(self) -> dict[str, str]:
        """Name and fingerprint what else must be the same to resume, such as a user's code."""
        return {}

    def params(self) -> dict[str, object]:
        """Return the parameters of its run: every setting, as it was resolved."""
        settings = self.settings
        return {
            **self._reading(),
            "trials": settings.trials,
            "budget": settings.seconds and f"{settings.seconds:g}s",
            "extend": settings.extend or None,
            "space": settings.space,
            "task": self.task,
            "metric": self.metric,
            "rows": len(self.table.features),
            "features": len(self.table.schema.names),
            "families": ",".join(self.families),
            "seed": settings.seed,
            "jobs": self.jobs,
        }

    def prepare(self) -> float:
        """Do any work that is no part of the budget, and return the seconds that it took."""
        return 0.0

    @abstractmethod
    def divide_time(self, checkpoint: Checkpoint, has_champion: bool) -> None:
        """Plan the time that is left, or refuse a budget that is too short.

        For a new store it is also called beforehand, so that a refused search creates nothing.
        """

    @abstractmethod
    def describe_plan(self) -> list[str]:
        """Return the lines that tell the user what is about to be done."""

    @abstractmethod
    def run(
        self, executor: Executor[Any], checkpoint: Checkpoint, listener: Listener
    ) -> "Findings":
        """Run the studies, and set the checkpoint's `history` and `finished`."""

    @abstractmethod
    def describe_trial(self, objective: Any, trial: Trial[Any]) -> TrialDetails:
        """Return the metrics and the plots for the run of a trial that has a result."""

    def progress_chart(self, objective: StudyObjective[Any]) -> tuple[str, int]:
        """Return the metric that charts a study's best score, and how many studies it averages."""
        return f"best_selection_{self.metric}", 1

    def _reading(self) -> dict[str, Any]:
        reading = asdict(self.settings.reading)
        del reading["keep_identifiers"]  # which only the estimators set
        return {key: value for key, value in reading.items() if value not in (None, ())}


class Findings(ABC):
    """What a search has found.

    The life cycle calls `log`, `package`, `judge` if the name has a champion, `result` and
    `report`, in this order. After an interruption it calls them all again, and a run still gets
    one version.
    """

    @property
    @abstractmethod
    def winning_trial(self) -> tuple[str, int]:
        """The study and the number of the trial that the model comes from."""

    @abstractmethod
    def log(self, log: SearchLog) -> None:
        """Close each study's run, and give the search's run its metrics and files."""

    @abstractmethod
    def package(self) -> Package:
        """Return the model with all that is saved beside it."""

    def judge(self, champion: LoadedModel, store: Store) -> Gate:
        """Decide whether the new version replaces the champion. When in doubt, it does not."""
        return Gate(False, "Its kind of model is never compared with the champion.").with_override()

    def seconds(self, total: float, tracking: float) -> Any:
        """Return the result's `seconds`, given the wall time and the part spent on tracking."""
        return {"total": round(total, 2)}

    @abstractmethod
    def result(self, **shared: Any) -> Result:
        """Return what the user gets. `shared` has the fields of `Result` that concern the run."""

    @abstractmethod
    def report(self, result: Any, repeat: Repeat) -> str:
        """Return the page `report.html`."""


class Progress:
    """Subclass this to follow a search of any kind."""

    def planned(self, search: Search, started: float) -> None:
        """Learn that the table is read, and that no model has been fitted yet.

        `started` is the `time.monotonic()` at which it began, had nothing interrupted it.
        """

    def noted(self, note: str) -> None:
        """Learn something that the user should know, such as that this search resumes another."""

    def trial_ended(self, objective: StudyObjective[Any], trial: Trial[Any]) -> None:
        """Learn that a trial of the objective's study has ended, and is logged."""


def choose_families(bundled: Mapping[str, F], kind: str, settings: Settings) -> dict[str, F]:
    """Return the named families, or all, each with the user's space where there is one."""
    names = [family if isinstance(family, str) else family.name for family in settings.families]
    for name in names:
        if name not in bundled:
            raise AutoMLError(f"{name!r} is not a {kind} family. Use any of: {', '.join(bundled)}.")
    families = dict(bundled)
    for name, file in (space_files(settings.space, bundled) if settings.space else {}).items():
        rules = {
            parameter.name: rule_like(parameter) for parameter in bundled[name].space.parameters
        }
        families[name] = replace(bundled[name], own_space=load_checked(file, rules))
    return {name: family for name, family in families.items() if not names or name in names}
