"""The cache of fits that studies share."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Protocol

from typing_extensions import TypeVar

from automl.execution.jobs import Config, EvaluationRequest, Failure, Job, Outcome
from automl.explain.permutation_importance import QUICK, THOROUGH
from automl.model_selection.nesting import StudySplit
from automl.model_selection.splitters import Rows

T = TypeVar("T", default=Outcome)  # what a fit gives for one request


class Executor(Protocol[T]):
    def submit(self, job: Job) -> None: ...

    def collect(self, deadline: float) -> list[tuple[Job, list[T] | Failure]]: ...


class FitStore(Protocol):
    """Keeps fits across an interruption."""

    def save_fit(self, config: Config, request: EvaluationRequest, result: object) -> None: ...

    def load_fit(self, config: Config, request: EvaluationRequest) -> Any:
        """Return the stored result, or None if the fit must be done."""


class InlineExecutor(Generic[T]):
    """Fits in the calling process, where a debugger or a profiler can follow. It keeps no time."""

    def __init__(self, work: Callable[[Job], list[T] | Failure]) -> None:
        self._work = work
        self._jobs: deque[Job] = deque()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self, deadline: float) -> list[tuple[Job, list[T] | Failure]]:
        job = self._jobs.popleft()
        return [(job, self._work(job))]


def inner_requests(split: StudySplit) -> list[EvaluationRequest]:
    """List what a trial of this study asks of its fits. Importances come from the first.

    An outer study's winner gets thorough importances from its refit. The final study's winner
    leaves no rows to measure them on, so each of that study's trials gets them here.
    """
    outer, sample_size = (split.outer.test, QUICK) if split.outer else (None, THOROUGH)
    folds = enumerate(zip(split.inner, split.scored_training_rows, strict=True))
    return [
        EvaluationRequest(
            fold.train, fold.test, outer=outer, sample_size=None if i else sample_size, seen=seen
        )
        for i, (fold, seen) in folds
    ]


class FitCache(Generic[T]):
    """Gives studies their outcomes, and never lets them learn whether another study asked first.

    `expected` are the requests that studies are likely to make. A shared fit answers all of
    them that have its training rows.
    """

    def __init__(
        self,
        executor: Executor[T],
        store: FitStore,
        seed: int,
        expected: Iterable[EvaluationRequest] = (),
    ) -> None:
        self._executor = executor
        self._store = store
        self._seed = seed
        self._results: dict[tuple[Config, EvaluationRequest], T | Failure | None] = {}
        self._expected: dict[Rows, list[EvaluationRequest]] = defaultdict(list)
        for request in expected:
            self._expected[request.train].append(request)
        self.diagnostic_seconds = 0.0

    def request(
        self,
        config: Config,
        requests: Sequence[EvaluationRequest],
        limit: float,
        *,
        share: bool,
        essential: bool = False,
        threads: int = 1,
    ) -> None:
        """Start the fits not yet known. With `share`, they also answer what others may ask."""
        for request in requests:
            if (config, request) in self._results:
                continue
            others = self._expected[request.train] if share else []
            wanted = [request, *others] if others and _can_share(config, request) else [request]
            new = [asked for asked in dict.fromkeys(wanted) if (config, asked) not in self._results]
            for asked in new:
                self._results[config, asked] = self._store.load_fit(config, asked)
            if unknown := tuple(asked for asked in new if self._results[config, asked] is None):
                self._executor.submit(Job(config, unknown, self._seed, limit, essential, threads))

    def answered(self, requests: Sequence[EvaluationRequest]) -> frozenset[tuple[Config, int]]:
        """Return each configuration that was asked one of these requests, with its position."""
        return frozenset(
            (config, requests.index(asked)) for config, asked in self._results if asked in requests
        )

    def results(
        self, config: Config, requests: Sequence[EvaluationRequest]
    ) -> list[T | Failure] | None:
        """Return the results of all these requests, or None while any is still running."""
        found = [self._results[config, request] for request in requests]
        ready = [result for result in found if result is not None]
        return ready if len(ready) == len(found) else None

    def wait(self, deadline: float) -> None:
        """Block until another fit has ended."""
        for job, result in self._executor.collect(deadline):
            for number, request in enumerate(job.requests):
                outcome = result if isinstance(result, Failure) else result[number]
                self._results[job.config, request] = outcome
                self._store.save_fit(job.config, request, outcome)
                if isinstance(outcome, Outcome) and outcome.diagnostics and request.rounds is None:
                    self.diagnostic_seconds += outcome.diagnostics.seconds

    def result(self, config: Config, request: EvaluationRequest, deadline: float) -> T | Failure:
        while (result := self._results[config, request]) is None:
            self.wait(deadline)
        return result


def _can_share(config: Config, request: EvaluationRequest) -> bool:
    """Tell whether a fit for this request is trained just as one that stops early would be."""
    rounds = config.learner.rounds
    return request.rounds is None or rounds is None or not rounds.own_schedule
