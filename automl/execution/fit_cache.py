"""The cache of fits that studies share."""

from collections import defaultdict, deque
from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any, Protocol, TypeAlias

from automl.execution.fitting import run_job
from automl.execution.jobs import Config, EvaluationRequest, Failure, Job, Outcome
from automl.explain.permutation_importance import QUICK, THOROUGH
from automl.model_selection.dataset import Dataset
from automl.model_selection.nesting import StudySplit
from automl.model_selection.splits import Rows

# Fits, trials and the few choices that read the clock. A search that is given the memory of an
# interrupted one replays it, and goes on from there.
Memory: TypeAlias = MutableMapping[str, Any]
JUDGED = "judged"  # in a memory, says that the studies' results are final, and may have been logged


class Executor(Protocol):
    def submit(self, job: Job) -> None: ...

    def collect(self, deadline: float) -> list[tuple[Job, list[Outcome] | Failure]]: ...


class InlineExecutor:
    """Fits in the calling process, where a debugger or a profiler can follow. It keeps no time."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._jobs: deque[Job] = deque()

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self, deadline: float) -> list[tuple[Job, list[Outcome] | Failure]]:
        job = self._jobs.popleft()
        return [(job, run_job(self._data, job))]


def inner_requests(level: StudySplit) -> list[EvaluationRequest]:
    """What a trial of this study asks of its fits. Importances come from the first.

    An outer study's winner gets thorough importances from its refit. The final study's winner
    leaves no rows to measure them on, so each of that study's trials gets them here.
    """
    outer, sample_size = (level.outer.test, QUICK) if level.outer else (None, THOROUGH)
    return [
        EvaluationRequest(
            fold.train,
            fold.test,
            outer=outer,
            sample_size=None if number else sample_size,
            seen=seen,
        )
        for number, (fold, seen) in enumerate(
            zip(level.inner, level.scored_training_rows, strict=True)
        )
    ]


class FitCache:
    """Studies ask for outcomes here, and never learn whether another study asked first."""

    def __init__(
        self, executor: Executor, levels: Iterable[StudySplit], seed: int, memory: Memory
    ) -> None:
        self.memory = memory
        self._executor = executor
        self._seed = seed
        self._results: dict[tuple[Config, EvaluationRequest], Outcome | Failure | None] = {}
        self._expected: dict[Rows, list[EvaluationRequest]] = defaultdict(list)
        for level in levels:
            for probe in inner_requests(level):
                self._expected[probe.train].append(probe)
        self.diagnostic_seconds = 0.0

    def request(
        self,
        config: Config,
        probes: Sequence[EvaluationRequest],
        limit: float,
        *,
        share: bool,
        essential: bool = False,
    ) -> None:
        """Start the fits not yet known. With `share`, they also answer what others may ask."""
        for probe in probes:
            if (config, probe) in self._results:
                continue
            others = self._expected[probe.train] if share and _can_share(config, probe) else []
            wanted = dict.fromkeys([probe, *others])
            new = [each for each in wanted if (config, each) not in self._results]
            for each in new:
                self._results[config, each] = self._recall(config, each)
            if unknown := tuple(each for each in new if self._results[config, each] is None):
                self._executor.submit(Job(config, unknown, self._seed, limit, essential))

    def answered(self, probes: Sequence[EvaluationRequest]) -> frozenset[tuple[Config, int]]:
        """The configurations that have been asked any of these probes so far, and which."""
        return frozenset((config, probes.index(p)) for config, p in self._results if p in probes)

    def results(
        self, config: Config, probes: Sequence[EvaluationRequest]
    ) -> list[Outcome | Failure] | None:
        """The results for all these probes, or None while any is still running."""
        found = [self._results[config, probe] for probe in probes]
        ready = [result for result in found if result is not None]
        return ready if len(ready) == len(found) else None

    def wait(self, deadline: float) -> None:
        """Block until another fit has ended."""
        for job, result in self._executor.collect(deadline):
            for number, probe in enumerate(job.probes):
                outcome = result if isinstance(result, Failure) else result[number]
                self._results[job.config, probe] = self.memory[_key(job.config, probe)] = outcome
                if isinstance(outcome, Outcome) and outcome.diagnostics and probe.rounds is None:
                    self.diagnostic_seconds += outcome.diagnostics.seconds

    def result(
        self, config: Config, probe: EvaluationRequest, deadline: float
    ) -> Outcome | Failure:
        while (result := self._results[config, probe]) is None:
            self.wait(deadline)
        return result

    def _recall(self, config: Config, probe: EvaluationRequest) -> Outcome | Failure | None:
        """A failure may have been for want of memory or time, so a resumed search tries again,
        unless that could change results that are final."""
        found: Outcome | Failure | None = self.memory.get(_key(config, probe))
        if isinstance(found, Failure) and (probe.test is None or JUDGED not in self.memory):
            return None
        return found


def _can_share(config: Config, probe: EvaluationRequest) -> bool:
    """Whether a fit for this probe is trained just as one that stops early would be."""
    rounds = config.learner.rounds
    return probe.rounds is None or rounds is None or not rounds.own_schedule


def _key(config: Config, probe: EvaluationRequest) -> str:
    rows = [None if each is None else each.key for each in (probe.train, probe.test, probe.outer)]
    return f"fit {config.family} {config.params} {rows} {probe.rounds} {probe.sample_size}"
